//! The source that turns Pods, Services and Nodes into sets and their endpoints.

mod damping;
mod drains;
mod ids;
mod label_index;
mod label_values;
mod nodes;
mod services;
mod store;
mod warnings;
mod zone_followers;

use std::collections::BTreeMap;
use std::time::Instant;

use smallvec::SmallVec;

use crate::cluster::{Clients, Node, Pod, Selector, Service, Unpublished};
use crate::collections::SortedSet;
use crate::model::{Endpoint, Interner, Labels, Name, Priority};
use crate::packing::{Cause, Packer};
use crate::publisher::{Checkpoint, Edit, Engine, List, Mode, Progress, SetId, When};
use drains::Drains;
use ids::{GroupId, PodId, Selecting, ServiceId};
use label_index::LabelIndex;
use label_values::LabelValues;
use nodes::Nodes;
pub(crate) use services::Config;
use services::{ServiceRecord, Services};
use store::{PodRecord, PodStore};
pub use warnings::Finding;
use warnings::{Topic, Warnings};
use zone_followers::ZoneFollowers;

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

pub(crate) struct PodSource {
    config: Config,
    lists: Lists,
    pods: PodStore,
    services: Services,
    nodes: Nodes,
    labels: LabelIndex,
    zone_followers: ZoneFollowers,
    drains: Drains,
    /// The Services whose annotation selects their Pods, and when each was last declared.
    annotated: BTreeMap<ServiceId, Checkpoint>,
    warnings: Warnings,
}

fn is_same_backend(a: &Pod, b: &Pod) -> bool {
    (a.ipv4, a.ipv6, &a.hostname, &a.subdomain) == (b.ipv4, b.ipv6, &b.hostname, &b.subdomain)
}

/// Whether an annotated Service wants the Pod as ready in its first family, which is that of its Endpoints object.
fn is_annotated_and_ready(pod: &Pod, service: &Service, packer: &Packer) -> bool {
    let Some(&family) = service.families.first() else { return false };
    service.is_annotated() && pod.bare_endpoint(service, family).is_some_and(|it| packer.wants_ready(&it))
}

impl PodSource {
    pub(crate) fn new(config: Config) -> Self {
        Self {
            config,
            lists: Lists::default(),
            pods: PodStore::default(),
            services: Services::default(),
            nodes: Nodes::default(),
            labels: LabelIndex::default(),
            zone_followers: ZoneFollowers::default(),
            drains: Drains::default(),
            annotated: BTreeMap::new(),
            warnings: Warnings::default(),
        }
    }

    pub(crate) fn start_pod_list(&mut self) {
        self.lists.pods.start();
    }

    pub(crate) fn start_service_list(&mut self) {
        self.lists.services.start();
    }

    pub(crate) fn start_node_list(&mut self) {
        self.lists.nodes.start();
    }

    pub(crate) fn end_pod_list(&mut self, publisher: &mut Engine) {
        if self.lists.pods.end() {
            for id in self.pods.records.ids() {
                if self.pods.records[id].seen != self.lists.pods.generation() {
                    self.remove_pod(id, publisher);
                }
            }
        }
    }

    pub(crate) fn end_service_list(&mut self, publisher: &mut Engine) {
        if self.lists.services.end() {
            for id in self.services.records.ids() {
                if self.services.records[id].seen != self.lists.services.generation() {
                    publisher.undeclare(self.take_service(id).set);
                }
            }
        }
    }

    pub(crate) fn end_node_list(&mut self, publisher: &mut Engine) {
        if self.lists.nodes.end() {
            for name in self.nodes.missed_by(self.lists.nodes.generation()) {
                self.set_node(&name, None, publisher);
            }
        }
    }

    pub(crate) fn roll_back(&mut self) {
        let Lists { pods, services, nodes } = &mut self.lists;
        [pods, services, nodes].into_iter().for_each(List::roll_back);
    }

