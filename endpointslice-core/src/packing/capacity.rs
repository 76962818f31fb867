//! Adds up a family's backlog: which ports need room, and where there is some for free.

use std::collections::BTreeMap;

use super::diff::SliceDiff;
use super::family::{Family, SliceId};
use super::open_slice::OpenSlice;
use super::unplaced::Queue;
use super::{Creates, Rules, Tick};
use crate::model::{Effect, Ports};

/// The endpoints of one port set that need a slice.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Demand {
    pub(super) since: Tick,
    pub(super) effect: Effect,
    pub(super) need: usize,
    /// How many of them are now in a slice that they must leave.
    pub(super) movers: usize,
    /// The room in slices that must be written anyway.
    pub(super) room: usize,
    /// The part of that room in slices that can be written now.
    pub(super) free_room: usize,
    pub(super) has_ready: bool,
    /// A withdrawal waits for one of them to move.
    pub(super) blocks_withdrawal: bool,
    /// The slices that the movers are in, or enough of them to fill a slice.
    pub(super) sources: Vec<SliceId>,
}

/// Endpoints that move wait no longer than additions.
pub(super) fn demand_effect(queue: Option<&Queue>, movers: usize) -> Effect {
    match queue {
        Some(queue) if movers == 0 => queue.waits.effect(),
        _ => Effect::Adds,
    }
}

impl Demand {
    fn new(since: Tick) -> Self {
        Self {
            since,
            effect: Effect::Adds,
            need: 0,
            movers: 0,
            room: 0,
            free_room: 0,
            has_ready: false,
            blocks_withdrawal: false,
            sources: Vec::new(),
        }
    }

    pub(super) fn overflow(&self) -> usize {
        self.need.saturating_sub(self.room)
    }
}

/// Its totals are exact. Under a long backlog, `demands` and `writable` may be only the most pressing.
pub(super) struct Capacity<'a> {
    /// The size up to which slices take more endpoints.
    pub(super) fill: usize,
    pub(super) demands: BTreeMap<&'a Ports, Demand>,
    pub(super) open: Option<OpenSlice<'a>>,
    /// The wrong slices that the server has not refused.
    pub(super) writable: Vec<(SliceId, &'a SliceDiff)>,
    /// How many more slices the overflow fills.
    pub(super) lacking: usize,
    /// How many reusable slices have no endpoint that stays.
    pub(super) emptied: usize,
    /// How many spare slices have a finalizer.
    pub(super) lingering: usize,
    /// The server has refused a wrong slice.
    pub(super) has_refused: bool,
    /// No ready endpoint will be left unless one is published.
    pub(super) starved: bool,
}

impl<'a> Capacity<'a> {
    pub(super) fn new(family: &'a Family, rules: &Rules, creates: Creates) -> Self {
        // Small slices are for new endpoints. They must never make one move, or wait for a create that is refused.
        let has_movers = family.needs_write.values().any(SliceDiff::is_pinned);
        let fill = if has_movers || creates == Creates::Blocked { rules.max } else { rules.fill() };
        let mut demands = BTreeMap::new();
        let mut add = |ports: &'a Ports, since: Tick, count: usize, ready: bool, source: Option<SliceId>| {
            let demand = demands.entry(ports).or_insert(Demand::new(since));
            demand.since = demand.since.min(since);
            demand.need += count;
            demand.has_ready |= ready;
            if let Some(source) = source {
                demand.movers += count;
                demand.blocks_withdrawal |= family.needs_write[&source].withdrawn > 0;
                demand.sources.push(source);
            }
            demand.effect = demand_effect(family.unplaced.get(ports), demand.movers);
        };
        for queue in family.unplaced.queues() {
            let ready = queue.endpoints().next().is_some_and(|endpoint| endpoint.is_ready());
            add(&queue.ports, queue.since, queue.endpoints().len(), ready, None);
        }
        for (&id, diff) in &family.needs_write {
            for (ports, endpoints) in &diff.leaving {
                let ready = endpoints.first().is_some_and(|endpoint| endpoint.is_ready());
                add(ports, diff.since, endpoints.len(), ready, Some(id));
            }
        }
        let all = family.needs_write.iter().map(|(&id, diff)| (id, diff));
        let writable: Vec<_> = all.filter(|&(id, _)| !family.slices[id].refused).collect();
        let mut emptied = 0;
        for &(id, diff) in writable.iter().filter(|(_, diff)| diff.reusable) {
            if diff.stays == 0 {
                emptied += 1;
            } else if let Some(demand) = demands.get_mut(&family.slices[id].slice.ports) {
                let room = fill.saturating_sub(diff.stays);
                demand.room += room;
                demand.free_room += if diff.is_pinned() { 0 } else { room };
            }
        }
        let withdrawn: usize = family.needs_write.values().map(|diff| diff.withdrawn).sum();
        Self {
            fill,
            lacking: demands.values().map(|demand| demand.overflow().div_ceil(fill)).sum(),
            starved: family.published_ready == withdrawn && family.desired_ready > 0,
            lingering: writable.iter().filter(|(id, diff)| diff.is_spare() && family.lingers(*id)).count(),
            has_refused: writable.len() < family.needs_write.len(),
            demands,
            open: None,
            writable,
            emptied,
        }
    }

    /// Whether placing these endpoints is urgent.
    pub(super) fn is_urgent(&self, demand: &Demand) -> bool {
        demand.blocks_withdrawal || (self.starved && demand.has_ready)
    }

    /// The creates that are left after a write that places `taken` endpoints in the slice with this `diff`.
    pub(super) fn creates_after(&self, demand: &Demand, diff: Option<&SliceDiff>, taken: usize) -> usize {
        let (room_used, emptied_used) = match diff {
            Some(SliceDiff { stays: 0, .. }) => (0, 1),
            Some(diff) => (self.fill.saturating_sub(diff.stays), 0),
            None => (0, 0),
        };
        let overflow = (demand.need - taken).saturating_sub(demand.room - room_used);
        let lacking = self.lacking - demand.overflow().div_ceil(self.fill) + overflow.div_ceil(self.fill);
        lacking.saturating_sub(self.emptied - emptied_used)
    }
}
