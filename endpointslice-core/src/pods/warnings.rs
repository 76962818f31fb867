use std::collections::BTreeMap;

use super::ids::ServiceId;
use crate::cluster::{SelectorError, Unpublished, ZoneSettingsError};
use crate::model::Name;
use crate::publisher;

/// What a [`Notice`](crate::reconciler::Notice) says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Finding {
    /// The Pod of this name has an address but cannot be published.
    PodLeftOut(Name, Unpublished),
    /// `spec.trafficDistribution` has this unknown value, which gives no hints.
    UnknownTrafficDistribution(Name),
    /// The selector in its annotation has this fault, so its slices stay as they are.
    InvalidSelector(SelectorError),
    /// It has `spec.selector`, so the selector in its annotation is ignored.
    AnnotationOverruled,
    /// Its annotations about zones have this fault, so it gets the hints that it would without them.
    InvalidZoneSettings(ZoneSettingsError),
    /// Fewer than half of its ready endpoints would remain, so those on drained Nodes keep their traffic.
    DrainRefused,
    /// Its annotation selects its Pods, and it is new or has changed. See
    /// [`Reconciler::poll_take_over`](crate::reconciler::Reconciler::poll_take_over).
    SelectsByAnnotation,
    /// Its annotation selects its Pods, and their endpoints have changed since this was last said.
    EndpointsChanged {
        /// Whether one that was ready no longer is.
        withdraws: bool,
    },
    /// Something about its slices. An endpoint that is left out comes as [`Finding::PodLeftOut`].
    Slices(publisher::Finding),
}

/// A Service has one warning at most on each.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Topic {
    Annotation,
    Distribution,
    ZoneSettings,
    Drain,
    Endpoints,
    Pod(Name),
}

/// The warnings that nobody has taken yet. A cure cancels one.
#[derive(Default)]
pub(super) struct Warnings(BTreeMap<(ServiceId, Topic), Finding>);

impl Warnings {
    pub(super) fn set(&mut self, service: ServiceId, topic: Topic, warning: Option<Finding>) {
        match warning {
            Some(warning) => self.0.insert((service, topic), warning),
            None => self.0.remove(&(service, topic)),
        };
    }

    pub(super) fn note_endpoints_changed(&mut self, service: ServiceId, withdraws: bool) {
        if withdraws || !self.0.contains_key(&(service, Topic::Endpoints)) {
            self.set(service, Topic::Endpoints, Some(Finding::EndpointsChanged { withdraws }));
        }
    }

    pub(super) fn cancel_all(&mut self, service: ServiceId) -> Vec<(Topic, Finding)> {
        let keys = self.0.range((service, Topic::Annotation)..).map(|(key, _)| key);
        let own: Vec<_> = keys.take_while(|(id, _)| *id == service).cloned().collect();
        own.into_iter().filter_map(|key| self.0.remove(&key).map(|warning| (key.1, warning))).collect()
    }

    pub(super) fn pop(&mut self) -> Option<(ServiceId, Finding)> {
        self.0.pop_first().map(|((service, _), warning)| (service, warning))
    }
}
