//! The whole EndpointSlice controller as a state machine. For endpoints of your own, use [`crate::publisher`].
//!
//! ```text
//! Node ──by node──▶ Pod ──by label──▶ Service ──▶ desired endpoints ─▶ publisher ─▶ Request
//!   └──zone shares──────────────────────┘        slice events and Outcomes ──┘
//! ```

mod config;
mod notice;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::cluster::{Node, Pod, Service};
use crate::model::{Endpoint, Name, Ports, Slice, Write};
pub use crate::pods::Finding;
use crate::pods::PodSource;
pub use crate::publisher::{Action, Outcome, Request};
use crate::publisher::{Engine, Progress};
#[doc(hidden)]
pub use crate::publisher::{Lane, Room};
use crate::set::{self, SettingsError};
pub use config::{Config, Services};
pub use notice::{Notice, ServiceRef};

/// The four watched kinds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// Pods.
    Pod,
    /// Services.
    Service,
    /// Nodes.
    Node,
    /// EndpointSlices.
    Slice,
}

impl Kind {
    /// Every kind to list and watch. Listed in this order, stored endpoints share their memory with desired ones.
    pub const ALL: &[Self] = &[Self::Node, Self::Service, Self::Pod, Self::Slice];
}

/// The present totals over all Services that get slices.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[doc(hidden)]
pub struct Figures {
    /// The desired endpoints.
    pub endpoints: usize,
    /// The slices that exist.
    pub slices: usize,
    /// The fewest slices that could hold the endpoints.
    pub fewest_slices: usize,
    /// The Services whose hints each `spec.trafficDistribution` value decides.
    pub services_by_distribution: BTreeMap<Name, usize>,
    /// The Services whose slices stand still because their selector annotation is faulty or misspelt.
    pub invalid_selectors: usize,
    /// The Nodes that a taint drains, their own or their zone's.
    pub drained_nodes: usize,
    /// The Services that keep endpoints on those.
    pub refused_drains: usize,
    /// The Services that wait for a turn.
    pub queued: usize,
    /// The age of the oldest change that is not yet written.
    pub oldest_waiting: Duration,
    /// The same for each Service that has such a change.
    pub waiting: Vec<(ServiceRef, Duration)>,
    /// The Services that have Pods which cannot be published, and how many.
    pub left_out: Vec<(ServiceRef, usize)>,
}

/// How far an annotated Service has become ours.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TakeOver {
    /// It is gone, or no annotation selects its Pods.
    NotAnnotated,
    /// It selects no Pods any more, and its slices are deleted.
    Orphaned,
    /// Its slices have not been right since it last changed.
    Pending,
    /// They have, but for endpoints that the server refuses.
    Done,
}

/// An object of one of the four watched kinds.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Object {
    /// A Pod.
    Pod(Pod),
    /// A Service.
    Service(Service),
    /// A Node.
    Node(Node),
    /// An EndpointSlice.
    Slice(Slice),
}

/// Keeps the slices of every Service in a cluster right.
///
/// Drive it like this, with a `now` that never goes back:
///
/// 1. List each of [`Kind::ALL`]: [`handle_list_start`](Self::handle_list_start), then [`handle_put`](Self::handle_put)
///    for each item, then [`handle_list_end`](Self::handle_list_end). No request comes before all four are done.
/// 2. Pass on the watches' events, in order, with `handle_put` and [`handle_delete`](Self::handle_delete).
///    When a watch cannot resume, list that kind again.
/// 3. After any input, call [`poll_ready`](Self::poll_ready). If it says yes, wait for a worker and for your rate
///    limit, and only then call [`poll_request`](Self::poll_request), so that the write carries the newest state.
///    Heed [`Request::replaces_owner`], and give every request back to [`handle_response`](Self::handle_response).
/// 4. Drain [`poll_notice`](Self::poll_notice), and poll again no later than [`poll_timeout`](Self::poll_timeout).
pub struct Reconciler {
    config: Config,
    pods: PodSource,
    publisher: Engine,
}

