//! Turns what the reconciler and the workers report into log lines, events and metrics.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use endpointslice_core::cluster::{Place, Selector};
use endpointslice_core::publisher::Finding as SlicesFinding;
use endpointslice_core::reconciler::{Action, Finding, Notice, Outcome, Request, ServiceRef};
use endpointslice_core::steering::{self, MOST_SLICES_UNDER_A_BOUND, PatchOutcome};
use endpointslice_core::traffic::{self, Announcement};
use endpointslice_core::{Slice, Write};

use super::Metrics;
use super::events::{Events, Reason, Subject};
use super::summary::{Summary, some_of};
use crate::api::{self, Api, RetryLog};

/// This many foreign edits within the window mean a second controller, not a person with kubectl.
const RIVAL_EDITS: usize = 5;
const RIVAL_WINDOW: Duration = Duration::from_secs(60);
/// A standby keeps recent findings: those from its first list come before it can lead, and nobody else may have
/// seen them.
const HELD_FOR: Duration = Duration::from_secs(60);
const HELD_CAPACITY: usize = 1024;

enum Held {
    Notice(Notice),
    Announcement(Announcement),
}

pub struct Reporter {
    api: Api,
    metrics: Arc<Metrics>,
    events: Events,
    /// `None` once we lead.
    held: Option<VecDeque<(Instant, Held)>>,
    /// It gets the events about zones.
    drain_list: Subject,
    foreign_edits: (Instant, usize),
    retry_log: RetryLog,
}

impl Reporter {
    pub fn new(api: Api, metrics: Arc<Metrics>, events: Events, namespace: &str) -> Self {
        Self {
            drain_list: Subject::drain_list(namespace),
            api,
            metrics,
            events,
            held: Some(VecDeque::new()),
            foreign_edits: (Instant::now(), 0),
            retry_log: RetryLog::default(),
        }
    }

    /// From now on this process speaks for the slices.
    pub fn take_over(&mut self) {
        let held = self.held.take().into_iter().flatten();
        for (_, item) in held.filter(|(at, _)| at.elapsed() < HELD_FOR) {
            match item {
                Held::Notice(notice) => self.publish(notice),
                Held::Announcement(announcement) => self.publish_announcement(&announcement),
            }
        }
    }

    pub fn stand_by(&mut self) {
        self.held.get_or_insert_default();
    }

    /// A dry run makes no events, and only logs it.
    pub fn warn(&mut self, service: &ServiceRef, reason: Reason, detail: &str) {
        match self.held {
            None => self.event(service, reason, detail),
            Some(_) => tracing::warn!(service = %service, detail, "{reason:?}"),
        }
    }

    pub fn notice(&mut self, notice: Notice) {
        // A dry run makes no events.
        if let (Some(_), Some((reason, detail))) = (&self.held, annotation_fault(&notice.finding)) {
            tracing::warn!(service = %notice.service, detail, "{reason:?}");
        }
        // Also worth knowing in a dry run, which is where an upgrade is checked.
        if let Finding::UnknownTrafficDistribution(value) = &notice.finding {
            tracing::warn!(service = %notice.service, ?value, "unknown trafficDistribution, which gives no hints; a newer release may know it");
        }
        match &mut self.held {
            None => self.publish(notice),
            // To a standby, that is the leader at work.
            Some(_) if matches!(notice.finding, Finding::Slices(SlicesFinding::ForeignEdit(_))) => {}
            Some(_) => self.hold(Held::Notice(notice)),
        }
    }

    fn hold(&mut self, item: Held) {
        let held = self.held.get_or_insert_default();
        if held.len() == HELD_CAPACITY {
            held.pop_front();
        }
        held.push_back((Instant::now(), item));
    }

    pub fn announce(&mut self, announcement: Announcement) {
        match self.held {
            None => self.publish_announcement(&announcement),
            Some(_) => self.hold(Held::Announcement(announcement)),
        }
    }

    fn publish_announcement(&mut self, Announcement { diversion, has_begun }: &Announcement) {
        let reason = match diversion.reason {
            _ if !has_begun => Reason::TrafficRestored,
            traffic::Reason::Dead => Reason::NodeDead,
            traffic::Reason::Silent => Reason::NodeSilent,
            traffic::Reason::Leaving => Reason::NodeLeaving,
            _ => Reason::Drained,
        };
        let detail = if *has_begun {
            self.metrics.count_diversion(diversion.reason);
            format!("Traffic is moved away, because {diversion}")
        } else {
            format!("It is no longer so that {diversion}")
        };
        tracing::info!(place = %diversion.place, detail, "{reason:?}");
        let subject = match &diversion.place {
            Place::Node(name) => Subject::node(name),
            Place::Zone(_) => self.drain_list.clone(),
        };
        self.events.record(subject, reason, &detail);
    }

