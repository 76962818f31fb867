//! A model of the API server: versions, preconditions, finalizers, a label selector on slices, and admission.

use std::collections::BTreeMap;

use endpointslice_core::cluster::{Node, Pod, Service};
use endpointslice_core::reconciler::{Action, Config, Kind, Object, Outcome, ServiceRef};
use endpointslice_core::{Address, Conditions, Endpoint, Name, Rejected, Slice, Verb, Write};

pub const KINDS: [Kind; 4] = [Kind::Pod, Kind::Service, Kind::Node, Kind::Slice];

type Key = (usize, Name, Name);

#[derive(Clone, Debug)]
pub enum Event {
    Put(Object),
    Delete(Object),
}

#[derive(Clone, Default)]
pub struct Server {
    pub version: u64,
    objects: BTreeMap<Key, Object>,
    /// Each kind's watch events.
    pub logs: [Vec<Event>; 4],
    /// Kept across a restore, since UIDs never repeat.
    pub last_uid: u64,
    pub refuses: Vec<Verb>,
    /// The most slices that a namespace may have.
    pub quota: Option<usize>,
    /// A webhook removes all hints.
    pub strips_hints: bool,
    /// A webhook makes every endpoint ready.
    pub forces_ready: bool,
    /// A policy refuses any slice with one of these addresses.
    pub forbids: Vec<Address>,
    /// What a refusal looks like, from a webhook that picks its own status code. It then names no endpoint.
    pub disguise: Option<Outcome>,
}

fn key(object: &Object) -> Key {
    match object {
        Object::Pod(pod) => (0, pod.namespace.clone(), pod.name.clone()),
        Object::Service(service) => (1, service.namespace.clone(), service.name.clone()),
        Object::Node(node) => (2, Name::default(), node.name.clone()),
        Object::Slice(slice) => (3, slice.namespace.clone(), slice.name.clone()),
    }
}

fn is_watched(object: &Object) -> bool {
    !matches!(object, Object::Slice(slice) if slice.labels.get(Slice::MANAGED_BY_LABEL) != Some(&Config::default().managed_by))
}

impl Server {
    pub fn put(&mut self, mut object: Object) {
        self.version += 1;
        if let Object::Slice(slice) = &mut object {
            self.last_uid += 1;
            slice.uid.get_or_insert(self.last_uid.to_string().as_str().into());
            slice.resource_version = Some(self.version);
        }
        let key = key(&object);
        let old = self.objects.insert(key.clone(), object.clone());
        if is_watched(&object) {
            self.logs[key.0].push(Event::Put(object));
        } else {
            self.log_deletion(old);
        }
    }

    /// Removes an object outright, whatever finalizers it has.
    pub fn remove(&mut self, object: &Object) {
        self.version += 1;
        let old = self.objects.remove(&key(object));
        self.log_deletion(old);
    }

    fn log_deletion(&mut self, old: Option<Object>) {
        let Some(mut old) = old.filter(is_watched) else { return };
        if let Object::Slice(slice) = &mut old {
            slice.resource_version = Some(self.version);
        }
        self.logs[key(&old).0].push(Event::Delete(old));
    }

    pub fn delete_slice(&mut self, mut slice: Slice) {
        slice.deleting = true;
        if slice.finalizers.is_empty() {
            self.remove(&Object::Slice(slice))
        } else {
            self.put(Object::Slice(slice))
        }
    }

    pub fn all(&self) -> Vec<Object> {
        self.objects.values().cloned().collect()
    }

    pub fn list(&self, kind: usize) -> Vec<Object> {
        self.objects
            .iter()
            .filter(|(key, object)| key.0 == kind && is_watched(object))
            .map(|(_, object)| object.clone())
            .collect()
    }

    pub fn pods(&self) -> impl Iterator<Item = &Pod> {
        self.objects
            .values()
            .filter_map(|object| if let Object::Pod(pod) = object { Some(pod) } else { None })
    }

    pub fn services(&self) -> impl Iterator<Item = &Service> {
        self.objects
            .values()
            .filter_map(|object| if let Object::Service(service) = object { Some(service) } else { None })
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.objects
            .values()
            .filter_map(|object| if let Object::Node(node) = object { Some(node) } else { None })
    }

