use crate::packing::tick::Tick;

/// What the most pressing write of a set does. Sets take their turns in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Urgency {
    /// It takes traffic from an endpoint.
    Withdrawal,
    /// It publishes the first ready endpoint.
    FirstReady,
    Ordinary,
    /// It moves no traffic, and its set is busy.
    Passive,
    /// The server has refused or altered it before. Only the publisher knows that.
    Retry,
}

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
    /// `None` if no write is due.
    pub(crate) urgency: Option<Urgency>,
}

impl Summary {
    pub(crate) fn merged(self, other: Self) -> Self {
        Self {
            since: self.since.min(other.since),
            due_since: Tick::earliest(self.due_since, other.due_since),
            deferred_since: Tick::earliest(self.deferred_since, other.deferred_since),
            deferred_until: Tick::earliest(self.deferred_until, other.deferred_until),
            urgency: self.urgency.into_iter().chain(other.urgency).min(),
        }
    }
}
