//! The core's publisher as a [`Machine`]: it takes the handles' commands, and the ends of requests.

use std::time::Instant;

use endpointslice_core::publisher::{
    Action, Cleanup, Declared, Finding, FreeWorkers, Notice, Outcome, Progress, Publisher, PutError, Request,
    SetId, SetRef, SliceEvent, Status,
};
use endpointslice_core::reconciler::{Kind, Object};
use endpointslice_core::{Endpoint, Name, Ports, SliceSet, Verb, Write};
use tokio::sync::oneshot;

use super::cleanups::Cleanups;
use super::command::{Command, Reply, answer};
use super::events::{EventKind, Events};
use super::owners::Owners;
use super::waiters::{Waiters, list_error};
use crate::Error;
use crate::api::{self, Api, OwnerState, RetryLog};
use crate::driver::{Done, Input, Machine};

pub struct Sets {
    publisher: Publisher,
    /// The only one that sets may be in.
    namespace: Option<Name>,
    waiters: Waiters,
    owners: Owners,
    events: Events,
    /// `None` in memory, where nothing fails.
    api: Option<Api>,
    retry_log: RetryLog,
    cleanups: Cleanups,
}

impl Sets {
    pub fn new(
        publisher: Publisher,
        namespace: Option<Name>,
        events: Events,
        api: Option<Api>,
        cleanups: Cleanups,
    ) -> Self {
        Self {
            publisher,
            namespace,
            waiters: Waiters::default(),
            owners: Owners::default(),
            events,
            api,
            retry_log: RetryLog::default(),
            cleanups,
        }
    }

    fn declare(
        &mut self,
        now: Instant,
        set: &SliceSet,
        endpoints: Vec<(Endpoint, Ports)>,
    ) -> Result<Declared, Error> {
        match &self.namespace {
            Some(only) if *only != set.namespace() => Err(Error::OtherNamespace(only.clone())),
            _ => Ok(self.publisher.put_set(now, set, endpoints)?),
        }
    }

    fn put_set(
        &mut self,
        now: Instant,
        set: &SliceSet,
        endpoints: Vec<(Endpoint, Ports)>,
    ) -> Result<Declared, Error> {
        if set.owner().is_some_and(|owner| self.owners.is_gone(&owner.uid)) {
            return Err(Error::OwnerGone);
        }
        let declared = self.declare(now, set, endpoints)?;
        if let (Some(first), Some(set)) = (declared.rejected.first(), self.publisher.describe(declared.id)) {
            tracing::warn!(%set, count = declared.rejected.len(), first = first.to_string(), "endpoints were rejected");
        }
        Ok(declared)
    }

    fn remove_set(&mut self, now: Instant, set: &SliceSet, cleanup: Cleanup, reply: Reply<Status>) {
        let id = match self.declare(now, set, Vec::new()) {
            Ok(declared) => declared.id,
            Err(error) => return answer(reply, Err(error)),
        };
        self.publisher.remove_set(now, id, cleanup);
        self.waiters.forget_refusal(id);
        match self.publisher.describe(id) {
            Some(deleting) => {
                self.waiters.follow_removal(&deleting, self.publisher.checkpoint());
                self.waiters.wait_for_removal(deleting, self.publisher.checkpoint(), reply);
            }
            None => answer(reply, Ok(Status::default())),
        }
    }

    fn clean_up(&mut self, now: Instant) {
        for reply in self.cleanups.take_due(self.publisher.is_synced()) {
            let mut removals = Vec::new();
            for set in self.publisher.remove_undeclared(now) {
                tracing::info!(%set, "deleting the slices of a set that is not declared");
                let (gone, removal) = oneshot::channel();
                self.waiters.wait_for_removal(set.clone(), self.publisher.checkpoint(), gone);
                removals.push((set, removal));
            }
            answer(reply, Ok(removals));
        }
    }

    fn put_error(&self, id: SetId, error: PutError) -> Error {
        match error {
            PutError::Rejected(rejected) => rejected.into(),
            PutError::OtherPorts(other) => other.into(),
            _ => ended(&self.owners, id),
        }
    }

