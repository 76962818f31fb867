use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use endpointslice_core::cluster::{Node, Pod, Service};
use endpointslice_core::reconciler::{Config, Kind, Notice, Object, Reconciler, ServiceRef};
use endpointslice_core::{Endpoint, Name, Slice, Write};

use super::details::{PodDetails, WriteFailure};
use crate::program::connect::Session;
use crate::program::endpoints_object::is_mirror;
use crate::program::inspect::terminal::count;
use crate::program::selector_readers::Reader;

/// How many namespaces to read from a live cluster.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    One,
    All,
}

type Preview = (Vec<(ServiceRef, Vec<Write>)>, Vec<Notice>);

/// Each list is sorted by namespace and name.
#[derive(Default)]
pub struct Snapshot {
    pub pods: Vec<Pod>,
    pub services: Vec<Service>,
    pub slices: Vec<Slice>,
    pub nodes: BTreeMap<Name, Node>,
    /// From files, or for `explain` alone. By namespace and name.
    pub pod_details: BTreeMap<(Name, Name), PodDetails>,
    /// The same, for Pods outside the namespace that was asked for.
    pub pods_elsewhere: Vec<Pod>,
    pub write_failures: Vec<WriteFailure>,
    /// For `explain` on a live cluster. By the Service's namespace and name.
    pub selector_readers: BTreeMap<(Name, Name), Vec<Reader>>,
    /// `None` for files.
    pub session: Option<Arc<Session>>,
    /// The Nodes are stand-ins.
    pub nodes_unknown: bool,
    /// The files hold none.
    pub slices_unknown: bool,
    /// What could not be checked.
    pub notes: Vec<String>,
    /// Where we looked, for messages.
    pub(super) place: String,
}

impl Snapshot {
    /// Sorts the objects. Of those with one name, the last counts, so a manifest can be tried on top of a dump.
    pub(super) fn sort(&mut self) {
        keep_last_of_each(&mut self.pods, |pod| (pod.namespace.clone(), pod.name.clone()));
        keep_last_of_each(&mut self.services, |service| (service.namespace.clone(), service.name.clone()));
        keep_last_of_each(&mut self.slices, |slice| (slice.namespace.clone(), slice.name.clone()));
    }

    pub(super) fn add(&mut self, object: Object) {
        match object {
            Object::Pod(pod) => self.pods.push(pod),
            Object::Service(service) => self.services.push(service),
            Object::Slice(slice) => self.slices.push(slice),
            Object::Node(node) => drop(self.nodes.insert(node.name.clone(), node)),
        }
    }

    /// Without Nodes every Pod would be left out, and every published zone would count as wrong.
    pub(super) fn stand_in_for_nodes(&mut self, cause: &str) {
        for name in self.pods.iter().flat_map(|pod| &pod.node) {
            self.nodes.insert(name.clone(), Node::new(name));
        }
        for endpoint in self.slices.iter().flat_map(|slice| &slice.endpoints) {
            if let Some(node) = endpoint.node().and_then(|name| self.nodes.get_mut(name)) {
                node.zone = node.zone.take().or_else(|| endpoint.zone().cloned());
            }
        }
        self.nodes_unknown = true;
        self.notes.push(format!(
            "{cause}, so this goes without zones, apart from those that the slices already show. Not checked: that each Pod's Node exists and is ready, its zone, and hints under topology-mode Auto"
        ));
    }

    pub fn no_such(&self, kind: &str, name: &str) -> String {
        format!("there is no {kind} {name:?} in {}", self.place)
    }

    pub fn pods_in(&self, namespace: &Name) -> &[Pod] {
        let start = self.pods.partition_point(|pod| pod.namespace < *namespace);
        &self.pods[start..self.pods.partition_point(|pod| pod.namespace <= *namespace)]
    }

    /// The slices that carry the Service's name, whoever manages them.
    pub fn slices_of<'a>(&'a self, service: &'a Service) -> impl Iterator<Item = &'a Slice> {
        self.slices.iter().filter(|slice| is_slice_of(slice, service))
    }

    /// The mirrors of an annotated Service's leftover Endpoints object.
    pub fn leftovers<'a>(&'a self, service: &'a Service) -> impl Iterator<Item = String> + 'a {
        let mirrors = self.slices_of(service).filter(|slice| is_mirror(slice) && !slice.endpoints.is_empty());
        let is_ours = service.is_annotated() && service.selects_pods();
        is_ours.then_some(mirrors).into_iter().flatten().map(|slice| {
            format!(
                "Slice {} mirrors a leftover Endpoints object, and sends traffic to its {}. The controller ends that if kube-controller-manager wrote the object",
                slice.name,
                count(slice.endpoints.len(), "endpoint")
            )
        })
    }

    pub fn preview(&self, config: &Config) -> anyhow::Result<Preview> {
        let now = Instant::now();
        let mut reconciler = Reconciler::new(config.clone(), now)?;
        let unchecked: Vec<&Service> =
            self.services.iter().filter(|service| service.auto_topology && self.nodes_unknown).collect();
        let slices = self.slices.iter().cloned().map(|mut slice| {
            if unchecked.iter().any(|service| is_slice_of(&slice, service)) {
                slice.endpoints = slice.endpoints.into_iter().map(Endpoint::without_hints).collect();
            }
            Object::Slice(slice)
        });
        for &kind in Kind::ALL.iter() {
            reconciler.handle_list_start(kind);
        }
        (self.nodes.values().cloned().map(Object::Node))
            .chain(self.services.iter().cloned().map(Object::Service))
            .chain(self.pods.iter().cloned().map(Object::Pod))
            .chain(slices)
            .for_each(|object| reconciler.handle_put(now, object));
        for &kind in Kind::ALL.iter() {
            reconciler.handle_list_end(now, kind, 0);
        }
        Ok((reconciler.preview(now), std::iter::from_fn(|| reconciler.poll_notice()).collect()))
    }
}

fn is_slice_of(slice: &Slice, service: &Service) -> bool {
    slice.namespace == service.namespace && slice.labels.get(Slice::SERVICE_NAME_LABEL) == Some(&service.name)
}

fn keep_last_of_each<T>(objects: &mut Vec<T>, key: impl Fn(&T) -> (Name, Name)) {
    let by_key: BTreeMap<_, _> = objects.drain(..).map(|object| (key(&object), object)).collect();
    objects.extend(by_key.into_values());
}

/// A Service's name, also when given as kubectl would take it: `svc/web`.
pub fn service_name(argument: &str) -> &str {
    ["svc/", "service/", "services/"]
        .iter()
        .find_map(|prefix| argument.strip_prefix(prefix))
        .unwrap_or(argument)
}
