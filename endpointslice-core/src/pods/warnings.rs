use std::collections::{BTreeMap, BTreeSet};

use super::ids::ServiceId;
use crate::cluster::{SelectorError, Unpublished, ZoneSettingsError};
use crate::model::{Name, Priority};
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
    /// Its annotation selects its Pods, and their endpoints have changed since this was last said. It has the
    /// priority of the most pressing change.
    EndpointsChanged(Priority),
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

#[derive(Default)]
pub(super) struct Warnings {
    /// Those that nobody has taken yet. A cure cancels one.
    untold: BTreeMap<(ServiceId, Topic), Finding>,
    /// The Pods that are left out, told or not.
    left_out: BTreeMap<ServiceId, BTreeSet<Name>>,
}

impl Warnings {
    pub(super) fn set(&mut self, service: ServiceId, topic: Topic, warning: Option<Finding>) {
        if let Topic::Pod(pod) = &topic {
            if warning.is_some() {
                self.left_out.entry(service).or_default().insert(pod.clone());
            } else if let Some(pods) = self.left_out.get_mut(&service) {
                pods.remove(pod);
            }
        }
        match warning {
            Some(warning) => self.untold.insert((service, topic), warning),
            None => self.untold.remove(&(service, topic)),
        };
    }

    pub(super) fn left_out(&self, service: ServiceId) -> usize {
        self.left_out.get(&service).map_or(0, BTreeSet::len)
    }

    pub(super) fn note_endpoints_changed(&mut self, service: ServiceId, priority: Priority) {
        let untold = self.untold.get(&(service, Topic::Endpoints));
        if !matches!(untold, Some(Finding::EndpointsChanged(earlier)) if *earlier <= priority) {
            self.set(service, Topic::Endpoints, Some(Finding::EndpointsChanged(priority)));
        }
    }

    pub(super) fn cancel_all(&mut self, service: ServiceId) -> Vec<(Topic, Finding)> {
        self.left_out.remove(&service);
        let keys = self.untold.range((service, Topic::Annotation)..).map(|(key, _)| key);
        let own: Vec<_> = keys.take_while(|(id, _)| *id == service).cloned().collect();
        own.into_iter().filter_map(|key| self.untold.remove(&key).map(|warning| (key.1, warning))).collect()
    }

    pub(super) fn pop(&mut self) -> Option<(ServiceId, Finding)> {
        self.untold.pop_first().map(|((service, _), warning)| (service, warning))
    }
}
