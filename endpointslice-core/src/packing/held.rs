//! Endpoints for which the server refuses whole writes. They are held back, so that the others can be written.

use super::survivors::Survivors;
use super::{Packer, Tick};
use crate::model::{Endpoint, Hints, Identity, Ports, Rejected, Slice};

/// What the source wants of an endpoint that is held back.
#[derive(Clone, Debug)]
pub(super) struct Held {
    pub(super) rejected: Rejected,
    pub(super) ports: Ports,
    pub(super) since: Tick,
}

/// What is published in place of a refused endpoint.
enum StandIn {
    /// The stored version, since it is only the change that was refused.
    Stored(Endpoint, Ports),
    Nothing,
    /// Nothing, though it rightly takes traffic now.
    Loss,
}

impl Packer {
    /// Holds back the endpoints that a write from `since` was refused for. Returns those that it has held back.
    pub(crate) fn hold_back(&mut self, culprits: &[Rejected], since: Tick) -> Vec<Rejected> {
        let cases: Vec<_> = culprits.iter().filter_map(|culprit| self.case(culprit, since)).collect();
        let mut losses = self.unwritten_losses();
        let new_losses = cases.iter().filter(|(_, stand_in)| matches!(stand_in, StandIn::Loss));
        losses.extend(new_losses.map(|(held, _)| Identity(held.rejected.endpoint.clone())));
        let may_lose = self.may_lose(&losses);
        let mut rejected = Vec::new();
        for (held, stand_in) in cases {
            let endpoint = held.rejected.endpoint.clone();
            let family = self.family(endpoint.address().address_type());
            match stand_in {
                StandIn::Stored(stored, ports) => family.desire(stored, ports, since),
                StandIn::Loss if !may_lose => continue,
                StandIn::Nothing | StandIn::Loss => family.retract(&endpoint, since),
            };
            rejected.push(self.held.entry(Identity(endpoint)).or_insert(held).rejected.clone());
        }
        rejected
    }

    /// Wants the healthy endpoints back whose drop is no longer justified, while no write has made it yet.
    pub(super) fn review_losses(&mut self) {
        let losses = self.unwritten_losses();
        if self.may_lose(&losses) {
            return;
        }
        for identity in losses {
            if let Some(held) = self.held.remove(&identity) {
                self.release(held);
            }
        }
    }

    fn unwritten_losses(&self) -> Vec<Identity> {
        let held = self.held.keys();
        held.filter(|Identity(it)| self.wanted(it).is_none() && self.is_in_use(it)).cloned().collect()
    }

    fn may_lose(&self, losses: &[Identity]) -> bool {
        if losses.is_empty() {
            return true;
        }
        let mut wanted = hashbrown::HashMap::new();
        for held in self.held.values() {
            wanted.insert(Identity(held.rejected.endpoint.clone()), &held.ports);
        }
        for entry in self.families.iter().flat_map(|family| &family.entries) {
            if let Some(ports) = &entry.ports {
                wanted.entry(Identity(entry.endpoint.clone())).or_insert(ports);
            }
        }
        let slices = self.families.iter().flat_map(|family| family.slices.iter());
        let survivors = Survivors {
            wanted,
            slices: slices.map(|(_, stored)| &stored.slice).collect(),
            dropped: losses.iter().cloned().collect(),
            is_node_local: self.rules.is_node_local,
        };
        survivors.are_enough()
    }

    /// The stored versions of a backend, each with its slice.
    fn copies<'a>(&'a self, endpoint: &'a Endpoint) -> impl Iterator<Item = (&'a Endpoint, &'a Slice)> {
        let family = self.find_family(endpoint.address().address_type());
        let entry = family.and_then(|family| Some((family, family.entry(endpoint)?)));
        let slices = entry
            .into_iter()
            .flat_map(|(family, entry)| entry.copies.iter().map(|&id| &family.slices[id].slice));
        slices.filter_map(|slice| {
            Some((slice.endpoints.iter().find(|it| it.is_same_backend(endpoint))?, slice))
        })
    }

    /// Whether a stored version takes traffic that the wanted one would take too.
    fn is_in_use(&self, wanted: &Endpoint) -> bool {
        self.copies(wanted).any(|(copy, _)| {
            if copy.is_ready() {
                wanted.is_ready()
            } else {
                copy.conditions().serving && wanted.conditions().serving
            }
        })
    }

    /// The version of a backend that plans aim for.
    pub(super) fn wanted(&self, endpoint: &Endpoint) -> Option<(&Endpoint, &Ports)> {
        let entry = self.find_family(endpoint.address().address_type())?.entry(endpoint)?;
        Some((&entry.endpoint, entry.ports.as_ref()?))
    }

    /// `None` if the version that was refused is neither wanted nor stored any more.
    fn case(&self, culprit: &Rejected, since: Tick) -> Option<(Held, StandIn)> {
        let (wanted, ports) = self.wanted(&culprit.endpoint)?;
        let stored = self.copies(wanted).next().map(|(copy, slice)| {
            let copy = copy.clone().regular();
            let is_auto = matches!(self.rules.hints, Hints::Auto(_));
            (if is_auto { self.rules.hints.apply(copy) } else { copy }, &slice.ports)
        });
        let is_blamed = |version: &Endpoint| version.equals_but_for_hints(&culprit.endpoint);
        let is_in_use = self.is_in_use(wanted);
        let dropped = if is_in_use { StandIn::Loss } else { StandIn::Nothing };
        let stand_in = match stored {
            // A narrowed write has the stored version, whatever change waits.
            Some((copy, _)) if !is_blamed(wanted) && is_blamed(&copy) => dropped,
            _ if !is_blamed(wanted) => return None,
            Some((copy, _)) if copy.is_withdrawn_by(wanted) && !is_in_use => StandIn::Nothing,
            Some((copy, old_ports)) if (&copy, old_ports) != (wanted, ports) => {
                StandIn::Stored(copy, old_ports.clone())
            }
            _ => dropped,
        };
        let rejected = Rejected { endpoint: wanted.clone(), reason: culprit.reason.clone() };
        Some((Held { rejected, ports: ports.clone(), since }, stand_in))
    }

    /// Wants the held endpoints published again.
    pub(crate) fn release_held(&mut self) {
        // Deferred, they would ride on the next withdrawal, and have that refused.
        if !self.held.is_empty() {
            self.make_due(self.due.horizon());
        }
        for held in std::mem::take(&mut self.held).into_values() {
            self.release(held);
        }
    }

    fn release(&mut self, Held { rejected: Rejected { endpoint, .. }, ports, since }: Held) {
        self.family(endpoint.address().address_type()).desire(endpoint, ports, since);
    }

    pub(crate) fn held(&self) -> impl Iterator<Item = &Rejected> {
        self.held.values().map(|held| &held.rejected)
    }

    pub(crate) fn held_since(&self) -> Option<Tick> {
        self.held.values().map(|held| held.since).min()
    }
}
