//! Files each Pod, Service and Node, and says what follows for each Service.

use super::change::{Change, Selected};
use super::clients::ClientSelectors;
use super::ids::{GroupId, PodId, Selecting};
use super::label_index::LabelIndex;
use super::label_values::LabelValues;
use super::nodes::Nodes;
use super::services::{ServiceRecord, Services};
use super::store::{PodRecord, PodStore};
use crate::cluster::{Clients, ClientsId, Node, Place, Pod, Selector, Service, ServiceId};
use crate::collections::{List, SortedSet};
use crate::model::{Cause, Conditions, Endpoint, Interner, Labels, Name};

/// Whether the time of a Pod's last readiness change is new to a Service.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Transition {
    New,
    Known,
}

#[derive(Default)]
struct Lists {
    pods: List,
    services: List,
    nodes: List,
}

/// After each input, [take the changes](Self::take_changes).
#[derive(Default)]
pub(crate) struct Selection {
    lists: Lists,
    pods: PodStore,
    services: Services,
    nodes: Nodes,
    labels: LabelIndex,
    clients: ClientSelectors,
    changes: Vec<Change>,
}

fn is_same_backend(a: &Pod, b: &Pod) -> bool {
    (a.ipv4, a.ipv6, &a.hostname, &a.subdomain) == (b.ipv4, b.ipv6, &b.hostname, &b.subdomain)
}

impl Selection {
    pub(crate) fn take_changes(&mut self) -> Vec<Change> {
        std::mem::take(&mut self.changes)
    }

    // Lists

    pub(crate) fn start_pod_list(&mut self) {
        self.lists.pods.start();
    }

    pub(crate) fn start_service_list(&mut self) {
        self.lists.services.start();
    }

    pub(crate) fn start_node_list(&mut self) {
        self.lists.nodes.start();
    }

    pub(crate) fn end_pod_list(&mut self, interner: &mut Interner) {
        if self.lists.pods.end() {
            for id in self.pods.records.ids() {
                if self.pods.records[id].seen != self.lists.pods.generation() {
                    self.remove_pod(id, interner);
                }
            }
        }
    }

    /// Returns the Services that the list did not bring, for the caller to remove.
    pub(crate) fn end_service_list(&mut self) -> Vec<ServiceId> {
        if !self.lists.services.end() {
            return Vec::new();
        }
        let missed =
            self.services.records.iter().filter(|(_, it)| it.seen != self.lists.services.generation());
        missed.map(|(id, _)| id).collect()
    }

    /// The same for Nodes.
    pub(crate) fn end_node_list(&mut self) -> Vec<Name> {
        if self.lists.nodes.end() { self.nodes.missed_by(self.lists.nodes.generation()) } else { Vec::new() }
    }

    pub(crate) fn roll_back(&mut self) {
        let Lists { pods, services, nodes } = &mut self.lists;
        [pods, services, nodes].into_iter().for_each(List::roll_back);
    }

    pub(crate) fn is_complete(&self) -> bool {
        [self.lists.pods, self.lists.services, self.lists.nodes].iter().all(List::is_complete)
    }

    // Pods

    fn pod(&self, id: PodId) -> Pod {
        self.pods.records[id].unpack(&self.labels.groups)
    }

    fn group_for(
        &mut self,
        namespace: &Name,
        labels: &Labels,
        interner: &mut Interner,
    ) -> (GroupId, LabelValues) {
        let selects = |selecting: Selecting| match selecting {
            Selecting::Service(id) => self.services.records[id].service.matches(labels),
            Selecting::Clients(id) => self.clients.get(id).selector.matches(labels),
        };
        let group = self.labels.group(namespace, labels, interner, selects);
        (group, LabelValues::pack(labels, &self.labels.groups[group].labels, interner))
    }

