//! The one loop that owns the state machine. Everything else reaches it through channels.

use std::pin::pin;
use std::time::{Duration, Instant};

use endpointslice_core::Name;
use endpointslice_core::reconciler::{Action, FreeWorkers, Kind, Lane, Outcome};
use tokio::sync::{mpsc, watch};
use tokio::task::{Id, JoinError, JoinSet};

use super::catch_up::CatchUp;
use super::fitness::{Fitness, Troubles};
use super::lanes::Lanes;
use super::leadership::Leadership;
use super::machine::Machine;
use super::rate_limit::{RateLimit, Tokens};
use super::watcher::{self, Input, Message, WatchControl};
use super::worker::{Done, OwnerCheck, Worker};
use crate::api::{Api, Collection};

/// How long writes get to finish on exit. It leaves time to release the Lease in a Pod's grace period.
const DRAIN_LIMIT: Duration = Duration::from_secs(10);
/// Watch events that may wait. Beyond that the watches stop reading, which holds back the server.
const INPUT_CAPACITY: usize = 128;
/// The most inputs or commands taken in before the writes are looked at again.
const BATCH: usize = 64;
/// The wait when no deadline is set. Any length would do.
const IDLE: Duration = Duration::from_secs(3600);

#[derive(Clone, Debug)]
pub struct Settings {
    pub managed_by: Name,
    /// `None` for all.
    pub namespace: Option<Name>,
    pub workers: usize,
    pub rate_limit: Option<RateLimit>,
    pub strip_managed_fields: bool,
    pub owner_check: OwnerCheck,
    pub audit_period: Duration,
}

pub struct ControlLoop<M: Machine> {
    machine: M,
    settings: Settings,
    worker: Worker,
    in_flight: JoinSet<Done>,
    tokens: Tokens,
    control: watch::Sender<WatchControl>,
    leadership: watch::Receiver<Leadership>,
    lanes: Lanes,
    troubles: Troubles,
    fitness: watch::Sender<Fitness>,
    watching: Vec<Kind>,
    catch_up: CatchUp,
    role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Standby,
    CatchingUp,
    Writing,
}

impl<M: Machine> ControlLoop<M> {
    pub fn new(machine: M, api: Api, settings: Settings, leadership: watch::Receiver<Leadership>) -> Self {
        Self {
            machine,
            worker: Worker::new(api, leadership.clone(), settings.strip_managed_fields, settings.owner_check),
            in_flight: JoinSet::new(),
            tokens: Tokens::new(settings.rate_limit, Instant::now()),
            control: watch::Sender::default(),
            leadership,
            lanes: Lanes::new(settings.workers, settings.rate_limit),
            troubles: Troubles::new(Instant::now()),
            fitness: watch::Sender::default(),
            watching: Vec::new(),
            catch_up: CatchUp::default(),
            role: Role::Standby,
            settings,
        }
    }

    pub fn fitness(&self) -> watch::Receiver<Fitness> {
        self.fitness.subscribe()
    }

    /// Runs until `stop`, then lets the last writes finish, and returns the machine. It fails only if one of its tasks dies.
    pub async fn run(
        mut self,
        mut commands: mpsc::Receiver<M::Command>,
        stop: impl Future<Output = ()>,
    ) -> Result<M, JoinError> {
        let (sender, mut inputs) = mpsc::channel(INPUT_CAPACITY);
        let Settings { namespace, managed_by, audit_period, .. } = &self.settings;
        let collection =
            |&resource: &Kind| Collection::new(resource, namespace.as_deref()).managed_by(managed_by);
        let collections = M::KINDS.iter().map(collection).collect();
        let mut watchers =
            watcher::spawn_all(self.worker.api(), collections, *audit_period, &sender, &self.control);

        let mut stop = pin!(stop);
        let mut timer = pin!(tokio::time::sleep(IDLE));
        let mut armed = None;
        let mut new_inputs = Vec::new();
        let mut new_commands = Vec::new();
        let mut drain_limit = None;
        let limit = loop {
            let now = Instant::now();
            if let Some(limit) = drain_limit
                && (limit <= now || !self.leadership.borrow().holds() || !self.machine.has_last_writes(now))
            {
                break limit;
            }
            let deadline = self.advance(now).into_iter().chain(drain_limit).min();
            if deadline != armed || timer.is_elapsed() {
                timer.as_mut().reset(deadline.unwrap_or(now + IDLE).into());
                armed = deadline;
            }
            // In no fixed order, so that a flood on one channel starves no other.
            tokio::select! {
                () = &mut stop, if drain_limit.is_none() => drain_limit = Some(self.begin_to_stop(&mut commands)),
                Some(done) = self.in_flight.join_next_with_id() => self.finish(Instant::now(), done?),
                Some(Err(died)) = watchers.join_next() => return Err(died),
                Ok(()) = self.leadership.changed() => {}
                1.. = commands.recv_many(&mut new_commands, BATCH) => self.take_commands(&mut new_commands),
                1.. = inputs.recv_many(&mut new_inputs, BATCH) => self.take_inputs(&mut new_inputs),
                () = &mut timer => {}
            }
        };
        while let Ok(Some(done)) =
            tokio::time::timeout_at(limit.into(), self.in_flight.join_next_with_id()).await
        {
            self.finish(Instant::now(), done?);
        }
        self.role = Role::Standby;
        self.report_fitness(Instant::now());
        self.machine.flush(Instant::now());
        Ok(self.machine)
    }