    fn publish(&mut self, Notice { service, finding, .. }: Notice) {
        if let Some((reason, detail)) = annotation_fault(&finding) {
            return self.event(&service, reason, &detail);
        }
        match finding {
            Finding::Slices(finding) => self.publish_of_slices(&service, finding),
            Finding::PodLeftOut(pod, why) => {
                self.event(
                    &service,
                    Reason::FailedToUpdateEndpointSlices,
                    &format!("Pod {pod} is left out: {why}"),
                );
            }
            Finding::UnknownTrafficDistribution(value) => {
                let message = format!("trafficDistribution {value:?} is unknown and gives no hints");
                self.events.record(&service, Reason::UnknownTrafficDistribution, &message);
            }
            Finding::DrainRefused(diversion, shortfall) => {
                self.event(
                    &service,
                    Reason::DrainRefused,
                    &format!("Although {diversion}, its endpoints keep their traffic, because {shortfall}"),
                );
            }
            Finding::NotSteered(halt) => {
                self.event(
                    &service,
                    Reason::NotSteered,
                    &format!("No drain, dead Node or bound reaches the Service, because {halt}"),
                );
            }
            Finding::TooLargeForABound => {
                let message = format!(
                    "Its bound has no effect, because it has more than {MOST_SLICES_UNDER_A_BOUND} slices. Adopt it"
                );
                self.event(&service, Reason::NotSteered, &message);
            }
            Finding::DrainResumed(diversion) => {
                self.event(
                    &service,
                    Reason::DrainResumed,
                    &format!("Enough endpoints remain now, and {diversion}, so its traffic is moved away"),
                );
            }
            Finding::InvalidSelector(_)
            | Finding::AnnotationLost
            | Finding::MisspeltAnnotation(_)
            | Finding::InvalidZoneSettings(_)
            | Finding::AnnotationOverruled => {}
        }
    }

    fn publish_of_slices(&mut self, service: &ServiceRef, finding: SlicesFinding) {
        match finding {
            SlicesFinding::Published(latency) => self.metrics.observe_latency(latency),
            SlicesFinding::ForeignEdit(slice) => self.foreign_edit(service, &slice),
            SlicesFinding::WriteAltered(slice) => tracing::warn!(
                service = %service,
                %slice,
                "the API server stored a slice otherwise than it was sent, because of a webhook or a feature gate; it is written again now and then"
            ),
            SlicesFinding::TrafficAltered(slice) => {
                let message = format!(
                    "Slice {slice} was stored with other addresses, conditions or ports than were sent, so traffic does not go where it should. Look for a mutating webhook"
                );
                self.events.record(service, Reason::EndpointSliceAltered, &message);
            }
            SlicesFinding::HintsEnabled(family) => {
                let message = format!("Topology-aware hints are on for {family}");
                self.event(service, Reason::TopologyAwareHintsEnabled, &message);
            }
            SlicesFinding::HintsDisabled(family, why) => {
                let message = format!("Topology-aware hints are off for {family}: {why}");
                self.event(service, Reason::TopologyAwareHintsDisabled, &message);
            }
            SlicesFinding::SelectorRemoved => {
                let message = "The Service has no selector, so its slices no longer follow its Pods. Put a selector back, unless you keep them by hand";
                self.event(service, Reason::SelectorRemoved, message);
            }
            SlicesFinding::LeftOut(_) | SlicesFinding::Synced { .. } => {}
        }
    }

    /// Records an event, and logs it under the same rate limit.
    fn event(&mut self, service: &ServiceRef, reason: Reason, detail: &str) {
        match (self.events.record(service, reason, detail), reason) {
            (true, _) if reason.is_normal() => {
                tracing::info!(service = %service, detail, "{reason:?}")
            }
            (true, _) => tracing::warn!(service = %service, detail, "{reason:?}"),
            (false, _) => tracing::debug!(service = %service, detail, "{reason:?}"),
        }
    }

