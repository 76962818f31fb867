//! The core's publisher as a [`Machine`]: it takes the handles' commands, and answers those who wait.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use endpointslice_core::publisher::{
    Action, Checkpoint, Cleanup, Declared, Finding, Outcome, Progress, Publisher, PutError, Request, Room,
    SetId, SliceEvent, Status,
};
use endpointslice_core::reconciler::Object;
use endpointslice_core::{Endpoint, Name, Ports, SliceSet, Verb};
use tokio::sync::oneshot;

use super::machine::Machine;
use super::watcher::Input;
use super::worker::Done;
use crate::Error;
use crate::api::{self, Api, RetryLog};
use crate::wire::{self, Resource};

/// The pause between two rounds of the waiters, for each of them. Thousands then take only a small part of the loop.
const PAUSE_PER_WAITER: Duration = Duration::from_micros(5);

pub type Reply<T> = oneshot::Sender<Result<T, Error>>;

pub enum Command {
    PutSet(Box<SliceSet>, Vec<(Endpoint, Ports)>, Reply<Declared>),
    RemoveSet(Box<SliceSet>, Cleanup, Reply<Status>),
    Put(SetId, Endpoint, Ports, Reply<()>),
    Remove(SetId, Endpoint, Reply<()>),
    Wait(SetId, Reply<Status>),
}

struct Waiter {
    set: SetId,
    checkpoint: Checkpoint,
    /// The set's namespace and label selector, if it waits for its removal.
    removal: Option<(String, String)>,
    reply: Reply<Status>,
}

/// A write that the server would not make.
struct Refused {
    verb: Verb,
    slice: Name,
    status: wire::Status,
}

pub struct Sets {
    publisher: Publisher,
    namespace: Option<Name>,
    api: Api,
    waiters: Vec<Waiter>,
    next_round: Instant,
    /// The latest of each set that has not caught up since.
    refused: HashMap<SetId, Refused>,
    retry_log: RetryLog,
}

impl Refused {
    fn error(&self) -> Error {
        Error::Write {
            verb: self.verb,
            slice: self.slice.clone(),
            source: kube_error(&self.status),
            left_out: Vec::new(),
        }
    }
}

fn kube_error(status: &wire::Status) -> Box<kube::Error> {
    Box::new(kube::Error::Api(
        kube::core::Status::failure(&status.message, "").with_code(status.code).boxed(),
    ))
}

impl Sets {
    pub fn new(publisher: Publisher, namespace: Option<Name>, api: Api) -> Self {
        Self {
            publisher,
            namespace,
            api,
            waiters: Vec::new(),
            next_round: Instant::now(),
            refused: HashMap::new(),
            retry_log: RetryLog::default(),
        }
    }

    fn put_set(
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

    fn wait(&mut self, set: SetId, removal: Option<(String, String)>, reply: Reply<Status>) {
        let checkpoint = self.publisher.checkpoint();
        // Each removal gives the set a new id, which those who asked earlier must follow.
        for earlier in self.waiters.iter_mut().filter(|waiter| removal.is_some() && waiter.removal == removal)
        {
            earlier.set = set;
            earlier.checkpoint = checkpoint;
        }
        self.waiters.push(Waiter { set, checkpoint, removal, reply });
    }

    fn fail_waiters(&mut self, concerns: impl Fn(SetId) -> bool, error: impl Fn() -> Error) {
        for waiter in self.waiters.extract_if(.., |waiter| concerns(waiter.set)) {
            waiter.reply.send(Err(error())).ok();
        }
    }

    fn answer_waiters(&mut self, now: Instant) {
        for waiter in std::mem::take(&mut self.waiters).into_iter().filter(|waiter| !waiter.reply.is_closed())
        {
            let progress = self.publisher.poll_progress(now, waiter.set, waiter.checkpoint);
            let answer = match progress {
                Progress::Published(status) => Some(Ok(status)),
                Progress::Removed if waiter.removal.is_some() => Some(Ok(Status::default())),
                Progress::Removed => Some(Err(Error::SetRemoved)),
                Progress::Refused { left_out, rest_is_stored: true, .. } => {
                    left_out.into_iter().next().map(|rejected| Err(rejected.into()))
                }
                Progress::Refused { .. } => self.refused.get(&waiter.set).map(|refused| Err(refused.error())),
                Progress::Pending => None,
            };
            match answer {
                Some(answer) => drop(waiter.reply.send(answer)),
                None => self.waiters.push(waiter),
            }
        }
        self.next_round = now + PAUSE_PER_WAITER * self.waiters.len() as u32;
    }
}

impl Machine for Sets {
    type Command = Command;
    const RESOURCES: &[Resource] = &[Resource::Slice];

