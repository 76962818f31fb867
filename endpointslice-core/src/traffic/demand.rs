//! Where each Service's traffic comes from, and so which hints it asks for.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use super::damping::DampedDemand;
use crate::cluster::{ClientsId, Node, Service, ServiceId, ZoneTally};
use crate::collections::{Queue, SortedSet, Tally};
use crate::model::{Demand, Hints, Name, Zones};

/// Where a bounded Service's traffic comes from: these clients, or else all the Nodes.
type Source = Option<ClientsId>;

/// The bounded Services of one source.
#[derive(Default)]
struct Bounded {
    demand: DampedDemand,
    services: SortedSet<ServiceId>,
    clients_by_zone: Tally<Name>,
}

#[derive(Default)]
pub(crate) struct Demands {
    nodes: ZoneTally,
    have_nodes_changed: bool,
    /// As the Services that follow them know them.
    zones: Zones,
    under_auto: SortedSet<ServiceId>,
    bounded: BTreeMap<Source, Bounded>,
    /// The sources whose counts have changed since their demand was worked out.
    changed: BTreeSet<Source>,
    deadlines: BTreeSet<(Instant, Source)>,
    /// The Services that need their [hints](Self::hints) anew.
    stale: Queue<ServiceId>,
}

impl Bounded {
    fn actual_demand(&self, source: Source, zones: &Zones) -> Demand {
        if source.is_none() {
            return zones.demand().clone();
        }
        zones.demand().with_clients(self.clients_by_zone.iter().map(|(zone, count)| (zone, count as u64)))
    }
}

impl Demands {
    pub(crate) fn set_node(&mut self, old: Option<&Node>, new: Option<&Node>) {
        if let Some(old) = old {
            self.nodes.remove(old);
        }
        if let Some(new) = new {
            self.nodes.add(new);
        }
        self.have_nodes_changed = true;
    }

    /// Counts a ready client Pod in or out.
    pub(crate) fn count_client(&mut self, id: ClientsId, zone: &Name, sign: isize) {
        self.bounded.entry(Some(id)).or_default().clients_by_zone.add(zone, sign);
        self.changed.insert(Some(id));
    }

    /// Its clients must have been counted.
    pub(crate) fn add(&mut self, id: ServiceId, service: &Service, source: Source) {
        if service.max_zone_overload().is_some() {
            let bounded = self.bounded.entry(source).or_default();
            if bounded.services.is_empty() {
                bounded.demand = DampedDemand::new(bounded.actual_demand(source, &self.zones));
            }
            bounded.services.insert(id);
        } else if service.auto_topology {
            self.under_auto.insert(id);
        }
    }

    pub(crate) fn remove(&mut self, id: ServiceId, source: Source) {
        self.under_auto.remove(id);
        self.stale.remove(id);
        let Some(bounded) = self.bounded.get_mut(&source) else { return };
        bounded.services.remove(id);
        if bounded.services.is_empty() {
            if let Some(deadline) = bounded.demand.deadline() {
                self.deadlines.remove(&(deadline, source));
            }
            self.bounded.remove(&source);
            self.changed.remove(&source);
        }
    }

    /// Works out the shares of CPU, once for any number of Node changes. Returns whether they are new.
    fn update_zones(&mut self) -> bool {
        std::mem::take(&mut self.have_nodes_changed)
            && std::mem::replace(&mut self.zones, self.nodes.zones()) != self.zones
    }

    /// Takes the demand as it is, with no damping. Returns all the Services that follow zones.
    pub(crate) fn start_anew(&mut self) -> Vec<ServiceId> {
        self.update_zones();
        (self.changed, self.deadlines, self.stale) = Default::default();
        let mut services = self.under_auto.to_vec();
        for (&source, bounded) in &mut self.bounded {
            bounded.demand = DampedDemand::new(bounded.actual_demand(source, &self.zones));
            services.extend_from_slice(&bounded.services);
        }
        services
    }

    /// Works out which Services' hints are stale.
    pub(crate) fn update(&mut self, now: Instant) {
        let mut sources = std::mem::take(&mut self.changed);
        sources.extend(self.deadlines.iter().take_while(|(at, _)| *at <= now).map(|&(_, source)| source));
        if self.update_zones() {
            self.stale.extend(self.under_auto.iter().copied());
            sources.extend(self.bounded.keys());
        }
        for source in sources {
            let Some(bounded) = self.bounded.get_mut(&source) else { continue };
            if let Some(deadline) = bounded.demand.deadline() {
                self.deadlines.remove(&(deadline, source));
            }
            if bounded.demand.update(bounded.actual_demand(source, &self.zones), now) {
                self.stale.extend(bounded.services.iter().copied());
            }
            self.deadlines.extend(bounded.demand.deadline().map(|deadline| (deadline, source)));
        }
    }

    pub(crate) fn pop_stale(&mut self) -> Option<ServiceId> {
        self.stale.pop()
    }

    pub(crate) fn has_stale(&self) -> bool {
        !self.stale.is_empty()
    }

    pub(crate) fn next_deadline(&self) -> Option<Instant> {
        Some(self.deadlines.first()?.0)
    }

    pub(crate) fn zones(&self) -> &Zones {
        &self.zones
    }

    pub(crate) fn hints(&self, service: &Service, source: Source) -> Hints {
        match (service.hints(&self.zones), self.bounded.get(&source)) {
            (Hints::Bounded(_, bound), Some(it)) => Hints::Bounded(it.demand.followed().clone(), bound),
            (hints, _) => hints,
        }
    }

    /// Whether hints that keep their bound are good enough for now.
    pub(crate) fn is_provisional(&self, source: Source) -> bool {
        self.bounded.get(&source).is_some_and(|it| it.demand.is_provisional())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.under_auto.is_empty()
            && self.bounded.is_empty()
            && self.deadlines.is_empty()
            && self.zones == Zones::default()
    }
}