    /// Every slice, also those of other managers and those being deleted.
    pub fn slices(&self) -> impl Iterator<Item = &Slice> {
        self.objects
            .values()
            .filter_map(|object| if let Object::Slice(slice) = object { Some(slice) } else { None })
    }

    fn slice(&self, namespace: &Name, name: &Name) -> Option<Slice> {
        self.slices().find(|slice| (&slice.namespace, &slice.name) == (namespace, name)).cloned()
    }

    /// Deletes the slices whose owners are all gone.
    pub fn collect_garbage(&mut self) {
        let is_alive =
            |uid: &endpointslice_core::Uid| self.services().any(|service| service.uid.as_ref() == Some(uid));
        let is_orphan = |slice: &&Slice| {
            !slice.deleting
                && !slice.owners.is_empty()
                && !slice.owners.iter().any(|owner| is_alive(&owner.uid))
        };
        let orphans: Vec<Slice> = self.slices().filter(is_orphan).cloned().collect();
        orphans.into_iter().for_each(|slice| self.delete_slice(slice));
    }

    pub fn has(&self, wanted: &ServiceRef) -> bool {
        self.services().any(|service| service.uid == wanted.uid)
    }

    pub fn perform(&mut self, namespace: &Name, action: &Action) -> Outcome {
        let name = match action {
            Action::Read(name) => name,
            Action::Write(write) => match self.write(write) {
                Some(outcome) => return outcome,
                None => &write.slice.name,
            },
        };
        self.slice(namespace, name).map_or(Outcome::NotFound, |slice| Outcome::Stored(Box::new(slice)))
    }

    /// Names the culprits as a worker would, which does not look for them while the write has a smaller part.
    fn admit(&self, write: &Write) -> Option<Outcome> {
        if self.refuses.contains(&write.verb) {
            return Some(Outcome::Refused);
        }
        let used = || self.slices().filter(|slice| slice.namespace == write.slice.namespace).count();
        if write.verb == Verb::Create && self.quota.is_some_and(|quota| used() >= quota) {
            return Some(Outcome::QuotaExceeded);
        }
        let forbidden = write.slice.endpoints.iter().filter(|it| self.forbids.contains(it.address()));
        let culprits: Vec<_> = forbidden.map(|it| Rejected::denied(it.clone(), "forbidden")).collect();
        match write.verb {
            _ if culprits.is_empty() => None,
            Verb::Delete => None,
            _ if write.narrowed().is_some() => Some(Outcome::Refused),
            _ => Some(Outcome::RefusedEndpoints(culprits)),
        }
    }

    /// Lifts every policy, and removes the webhook that changes conditions.
    pub fn admit_all(&mut self) {
        (self.refuses, self.quota, self.forbids, self.disguise, self.forces_ready) = Default::default();
    }

    /// `None` if the slice was stored.
    fn write(&mut self, write: &Write) -> Option<Outcome> {
        let mut slice = write.slice.clone();
        if let Some(refusal) = self.admit(write) {
            return Some(self.disguise.clone().unwrap_or(refusal));
        }
        match (write.verb, self.slice(&slice.namespace, &slice.name)) {
            (Verb::Create, Some(_)) => return Some(Outcome::Conflict),
            (Verb::Create, None) => {}
            (_, None) => return Some(Outcome::NotFound),
            (_, Some(old)) if (&old.uid, old.resource_version) != (&slice.uid, slice.resource_version) => {
                return Some(Outcome::Conflict);
            }
            (Verb::Update, Some(old)) => assert_eq!(old.address_type, slice.address_type),
            (Verb::Delete, Some(old)) => {
                self.delete_slice(old);
                return Some(Outcome::Deleted);
            }
        }
        if self.strips_hints {
            slice.endpoints = slice.endpoints.into_iter().map(Endpoint::without_hints).collect();
        }
        if self.forces_ready {
            slice.endpoints =
                slice.endpoints.into_iter().map(|it| it.with_conditions(Conditions::READY)).collect();
        }
        if self.slice(&slice.namespace, &slice.name).as_ref() != Some(&slice) {
            self.put(Object::Slice(slice));
        }
        None
    }
}
