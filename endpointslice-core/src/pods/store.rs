//! The Pods, packed: there is one record for every Pod in the cluster.

use std::hash::BuildHasher;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::time::{Duration, SystemTime};

use hashbrown::{DefaultHashBuilder, HashTable};

use super::ids::{GroupId, PodId};
use super::label_index::Groups;
use super::label_values::LabelValues;
use crate::cluster::Pod;
use crate::collections::{Arena, ListGeneration};
use crate::model::{Labels, Name, Ports, Uid};

/// A [`Pod`]. Its group has most of its labels.
pub(super) struct PodRecord {
    pub(super) group: GroupId,
    pub(super) values: LabelValues,
    pub(super) seen: ListGeneration,
    namespace: Name,
    name: Name,
    uid: Option<Uid>,
    node: Option<Name>,
    /// The hostname and the subdomain, if it has either.
    dns: Option<Box<[Option<Name>; 2]>>,
    ports: Ports,
    ipv4: Option<Ipv4Addr>,
    ipv6: Option<Ipv6Addr>,
    /// In seconds since 1970, which is as fine as the API keeps it. 0 is none.
    ready_changed: u32,
    ready: bool,
    deleting: bool,
    finished: bool,
}

impl PodRecord {
    pub(super) fn new(pod: Pod, (group, values): (GroupId, LabelValues), seen: ListGeneration) -> Self {
        let Pod {
            namespace,
            name,
            uid,
            labels: _,
            node,
            hostname,
            subdomain,
            ports,
            ipv4,
            ipv6,
            ready,
            ready_changed,
            deleting,
            finished,
        } = pod;
        // As in a StatefulSet.
        let hostname = hostname.map(|hostname| if hostname == name { name.clone() } else { hostname });
        let dns = (hostname.is_some() || subdomain.is_some()).then(|| Box::new([hostname, subdomain]));
        let seconds = ready_changed
            .and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_secs().try_into().ok());
        Self {
            group,
            values,
            seen,
            namespace,
            name,
            uid,
            node,
            dns,
            ports,
            ipv4,
            ipv6,
            ready_changed: seconds.unwrap_or(0),
            ready,
            deleting,
            finished,
        }
    }

    pub(super) fn has_labels(&self, labels: &Labels, groups: &Groups) -> bool {
        self.values
            .unpack(&groups[self.group].labels)
            .eq(labels.iter().map(|(key, value)| (key, value.as_str())))
    }

    /// The Pod, with its group's labels, which are as good as its own to any selector.
    pub(super) fn unpack(&self, groups: &Groups) -> Pod {
        let [hostname, subdomain] = self.dns.as_deref().cloned().unwrap_or_default();
        Pod {
            namespace: self.namespace.clone(),
            name: self.name.clone(),
            uid: self.uid.clone(),
            labels: groups[self.group].labels.clone(),
            node: self.node.clone(),
            hostname,
            subdomain,
            ports: self.ports.clone(),
            ipv4: self.ipv4,
            ipv6: self.ipv6,
            ready: self.ready,
            ready_changed: (self.ready_changed > 0)
                .then(|| SystemTime::UNIX_EPOCH + Duration::from_secs(self.ready_changed.into())),
            deleting: self.deleting,
            finished: self.finished,
        }
    }

    fn key(&self) -> (&Name, &Name) {
        (&self.name, &self.namespace)
    }
}

#[derive(Default)]
pub(super) struct PodStore {
    pub(super) records: Arena<PodRecord, Pod>,
    by_name: HashTable<PodId>,
    hasher: DefaultHashBuilder,
}

impl PodStore {
    pub(super) fn find(&self, namespace: &Name, name: &Name) -> Option<PodId> {
        let key = (name, namespace);
        self.by_name.find(self.hasher.hash_one(key), |&id| self.records[id].key() == key).copied()
    }

    pub(super) fn insert(&mut self, record: PodRecord) -> PodId {
        let id = self.records.insert(record);
        let hash = |&id: &PodId| self.hasher.hash_one(self.records[id].key());
        self.by_name.insert_unique(hash(&id), id, hash);
        id
    }

    pub(super) fn remove(&mut self, id: PodId) -> PodRecord {
        let record = self.records.remove(id);
        if let Ok(slot) = self.by_name.find_entry(self.hasher.hash_one(record.key()), |&other| other == id) {
            slot.remove();
        }
        record
    }

    pub(super) fn is_empty(&self) -> bool {
        self.records.is_empty() && self.by_name.is_empty()
    }
}
