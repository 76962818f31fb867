//! The frozen Services. With no selector to go by, each selects the Pods that its slices list.

use std::collections::{BTreeMap, BTreeSet};

use hashbrown::HashMap;

use crate::cluster::{Pod, ServiceId};
use crate::collections::SortedSet;
use crate::model::Name;

/// A namespace and a name.
type PodKey = (Name, Name);

#[derive(Default)]
pub(super) struct Frozen {
    listed: BTreeMap<ServiceId, Vec<PodKey>>,
    by_pod: HashMap<PodKey, SortedSet<ServiceId>>,
    /// Those whose slices or Pods have changed.
    stale: BTreeSet<ServiceId>,
}

impl Frozen {
    pub(super) fn set(&mut self, id: ServiceId, pods: Vec<PodKey>) {
        self.remove(id);
        for pod in &pods {
            self.by_pod.entry(pod.clone()).or_default().insert(id);
        }
        self.listed.insert(id, pods);
    }

    pub(super) fn remove(&mut self, id: ServiceId) {
        self.stale.remove(&id);
        for pod in self.listed.remove(&id).unwrap_or_default() {
            let Some(services) = self.by_pod.get_mut(&pod) else { continue };
            services.remove(id);
            if services.is_empty() {
                self.by_pod.remove(&pod);
            }
        }
    }

    pub(super) fn note_service(&mut self, id: ServiceId) {
        if self.listed.contains_key(&id) {
            self.stale.insert(id);
        }
    }

    pub(super) fn note_pod(&mut self, pod: &Pod) {
        if !self.is_empty()
            && let Some(services) = self.by_pod.get(&(pod.namespace.clone(), pod.name.clone()))
        {
            self.stale.extend(services.iter());
        }
    }

    pub(super) fn note_all(&mut self) {
        self.stale.extend(self.listed.keys());
    }

    pub(super) fn services(&self) -> impl Iterator<Item = ServiceId> {
        self.listed.keys().copied()
    }

    pub(super) fn pop_stale(&mut self) -> Option<ServiceId> {
        self.stale.pop_first()
    }

    pub(super) fn has_stale(&self) -> bool {
        !self.stale.is_empty()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.listed.is_empty()
    }
}
