//! Those who wait for a set's changes to be stored.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use endpointslice_core::publisher::{Checkpoint, Progress, Publisher, SetId, SetRef, Status};
use endpointslice_core::{Name, Rejected, Verb, Write};

use super::command::{Reply, answer};
use crate::{Error, wire};

/// The pause between two rounds of the waiters, for each of them. Thousands then take only a small part of the loop.
const PAUSE_PER_WAITER: Duration = Duration::from_micros(5);

struct Waiter {
    set: SetId,
    checkpoint: Checkpoint,
    /// The set's names, if it waits for its removal.
    removal: Option<SetRef>,
    reply: Reply<Status>,
}

/// A write that the server would not make.
struct Refused {
    verb: Verb,
    slice: Name,
    status: wire::Status,
}

#[derive(Default)]
pub struct Waiters {
    waiting: Vec<Waiter>,
    next_round: Option<Instant>,
    /// The latest of each set.
    refused: HashMap<SetId, Refused>,
}

impl Refused {
    fn error(&self, left_out: Vec<Rejected>) -> Error {
        Error::Write {
            verb: self.verb,
            slice: self.slice.clone(),
            source: kube_error(&self.status),
            left_out,
        }
    }
}

fn kube_error(status: &wire::Status) -> Box<kube::Error> {
    Box::new(kube::Error::Api(
        kube::core::Status::failure(&status.message, "").with_code(status.code).boxed(),
    ))
}

impl Waiters {
    pub fn wait_for_changes(&mut self, set: SetId, checkpoint: Checkpoint, reply: Reply<Status>) {
        self.waiting.push(Waiter { set, checkpoint, removal: None, reply });
    }

    pub fn wait_for_removal(&mut self, set: SetRef, checkpoint: Checkpoint, reply: Reply<Status>) {
        self.waiting.push(Waiter { set: set.id, checkpoint, removal: Some(set), reply });
    }

    /// Each removal gives a set a new id, which those who wait for an earlier one must follow.
    pub fn follow_removal(&mut self, set: &SetRef, checkpoint: Checkpoint) {
        let is_same = |it: &SetRef| {
            it.namespace == set.namespace && it.service == set.service && it.identity == set.identity
        };
        for waiter in self.waiting.iter_mut().filter(|waiter| waiter.removal.as_ref().is_some_and(is_same)) {
            waiter.set = set.id;
            waiter.checkpoint = checkpoint;
        }
    }

    pub fn note_refused(&mut self, set: SetId, write: &Write, status: wire::Status) {
        self.refused.insert(set, Refused { verb: write.verb, slice: write.slice.name.clone(), status });
    }

    pub fn forget_refusal(&mut self, set: SetId) {
        self.refused.remove(&set);
    }

    /// Forgets a set's refusal if that holds nothing back any more.
    pub fn review_refusal(&mut self, now: Instant, publisher: &mut Publisher, set: SetId) {
        if self.refused.contains_key(&set)
            && let Progress::Published(_) | Progress::Removed =
                publisher.poll_progress(now, set, publisher.checkpoint())
        {
            self.forget_refusal(set);
        }
    }

    /// Ends the wait for one set with its latest refusal.
    pub fn fail_as_refused(&mut self, set: SetId) {
        let Some(refused) = self.refused.get(&set) else { return };
        for waiter in self.waiting.extract_if(.., |waiter| waiter.set == set) {
            answer(waiter.reply, Err(refused.error(Vec::new())));
        }
    }

    /// Ends every wait, since the server would not list the slices.
    pub fn fail_all(&mut self, denied: &wire::Status) {
        for waiter in self.waiting.drain(..) {
            answer(waiter.reply, Err(list_error(denied)));
        }
    }

    /// When the next round may be, if that is later than now and anyone waits.
    pub fn paused_until(&self, now: Instant) -> Option<Instant> {
        self.next_round.filter(|at| *at > now && !self.waiting.is_empty())
    }

    /// Answers those whose sets have got far enough. `ended` gives the error for a set that is no more.
    pub fn answer_all(&mut self, now: Instant, publisher: &mut Publisher, ended: impl Fn(SetId) -> Error) {
        for waiter in std::mem::take(&mut self.waiting) {
            if waiter.reply.is_closed() {
                continue;
            }
            let result = match publisher.poll_progress(now, waiter.set, waiter.checkpoint) {
                Progress::Published(status) => Some(Ok(status)),
                Progress::Removed if waiter.removal.is_some() => Some(Ok(Status::default())),
                Progress::Removed => Some(Err(ended(waiter.set))),
                Progress::Refused { left_out, .. } => {
                    self.refused.get(&waiter.set).map(|refused| Err(refused.error(left_out)))
                }
                Progress::Pending => None,
            };
            match result {
                Some(result) => answer(waiter.reply, result),
                None => self.waiting.push(waiter),
            }
        }
        self.next_round = Some(now + PAUSE_PER_WAITER * self.waiting.len() as u32);
    }
}

pub fn list_error(denied: &wire::Status) -> Error {
    Error::List(kube_error(denied))
}
