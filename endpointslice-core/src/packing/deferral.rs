//! Holds back the writes that can wait, so that more changes share them.

use std::collections::BTreeSet;
use std::time::Duration;

use super::family::{Family, SliceId};
use super::waits::{Class, Waits};
use super::{Rules, Tick};
use crate::model::Ports;

/// A rolling update deletes the old Pod about 0.1 s after the new one is ready, so the two can share a write.
const ADDITION_DELAY: Duration = Duration::from_millis(250);
/// With more port sets than this nothing is deferred, since each refresh would have to compare them all.
const MOST_PORT_SETS: usize = 16;

/// How a busy set's changes are timed.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pace {
    pub(super) now: Tick,
    /// The changes up to this one are not deferred.
    pub(super) prompt: Tick,
    pub(super) passive_delay: Duration,
}

/// How soon a slice or a queue wants its write. Without a pace, all are ordinary.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Pressure {
    Withdrawal,
    #[default]
    Ordinary,
    /// It has waited its time, and moves no traffic.
    Passive,
    Deferred,
}

/// Kept only while a family is paced.
#[derive(Clone, Debug, Default)]
pub(super) struct Deferrals {
    /// When each slice is due. It may hold former deadlines, though never as its first.
    slices: BTreeSet<(Tick, SliceId)>,
    queues: Option<Tick>,
    is_covered: bool,
}

impl Deferrals {
    pub(super) fn next_deadline(&self) -> Option<Tick> {
        self.slices.first().map(|&(until, _)| until).into_iter().chain(self.queues).min()
    }
}

impl Pace {
    fn deadline(&self, waits: &Waits, since: Tick, rules: &Rules) -> Tick {
        // Under a Local policy, a Node may be left with nothing but the new endpoint.
        let delay = if rules.is_node_local { Duration::ZERO } else { ADDITION_DELAY };
        let of_additions = waits.since(Class::Adds).map(|since| since.after(delay));
        of_additions.into_iter().fold(since.after(self.passive_delay), Tick::min)
    }

    fn judge(&self, waits: &Waits, since: Tick, is_covered: bool, rules: &Rules) -> Pressure {
        let has = |class: Class| waits.since(class).is_some();
        if has(Class::Withdraws) || (has(Class::EndsDrain) && !is_covered) {
            Pressure::Withdrawal
        } else if !is_covered || waits.is_awaited || since <= self.prompt {
            Pressure::Ordinary
        } else if self.deadline(waits, since, rules) > self.now {
            Pressure::Deferred
        } else if has(Class::Adds) {
            Pressure::Ordinary
        } else {
            Pressure::Passive
        }
    }
}

/// Whether two port sets serve the same ports of the Service.
pub(super) fn serve_alike(a: &Ports, b: &Ports) -> bool {
    a.iter().map(|port| (&port.name, port.protocol)).eq(b.iter().map(|port| (&port.name, port.protocol)))
}

impl Family {
    /// Whether each port has a ready endpoint that is published and stays.
    fn is_covered(&self) -> bool {
        let withdrawn = match &self.index {
            Some(index) => index.withdrawn(),
            None => self.needs_write.values().map(|diff| diff.withdrawn).sum(),
        };
        let mut port_sets = self.by_ports.keys().enumerate();
        self.published_ready > withdrawn
            && port_sets.next().is_some_and(|(_, first)| {
                port_sets.all(|(at, other)| at < MOST_PORT_SETS && serve_alike(first, other))
            })
    }

    /// Sets the pressure of all that waits. `changed` are the slices that have just been compared.
    pub(super) fn defer(&mut self, pace: Option<&Pace>, mut changed: Vec<SliceId>, rules: &Rules) {
        let Some(pace) = pace else {
            return self.release_all();
        };
        let (is_covered, was_paced) = (self.is_covered(), self.deferrals.is_some());
        let mut deferrals = self.deferrals.take().unwrap_or_default();
        let has_flipped = std::mem::replace(&mut deferrals.is_covered, is_covered) != is_covered;
        if has_flipped || !was_paced {
            changed.extend(self.needs_write.keys());
        }
        while let Some(&(_, id)) = deferrals.slices.first().filter(|(until, _)| *until <= pace.now) {
            deferrals.slices.pop_first();
            changed.push(id);
        }
        for id in changed {
            let Some(diff) = self.needs_write.get_mut(&id) else { continue };
            diff.pressure = pace.judge(&diff.waits, diff.since, is_covered, rules);
            if diff.pressure == Pressure::Deferred {
                deferrals.slices.insert((pace.deadline(&diff.waits, diff.since, rules), id));
            }
            self.index.iter_mut().for_each(|index| index.mark_slice(id));
        }
        let is_former = |&(until, id): &(Tick, SliceId)| {
            self.needs_write.get(&id).is_none_or(|diff| {
                diff.pressure != Pressure::Deferred || pace.deadline(&diff.waits, diff.since, rules) != until
            })
        };
        while deferrals.slices.first().is_some_and(is_former) {
            deferrals.slices.pop_first();
        }
        if is_covered || has_flipped {
            self.judge_queues(|waits, since| pace.judge(waits, since, is_covered, rules));
            let deferred = self.unplaced.queues().iter().filter(|queue| queue.pressure == Pressure::Deferred);
            deferrals.queues = deferred.map(|queue| pace.deadline(&queue.waits, queue.since, rules)).min();
        }
        self.deferrals = Some(deferrals);
    }

    fn release_all(&mut self) {
        if self.deferrals.take().is_some() {
            for (&id, diff) in &mut self.needs_write {
                diff.pressure = Pressure::Ordinary;
                self.index.iter_mut().for_each(|index| index.mark_slice(id));
            }
            self.judge_queues(|_, _| Pressure::Ordinary);
        }
    }

    fn judge_queues(&mut self, judge: impl Fn(&Waits, Tick) -> Pressure) {
        for queue in self.unplaced.queues_mut() {
            queue.pressure = judge(&queue.waits, queue.since);
            self.index.iter_mut().for_each(|index| index.mark_ports(&queue.ports));
        }
    }

    /// The oldest change that is deferred.
    pub(super) fn deferred_since(&self) -> Option<Tick> {
        let diffs = self.deferrals.as_ref()?.slices.iter().filter_map(|(_, id)| self.needs_write.get(id));
        let queues = self.unplaced.queues().iter().map(|queue| (queue.pressure, queue.since));
        let all = diffs.map(|diff| (diff.pressure, diff.since)).chain(queues);
        all.filter(|(pressure, _)| *pressure == Pressure::Deferred).map(|(_, since)| since).min()
    }
}
