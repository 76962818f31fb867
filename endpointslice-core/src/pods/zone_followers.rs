//! The Services whose hints follow the cluster's zones, and the client Pods that some of them go by.

use std::collections::BTreeSet;

use hashbrown::HashMap;

use super::ids::{ClientsId, ServiceId};
use crate::cluster::{Clients, Service};
use crate::collections::{Arena, SortedSet, Tally};
use crate::model::{Hints, Name, Zones};

struct ClientPods {
    clients: Clients,
    ready_by_zone: Tally<Name>,
    services: SortedSet<ServiceId>,
}

#[derive(Default)]
pub(super) struct ZoneFollowers {
    services: SortedSet<ServiceId>,
    client_pods: Arena<ClientPods, Clients>,
    by_clients: HashMap<Clients, ClientsId>,
    /// Those whose Services have yet to hear of their counts.
    changed: BTreeSet<ClientsId>,
}

/// Clients matter only under a bound.
fn clients_of(service: &Service) -> Option<&Clients> {
    service.max_zone_overload().and(service.clients())
}

impl ZoneFollowers {
    /// Returns the id of its clients if they are new, and must be looked for and counted.
    pub(super) fn add(&mut self, id: ServiceId, service: &Service) -> Option<ClientsId> {
        if service.follows_zones() {
            self.services.insert(id);
        }
        let clients = clients_of(service)?;
        let is_new = !self.by_clients.contains_key(clients);
        let clients_id = *self.by_clients.entry(clients.clone()).or_insert_with(|| {
            let ready_by_zone = Tally::default();
            self.client_pods.insert(ClientPods {
                clients: clients.clone(),
                ready_by_zone,
                services: SortedSet::default(),
            })
        });
        self.client_pods[clients_id].services.insert(id);
        self.changed.insert(clients_id);
        is_new.then_some(clients_id)
    }

    /// Returns its clients, if no other Service goes by them.
    pub(super) fn remove(&mut self, id: ServiceId, service: &Service) -> Option<(ClientsId, Clients)> {
        self.services.remove(id);
        let clients = clients_of(service)?;
        let clients_id = *self.by_clients.get(clients)?;
        self.client_pods[clients_id].services.remove(id);
        if !self.client_pods[clients_id].services.is_empty() {
            return None;
        }
        self.by_clients.remove(clients);
        self.changed.remove(&clients_id);
        Some((clients_id, self.client_pods.remove(clients_id).clients))
    }

    pub(super) fn clients(&self, id: ClientsId) -> &Clients {
        &self.client_pods[id].clients
    }

    /// Counts a ready client Pod in or out.
    pub(super) fn count_client(&mut self, id: ClientsId, zone: &Name, sign: isize) {
        self.client_pods[id].ready_by_zone.add(zone, sign);
        self.changed.insert(id);
    }

    /// The Services that need their [hints](Self::hints) anew.
    pub(super) fn take_changed(&mut self, have_zones_changed: bool) -> Vec<ServiceId> {
        let changed = std::mem::take(&mut self.changed);
        if have_zones_changed {
            return self.services.to_vec();
        }
        changed.into_iter().flat_map(|id| self.client_pods[id].services.iter().copied()).collect()
    }

    pub(super) fn hints(&self, service: &Service, zones: &Zones) -> Hints {
        let clients = clients_of(service).and_then(|clients| self.by_clients.get(clients));
        match (service.hints(zones), clients) {
            (Hints::Bounded(by_cpu, bound), Some(&id)) => {
                let counts = self.client_pods[id].ready_by_zone.iter();
                Hints::Bounded(by_cpu.with_clients(counts.map(|(zone, count)| (zone, count as u64))), bound)
            }
            (hints, _) => hints,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.services.is_empty() && self.client_pods.is_empty() && self.by_clients.is_empty()
    }
}
