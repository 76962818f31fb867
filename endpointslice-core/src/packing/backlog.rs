//! Sums up the writes that are still to make.

use super::Tick;
use super::deferral::Pressure;
use super::family::Family;

/// A summary of the writes still to make.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Backlog {
    /// The oldest change that waits.
    pub(crate) since: Tick,
    /// The oldest that is due.
    pub(crate) due_since: Option<Tick>,
    /// `None` if no write is due.
    pub(crate) urgency: Option<Urgency>,
}

/// What the most pressing due write does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Urgency {
    /// It takes traffic from an endpoint.
    Withdrawal,
    /// It publishes the first ready endpoint.
    FirstReady,
    Ordinary,
    /// It was deferred for as long as it may be, and moves no traffic.
    Passive,
}

impl Backlog {
    pub(super) fn merged(self, other: Self) -> Self {
        Self {
            since: self.since.min(other.since),
            due_since: self.due_since.into_iter().chain(other.due_since).min(),
            urgency: self.urgency.into_iter().chain(other.urgency).min(),
        }
    }
}

impl Family {
    /// The oldest change that waits with at least this pressure, rebalancing aside.
    pub(super) fn oldest_change(&self, least: Pressure) -> Option<Tick> {
        let oldest = match &self.index {
            Some(index) => index.oldest_change(least),
            None => {
                let slices = self.needs_write.values().map(|diff| (diff.pressure, diff.since));
                let queues = self.unplaced.queues().iter().map(|queue| (queue.pressure, queue.since));
                slices.chain(queues).filter(|(pressure, _)| *pressure <= least).map(|(_, since)| since).min()
            }
        };
        oldest.into_iter().chain(self.bare_since).min()
    }

    /// The oldest withdrawal from a slice that the server has not refused.
    fn oldest_withdrawal(&self) -> Option<Tick> {
        if let Some(index) = &self.index {
            return index.oldest_withdrawal();
        }
        let open =
            self.needs_write.iter().filter(|&(&id, diff)| diff.is_withdrawal() && !self.slices[id].refused);
        open.map(|(_, diff)| diff.since).min()
    }

    pub(super) fn backlog(&self, due: Tick) -> Option<Backlog> {
        let rebalancing =
            self.balance.as_ref().and_then(|balance| balance.over_quota()).map(|(_, since)| since);
        let oldest = |least: Pressure| self.oldest_change(least).into_iter().chain(rebalancing).min();
        let since = oldest(Pressure::Deferred)?;
        let oldest_due = |least: Pressure| oldest(least).filter(|since| *since <= due);
        let due_since = oldest_due(Pressure::Passive);
        let urgency = due_since.map(|_| {
            if self.oldest_withdrawal().is_some_and(|since| since <= due) {
                Urgency::Withdrawal
            } else if self.published_ready == 0 && self.desired_ready > 0 {
                Urgency::FirstReady
            } else if oldest_due(Pressure::Ordinary).is_some() {
                Urgency::Ordinary
            } else {
                Urgency::Passive
            }
        });
        Some(Backlog { since, due_since, urgency })
    }
}
