use std::collections::{BTreeMap, BTreeSet};

use super::quantity;
use crate::model::{Demand, Name, Zones};

/// A Node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Node {
    /// Its name.
    pub name: Name,
    /// Its zone.
    pub zone: Option<Name>,
    /// Whether it has a control-plane role label.
    pub control_plane: bool,
    /// Whether its Ready condition is True.
    pub ready: bool,
    /// Its allocatable CPU in millicores, or 0 if unknown.
    pub millicores: u64,
    /// What its taint [`Node::DRAIN_TAINT`] asks for, if it has that.
    pub drain: Option<Drain>,
}

/// Whose endpoints should get no new traffic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Drain {
    /// The Node's own.
    Node,
    /// Those of every Node in its zone.
    Zone,
}

impl Node {
    /// The key of the taint that drains a Node, or with the value `zone` its whole zone.
    pub const DRAIN_TAINT: &str = "endpointslice-controller/drain";

    /// An unready Node with no zone. Set the other fields as needed.
    pub fn new(name: impl Into<Name>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// Sets `zone` and `control_plane` from the labels, which `label` looks up by key.
    #[doc(hidden)]
    pub fn set_labels<'a>(&mut self, label: impl Fn(&str) -> Option<&'a str>) {
        self.zone = label("topology.kubernetes.io/zone").and_then(Name::non_empty);
        let roles = ["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"];
        self.control_plane = roles.into_iter().any(|role| label(role).is_some());
    }

    /// Sets `ready` from the type and status of each of `status.conditions`.
    #[doc(hidden)]
    pub fn set_conditions<'a>(&mut self, all: impl IntoIterator<Item = (&'a str, &'a str)>) {
        self.ready =
            all.into_iter().find(|(kind, _)| *kind == "Ready").is_some_and(|(_, status)| status == "True");
    }

    /// Sets `millicores` from a Kubernetes quantity such as `4` or `3920m`.
    #[doc(hidden)]
    pub fn set_cpu(&mut self, quantity: &str) {
        self.millicores = quantity::millis(quantity).unwrap_or(0);
    }

    /// Sets `drain` from the key and the value of each of `spec.taints`.
    #[doc(hidden)]
    pub fn set_taints<'a>(&mut self, all: impl IntoIterator<Item = (&'a str, &'a str)>) {
        let values = all.into_iter().filter(|(key, _)| *key == Self::DRAIN_TAINT).map(|(_, value)| value);
        self.drain = values
            .map(|value| if value.eq_ignore_ascii_case("zone") { Drain::Zone } else { Drain::Node })
            .max();
    }

    /// The zone that its taint drains, if it drains one.
    pub fn drained_zone(&self) -> Option<&Name> {
        if self.drain == Some(Drain::Zone) { self.zone.as_ref() } else { None }
    }

    /// What it adds to its zone's CPU: nothing, unless it is a Ready worker.
    pub fn counted_millicores(&self) -> u64 {
        if self.counts_for_zones() { self.millicores } else { 0 }
    }

    fn counts_for_zones(&self) -> bool {
        self.ready && !self.control_plane
    }
}

/// The running sums behind [`Zones`], changed one Node at a time.
#[derive(Debug, Default)]
pub(crate) struct ZoneTally {
    /// Every zone that has a Node, with how many it has and their counted millicores.
    zones: BTreeMap<Name, (usize, u128)>,
    incomplete: BTreeSet<Name>,
}

impl ZoneTally {
    pub(crate) fn add(&mut self, node: &Node) {
        if let Some(zone) = &node.zone {
            let (nodes, millicores) = self.zones.entry(zone.clone()).or_default();
            *nodes += 1;
            *millicores += u128::from(node.counted_millicores());
        }
        if node.counts_for_zones() && (node.zone.is_none() || node.millicores == 0) {
            self.incomplete.insert(node.name.clone());
        }
    }

    pub(crate) fn remove(&mut self, node: &Node) {
        self.incomplete.remove(&node.name);
        if let Some(zone) = &node.zone
            && let Some((nodes, millicores)) = self.zones.get_mut(zone)
        {
            *nodes -= 1;
            *millicores -= u128::from(node.counted_millicores());
            if *nodes == 0 {
                self.zones.remove(zone);
            }
        }
    }

    pub(crate) fn zones(&self) -> Zones {
        let sums = self.zones.iter().map(|(zone, (_, millicores))| (zone.clone(), *millicores));
        Zones {
            millicores: Demand::from_sums(sums.collect()),
            incomplete_node: self.incomplete.first().cloned(),
        }
    }
}

/// Counts the Ready Nodes that have no control-plane role.
impl<'a> FromIterator<&'a Node> for Zones {
    fn from_iter<I: IntoIterator<Item = &'a Node>>(nodes: I) -> Self {
        let mut tally = ZoneTally::default();
        for node in nodes.into_iter() {
            tally.add(node);
        }
        tally.zones()
    }
}
