use std::collections::{BTreeMap, BTreeSet};

use super::quantity;
use crate::model::{Name, Zones};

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
}

impl Node {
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

    fn counts_for_zones(&self) -> bool {
        self.ready && !self.control_plane
    }
}

/// The running sums behind [`Zones`], changed one Node at a time.
#[derive(Debug, Default)]
pub(crate) struct ZoneTally {
    millicores: BTreeMap<Name, u128>,
    incomplete: BTreeSet<Name>,
}

impl ZoneTally {
    pub(crate) fn add(&mut self, node: &Node) {
        match &node.zone {
            _ if !node.counts_for_zones() => {}
            Some(zone) if node.millicores > 0 => {
                *self.millicores.entry(zone.clone()).or_default() += u128::from(node.millicores);
            }
            _ => drop(self.incomplete.insert(node.name.clone())),
        }
    }

    pub(crate) fn remove(&mut self, node: &Node) {
        self.incomplete.remove(&node.name);
        if let Some(zone) = &node.zone
            && node.counts_for_zones()
            && let Some(sum) = self.millicores.get_mut(zone)
        {
            *sum -= u128::from(node.millicores);
            if *sum == 0 {
                self.millicores.remove(zone);
            }
        }
    }

    pub(crate) fn zones(&self) -> Zones {
        Zones {
            millicores: Vec::from_iter(self.millicores.clone()).into(),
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
