//! What is left to write for one address family, and when that is due.

mod capacity;
mod classes;
mod departures;
mod index;
mod pacing;
mod summary;
mod unplaced;
mod view;

use std::collections::BTreeMap;

use super::contents::{Contents, Entry, Merger, Shift, SliceId};
use super::diff::SliceDiff;
use super::rules::Rules;
use super::tick::Tick;
use crate::model::{Endpoint, Ports, Priority};
pub(crate) use capacity::Creates;
pub(super) use capacity::{Capacity, Shortage};
use departures::{Date, Departures};
use index::Index;
pub(super) use pacing::Due;
pub(crate) use summary::Summary;
use unplaced::Unplaced;
pub(super) use view::View;

/// The empty slice that shows that a family has no endpoints.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Placeholder {
    /// None is wanted, or the next refresh has yet to decide.
    #[default]
    None,
    Is(SliceId),
    LackingSince(Tick),
}

/// It is told of each change to the [`Contents`], and compares the slices concerned in [`Backlog::refresh`].
#[derive(Clone, Debug, Default)]
pub(super) struct Backlog {
    /// The earliest change since the last refresh.
    changed_since: Option<Tick>,
    last_change: Tick,
    /// Slices to compare again.
    dirty: BTreeMap<SliceId, Tick>,
    /// The slices that need a write.
    diffs: BTreeMap<SliceId, SliceDiff>,
    unplaced: Unplaced,
    departures: Departures,
    placeholder: Placeholder,
    /// The next step towards fully packed slices, and since when one is needed.
    merger: Option<Box<(Merger, Tick)>>,
    /// Kept only while the backlog is long.
    index: Option<Box<Index>>,
}

impl Backlog {
    pub(super) fn note_change(&mut self, tick: Tick) {
        self.changed_since = Tick::earliest(self.changed_since, Some(tick));
        self.last_change = self.last_change.max(tick);
    }

    pub(super) fn mark_dirty(&mut self, id: SliceId, tick: Tick) {
        self.dirty.entry(id).or_insert(tick);
        self.note_change(tick);
    }

    pub(super) fn mark_all_dirty(&mut self, contents: &Contents, tick: Tick) {
        for (id, _) in contents.slices().iter() {
            self.mark_dirty(id, tick);
        }
        self.note_change(tick);
    }

    pub(super) fn note_all_retracted(&mut self, contents: &Contents, tick: Tick) {
        self.unplaced = Unplaced::default();
        self.index = None;
        self.mark_all_dirty(contents, tick);
    }

    /// Notes that what is wanted of a backend has changed. `new` is `None` if it is wanted no more.
    pub(super) fn note_endpoint(&mut self, old: &Entry, new: Option<&Entry>, tick: Tick) {
        self.note_change(tick);
        if !old.copies.is_empty() {
            for &id in old.copies.iter() {
                self.mark_dirty(id, tick);
            }
            return;
        }
        // It keeps the time that it has waited, so that an endpoint which keeps changing is not put off for ever.
        let priority = Priority::of_arrival(&old.endpoint);
        let mut queued_since = None;
        let mut priority_since = None;
        if let Some(ports) = &old.ports {
            priority_since = self.unplaced.get(ports).and_then(|queue| queue.waits.since(priority));
            queued_since = self.queues(ports).remove(&old.endpoint, ports);
        }
        if let Some(Entry { endpoint, ports: Some(ports), .. }) = new {
            let changed = if Priority::of_arrival(endpoint) == priority {
                priority_since.unwrap_or(tick)
            } else {
                tick
            };
            self.enqueue(endpoint, ports, queued_since.unwrap_or(tick), changed);
        }
    }

    /// Notes that a slice has come, changed or gone.
    pub(super) fn note_slice(&mut self, contents: &Contents, id: SliceId, shift: Shift, tick: Tick) {
        if self.placeholder == Placeholder::Is(id) {
            self.placeholder = Placeholder::None;
            self.mark_all_dirty(contents, tick);
        }
        for (endpoint, ports) in &shift.placed {
            self.queues(ports).remove(endpoint, ports);
        }
        for (endpoint, ports) in &shift.unplaced {
            self.enqueue(endpoint, ports, tick, tick);
        }
        for other in shift.sharers {
            self.mark_dirty(other, tick);
        }
        self.mark_dirty(id, tick);
        if contents.slices().get(id).is_none() {
            self.departures.forget(id);
            self.dirty.remove(&id);
            self.take_diff(id);
        }
    }

