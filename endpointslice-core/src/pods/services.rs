//! The Services.

use hashbrown::HashMap;

use crate::cluster::{Clients, Selector, Service, ServiceId};
use crate::collections::{Arena, ListGeneration};
use crate::model::{Interner, Name};

pub(super) struct ServiceRecord {
    pub(super) service: Service,
    pub(super) seen: ListGeneration,
    /// Whether its Pods are followed.
    pub(super) selects: bool,
}

impl ServiceRecord {
    pub(super) fn selector(&self) -> Option<Selector> {
        if self.selects { self.service.effective_selector() } else { None }
    }

    /// Its clients, if they are followed.
    pub(super) fn clients(&self) -> Option<&Clients> {
        if self.selects && self.service.max_zone_overload().is_some() { self.service.clients() } else { None }
    }
}

#[derive(Default)]
pub(super) struct Services {
    pub(super) records: Arena<ServiceRecord, Service>,
    by_name: HashMap<(Name, Name), ServiceId>,
}

impl Services {
    pub(super) fn find(&self, namespace: &Name, name: &Name) -> Option<ServiceId> {
        self.by_name.get(&(namespace.clone(), name.clone())).copied()
    }

    pub(super) fn insert(&mut self, record: ServiceRecord) -> ServiceId {
        let key = (record.service.namespace.clone(), record.service.name.clone());
        let id = self.records.insert(record);
        self.by_name.insert(key, id);
        id
    }

    pub(super) fn remove(&mut self, id: ServiceId) -> ServiceRecord {
        let record = self.records.remove(id);
        self.by_name.remove(&(record.service.namespace.clone(), record.service.name.clone()));
        record
    }

    pub(super) fn is_empty(&self) -> bool {
        self.records.is_empty() && self.by_name.is_empty()
    }
}

pub(crate) fn compact(service: &mut Service, interner: &mut Interner) {
    interner.share(&mut service.namespace);
    interner.share(&mut service.name);
    service.labels = interner.labels(&service.labels);
    service.selector = if service.selector == service.labels {
        service.labels.clone()
    } else {
        interner.labels(&service.selector)
    };
    for port in service.ports.iter_mut() {
        interner.share(&mut port.name);
    }
    service.ports.shrink_to_fit();
}