impl Reconciler {
    /// A reconciler that has seen nothing yet.
    ///
    /// # Errors
    /// If the managed-by value or the maximum slice size is invalid.
    pub fn new(config: Config, now: Instant) -> Result<Self, SettingsError> {
        let settings = config.for_publisher();
        let scheme = settings.scheme()?.taking_all();
        let mut publisher = Engine::new(settings, scheme, now);
        set::check_max(config.max_endpoints)?;
        publisher.await_source(true);
        Ok(Self { pods: PodSource::new(config.for_pods()), publisher, config })
    }

    /// Call this before asking the server for a consistent list, and again if the list has to start over.
    pub fn handle_list_start(&mut self, kind: Kind) {
        match kind {
            Kind::Pod => self.pods.start_pod_list(),
            Kind::Service => self.pods.start_service_list(),
            Kind::Node => self.pods.start_node_list(),
            Kind::Slice => self.publisher.start_list(),
        }
    }

    /// Call this after the last item of a list at `resource_version`.
    pub fn handle_list_end(&mut self, now: Instant, kind: Kind, resource_version: u64) {
        self.publisher.advance(now);
        let was_synced = self.is_synced();
        match kind {
            Kind::Pod => self.pods.end_pod_list(&mut self.publisher),
            Kind::Service => self.pods.end_service_list(&mut self.publisher),
            Kind::Node => self.pods.end_node_list(&mut self.publisher),
            Kind::Slice => self.publisher.end_list(resource_version),
        }
        self.publisher.await_source(!self.pods.is_complete());
        if self.is_synced() && !was_synced {
            self.pods.start_serving(&mut self.publisher);
        }
    }

    /// Call this when the server's state has gone back in time, and list all four kinds again.
    ///
    /// No request comes until then, because one kind from before and one from after describe no real cluster.
    pub fn handle_rollback(&mut self) {
        self.pods.roll_back();
        self.publisher.roll_back();
        self.publisher.await_source(true);
    }

    /// Takes an object that was listed, added or modified.
    pub fn handle_put(&mut self, now: Instant, object: Object) {
        self.publisher.advance(now);
        match object {
            Object::Pod(pod) => self.pods.put_pod(pod, &mut self.publisher),
            Object::Service(service) => self.pods.put_service(service, &mut self.publisher),
            Object::Node(node) => self.pods.put_node(node, &mut self.publisher),
            Object::Slice(slice) => self.publisher.put_slice(slice),
        }
    }

    /// Takes an object that was deleted, or a slice that left the watch's label selector.
    pub fn handle_delete(&mut self, now: Instant, object: &Object) {
        self.publisher.advance(now);
        match object {
            Object::Pod(pod) => self.pods.delete_pod(pod, &mut self.publisher),
            Object::Service(service) => self.pods.delete_service(service, &mut self.publisher),
            Object::Node(node) => self.pods.set_node(&node.name, None, &mut self.publisher),
            Object::Slice(slice) => self.publisher.delete_slice(slice),
        }
    }

    /// Takes the end of a request. One from another reconciler is ignored.
    pub fn handle_response(&mut self, now: Instant, request: Request, outcome: Outcome) {
        self.publisher.advance(now);
        self.publisher.take_response(request, outcome);
    }

    /// Whether a Service waits for its turn.
    pub fn poll_ready(&mut self, now: Instant) -> bool {
        self.poll_ready_in(now, &Room::default())
    }

    /// As [`poll_ready`](Self::poll_ready), for the work that there is room for.
    #[doc(hidden)]
    pub fn poll_ready_in(&mut self, now: Instant, room: &Room) -> bool {
        self.pods.settle(now, &mut self.publisher);
        self.publisher.is_ready(room)
    }

    /// The most pressing request, decided at this moment. There may be none even after `poll_ready` said yes.
    pub fn poll_request(&mut self, now: Instant) -> Option<Request> {
        self.poll_request_in(now, &Room::default())
    }

    /// As [`poll_request`](Self::poll_request), among the work that there is room for.
    #[doc(hidden)]
    pub fn poll_request_in(&mut self, now: Instant, room: &Room) -> Option<Request> {
        self.pods.settle(now, &mut self.publisher);
        self.publisher.next_request(room)
    }

    /// When to poll again, if no input comes before. There is always such a time while a request is out.
    pub fn poll_timeout(&self) -> Option<Instant> {
        self.publisher.next_deadline().into_iter().chain(self.pods.next_deadline(&self.publisher)).min()
    }

