//! Adds up a family's backlog: which ports need room, and where there is some for free.

use std::collections::BTreeMap;

use super::unplaced::Queue;
use super::view::View;
use crate::model::{Endpoint, Ports, Priority};
use crate::packing::contents::{Handle, SliceId};
use crate::packing::diff::SliceDiff;
use crate::packing::rules::Rules;
use crate::packing::tick::Tick;

/// Whether new slices may be made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Creates {
    Allowed,
    Blocked,
    /// A write that may place endpoints is under way, so the other slices are only mended. It is to this slice, if it is
    /// no create.
    InFlight(Option<Handle>),
}

/// The endpoints of one port set that need a slice.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Shortage {
    pub(crate) since: Tick,
    pub(crate) priority: Priority,
    pub(crate) need: usize,
    /// How many of them are now in a slice that they must leave.
    pub(crate) movers: usize,
    /// The room in slices that must be written anyway.
    pub(crate) room: usize,
    /// The part of that room in slices that can be written now.
    pub(crate) free_room: usize,
    pub(crate) has_ready: bool,
    /// A withdrawal waits for one of them to move.
    pub(crate) blocks_withdrawal: bool,
    /// The slices that the movers are in, or enough of them to fill a slice.
    pub(crate) sources: Vec<SliceId>,
}

impl Shortage {
    /// The shortage of those that are in no slice, if there are any.
    pub(super) fn new(since: Tick, queue: Option<&Queue>) -> Self {
        Self {
            since,
            priority: queue.map_or(Priority::Addition, |queue| queue.waits.priority()),
            need: queue.map_or(0, |queue| queue.endpoints().len()),
            movers: 0,
            room: 0,
            free_room: 0,
            has_ready: queue.is_some_and(Queue::has_ready),
            blocks_withdrawal: false,
            sources: Vec::new(),
        }
    }

    pub(super) fn add_movers(&mut self, since: Tick, count: usize, has_ready: bool, blocks_withdrawal: bool) {
        self.since = self.since.min(since);
        // Endpoints that move wait no longer than additions.
        self.priority = self.priority.min(Priority::Addition);
        self.need += count;
        self.movers += count;
        self.has_ready |= has_ready;
        self.blocks_withdrawal |= blocks_withdrawal;
    }

    pub(crate) fn overflow(&self) -> usize {
        self.need.saturating_sub(self.room)
    }
}

/// Its totals are exact. Under a long backlog, `shortages` and `writable` may be only the most pressing.
pub(crate) struct Capacity<'a> {
    /// The size up to which slices take more endpoints.
    pub(crate) fill: usize,
    pub(crate) shortages: BTreeMap<&'a Ports, Shortage>,
    /// The wrong slices that the server has not refused.
    pub(crate) writable: Vec<(SliceId, &'a SliceDiff)>,
    /// How many more slices the overflow fills.
    pub(crate) lacking: usize,
    /// How many reusable slices have no endpoint that stays.
    pub(crate) emptied: usize,
    /// How many spare slices have a finalizer.
    pub(crate) lingering: usize,
    /// The server has refused a wrong slice.
    pub(crate) has_refused: bool,
    /// No ready endpoint will be left unless one is published.
    pub(crate) lacks_ready: bool,
}

impl<'a> Capacity<'a> {
    pub(crate) fn new(view: View<'a>, rules: &Rules, creates: Creates) -> Self {
        // Small slices are for new endpoints. They must never make one move, or wait for a create that is refused.
        let has_movers = view.diffs.values().any(SliceDiff::is_pinned);
        let fill = if has_movers || creates == Creates::Blocked { rules.max } else { rules.fill() };
        let mut shortages = BTreeMap::new();
        for queue in view.unplaced.queues() {
            shortages.insert(&queue.ports, Shortage::new(queue.since, Some(queue)));
        }
        for (&id, diff) in view.diffs {
            for (ports, movers) in &diff.leaving {
                let shortage = shortages.entry(ports).or_insert(Shortage::new(diff.since, None));
                let has_ready = movers.first().is_some_and(Endpoint::is_ready);
                shortage.add_movers(diff.since, movers.len(), has_ready, diff.withdrawn > 0);
                shortage.sources.push(id);
            }
        }
        let all = view.diffs.iter().map(|(&id, diff)| (id, diff));
        let writable: Vec<_> = all.filter(|&(id, _)| !view.stored(id).is_refused()).collect();
        let mut emptied = 0;
        for &(id, diff) in writable.iter().filter(|(_, diff)| diff.reusable) {
            if diff.stays == 0 {
                emptied += 1;
            } else if let Some(shortage) = shortages.get_mut(&view.stored(id).slice.ports) {
                let room = fill.saturating_sub(diff.stays);
                shortage.room += room;
                shortage.free_room += if diff.is_pinned() { 0 } else { room };
            }
        }
        let withdrawn = view.diffs.values().map(|diff| diff.withdrawn).sum();
        Self {
            fill,
            lacking: shortages.values().map(|shortage| shortage.overflow().div_ceil(fill)).sum(),
            lacks_ready: view.contents.entries().lacks_ready_without(withdrawn),
            lingering: writable
                .iter()
                .filter(|&&(id, diff)| diff.is_spare() && view.stored(id).lingers())
                .count(),
            has_refused: writable.len() < view.diffs.len(),
            shortages,
            writable,
            emptied,
        }
    }

    /// Whether placing these endpoints is urgent.
    pub(crate) fn is_urgent(&self, shortage: &Shortage) -> bool {
        shortage.blocks_withdrawal || (self.lacks_ready && shortage.has_ready)
    }

    /// Takes a shortage out of the sums, to be served apart.
    pub(crate) fn take_shortage(&mut self, ports: &Ports) -> Option<Shortage> {
        let shortage = self.shortages.remove(ports)?;
        self.lacking -= shortage.overflow().div_ceil(self.fill);
        Some(shortage)
    }

    /// The creates that are left after a write that places `taken` endpoints in the slice with this `diff`.
    pub(crate) fn creates_after(&self, shortage: &Shortage, diff: Option<&SliceDiff>, taken: usize) -> usize {
        let (room_used, emptied_used) = match diff {
            Some(SliceDiff { stays: 0, .. }) => (0, 1),
            Some(diff) => (self.fill.saturating_sub(diff.stays), 0),
            None => (0, 0),
        };
        let overflow = (shortage.need - taken).saturating_sub(shortage.room - room_used);
        let lacking = self.lacking - shortage.overflow().div_ceil(self.fill) + overflow.div_ceil(self.fill);
        lacking.saturating_sub(self.emptied - emptied_used)
    }
}
