//! Counts what one Service's clients would have left, for each address family and port name.

use std::collections::{BTreeMap, BTreeSet};

use hashbrown::HashMap;

use super::floor::{Floor, Shortfall};
use super::places::Places;
use super::reason::{Diversion, Reason};
use crate::cluster::Place;
use crate::model::{AddressType, Conditions, Endpoint, Name, Ports};

/// The clients that choose among the same endpoints.
type Clients = (AddressType, Option<Name>);

#[derive(Clone, Copy, Default)]
struct Count {
    /// These two go by the Pods.
    ready: usize,
    serving: usize,
    /// These three go by the slices.
    stored_ready: usize,
    stored_drained: usize,
    stored_withdrawn: usize,
}

impl Count {
    fn combine(&mut self, other: Self, operation: fn(usize, usize) -> usize) {
        self.ready = operation(self.ready, other.ready);
        self.serving = operation(self.serving, other.serving);
        self.stored_ready = operation(self.stored_ready, other.stored_ready);
        self.stored_drained = operation(self.stored_drained, other.stored_drained);
        self.stored_withdrawn = operation(self.stored_withdrawn, other.stored_withdrawn);
    }

    fn stored(self) -> usize {
        self.stored_ready + self.stored_drained + self.stored_withdrawn
    }
}

#[derive(Clone, Default)]
struct Counts(BTreeMap<Clients, Count>);

impl Counts {
    fn get(&self, clients: &Clients) -> Count {
        self.0.get(clients).copied().unwrap_or_default()
    }

    fn combine(&mut self, other: &Self, operation: fn(usize, usize) -> usize) {
        for (clients, count) in &other.0 {
            self.0.entry(clients.clone()).or_default().combine(*count, operation);
        }
    }
}

/// The endpoints that the same diversions cover.
#[derive(Default)]
struct Cohort {
    counts: Counts,
    is_dead: bool,
    is_taken: bool,
}

/// A cohort's Node and its zone, as far as they have a diversion.
type Around<'a> = [Option<&'a Place>; 2];

#[derive(Default)]
pub(super) struct Census<'a> {
    cohorts: BTreeMap<Around<'a>, Cohort>,
    by_place: BTreeMap<&'a Place, Vec<Around<'a>>>,
    published: BTreeSet<Clients>,
    /// All but the dead.
    total: Counts,
    left: Counts,
}

impl<'a> Census<'a> {
    /// `selected` are the endpoints as their Pods are. `stored` are the copies in the slices that count.
    pub(super) fn new<'e>(
        places: &'a Places,
        selected: impl Iterator<Item = (&'e Endpoint, &'e Ports)>,
        stored: impl Iterator<Item = (&'e Endpoint, &'e Ports)>,
    ) -> Self {
        let mut by_ports = HashMap::<_, Count>::new();
        let key = |endpoint: &Endpoint, ports: &'e Ports| {
            (places.around(endpoint), endpoint.address().address_type(), ports)
        };
        for (endpoint, ports) in selected {
            let count = by_ports.entry(key(endpoint, ports)).or_default();
            count.ready += usize::from(endpoint.is_ready());
            count.serving += usize::from(endpoint.conditions().serving);
        }
        for (copy, ports) in stored {
            let count = by_ports.entry(key(copy, ports)).or_default();
            count.stored_ready += usize::from(copy.is_ready());
            count.stored_drained += usize::from(copy.conditions() == Conditions::DRAINING);
            count.stored_withdrawn += usize::from(copy.conditions() == Reason::Dead.conditions());
        }

        let mut census = Self::default();
        for ((around, family, ports), count) in by_ports {
            let cohort = census.cohorts.entry(around).or_default();
            let names =
                ports.iter().map(|port| Some(port.name.clone())).chain(ports.is_empty().then_some(None));
            for clients in names.map(|name| (family, name)) {
                census.published.extend((count.stored() > 0).then(|| clients.clone()));
                cohort.counts.0.entry(clients).or_default().combine(count, usize::saturating_add);
            }
        }
        for (&around, cohort) in &mut census.cohorts {
            for place in around.into_iter().flatten() {
                census.by_place.entry(place).or_default().push(around);
                cohort.is_dead |= places.at(place).any(|(it, _)| it.reason.is_certain());
            }
            if !cohort.is_dead {
                census.total.combine(&cohort.counts, usize::saturating_add);
            }
        }
        census.left = census.total.clone();
        census
    }

    /// The places with a diversion in which the Service has an endpoint.
    pub(super) fn places(&self) -> impl Iterator<Item = &'a Place> {
        self.by_place.keys().copied()
    }

    fn cohorts_in(&self, place: &Place) -> impl Iterator<Item = &Cohort> {
        self.by_place.get(place).into_iter().flatten().map(|around| &self.cohorts[around])
    }

    /// Whether the stored slices already follow it.
    pub(super) fn shows(&self, diversion: &Diversion) -> bool {
        let mut sum = Count::default();
        for count in self.cohorts_in(&diversion.place).flat_map(|cohort| cohort.counts.0.values()) {
            sum.combine(*count, usize::saturating_add);
        }
        let diverted = if diversion.reason.withdraws() { sum.stored_withdrawn } else { sum.stored_drained };
        diverted > 0 && sum.stored_ready == 0
    }

    /// `None` if every client that would lose an endpoint keeps the floor.
    ///
    /// A drain that starts can wait until the others are ready in the slices. Anything else `counts_on_returns`: on
    /// those that are stored as diverted, and are about to be restored.
    pub(super) fn shortfall(
        &self,
        diversion: &Diversion,
        floor: Floor,
        counts_on_returns: bool,
    ) -> Option<Shortfall> {
        let mut left = self.left.clone();
        let mut affected = BTreeSet::new();
        for cohort in self.cohorts_in(&diversion.place).filter(|cohort| !cohort.is_taken) {
            for (clients, count) in &cohort.counts.0 {
                if count.ready > 0 || (diversion.reason.withdraws() && count.serving > 0) {
                    affected.insert(clients);
                }
            }
            if !cohort.is_dead {
                left.combine(&cohort.counts, usize::saturating_sub);
            }
        }
        affected.into_iter().find_map(|clients| {
            let (left, total) = (left.get(clients), self.total.get(clients));
            let stored = if counts_on_returns { left.stored() } else { left.stored_ready };
            if !floor.holds(left.ready, total.ready) {
                Some(Shortfall { remaining: left.ready, total: total.ready, are_published: false })
            } else if self.published.contains(clients) && !floor.holds(stored, total.stored()) {
                Some(Shortfall { remaining: stored, total: total.stored(), are_published: true })
            } else {
                None
            }
        })
    }

    /// Counts a place's endpoints as gone.
    pub(super) fn take(&mut self, place: &Place) {
        for around in self.by_place.get(place).into_iter().flatten() {
            if let Some(cohort) = self.cohorts.get_mut(around)
                && !std::mem::replace(&mut cohort.is_taken, true)
                && !cohort.is_dead
            {
                self.left.combine(&cohort.counts, usize::saturating_sub);
            }
        }
    }
}
