use std::time::{Duration, Instant};

use crate::packing::Tick;

/// Longer waits are cut to this, so that adding one to an instant cannot overflow.
const LONGEST_WAIT: Duration = Duration::from_secs(366 * 24 * 60 * 60);

/// Turns the caller's instants into ticks: nanoseconds that strictly rise, so that they also give an order.
pub(super) struct Clock {
    start: Instant,
    now: Instant,
    tick: Tick,
}

impl Clock {
    pub(super) fn new(now: Instant) -> Self {
        Self { start: now, now, tick: Tick(0) }
    }

    pub(super) fn advance(&mut self, now: Instant) {
        self.now = self.now.max(now);
        self.tick = self.tick_at(self.now).max(Tick(self.tick.0 + 1));
    }

    fn tick_at(&self, instant: Instant) -> Tick {
        Tick(instant.duration_since(self.start).as_nanos() as u64)
    }

    pub(super) fn now(&self) -> Instant {
        self.now
    }

    pub(super) fn tick(&self) -> Tick {
        self.tick
    }

    pub(super) fn after(&self, wait: Duration) -> Instant {
        self.now + wait.min(LONGEST_WAIT)
    }

    pub(super) fn instant(&self, tick: Tick) -> Instant {
        self.after(Duration::from_nanos(tick.0.saturating_sub(self.tick_at(self.now).0)))
    }

    pub(super) fn age(&self, tick: Tick) -> Duration {
        Duration::from_nanos(self.tick_at(self.now).0.saturating_sub(tick.0))
    }
}
