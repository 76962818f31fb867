//! The whole EndpointSlice controller as a state machine. For endpoints of your own, use [`crate::publisher`].
//!
//! ```text
//! Pods, Services, Nodes ─▶ pods ─▶ selected ─▶ traffic ─▶ wanted ─▶ publisher ─▶ Request
//!                                                 slice events and Outcomes ──┘
//! ```

mod config;
mod figures;
mod frozen;
mod notice;
mod object;
mod report;
mod signal;
mod stages;
mod standing;
mod steerer;
mod warnings;

use std::time::{Instant, SystemTime};

use crate::cluster::{Service, ServiceId};
use crate::model::{Endpoint, Name, Ports, Write};
pub use crate::publisher::{Action, Outcome, Request};
use crate::publisher::{Engine, Progress};
#[doc(hidden)]
pub use crate::publisher::{FreeWorkers, Lane};
use crate::set::{self, SettingsError};
use crate::steering::PatchOutcome;
use crate::traffic::{Announcement, Answer, Diversion, DrainList, Probes};
pub use config::{Config, Services};
pub use figures::{Figures, Problem};
pub use notice::{Finding, Notice, ServiceRef};
pub use object::{Kind, Object};
pub use report::{Diverted, Reach, Report};
#[doc(hidden)]
pub use signal::Signal;
use stages::{Declared, Stages};
pub use standing::Standing;
use steerer::Steerer;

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
    /// It is [frozen](Standing::Frozen).
    Frozen,
    /// It has slices and no selector of either kind. See [`Reconciler::handle_endpoints_object`].
    Unknown,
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
    stages: Stages,
    steerer: Steerer,
}

impl Reconciler {
    /// A reconciler that has seen nothing yet.
    ///
    /// # Errors
    /// If the managed-by value or the maximum slice size is invalid.
    pub fn new(config: Config, now: Instant) -> Result<Self, SettingsError> {
        let settings = config.for_publisher();
        let scheme = settings.scheme()?.taking_all();
        set::check_max(config.max_endpoints)?;
        Ok(Self {
            stages: Stages::new(config, Engine::new(settings, scheme, now)),
            steerer: Steerer::default(),
        })
    }

    /// The stages, once they know the time.
    fn at(&mut self, now: Instant) -> &mut Stages {
        self.stages.publisher_mut().advance(now);
        &mut self.stages
    }

    fn settle(&mut self, now: Instant) {
        self.stages.settle(now);
        self.steerer.settle(&mut self.stages, now);
    }

    fn find(&self, service: &ServiceRef) -> Option<ServiceId> {
        self.stages.pods().find_service(&service.namespace, &service.name)
    }

    /// Call this before asking the server for a consistent list, and again if the list has to start over.
    pub fn handle_list_start(&mut self, kind: Kind) {
        self.stages.start_list(kind);
    }

    /// Call this after the last item of a list at `resource_version`.
    pub fn handle_list_end(&mut self, now: Instant, kind: Kind, resource_version: u64) {
        self.at(now).end_list(kind, resource_version);
    }

    /// Call this when the server's state has gone back in time, and list all four kinds again.
    ///
    /// No request comes until then, because one kind from before and one from after describe no real cluster.
    pub fn handle_rollback(&mut self) {
        self.stages.roll_back();
    }

    /// Takes an object that was listed, added or modified.
    pub fn handle_put(&mut self, now: Instant, object: Object) {
        self.at(now).put(object);
    }

    /// Takes an object that was deleted, or a slice that left the watch's label selector.
    pub fn handle_delete(&mut self, now: Instant, object: &Object) {
        self.at(now).delete(object);
    }

    /// Takes whether a Service's Endpoints object is ours. For one with no selector of either kind, that is the only sign
    /// after a restart that it has lost its annotation.
    pub fn handle_endpoints_object(&mut self, now: Instant, service: &ServiceRef, is_ours: bool) {
        if let Some(id) = self.find(service) {
            self.at(now).note_endpoints_object(id, is_ours);
        }
    }