    /// The next thing worth an event, a log line or a metric.
    pub fn poll_notice(&mut self) -> Option<Notice> {
        match self.pods.next_warning(&self.publisher) {
            Some((service, finding)) => Some(Notice { service: service.into(), finding }),
            None => self.publisher.next_notice().map(Notice::from),
        }
    }

    /// How far a Service whose annotation selects its Pods has become ours.
    ///
    /// Once that is done, keep the mirroring controller from copying its Endpoints object into a second slice, or delete
    /// the object. kube-controller-manager no longer updates it.
    pub fn poll_take_over(&mut self, now: Instant, service: &ServiceRef) -> TakeOver {
        self.pods.settle(now, &mut self.publisher);
        let ServiceRef { namespace, name, uid } = service;
        if self.pods.service(namespace, name).is_none_or(|it| it.uid != *uid) {
            return TakeOver::NotAnnotated;
        }
        match self.pods.take_over_progress(namespace, name, &self.publisher) {
            Some(Progress::Published(_) | Progress::Refused { rest_is_stored: true, .. }) => TakeOver::Done,
            Some(_) => TakeOver::Pending,
            None if self.pods.is_orphaned(namespace, name) => TakeOver::Orphaned,
            None => TakeOver::NotAnnotated,
        }
    }

    /// A Service that is ours, and the endpoints that its slices should hold, in no fixed order.
    pub fn endpoints(
        &self,
        service: &ServiceRef,
    ) -> Option<(&Service, impl Iterator<Item = (&Endpoint, &Ports)>)> {
        let ServiceRef { namespace, name, .. } = service;
        let packer = self.publisher.packer(self.pods.set(namespace, name)?);
        Some((self.pods.service(namespace, name)?, packer.wanted()))
    }

    /// Whether one of those endpoints is terminating only because its Node is [drained](crate::cluster::Drain).
    pub fn is_drained(&self, service: &ServiceRef, endpoint: &Endpoint) -> bool {
        self.pods.is_drained(&service.namespace, &service.name, endpoint)
    }

    /// Adds up the figures, in time proportional to the number of Services.
    #[doc(hidden)]
    pub fn figures(&mut self, now: Instant) -> Figures {
        self.pods.settle(now, &mut self.publisher);
        let queued = self.publisher.queued();
        let oldest_waiting = self.publisher.oldest_waiting();
        let mut figures = Figures {
            queued,
            oldest_waiting,
            invalid_selectors: self.pods.invalid_selectors(),
            drained_nodes: self.pods.drained_nodes(),
            refused_drains: self.pods.refused_drains(),
            ..Figures::default()
        };
        for (service, set, left_out) in self.pods.selecting_services() {
            let packer = self.publisher.packer(set);
            let left_out = left_out + packer.held().count();
            figures.left_out.extend((left_out > 0).then(|| (service.into(), left_out)));
            let waiting = self.publisher.waiting(set);
            figures.waiting.extend((!waiting.is_zero()).then(|| (service.into(), waiting)));
            figures.endpoints += packer.wanted_count();
            figures.fewest_slices += packer.fewest_slices();
            figures.slices += packer.slice_count();
            if let Some(value) = service.effective_distribution() {
                *figures.services_by_distribution.entry(value.clone()).or_default() += 1;
            }
        }
        figures
    }

    /// Every write that is needed now, batched or not, by Service in order of name. It changes nothing.
    ///
    /// The slices in it lack the trigger-time annotation, which is set at the moment of writing.
    pub fn preview(&mut self, now: Instant) -> Vec<(ServiceRef, Vec<Write>)> {
        self.publisher.advance(now);
        self.publisher.lift_time_limit();
        self.pods.settle(now, &mut self.publisher);
        self.publisher.preview().into_iter().map(|(set, writes)| ((&set).into(), writes)).collect()
    }

    /// Whether all four kinds have been listed in full.
    pub fn is_synced(&self) -> bool {
        self.publisher.is_synced()
    }

    /// Whether nothing is held for any object, as after all have been deleted.
    #[doc(hidden)]
    pub fn is_empty(&self) -> bool {
        self.pods.is_empty() && self.publisher.is_empty()
    }
}

impl std::fmt::Debug for Reconciler {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Reconciler").field("config", &self.config).finish_non_exhaustive()
    }
}
