//! Joins the three stages. What `pods` selects goes through `traffic` to the `publisher`.

use std::collections::BTreeMap;
use std::time::{Instant, SystemTime};

use hashbrown::{HashMap, HashSet};
use smallvec::smallvec;

use super::config::Config;
use super::frozen::Frozen;
use super::notice::{Finding, Notice, ServiceRef};
use super::object::{Kind, Object};
use super::signal::{Signal, Signals};
use super::standing::{self, Standing};
use super::warnings::{Topic, Warnings};
use crate::cluster::{Node, Service, ServiceId};
use crate::model::{Cause, Edit, Hints, Identity, Labels, Name, Slice};
use crate::pods::{self, Change, Selected, Selection};
use crate::publisher::{Checkpoint, Engine, SetId, When};
use crate::steering::{self, Key};
use crate::traffic::{Announcement, Answer, Demands, DrainList, Liveness, Places, Reason, Rulings};

/// A Service's place in the publisher.
#[derive(Clone, Copy)]
pub(super) struct Declared {
    pub(super) set: SetId,
    pub(super) standing: Standing,
    pub(super) since: Checkpoint,
    was_annotated: bool,
}

pub(super) struct Stages {
    config: Config,
    pods: Selection,
    places: Places,
    rulings: Rulings,
    liveness: Liveness,
    demands: Demands,
    publisher: Engine,
    declared: HashMap<ServiceId, Declared>,
    frozen: Frozen,
    warnings: Warnings,
    signals: Signals,
    /// The Services that steering must look at, and whether what we want of them has changed.
    steered_changes: BTreeMap<Key, bool>,
    /// Otherwise a write could undo a stored drain before its Service is ruled on.
    must_rule_on_all: bool,
}

impl Stages {
    pub(super) fn new(config: Config, mut publisher: Engine) -> Self {
        publisher.await_source(true);
        Self {
            places: Places::new(config.drain_taints.clone()),
            config,
            publisher,
            pods: Selection::default(),
            rulings: Rulings::default(),
            liveness: Liveness::default(),
            demands: Demands::default(),
            declared: HashMap::new(),
            frozen: Frozen::default(),
            warnings: Warnings::default(),
            signals: Signals::default(),
            steered_changes: BTreeMap::new(),
            must_rule_on_all: false,
        }
    }

    // Inputs

    pub(super) fn start_list(&mut self, kind: Kind) {
        match kind {
            Kind::Pod => self.pods.start_pod_list(),
            Kind::Service => self.pods.start_service_list(),
            Kind::Node => self.pods.start_node_list(),
            Kind::Slice => self.publisher.start_list(),
        }
    }

    pub(super) fn end_list(&mut self, kind: Kind, resource_version: u64) {
        let was_synced = self.publisher.is_synced();
        match kind {
            Kind::Pod => {
                self.pods.end_pod_list(self.publisher.interner());
                self.pass_on(When::Delayed);
            }
            Kind::Service => self.pods.end_service_list().into_iter().for_each(|id| self.delete_service(id)),
            Kind::Node => self.pods.end_node_list().iter().for_each(|name| self.set_node(name, None)),
            Kind::Slice => self.publisher.end_list(resource_version),
        }
        self.frozen.note_all();
        self.publisher.await_source(!self.pods.is_complete());
        if self.publisher.is_synced() && !was_synced {
            self.start_serving();
        }
    }

    /// No Service may be written as it was seen before the lists were complete.
    fn start_serving(&mut self) {
        self.inherit();
        for id in self.demands.start_anew() {
            self.publisher.set_hints(self.declared[&id].set, self.hints(id));
        }
    }

    /// Keeps what the stored slices show of a drain or a verdict whose source we have not heard from.
    pub(super) fn inherit(&mut self) {
        if !self.publisher.is_synced() {
            return;
        }
        for packer in self.publisher.packers() {
            let stored = packer.slices().flat_map(|slice| &slice.endpoints);
            for copy in stored.filter(|it| it.conditions().terminating && packer.wants_ready(it)) {
                let is_explained =
                    self.places.covering(copy).any(|it| it.reason.conditions() == copy.conditions());
                match copy.node().filter(|node| !is_explained && self.pods.node(node).is_some()) {
                    Some(node) if copy.conditions() == Reason::Drain.conditions() => {
                        self.places.inherit(node)
                    }
                    Some(node) if self.config.probes_nodes => self.liveness.inherit(node, &mut self.places),
                    _ => {}
                }
            }
        }
        self.follow_places();
        self.must_rule_on_all = true;
    }

    pub(super) fn set_drains(&mut self, list: &DrainList) {
        self.places.set_list(list);
        self.follow_places();
    }

