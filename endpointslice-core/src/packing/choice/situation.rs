//! All that the choice of a write depends on.

use super::open_slice::OpenSlice;
use crate::model::Ports;
use crate::packing::backlog::{Capacity, Creates, Due, View};
use crate::packing::contents::{Merger, SliceId};
use crate::packing::rules::Rules;
use crate::packing::tick::Tick;

/// What decides among the writes that are due.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Order {
    #[default]
    Priority,
    /// For one write after another change was passed over, so that unbroken withdrawals starve no addition.
    Age,
}

/// The circumstances that all of a set's families share.
#[derive(Clone, Copy)]
pub(crate) struct Moment<'a> {
    pub(crate) rules: &'a Rules,
    pub(crate) due: Due,
    pub(crate) creates: Creates,
    pub(crate) order: Order,
}

/// What becomes of slices whose endpoints all get other ports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum PortChange {
    /// Each is given the new ports.
    InPlace,
    /// Port sets come together, so some are filled and the rest deleted.
    Merge,
}

/// What earlier writes have settled, so that later ones go on in the same way.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Precedent {
    /// The slice that last took new endpoints.
    pub(crate) last_filled: Option<SliceId>,
    /// How endpoints change their ports in this backlog.
    pub(crate) port_change: Option<PortChange>,
}

/// A write in outline. A step without a slice creates one.
#[derive(Clone, Copy, Debug)]
pub(super) enum Step<'a> {
    /// Keep what stays, and fill up with waiting endpoints that have these ports.
    Fill(Option<SliceId>, &'a Ports),
    Placeholder(Option<SliceId>),
    /// Mend a slice but keep its leaving endpoints, for which there is no room elsewhere.
    Trim(SliceId),
    /// Mend a slice but keep the endpoints that depart from this tick on, and add waiting ones that are ready.
    Make(Option<SliceId>, &'a Ports, Tick),
    /// Fill a slice up with copies from others.
    Merge(&'a Merger),
    Remove(SliceId),
}

impl Step<'_> {
    pub(super) fn slice(self) -> Option<SliceId> {
        match self {
            Self::Fill(id, _) | Self::Placeholder(id) | Self::Make(id, ..) => id,
            Self::Trim(id) | Self::Remove(id) => Some(id),
            Self::Merge(merger) => Some(merger.target),
        }
    }
}

pub(super) struct Situation<'a> {
    pub(super) view: View<'a>,
    pub(super) moment: Moment<'a>,
    pub(super) capacity: Capacity<'a>,
    pub(super) open: Option<OpenSlice<'a>>,
    pub(super) lacks_placeholder_since: Option<Tick>,
    pub(super) merger: Option<&'a (Merger, Tick)>,
    pub(super) port_change: Option<PortChange>,
}