    /// Forgets how long a slice and a queue have waited, since a write has served them.
    pub(super) fn note_served(&mut self, id: Option<SliceId>, drained: Option<&Ports>, tick: Tick) {
        if let Some(id) = id {
            self.dirty.remove(&id);
            self.take_diff(id);
        }
        if let Some(ports) = drained {
            self.queues(ports).restamp(ports, tick);
        }
    }

    /// Notes that a slice has become more or less writable.
    pub(super) fn note_writable(&mut self, id: SliceId) {
        if let Some(index) = &mut self.index {
            index.mark_slice(id);
        }
    }

    /// Every change to a diff goes through here, so the index misses none.
    fn take_diff(&mut self, id: SliceId) -> Option<SliceDiff> {
        self.note_writable(id);
        self.diffs.remove(&id)
    }

    /// Every change to the queue for `ports` goes through here, for the same reason.
    fn queues(&mut self, ports: &Ports) -> &mut Unplaced {
        if let Some(index) = &mut self.index {
            index.mark_ports(ports);
        }
        &mut self.unplaced
    }

    fn enqueue(&mut self, endpoint: &Endpoint, ports: &Ports, since: Tick, changed: Tick) {
        self.queues(ports).insert(endpoint, ports, since, changed);
    }

    pub(super) fn refresh(&mut self, contents: &mut Contents, rules: &Rules, due: Due) {
        if let Some(tick) = self.changed_since {
            self.compare_dirty_slices(contents, rules, tick);
            contents.settle(tick);
            let since = self.merger.as_ref().map_or(tick, |merger| merger.1);
            let merger = Merger::find(contents.entries(), contents.slices(), rules, |id| {
                !self.diffs.contains_key(&id)
            });
            self.merger = merger.map(|merger| Box::new((merger, since)));
            self.changed_since = None;
        }
        let index = self.index.take();
        self.index = Index::refreshed(index, self.view(contents), rules);
        // Withdrawals and older changes go before a rebalancing, since their writes may bring the relief.
        if let Some(since) = contents.shared_hints().and_then(|hints| hints.unrelieved_since())
            && since <= due.horizon()
            && self.oldest_due(due).is_none_or(|oldest| oldest > since)
            && self.due_withdrawal(contents, due).is_none()
        {
            contents.find_rebalancing(|id| !self.diffs.contains_key(&id));
        }
    }

    fn compare_dirty_slices(&mut self, contents: &mut Contents, rules: &Rules, tick: Tick) {
        if contents.allocate(rules) {
            self.mark_all_dirty(contents, tick);
        }
        // A placeholder that is no longer right must give way before the others are judged.
        if let Placeholder::Is(id) = self.placeholder
            && !is_fit_placeholder(contents, id, rules)
        {
            self.placeholder = Placeholder::None;
        }
        for (id, since) in std::mem::take(&mut self.dirty) {
            let (mut diff, staying) = SliceDiff::new(contents, id, since, rules);
            contents.count_hints(id, &staying);
            if let Some(older) = self.take_diff(id) {
                diff.inherit(&older);
            }
            let date = Date { earliest: since, latest: self.last_change };
            self.departures.set(id, std::mem::take(&mut diff.departing), date);
            let has_other = matches!(self.placeholder, Placeholder::Is(other) if other != id);
            if !has_other && is_fit_placeholder(contents, id, rules) {
                self.placeholder = Placeholder::Is(id);
            } else if diff.needs_write() {
                self.diffs.insert(id, diff);
            }
        }
        if !contents.wants_placeholder(rules) {
            self.placeholder = Placeholder::None;
        } else if self.placeholder == Placeholder::None {
            self.placeholder = Placeholder::LackingSince(tick);
        }
        // An emptied `BTreeMap` keeps a node.
        if self.diffs.is_empty() {
            self.diffs = BTreeMap::new();
        }
    }

    pub(super) fn view<'a>(&'a self, contents: &'a Contents) -> View<'a> {
        View { contents, diffs: &self.diffs, unplaced: &self.unplaced, departures: &self.departures }
    }

