use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use super::quantity;
use crate::model::{Demand, Name, Zones, parse_ip};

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
    /// Whether its Ready condition is Unknown, as when its kubelet has stopped reporting.
    pub unreachable: bool,
    /// Whether its kubelet says that it is shutting down.
    pub shutting_down: bool,
    /// The keys of its taints.
    pub taints: Vec<Name>,
    /// All its IP addresses.
    pub addresses: Vec<IpAddr>,
    /// Its internal address, if that can be probed.
    pub address: Option<IpAddr>,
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

    /// The keys of the taints that say that a Node is off.
    const DEAD_TAINTS: [&str; 2] =
        ["node.kubernetes.io/out-of-service", "node.cloudprovider.kubernetes.io/shutdown"];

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

    /// Takes the type, status and message of each of `status.conditions`.
    #[doc(hidden)]
    pub fn set_conditions<'a>(&mut self, all: impl IntoIterator<Item = (&'a str, &'a str, &'a str)>) {
        let (_, status, message) = all.into_iter().find(|(kind, ..)| *kind == "Ready").unwrap_or_default();
        self.ready = status == "True";
        self.unreachable = status == "Unknown";
        self.shutting_down = status == "False" && message.contains("node is shutting down");
    }

    /// Sets `addresses` and `address` from the type and the text of each of `status.addresses`, and the label `type`.
    #[doc(hidden)]
    pub fn set_addresses<'a>(
        &mut self,
        all: impl IntoIterator<Item = (&'a str, &'a str)>,
        type_label: Option<&str>,
    ) {
        // A Node names its own address, and must not be able to point us at ourselves or at a metadata service.
        let is_remote = |ip: &IpAddr| {
            let is_link_local = match ip {
                IpAddr::V4(ip) => ip.is_link_local(),
                IpAddr::V6(ip) => ip.is_unicast_link_local(),
            };
            !(is_link_local || ip.is_loopback() || ip.is_unspecified() || ip.is_multicast())
        };
        let all = Vec::from_iter(all.into_iter().filter_map(|(kind, text)| Some((kind, parse_ip(text)?))));
        self.addresses = all.iter().map(|(_, ip)| *ip).collect();
        let internal =
            all.iter().filter(|(kind, _)| *kind == "InternalIP" && type_label != Some("virtual-kubelet"));
        self.address = internal.map(|(_, ip)| *ip).find(is_remote);
    }

    /// Sets `millicores` from a Kubernetes quantity such as `4` or `3920m`.
    #[doc(hidden)]
    pub fn set_cpu(&mut self, quantity: &str) {
        self.millicores = quantity::millis(quantity).unwrap_or(0);
    }

    /// Sets `taints` and `drain` from the key and the value of each of `spec.taints`.
    #[doc(hidden)]
    pub fn set_taints<'a>(&mut self, all: impl IntoIterator<Item = (&'a str, &'a str)>) {
        (self.taints, self.drain) = (Vec::new(), None);
        for (key, value) in all {
            self.taints.push(key.into());
            if key == Self::DRAIN_TAINT {
                let drain = if value.eq_ignore_ascii_case("zone") { Drain::Zone } else { Drain::Node };
                self.drain = self.drain.max(Some(drain));
            }
        }
    }

    /// Whether Kubernetes has given it up.
    pub fn is_dead(&self) -> bool {
        self.unreachable || self.taints.iter().any(|key| Self::DEAD_TAINTS.contains(&key.as_str()))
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