    pub(crate) fn is_complete(&self) -> bool {
        [self.lists.pods, self.lists.services, self.lists.nodes].iter().all(List::is_complete)
    }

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
            Selecting::Clients(id) => self.zone_followers.clients(id).selector.matches(labels),
        };
        let group = self.labels.group(namespace, labels, interner, selects);
        (group, LabelValues::pack(labels, &self.labels.groups[group].labels, interner))
    }

    pub(crate) fn put_pod(&mut self, mut pod: Pod, publisher: &mut Engine) {
        let seen = self.lists.pods.generation();
        let known = self.pods.find(&pod).map(|id| (id, self.pod(id)));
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
        let interner = publisher.interner();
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
                    self.withdraw(&old, service, cause, publisher);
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
            publisher.interner().note_dropped();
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
            self.publish(&pod, service, transition, When::Delayed, publisher);
        }
    }

    pub(crate) fn delete_pod(&mut self, pod: &Pod, publisher: &mut Engine) {
        if let Some(id) = self.pods.find(pod) {
            self.remove_pod(id, publisher);
        }
    }

    fn remove_pod(&mut self, id: PodId, publisher: &mut Engine) {
        let pod = self.pod(id);
        let group = self.pods.remove(id).group;
        for &service in self.labels.groups[group].services().iter() {
            self.withdraw(&pod, service, Cause::Failure, publisher);
        }
        self.count_as_client(&pod, group, -1);
        self.labels.remove_pod(group, id);
        self.nodes.move_pod(id, pod.node.as_ref(), None);
        publisher.interner().note_dropped();
    }

    /// The zone towards whose demand a Pod counts, where it is a client.
    fn client_zone(&self, pod: &Pod) -> Option<Name> {
        if Clients::counts(pod) { self.nodes.get(pod.node.as_ref()?)?.zone.clone() } else { None }
    }

    fn count_as_client(&mut self, pod: &Pod, group: GroupId, sign: isize) {
        for clients in self.labels.groups[group].clients() {
            if let Some(zone) = self.client_zone(pod) {
                self.zone_followers.count_client(clients, &zone, sign);
            }
        }
    }

    fn withdraw(&mut self, pod: &Pod, id: ServiceId, cause: Cause, publisher: &mut Engine) {
        let ServiceRecord { service, set, .. } = &self.services.records[id];
        let was_ready = is_annotated_and_ready(pod, service, publisher.packer(*set));
        for endpoint in service.families.iter().filter_map(|&family| pod.bare_endpoint(service, family)) {
            let edit = self.drains.pass(
                id,
                Edit::Remove(endpoint, cause),
                false,
                When::Delayed,
                publisher.packer(*set),
            );
            if publisher.apply(*set, [edit], None, When::Delayed) && service.is_annotated() {
                self.warnings.note_endpoints_changed(
                    id,
                    if was_ready { Priority::Withdrawal } else { Priority::Passive },
                );
            }
        }
        self.warnings.set(id, Topic::Pod(pod.name.clone()), None);
    }

    /// Brings a Service's endpoints for one Pod up to date.
    fn publish(
        &mut self,
        pod: &Pod,
        id: ServiceId,
        transition: Transition,
        when: When,
        publisher: &mut Engine,
    ) {
        let trigger =
            if transition == Transition::New && publisher.is_synced() { pod.ready_changed } else { None };
        let &ServiceRecord { ref service, set, .. } = &self.services.records[id];
        let node = pod.node.as_ref().and_then(|name| self.nodes.get(name));
        let mut warning = None;
        let was_ready = is_annotated_and_ready(pod, service, publisher.packer(set));
        let is_on_drained_node =
            service.is_drainable() && node.is_some_and(|node| self.nodes.is_drained(node));
        let mut edits = SmallVec::<[Edit; 2]>::new();
        for &family in &service.families {
            let edit = match pod.endpoint(service, node, family) {
                Ok((endpoint, ports)) => Some(Edit::Put(endpoint, ports, Cause::Ordinary)),
                Err(why) => {
                    if !matches!(why, Unpublished::Finished | Unpublished::NoAddress(_)) {
                        warning = Some(Finding::PodLeftOut(pod.name.clone(), why));
                    }
                    pod.bare_endpoint(service, family).map(|it| Edit::Remove(it, Cause::Failure))
                }
            };
            edits.extend(
                edit.map(|edit| self.drains.pass(id, edit, is_on_drained_node, when, publisher.packer(set))),
            );
        }
        let is_drain = edits.iter().any(|edit| matches!(edit, Edit::Put(.., Cause::Drain)));
        let changed = publisher.apply(set, edits, trigger, when);
        self.warnings.set(id, Topic::Pod(pod.name.clone()), warning);
        if changed && service.is_annotated() {
            let priority = match (was_ready, is_annotated_and_ready(pod, service, publisher.packer(set))) {
                _ if is_drain => Priority::Drain,
                (_, true) => Priority::Addition,
                (true, false) => Priority::Withdrawal,
                (false, false) => Priority::Passive,
            };
            self.warnings.note_endpoints_changed(id, priority);
        }
    }

    pub(crate) fn put_service(&mut self, mut service: Service, publisher: &mut Engine) {
        let seen = self.lists.services.generation();
        let known = self.services.find(&service.namespace, &service.name);
        if let Some(id) = known.filter(|&id| self.services.records[id].service == service) {
            let record = &mut self.services.records[id];
            // From the watch, it has changed in a field that we do not keep.
            if std::mem::replace(&mut record.seen, seen) == seen {
                publisher.note_owner_changed(record.set);
            }
            return;
        }
        let untold = known.map(|id| self.warnings.cancel_all(id)).unwrap_or_default();
        let old = known.map(|id| self.take_service(id));
        let was_ours = old.as_ref().is_some_and(|old| old.is_ours && old.service.uid == service.uid);
        let is_ours = services::is_ours(&service, was_ours, &self.config);
        if !is_ours && service.annotated_selector().is_none() {
            if let Some(old) = old {
                publisher.undeclare(old.set);
            }
            return;
        }
        let mut told = old.as_ref().map(ServiceRecord::warnings).unwrap_or_default();
        told.retain(|warning| !untold.contains(warning));
        services::compact(&mut service, publisher.interner());
        let rules = services::rules(&service, &self.config, self.nodes.zones(), publisher.interner());
        let mode = if is_ours { services::mode(&service, &self.config) } else { Mode::Watching };
        let set = publisher.declare(rules, Labels::default(), mode, service.created);
        let id = self.services.insert(ServiceRecord { service, set, seen, is_ours });
        for (topic, warning) in
            self.services.records[id].warnings().into_iter().filter(|it| !told.contains(it))
        {
            self.warnings.set(id, topic, Some(warning));
        }
        if let Some(selector) = self.services.records[id].selector() {
            self.select(
                id,
                &selector,
                old.filter(ServiceRecord::selects_pods).map(|old| old.service),
                publisher,
            );
        }
    }

    /// Publishes the Pods that a new or changed Service selects.
    fn select(&mut self, id: ServiceId, selector: &Selector, old: Option<Service>, publisher: &mut Engine) {
        let service = &self.services.records[id].service;
        let namespace = service.namespace.clone();
        if service.is_annotated() {
            self.annotated.insert(id, publisher.checkpoint());
            self.warnings.set(id, Topic::Annotation, Some(Finding::SelectsByAnnotation));
        }
        if let Some(clients_id) = self.zone_followers.add_clients(service) {
            let Clients { namespace, selector } = self.zone_followers.clients(clients_id).clone();
            for pod in
                self.add_selector(Selecting::Clients(clients_id), &namespace, &selector, publisher.interner())
            {
                if let Some(zone) = self.client_zone(&self.pod(pod)) {
                    self.zone_followers.count_client(clients_id, &zone, 1);
                }
            }
        }
        let ServiceRecord { service, set, .. } = &self.services.records[id];
        self.zone_followers.add(id, service, self.nodes.zones());
        publisher.set_hints(*set, self.zone_followers.hints(service, self.nodes.zones()));
        for pod in self.add_selector(Selecting::Service(id), &namespace, selector, publisher.interner()) {
            let pod = self.pod(pod);
            let known = old.as_ref().is_none_or(|old| old.matches(&pod.labels));
            let transition = if known { Transition::Known } else { Transition::New };
            self.publish(&pod, id, transition, When::Now, publisher);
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

    /// Its slices are the garbage collector's.
    pub(crate) fn delete_service(&mut self, service: &Service, publisher: &mut Engine) {
        if let Some(id) = self.services.find(&service.namespace, &service.name) {
            publisher.undeclare(self.take_service(id).set);
        }
    }

    fn take_service(&mut self, id: ServiceId) -> ServiceRecord {
        let record = self.services.remove(id);
        if let Some(selector) = record.selector() {
            self.labels.remove_selector(Selecting::Service(id), &record.service.namespace, &selector);
            if let Some((clients_id, clients)) = self.zone_followers.remove(id, &record.service) {
                self.labels.remove_selector(
                    Selecting::Clients(clients_id),
                    &clients.namespace,
                    &clients.selector,
                );
            }
        }
        self.annotated.remove(&id);
        self.drains.forget(id);
        self.warnings.cancel_all(id);
        record
    }

    pub(crate) fn put_node(&mut self, mut node: Node, publisher: &mut Engine) {
        for name in [&mut node.name].into_iter().chain(&mut node.zone) {
            publisher.interner().share(name);
        }
        self.set_node(&node.name.clone(), Some(node), publisher);
    }

    pub(crate) fn set_node(&mut self, name: &Name, node: Option<Node>, publisher: &mut Engine) {
        if self.nodes.get(name) != node.as_ref() {
            publisher.interner().note_dropped();
        }
        let keeps_zone = self.nodes.get(name).map(|old| &old.zone) == node.as_ref().map(|new| &new.zone);
        let moving = if keeps_zone { Vec::new() } else { self.nodes.pods_on(name).to_vec() };
        for &pod in &moving {
            self.count_as_client(&self.pod(pod), self.pods.records[pod].group, -1);
        }
        let affected = self.nodes.set(name, node, self.lists.nodes.generation());
        for &pod in &moving {
            self.count_as_client(&self.pod(pod), self.pods.records[pod].group, 1);
        }
        for pod in affected.by_drains {
            for &service in self.labels.groups[self.pods.records[pod].group].services().iter() {
                self.drains.note_stale(service);
            }
        }
        for pod in affected.moved {
            for &service in self.labels.groups[self.pods.records[pod].group].services().iter() {
                self.publish(&self.pod(pod), service, Transition::Known, When::Now, publisher);
            }
        }
    }

    /// Call this when the lists have become complete. No Service may be written as it was seen before that.
    pub(crate) fn start_serving(&mut self, publisher: &mut Engine) {
        self.nodes.update_zones();
        for id in self.zone_followers.start_anew(self.nodes.zones()) {
            let ServiceRecord { service, set, .. } = &self.services.records[id];
            publisher.set_hints(*set, self.zone_followers.hints(service, self.nodes.zones()));
        }
        while let Some(id) = self.drains.pop_stale() {
            self.publish_all(id, publisher);
        }
    }

    fn publish_all(&mut self, id: ServiceId, publisher: &mut Engine) {
        let record = &self.services.records[id];
        let Some(selector) = record.selector() else { return };
        for pod in self.labels.pods_selected_by(&record.service.namespace, &selector) {
            self.publish(&self.pod(pod), id, Transition::Known, When::Now, publisher);
        }
    }

    /// Takes a step through the Services whose drains or hints are stale.
    fn take_step(&mut self, now: Instant, publisher: &mut Engine) {
        let have_zones_changed = self.nodes.update_zones();
        self.zone_followers.update(self.nodes.zones(), have_zones_changed, now);
        while publisher.has_time()
            && let Some(id) = self.drains.pop_stale()
        {
            self.publish_all(id, publisher);
            publisher.spend_time_on(self.services.records[id].set);
        }
        self.rule_on_drains(now, publisher);
        while publisher.has_time()
            && let Some(id) = self.zone_followers.pop_stale()
        {
            let ServiceRecord { service, set, .. } = &self.services.records[id];
            let hints = self.zone_followers.hints(service, self.nodes.zones());
            if !self.zone_followers.is_provisional(service)
                || !publisher.packer(*set).hints_hold_under(&hints)
            {
                publisher.advance(now);
                publisher.shift_hints(*set, hints);
                publisher.spend_time_on(*set);
            }
        }
    }

    /// When there is more to do, even with no input.
    pub(crate) fn next_deadline(&self, publisher: &Engine) -> Option<Instant> {
        if !publisher.is_synced() {
            None
        } else if self.drains.has_stale() || self.zone_followers.has_stale() {
            Some(publisher.next_step())
        } else {
            self.zone_followers.next_deadline()
        }
    }

    /// Passes on what follows from many changes together, and lets the publisher settle.
    pub(crate) fn settle(&mut self, now: Instant, publisher: &mut Engine) {
        if publisher.is_synced() {
            publisher.advance(now);
            self.take_step(now, publisher);
        }
        publisher.settle(now);
        if publisher.has_no_sets() && self.pods.is_empty() {
            publisher.interner().sweep(true);
        }
    }

    fn rule_on_drains(&mut self, now: Instant, publisher: &mut Engine) {
        while let Some((id, when, ruling)) = self.drains.rule_on_next() {
            let ServiceRecord { service, set, .. } = &self.services.records[id];
            let is_forced_end =
                ruling.edits.iter().any(|edit| matches!(edit, Edit::Put(.., Cause::Ordinary)));
            publisher.advance(now);
            if publisher.apply(*set, ruling.edits, None, when) && service.is_annotated() {
                self.warnings.note_endpoints_changed(
                    id,
                    if is_forced_end { Priority::Addition } else { Priority::Drain },
                );
            }
            if let Some(is_refused) = ruling.is_refused {
                self.warnings.set(id, Topic::Drain, is_refused.then_some(Finding::DrainRefused));
            }
        }
    }

    /// Whether an endpoint of a Service is unready only because of a drain.
    pub(crate) fn is_drained(&self, namespace: &Name, name: &Name, endpoint: &Endpoint) -> bool {
        !endpoint.is_ready()
            && self.services.find(namespace, name).is_some_and(|id| self.drains.concerns(id, endpoint))
    }

    pub(crate) fn drained_nodes(&self) -> usize {
        self.nodes.drained_count()
    }

    pub(crate) fn refused_drains(&self) -> usize {
        self.drains.refused()
    }

    /// None comes before the lists are complete, since a Pod may be listed before its Node.
    pub(crate) fn next_warning(&mut self, publisher: &Engine) -> Option<(&Service, Finding)> {
        let (id, warning) = if publisher.is_synced() { self.warnings.pop()? } else { return None };
        Some((&self.services.records[id].service, warning))
    }

    pub(crate) fn service(&self, namespace: &Name, name: &Name) -> Option<&Service> {
        Some(&self.services.records[self.services.find(namespace, name)?].service)
    }

    pub(crate) fn set(&self, namespace: &Name, name: &Name) -> Option<SetId> {
        Some(self.services.records[self.services.find(namespace, name)?].set)
    }

    /// Whether the Service is ours, selects nothing, and has its slices deleted for that.
    pub(crate) fn is_orphaned(&self, namespace: &Name, name: &Name) -> bool {
        let Some(id) = self.services.find(namespace, name) else { return false };
        let ServiceRecord { service, is_ours, .. } = &self.services.records[id];
        *is_ours && !service.selects_pods() && services::mode(service, &self.config) == Mode::Publishing
    }

    pub(crate) fn invalid_selectors(&self) -> usize {
        let services = self.services.records.iter().map(|(_, record)| &record.service);
        services.filter(|it| it.is_annotated() && matches!(it.annotated_selector(), Some(Err(_)))).count()
    }

    /// Each with how many of its Pods cannot be published.
    pub(crate) fn selecting_services(&self) -> impl Iterator<Item = (&Service, SetId, usize)> {
        let selecting = self.services.records.iter().filter(|(_, record)| record.selects_pods());
        selecting.map(|(id, record)| (&record.service, record.set, self.warnings.left_out(id)))
    }

    /// How far the slices of a Service with an annotated selector have got since its last change.
    pub(crate) fn take_over_progress(
        &self,
        namespace: &Name,
        name: &Name,
        publisher: &Engine,
    ) -> Option<Progress> {
        let id = self.services.find(namespace, name)?;
        Some(publisher.progress(self.services.records[id].set, *self.annotated.get(&id)?))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.pods.is_empty()
            && self.services.is_empty()
            && self.nodes.is_empty()
            && self.labels.is_empty()
            && self.zone_followers.is_empty()
            && self.drains.is_empty()
    }
}
