//! What was decided for one Service, and why. Events, metrics and the tools all go by this.

use std::collections::{BTreeMap, BTreeSet};

use super::stages::Stages;
use super::standing::Standing;
use crate::cluster::ServiceId;
use crate::model::{AddressType, Endpoint, Hints, Name, NoHints};
use crate::traffic::{Diversion, Shortfall};

/// What a [`Reconciler`](super::Reconciler) has decided for a Service.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// Who keeps its slices.
    pub standing: Standing,
    /// The hints that it gets, with the demand behind them.
    pub hints: Hints,
    /// The families that get none of those, and why.
    pub unhinted: Vec<(AddressType, NoHints)>,
    /// Each diversion in whose place it has a ready Pod or a ready endpoint.
    pub diversions: Vec<Diverted>,
}

/// What one diversion does to one Service.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diverted {
    /// Which.
    pub diversion: Diversion,
    /// How far it has got.
    pub reach: Reach,
    /// The ready Pods in its place, in order.
    pub pods: Vec<Name>,
}

/// How far a diversion has got in a Service.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// The slices send no new traffic there.
    Moved,
    /// They have yet to be written.
    Moving,
    /// Too few endpoints would remain.
    Refused(Shortfall),
    /// The Service is [exempt](crate::cluster::Service::exemption), for this cause.
    Exempt(&'static str),
    /// Another controller keeps its slices.
    NotOurs,
}

impl Report {
    pub(super) fn of(stages: &Stages, id: ServiceId) -> Self {
        let declared = stages.declared(id);
        let packer = stages.publisher().packer(declared.set);
        let unhinted =
            packer.shared_hints().filter_map(|(family, status)| Some((family, status.err()?))).collect();
        Self {
            standing: declared.standing,
            hints: packer.rules().hints.clone(),
            unhinted,
            diversions: diversions(stages, id),
        }
    }
}

fn diversions(stages: &Stages, id: ServiceId) -> Vec<Diverted> {
    let declared = stages.declared(id);
    let packer = stages.publisher().packer(declared.set);
    let ruled = stages.rulings().get(id);
    let stored = || packer.slices().flat_map(|slice| &slice.endpoints).filter(|copy| copy.is_ready());
    let selected: Vec<&Endpoint> = match ruled {
        Some(service) => service.selected().collect(),
        None => packer.wanted().map(|(endpoint, _)| endpoint).collect(),
    };

    let mut pods = BTreeMap::<Diversion, BTreeSet<Name>>::new();
    for endpoint in selected.into_iter().chain(stored()).filter(|it| it.is_ready()) {
        for diversion in stages.places().covering(endpoint) {
            pods.entry(diversion).or_default().extend(endpoint.target().map(|target| target.name.clone()));
        }
    }
    let unmoved = BTreeSet::from_iter(stored().flat_map(|copy| stages.places().covering(copy)));
    let rulings = BTreeMap::from_iter(ruled.into_iter().flat_map(|service| service.diversions()));
    let diverted = |(diversion, pods): (Diversion, BTreeSet<Name>)| {
        let reach = match (stages.pods().service(id).exemption(), rulings.get(&diversion)) {
            (Some(why), _) => Reach::Exempt(why),
            _ if !stages.is_ours(id) => Reach::NotOurs,
            (_, Some(&Some(shortfall))) => Reach::Refused(shortfall),
            (_, Some(None)) if unmoved.contains(&diversion) => Reach::Moving,
            (_, Some(None)) => Reach::Moved,
            (_, None) => return None,
        };
        Some(Diverted { diversion, reach, pods: pods.into_iter().collect() })
    };
    pods.into_iter().filter_map(diverted).collect()
}
