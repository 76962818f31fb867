use std::time::Instant;

/// What a set may wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Timer {
    /// The batching window closes, and the changes in it are due.
    Window,
    /// A change that pacing holds back is due.
    Deferral,
    /// Requests may go on after a failure, a conflict or a 429.
    Pause,
    /// What was refused may be tried again.
    Rest,
    /// Slices whose addresses, conditions or ports the server altered are written again.
    RewriteTraffic,
    /// All slices that the server altered are written again.
    RewriteAll,
    /// A withdrawal stops waiting for the write in flight.
    Overtake,
    /// A set that is being removed stops waiting for slices that the watch has yet to show.
    Removal,
}

/// One set's deadlines.
#[derive(Default)]
pub(super) struct Timers([Option<Instant>; Timer::Removal as usize + 1]);

impl Timers {
    pub(super) fn is_set(&self, timer: Timer) -> bool {
        self.0[timer as usize].is_some()
    }

    pub(super) fn set(&mut self, timer: Timer, deadline: Option<Instant>) {
        self.0[timer as usize] = deadline;
    }

    /// Sets a timer, unless it is set for earlier.
    pub(super) fn set_by(&mut self, timer: Timer, deadline: Instant) {
        let slot = &mut self.0[timer as usize];
        *slot = Some(slot.map_or(deadline, |set| set.min(deadline)));
    }

    /// Stops a timer whose deadline has come. Returns whether it had.
    pub(super) fn expire(&mut self, timer: Timer, now: Instant) -> bool {
        self.0[timer as usize].take_if(|deadline| *deadline <= now).is_some()
    }

    pub(super) fn next(&self) -> Option<Instant> {
        self.0.iter().flatten().min().copied()
    }
}
