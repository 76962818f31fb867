//! What follows a write that the server refused, altered or left unanswered.
//!
//! | The write | Then |
//! |---|---|
//! | Was refused | Its narrowed part is sent. If it has none, plans go around that slice, or make no create. |
//! | Was refused, and dry runs name the endpoints that are the cause | They are held back, and the rest is written. |
//! | Met a conflict, or failed | The set pauses, and reads the slice before it plans on. |
//! | Was stored altered | It is written again now and then. |

use std::time::Duration;

use super::reads::{Attempt, Read, Reads};
use super::retries::{Backoff, Item, Retries};
use super::rewrites::{self, Rewrites};
use crate::model::{Name, Rejected, Uid, Verb, Write};
use crate::packing::{Alteration, Packer, Tick, Writable};
use crate::publisher::cache::CacheEvent;
use crate::publisher::clock::Clock;
use crate::publisher::request::Outcome;
use crate::publisher::timers::{Timer, Timers};

/// For a server that is away or a slice that is contended. The cap bounds how late we notice the server's return.
const FAILURE: Backoff = Backoff { first: Duration::from_millis(5), cap: Duration::from_secs(1) };
/// For a refusal, which usually lasts until someone changes a quota or a policy.
pub(super) const REFUSAL: Backoff =
    Backoff { first: Duration::from_millis(100), cap: Duration::from_secs(30) };
/// For writes that keep failing with no word on why. The fault may well be the server's, and end at any moment.
const SUSPECTED_REFUSAL: Backoff = Backoff { first: REFUSAL.first, cap: FAILURE.cap };
/// For a namespace that is ending or gone. Mostly the set goes with it before the first retry.
const NAMESPACE: Backoff = Backoff { first: Duration::from_secs(1), cap: Duration::from_secs(5) };
/// A write that is left unanswered this often in a row, while reads go through, counts as refused.
const STRIKES: u32 = 3;

#[derive(Default)]
pub(super) struct Recovery {
    retries: Retries,
    reads: Reads,
    rewrites: Rewrites,
    /// The pauses since the last write that went through.
    pauses: u32,
    strikes: u32,
    /// Since the last update that went through. All the set's writes then count as retries.
    withdrawals_refused: bool,
    lacks_namespace: bool,
    last_change: Tick,
}

impl Recovery {
    /// Takes a write that did not go through. Returns the endpoints that are held back for it.
    pub(super) fn write_failed(
        &mut self,
        write: &Write,
        attempt: Attempt,
        outcome: &Outcome,
        packer: &mut Packer,
        timers: &mut Timers,
        clock: &Clock,
    ) -> Vec<Rejected> {
        let read = |attempt: Attempt| Read {
            name: write.slice.name.clone(),
            since: attempt.since,
            suspect: Some(attempt),
        };
        match outcome {
            Outcome::RefusedEndpoints(culprits) => {
                let held = packer.hold_back(culprits, attempt.since);
                if held.is_empty() {
                    self.refuse(attempt, packer, timers, clock);
                } else {
                    self.rest(Item::HeldEndpoints, REFUSAL, timers, clock);
                }
                return held;
            }
            Outcome::NamespaceTerminating | Outcome::NotFound if write.verb == Verb::Create => {
                self.lacks_namespace = true;
                self.rest(Item::Creates, REFUSAL, timers, clock);
            }
            Outcome::Refused | Outcome::QuotaExceeded | Outcome::NamespaceTerminating => {
                self.refuse(attempt, packer, timers, clock)
            }
            Outcome::Conflict | Outcome::NotFound => {
                self.reads.add(read(attempt));
                self.pause(outcome, timers, clock);
            }
            Outcome::Throttled(_) => self.pause(outcome, timers, clock),
            Outcome::Failed | Outcome::Stored(_) | Outcome::Deleted => {
                self.reads.note_unanswered(write, attempt.since);
                self.strikes = self.strikes.saturating_add(1);
                if self.strikes >= STRIKES || attempt.was_retry {
                    self.reads.add(read(Attempt { backoff: SUSPECTED_REFUSAL, ..attempt }));
                }
                self.pause(outcome, timers, clock);
            }
        }
        Vec::new()
    }

    /// Takes the end of the read that a failed write called for. `uid` is the slice's, as the cache had it.
    pub(super) fn read_ended(
        &mut self,
        read: Read,
        uid: Option<Uid>,
        outcome: Outcome,
        packer: &mut Packer,
        timers: &mut Timers,
        clock: &Clock,
    ) -> Option<CacheEvent> {
        let (version, event) = match outcome {
            Outcome::Stored(slice) => (slice.resource_version, CacheEvent::Read(*slice, read.since)),
            Outcome::NotFound => (None, CacheEvent::Missing(uid, read.since)),
            // The watch will tell us, in time.
            Outcome::Refused
            | Outcome::QuotaExceeded
            | Outcome::RefusedEndpoints(_)
            | Outcome::NamespaceTerminating => return None,
            // So it is the server that fails, and not that write.
            Outcome::Failed | Outcome::Throttled(_) | Outcome::Conflict | Outcome::Deleted => {
                self.strikes = 0;
                self.reads.add(Read { suspect: None, ..read });
                self.pause(&outcome, timers, clock);
                return None;
            }
        };
        if let Some(attempt) = read.suspect
            && attempt.version == version
        {
            self.refuse(attempt, packer, timers, clock);
        }
        Some(event)
    }

