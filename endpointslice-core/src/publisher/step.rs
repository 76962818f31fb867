//! Work over many sets is done a few milliseconds at a time, so that inputs and writes get their turns in between.
//!
//! The core reads no clock, so it goes by estimates. They are in microseconds, from the benchmark `micro`.

use std::time::{Duration, Instant};

use crate::model::Hints;
use crate::packing::Packer;

const STEP: usize = 3000;
const FOR_EACH_SET: usize = 20;
const FOR_EACH_ENDPOINT: usize = 2;
/// A search takes from a few microseconds to 3 ms, for few endpoints in eight zones.
const FOR_A_BOUND: usize = 750;
/// From the start of one step to the start of the next. So all polls at one instant share a step.
const PERIOD: Duration = Duration::from_millis(1);

pub(super) struct Step {
    left: usize,
    next_at: Instant,
}

impl Step {
    pub(super) fn new(now: Instant) -> Self {
        Self { left: STEP, next_at: now }
    }

    pub(super) fn advance(&mut self, now: Instant) {
        if now >= self.next_at {
            *self = Self { left: STEP, next_at: now + PERIOD };
        }
    }

    /// For a caller who needs all of it done now.
    pub(super) fn lift_limit(&mut self) {
        self.left = usize::MAX;
    }

    pub(super) fn has_time(&self) -> bool {
        self.left > 0
    }

    /// Counts a look at a whole set.
    pub(super) fn spend_on(&mut self, packer: &Packer) {
        let search = if matches!(packer.rules().hints, Hints::Bounded(..)) { FOR_A_BOUND } else { 0 };
        self.left =
            self.left.saturating_sub(FOR_EACH_SET + FOR_EACH_ENDPOINT * packer.wanted_count() + search);
    }

    pub(super) fn next_at(&self) -> Instant {
        self.next_at
    }
}
