//! Endpoints for which the server refuses whole writes. They are held back, so that the others can be written.

use std::collections::BTreeMap;

use hashbrown::HashMap;

use super::families::Families;
use super::rules::Rules;
use super::survivors::Survivors;
use super::tick::Tick;
use crate::model::{Cause, Endpoint, Identity, Ports, Rejected, keeps_traffic, loses_traffic};

/// What the source wants of an endpoint that is held back.
#[derive(Clone, Debug)]
struct Held {
    rejected: Rejected,
    ports: Ports,
    since: Tick,
}

/// What is published in place of a refused endpoint.
enum StandIn {
    /// The stored version, since it is only the change that was refused.
    Stored(Endpoint, Ports),
    Nothing,
    /// Nothing, though it rightly takes traffic now.
    Loss,
}

#[derive(Clone, Debug, Default)]
pub(super) struct HeldEndpoints(BTreeMap<Identity, Held>);

impl HeldEndpoints {
    pub(super) fn iter(&self) -> impl Iterator<Item = &Rejected> {
        self.0.values().map(|held| &held.rejected)
    }

    pub(super) fn versions(&self) -> impl Iterator<Item = (&Endpoint, &Ports)> {
        self.0.values().map(|held| (&held.rejected.endpoint, &held.ports))
    }

    pub(super) fn since(&self) -> Option<Tick> {
        self.0.values().map(|held| held.since).min()
    }

    pub(super) fn ports_of(&self, endpoint: &Endpoint) -> Option<&Ports> {
        Some(&self.0.get(&Identity(endpoint.clone()))?.ports)
    }

    /// Whether exactly this version is held back.
    pub(super) fn holds(&self, endpoint: &Endpoint, ports: &Ports) -> bool {
        let held = self.0.get(&Identity(endpoint.clone()));
        held.is_some_and(|held| held.rejected.endpoint == *endpoint && held.ports == *ports)
    }

    /// Returns whether the backend was held back.
    pub(super) fn forget(&mut self, endpoint: &Endpoint) -> bool {
        self.0.remove(&Identity(endpoint.clone())).is_some()
    }

    /// Holds back the endpoints that a write from `since` was refused for. Returns those that it has held back.
    pub(super) fn hold_back(
        &mut self,
        families: &mut Families,
        rules: &Rules,
        culprits: &[Rejected],
        since: Tick,
    ) -> Vec<Rejected> {
        let cases: Vec<_> =
            culprits.iter().filter_map(|culprit| case(families, rules, culprit, since)).collect();
        let mut losses = self.unwritten_losses(families);
        let new_losses = cases.iter().filter(|(_, stand_in)| matches!(stand_in, StandIn::Loss));
        losses.extend(new_losses.map(|(held, _)| Identity(held.rejected.endpoint.clone())));
        let may_lose = self.may_lose(families, rules, &losses);
        let mut rejected = Vec::new();
        for (held, stand_in) in cases {
            let endpoint = held.rejected.endpoint.clone();
            let family = families.of(&endpoint, rules);
            match stand_in {
                StandIn::Stored(stored, ports) => family.desire(stored, ports, Cause::Ordinary, since),
                StandIn::Loss if !may_lose => continue,
                // It stands in the way of a withdrawal, so it waits for no addition.
                StandIn::Nothing | StandIn::Loss => family.retract(&endpoint, Cause::Failure, since),
            };
            rejected.push(self.0.entry(Identity(endpoint)).or_insert(held).rejected.clone());
        }
        rejected
    }

    /// Wants the healthy endpoints back whose drop is no longer justified, while no write has made it yet.
    pub(super) fn review_losses(&mut self, families: &mut Families, rules: &Rules) {
        let losses = self.unwritten_losses(families);
        if self.may_lose(families, rules, &losses) {
            return;
        }
        for held in losses.iter().filter_map(|identity| self.0.remove(identity)) {
            release(held, families, rules);
        }
    }

    /// Wants all of them published again.
    pub(super) fn release_all(&mut self, families: &mut Families, rules: &Rules) {
        for held in std::mem::take(&mut self.0).into_values() {
            release(held, families, rules);
        }
    }

    fn unwritten_losses(&self, families: &Families) -> Vec<Identity> {
        let is_loss = |held: &Endpoint| families.wanted(held).is_none() && is_in_use(families, held);
        self.0.keys().filter(|Identity(held)| is_loss(held)).cloned().collect()
    }

    fn may_lose(&self, families: &Families, rules: &Rules, losses: &[Identity]) -> bool {
        if losses.is_empty() {
            return true;
        }
        let mut wanted = HashMap::new();
        for (endpoint, ports) in self.versions().chain(families.all_wanted()) {
            wanted.entry(Identity(endpoint.clone())).or_insert(ports);
        }
        let survivors = Survivors {
            wanted,
            slices: families.slices().map(|(_, stored)| &stored.slice).collect(),
            dropped: losses.iter().cloned().collect(),
            is_node_local: rules.is_node_local,
        };
        survivors.are_enough()
    }
}

fn release(held: Held, families: &mut Families, rules: &Rules) {
    families.of(&held.rejected.endpoint, rules).desire(
        held.rejected.endpoint,
        held.ports,
        Cause::Ordinary,
        held.since,
    );
}

fn is_in_use(families: &Families, wanted: &Endpoint) -> bool {
    families.copies(wanted).iter().any(|(copy, _)| keeps_traffic(copy, wanted))
}

/// `None` if the version that was refused is neither wanted nor stored any more.
fn case(families: &Families, rules: &Rules, culprit: &Rejected, since: Tick) -> Option<(Held, StandIn)> {
    let (wanted, ports) = families.wanted(&culprit.endpoint)?;
    let stored = families.copies(wanted).first().map(|&(copy, slice)| {
        let copy = copy.clone().regular();
        (if rules.hints.are_shared_out() { rules.hints.apply(copy) } else { copy }, &slice.ports)
    });
    let is_blamed = |version: &Endpoint| version.equals_but_for_hints(&culprit.endpoint);
    let is_in_use = is_in_use(families, wanted);
    let dropped = if is_in_use { StandIn::Loss } else { StandIn::Nothing };
    let stand_in = if is_blamed(wanted) {
        match stored {
            Some((copy, _)) if loses_traffic(&copy, Some(wanted)) && !is_in_use => StandIn::Nothing,
            Some((copy, old_ports)) if copy != *wanted || old_ports != ports => {
                StandIn::Stored(copy, old_ports.clone())
            }
            _ => dropped,
        }
    } else if stored.is_some_and(|(copy, _)| is_blamed(&copy)) {
        // A narrowed write has the stored version, whatever change waits.
        dropped
    } else {
        return None;
    };
    let rejected = Rejected { endpoint: wanted.clone(), reason: culprit.reason.clone() };
    Some((Held { rejected, ports: ports.clone(), since }, stand_in))
}
