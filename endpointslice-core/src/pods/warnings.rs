use std::collections::BTreeMap;

use super::services::ServiceId;
use crate::cluster::{SelectorError, Unpublished};
use crate::model::Name;

#[derive(PartialEq)]
pub(crate) enum Warning {
    PodLeftOut(Name, Unpublished),
    UnknownTrafficDistribution(Name),
    InvalidSelector(SelectorError),
    AnnotationOverruled,
    SelectsByAnnotation,
    /// Only of an annotated Service.
    EndpointsChanged {
        withdraws: bool,
    },
}

/// A Service has one warning at most on each.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Topic {
    Annotation,
    Distribution,
    Endpoints,
    Pod(Name),
}

/// The warnings that nobody has taken yet. A cure cancels one.
#[derive(Default)]
pub(super) struct Warnings(BTreeMap<(ServiceId, Topic), Warning>);

impl Warnings {
    pub(super) fn set(&mut self, service: ServiceId, topic: Topic, warning: Option<Warning>) {
        match warning {
            Some(warning) => self.0.insert((service, topic), warning),
            None => self.0.remove(&(service, topic)),
        };
    }

    pub(super) fn note_endpoints_changed(&mut self, service: ServiceId, withdraws: bool) {
        if withdraws || !self.0.contains_key(&(service, Topic::Endpoints)) {
            self.set(service, Topic::Endpoints, Some(Warning::EndpointsChanged { withdraws }));
        }
    }

    pub(super) fn cancel_all(&mut self, service: ServiceId) -> Vec<(Topic, Warning)> {
        let keys = self.0.range((service, Topic::Annotation)..).map(|(key, _)| key);
        let own: Vec<_> = keys.take_while(|(id, _)| *id == service).cloned().collect();
        own.into_iter().filter_map(|key| self.0.remove(&key).map(|warning| (key.1, warning))).collect()
    }

    pub(super) fn pop(&mut self) -> Option<(ServiceId, Warning)> {
        self.0.pop_first().map(|((service, _), warning)| (service, warning))
    }
}