    /// Takes the commands that were already sent, and no more. Says until when writes may go on.
    fn begin_to_stop(&mut self, commands: &mut mpsc::Receiver<M::Command>) -> Instant {
        let now = Instant::now();
        commands.close();
        while let Ok(command) = commands.try_recv() {
            self.machine.handle_command(now, command);
        }
        self.machine.handle_stop(now);
        now + DRAIN_LIMIT
    }

    fn take_commands(&mut self, commands: &mut Vec<M::Command>) {
        let now = Instant::now();
        for command in commands.drain(..) {
            self.machine.handle_command(now, command);
        }
    }

    fn take_inputs(&mut self, inputs: &mut Vec<Message>) {
        let now = Instant::now();
        for input in inputs.drain(..) {
            self.take(now, input);
        }
    }

    /// Does all that is due, and says when more will be.
    fn advance(&mut self, now: Instant) -> Option<Instant> {
        self.follow_leadership(now);
        let next_turn = self.dispatch(now);
        [next_turn, self.catch_up.deadline(), self.report_fitness(now), self.machine.flush(now)]
            .into_iter()
            .flatten()
            .min()
    }

    fn follow_leadership(&mut self, now: Instant) {
        let leadership = *self.leadership.borrow_and_update();
        let holds = leadership.holds();
        if let (true, Role::Standby, Leadership::Elected { predecessor, .. }) = (holds, self.role, leadership)
        {
            // A watch that has been quiet may have been dead.
            self.control.send_modify(|_| {});
            self.catch_up.start(now, predecessor, M::KINDS);
        }
        let behind = self.catch_up.expire(now);
        if !behind.is_empty() {
            tracing::info!(resources = ?behind, "listing again, to be sure of all that the last leader knew");
            self.control.send_modify(|control| control.order_lists(&behind));
        }
        let role = match (holds, self.catch_up.is_done()) {
            (false, _) => Role::Standby,
            (true, false) => Role::CatchingUp,
            (true, true) => Role::Writing,
        };
        if (role == Role::Writing) != (self.role == Role::Writing) {
            self.machine.handle_leading(role == Role::Writing);
        }
        self.role = role;
    }

    /// Starts requests while there are workers and tokens. Says when to try again.
    fn dispatch(&mut self, now: Instant) -> Option<Instant> {
        while self.machine.poll_ready(now, &FreeWorkers::default()) && self.role == Role::Writing {
            let free = self.lanes.free(now);
            if !self.machine.poll_ready(now, &free) {
                return self.lanes.next_opening(now);
            }
            if let Some(wait) = self.tokens.wait(now) {
                return Some(now + wait);
            }
            if let Some(request) = self.machine.poll_request(now, &free) {
                // What was refused before costs admission as much at any size.
                self.tokens.spend(if request.lane() == Lane::Retry { 1.0 } else { request.size() });
                self.lanes.start(now, request, |request| {
                    self.in_flight.spawn(self.worker.clone().perform(request)).id()
                });
            }
        }
        None
    }

    fn finish(&mut self, now: Instant, (task, done): (Id, Done)) {
        let mut is_futile = done.outcome != Outcome::Deleted;
        if let Action::Write(write) = done.request.action() {
            if let Outcome::Stored(stored) = &done.outcome {
                is_futile = stored.resource_version == write.slice.resource_version;
                self.catch_up.note_written(stored.resource_version.unwrap_or_default());
            }
            let has_failed = matches!(done.outcome, Outcome::Failed | Outcome::Throttled(_));
            self.troubles
                .note_write(now, has_failed && done.error.as_ref().is_some_and(|it| it.code() != Some(429)));
        }
        self.lanes.end(now, task, if is_futile { done.calls } else { 0 });
        self.machine.handle_response(now, done);
    }

    /// Says when it may change by itself.
    fn report_fitness(&mut self, now: Instant) -> Option<Instant> {
        let before = *self.fitness.borrow();
        let mut fitness = *self.fitness.borrow();
        let deadline = self.troubles.judge(now, &mut fitness);
        fitness.is_writing = self.role != Role::Standby || !self.in_flight.is_empty();
        if fitness.is_writing != before.is_writing {
            fitness.reached = if fitness.is_writing { None } else { self.catch_up.reached() };
            self.troubles.note_write(now, false);
        }
        if fitness.is_blind != before.is_blind {
            self.machine.handle_blind(fitness.is_blind);
        }
        if fitness != before {
            self.fitness.send_replace(fitness);
        }
        deadline
    }

    fn take(&mut self, now: Instant, message: Message) {
        self.catch_up.note(&message);
        self.troubles.note_input(now, &message);
        let Message { resource, input, .. } = message;
        match &input {
            Input::Put(_) | Input::Delete(_) => return self.machine.handle_input(now, input),
            Input::Bookmark | Input::ListEnded(..) => {}
            Input::WatchUp(_) if self.watching.contains(&resource) => {}
            Input::WatchUp(_) => self.watching.push(resource),
            Input::ListStarted(_) | Input::WatchDown(..) => self.watching.retain(|other| *other != resource),
            Input::Behind => self.control.send_modify(|control| control.order_lists(&[resource])),
            Input::RolledBack => self.control.send_modify(|control| control.order_lists(M::KINDS)),
        }
        let was_synced = self.machine.is_synced();
        self.machine.handle_input(now, input);
        if self.machine.is_synced() && !was_synced {
            tracing::info!("caches are complete");
        }
        self.troubles.note_sight(now, self.machine.is_synced() && self.watching.len() == M::KINDS.len());
    }
}
