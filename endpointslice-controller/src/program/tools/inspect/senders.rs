//! Where a Service's traffic comes from, and so where hints lead it.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use endpointslice_core::cluster::{Clients, Node};
use endpointslice_core::zones::{self, Demand, MaxOverload, Traffic};
use endpointslice_core::{Endpoint, Hints, Name, NoHints, Slice, SliceSet};

use crate::program::tools::source::Snapshot;

/// The Nodes that send traffic, each with a weight.
#[derive(Default)]
pub struct Senders {
    /// How many ready client Pods there are. 0 if the weights are the Nodes' CPU.
    pub clients: u64,
    by_node: HashMap<Name, (Name, u64)>,
    by_zone: BTreeMap<Name, u64>,
    /// Nodes without a zone use every endpoint.
    zoneless: u64,
}

impl Senders {
    fn add(&mut self, node: &Node, weight: u64) {
        let Some(zone) = &node.zone else {
            self.zoneless = self.zoneless.saturating_add(weight);
            return;
        };
        let sum = &mut self.by_node.entry(node.name.clone()).or_insert((zone.clone(), 0)).1;
        *sum = sum.saturating_add(weight);
        let sum = self.by_zone.entry(zone.clone()).or_default();
        *sum = sum.saturating_add(weight);
    }

    pub fn demand(&self) -> Demand {
        self.by_zone.iter().map(|(zone, weight)| (zone, *weight)).collect()
    }

    pub fn is_known(&self) -> bool {
        !self.demand().is_zero()
    }

    /// Why a bound would give the endpoints of these slices no hints, if it would not.
    pub fn why_unbounded<'a>(
        &self,
        bound: MaxOverload,
        slices: impl Iterator<Item = &'a Slice>,
    ) -> Option<NoHints> {
        if let Err(why) = zones::assign(&self.demand(), bound, &mut []) {
            return Some(why);
        }
        let slices: Vec<&Slice> =
            slices.filter(|slice| slice.endpoints.iter().any(Endpoint::is_ready)).collect();
        if slices.windows(2).all(|pair| pair[0].ports == pair[1].ports) {
            return None;
        }
        let set = SliceSet::builder("any", "any", "any")
            .hints(Hints::Bounded(self.demand(), bound))
            .build()
            .ok()?;
        let endpoints = slices
            .iter()
            .flat_map(|slice| slice.endpoints.iter().map(|it| (it.clone(), slice.ports.clone())));
        let planned = set.plan(endpoints, []).writes;
        let has_hints =
            planned.iter().flat_map(|write| &write.slice.endpoints).any(|it| !it.for_zones().is_empty());
        (!has_hints).then_some(NoHints::MixedPorts)
    }

    /// As [`Traffic::expect`], but a Node that ready endpoints are hinted for uses those, if all have such a hint.
    pub fn traffic(&self, ready: &[Endpoint]) -> Traffic {
        let mut by_node = BTreeMap::<&Name, Vec<usize>>::new();
        if ready.iter().all(|endpoint| !endpoint.for_nodes().is_empty()) {
            for (at, endpoint) in ready.iter().enumerate() {
                for node in endpoint.for_nodes() {
                    by_node.entry(node).or_default().push(at);
                }
            }
        }
        let total = self.by_zone.values().map(|weight| *weight as f64).sum::<f64>().max(1.0);
        let mut rest = self.by_zone.clone();
        let mut traffic = Traffic { loads: vec![0.0; ready.len()], ..Traffic::default() };
        for (node, used) in by_node {
            let Some((zone, weight)) = self.by_node.get(node) else { continue };
            rest.entry(zone.clone()).and_modify(|sum| *sum = sum.saturating_sub(*weight));
            let part = *weight as f64 / total / used.len() as f64;
            for at in used {
                traffic.loads[at] += part;
                traffic.crossing += if ready[at].zone() == Some(zone) { 0.0 } else { part };
            }
        }
        let scale = rest.values().map(|weight| *weight as f64).sum::<f64>() / total;
        let by_zone = Traffic::expect(&rest.into_iter().collect(), ready);
        traffic.crossing += scale * by_zone.crossing;
        let zoneless = self.zoneless as f64 / (total + self.zoneless as f64);
        for (load, part) in traffic.loads.iter_mut().zip(by_zone.loads) {
            *load = (1.0 - zoneless) * (*load + scale * part) + zoneless / ready.len() as f64;
            traffic.overload = traffic.overload.max(*load * ready.len() as f64 - 1.0);
        }
        traffic
    }
}

/// A cluster's senders, worked out once for each selector of clients.
pub struct AllSenders<'a> {
    snapshot: &'a Snapshot,
    by_cpu: Rc<Senders>,
    by_clients: RefCell<HashMap<Clients, Rc<Senders>>>,
}

impl<'a> AllSenders<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        let mut by_cpu = Senders::default();
        for node in snapshot.nodes.values() {
            by_cpu.add(node, node.counted_millicores());
        }
        Self { snapshot, by_cpu: Rc::new(by_cpu), by_clients: RefCell::default() }
    }

    /// As the controller has it: by the ready client Pods if it names clients, and otherwise by Node CPU.
    pub fn of(&self, clients: Option<&Clients>) -> Rc<Senders> {
        let Some(clients) = clients else { return self.by_cpu.clone() };
        self.by_clients.borrow_mut().entry(clients.clone()).or_insert_with(|| self.count(clients)).clone()
    }

    fn count(&self, clients: &Clients) -> Rc<Senders> {
        let by_zone = self.by_cpu.by_zone.keys().map(|zone| (zone.clone(), 0)).collect();
        let mut senders = Senders { by_zone, ..Senders::default() };
        for pod in self.snapshot.pods_matching(Some(&clients.namespace), &clients.selector) {
            if let Some(node) = self.snapshot.node_of(pod)
                && node.zone.is_some()
                && Clients::counts(pod)
            {
                senders.add(node, 1);
                senders.clients += 1;
            }
        }
        Rc::new(senders)
    }
}