    fn note_accepted(&mut self, request: &Request, write: &Write) {
        let set = request.set();
        self.retry_log.resolve(Kind::Slice.name());
        self.events.report(set, EventKind::Write(write.verb));
        if request.is_repair() {
            tracing::info!(%set, slice = %write.slice.name, "{}d slice, to undo someone else's change", write.verb);
            self.events.report(set, EventKind::Repair);
        } else {
            tracing::debug!(%set, slice = %write.slice.name, reason = %write.reason, "{}d slice", write.verb);
        }
    }

    fn note_failed(&mut self, request: &Request, outcome: &Outcome, error: api::Error) {
        let set = request.set();
        let write = match request.action() {
            Action::Read(_) if *outcome == Outcome::NotFound => return,
            Action::Write(write) if is_stale(write.verb, outcome) => {
                return self.events.report(set, EventKind::Retry);
            }
            Action::Read(_) => None,
            Action::Write(write) => Some(write),
        };
        if let Some(api) = &self.api {
            self.retry_log.report(api, Kind::Slice.name(), &error);
        }
        let is_denied = error.is_permission_denied();
        let (Some(write), api::Error::Status { status, .. }) = (write, error) else {
            return self.events.report(set, EventKind::Retry);
        };
        let is_passing = !is_denied && matches!(outcome, Outcome::Failed | Outcome::Throttled(_));
        let kind = if is_passing { EventKind::Retry } else { EventKind::Refusal(status.message.clone()) };
        self.events.report(set, kind);
        if self.publisher.describe(set.id).is_some() {
            self.waiters.note_refused(set.id, write, status);
        }
        // The core takes that for a passing fault, as it is while an API server starts.
        if is_denied {
            self.waiters.fail_as_refused(set.id);
        }
    }

    fn note_owner(&mut self, now: Instant, set: &SetRef, state: OwnerState) {
        // The set may have been declared with another owner while the request was out.
        let is_current = self.publisher.describe(set.id).is_some_and(|current| current.owner == set.owner);
        if state == OwnerState::Doubtful {
            tracing::warn!(%set, "the set's slices keep being deleted, so they are put back slowly. Allow a get of its owner, to tell whether that is gone");
        } else if let Some(owner) = &set.owner
            && is_current
            && state == OwnerState::Gone
        {
            self.owners.note_gone(set.id, owner.clone());
            tracing::warn!(%set, "the set's owner is gone, so its slices are not written until it is declared again");
            self.publisher.remove_set(now, set.id, Cleanup::Keep);
            self.waiters.forget_refusal(set.id);
            self.events.report(set, EventKind::OwnerGone);
        }
    }

    pub fn answer_waiters(&mut self, now: Instant) {
        self.waiters.answer_all(now, &mut self.publisher, |id| ended(&self.owners, id));
    }

    pub fn unfinished(&mut self, now: Instant) -> Vec<SetRef> {
        let left: Vec<_> =
            self.publisher.poll_all_progress(now).filter(|(_, it)| is_unfinished(it)).collect();
        left.into_iter().filter_map(|(id, _)| self.publisher.describe(id)).collect()
    }
}

impl Machine for Sets {
    type Command = Command;
    const KINDS: &[Kind] = &[Kind::Slice];

    fn handle_input(&mut self, now: Instant, input: Input) {
        let event = match input {
            Input::ListStarted(_) => SliceEvent::ListStart,
            Input::ListEnded(_, version) => SliceEvent::ListEnd(version),
            Input::Put(Object::Slice(slice)) => SliceEvent::Put(slice),
            Input::Delete(Object::Slice(slice)) => SliceEvent::Delete(slice),
            Input::RolledBack => {
                self.owners.roll_back();
                SliceEvent::Rollback
            }
            Input::WatchDown(_, Some(denied)) if !self.publisher.is_synced() => {
                self.cleanups.fail_all(|| list_error(&denied));
                return self.waiters.fail_all(&denied);
            }
            _ => return,
        };
        self.publisher.handle_event(now, event);
    }

