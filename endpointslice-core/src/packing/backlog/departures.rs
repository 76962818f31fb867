//! Since when each [departing](crate::packing::contents::Entry::is_departing) endpoint has waited.
//!
//! A write that keeps one does not renew its date, or it could wait for ever newer additions.

use std::collections::BTreeMap;

use crate::model::{Endpoint, Identity};
use crate::packing::contents::SliceId;
use crate::packing::tick::Tick;

/// When an endpoint was withdrawn. Changes that come together are told apart no further.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Date {
    pub(crate) earliest: Tick,
    pub(crate) latest: Tick,
}

pub(crate) type Dates = BTreeMap<Identity, Date>;

#[derive(Clone, Debug, Default)]
pub(super) struct Departures(BTreeMap<SliceId, Dates>);

impl Departures {
    /// Takes all of a slice's. Those that are new get the date `new`.
    pub(super) fn set(&mut self, id: SliceId, departing: Vec<Endpoint>, new: Date) {
        let old = self.0.remove(&id).unwrap_or_default();
        let dated = |identity: Identity| {
            let date = old.get(&identity).copied().unwrap_or(new);
            (identity, date)
        };
        if !departing.is_empty() {
            self.0.insert(id, departing.into_iter().map(Identity).map(dated).collect());
        } else if self.0.is_empty() {
            // An emptied `BTreeMap` keeps a node.
            self.0 = BTreeMap::new();
        }
    }

    pub(super) fn forget(&mut self, id: SliceId) {
        self.0.remove(&id);
    }

    pub(super) fn of(&self, id: SliceId) -> Option<&Dates> {
        self.0.get(&id)
    }
}
