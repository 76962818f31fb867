//! The findings that wait to be told.

use std::collections::{BTreeMap, BTreeSet};

use super::notice::Finding;
use crate::cluster::ServiceId;
use crate::model::Name;
use crate::traffic::Diversion;

/// A Service has one warning at most on each.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Topic {
    Annotation,
    Misspelling,
    Distribution,
    ZoneSettings,
    Drain(Diversion),
    Steering,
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