    pub(super) fn take_answers(&mut self, now: Instant, answers: &[(Name, Answer)]) {
        let answers = answers.iter().filter_map(|(name, answer)| Some((self.pods.node(name)?, *answer)));
        self.liveness.take_round(now, answers, &mut self.places);
        self.follow_places();
    }

    pub(super) fn take_node_lease(&mut self, node: &Name, renewed: SystemTime) {
        self.liveness.take_lease(node, renewed, &mut self.places);
        self.follow_places();
    }

    pub(super) fn roll_back(&mut self) {
        self.pods.roll_back();
        self.publisher.roll_back();
        self.publisher.await_source(true);
    }

    pub(super) fn put(&mut self, object: Object) {
        match object {
            Object::Pod(pod) => {
                self.frozen.note_pod(&pod);
                self.pods.put_pod(pod, self.publisher.interner());
                self.pass_on(When::Delayed);
            }
            Object::Service(service) => self.put_service(service),
            Object::Node(mut node) => {
                for name in [&mut node.name].into_iter().chain(&mut node.zone) {
                    self.publisher.interner().share(name);
                }
                self.set_node(&node.name.clone(), Some(node));
            }
            Object::Slice(slice) => {
                let service = slice.labels.get(Slice::SERVICE_NAME_LABEL);
                if let Some(id) = service.and_then(|name| self.pods.find_service(&slice.namespace, name))
                    && self.may_have_lost_annotation(id)
                {
                    self.signals.add(id, Signal::ServiceChanged);
                }
                self.note_slice(&slice);
                self.publisher.put_slice(slice);
            }
        }
    }

    pub(super) fn delete(&mut self, object: &Object) {
        match object {
            Object::Pod(pod) => {
                self.frozen.note_pod(pod);
                self.pods.delete_pod(pod, self.publisher.interner());
                self.pass_on(When::Delayed);
            }
            Object::Service(service) => {
                if let Some(id) = self.pods.find_service(&service.namespace, &service.name) {
                    self.delete_service(id);
                }
            }
            Object::Node(node) => self.set_node(&node.name, None),
            Object::Slice(slice) => {
                self.note_slice(slice);
                self.publisher.delete_slice(slice);
            }
        }
    }

    fn note_slice(&mut self, slice: &Slice) {
        if let Some(service) = slice.labels.get(Slice::SERVICE_NAME_LABEL)
            && (self.config.steers || steering::is_marked(slice))
        {
            self.steered_changes.entry((slice.namespace.clone(), service.clone())).or_default();
        }
    }

    /// What we want of a Service has changed.
    fn note_wanted(&mut self, id: ServiceId) {
        if self.config.steers {
            let service = self.pods.service(id);
            self.steered_changes.insert((service.namespace.clone(), service.name.clone()), true);
        }
    }

    fn put_service(&mut self, mut service: Service) {
        if let Some(allowed) = &self.config.client_namespaces {
            service.confine_clients(allowed);
        }
        let known = self.pods.find_service(&service.namespace, &service.name);
        if let Some(id) = known.filter(|&id| *self.pods.service(id) == service) {
            // It has changed in a field that we do not keep.
            if self.pods.note_seen(id) {
                self.publisher.note_owner_changed(self.declared[&id].set);
            }
            return;
        }
        let was_annotated = known
            .is_some_and(|id| self.declared[&id].was_annotated && self.pods.service(id).uid == service.uid);
        self.replace_service(known, service, was_annotated);
    }

    /// Takes whether the Endpoints object of a Service without any selector is ours, which shows that it was annotated.
    pub(super) fn note_endpoints_object(&mut self, id: ServiceId, is_ours: bool) {
        let service = self.pods.service(id);
        if service.selector.is_empty()
            && !service.is_annotated()
            && self.declared[&id].was_annotated != is_ours
        {
            self.replace_service(Some(id), service.clone(), is_ours);
        }
    }

    pub(super) fn may_have_lost_annotation(&self, id: ServiceId) -> bool {
        self.pods.service(id).selector.is_empty()
            && matches!(self.declared[&id].standing, Standing::Selectorless | Standing::Upstreams)
    }

