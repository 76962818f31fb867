//! Keeps the sums of [`Capacity`] up to date for a long backlog, so that a write need not add them up again.
//!
//! Wrong slices and demands are filed in classes whose members offer the same kinds of step. The oldest few of each
//! class then stand for all of it.

use std::collections::{BTreeMap, BTreeSet};

use hashbrown::HashMap;

use super::capacity::{Capacity, Demand, demand_effect};
use super::family::{Family, SliceId};
use super::{Rules, Tick};
use crate::model::{Effect, Ports};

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
    effect: Effect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct DemandClass {
    overflows: bool,
    is_stuck: bool,
    needs_room: bool,
    has_ready: bool,
    blocks_withdrawal: bool,
    effect: Effect,
}

/// Members by class, oldest first.
type Classes<C, M> = BTreeMap<C, BTreeSet<(Tick, M)>>;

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
    refills: BTreeSet<(Tick, SliceId)>,
    /// How its demand is filed, and how many slices that lacks.
    filed: Option<(DemandClass, Tick, usize)>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct BacklogIndex {
    shares: HashMap<SliceId, Share>,
    by_ports: HashMap<Ports, PortSums>,
    slices: Classes<SliceClass, SliceId>,
    demands: Classes<DemandClass, Ports>,
    lacking: usize,
    emptied: usize,
    withdrawn: usize,
    pinned: usize,
    /// The size up to which the sums take slices to be filled.
    fill: usize,
    marked_slices: BTreeSet<SliceId>,
    marked_ports: BTreeSet<Ports>,
}

/// Files a member if `sign` is positive, and takes it out if not.
fn file<C: Ord + Copy, M: Ord>(classes: &mut Classes<C, M>, class: C, member: (Tick, M), sign: isize) {
    let members = classes.entry(class).or_default();
    if sign > 0 {
        members.insert(member);
    } else if members.remove(&member) && members.is_empty() {
        classes.remove(&class);
    }
}

fn add(sum: &mut usize, amount: usize, sign: isize) {
    *sum = sum.saturating_add_signed(amount as isize * sign);
}

fn oldest<'a, M: Ord + 'a>(classes: impl Iterator<Item = &'a BTreeSet<(Tick, M)>>) -> Option<Tick> {
    classes.filter_map(|members| Some(members.first()?.0)).min()
}

fn first_new<M>(members: &BTreeSet<(Tick, M)>, is_new: impl Fn(Tick) -> bool) -> Option<Tick> {
    members.iter().rev().map(|(since, _)| *since).take_while(|&since| is_new(since)).last()
}

fn first_few<M>(members: &BTreeSet<(Tick, M)>, count: usize) -> impl Iterator<Item = &M> {
    members.iter().take(count).map(|(_, member)| member)
}

impl Share {
    fn of(id: SliceId, family: &Family, max: usize, fill: usize) -> Option<Self> {
        let diff = family.needs_write.get(&id)?;
        let stored = &family.slices[id];
        let shape = match diff {
            _ if stored.refused => Shape::Refused,
            _ if diff.in_place(max).is_some() => Shape::InPlace,
            _ if diff.is_pinned() => Shape::Pinned { outdated: diff.outdated },
            _ if diff.stays > 0 => Shape::Refill,
            _ if diff.reusable => Shape::Spare { lingers: family.lingers(id) },
            _ => Shape::Unusable,
        };
        let is_usable = diff.reusable && !stored.refused;
        let leaving = diff.leaving.iter().map(|(ports, all)| (ports.clone(), all.len(), all[0].is_ready()));
        Some(Self {
            class: SliceClass {
                shape,
                withdraws: diff.withdrawn > 0,
                keeps_ready: diff.keeps_ready,
                effect: diff.waits.effect(),
            },
            since: diff.since,
            withdrawn: diff.withdrawn,
            is_emptied: is_usable && diff.stays == 0,
            room: (is_usable && diff.stays > 0)
                .then(|| (stored.slice.ports.clone(), fill.saturating_sub(diff.stays))),
            leaving: leaving.collect(),
        })
    }
}

