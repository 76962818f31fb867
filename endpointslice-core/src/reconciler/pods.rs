//! Pods, and how their changes reach the Services that select them.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};

use super::Reconciler;
use super::label_index::GroupId;
use super::lists::{Kind, Round};
use super::managed::ManagedId;
use crate::arena::{Arena, Id};
use crate::cluster::{Pod, Unpublished};
use crate::model::Identity;
use crate::sorted_set::SortedSet;

pub(super) type PodId = Id<PodRecord>;

pub(super) struct PodRecord {
    pub(super) pod: Pod,
    pub(super) group: GroupId,
    seen: Round,
}

#[derive(Default)]
pub(super) struct Pods {
    pub(super) records: Arena<PodRecord>,
    by_name: HashTable<PodId>,
    hasher: DefaultHashBuilder,
}

/// Whether the time of a Pod's last readiness change is news to a Service.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Transition {
    New,
    Known,
}

fn hash(hasher: &DefaultHashBuilder, pod: &Pod) -> u64 {
    hasher.hash_one((&pod.namespace, &pod.name))
}

impl Pods {
    fn find(&self, pod: &Pod) -> Option<PodId> {
        let same = |other: &Pod| other.name == pod.name && other.namespace == pod.namespace;
        self.by_name.find(hash(&self.hasher, pod), |&id| same(&self.records[id].pod)).copied()
    }

    fn insert(&mut self, record: PodRecord) -> PodId {
        let id = self.records.insert(record);
        let hash_of = |&id: &PodId| hash(&self.hasher, &self.records[id].pod);
        self.by_name.insert_unique(hash_of(&id), id, hash_of);
        id
    }

    fn remove(&mut self, id: PodId) -> PodRecord {
        let record = self.records.remove(id);
        if let Ok(slot) = self.by_name.find_entry(hash(&self.hasher, &record.pod), |&other| other == id) {
            slot.remove();
        }
        record
    }

    pub(super) fn is_empty(&self) -> bool {
        self.records.is_empty() && self.by_name.is_empty()
    }
}

impl Reconciler {
    pub(super) fn put_pod(&mut self, mut pod: Pod) {
        let seen = self.lists.round(Kind::Pod);
        let known = self.pods.find(&pod);
        if let Some(record) = known.map(|id| &mut self.pods.records[id]) {
            record.seen = seen;
            if record.pod == pod {
                return;
            }
            pod.name = record.pod.name.clone();
        }
        self.pool.share(&mut pod.namespace);
        pod.node.iter_mut().chain(&mut pod.subdomain).for_each(|name| self.pool.share(name));
        self.pool.share_ports(&mut pod.ports);
        let selects = |id: ManagedId| {
            self.managed[id].service.as_ref().is_some_and(|s| pod.labels.includes(&s.selector))
        };
        let group = self.labels.group(&pod.namespace, &pod.labels, &mut self.pool, selects);
        pod.labels = self.labels.groups[group].labels.clone();

        let node = pod.node.clone();
        let record = PodRecord { pod, group, seen };
        let (id, old) = match known {
            Some(id) => (id, Some(std::mem::replace(&mut self.pods.records[id], record))),
            None => (self.pods.insert(record), None),
        };
        self.labels.groups[group].pods.insert(id);
        self.nodes.move_pod(id, old.as_ref().and_then(|old| old.pod.node.as_ref()), node.as_ref());
        let services = self.labels.groups[group].services.clone();
        let former = old
            .as_ref()
            .map_or_else(SortedSet::default, |old| self.labels.groups[old.group].services.clone());
        if let Some(old) = &old {
            let new = &self.pods.records[id].pod;
            let same_backend = (old.pod.ipv4, old.pod.ipv6, &old.pod.hostname, &old.pod.subdomain)
                == (new.ipv4, new.ipv6, &new.hostname, &new.subdomain);
            for &service in
                former.iter().filter(|service| !same_backend || services.binary_search(service).is_err())
            {
                self.withdraw(&old.pod, service);
            }
            if old.group != group {
                self.labels.remove_pod(old.group, id);
            }
            self.pool.note_dropped();
        }
        let same_time =
            old.is_some_and(|old| old.pod.ready_changed == self.pods.records[id].pod.ready_changed);
        for &service in services.iter() {
            let known = same_time && former.binary_search(&service).is_ok();
            if self.publish(id, service, if known { Transition::Known } else { Transition::New }) {
                self.release_after(service, self.config.batch_period);
            }
        }
    }

    pub(super) fn delete_pod(&mut self, pod: &Pod) {
        if let Some(id) = self.pods.find(pod) {
            self.remove_pod(id);
        }
    }

    pub(super) fn sweep_pods(&mut self) {
        for id in self.pods.records.ids() {
            if self.pods.records[id].seen != self.lists.round(Kind::Pod) {
                self.remove_pod(id);
            }
        }
    }

    fn remove_pod(&mut self, id: PodId) {
        let PodRecord { pod, group, .. } = self.pods.remove(id);
        for &service in self.labels.groups[group].services.clone().iter() {
            self.withdraw(&pod, service);
        }
        self.labels.remove_pod(group, id);
        self.nodes.move_pod(id, pod.node.as_ref(), None);
        self.pool.note_dropped();
    }

    fn withdraw(&mut self, pod: &Pod, id: ManagedId) {
        let managed = &mut self.managed[id];
        let Some(service) = &managed.service else { return };
        let mut changed = false;
        for endpoint in service.families.iter().filter_map(|&family| pod.bare_endpoint(service, family)) {
            changed |= managed.slices.retract(&endpoint, self.clock.tick());
            if let Some(activity) = &mut managed.activity {
                activity.triggers.remove(&Identity(endpoint));
                activity.left_out.remove(&pod.name);
            }
        }
        if changed {
            self.release_after(id, self.config.batch_period);
        }
    }

    /// Brings a Service's endpoints for one Pod up to date. Returns whether they changed.
    pub(super) fn publish(&mut self, pod: PodId, id: ManagedId, transition: Transition) -> bool {
        let trigger_wanted = transition == Transition::New && self.is_synced();
        let (pod, managed, tick) = (&self.pods.records[pod].pod, &mut self.managed[id], self.clock.tick());
        let Some(service) = &managed.service else { return false };
        let node = pod.node.as_ref().and_then(|name| self.nodes.get(name));
        let (mut changed, mut left_out) = (false, None);
        for &family in &service.families {
            let changed_endpoint = match pod.endpoint(service, node, family) {
                Ok((endpoint, mut ports)) => {
                    self.pool.share_ports(&mut ports);
                    managed.slices.desire(endpoint.clone(), ports, tick).then_some(endpoint)
                }
                Err(why) => {
                    if !matches!(why, Unpublished::Finished | Unpublished::NoAddress(_)) {
                        left_out = Some(why);
                    }
                    pod.bare_endpoint(service, family)
                        .filter(|endpoint| managed.slices.retract(endpoint, tick))
                }
            };
            changed |= changed_endpoint.is_some();
            if let (Some(endpoint), Some(time), true) = (changed_endpoint, pod.ready_changed, trigger_wanted)
            {
                managed.activity.get_or_insert_default().triggers.entry(Identity(endpoint)).or_insert(time);
            }
        }
        if let Some(why) = left_out {
            managed.activity().left_out.insert(pod.name.clone(), why);
            self.touch(id);
        } else if let Some(activity) = &mut managed.activity {
            activity.left_out.remove(&pod.name);
        }
        changed
    }
}
