//! Nodes, the Pods on each, the zones' shares of CPU, and which Nodes are drained.

use hashbrown::HashMap;

use super::ids::PodId;
use crate::cluster::{Node, ZoneTally};
use crate::collections::{SortedSet, Tally};
use crate::model::{Name, Zones};
use crate::publisher::ListGeneration;

/// It lasts while the Node exists or a Pod names it.
#[derive(Default)]
struct NodeRecord {
    node: Option<Node>,
    pods: SortedSet<PodId>,
    seen: ListGeneration,
}

/// The Pods whose endpoints a Node's change concerns.
#[derive(Default)]
pub(super) struct Affected {
    /// Their Node has come or gone, or is in another zone.
    pub(super) moved: Vec<PodId>,
    pub(super) by_drains: Vec<PodId>,
}

#[derive(Default)]
pub(super) struct Nodes {
    by_name: HashMap<Name, NodeRecord>,
    tally: ZoneTally,
    tally_changed: bool,
    /// As the Services that follow them know them.
    zones: Zones,
    /// How many Nodes have a taint that drains each zone.
    drained_zones: Tally<Name>,
}

impl Nodes {
    pub(super) fn get(&self, name: &Name) -> Option<&Node> {
        self.by_name.get(name)?.node.as_ref()
    }

    pub(super) fn is_drained(&self, node: &Node) -> bool {
        node.drain.is_some() || node.zone.as_ref().is_some_and(|zone| self.drained_zones.get(zone) > 0)
    }

    pub(super) fn drained_count(&self) -> usize {
        self.by_name.values().flat_map(|record| &record.node).filter(|node| self.is_drained(node)).count()
    }

    pub(super) fn pods_on(&self, name: &Name) -> &[PodId] {
        self.by_name.get(name).map_or(&[], |record| &record.pods)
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

    /// Sets or deletes a Node.
    pub(super) fn set(&mut self, name: &Name, node: Option<Node>, seen: ListGeneration) -> Affected {
        let record = self.by_name.entry(name.clone()).or_default();
        record.seen = seen;
        let old = std::mem::replace(&mut record.node, node.clone());
        let mut affected = Affected::default();
        if old != node {
            if old.as_ref().map(|it| &it.zone) != node.as_ref().map(|it| &it.zone) {
                affected.moved = record.pods.to_vec();
            } else if old.as_ref().map(|it| it.drain) != node.as_ref().map(|it| it.drain) {
                affected.by_drains = record.pods.to_vec();
            }
            let drained_before = Vec::from_iter(self.drained_zones.keys().cloned());
            if let Some(old) = &old {
                self.tally.remove(old);
                self.count_drain(old, -1);
            }
            if let Some(new) = &node {
                self.tally.add(new);
                self.count_drain(new, 1);
            }
            self.tally_changed = true;
            affected.by_drains.extend(self.pods_whose_zone_flipped(&drained_before));
            affected.by_drains.sort();
        }
        if node.is_none() {
            self.drop_if_unused(name);
        }
        affected
    }

    fn count_drain(&mut self, node: &Node, sign: isize) {
        if let Some(zone) = node.drained_zone() {
            self.drained_zones.add(zone, sign);
        }
    }

    /// The Pods in the zones whose drain has begun or ended.
    fn pods_whose_zone_flipped(&self, drained_before: &[Name]) -> Vec<PodId> {
        if self.drained_zones.keys().eq(drained_before) {
            return Vec::new();
        }
        let has_flipped = |zone: &Name| drained_before.contains(zone) != (self.drained_zones.get(zone) > 0);
        let is_concerned = |node: &Node| node.zone.as_ref().is_some_and(has_flipped);
        let records = self.by_name.values().filter(|record| record.node.as_ref().is_some_and(is_concerned));
        records.flat_map(|record| record.pods.iter().copied()).collect()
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
