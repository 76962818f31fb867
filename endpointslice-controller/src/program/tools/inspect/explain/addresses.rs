//! Whether each address that gets traffic belongs to what its endpoint says, and to nothing else in the cluster.

use std::collections::{BTreeMap, HashMap};

use endpointslice_core::cluster::Pod;
use endpointslice_core::{Address, Name};

use super::case::{Case, addresses};
use super::cause::{Cause, PodNote, Reason};
use crate::program::tools::inspect::proxy::Backend;
use crate::program::tools::source::{Key, Snapshot};

#[derive(Clone, Copy)]
enum Holder<'a> {
    /// One that is not on its Node's network.
    Pod(&'a Pod),
    Node(&'a Name),
    Service(&'a Key),
}

pub struct Holders<'a>(HashMap<Address, Vec<Holder<'a>>>);

impl<'a> Holders<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        let mut all = HashMap::<Address, Vec<Holder<'a>>>::with_capacity(snapshot.pods.len());
        // More would only repeat the finding, at a quadratic cost.
        let mut add = |address: Address, holder: Holder<'a>| {
            let holders = all.entry(address).or_default();
            holders.extend((holders.len() < 3).then_some(holder));
        };
        for node in snapshot.nodes.values() {
            node.addresses.iter().for_each(|&ip| add(ip.into(), Holder::Node(&node.name)));
        }
        // A Pod that has stopped goes on showing an address that it has given back.
        for pod in snapshot.pods.iter().filter(|pod| !pod.finished && (pod.ready || !pod.deleting)) {
            let is_its_nodes = |address: &Address| {
                snapshot
                    .node_of(pod)
                    .is_some_and(|node| node.addresses.iter().any(|&ip| *address == ip.into()))
            };
            if !snapshot
                .details
                .pods
                .get(&(pod.namespace.clone(), pod.name.clone()))
                .is_some_and(|it| it.host_network)
            {
                addresses(pod)
                    .filter(|it| !is_its_nodes(it))
                    .for_each(|address| add(address, Holder::Pod(pod)));
            }
        }
        for (key, details) in &snapshot.details.services {
            details.cluster_ips.iter().for_each(|ip| add(ip.into(), Holder::Service(key)));
        }
        Self(all)
    }

    /// What else has a backend's address. One that names nothing may be any Pod or Node.
    fn other(&self, snapshot: &Snapshot, Backend { endpoint, slice, .. }: Backend<'_>) -> Option<String> {
        let own = snapshot.pod_behind(slice, endpoint);
        let named_node = endpoint.target().filter(|target| target.kind == "Node").map(|target| &target.name);
        let node = named_node.or(own.and_then(|pod| pod.node.as_ref())).or(endpoint.node());
        let is_elsewhere = |name: Option<&Name>| node.is_some() && node != name;
        self.0.get(endpoint.address())?.iter().find_map(|&holder| match holder {
            Holder::Pod(pod) => {
                let is_other = own.map_or(named_node.is_some() || is_elsewhere(pod.node.as_ref()), |own| {
                    !std::ptr::eq(own, pod)
                });
                is_other.then(|| format!("Pod {}/{}", pod.namespace, pod.name))
            }
            Holder::Node(name) => is_elsewhere(Some(name)).then(|| format!("Node {name}")),
            Holder::Service((namespace, name)) => {
                Some(format!("Service {namespace}/{name}, and no proxy forwards twice"))
            }
        })
    }

    pub fn cause(&self, case: &Case<'_>) -> Option<Cause> {
        let mut notes = BTreeMap::new();
        for backend in case.backends().filter(|backend| backend.endpoint.is_ready()) {
            // A dead one has a cause of its own.
            if let Some(other) = self.other(case.snapshot, backend).filter(|_| !case.is_dead(backend)) {
                let address = backend.endpoint.address();
                let name = backend
                    .endpoint
                    .target()
                    .map_or_else(|| address.to_string(), |target| target.name.to_string());
                notes.insert(address, PodNote::new(name, format!("{address} is the address of {other}")));
            }
        }
        let message = "Traffic goes to addresses that belong to something else in the cluster.";
        let advice = "If two Pods share one, delete one of them and look at the network plugin. Otherwise correct the slice.";
        Cause::problem(Reason::AddressConflict, message, advice).about(notes.into_values().collect())
    }
}
