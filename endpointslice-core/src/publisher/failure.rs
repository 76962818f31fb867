//! What follows from a request that did not go through.

use std::time::Duration;

use super::cache::CacheEvent;
use super::doubts::{Attempt, Doubt};
use super::notice::Finding;
use super::request::{Lane, Outcome};
use super::retry::{Backoff, Item, REFUSAL, SUSPECTED_REFUSAL};
use super::set_state::SetIndex;
use super::shared::Shared;
use super::work::Work;
use crate::model::{Uid, Verb, Write};
use crate::packing::{Namer, Packer, Tick, Writable};

/// The parts of a set that a failure concerns.
pub(super) struct Failure<'a> {
    pub(super) set: SetIndex,
    pub(super) work: &'a mut Work,
    pub(super) packer: &'a mut Packer,
    pub(super) namer: &'a mut Namer,
    pub(super) shared: &'a mut Shared,
}

impl Failure<'_> {
    /// Plans the retry of a write from `since`. Returns what there is to say.
    pub(super) fn of_write(
        mut self,
        write: &Write,
        attempt: Attempt,
        (since, lane): (Tick, Lane),
        outcome: &Outcome,
    ) -> Vec<Finding> {
        let suspicion = Doubt { name: write.slice.name.clone(), since, suspect: Some(attempt) };
        match (write.verb, outcome) {
            (_, Outcome::RefusedEndpoints(culprits)) => {
                let held = self.packer.hold_back(culprits, since);
                if held.is_empty() {
                    self.refuse(attempt);
                } else {
                    self.rest(Item::HeldEndpoints, REFUSAL);
                }
                return held.into_iter().map(Finding::LeftOut).collect();
            }
            (Verb::Create, Outcome::NamespaceTerminating | Outcome::NotFound) => {
                self.work.retry.lacks_namespace = true;
                self.rest(Item::Creates, REFUSAL);
            }
            (_, Outcome::Refused | Outcome::NamespaceTerminating) => self.refuse(attempt),
            (verb, Outcome::Conflict | Outcome::NotFound) => {
                if verb == Verb::Create {
                    self.namer.advance();
                }
                self.work.doubts.read_first(suspicion);
                self.pause(outcome);
            }
            (_, Outcome::Throttled(_)) => self.pause(outcome),
            _ => {
                self.work.doubts.note_unanswered(write, since);
                if self.work.doubts.strike() || lane == Lane::Retry {
                    let suspect = Some(Attempt { backoff: SUSPECTED_REFUSAL, ..attempt });
                    self.work.doubts.read_first(Doubt { suspect, ..suspicion });
                }
                self.pause(outcome);
            }
        }
        Vec::new()
    }

    /// Takes the end of the read that a failed write called for.
    pub(super) fn of_read(mut self, uid: Option<Uid>, doubt: Doubt, outcome: Outcome) -> Option<CacheEvent> {
        let (event, version) = match outcome {
            Outcome::Stored(slice) => {
                let version = slice.resource_version;
                (CacheEvent::Read(*slice, doubt.since), version)
            }
            Outcome::NotFound => (CacheEvent::Missing(uid, doubt.since), None),
            // The watch will tell us, in time.
            Outcome::Refused | Outcome::RefusedEndpoints(_) | Outcome::NamespaceTerminating => return None,
            // So it is the server that fails, and not that write.
            _ => {
                self.work.doubts.clear_strikes();
                self.work.doubts.read_first(Doubt { suspect: None, ..doubt });
                self.pause(&outcome);
                return None;
            }
        };
        if let Some(attempt) = doubt.suspect.filter(|attempt| attempt.version == version) {
            self.refuse(attempt);
        }
        Some(event)
    }

    fn refuse(&mut self, attempt: Attempt) {
        let Some(handle) = attempt.handle else {
            self.work.retry.lacks_namespace = false;
            return self.rest(Item::Creates, attempt.backoff);
        };
        if self.packer.slice(handle).is_none_or(|slice| slice.resource_version != attempt.version) {
            return;
        }
        if attempt.has_smaller_part {
            return self.packer.set_writable(handle, Writable::Narrowed);
        }
        self.work.retry.withdrawals_refused |= attempt.withdraws;
        // A change that came since may be a withdrawal, and deserves its own try.
        if self.work.last_change <= attempt.sent {
            self.packer.set_writable(handle, Writable::Refused);
            self.rest(Item::Slice(handle), attempt.backoff);
        }
    }

    fn rest(&mut self, item: Item, backoff: Backoff) {
        self.shared.schedule.wake_at(self.work.retry.rest(item, backoff, &self.shared.clock), self.set);
    }

    fn pause(&mut self, outcome: &Outcome) {
        let at_least = if let Outcome::Throttled(wait) = outcome { *wait } else { Duration::ZERO };
        self.work.pause(self.set, at_least, self.shared);
    }
}