    /// The capacity as the index has it, if there is an index and it holds for these `creates`.
    pub(super) fn indexed_capacity<'a>(
        &'a self,
        contents: &'a Contents,
        rules: &Rules,
        creates: Creates,
    ) -> Option<Capacity<'a>> {
        let index = self.index.as_ref()?;
        if creates == Creates::Blocked && index.fill() != rules.max {
            return None;
        }
        Some(index.capacity(self.view(contents), rules))
    }

    #[cfg(test)]
    pub(super) fn without_index(&self) -> Self {
        Self { index: None, ..self.clone() }
    }

    pub(super) fn has_wrong_slices(&self) -> bool {
        !self.diffs.is_empty()
    }

    pub(super) fn lacks_placeholder_since(&self) -> Option<Tick> {
        let Placeholder::LackingSince(since) = self.placeholder else { return None };
        Some(since)
    }

    pub(super) fn merger(&self) -> Option<&(Merger, Tick)> {
        self.merger.as_deref()
    }

    /// The oldest change that may need a write. It needs no refresh.
    pub(super) fn oldest_change(&self) -> Option<Tick> {
        Priority::ALL
            .into_iter()
            .filter_map(|priority| self.oldest_with(priority))
            .chain(self.changed_since)
            .min()
    }

    /// The oldest change of each write that has this priority, for when there is no index.
    fn all_with(&self, priority: Priority) -> impl Iterator<Item = Tick> {
        let slices = self.diffs.values().map(|diff| (diff.waits.priority(), diff.since));
        let queues = self.unplaced.queues().iter().map(|queue| (queue.waits.priority(), queue.since));
        slices.chain(queues).filter(move |(own, _)| *own == priority).map(|(_, since)| since)
    }

    /// The oldest change among the writes that have this priority, rebalancing aside.
    fn oldest_with(&self, priority: Priority) -> Option<Tick> {
        let oldest = match &self.index {
            Some(index) => index.oldest_with(priority),
            None => self.all_with(priority).min(),
        };
        if priority == Priority::Addition {
            Tick::earliest(oldest, self.lacks_placeholder_since())
        } else {
            oldest
        }
    }

    /// Of those, the oldest that is not due yet. It needs an alarm of its own, since the due ones may all be refused.
    fn oldest_undue(&self, priority: Priority, due: Due) -> Option<Tick> {
        let is_undue = |since: Tick| !due.includes(priority, since);
        match &self.index {
            Some(index) => index.oldest_new_with(priority, is_undue),
            None => self.all_with(priority).filter(|&since| is_undue(since)).min(),
        }
    }

    fn oldest_due(&self, due: Due) -> Option<Tick> {
        let of =
            |priority: Priority| self.oldest_with(priority).filter(|&since| due.includes(priority, since));
        Priority::ALL.into_iter().filter_map(of).min()
    }

    /// The most pressing withdrawal that is due from a slice that the server has not refused.
    fn due_withdrawal(&self, contents: &Contents, due: Due) -> Option<Priority> {
        let oldest = |priority: Priority| match &self.index {
            Some(index) => index.oldest_writable(priority),
            None => {
                let diffs = self.diffs.iter().filter(|(_, diff)| diff.waits.priority() == priority);
                diffs
                    .filter(|&(&id, _)| !contents.slices()[id].is_refused())
                    .map(|(_, diff)| diff.since)
                    .min()
            }
        };
        let is_due = |priority: &Priority| oldest(*priority).is_some_and(|since| since <= due.horizon());
        [Priority::Failure, Priority::Withdrawal].into_iter().find(is_due)
    }

    /// `None` if nothing is left to write.
    pub(super) fn summary(&self, contents: &Contents, due: Due) -> Option<Summary> {
        let writes =
            Priority::ALL.into_iter().filter_map(|priority| Some((priority, self.oldest_with(priority)?)));
        let upkeep = Tick::earliest(contents.rebalancing().map(|it| it.1), self.merger().map(|it| it.1));
        let withdrawal = self.due_withdrawal(contents, due);
        let summary_of = |(priority, since): (Priority, Tick)| {
            let is_due = due.includes(priority, since);
            let undue = if is_due && due.paced_at().is_some() {
                self.oldest_undue(priority, due)
            } else {
                Some(since)
            };
            let deferred_until = undue.and_then(|undue| due.deadline(priority, undue));
            Summary {
                since,
                due_since: is_due.then_some(since),
                deferred_since: deferred_until.and(undue),
                deferred_until,
                // A withdrawal from a refused slice waits for that slice's retry.
                priority: is_due.then(|| withdrawal.unwrap_or(priority.max(Priority::Addition))),
            }
        };
        writes.chain(upkeep.map(|since| (Priority::Hints, since))).map(summary_of).reduce(Summary::merged)
    }
}

fn is_fit_placeholder(contents: &Contents, id: SliceId, rules: &Rules) -> bool {
    let stored = &contents.slices()[id];
    contents.wants_placeholder(rules)
        && stored.slice.endpoints.is_empty()
        && stored.slice.ports.is_empty()
        && rules.may_reuse(&stored.slice)
        && rules.metadata_is_current(&stored.slice)
        && !stored.needs_rewrite
}