    /// Takes the whole list of drains. If it has yet to be read, pass [`DrainList::unknown`] before the first lists end.
    pub fn handle_drains(&mut self, now: Instant, list: &DrainList) {
        self.at(now).set_drains(list);
    }

    /// Call this when a standby is about to write. It takes over what the last leader knew, from the stored slices.
    pub fn handle_elected(&mut self, now: Instant) {
        self.at(now).inherit();
    }

    /// What to do in the next round of probes, for a caller that [makes them](Config::probes_nodes).
    pub fn probes(&self) -> Probes {
        self.stages.liveness().probes(self.stages.pods().nodes())
    }

    /// Takes a whole round of probes. Leave out a Node that could not be asked, as for lack of a socket.
    pub fn handle_answers(&mut self, now: Instant, answers: &[(Name, Answer)]) {
        self.at(now).take_answers(now, answers);
    }

    /// Takes when a suspect's Lease was last renewed.
    pub fn handle_node_lease(&mut self, now: Instant, node: &Name, renewed: SystemTime) {
        self.at(now).take_node_lease(node, renewed);
    }

    /// Takes the end of a request. One from another reconciler is ignored.
    pub fn handle_response(&mut self, now: Instant, request: Request, outcome: Outcome) {
        self.at(now).publisher_mut().take_response(request, outcome);
    }

    /// Whether a Service waits for its turn.
    pub fn poll_ready(&mut self, now: Instant) -> bool {
        self.poll_ready_in(now, &FreeWorkers::default())
    }

    /// As [`poll_ready`](Self::poll_ready), for the work that a worker is free for.
    #[doc(hidden)]
    pub fn poll_ready_in(&mut self, now: Instant, free: &FreeWorkers) -> bool {
        self.settle(now);
        self.stages.publisher().is_ready(free)
    }

    /// The most pressing request, decided at this moment. There may be none even after `poll_ready` said yes.
    pub fn poll_request(&mut self, now: Instant) -> Option<Request> {
        self.poll_request_in(now, &FreeWorkers::default())
    }

    /// As [`poll_request`](Self::poll_request), among the work that a worker is free for.
    #[doc(hidden)]
    pub fn poll_request_in(&mut self, now: Instant, free: &FreeWorkers) -> Option<Request> {
        self.settle(now);
        self.stages.publisher_mut().next_request(free)
    }

    /// The next patch of a slice that kube-controller-manager keeps: an update of conditions, hints and annotations alone.
    ///
    /// Send it with its resourceVersion as a precondition, and always give it back to [`handle_patch`](Self::handle_patch).
    /// These have a rate limit of their own. There may be some even without [`Config::steers`], to restore slices.
    pub fn poll_patch(&mut self, now: Instant) -> Option<Write> {
        self.settle(now);
        self.steerer.next_patch(&mut self.stages, now)
    }

    /// Takes the end of a patch.
    pub fn handle_patch(&mut self, now: Instant, patch: &Write, outcome: PatchOutcome) {
        self.steerer.take_outcome(&self.stages, now, patch, outcome);
    }

    /// When to poll again, if no input comes before. There is always such a time while a request is out.
    pub fn poll_timeout(&self) -> Option<Instant> {
        self.stages.next_deadline().into_iter().chain(self.steerer.next_deadline(&self.stages)).min()
    }

    /// The next thing worth an event, a log line or a metric.
    pub fn poll_notice(&mut self) -> Option<Notice> {
        self.stages.next_notice()
    }

    /// The next start or end of a diversion.
    pub fn poll_announcement(&mut self) -> Option<Announcement> {
        self.stages.next_announcement()
    }

    /// Every diversion that is in force.
    pub fn diversions(&self) -> impl Iterator<Item = Diversion> {
        self.stages.places().all()
    }

    /// What was decided for a Service, as of the last poll. `None` for one that it has no business with.
    pub fn report(&self, service: &ServiceRef) -> Option<Report> {
        Some(Report::of(&self.stages, self.find(service)?))
    }

