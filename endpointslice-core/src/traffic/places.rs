//! The Nodes and zones that traffic should leave, whoever says so.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use super::drain_list::DrainList;
use super::reason::{Diversion, Reason};
use crate::cluster::{Node, Place};
use crate::model::{Endpoint, Name};

/// A diversion has begun or ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Announcement {
    /// Which.
    pub diversion: Diversion,
    /// False if it has ended.
    pub has_begun: bool,
}

/// Older ones sort first. A taint has no time, so it comes after the list's entries, in the order seen.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Age {
    Since(SystemTime),
    Seen(u64),
}

struct Record {
    age: Age,
    /// Several Nodes' taints and the list may all drain one zone.
    sources: usize,
}

#[derive(Default)]
pub(crate) struct Places {
    leaving_taints: Vec<Name>,
    active: BTreeMap<Place, BTreeMap<Reason, Record>>,
    /// Those that stand until the list says otherwise.
    listed: BTreeSet<Diversion>,
    is_list_incomplete: bool,
    begun: u64,
    changed: Vec<Place>,
    /// An end cancels a start that nobody has heard of.
    untold: BTreeMap<Diversion, bool>,
}

impl Places {
    pub(crate) fn new(leaving_taints: Vec<Name>) -> Self {
        Self { leaving_taints, ..Self::default() }
    }

    pub(crate) fn set_node(&mut self, old: Option<&Node>, new: Option<&Node>) {
        let [old, new] = [old, new]
            .map(|node| node.map(|it| Diversion::of_node(it, &self.leaving_taints)).unwrap_or_default());
        for diversion in new {
            self.add(diversion, None);
        }
        for diversion in old {
            self.remove(diversion);
        }
    }

    pub(crate) fn set_list(&mut self, list: &DrainList) {
        self.is_list_incomplete = list.is_incomplete;
        let mut missing = self.listed.clone();
        for order in &list.orders {
            missing.remove(&order.diversion());
            self.list(order.diversion(), order.since);
        }
        if !list.is_incomplete {
            for diversion in missing {
                self.listed.remove(&diversion);
                self.remove(diversion);
            }
        }
    }

    /// Takes a Node on which an endpoint is stored as drained for no known reason.
    pub(crate) fn inherit(&mut self, node: &Name) {
        if self.is_list_incomplete {
            self.list(Diversion { place: Place::Node(node.clone()), reason: Reason::StoredDrain }, None);
        }
    }

    fn list(&mut self, diversion: Diversion, since: Option<SystemTime>) {
        if self.listed.insert(diversion.clone()) {
            self.add(diversion, since);
        }
    }

    /// Each call needs one of [`Self::remove`].
    pub(super) fn add(&mut self, diversion: Diversion, since: Option<SystemTime>) {
        self.begun += 1;
        let age = since.map_or(Age::Seen(self.begun), Age::Since);
        let reasons = self.active.entry(diversion.place.clone()).or_default();
        let record = reasons.entry(diversion.reason).or_insert(Record { age, sources: 0 });
        record.sources += 1;
        if record.sources == 1 {
            self.announce(diversion, true);
        }
    }

    pub(super) fn remove(&mut self, diversion: Diversion) {
        let Some(reasons) = self.active.get_mut(&diversion.place) else { return };
        let Some(record) = reasons.get_mut(&diversion.reason) else { return };
        record.sources -= 1;
        if record.sources > 0 {
            return;
        }
        reasons.remove(&diversion.reason);
        if reasons.is_empty() {
            self.active.remove(&diversion.place);
        }
        self.announce(diversion, false);
    }

    fn announce(&mut self, diversion: Diversion, has_begun: bool) {
        self.changed.push(diversion.place.clone());
        if diversion.reason != Reason::StoredDrain && self.untold.remove(&diversion).is_none() {
            self.untold.insert(diversion, has_begun);
        }
    }

    /// The places where a diversion has begun or ended since the last call.
    pub(crate) fn take_changed(&mut self) -> Vec<Place> {
        std::mem::take(&mut self.changed)
    }

    pub(crate) fn next_announcement(&mut self) -> Option<Announcement> {
        self.untold.pop_first().map(|(diversion, has_begun)| Announcement { diversion, has_begun })
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = Diversion> {
        self.active.keys().flat_map(|place| self.diversions_at(place))
    }

    pub(crate) fn diversions_at(&self, place: &Place) -> impl Iterator<Item = Diversion> {
        self.at(place).map(|(diversion, _)| diversion)
    }

    pub(super) fn at(&self, place: &Place) -> impl Iterator<Item = (Diversion, Age)> {
        let reasons = self.active.get(place).into_iter().flatten();
        reasons.map(|(&reason, record)| (Diversion { place: place.clone(), reason }, record.age))
    }

    /// The endpoint's Node and its zone, as far as they have a diversion.
    pub(super) fn around(&self, endpoint: &Endpoint) -> [Option<&Place>; 2] {
        if self.active.is_empty() {
            return [None, None];
        }
        Place::of(endpoint).map(|place| Some(self.active.get_key_value(&place?)?.0))
    }

    pub(crate) fn covering(&self, endpoint: &Endpoint) -> impl Iterator<Item = Diversion> {
        self.around(endpoint).into_iter().flatten().flat_map(|place| self.diversions_at(place))
    }

    pub(crate) fn is_drained(&self, node: &Node) -> bool {
        let places = [Some(Place::Node(node.name.clone())), node.zone.clone().map(Place::Zone)];
        places.iter().flatten().flat_map(|place| self.at(place)).any(|(it, _)| it.reason.is_drain())
    }
}
