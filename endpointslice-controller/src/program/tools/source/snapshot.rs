use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use endpointslice_core::cluster::{Node, Pod, Selector, Service};
use endpointslice_core::reconciler::Object;
use endpointslice_core::{Endpoint, Name, Slice, Verb, Write};

use super::details::Details;
use super::installation::Installation;
use super::pod_index::PodIndex;
use crate::program::connect::Session;
use crate::program::formats::endpoints_object::is_mirror;
use crate::program::tools::terminal::count;

/// A namespace and a name.
pub type Key = (Name, Name);
/// By Service.
pub type Writes = BTreeMap<Key, Vec<Write>>;

pub fn key_of(service: &Service) -> Key {
    (service.namespace.clone(), service.name.clone())
}

pub fn writes_of<'a>(service: &Service, writes: &'a Writes) -> &'a [Write] {
    writes.get(&key_of(service)).map_or(&[], Vec::as_slice)
}

/// Pods and Services are sorted by namespace and name, and slices by namespace and Service.
#[derive(Default)]
pub struct Snapshot {
    /// Those of other namespaces than the one asked for too, as far as they are known.
    pub pods: Vec<Pod>,
    pub services: Vec<Service>,
    pub slices: Vec<Slice>,
    pub nodes: BTreeMap<Name, Node>,
    /// From files, or for `explain` alone.
    pub details: Details,
    /// The namespace that was asked for, if one was.
    pub namespace: Option<Name>,
    /// `None` for files.
    pub session: Option<Arc<Session>>,
    /// The Nodes are stand-ins.
    pub nodes_unknown: bool,
    /// The files hold none.
    pub slices_unknown: bool,
    pub installation: Installation,
    /// The Services that have lost their selector annotation, by the sign of their Endpoints objects.
    pub lost: BTreeSet<Key>,
    /// What could not be checked.
    pub notes: Vec<String>,
    /// The namespaces of clients whose Pods are not known.
    unread: BTreeSet<Name>,
    pod_index: OnceCell<PodIndex>,
}

impl Snapshot {
    /// Sorts the objects. Of those with one name, the last counts, so a manifest can be tried on top of a dump.
    pub fn sort(&mut self) {
        keep_last_of_each(&mut self.pods, |pod| (&pod.namespace, &pod.name));
        keep_last_of_each(&mut self.services, |service| (&service.namespace, &service.name));
        keep_last_of_each(&mut self.slices, |slice| (&slice.namespace, &slice.name));
        self.slices.sort_by(|a, b| service_of(a).cmp(&service_of(b)));
        self.pod_index.take();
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
        let names = self.pods.iter().flat_map(|pod| &pod.node);
        let mut nodes: BTreeMap<Name, Node> = names.map(|name| (name.clone(), Node::new(name))).collect();
        for slice in &self.slices {
            for endpoint in &slice.endpoints {
                let Some(node) = endpoint.node().and_then(|name| nodes.get_mut(name)) else { continue };
                node.zone = node.zone.take().or_else(|| endpoint.zone().cloned());
            }
        }
        self.nodes = nodes;
        self.nodes_unknown = true;
        self.notes.push(format!(
            "{cause}, so this goes without zones, apart from those that the slices already show. Not checked: that each Pod's Node exists and is ready, its zone, drains, and hints under topology-mode Auto or a bound"
        ));
    }

    pub(super) fn client_namespaces(&self) -> BTreeSet<Name> {
        self.services.iter().filter_map(Service::clients).map(|clients| clients.namespace.clone()).collect()
    }

    pub(super) fn do_without_clients(&mut self, namespace: Name, cause: &str) {
        self.notes.push(format!(
            "namespace {namespace} has clients, but {cause}. Not checked: the hints that follow them"
        ));
        self.unread.insert(namespace);
    }

    /// Whether all is known that a Service's hints depend on.
    pub fn knows_demand_of(&self, service: &Service) -> bool {
        !self.nodes_unknown
            && service.clients().is_none_or(|clients| !self.unread.contains(&clients.namespace))
    }

    /// Whether a manifest changes the Service, so that it is judged by the slices that would follow.
    pub fn is_foreseen(&self, namespace: &Name, name: &Name) -> bool {
        self.details.services.get(&(namespace.clone(), name.clone())).is_some_and(|it| it.is_foreseen)
    }