    /// The next change that concerns an Endpoints object.
    #[doc(hidden)]
    pub fn poll_signal(&mut self) -> Option<(ServiceRef, Signal)> {
        self.stages.next_signal()
    }

    /// How far a Service whose annotation selects its Pods has become ours.
    ///
    /// Once that is done, keep the mirroring controller from copying its Endpoints object into a second slice, or delete
    /// the object. kube-controller-manager no longer updates it.
    pub fn poll_take_over(&mut self, now: Instant, service: &ServiceRef) -> TakeOver {
        self.settle(now);
        let Some(id) = self.find(service).filter(|&id| self.stages.pods().service(id).uid == service.uid)
        else {
            return TakeOver::NotAnnotated;
        };
        let Declared { set, standing, since, .. } = self.stages.declared(id);
        match standing {
            Standing::Served if self.stages.pods().service(id).is_annotated() => {
                match self.stages.publisher().progress(set, since) {
                    Progress::Published(_) | Progress::Refused { rest_is_stored: true, .. } => TakeOver::Done,
                    _ => TakeOver::Pending,
                }
            }
            Standing::Orphaned => TakeOver::Orphaned,
            Standing::Frozen => TakeOver::Frozen,
            _ if self.stages.may_have_lost_annotation(id)
                && self.stages.publisher().packer(set).slice_count() > 0 =>
            {
                TakeOver::Unknown
            }
            _ => TakeOver::NotAnnotated,
        }
    }

    /// A Service that is ours, and the endpoints that its slices should hold, in no fixed order.
    pub fn endpoints<'a>(
        &'a self,
        service: &ServiceRef,
    ) -> Option<(&'a Service, impl Iterator<Item = (&'a Endpoint, &'a Ports)> + use<'a>)> {
        let id = self.find(service)?;
        Some((
            self.stages.pods().service(id),
            self.stages.publisher().packer(self.stages.declared(id).set).wanted(),
        ))
    }

    /// Whether one of those endpoints is terminating only because of a [diversion](crate::traffic::Diversion).
    pub fn is_drained(&self, service: &ServiceRef, endpoint: &Endpoint) -> bool {
        self.find(service).and_then(|id| self.stages.rulings().get(id)).is_some_and(|it| it.diverts(endpoint))
    }

    /// Adds up the figures, in time proportional to the number of Services.
    #[doc(hidden)]
    pub fn figures(&mut self, now: Instant) -> Figures {
        self.settle(now);
        let mut figures = Figures::of(&self.stages);
        let troubled = self
            .steerer
            .troubled()
            .filter_map(|(namespace, name)| self.stages.pods().find_service(namespace, name));
        figures
            .problems
            .extend(troubled.map(|id| (self.stages.pods().service(id).into(), Problem::NotSteered)));
        figures
    }

    /// Every write that is needed now, batched or not, by Service in order of name. It changes nothing.
    ///
    /// The slices in it lack the trigger-time annotation, which is set at the moment of writing.
    pub fn preview(&mut self, now: Instant) -> Vec<(ServiceRef, Vec<Write>)> {
        self.at(now).publisher_mut().lift_time_limit();
        self.settle(now);
        self.stages.publisher().preview().into_iter().map(|(set, writes)| ((&set).into(), writes)).collect()
    }

    /// The patches that are needed now. Call [`preview`](Self::preview) first.
    pub fn preview_patches(&self, now: Instant) -> Vec<Write> {
        self.steerer.preview(&self.stages, now)
    }

    /// Whether all four kinds have been listed in full.
    pub fn is_synced(&self) -> bool {
        self.stages.publisher().is_synced()
    }

    /// Whether nothing is held for any object, as after all have been deleted.
    #[doc(hidden)]
    pub fn is_empty(&self) -> bool {
        self.stages.is_empty() && self.steerer.is_empty()
    }
}

impl std::fmt::Debug for Reconciler {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Reconciler").field("config", self.stages.config()).finish_non_exhaustive()
    }
}
