use std::collections::BTreeMap;

use super::unplaced::{Queue, Unplaced};
use crate::model::Ports;
use crate::packing::contents::{Contents, SliceId, Stored};
use crate::packing::diff::SliceDiff;

/// A family's contents and backlog, for those who only read them.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub(crate) contents: &'a Contents,
    pub(super) diffs: &'a BTreeMap<SliceId, SliceDiff>,
    pub(super) unplaced: &'a Unplaced,
}

impl<'a> View<'a> {
    pub(crate) fn stored(self, id: SliceId) -> &'a Stored {
        &self.contents.slices()[id]
    }

    /// `None` if the slice is right.
    pub(crate) fn diff(self, id: SliceId) -> Option<&'a SliceDiff> {
        self.diffs.get(&id)
    }

    /// The endpoints with these ports that are in no slice.
    pub(crate) fn queue(self, ports: &Ports) -> Option<&'a Queue> {
        self.unplaced.get(ports)
    }
}