    /// Where we looked, for messages.
    pub(super) fn place(&self) -> String {
        match (&self.namespace, &self.session) {
            (None, Some(_)) => "the cluster".into(),
            (None, None) => "the files".into(),
            (Some(namespace), Some(_)) => format!("namespace {namespace:?}"),
            (Some(namespace), None) => format!("namespace {namespace:?} of the files"),
        }
    }

    pub fn no_such(&self, kind: &str, name: &str) -> String {
        format!("there is no {kind} {name:?} in {}", self.place())
    }

    fn places_in(&self, namespace: Option<&Name>) -> Range<usize> {
        let Some(namespace) = namespace else { return 0..self.pods.len() };
        self.pods.partition_point(|pod| pod.namespace < *namespace)
            ..self.pods.partition_point(|pod| pod.namespace <= *namespace)
    }

    /// Those of one namespace, or all.
    pub fn pods_in(&self, namespace: Option<&Name>) -> &[Pod] {
        &self.pods[self.places_in(namespace)]
    }

    pub fn pods_matching(&self, namespace: Option<&Name>, selector: &Selector) -> Vec<&Pod> {
        let index = self.pod_index.get_or_init(|| PodIndex::new(&self.pods));
        let candidates =
            index.candidates(selector, self.places_in(namespace)).into_iter().map(|at| &self.pods[at]);
        candidates.filter(|pod| selector.matches(&pod.labels)).collect()
    }

    pub fn pods_of(&self, service: &Service) -> Vec<&Pod> {
        match service.effective_selector() {
            Some(selector) if service.selects_pods() => {
                self.pods_matching(Some(&service.namespace), &selector)
            }
            _ => Vec::new(),
        }
    }

    pub fn pod(&self, namespace: &Name, name: &Name) -> Option<&Pod> {
        let found = self.pods.binary_search_by_key(&(namespace, name), |pod| (&pod.namespace, &pod.name));
        found.ok().map(|at| &self.pods[at])
    }

    /// The Pod that an endpoint names, if that exists.
    pub fn pod_behind(&self, slice: &Slice, endpoint: &Endpoint) -> Option<&Pod> {
        let target = endpoint.target().filter(|target| target.kind == "Pod")?;
        self.pod(target.namespace.as_ref().unwrap_or(&slice.namespace), &target.name)
    }

    pub fn node_of(&self, pod: &Pod) -> Option<&Node> {
        self.nodes.get(pod.node.as_ref()?)
    }

    /// The slices that carry the Service's name, whoever manages them.
    pub fn slices_of(&self, service: &Service) -> &[Slice] {
        let own = (&service.namespace, Some(&service.name));
        let start = self.slices.partition_point(|slice| service_of(slice) < own);
        &self.slices[start..self.slices.partition_point(|slice| service_of(slice) <= own)]
    }

    /// The same, once its part of `writes` has been made.
    pub fn slices_after(&self, service: &Service, writes: &Writes) -> Vec<Slice> {
        let mut slices: BTreeMap<&Name, &Slice> =
            self.slices_of(service).iter().map(|it| (&it.name, it)).collect();
        for Write { verb, slice, .. } in writes_of(service, writes) {
            match verb {
                Verb::Delete => slices.remove(&slice.name),
                Verb::Create | Verb::Update => slices.insert(&slice.name, slice),
            };
        }
        slices.into_values().cloned().collect()
    }

    /// The mirrors of an annotated Service's leftover Endpoints object.
    pub fn leftovers<'a>(&'a self, service: &'a Service) -> impl Iterator<Item = String> + 'a {
        let slices =
            if service.is_annotated() && service.selects_pods() { self.slices_of(service) } else { &[] };
        slices.iter().filter(|slice| is_mirror(slice) && !slice.endpoints.is_empty()).map(|slice| {
            format!(
                "Slice {} mirrors a leftover Endpoints object, and sends traffic to its {}. The controller ends that if kube-controller-manager wrote the object",
                slice.name,
                count(slice.endpoints.len(), "endpoint")
            )
        })
    }
}

fn service_of(slice: &Slice) -> (&Name, Option<&Name>) {
    (&slice.namespace, slice.labels.get(Slice::SERVICE_NAME_LABEL))
}

fn keep_last_of_each<T>(objects: &mut Vec<T>, key: fn(&T) -> (&Name, &Name)) {
    objects.reverse();
    objects.sort_by(|a, b| key(a).cmp(&key(b)));
    objects.dedup_by(|a, b| key(a) == key(b));
}
