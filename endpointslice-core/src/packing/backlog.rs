//! Sums up the writes that are still to make.

use super::Tick;
use super::family::Family;
use super::pacing::Due;
use crate::model::Effect;

/// A summary of the writes still to make.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Backlog {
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

/// What the most pressing due write does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Urgency {
    /// It takes traffic from an endpoint.
    Withdrawal,
    /// It publishes the first ready endpoint.
    FirstReady,
    Ordinary,
    /// It moves no traffic, and its set is busy.
    Passive,
}

impl Backlog {
    pub(super) fn merged(self, other: Self) -> Self {
        Self {
            since: self.since.min(other.since),
            due_since: self.due_since.into_iter().chain(other.due_since).min(),
            deferred_since: self.deferred_since.into_iter().chain(other.deferred_since).min(),
            deferred_until: self.deferred_until.into_iter().chain(other.deferred_until).min(),
            urgency: self.urgency.into_iter().chain(other.urgency).min(),
        }
    }
}

impl Family {
    /// The oldest change of each write that has this effect, for when there is no index.
    fn all_with(&self, effect: Effect) -> impl Iterator<Item = Tick> {
        let slices = self.needs_write.values().map(|diff| (diff.waits.effect(), diff.since));
        let queues = self.unplaced.queues().iter().map(|queue| (queue.waits.effect(), queue.since));
        slices.chain(queues).filter(move |(own, _)| *own == effect).map(|(_, since)| since)
    }

    /// The oldest change among the writes that have this effect, rebalancing aside.
    fn oldest_with(&self, effect: Effect) -> Option<Tick> {
        let oldest = match &self.index {
            Some(index) => index.oldest_with(effect),
            None => self.all_with(effect).min(),
        };
        // A placeholder does not wait.
        if effect == Effect::Withdraws { oldest.into_iter().chain(self.bare_since).min() } else { oldest }
    }

    /// Of those, the oldest that is not due yet. It needs an alarm of its own, since the due ones may all be refused.
    fn oldest_undue(&self, effect: Effect, due: Due) -> Option<Tick> {
        let is_undue = |since: Tick| !due.includes(effect, since);
        match &self.index {
            Some(index) => index.oldest_among_newest(effect, is_undue),
            None => self.all_with(effect).filter(|&since| is_undue(since)).min(),
        }
    }

    pub(super) fn oldest_change(&self) -> Option<Tick> {
        Effect::ALL.into_iter().filter_map(|effect| self.oldest_with(effect)).min()
    }

    pub(super) fn oldest_due(&self, due: Due) -> Option<Tick> {
        let of = |effect: Effect| self.oldest_with(effect).filter(|&since| due.includes(effect, since));
        Effect::ALL.into_iter().filter_map(of).min()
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

    pub(super) fn backlog(&self, due: Due) -> Option<Backlog> {
        let rebalancing = self.balance.as_ref().and_then(|balance| balance.over_quota());
        let writes = Effect::ALL.into_iter().filter_map(|effect| Some((effect, self.oldest_with(effect)?)));
        let summary = |(effect, since): (Effect, Tick)| {
            let is_due = due.includes(effect, since);
            let undue = match due.paced_at() {
                Some(_) if is_due => self.oldest_undue(effect, due),
                _ => Some(since),
            };
            let deferred_until = undue.and_then(|undue| due.deadline(effect, undue));
            Backlog {
                since,
                due_since: is_due.then_some(since),
                deferred_since: deferred_until.and(undue),
                deferred_until,
                urgency: is_due.then(|| self.urgency(effect, due)),
            }
        };
        writes.chain(rebalancing.map(|(_, since)| (Effect::Adds, since))).map(summary).reduce(Backlog::merged)
    }

    fn urgency(&self, effect: Effect, due: Due) -> Urgency {
        if self.oldest_withdrawal().is_some_and(|since| since <= due.horizon()) {
            Urgency::Withdrawal
        } else if self.published_ready == 0 && self.desired_ready > 0 {
            Urgency::FirstReady
        } else if effect == Effect::Passive && due.paced_at().is_some() {
            Urgency::Passive
        } else {
            Urgency::Ordinary
        }
    }
}