    fn handle_input(&mut self, now: Instant, input: Input) {
        let event = match input {
            Input::ListStarted(_) => SliceEvent::ListStart,
            Input::ListEnded(_, version) => SliceEvent::ListEnd(version),
            Input::Put(Object::Slice(slice)) => SliceEvent::Put(slice),
            Input::Delete(Object::Slice(slice)) => SliceEvent::Delete(slice),
            Input::RolledBack => SliceEvent::Rollback,
            Input::WatchDown(_, Some(denied)) if !self.publisher.is_synced() => {
                return self.fail_waiters(|_| true, || Error::List(kube_error(&denied)));
            }
            _ => return,
        };
        self.publisher.handle_event(now, event);
    }

    /// A caller that no longer waits for its reply is its own business.
    fn handle_command(&mut self, now: Instant, command: Command) {
        match command {
            Command::PutSet(set, endpoints, reply) => drop(reply.send(self.put_set(now, &set, endpoints))),
            Command::RemoveSet(set, cleanup, reply) => match self.put_set(now, &set, Vec::new()) {
                Ok(Declared { id, .. }) => {
                    self.publisher.remove_set(now, id, cleanup);
                    self.refused.remove(&id);
                    match cleanup {
                        Cleanup::Delete => {
                            self.wait(id, Some((set.namespace().into(), set.label_selector())), reply)
                        }
                        Cleanup::Keep => drop(reply.send(Ok(Status::default()))),
                    }
                }
                Err(error) => drop(reply.send(Err(error))),
            },
            Command::Put(id, endpoint, ports, reply) => {
                let result =
                    self.publisher.put_endpoint(now, id, endpoint, ports).map_err(|error| match error {
                        PutError::Rejected(rejected) => rejected.into(),
                        _ => Error::SetRemoved,
                    });
                reply.send(result).ok();
            }
            Command::Remove(id, endpoint, reply) => {
                self.publisher.remove_endpoint(now, id, &endpoint);
                reply.send(Ok(())).ok();
            }
            Command::Wait(id, reply) => self.wait(id, None, reply),
        }
    }

    fn handle_response(&mut self, now: Instant, Done { request, outcome, error, .. }: Done) {
        let set = request.set();
        match (request.action(), error) {
            (Action::Write(write), None) if outcome != Outcome::Failed => {
                self.retry_log.resolve(Resource::Slice.name());
                tracing::debug!(%set, slice = %write.slice.name, reason = %write.reason, "{}d slice", write.verb);
            }
            (Action::Write(write), Some(error)) if !is_stale(write.verb, &outcome) => {
                self.retry_log.report(&self.api, Resource::Slice.name(), &error);
                let is_denied = error.is_permission_denied();
                if let api::Error::Status { status, .. } = error {
                    let refused = Refused { verb: write.verb, slice: write.slice.name.clone(), status };
                    // The core takes that for a passing fault, as it is while an API server starts.
                    if is_denied {
                        self.fail_waiters(|id| id == set.id, || refused.error());
                    }
                    self.refused.insert(set.id, refused);
                }
            }
            (Action::Read(_), Some(error)) if outcome != Outcome::NotFound => {
                self.retry_log.report(&self.api, Resource::Slice.name(), &error);
            }
            _ => {}
        }
        self.publisher.handle_response(now, request, outcome);
    }

    fn is_synced(&self) -> bool {
        self.publisher.is_synced()
    }

    fn poll_ready(&mut self, now: Instant, room: &Room) -> bool {
        self.publisher.poll_ready_in(now, room)
    }

    fn poll_request(&mut self, now: Instant, room: &Room) -> Option<Request> {
        self.publisher.poll_request_in(now, room)
    }

    fn flush(&mut self, now: Instant) -> Option<Instant> {
        let next_round = Some(self.next_round).filter(|at| *at > now && !self.waiters.is_empty());
        if next_round.is_none() {
            self.answer_waiters(now);
        }
        while let Some(notice) = self.publisher.poll_notice() {
            match notice.finding {
                Finding::Synced { .. } => drop(self.refused.remove(&notice.set.id)),
                Finding::Published(_) => {}
                Finding::WriteAltered(slice) => {
                    tracing::warn!(set = %notice.set, %slice, "the API server stored a slice otherwise than it was sent");
                }
                Finding::LeftOut(rejected) => {
                    tracing::warn!(set = %notice.set, detail = rejected.to_string(), "left out")
                }
                finding => tracing::debug!(set = %notice.set, ?finding),
            }
        }
        next_round.into_iter().chain(self.publisher.poll_timeout()).min()
    }
}

/// Whether the slice had only changed under us.
fn is_stale(verb: Verb, outcome: &Outcome) -> bool {
    *outcome == Outcome::Conflict || (*outcome == Outcome::NotFound && verb != Verb::Create)
}