    fn replace_service(&mut self, known: Option<ServiceId>, mut service: Service, was_annotated: bool) {
        let untold = known.map(|id| self.warnings.cancel_all(id)).unwrap_or_default();
        let old = known.and_then(|id| self.take_service(id));
        let was_annotated = service.selector.is_empty() && (was_annotated || service.selects_pods());
        let standing = Standing::of(&service, was_annotated, &self.config);
        let is_of_interest =
            self.config.foresees || service.selector.is_empty() || !standing.faults(&service).is_empty();
        if standing == Standing::Upstreams && !is_of_interest {
            if let Some((_, declared)) = old {
                self.publisher.undeclare(declared.set);
            }
            return;
        }
        let mut told = old.as_ref().map(|(old, it)| it.standing.faults(old)).unwrap_or_default();
        told.retain(|fault| !untold.contains(fault));
        let faults = standing.faults(&service);
        // A bound that steering refuses has no effect.
        let is_unbounded = standing == Standing::Upstreams
            || (standing == Standing::Steered
                && self
                    .publisher
                    .find_packer(&service.namespace, &service.name)
                    .is_some_and(|it| it.slice_count() > steering::MOST_SLICES_UNDER_A_BOUND));
        if is_unbounded && self.config.foresees {
            service.clear_zone_settings();
        }
        pods::compact(&mut service, self.publisher.interner());
        let selected_before =
            old.filter(|(old, it)| it.standing.selects(old, &self.config)).map(|(old, _)| old);
        let id = self.declare(service, standing, was_annotated, selected_before.as_ref());
        for (topic, fault) in faults.into_iter().filter(|it| !told.contains(it)) {
            self.warnings.set(id, topic, Some(fault));
        }
    }

    fn declare(
        &mut self,
        service: Service,
        standing: Standing,
        was_annotated: bool,
        old: Option<&Service>,
    ) -> ServiceId {
        let rules = standing::rules(
            &service,
            standing,
            &self.config,
            self.demands.zones(),
            self.publisher.interner(),
        );
        let selects = standing.selects(&service, &self.config);
        let set = self.publisher.declare(
            rules,
            Labels::default(),
            standing.mode(&service, &self.config),
            service.created,
        );
        let id = self.pods.add_service(service, selects, old, self.publisher.interner());
        self.declared
            .insert(id, Declared { set, standing, was_annotated, since: self.publisher.checkpoint() });
        self.pass_on(When::Now);
        if selects {
            self.demands.add(id, self.pods.service(id), self.pods.clients_of(id));
            self.publisher.set_hints(set, self.hints(id));
        }
        if standing == Standing::Frozen {
            self.frozen.set(id, Vec::new());
            self.frozen.note_service(id);
        }
        self.signal(id, Signal::ServiceChanged);
        self.note_wanted(id);
        id
    }

    /// Its slices are the garbage collector's.
    fn delete_service(&mut self, id: ServiceId) {
        if let Some((_, declared)) = self.take_service(id) {
            self.publisher.undeclare(declared.set);
        }
    }

    fn take_service(&mut self, id: ServiceId) -> Option<(Service, Declared)> {
        self.note_wanted(id);
        self.demands.remove(id, self.pods.clients_of(id));
        self.rulings.forget(id);
        self.frozen.remove(id);
        self.warnings.cancel_all(id);
        self.signals.remove(id);
        Some((self.pods.remove_service(id), self.declared.remove(&id)?))
    }

    fn set_node(&mut self, name: &Name, node: Option<Node>) {
        let old = self.pods.set_node(name, node.clone());
        if old == node {
            return;
        }
        self.publisher.interner().note_dropped();
        self.frozen.note_all();
        self.demands.set_node(old.as_ref(), node.as_ref());
        self.places.set_node(old.as_ref(), node.as_ref());
        self.liveness.set_node(old.as_ref(), node.as_ref(), &mut self.places);
        self.follow_places();
        self.pass_on(When::Now);
    }

    // From stage to stage

    fn pass_on(&mut self, when: When) {
        for change in self.pods.take_changes() {
            match change {
                Change::Selected(selected) => self.publish(selected, when),
                Change::Client { clients, zone, sign } => self.demands.count_client(clients, &zone, sign),
            }
        }
    }

    fn follow_places(&mut self) {
        let places = self.places.take_changed();
        if places.is_empty() {
            return;
        }
        for id in self.pods.services_in(&places).into_iter().chain(self.frozen.services()) {
            if self.is_divertible(id) {
                self.rulings.note_stale(id);
            }
        }
    }

    /// Whether diversions and bounds reach it.
    pub(super) fn is_ours(&self, id: ServiceId) -> bool {
        self.declared[&id].standing.is_ours()
    }

    fn is_divertible(&self, id: ServiceId) -> bool {
        self.is_ours(id) && self.pods.service(id).exemption().is_none()
    }

