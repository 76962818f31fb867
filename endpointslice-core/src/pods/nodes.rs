//! Nodes, and the Pods on each.

use hashbrown::HashMap;

use super::ids::PodId;
use crate::cluster::{Node, Place};
use crate::collections::{ListGeneration, SortedSet};
use crate::model::Name;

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
}

impl Nodes {
    pub(super) fn get(&self, name: &Name) -> Option<&Node> {
        self.by_name.get(name)?.node.as_ref()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Node> {
        self.by_name.values().flat_map(|record| &record.node)
    }

    pub(super) fn pods_in(&self, place: &Place) -> Vec<PodId> {
        match place {
            Place::Node(name) => self.pods_on(name).to_vec(),
            Place::Zone(_) => {
                let nodes = self.iter().filter(|node| place.holds(node));
                nodes.flat_map(|node| self.pods_on(&node.name)).copied().collect()
            }
        }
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

    /// Sets or deletes a Node, and returns it as it was.
    pub(super) fn set(&mut self, name: &Name, node: Option<Node>, seen: ListGeneration) -> Option<Node> {
        let record = self.by_name.entry(name.clone()).or_default();
        record.seen = seen;
        let old = std::mem::replace(&mut record.node, node);
        self.drop_if_unused(name);
        old
    }

    /// The Nodes that the list did not bring, in order.
    pub(super) fn missed_by(&self, list: ListGeneration) -> Vec<Name> {
        let missed = self.by_name.iter().filter(|(_, record)| record.seen != list);
        let mut names: Vec<Name> = missed.map(|(name, _)| name.clone()).collect();
        names.sort();
        names
    }

    pub(super) fn is_empty(&self) -> bool {
        self.by_name.is_empty()
    }
}
