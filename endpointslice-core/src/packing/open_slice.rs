//! Under small slices, new endpoints go to one open slice until it is full, and not into the gaps of the others.
//!
//! In a rolling update the old slices then shrink, and the new endpoints turn ready in one slice, where they share writes.

use super::capacity::{Capacity, Demand};
use super::family::{Family, SliceId};
use crate::model::Ports;

/// Gaps are filled once the slices are less full than this on average, since each adds to a proxy's first list.
const LEAST_PERCENT_FULL: usize = 60;

/// New endpoints that take no room in other slices than this.
pub(super) struct OpenSlice<'a> {
    /// `None` for a new one.
    pub(super) id: Option<SliceId>,
    pub(super) ports: &'a Ports,
    pub(super) demand: Demand,
}

impl Family {
    /// Takes the demand of the open slice's ports out of `capacity`, unless plain packing must have it.
    pub(super) fn open_slice<'a>(&'a self, capacity: &mut Capacity<'a>) -> Option<OpenSlice<'a>> {
        let (last, fill) = (self.last_filled?, capacity.fill);
        let (slice, diff) = (&self.slices[last].slice, self.needs_write.get(&last));
        let is_refused = capacity.has_refused || self.slices[last].refused;
        if capacity.starved || is_refused || diff.is_some_and(|diff| !diff.reusable) {
            return None;
        }
        let has_room = diff.map_or(slice.endpoints.len(), |diff| diff.stays) < fill;
        let spare = capacity.writable.iter().find(|(_, diff)| diff.is_spare());
        let id = if has_room { Some(last) } else { spare.map(|&(id, _)| id) };
        if id.is_none() && 100 * self.desired() < LEAST_PERCENT_FULL * fill * self.slices.len() {
            return None;
        }
        let demand = capacity.demands.remove(&slice.ports)?;
        capacity.lacking -= demand.overflow().div_ceil(fill);
        Some(OpenSlice { id, ports: &slice.ports, demand })
    }
}
