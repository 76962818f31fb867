//! The Nodes and zones that traffic should leave.

use hashbrown::HashSet;

use crate::cluster::{Node, Place};
use crate::collections::Tally;
use crate::model::Name;

#[derive(Default)]
pub(crate) struct Places {
    nodes: HashSet<Name>,
    /// How many Nodes have a taint that drains each zone.
    zones: Tally<Name>,
}

impl Places {
    /// Returns the places whose drain has begun or ended.
    pub(crate) fn set_node(&mut self, old: Option<&Node>, new: Option<&Node>) -> Vec<Place> {
        let mut changed = Vec::new();
        if let Some((old, new)) = old.zip(new)
            && old.zone == new.zone
            && old.drain != new.drain
        {
            changed.push(Place::Node(new.name.clone()));
        }
        let before = self.zones.clone();
        for (node, sign) in [(old, -1), (new, 1)] {
            let Some(node) = node.filter(|node| node.drain.is_some()) else { continue };
            if sign > 0 {
                self.nodes.insert(node.name.clone())
            } else {
                self.nodes.remove(&node.name)
            };
            if let Some(zone) = node.drained_zone() {
                self.zones.add(zone, sign);
            }
        }
        let flipped = before
            .keys()
            .chain(self.zones.keys())
            .filter(|it| (before.get(it) > 0) != (self.zones.get(it) > 0));
        changed.extend(flipped.cloned().map(Place::Zone));
        changed
    }

    pub(crate) fn is_drained(&self, node: Option<&Name>, zone: Option<&Name>) -> bool {
        node.is_some_and(|it| self.nodes.contains(it)) || zone.is_some_and(|it| self.zones.get(it) > 0)
    }
}
