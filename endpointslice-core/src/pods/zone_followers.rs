//! The Services whose hints follow the cluster's zones, and the client Pods that some of them go by.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use hashbrown::HashMap;

use super::damping::DampedDemand;
use super::ids::{ClientsId, ServiceId};
use crate::cluster::{Clients, Service};
use crate::collections::{Arena, Queue, SortedSet, Tally};
use crate::model::{Demand, Hints, Name, Zones};

struct ClientPods {
    clients: Clients,
    ready_by_zone: Tally<Name>,
}

/// Where a bounded Service's traffic comes from: these clients, or else all the Nodes.
type Source = Option<ClientsId>;

#[derive(Default)]
struct Bounded {
    demand: DampedDemand,
    services: SortedSet<ServiceId>,
}

#[derive(Default)]
pub(super) struct ZoneFollowers {
    under_auto: SortedSet<ServiceId>,
    bounded: BTreeMap<Source, Bounded>,
    client_pods: Arena<ClientPods, Clients>,
    by_clients: HashMap<Clients, ClientsId>,
    /// The sources whose counts have changed since their demand was worked out.
    changed: BTreeSet<Source>,
    deadlines: BTreeSet<(Instant, Source)>,
    /// The Services that need their [hints](Self::hints) anew.
    stale: Queue<ServiceId>,
}

impl ZoneFollowers {
    fn source_of(&self, service: &Service) -> Source {
        self.by_clients.get(service.clients()?).copied()
    }

    fn actual_demand(&self, source: Source, zones: &Zones) -> Demand {
        let Some(id) = source else { return zones.demand().clone() };
        let counts = self.client_pods[id].ready_by_zone.iter();
        zones.demand().with_clients(counts.map(|(zone, count)| (zone, count as u64)))
    }

    /// Returns the id of a Service's clients if they are new, and must be counted before it is [added](Self::add).
    pub(super) fn add_clients(&mut self, service: &Service) -> Option<ClientsId> {
        let clients = service.max_zone_overload().and(service.clients())?;
        if self.by_clients.contains_key(clients) {
            return None;
        }
        let id =
            self.client_pods.insert(ClientPods { clients: clients.clone(), ready_by_zone: Tally::default() });
        self.by_clients.insert(clients.clone(), id);
        Some(id)
    }

    pub(super) fn add(&mut self, id: ServiceId, service: &Service, zones: &Zones) {
        if service.max_zone_overload().is_some() {
            let source = self.source_of(service);
            let demand = DampedDemand::new(self.actual_demand(source, zones));
            self.bounded
                .entry(source)
                .or_insert(Bounded { demand, ..Bounded::default() })
                .services
                .insert(id);
        } else if service.auto_topology {
            self.under_auto.insert(id);
        }
    }

    /// Returns its clients, if no other Service goes by them.
    pub(super) fn remove(&mut self, id: ServiceId, service: &Service) -> Option<(ClientsId, Clients)> {
        self.under_auto.remove(id);
        self.stale.remove(id);
        service.max_zone_overload()?;
        let source = self.source_of(service);
        let bounded = self.bounded.get_mut(&source)?;
        bounded.services.remove(id);
        if !bounded.services.is_empty() {
            return None;
        }
        if let Some(deadline) = self.bounded.remove(&source)?.demand.deadline() {
            self.deadlines.remove(&(deadline, source));
        }
        self.changed.remove(&source);
        let clients = self.client_pods.remove(source?).clients;
        self.by_clients.remove(&clients);
        Some((source?, clients))
    }

    pub(super) fn clients(&self, id: ClientsId) -> &Clients {
        &self.client_pods[id].clients
    }

    /// Counts a ready client Pod in or out.
    pub(super) fn count_client(&mut self, id: ClientsId, zone: &Name, sign: isize) {
        self.client_pods[id].ready_by_zone.add(zone, sign);
        self.changed.insert(Some(id));
    }

    /// Takes the demand as it is, with no damping. Returns all the Services that follow zones.
    pub(super) fn start_anew(&mut self, zones: &Zones) -> Vec<ServiceId> {
        (self.changed, self.deadlines, self.stale) = Default::default();
        let mut services = self.under_auto.to_vec();
        for source in Vec::from_iter(self.bounded.keys().copied()) {
            let demand = DampedDemand::new(self.actual_demand(source, zones));
            let bounded = self.bounded.entry(source).or_default();
            bounded.demand = demand;
            services.extend_from_slice(&bounded.services);
        }
        services
    }

    /// Works out which Services' hints are stale.
    pub(super) fn update(&mut self, zones: &Zones, have_zones_changed: bool, now: Instant) {
        let mut sources = std::mem::take(&mut self.changed);
        sources.extend(self.deadlines.iter().take_while(|(at, _)| *at <= now).map(|&(_, source)| source));
        if have_zones_changed {
            self.stale.extend(self.under_auto.iter().copied());
            sources.extend(self.bounded.keys());
        }
        for source in sources {
            let actual = self.actual_demand(source, zones);
            let Some(Bounded { demand, services }) = self.bounded.get_mut(&source) else { continue };
            if let Some(deadline) = demand.deadline() {
                self.deadlines.remove(&(deadline, source));
            }
            if demand.update(actual, now) {
                self.stale.extend(services.iter().copied());
            }
            self.deadlines.extend(demand.deadline().map(|deadline| (deadline, source)));
        }
    }

    pub(super) fn pop_stale(&mut self) -> Option<ServiceId> {
        self.stale.pop()
    }

    pub(super) fn has_stale(&self) -> bool {
        !self.stale.is_empty()
    }

    pub(super) fn next_deadline(&self) -> Option<Instant> {
        Some(self.deadlines.first()?.0)
    }

    fn demand_of(&self, service: &Service) -> Option<&DampedDemand> {
        service.max_zone_overload()?;
        Some(&self.bounded.get(&self.source_of(service))?.demand)
    }

    pub(super) fn hints(&self, service: &Service, zones: &Zones) -> Hints {
        match (service.hints(zones), self.demand_of(service)) {
            (Hints::Bounded(_, bound), Some(demand)) => Hints::Bounded(demand.followed().clone(), bound),
            (hints, _) => hints,
        }
    }

    /// Whether hints that keep the bound are good enough for now.
    pub(super) fn is_provisional(&self, service: &Service) -> bool {
        self.demand_of(service).is_some_and(DampedDemand::is_provisional)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.under_auto.is_empty()
            && self.bounded.is_empty()
            && self.client_pods.is_empty()
            && self.by_clients.is_empty()
            && self.deadlines.is_empty()
    }
}