    fn foreign_edit(&mut self, service: &ServiceRef, slice: &str) {
        self.metrics.count_foreign_edit();
        tracing::debug!(service = %service, slice, "someone else changed a slice");
        let (since, count) = &mut self.foreign_edits;
        if *count == 0 || since.elapsed() > RIVAL_WINDOW {
            *since = Instant::now();
            *count = 0;
        }
        *count += 1;
        if *count == RIVAL_EDITS {
            tracing::warn!(
                service = %service,
                slice,
                "another writer keeps changing our slices. If it is kube-controller-manager and --services is all, append -endpointslice to its --controllers on every server; the slice's managedFields name the writer"
            );
        }
    }

    pub fn response(
        &mut self,
        request: &Request,
        outcome: &Outcome,
        bytes: usize,
        error: Option<&api::Error>,
    ) {
        self.metrics.observe_turn(request.waited());
        let service = &ServiceRef::from(request.set());
        let write = match request.action() {
            Action::Write(write) => Some(write),
            Action::Read(_) => None,
        };
        match (write, outcome) {
            (Some(write), Outcome::Stored(_) | Outcome::Deleted) => {
                return self.written(request, write, bytes);
            }
            (None, Outcome::Stored(_) | Outcome::NotFound) | (_, Outcome::NamespaceTerminating) => return,
            _ => {}
        }
        let was_stale = matches!(outcome, Outcome::Conflict | Outcome::NotFound);
        self.metrics.count_retry(was_stale);
        let Some(error) = error else { return };
        if was_stale {
            return tracing::debug!(service = %service, error = error.to_string(), "a slice changed under us; deciding again");
        }
        // Each endpoint that is left out gets an event of its own.
        if matches!(outcome, Outcome::RefusedEndpoints(_)) {
            return;
        }
        let is_refused = matches!(outcome, Outcome::Refused | Outcome::QuotaExceeded);
        if !is_refused {
            self.retry_log.report(&self.api, "endpointslices", error);
        }
        if let Some(write) = write
            && (is_refused || error.is_permission_denied())
        {
            let detail = format!("Cannot {} slice {}: {error}", write.verb, write.slice.name);
            self.event(service, Reason::FailedToUpdateEndpointSlices, &detail);
        }
    }

    pub fn patched(&self, patch: &Write, outcome: PatchOutcome) {
        self.metrics.count_patch(outcome);
        if outcome != PatchOutcome::Stored {
            return;
        }
        let slice = &patch.slice;
        let service = format!(
            "{}/{}",
            slice.namespace,
            slice.labels.get(Slice::SERVICE_NAME_LABEL).map_or("", |name| name)
        );
        let changed = patch.changes().len();
        match slice.annotations.get(steering::ANNOTATION) {
            Some(marks) => tracing::info!(service, slice = %slice.name, changed, %marks, "steered slice"),
            None => tracing::info!(service, slice = %slice.name, changed, "restored slice"),
        }
    }

    fn written(&mut self, request: &Request, write: &Write, bytes: usize) {
        self.retry_log.resolve("endpointslices");
        self.metrics.count_write(&request.set().into(), write.verb, bytes);
        for (effect, delay) in request.delays() {
            self.metrics.observe_delay(effect, delay);
        }
        let summary = Summary::of(write);
        tracing::info!(
            service = %request.set(),
            slice = %write.slice.name,
            reason = write.reason.to_string(),
            added = summary.added,
            changed = summary.changed,
            removed = summary.removed,
            endpoints = write.slice.endpoints.len(),
            bytes,
            adds = some_of(&summary.adds),
            withdraws = some_of(&summary.withdraws),
            repair = request.is_repair().then_some(true),
            "{}d slice",
            write.verb
        );
    }
}

fn annotation_fault(finding: &Finding) -> Option<(Reason, String)> {
    let key = Selector::ANNOTATION;
    match finding {
        Finding::InvalidSelector(error) => Some((
            Reason::InvalidSelector,
            format!("No Pod is added to the slices until the annotation {key} is corrected: {error}"),
        )),
        Finding::AnnotationLost => Some((
            Reason::SelectorRemoved,
            format!(
                "The Service has lost the annotation {key}, so no Pod is added to its slices. Put a selector back, there or in spec.selector"
            ),
        )),
        Finding::MisspeltAnnotation(misspelling) => {
            Some((Reason::UnknownAnnotation, format!("It has no effect: {misspelling}")))
        }
        Finding::InvalidZoneSettings(error) => {
            Some((Reason::InvalidZoneSettings, format!("The Service gets no bounded hints, because {error}")))
        }
        Finding::AnnotationOverruled => Some((
            Reason::SelectorAnnotationIgnored,
            format!("The Service has spec.selector, so the annotation {key} is ignored. Remove one of them"),
        )),
        _ => None,
    }
}