    /// All that a frozen Service selects: the Pods that its slices list.
    fn selected_by(&self, id: ServiceId) -> Vec<Selected> {
        let packer = self.publisher.packer(self.declared[&id].set);
        let mut edits = Vec::new();
        let mut listed = HashSet::new();
        for slice in packer.slices() {
            for endpoint in slice.endpoints.iter().filter(|it| listed.insert(Identity((*it).clone()))) {
                edits.push(match self.pods.as_its_pod_is(id, endpoint) {
                    Some(endpoint) => Edit::Put(endpoint, slice.ports.clone(), Cause::Ordinary),
                    None => Edit::Remove(endpoint.clone(), Cause::Failure),
                });
            }
        }
        let unlisted = packer
            .wanted()
            .chain(packer.held_versions())
            .filter(|(it, _)| !listed.contains(&Identity((*it).clone())));
        edits.extend(unlisted.map(|(it, _)| Edit::Remove(it.clone(), Cause::Ordinary)));
        let selected = |edit: Edit| {
            let pod = edit.endpoint().target().map(|target| target.name.clone()).unwrap_or_default();
            Selected { service: id, pod, edits: smallvec![edit], left_out: None, trigger: None }
        };
        edits.into_iter().map(selected).collect()
    }

    fn publish(&mut self, selected: Selected, when: When) {
        let Selected { service: id, pod, mut edits, left_out, trigger } = selected;
        let (service, set) = (self.pods.service(id), self.declared[&id].set);
        if self.is_divertible(id) {
            for edit in &mut edits {
                *edit = self.rulings.pass(id, edit.clone(), &self.places, self.publisher.packer(set));
            }
            self.rulings.note_change(id, when, self.publisher.checkpoint());
        }
        let is_ready = |publisher: &Engine| {
            edits.first().is_some_and(|it| publisher.packer(set).wants_ready(it.endpoint()))
        };
        let was_ready = service.selector.is_empty() && is_ready(&self.publisher);
        let trigger = trigger.filter(|_| self.publisher.is_synced());
        if self.publisher.apply(set, edits.iter().cloned(), trigger, when) && service.selector.is_empty() {
            self.signals.add(id, Signal::of(&edits, was_ready, is_ready(&self.publisher)));
        }
        if self.declared[&id].standing == Standing::Steered {
            self.note_wanted(id);
        } else {
            self.warnings.set(id, Topic::Pod(pod.clone()), left_out.map(|why| Finding::PodLeftOut(pod, why)));
        }
    }

    fn signal(&mut self, id: ServiceId, signal: Signal) {
        if self.pods.service(id).selector.is_empty() {
            self.signals.add(id, signal);
        }
    }

    fn hints(&self, id: ServiceId) -> Hints {
        self.demands.hints(self.pods.service(id), self.pods.clients_of(id))
    }

    // Work that waits

    /// Takes a step through the work that waits, and lets the publisher settle.
    pub(super) fn settle(&mut self, now: Instant) {
        if self.publisher.is_synced() {
            self.publisher.advance(now);
            self.follow_frozen();
            self.demands.update(now);
            self.follow_diversions(now);
            self.follow_demand(now);
        }
        self.publisher.settle(now);
        if self.publisher.has_no_sets() && self.pods.has_no_pods() {
            self.publisher.interner().sweep(true);
        }
    }

    /// This cannot wait for a later step, or the publisher would undo what others have done to the slices.
    fn follow_frozen(&mut self) {
        if self.frozen.is_empty() {
            return;
        }
        for rules in self.publisher.changed_sets() {
            if let Some(id) = self.pods.find_service(&rules.namespace, &rules.service) {
                self.frozen.note_service(id);
            }
        }
        while let Some(id) = self.frozen.pop_stale() {
            let (selected, namespace) = (self.selected_by(id), &self.pods.service(id).namespace);
            self.frozen.set(id, selected.iter().map(|it| (namespace.clone(), it.pod.clone())).collect());
            selected.into_iter().for_each(|it| self.publish(it, When::Now));
        }
    }

    fn follow_diversions(&mut self, now: Instant) {
        if !self.rulings.is_empty() {
            for rules in self.publisher.changed_sets() {
                if let Some(id) = self.pods.find_service(&rules.namespace, &rules.service) {
                    self.rulings.note_change(id, When::Delayed, self.publisher.checkpoint());
                }
            }
        }
        while let Some((id, (when, date))) = self.rulings.pop_changed() {
            self.rule(id, now, when, date);
        }
        let must_rule_on_all = std::mem::take(&mut self.must_rule_on_all);
        while (must_rule_on_all || self.publisher.has_time())
            && let Some(id) = self.rulings.pop_stale(now)
        {
            self.publisher.advance(now);
            self.rule(id, now, When::Now, self.publisher.checkpoint());
            self.publisher.spend_time_on(self.declared[&id].set);
        }
    }

