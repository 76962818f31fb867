//! Under small slices, new endpoints go to one open slice until it is full, and not into the gaps of the others.
//!
//! In a rolling update the old slices then shrink, and the new endpoints turn ready in one slice, where they share writes.

use crate::model::Ports;
use crate::packing::backlog::{Capacity, Shortage, View};
use crate::packing::contents::SliceId;

/// Gaps are filled once the slices are less full than this on average, since each adds to a proxy's first list.
const LEAST_PERCENT_FULL: usize = 60;

/// The slice that takes new endpoints, and the endpoints that wait for it.
pub(super) struct OpenSlice<'a> {
    /// `None` for a new one.
    pub(super) id: Option<SliceId>,
    pub(super) ports: &'a Ports,
    pub(super) shortage: Shortage,
}

impl<'a> OpenSlice<'a> {
    /// Takes the shortage for the ports of the slice that was filled last out of `capacity`, unless plain packing must have it.
    pub(super) fn find(view: View<'a>, last_filled: SliceId, capacity: &mut Capacity<'a>) -> Option<Self> {
        let last = view.stored(last_filled);
        let diff = view.diff(last_filled);
        if capacity.lacks_ready
            || capacity.has_refused
            || last.is_refused()
            || diff.is_some_and(|it| !it.reusable)
        {
            return None;
        }
        let has_room = diff.map_or(last.slice.endpoints.len(), |diff| diff.stays) < capacity.fill;
        let spare = capacity.writable.iter().find(|(_, diff)| diff.is_spare());
        let id = if has_room { Some(last_filled) } else { spare.map(|&(id, _)| id) };
        let desired: usize = view.contents.entries().desired_by_ports().sum();
        if id.is_none() && 100 * desired < LEAST_PERCENT_FULL * capacity.fill * view.contents.slices().len() {
            return None;
        }
        Some(Self { id, ports: &last.slice.ports, shortage: capacity.take_shortage(&last.slice.ports)? })
    }
}
