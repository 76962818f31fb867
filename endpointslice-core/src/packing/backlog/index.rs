//! Keeps the sums of [`Capacity`] up to date for a long backlog, so that a write need not add them up again.
//!
//! Wrong slices and shortages are filed in classes whose members offer the same kinds of step. The oldest few of each
//! class then stand for all of it. Only when none of those will do is the whole backlog added up.

use std::collections::BTreeSet;

use hashbrown::HashMap;

use super::capacity::{Capacity, Shortage};
use super::classes::Classes;
use super::view::View;
use crate::model::{Ports, Priority};
use crate::packing::contents::{SliceId, Stored};
use crate::packing::diff::SliceDiff;
use crate::packing::rules::Rules;
use crate::packing::tick::Tick;

/// Up to this many wrong slices and queues, adding them up costs less than the write that follows.
const SHORT_BACKLOG: usize = 64;
const PER_CLASS: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Shape {
    InPlace,
    Pinned { outdated: bool },
    Refill,
    Spare { lingers: bool },
    Unusable,
    Refused,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct SliceClass {
    shape: Shape,
    withdraws: bool,
    keeps_ready: bool,
    gains_ready: bool,
    priority: Priority,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct ShortageClass {
    overflows: bool,
    is_stuck: bool,
    needs_room: bool,
    has_ready: bool,
    blocks_withdrawal: bool,
    priority: Priority,
}

/// What one wrong slice adds to the sums.
#[derive(Clone, Debug)]
struct Share {
    class: SliceClass,
    since: Tick,
    withdrawn: usize,
    is_emptied: bool,
    /// Its ports and its room, if endpoints stay.
    room: Option<(Ports, usize)>,
    /// How many leave for each port set, and whether one of them is ready.
    leaving: Vec<(Ports, usize, bool)>,
}

/// The wrong slices' sums for one port set.
#[derive(Clone, Debug, Default)]
struct PortSums {
    movers: usize,
    ready_sources: usize,
    room: usize,
    free_room: usize,
    /// By whether they can change their ports in place, and then by whether they withdraw.
    sources: Classes<(bool, bool), SliceId>,
    /// The slices behind `free_room`.
    refills: Classes<(), SliceId>,
    /// How its shortage is filed, and how many slices that lacks.
    filed: Option<(ShortageClass, Tick, usize)>,
}

#[derive(Clone, Debug, Default)]
struct Totals {
    lacking: usize,
    emptied: usize,
    withdrawn: usize,
    pinned: usize,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Index {
    shares: HashMap<SliceId, Share>,
    by_ports: HashMap<Ports, PortSums>,
    slices: Classes<SliceClass, SliceId>,
    shortages: Classes<ShortageClass, Ports>,
    totals: Totals,
    /// The size up to which the sums take slices to be filled.
    fill: usize,
    marked_slices: BTreeSet<SliceId>,
    marked_ports: BTreeSet<Ports>,
}

fn add(sum: &mut usize, amount: usize, sign: isize) {
    *sum = sum.saturating_add_signed(amount as isize * sign);
}

impl Share {
    fn new(stored: &Stored, diff: &SliceDiff, max: usize, fill: usize) -> Self {
        let shape = if stored.is_refused() {
            Shape::Refused
        } else if diff.in_place(max).is_some() {
            Shape::InPlace
        } else if diff.is_pinned() {
            Shape::Pinned { outdated: diff.outdated }
        } else if diff.stays > 0 {
            Shape::Refill
        } else if diff.reusable {
            Shape::Spare { lingers: stored.lingers() }
        } else {
            Shape::Unusable
        };
        let priority = diff.waits.priority();
        let is_usable = diff.reusable && !stored.is_refused();
        let leaving = diff.leaving.iter().map(|(ports, all)| (ports.clone(), all.len(), all[0].is_ready()));
        Self {
            class: SliceClass {
                shape,
                withdraws: diff.withdrawn > 0,
                keeps_ready: diff.keeps_ready,
                gains_ready: diff.gains_ready,
                priority,
            },
            since: diff.since,
            withdrawn: diff.withdrawn,
            is_emptied: is_usable && diff.stays == 0,
            room: (is_usable && diff.stays > 0)
                .then(|| (stored.slice.ports.clone(), fill.saturating_sub(diff.stays))),
            leaving: leaving.collect(),
        }
    }
}

impl Index {
    /// The index brought up to date, or made, or dropped, as the backlog's length calls for.
    pub(super) fn refreshed(index: Option<Box<Self>>, view: View<'_>, rules: &Rules) -> Option<Box<Self>> {
        let length = view.diffs.len() + view.unplaced.queues().len();
        let mut index = match index {
            Some(index) if length > SHORT_BACKLOG / 2 => index,
            None if length > SHORT_BACKLOG => Self::new(view, rules.fill()),
            _ => return None,
        };
        index.take_in_marks(view, rules);
        let fill = if index.totals.pinned > 0 { rules.max } else { rules.fill() };
        if fill != index.fill {
            index = Self::new(view, fill);
            index.take_in_marks(view, rules);
        }
        Some(index)
    }

    fn new(view: View<'_>, fill: usize) -> Box<Self> {
        Box::new(Self {
            fill,
            marked_slices: view.diffs.keys().copied().collect(),
            marked_ports: view.unplaced.queues().iter().map(|queue| queue.ports.clone()).collect(),
            ..Self::default()
        })
    }

    pub(super) fn fill(&self) -> usize {
        self.fill
    }

    pub(super) fn mark_slice(&mut self, id: SliceId) {
        self.marked_slices.insert(id);
    }

    pub(super) fn mark_ports(&mut self, ports: &Ports) {
        self.marked_ports.insert(ports.clone());
    }

    fn take_in_marks(&mut self, view: View<'_>, rules: &Rules) {
        for id in std::mem::take(&mut self.marked_slices) {
            if let Some(old) = self.shares.remove(&id) {
                self.count(id, &old, -1);
            }
            if let Some(diff) = view.diff(id) {
                let new = Share::new(view.stored(id), diff, rules.max, self.fill);
                self.count(id, &new, 1);
                self.shares.insert(id, new);
            }
        }
        for ports in std::mem::take(&mut self.marked_ports) {
            self.refile(ports, view);
        }
    }

    fn sums(&mut self, ports: &Ports) -> &mut PortSums {
        self.mark_ports(ports);
        self.by_ports.entry(ports.clone()).or_default()
    }

    fn count(&mut self, id: SliceId, share: &Share, sign: isize) {
        let member = (share.since, id);
        let SliceClass { shape, withdraws, .. } = share.class;
        self.slices.file(share.class, member, sign);
        add(&mut self.totals.withdrawn, share.withdrawn, sign);
        add(&mut self.totals.pinned, usize::from(!share.leaving.is_empty()), sign);
        add(&mut self.totals.emptied, share.is_emptied.into(), sign);
        if let Some((ports, room @ 1..)) = &share.room {
            let sums = self.sums(ports);
            add(&mut sums.room, *room, sign);
            if shape == Shape::Refill {
                add(&mut sums.free_room, *room, sign);
                sums.refills.file((), member, sign);
            }
        }
        for (ports, count, has_ready) in &share.leaving {
            let sums = self.sums(ports);
            add(&mut sums.movers, *count, sign);
            add(&mut sums.ready_sources, usize::from(*has_ready), sign);
            sums.sources.file((shape == Shape::InPlace, withdraws), member, sign);
        }
    }

    fn refile(&mut self, ports: Ports, view: View<'_>) {
        let filed = self.shortage(&ports, view, 0).map(|shortage| {
            let class = ShortageClass {
                overflows: shortage.overflow() > 0,
                is_stuck: shortage.movers > shortage.free_room,
                needs_room: shortage.need > shortage.free_room,
                has_ready: shortage.has_ready,
                blocks_withdrawal: shortage.blocks_withdrawal,
                priority: shortage.priority,
            };
            (class, shortage.since, shortage.overflow().div_ceil(self.fill))
        });
        let sums = self.by_ports.entry(ports.clone()).or_default();
        let former = std::mem::replace(&mut sums.filed, filed);
        if filed.is_none() && sums.room == 0 {
            self.by_ports.remove(&ports);
        }
        for (filing, sign) in [(former, -1), (filed, 1)] {
            if let Some((class, since, lacking)) = filing {
                self.shortages.file(class, (since, ports.clone()), sign);
                add(&mut self.totals.lacking, lacking, sign);
            }
        }
    }

    /// `sources` is how many of each class to name.
    fn shortage(&self, ports: &Ports, view: View<'_>, sources: usize) -> Option<Shortage> {
        let none = PortSums::default();
        let sums = self.by_ports.get(ports).unwrap_or(&none);
        let queue = view.queue(ports);
        let movers_since = sums.sources.oldest(|_| true);
        let mut shortage = Shortage::new(queue.map(|queue| queue.since).or(movers_since)?, queue);
        if let Some(since) = movers_since {
            let blocks_withdrawal = sums.sources.count(|(_, withdraws)| withdraws) > 0;
            shortage.add_movers(since, sums.movers, sums.ready_sources > 0, blocks_withdrawal);
        }
        shortage.room = sums.room;
        shortage.free_room = sums.free_room;
        shortage.sources = sums.sources.firsts(sources).copied().collect();
        Some(shortage)
    }

    pub(super) fn oldest_with(&self, priority: Priority) -> Option<Tick> {
        let of_slices = self.slices.oldest(|class| class.priority == priority);
        Tick::earliest(of_slices, self.shortages.oldest(|class| class.priority == priority))
    }

    /// `is_new` holds for all ticks from some point on.
    pub(super) fn oldest_new_with(&self, priority: Priority, is_new: impl Fn(Tick) -> bool) -> Option<Tick> {
        let of_slices = self.slices.oldest_new(|class| class.priority == priority, &is_new);
        Tick::earliest(of_slices, self.shortages.oldest_new(|class| class.priority == priority, &is_new))
    }

    pub(super) fn oldest_writable(&self, priority: Priority) -> Option<Tick> {
        self.slices.oldest(|class| class.priority == priority && class.shape != Shape::Refused)
    }

    /// The exact totals, with the first few of each class and what would serve them.
    pub(super) fn capacity<'a>(&'a self, view: View<'a>, rules: &Rules) -> Capacity<'a> {
        let mut ports: BTreeSet<&Ports> = self.shortages.firsts(PER_CLASS).collect();
        let mut ids: BTreeSet<SliceId> = self.slices.firsts(PER_CLASS).copied().collect();
        for sums in ports.iter().filter_map(|&ports| self.by_ports.get(ports)) {
            ids.extend(sums.sources.firsts(PER_CLASS).chain(sums.refills.firsts(PER_CLASS)));
        }
        ids.retain(|&id| !view.stored(id).is_refused());
        let writable: Vec<_> = ids.into_iter().map(|id| (id, &view.diffs[&id])).collect();
        for &(id, diff) in &writable {
            ports.insert(diff.in_place(rules.max).unwrap_or(&view.stored(id).slice.ports));
        }
        // The slice that is written may be one of the sources.
        let shortages =
            ports.into_iter().filter_map(|ports| Some((ports, self.shortage(ports, view, rules.max + 1)?)));
        Capacity {
            fill: self.fill,
            shortages: shortages.collect(),
            writable,
            lacking: self.totals.lacking,
            emptied: self.totals.emptied,
            lingering: self.slices.count(|class| class.shape == Shape::Spare { lingers: true }),
            has_refused: self.slices.count(|class| class.shape == Shape::Refused) > 0,
            lacks_ready: view.contents.entries().lacks_ready_without(self.totals.withdrawn),
        }
    }
}