    fn rule(&mut self, id: ServiceId, now: Instant, when: When, date: Checkpoint) {
        let set = self.declared[&id].set;
        let ruling = self.rulings.rule(
            id,
            now,
            &self.places,
            self.publisher.packer(set),
            self.publisher.is_stuck(set),
        );
        if when == When::Now || !ruling.news.is_empty() {
            self.note_wanted(id);
        }
        let signal = Signal::of_ruling(&ruling.edits);
        if self.publisher.apply_as_of(date, set, ruling.edits, None, when) {
            self.signal(id, signal);
        }
        // A Service's only Pod on a dead Node is about to turn unready, and that says enough.
        for (diversion, shortfall) in ruling.news.into_iter().filter(|(it, _)| it.reason != Reason::Dead) {
            let finding = match shortfall {
                Some(shortfall) => Finding::DrainRefused(diversion.clone(), shortfall),
                None => Finding::DrainResumed(diversion.clone()),
            };
            self.warnings.set(id, Topic::Drain(diversion), Some(finding));
        }
    }

    fn follow_demand(&mut self, now: Instant) {
        while self.publisher.has_time()
            && let Some(id) = self.demands.pop_stale()
        {
            let (set, hints) = (self.declared[&id].set, self.hints(id));
            if !self.demands.is_provisional(self.pods.clients_of(id))
                || !self.publisher.packer(set).hints_hold_under(&hints)
            {
                self.publisher.advance(now);
                self.publisher.shift_hints(set, hints);
                self.note_wanted(id);
                self.publisher.spend_time_on(set);
            }
        }
    }

    /// When there is more to do, even with no input.
    pub(super) fn next_deadline(&self) -> Option<Instant> {
        if !self.publisher.is_synced() {
            return None;
        }
        let step = (self.frozen.has_stale() || self.rulings.has_stale() || self.demands.has_stale())
            .then(|| self.publisher.next_step());
        let resumption = self.rulings.next_deadline().map(|at| at.max(self.publisher.next_step()));
        [step, resumption, self.demands.next_deadline(), self.publisher.next_deadline()]
            .into_iter()
            .flatten()
            .min()
    }

    // Outputs

    /// None of ours comes before the lists are complete, since a Pod may be listed before its Node.
    pub(super) fn next_notice(&mut self) -> Option<Notice> {
        if self.publisher.is_synced()
            && let Some((id, finding)) = self.warnings.pop()
        {
            return Some(Notice { service: self.pods.service(id).into(), finding });
        }
        self.publisher.next_notice().map(Notice::from)
    }

    pub(super) fn warn(&mut self, id: ServiceId, topic: Topic, finding: Finding) {
        self.warnings.set(id, topic, Some(finding));
    }

    pub(super) fn take_steered_changes(&mut self) -> BTreeMap<Key, bool> {
        std::mem::take(&mut self.steered_changes)
    }

    /// Whether every Service has been ruled on.
    pub(super) fn is_settled(&self) -> bool {
        self.publisher.is_synced() && !self.rulings.has_stale()
    }

    pub(super) fn next_announcement(&mut self) -> Option<Announcement> {
        if self.publisher.is_synced() { self.places.next_announcement() } else { None }
    }

    pub(super) fn next_signal(&mut self) -> Option<(ServiceRef, Signal)> {
        let (id, signal) = if self.publisher.is_synced() { self.signals.pop()? } else { return None };
        Some((self.pods.service(id).into(), signal))
    }

    pub(super) fn config(&self) -> &Config {
        &self.config
    }

    pub(super) fn pods(&self) -> &Selection {
        &self.pods
    }

    pub(super) fn publisher(&self) -> &Engine {
        &self.publisher
    }

    pub(super) fn publisher_mut(&mut self) -> &mut Engine {
        &mut self.publisher
    }

    pub(super) fn declared(&self, id: ServiceId) -> Declared {
        self.declared[&id]
    }

    pub(super) fn left_out(&self, id: ServiceId) -> usize {
        self.warnings.left_out(id)
    }

    pub(super) fn places(&self) -> &Places {
        &self.places
    }

    pub(super) fn rulings(&self) -> &Rulings {
        &self.rulings
    }

    pub(super) fn liveness(&self) -> &Liveness {
        &self.liveness
    }

    pub(super) fn is_empty(&self) -> bool {
        self.pods.is_empty()
            && self.frozen.is_empty()
            && self.demands.is_empty()
            && self.rulings.is_empty()
            && self.liveness.is_empty()
            && self.publisher.is_empty()
    }
}
