//! Endpoints for which the server refuses whole writes. They are held back, so that the others can be written.

use super::{Packer, Tick};
use crate::model::{Endpoint, Hints, Identity, Ports, Rejected};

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
    /// Nothing, though it takes traffic now.
    Loss,
}

impl Packer {
    /// Holds back the endpoints that a write from `since` was refused for. Returns those that it has held back.
    ///
    /// A policy that forbids what is already published must not take a Service down. So healthy endpoints are dropped
    /// only while as many others are left.
    pub(crate) fn hold_back(&mut self, culprits: &[Rejected], since: Tick) -> Vec<Rejected> {
        let cases: Vec<_> = culprits.iter().filter_map(|culprit| self.case(culprit, since)).collect();
        let losses = cases.iter().filter(|(_, stand_in)| matches!(stand_in, StandIn::Loss)).count();
        let is_missing = |held: &&Held| {
            held.rejected.endpoint.is_ready() && self.wanted(&held.rejected.endpoint).is_none()
        };
        let missing = self.held.values().filter(is_missing).count();
        let ready: usize = self.families.iter().map(|family| family.desired_ready).sum();
        let mut rejected = Vec::new();
        for (held, stand_in) in cases {
            let endpoint = held.rejected.endpoint.clone();
            let family = self.family(endpoint.address().address_type());
            match stand_in {
                StandIn::Stored(stored, ports) => family.desire(stored, ports, since),
                StandIn::Loss if missing + 2 * losses > ready => continue,
                StandIn::Nothing | StandIn::Loss => family.retract(&endpoint, since),
            };
            rejected.push(self.held.entry(Identity(endpoint)).or_insert(held).rejected.clone());
        }
        rejected
    }

    /// The version of a backend that plans aim for.
    fn wanted(&self, endpoint: &Endpoint) -> Option<(&Endpoint, &Ports)> {
        let entry = self.find_family(endpoint.address().address_type())?.entry(endpoint)?;
        Some((&entry.endpoint, entry.ports.as_ref()?))
    }

    /// `None` if the version that was refused is neither wanted nor stored any more.
    fn case(&self, culprit: &Rejected, since: Tick) -> Option<(Held, StandIn)> {
        let (wanted, ports) = self.wanted(&culprit.endpoint)?;
        let family = self.find_family(wanted.address().address_type())?;
        let stored = family.entry(wanted)?.copies.first().and_then(|&id| {
            let slice = &family.slices[id].slice;
            let copy = slice.endpoints.iter().find(|copy| copy.is_same_backend(wanted))?.clone().regular();
            let is_auto = matches!(self.rules.hints, Hints::Auto(_));
            Some((if is_auto { self.rules.hints.apply(copy) } else { copy }, &slice.ports))
        });
        let is_blamed = |version: &Endpoint| version.equals_but_for_hints(&culprit.endpoint);
        let stand_in = match stored {
            // A narrowed write has the stored version, whatever change waits.
            Some((copy, _)) if !is_blamed(wanted) && is_blamed(&copy) => {
                if copy.is_ready() && wanted.is_ready() { StandIn::Loss } else { StandIn::Nothing }
            }
            _ if !is_blamed(wanted) => return None,
            Some((copy, _)) if copy.is_withdrawn_by(wanted) => StandIn::Nothing,
            Some((copy, old_ports)) if (&copy, old_ports) != (wanted, ports) => {
                StandIn::Stored(copy, old_ports.clone())
            }
            Some(_) if wanted.is_ready() => StandIn::Loss,
            _ => StandIn::Nothing,
        };
        let rejected = Rejected { endpoint: wanted.clone(), reason: culprit.reason.clone() };
        Some((Held { rejected, ports: ports.clone(), since }, stand_in))
    }

    /// Wants the held endpoints published again.
    pub(crate) fn release_held(&mut self) {
        // Deferred, they would ride on the next withdrawal, and have that refused.
        self.pace.take_if(|_| !self.held.is_empty());
        for (_, Held { rejected: Rejected { endpoint, .. }, ports, since }) in std::mem::take(&mut self.held)
        {
            self.family(endpoint.address().address_type()).desire(endpoint, ports, since);
        }
    }

    pub(crate) fn held(&self) -> impl Iterator<Item = &Rejected> {
        self.held.values().map(|held| &held.rejected)
    }

    pub(crate) fn held_since(&self) -> Option<Tick> {
        self.held.values().map(|held| held.since).min()
    }
}
