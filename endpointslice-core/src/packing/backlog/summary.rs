use crate::model::Priority;
use crate::packing::tick::Tick;

/// The writes that are still to make, in brief.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Summary {
    /// The oldest change that waits.
    pub(crate) since: Tick,
    /// The oldest that is due.
    pub(crate) due_since: Option<Tick>,
    /// The oldest that pacing holds back, and when the next of those is due.
    pub(crate) deferred_since: Option<Tick>,
    pub(crate) deferred_until: Option<Tick>,
    /// That of the most pressing write that is due, if any is.
    pub(crate) priority: Option<Priority>,
}

impl Summary {
    pub(crate) fn merged(self, other: Self) -> Self {
        Self {
            since: self.since.min(other.since),
            due_since: Tick::earliest(self.due_since, other.due_since),
            deferred_since: Tick::earliest(self.deferred_since, other.deferred_since),
            deferred_until: Tick::earliest(self.deferred_until, other.deferred_until),
            priority: self.priority.into_iter().chain(other.priority).min(),
        }
    }
}
