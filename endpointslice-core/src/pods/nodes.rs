//! Nodes, the Pods on each, and the zones' shares of CPU.

use hashbrown::HashMap;

use super::ids::PodId;
use crate::cluster::{Node, ZoneTally};
use crate::collections::SortedSet;
use crate::model::{Name, Zones};
use crate::publisher::ListGeneration;

/// It lasts while the Node exists or a Pod names it.
#[derive(Default)]
struct NodeRecord {
    node: Option<Node>,
    pods: SortedSet<PodId>,
    seen: ListGeneration,
}

#[derive(Default)]
pub(super) struct Nodes {
    by_name: HashMap<Name, NodeRecord>,
    tally: ZoneTally,
    tally_changed: bool,
    /// As the Services under `Auto` know them.
    zones: Zones,
}

impl Nodes {
    pub(super) fn get(&self, name: &Name) -> Option<&Node> {
        self.by_name.get(name)?.node.as_ref()
    }

    pub(super) fn move_pod(&mut self, pod: PodId, from: Option<&Name>, to: Option<&Name>) {
        if from == to {
            return;
        }
        if let Some(name) = from {
            self.by_name.entry(name.clone()).or_default().pods.remove(pod);
            self.drop_if_unused(name);
        }
        if let Some(name) = to {
            self.by_name.entry(name.clone()).or_default().pods.insert(pod);
        }
    }

    fn drop_if_unused(&mut self, name: &Name) {
        if self.by_name.get(name).is_some_and(|record| record.node.is_none() && record.pods.is_empty()) {
            self.by_name.remove(name);
        }
    }

    /// Sets or deletes a Node. Returns the Pods whose endpoints that changes.
    pub(super) fn set(&mut self, name: &Name, node: Option<Node>, seen: ListGeneration) -> Vec<PodId> {
        let record = self.by_name.entry(name.clone()).or_default();
        record.seen = seen;
        let mut affected = Vec::new();
        if record.node != node {
            if record.node.as_ref().map(|old| &old.zone) != node.as_ref().map(|new| &new.zone) {
                affected = record.pods.to_vec();
            }
            if let Some(old) = &record.node {
                self.tally.remove(old);
            }
            if let Some(new) = &node {
                self.tally.add(new);
            }
            record.node = node;
            self.tally_changed = true;
        }
        if record.node.is_none() {
            self.drop_if_unused(name);
        }
        affected
    }

    /// The Nodes that the list did not bring, in order.
    pub(super) fn missed_by(&self, list: ListGeneration) -> Vec<Name> {
        let missed = self.by_name.iter().filter(|(_, record)| record.seen != list);
        let mut names: Vec<Name> = missed.map(|(name, _)| name.clone()).collect();
        names.sort();
        names
    }

    pub(super) fn zones(&self) -> &Zones {
        &self.zones
    }

    /// Works out the shares, once for any number of Node changes. Returns whether they are new.
    pub(super) fn update_zones(&mut self) -> bool {
        if !std::mem::take(&mut self.tally_changed) {
            return false;
        }
        let old = std::mem::replace(&mut self.zones, self.tally.zones());
        old != self.zones
    }

    pub(super) fn is_empty(&self) -> bool {
        self.by_name.is_empty() && self.zones == Zones::default()
    }
}