    /// Marks the slice for `choice::next`: as narrowed if the write has a smaller part, and otherwise as refused until its
    /// retry. A refused create blocks all creates until then.
    fn refuse(&mut self, attempt: Attempt, packer: &mut Packer, timers: &mut Timers, clock: &Clock) {
        let Some(handle) = attempt.handle else {
            self.lacks_namespace = false;
            return self.rest(Item::Creates, attempt.backoff, timers, clock);
        };
        if packer.slice(handle).is_none_or(|slice| slice.resource_version != attempt.version) {
            return;
        }
        if attempt.has_smaller_part {
            return packer.set_writable(handle, Writable::Narrowed);
        }
        self.withdrawals_refused |= attempt.withdraws;
        // A change that came since may be a withdrawal, and deserves its own try.
        if self.last_change <= attempt.sent {
            packer.set_writable(handle, Writable::Refused);
            self.rest(Item::Slice(handle), attempt.backoff, timers, clock);
        }
    }

    fn rest(&mut self, item: Item, backoff: Backoff, timers: &mut Timers, clock: &Clock) {
        self.retries.rest(item);
        if !timers.is_set(Timer::Rest) {
            let wait = self.retries.start_rest(if self.lacks_namespace { NAMESPACE } else { backoff });
            timers.set(Timer::Rest, Some(clock.after(wait)));
        }
    }

    fn pause(&mut self, outcome: &Outcome, timers: &mut Timers, clock: &Clock) {
        let mut wait = FAILURE.next(&mut self.pauses);
        if let Outcome::Throttled(asked) = *outcome {
            wait = wait.max(asked.min(REFUSAL.cap));
        }
        timers.set(Timer::Pause, Some(clock.after(wait)));
    }

    pub(super) fn write_succeeded(&mut self, write: &Write) {
        self.pauses = 0;
        self.strikes = 0;
        self.reads.note_seen(&write.slice.name);
        if write.verb == Verb::Create {
            self.lacks_namespace = false;
        } else {
            self.withdrawals_refused = false;
        }
    }

    /// The server has shown us this slice. Returns whether that may be our own write.
    pub(super) fn note_seen(&mut self, name: &Name) -> bool {
        self.reads.note_seen(name)
    }

    pub(super) fn note_change(&mut self, tick: Tick) {
        self.last_change = tick;
    }

    pub(super) fn note_nothing_to_write(&mut self) {
        self.reads.add_lost_create();
    }

    /// The source has changed, so what kept the slices from being stored as sent may have changed too.
    pub(super) fn try_again(&mut self, least: Alteration, timers: &mut Timers, clock: &Clock) {
        if self.lacks_namespace {
            timers.set(Timer::Rest, None);
            self.retries.end_rest();
        }
        self.rewrites.hasten(least, timers, clock);
    }

    pub(super) fn expire(&mut self, packer: &Packer, timers: &mut Timers, clock: &Clock) {
        for kind in Alteration::ALL {
            if !self.rewrites.expire(kind, timers, clock) {
                continue;
            }
            let altered = packer.altered(kind);
            if !altered.is_empty() {
                self.retries.add_rewrites(altered);
                rewrites::arm(kind, timers, clock);
            }
        }
        if timers.expire(Timer::Rest, clock.now()) {
            self.retries.end_rest();
        }
    }

    /// Lets the next item be written again. Returns whether any was due.
    pub(super) fn release_next(&mut self, packer: &mut Packer, timers: &Timers, tick: Tick) -> bool {
        if self.reads.has_pending() {
            return false;
        }
        let mut was_due = false;
        while let Some(item) = self.retries.take_due() {
            was_due = true;
            match item {
                Item::HeldEndpoints => packer.release_held(),
                Item::Slice(handle) => packer.set_writable(handle, Writable::Whole),
                Item::Creates => {}
                Item::Rewrite(handle) => {
                    if !packer.rewrite(handle, self.rewrites.cause(), tick) {
                        continue;
                    }
                    // In an open window, it goes with the changes that wait.
                    if !timers.is_set(Timer::Window) {
                        packer.make_due(tick);
                    }
                }
            }
            packer.refresh();
            break;
        }
        was_due
    }

    pub(super) fn forget_refusals(&mut self, packer: &mut Packer, timers: &mut Timers) {
        if self.retries.has_rested() || self.withdrawals_refused {
            self.retries.forget_refusals();
            self.withdrawals_refused = false;
            self.lacks_namespace = false;
            timers.set(Timer::Rest, None);
            packer.forget_refusals();
        }
    }

    /// Gives up on all, since the set's slices are no longer written.
    pub(super) fn abandon(&mut self, timers: &mut Timers) {
        *self = Self { last_change: self.last_change, ..Self::default() };
        for timer in [Timer::Rest, Timer::RewriteTraffic, Timer::RewriteAll] {
            timers.set(timer, None);
        }
    }

    pub(super) fn take_read(&mut self) -> Option<Read> {
        self.reads.take()
    }

    pub(super) fn wants_read(&self) -> bool {
        self.reads.has_pending()
    }

    /// The oldest change whose write has left its slice in doubt.
    pub(super) fn in_doubt_since(&self) -> Option<Tick> {
        self.reads.since()
    }

    pub(super) fn has_due_retry(&self) -> bool {
        self.retries.has_due()
    }

    /// A refused withdrawal does not wait behind other retries.
    pub(super) fn handicap(&self) -> Duration {
        if self.withdrawals_refused { Duration::ZERO } else { self.retries.handicap() }
    }

    pub(super) fn has_refusals(&self) -> bool {
        self.retries.has_refusals()
    }

    pub(super) fn creates_refused(&self) -> bool {
        self.retries.creates_refused()
    }

    pub(super) fn withdrawals_refused(&self) -> bool {
        self.withdrawals_refused
    }

    pub(super) fn lacks_namespace(&self) -> bool {
        self.lacks_namespace
    }
}
