use std::collections::BTreeMap;

use super::departures::{Dates, Departures};
use super::unplaced::{Queue, Unplaced};
use crate::model::Ports;
use crate::packing::contents::{Contents, SliceId, Stored};
use crate::packing::diff::SliceDiff;
use crate::packing::tick::Tick;

/// A family's contents and backlog, for those who only read them.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub(crate) contents: &'a Contents,
    pub(super) diffs: &'a BTreeMap<SliceId, SliceDiff>,
    pub(super) unplaced: &'a Unplaced,
    pub(super) departures: &'a Departures,
}

impl<'a> View<'a> {
    pub(crate) fn stored(self, id: SliceId) -> &'a Stored {
        &self.contents.slices()[id]
    }

    /// `None` if the slice is right.
    pub(crate) fn diff(self, id: SliceId) -> Option<&'a SliceDiff> {
        self.diffs.get(&id)
    }

    /// `None` if the slice has no departing endpoint.
    pub(crate) fn departures(self, id: SliceId) -> Option<&'a Dates> {
        self.departures.of(id)
    }

    /// Whether one of them was withdrawn before `tick`.
    pub(crate) fn departs_before(self, id: SliceId, tick: Tick) -> bool {
        self.departures(id).is_some_and(|dates| dates.values().any(|date| date.latest < tick))
    }

    pub(crate) fn queues(self) -> &'a [Queue] {
        self.unplaced.queues()
    }

    /// The endpoints with these ports that are in no slice.
    pub(crate) fn queue(self, ports: &Ports) -> Option<&'a Queue> {
        self.unplaced.get(ports)
    }
}