    fn handle_command(&mut self, now: Instant, command: Command) {
        match command {
            Command::PutSet(set, endpoints, reply) => answer(reply, self.put_set(now, &set, endpoints)),
            Command::RemoveSet(set, cleanup, reply) => self.remove_set(now, &set, cleanup, reply),
            Command::RemoveUndeclared(reply) => self.cleanups.add(reply),
            Command::Put(id, endpoint, ports, reply) => {
                let result = self.publisher.put_endpoint(now, id, endpoint, ports);
                answer(reply, result.map_err(|error| self.put_error(id, error)));
            }
            Command::ChangePorts(id, endpoint, ports, reply) => {
                let result = self.publisher.change_ports(now, id, endpoint, ports);
                answer(reply, result.map_err(|error| self.put_error(id, error)));
            }
            Command::Remove(id, _, reply) if self.publisher.describe(id).is_none() => {
                answer(reply, Err(ended(&self.owners, id)));
            }
            Command::Remove(id, endpoint, reply) => {
                self.publisher.remove_endpoint(now, id, &endpoint);
                answer(reply, Ok(()));
            }
            Command::Wait(id, reply) => self.waiters.wait_for_changes(id, self.publisher.checkpoint(), reply),
        }
    }

    fn handle_response(&mut self, now: Instant, Done { request, outcome, error, owner, .. }: Done) {
        match (request.action(), error) {
            (_, Some(error)) => self.note_failed(&request, &outcome, error),
            (Action::Write(write), None) if outcome != Outcome::Failed => self.note_accepted(&request, write),
            _ => {}
        }
        let set = request.set().clone();
        self.publisher.handle_response(now, request, outcome);
        if let Some(state) = owner {
            self.note_owner(now, &set, state);
        }
    }

    fn handle_leading(&mut self, leading: bool) {
        self.cleanups.set_writing(leading);
    }

    fn handle_stop(&mut self, now: Instant) {
        self.publisher.flush(now);
    }

    fn has_last_writes(&mut self, now: Instant) -> bool {
        self.publisher.poll_all_progress(now).any(|(_, progress)| is_unfinished(&progress))
    }

    fn is_synced(&self) -> bool {
        self.publisher.is_synced()
    }

    fn poll_ready(&mut self, now: Instant, free: &FreeWorkers) -> bool {
        self.clean_up(now);
        self.publisher.poll_ready_in(now, free)
    }

    fn poll_request(&mut self, now: Instant, free: &FreeWorkers) -> Option<Request> {
        self.publisher.poll_request_in(now, free)
    }

    fn flush(&mut self, now: Instant) -> Option<Instant> {
        let next_round = self.waiters.paused_until(now);
        if next_round.is_none() {
            self.answer_waiters(now);
        }
        while let Some(notice) = self.publisher.poll_notice() {
            if let Finding::Synced { .. } = notice.finding {
                self.waiters.review_refusal(now, &mut self.publisher, notice.set.id);
            }
            log(notice);
        }
        next_round.into_iter().chain(self.publisher.poll_timeout()).min()
    }
}

/// Whether changes are not stored, apart from endpoints that a policy forbids.
fn is_unfinished(progress: &Progress) -> bool {
    matches!(progress, Progress::Pending | Progress::Refused { rest_is_stored: false, .. })
}

fn ended(owners: &Owners, set: SetId) -> Error {
    if owners.has_stopped(set) { Error::OwnerGone } else { Error::SetRemoved }
}

fn log(Notice { set, finding }: Notice) {
    match finding {
        Finding::Synced { .. } | Finding::Published(_) => {}
        Finding::WriteAltered(slice) => {
            tracing::warn!(%set, %slice, "the API server stored a slice otherwise than it was sent");
        }
        Finding::LeftOut(rejected) => tracing::warn!(%set, detail = rejected.to_string(), "left out"),
        finding => tracing::debug!(%set, ?finding),
    }
}

/// Whether the slice had only changed under us.
fn is_stale(verb: Verb, outcome: &Outcome) -> bool {
    *outcome == Outcome::Conflict || (*outcome == Outcome::NotFound && verb != Verb::Create)
}
