use tokio::sync::watch;

use crate::driver::Fitness;

/// Whether a [`Publishing`](crate::Publishing) knows what is stored. Answer `/readyz` with 200 for `Synced` alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    /// It has not listed the slices yet.
    Syncing,
    /// It has listed the slices, and watches them. A standby is synced too.
    Synced,
    /// Its list or its watch has been failing for 10 s. That ends once the watch has been up for 5 s.
    Blind,
    /// Its driver has ended, or was dropped.
    Stopped,
}

impl Health {
    pub(super) fn of(fitness: &watch::Receiver<Fitness>) -> Self {
        if fitness.has_changed().is_err() {
            return Self::Stopped;
        }
        match *fitness.borrow() {
            Fitness { is_blind: true, .. } => Self::Blind,
            Fitness { has_seen: true, .. } => Self::Synced,
            _ => Self::Syncing,
        }
    }
}
