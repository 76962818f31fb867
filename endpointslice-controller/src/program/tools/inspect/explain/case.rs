//! One Service as all the checks see it.

use endpointslice_core::cluster::{Node, Pod, Service};
use endpointslice_core::reconciler::Diverted;
use endpointslice_core::{Address, Slice};

use crate::program::tools::inspect::proxy::{Backend, Route};
use crate::program::tools::source::details::{PodDetails, ServiceDetails};
use crate::program::tools::source::{Snapshot, key_of};

pub struct Case<'a> {
    pub snapshot: &'a Snapshot,
    pub service: &'a Service,
    /// The Pods that it selects.
    pub pods: &'a [&'a Pod],
    /// Its slices, with any writes that are only a moment away.
    pub slices: &'a [Slice],
    pub routes: &'a [Route<'a>],
    pub diversions: &'a [Diverted],
    /// The files have a manifest of a workload whose Pods it would select.
    pub awaits_pods: bool,
}

impl<'a> Case<'a> {
    pub fn details(&self) -> Option<&'a ServiceDetails> {
        self.snapshot.details.services.get(&key_of(self.service))
    }

    pub fn details_of(&self, pod: &Pod) -> Option<&'a PodDetails> {
        self.snapshot.details.pods.get(&(pod.namespace.clone(), pod.name.clone()))
    }

    /// Each as often as it has routes.
    pub fn backends(&self) -> impl Iterator<Item = Backend<'a>> + use<'a> {
        self.routes.iter().flat_map(|route| &route.backends).copied()
    }

    /// Whether a Pod could answer if it got traffic.
    pub fn can_answer(&self, pod: &Pod) -> bool {
        let is_on_dead_node =
            !self.snapshot.nodes_unknown && self.snapshot.node_of(pod).is_some_and(|node| !node.ready);
        let is_down = self.details_of(pod).is_some_and(|it| it.stopped > 0 && it.running == 0);
        !pod.finished && (pod.ready || (self.service.publish_not_ready && !is_down)) && !is_on_dead_node
    }

    /// Files that hold no Pods were most likely made without them, unless the slices agree that there are none.
    pub fn knows_pods(&self) -> bool {
        let Self { snapshot, service, .. } = self;
        let dumped = snapshot.pods_in(if service.selects_pods() { None } else { Some(&service.namespace) });
        let are_slices_empty =
            !snapshot.slices_unknown && self.slices.iter().all(|it| it.endpoints.is_empty());
        snapshot.session.is_some() || (!self.awaits_pods && (!dumped.is_empty() || are_slices_empty))
    }

    /// Whether a backend names a Pod or a Node that is gone, is elsewhere or cannot answer. Of any other, nothing is known.
    pub fn is_dead(&self, Backend { endpoint, slice, .. }: Backend<'_>) -> bool {
        let nodes = &self.snapshot.nodes;
        if !self.snapshot.nodes_unknown && !nodes.is_empty() {
            let named = endpoint.target().filter(|target| target.kind == "Node").map(|target| &target.name);
            let has_moved = |node: &Node| {
                !node.addresses.is_empty()
                    && !node.addresses.iter().any(|&ip| *endpoint.address() == ip.into())
            };
            if named.is_some_and(|name| nodes.get(name).is_none_or(has_moved))
                || endpoint.node().is_some_and(|name| !nodes.contains_key(name))
            {
                return true;
            }
        }
        let Some(target) = endpoint.target().filter(|target| target.kind == "Pod") else { return false };
        match self.snapshot.pod_behind(slice, endpoint) {
            Some(pod) => !self.can_answer(pod) || !addresses(pod).any(|own| own == *endpoint.address()),
            None => {
                let is_local =
                    target.namespace.as_ref().is_none_or(|namespace| *namespace == slice.namespace);
                is_local && self.knows_pods()
            }
        }
    }
}

pub fn addresses(pod: &Pod) -> impl Iterator<Item = Address> + use<> {
    [pod.ipv4.map(Into::into), pod.ipv6.map(Into::into)].into_iter().flatten()
}
