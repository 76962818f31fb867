//! When slices that the server altered are written again. Nothing tells us that a webhook has gone, so we try.

use std::time::{Duration, Instant};

use crate::packing::{Alteration, Tick};
use crate::publisher::clock::Clock;
use crate::publisher::timers::{Timer, Timers};

/// The least time between two rounds, however often the set changes.
const SPACING: Duration = Duration::from_secs(1);

fn period(kind: Alteration) -> Duration {
    match kind {
        Alteration::Traffic => Duration::from_secs(30),
        // A feature gate that is off alters every slice of a cluster.
        Alteration::Other => Duration::from_secs(600),
    }
}

fn timer(kind: Alteration) -> Timer {
    match kind {
        Alteration::Traffic => Timer::RewriteTraffic,
        Alteration::Other => Timer::RewriteAll,
    }
}

/// Makes sure of a round for this kind.
pub(super) fn arm(kind: Alteration, timers: &mut Timers, clock: &Clock) {
    timers.set_by(timer(kind), clock.after(period(kind)));
}

#[derive(Default)]
pub(super) struct Rewrites {
    /// For each kind of alteration, whether a change has brought its next round forward.
    is_hastened: [bool; Alteration::ALL.len()],
    last_round: Option<Instant>,
    /// A slice that was written with the changes up to this one needs no rewrite.
    cause: Tick,
}

impl Rewrites {
    /// Brings forward the rounds for alterations at least as grave as `least`.
    pub(super) fn hasten(&mut self, least: Alteration, timers: &mut Timers, clock: &Clock) {
        for kind in Alteration::ALL {
            if kind <= least && timers.is_set(timer(kind)) {
                let soonest = self.last_round.map_or(clock.now(), |last| clock.now().max(last + SPACING));
                timers.set_by(timer(kind), soonest);
                self.is_hastened[kind as usize] = true;
                self.cause = clock.tick();
            }
        }
    }

    /// Returns whether the round for this kind has come.
    pub(super) fn expire(&mut self, kind: Alteration, timers: &mut Timers, clock: &Clock) -> bool {
        if !timers.expire(timer(kind), clock.now()) {
            return false;
        }
        self.last_round = Some(clock.now());
        if !std::mem::take(&mut self.is_hastened[kind as usize]) {
            self.cause = clock.tick();
        }
        true
    }

    pub(super) fn cause(&self) -> Tick {
        self.cause
    }
}