    pub(crate) fn put_pod(&mut self, mut pod: Pod, interner: &mut Interner) {
        let seen = self.lists.pods.generation();
        let known = self.pods.find(&pod.namespace, &pod.name).map(|id| (id, self.pod(id)));
        let mut same_labels = None;
        if let Some((id, old)) = &known {
            let record = &mut self.pods.records[*id];
            record.seen = seen;
            if record.has_labels(&pod.labels, &self.labels.groups) {
                pod.labels = old.labels.clone();
                if *old == pod {
                    return;
                }
                same_labels = Some((record.group, record.values.clone()));
            }
            pod.name = old.name.clone();
        }
        interner.share(&mut pod.namespace);
        for name in pod.node.iter_mut().chain(&mut pod.subdomain) {
            interner.share(name);
        }
        interner.share_ports(&mut pod.ports);
        let (group, values) =
            same_labels.unwrap_or_else(|| self.group_for(&pod.namespace, &pod.labels, interner));
        let services = self.labels.groups[group].services();
        let record = PodRecord::new(pod.clone(), (group, values), seen);
        // The Services that already know of its last readiness change.
        let mut informed = SortedSet::default();
        if let Some((id, old)) = known {
            let old_group = std::mem::replace(&mut self.pods.records[id], record).group;
            let former = self.labels.groups[old_group].services();
            for &service in former.iter() {
                let is_same = is_same_backend(&old, &pod);
                if !is_same || services.binary_search(&service).is_err() {
                    let still_serves = is_same && pod.ready && !pod.finished;
                    let cause = if still_serves { Cause::Ordinary } else { Cause::Failure };
                    self.withdraw(&old, service, cause);
                }
            }
            if old_group != group || old.node != pod.node || Clients::counts(&old) != Clients::counts(&pod) {
                self.count_as_client(&old, old_group, -1);
                self.count_as_client(&pod, group, 1);
            }
            if old_group != group {
                self.labels.groups[group].pods.insert(id);
                self.labels.remove_pod(old_group, id);
            }
            self.nodes.move_pod(id, old.node.as_ref(), pod.node.as_ref());
            interner.note_dropped();
            if old.ready_changed == pod.ready_changed {
                informed = former;
            }
        } else {
            let id = self.pods.insert(record);
            self.labels.groups[group].pods.insert(id);
            self.nodes.move_pod(id, None, pod.node.as_ref());
            self.count_as_client(&pod, group, 1);
        }
        for &service in services.iter() {
            let transition = informed.binary_search(&service).map_or(Transition::New, |_| Transition::Known);
            self.select(&pod, service, transition);
        }
    }

    pub(crate) fn delete_pod(&mut self, pod: &Pod, interner: &mut Interner) {
        if let Some(id) = self.pods.find(&pod.namespace, &pod.name) {
            self.remove_pod(id, interner);
        }
    }

    fn remove_pod(&mut self, id: PodId, interner: &mut Interner) {
        let pod = self.pod(id);
        let group = self.pods.remove(id).group;
        for &service in self.labels.groups[group].services().iter() {
            self.withdraw(&pod, service, Cause::Failure);
        }
        self.count_as_client(&pod, group, -1);
        self.labels.remove_pod(group, id);
        self.nodes.move_pod(id, pod.node.as_ref(), None);
        interner.note_dropped();
    }

    /// The zone towards whose demand a Pod counts, where it is a client.
    fn client_zone(&self, pod: &Pod) -> Option<Name> {
        if Clients::counts(pod) { self.nodes.get(pod.node.as_ref()?)?.zone.clone() } else { None }
    }

    fn count_as_client(&mut self, pod: &Pod, group: GroupId, sign: isize) {
        for clients in self.labels.groups[group].clients() {
            if let Some(zone) = self.client_zone(pod) {
                self.changes.push(Change::Client { clients, zone, sign });
            }
        }
    }

    fn withdraw(&mut self, pod: &Pod, id: ServiceId, cause: Cause) {
        self.changes.push(Change::Selected(Selected::withdrawn(id, self.service(id), pod, cause)));
    }

    fn select(&mut self, pod: &Pod, id: ServiceId, transition: Transition) {
        let trigger = if transition == Transition::New { pod.ready_changed } else { None };
        self.changes.push(Change::Selected(Selected { trigger, ..self.selected(pod, id) }));
    }

    fn selected(&self, pod: &Pod, id: ServiceId) -> Selected {
        Selected::of(id, self.service(id), pod, pod.node.as_ref().and_then(|name| self.nodes.get(name)))
    }

    // Services

    /// Notes that a Service has come again as it was. Returns whether that was from the watch, and not from a list.
    pub(crate) fn note_seen(&mut self, id: ServiceId) -> bool {
        let seen = self.lists.services.generation();
        std::mem::replace(&mut self.services.records[id].seen, seen) == seen
    }

    /// Its Pods are followed only if it `selects`. `old` is the version whose Pods were followed until now.
    pub(crate) fn add_service(
        &mut self,
        service: Service,
        selects: bool,
        old: Option<&Service>,
        interner: &mut Interner,
    ) -> ServiceId {
        let namespace = service.namespace.clone();
        let id =
            self.services.insert(ServiceRecord { service, selects, seen: self.lists.services.generation() });
        let record = &self.services.records[id];
        let Some(selector) = record.selector() else { return id };
        if let Some(clients) = record.clients().and_then(|clients| self.clients.add(clients)) {
            self.add_clients(clients, interner);
        }
        for pod in self.add_selector(Selecting::Service(id), &namespace, &selector, interner) {
            let pod = self.pod(pod);
            let is_known = old.is_none_or(|old| old.matches(&pod.labels));
            self.select(&pod, id, if is_known { Transition::Known } else { Transition::New });
        }
        id
    }

    fn add_clients(&mut self, clients: ClientsId, interner: &mut Interner) {
        let Clients { namespace, selector } = self.clients.get(clients).clone();
        for pod in self.add_selector(Selecting::Clients(clients), &namespace, &selector, interner) {
            if let Some(zone) = self.client_zone(&self.pod(pod)) {
                self.changes.push(Change::Client { clients, zone, sign: 1 });
            }
        }
    }

