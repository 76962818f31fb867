//! Keeps a busy set's new endpoints together, in a young slice.
//!
//! In a rolling update the old slices then shrink, which makes each withdrawal's write smaller, and all new endpoints
//! turn ready in one slice, where they share writes.

use super::capacity::{Capacity, Demand};
use super::family::{Family, SliceId};
use crate::model::Ports;

/// A young slice is made only while there are fewer than this many times the slices that the endpoints need.
const MOST_SPREAD: usize = 2;

/// New endpoints that take no room in other slices than this.
pub(super) struct Gathering<'a> {
    /// `None` for a new one.
    pub(super) slice: Option<SliceId>,
    pub(super) ports: &'a Ports,
    pub(super) demand: Demand,
}

impl Family {
    /// Takes the demand of the young slice's ports out of `capacity`, unless plain packing must have it.
    pub(super) fn gather<'a>(&'a self, capacity: &mut Capacity<'a>) -> Option<Gathering<'a>> {
        let young = self.young?;
        let (ports, max) = (&self.slices[young].slice.ports, capacity.max);
        let demand = capacity.demands.get(ports)?;
        let diff = self.needs_write.get(&young);
        let is_plain = capacity.starved
            || capacity.has_refused
            || demand.movers > 0
            || self.by_ports.get(ports).unsigned_abs() <= max
            || self.slices[young].refused
            || diff.is_some_and(|diff| diff.is_pinned() || !diff.reusable);
        if is_plain {
            return None;
        }
        let has_room = diff.map_or(self.slices[young].slice.endpoints.len(), |diff| diff.stays) < max;
        let spare = || capacity.writable.iter().find(|(_, diff)| diff.is_spare()).map(|&(id, _)| id);
        let slice = has_room.then_some(young).or_else(spare);
        if slice.is_none() && self.slices.len() >= MOST_SPREAD * self.desired().div_ceil(max) {
            return None;
        }
        let demand = capacity.demands.remove(ports)?;
        capacity.lacking -= demand.overflow().div_ceil(max);
        Some(Gathering { slice, ports, demand })
    }
}
