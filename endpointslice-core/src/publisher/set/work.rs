//! The parts that a set has only while it has something to do, and what follows from them together.

use std::time::Instant;

use super::flights::{Flight, Flights};
use super::recovery::Recovery;
use super::triggers::Triggers;
use super::waiting::Waiting;
use crate::model::Priority;
use crate::packing::{Packer, Tick};
use crate::publisher::clock::Clock;
use crate::publisher::schedule::{RetryWish, Wishes};
use crate::publisher::timers::{Timer, Timers};

#[derive(Default)]
pub(super) struct Work {
    pub(super) timers: Timers,
    pub(super) flights: Flights,
    pub(super) recovery: Recovery,
    pub(super) triggers: Triggers,
    pub(super) waiting: Waiting,
}

impl Work {
    pub(super) fn note_change(&mut self, tick: Tick) {
        self.recovery.note_change(tick);
        self.flights.note_change(tick);
    }

    /// Acts on the deadlines that have come. Returns the requests that their caller has dropped.
    pub(super) fn expire(&mut self, packer: &mut Packer, clock: &Clock) -> Vec<Flight> {
        if self.timers.expire(Timer::Window, clock.now()) {
            packer.make_due(clock.tick());
        }
        self.timers.expire(Timer::Pause, clock.now());
        self.timers.expire(Timer::Removal, clock.now());
        self.recovery.expire(packer, &mut self.timers, clock);
        self.flights.take_dropped(clock)
    }

    /// Call this after a failure. If that was of an overtaken write, the other request decides on a pause.
    pub(super) fn drop_needless_pause(&mut self) {
        if self.flights.blocks() {
            self.timers.set(Timer::Pause, None);
        }
    }

    /// `due` is the most pressing write that is due.
    pub(super) fn wishes(&mut self, due: Option<Priority>, now: Instant) -> Wishes {
        let overtake_at = due.and_then(|priority| self.flights.overtake(priority, now));
        self.timers.set(Timer::Overtake, overtake_at);
        let is_free = !self.flights.blocks() && !self.timers.is_set(Timer::Pause);
        let priority = due.or(self.recovery.wants_read().then_some(Priority::Addition));
        let only_retries = self.recovery.withdrawals_refused();
        let wants_retry = self.recovery.has_due_retry() || (only_retries && priority.is_some());
        // A retry would put what was refused into the withdrawal's write.
        let is_ready = is_free && (only_retries || !priority.is_some_and(Priority::withdraws));
        Wishes {
            turn: if is_free && !only_retries { priority } else { None },
            retry: wants_retry.then(|| RetryWish { handicap: self.recovery.handicap(), is_ready }),
            deadline: self.next_deadline(),
        }
    }

    pub(super) fn next_deadline(&self) -> Option<Instant> {
        self.timers.next().into_iter().chain(self.flights.next_check()).min()
    }

    /// Whether no request is out, and none waits for a window or a pause to end.
    pub(super) fn is_idle(&self) -> bool {
        self.flights.is_empty() && !self.timers.is_set(Timer::Window) && !self.timers.is_set(Timer::Pause)
    }

    /// The oldest change whose write is under way, or has left its slice in doubt.
    pub(super) fn in_doubt_since(&self) -> Option<Tick> {
        Tick::earliest(self.flights.since(), self.recovery.in_doubt_since())
    }

    pub(super) fn is_done(&self) -> bool {
        let lasting = [Timer::Window, Timer::RewriteTraffic, Timer::RewriteAll, Timer::Removal];
        self.waiting.since().is_none()
            && self.in_doubt_since().is_none()
            && !self.recovery.has_due_retry()
            && !lasting.into_iter().any(|timer| self.timers.is_set(timer))
    }
}