impl BacklogIndex {
    /// The index brought up to date, or made, or dropped, as the backlog's length calls for.
    pub(super) fn refreshed(index: Option<Box<Self>>, family: &Family, rules: &Rules) -> Option<Box<Self>> {
        let length = family.needs_write.len() + family.unplaced.queues().len();
        let mut index = match index {
            Some(index) if length > SHORT_BACKLOG / 2 => index,
            None if length > SHORT_BACKLOG => Self::new(family, rules.fill()),
            _ => return None,
        };
        index.take_in_marks(family, rules);
        let fill = if index.pinned > 0 { rules.max } else { rules.fill() };
        if fill != index.fill {
            index = Self::new(family, fill);
            index.take_in_marks(family, rules);
        }
        Some(index)
    }

    fn new(family: &Family, fill: usize) -> Box<Self> {
        Box::new(Self {
            fill,
            marked_slices: family.needs_write.keys().copied().collect(),
            marked_ports: family.unplaced.queues().iter().map(|queue| queue.ports.clone()).collect(),
            ..Self::default()
        })
    }

    fn take_in_marks(&mut self, family: &Family, rules: &Rules) {
        for id in std::mem::take(&mut self.marked_slices) {
            if let Some(old) = self.shares.remove(&id) {
                self.count(id, &old, -1);
            }
            if let Some(new) = Share::of(id, family, rules.max, self.fill) {
                self.count(id, &new, 1);
                self.shares.insert(id, new);
            }
        }
        for ports in std::mem::take(&mut self.marked_ports) {
            self.refile(ports, family);
        }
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

    fn sums(&mut self, ports: &Ports) -> &mut PortSums {
        self.mark_ports(ports);
        self.by_ports.entry(ports.clone()).or_default()
    }

    fn count(&mut self, id: SliceId, share: &Share, sign: isize) {
        let (member, SliceClass { shape, withdraws, .. }) = ((share.since, id), share.class);
        file(&mut self.slices, share.class, member, sign);
        add(&mut self.withdrawn, share.withdrawn, sign);
        add(&mut self.pinned, usize::from(!share.leaving.is_empty()), sign);
        add(&mut self.emptied, share.is_emptied.into(), sign);
        if let Some((ports, room @ 1..)) = &share.room {
            let sums = self.sums(ports);
            add(&mut sums.room, *room, sign);
            if shape == Shape::Refill {
                add(&mut sums.free_room, *room, sign);
                _ = if sign > 0 { sums.refills.insert(member) } else { sums.refills.remove(&member) };
            }
        }
        for (ports, count, has_ready) in &share.leaving {
            let sums = self.sums(ports);
            add(&mut sums.movers, *count, sign);
            add(&mut sums.ready_sources, usize::from(*has_ready), sign);
            file(&mut sums.sources, (shape == Shape::InPlace, withdraws), member, sign);
        }
    }

    fn refile(&mut self, ports: Ports, family: &Family) {
        let filed = self.demand(&ports, family, 0).map(|demand| {
            let class = DemandClass {
                overflows: demand.overflow() > 0,
                is_stuck: demand.movers > demand.free_room,
                needs_room: demand.need > demand.free_room,
                has_ready: demand.has_ready,
                blocks_withdrawal: demand.blocks_withdrawal,
                effect: demand.effect,
            };
            (class, demand.since, demand.overflow().div_ceil(self.fill))
        });
        let sums = self.by_ports.entry(ports.clone()).or_default();
        let former = std::mem::replace(&mut sums.filed, filed);
        if filed.is_none() && sums.room == 0 {
            self.by_ports.remove(&ports);
        }
        for (filing, sign) in [(former, -1), (filed, 1)] {
            if let Some((class, since, lacking)) = filing {
                file(&mut self.demands, class, (since, ports.clone()), sign);
                add(&mut self.lacking, lacking, sign);
            }
        }
    }

    /// `sources` is how many of each class to name.
    fn demand(&self, ports: &Ports, family: &Family, sources: usize) -> Option<Demand> {
        let (none, queue) = (PortSums::default(), family.unplaced.get(ports));
        let sums = self.by_ports.get(ports).unwrap_or(&none);
        let first_queued = queue.and_then(|queue| queue.endpoints().next());
        Some(Demand {
            since: oldest(sums.sources.values()).into_iter().chain(queue.map(|queue| queue.since)).min()?,
            need: sums.movers + queue.map_or(0, |queue| queue.endpoints().len()),
            effect: demand_effect(queue, sums.movers),
            movers: sums.movers,
            room: sums.room,
            free_room: sums.free_room,
            has_ready: sums.ready_sources > 0 || first_queued.is_some_and(|endpoint| endpoint.is_ready()),
            blocks_withdrawal: sums.sources.keys().any(|&(_, withdraws)| withdraws),
            sources: sums.sources.values().flat_map(|members| first_few(members, sources)).copied().collect(),
        })
    }

    fn slices_with(&self, effect: Effect) -> impl Iterator<Item = &BTreeSet<(Tick, SliceId)>> {
        self.slices.iter().filter(move |(class, _)| class.effect == effect).map(|(_, all)| all)
    }

    fn demands_with(&self, effect: Effect) -> impl Iterator<Item = &BTreeSet<(Tick, Ports)>> {
        self.demands.iter().filter(move |(class, _)| class.effect == effect).map(|(_, all)| all)
    }

    pub(super) fn oldest_with(&self, effect: Effect) -> Option<Tick> {
        oldest(self.slices_with(effect)).into_iter().chain(oldest(self.demands_with(effect))).min()
    }

    /// `is_new` holds for all ticks from some point on.
    pub(super) fn oldest_among_newest(&self, effect: Effect, is_new: impl Fn(Tick) -> bool) -> Option<Tick> {
        let slices = self.slices_with(effect).filter_map(|all| first_new(all, &is_new));
        slices.chain(self.demands_with(effect).filter_map(|all| first_new(all, &is_new))).min()
    }

    pub(super) fn oldest_withdrawal(&self) -> Option<Tick> {
        let counts = |class: &SliceClass| class.effect == Effect::Withdraws && class.shape != Shape::Refused;
        oldest(self.slices.iter().filter(|(class, _)| counts(class)).map(|(_, members)| members))
    }

    /// The exact totals, with the first few of each class and what would serve them.
    pub(super) fn capacity<'a>(&'a self, family: &'a Family, rules: &Rules) -> Capacity<'a> {
        let mut ports: BTreeSet<&Ports> =
            self.demands.values().flat_map(|all| first_few(all, PER_CLASS)).collect();
        let sums = ports.iter().filter_map(|&ports| self.by_ports.get(ports));
        let serving = sums.flat_map(|sums| sums.sources.values().chain([&sums.refills]));
        let firsts = self.slices.values().chain(serving).flat_map(|members| first_few(members, PER_CLASS));
        let ids: BTreeSet<SliceId> = firsts.copied().filter(|&id| !family.slices[id].refused).collect();
        let writable: Vec<_> = ids.into_iter().map(|id| (id, &family.needs_write[&id])).collect();
        for &(id, diff) in &writable {
            ports.insert(diff.in_place(rules.max).unwrap_or(&family.slices[id].slice.ports));
        }
        let count = |shape: Shape| -> usize {
            self.slices
                .iter()
                .filter(|(class, _)| class.shape == shape)
                .map(|(_, members)| members.len())
                .sum()
        };
        Capacity {
            fill: self.fill,
            // The slice that is written may be one of the sources.
            demands: ports
                .into_iter()
                .filter_map(|it| Some((it, self.demand(it, family, rules.max + 1)?)))
                .collect(),
            open: None,
            writable,
            lacking: self.lacking,
            emptied: self.emptied,
            lingering: count(Shape::Spare { lingers: true }),
            has_refused: count(Shape::Refused) > 0,
            starved: family.published_ready == self.withdrawn && family.desired_ready > 0,
        }
    }
}