    /// Files a selector in the index, and returns the Pods that it matches.
    fn add_selector(
        &mut self,
        selecting: Selecting,
        namespace: &Name,
        selector: &Selector,
        interner: &mut Interner,
    ) -> Vec<PodId> {
        for former in self.labels.name_keys(namespace, selector) {
            for &pod in former.pods.iter() {
                let labels = self.pods.records[pod].values.unpack(&former.labels).collect();
                let (group, values) = self.group_for(namespace, &labels, interner);
                self.pods.records[pod].group = group;
                self.pods.records[pod].values = values;
                self.labels.groups[group].pods.insert(pod);
                interner.note_dropped();
            }
        }
        self.labels.add_selector(selecting, namespace, selector)
    }

    pub(crate) fn remove_service(&mut self, id: ServiceId) -> Service {
        let record = self.services.remove(id);
        if let Some(selector) = record.selector() {
            self.labels.remove_selector(Selecting::Service(id), &record.service.namespace, &selector);
        }
        if let Some(clients) = record.clients()
            && let Some(id) = self.clients.remove(clients)
        {
            self.labels.remove_selector(Selecting::Clients(id), &clients.namespace, &clients.selector);
        }
        record.service
    }

    // Nodes

    /// Sets or deletes a Node, and returns it as it was.
    pub(crate) fn set_node(&mut self, name: &Name, node: Option<Node>) -> Option<Node> {
        let keeps_zone = self.nodes.get(name).map(|old| &old.zone) == node.as_ref().map(|new| &new.zone);
        let moving = if keeps_zone { Vec::new() } else { self.nodes.pods_on(name).to_vec() };
        for &pod in &moving {
            self.count_as_client(&self.pod(pod), self.pods.records[pod].group, -1);
        }
        let old = self.nodes.set(name, node, self.lists.nodes.generation());
        for &id in &moving {
            let (pod, group) = (self.pod(id), self.pods.records[id].group);
            self.count_as_client(&pod, group, 1);
            for &service in self.labels.groups[group].services().iter() {
                self.select(&pod, service, Transition::Known);
            }
        }
        old
    }

    // Questions

    pub(crate) fn find_service(&self, namespace: &Name, name: &Name) -> Option<ServiceId> {
        self.services.find(namespace, name)
    }

    pub(crate) fn service(&self, id: ServiceId) -> &Service {
        &self.services.records[id].service
    }

    pub(crate) fn services(&self) -> impl Iterator<Item = ServiceId> {
        self.services.records.iter().map(|(id, _)| id)
    }

    pub(crate) fn clients_of(&self, id: ServiceId) -> Option<ClientsId> {
        self.clients.find(self.services.records[id].clients()?)
    }

    pub(crate) fn pods_of(&self, id: ServiceId) -> impl Iterator<Item = Pod> {
        let record = &self.services.records[id];
        let pods = record.selector().map(|it| self.labels.pods_selected_by(&record.service.namespace, &it));
        pods.into_iter().flatten().map(|pod| self.pod(pod))
    }

    /// An endpoint that a Service's slices list, with its Pod's conditions. `None` if the Pod has gone.
    pub(crate) fn as_its_pod_is(&self, id: ServiceId, listed: &Endpoint) -> Option<Endpoint> {
        let Some(target) = listed.target().filter(|target| target.kind == Name::POD) else {
            return Some(listed.clone());
        };
        let service = self.service(id);
        let pod = self.pod(self.pods.find(&service.namespace, &target.name)?);
        let node = pod.node.as_ref().and_then(|name| self.nodes.get(name));
        let (current, _) = pod.endpoint(service, node, listed.address().address_type()).ok()?;
        let is_same = current.address() == listed.address() && pod.uid == target.uid;
        let listed = if current.is_ready() { listed.clone() } else { listed.clone().without_hints() };
        is_same.then(|| listed.with_conditions(current.conditions()))
    }

    /// Those that an endpoint's Pod calls for, unless the Pod has gone.
    pub(crate) fn conditions_of(&self, namespace: &Name, endpoint: &Endpoint) -> Option<Conditions> {
        let target = endpoint.target()?;
        let pod = self.pod(self.pods.find(namespace, &target.name)?);
        (pod.uid == target.uid && !pod.finished).then(|| pod.conditions())
    }

    pub(crate) fn node(&self, name: &Name) -> Option<&Node> {
        self.nodes.get(name)
    }

    pub(crate) fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.nodes.iter()
    }

    /// The Services with a Pod in one of these places, each as often as it has one.
    pub(crate) fn services_in(&self, places: &[Place]) -> Vec<ServiceId> {
        let mut pods: Vec<PodId> = places.iter().flat_map(|place| self.nodes.pods_in(place)).collect();
        pods.sort();
        pods.iter()
            .flat_map(|&pod| self.labels.groups[self.pods.records[pod].group].services().to_vec())
            .collect()
    }

    pub(crate) fn has_no_pods(&self) -> bool {
        self.pods.is_empty()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.pods.is_empty()
            && self.services.is_empty()
            && self.nodes.is_empty()
            && self.labels.is_empty()
            && self.clients.is_empty()
    }
}
