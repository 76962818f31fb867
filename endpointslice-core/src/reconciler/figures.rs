use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::notice::{Finding, ServiceRef};
use super::stages::{Declared, Stages};
use super::standing::Standing;
use crate::cluster::ServiceId;
use crate::model::{Hints, Name};
use crate::packing::Packer;
use crate::traffic::Diversion;
use crate::zones::Traffic;

/// The present totals over all Services that get slices.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[doc(hidden)]
pub struct Figures {
    /// The desired endpoints.
    pub endpoints: usize,
    /// The slices that exist.
    pub slices: usize,
    /// The fewest slices that could hold the endpoints.
    pub fewest_slices: usize,
    /// The Services whose hints each `spec.trafficDistribution` value decides.
    pub services_by_distribution: BTreeMap<Name, usize>,
    /// The Nodes that are drained, alone or with their zones.
    pub drained_nodes: usize,
    /// Each diversion, and how many Services' slices still have a ready endpoint in its place.
    pub diversions: BTreeMap<Diversion, usize>,
    /// If Nodes are probed: how many there are, and how many of them have answered.
    pub probed_nodes: Option<(usize, usize)>,
    /// For each bounded Service, the part of its traffic that is expected to cross zones, in thousandths.
    pub crossing: Vec<(ServiceRef, u32)>,
    /// The Services that wait for a turn.
    pub queued: usize,
    /// The age of the oldest change that is not yet written.
    pub oldest_waiting: Duration,
    /// The same for each Service that has such a change.
    pub waiting: Vec<(ServiceRef, Duration)>,
    /// The Services that have Pods which cannot be published, and how many.
    pub left_out: Vec<(ServiceRef, usize)>,
    /// Each Service that has a problem, as often as it has one.
    pub problems: Vec<(ServiceRef, Problem)>,
}

/// What is worth an alert about a Service. The names are a metric's label values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[doc(hidden)]
pub enum Problem {
    InvalidSelector,
    AnnotationLost,
    AnnotationOverruled,
    NoReadyEndpoint,
    DrainRefused,
    NotSteered,
}

impl Figures {
    /// How many Services have a problem.
    pub fn count(&self, problem: Problem) -> usize {
        self.problems.iter().filter(|(_, own)| *own == problem).count()
    }

    pub(super) fn of(stages: &Stages) -> Self {
        let mut figures = Self {
            queued: stages.publisher().queued(),
            drained_nodes: stages.pods().nodes().filter(|node| stages.places().is_drained(node)).count(),
            diversions: missed(stages),
            probed_nodes: stages
                .config()
                .probes_nodes
                .then(|| (stages.pods().nodes().count(), stages.liveness().covered())),
            ..Self::default()
        };
        for id in stages.pods().services() {
            figures.add(stages, id);
        }
        figures
    }

    fn add(&mut self, stages: &Stages, id: ServiceId) {
        let (service, Declared { set, standing, .. }) = (stages.pods().service(id), stages.declared(id));
        let waiting = stages.publisher().waiting(set);
        self.oldest_waiting = self.oldest_waiting.max(waiting);
        self.waiting.extend((!waiting.is_zero()).then(|| (service.into(), waiting)));
        for (_, fault) in standing.faults(service) {
            let problem = match fault {
                Finding::InvalidSelector(_) => Problem::InvalidSelector,
                Finding::AnnotationLost => Problem::AnnotationLost,
                Finding::AnnotationOverruled => Problem::AnnotationOverruled,
                _ => continue,
            };
            self.problems.push((service.into(), problem));
        }
        let packer = stages.publisher().packer(set);
        let mut rulings = stages.rulings().get(id).into_iter().flat_map(|it| it.diversions());
        if rulings.any(|(diversion, shortfall)| diversion.reason.is_drain() && shortfall.is_some()) {
            self.problems.push((service.into(), Problem::DrainRefused));
        }
        self.crossing.extend(crossing(packer).map(|part| (service.into(), part)));
        if standing != Standing::Served {
            return;
        }
        let left_out = stages.left_out(id) + packer.held().count();
        self.left_out.extend((left_out > 0).then(|| (service.into(), left_out)));
        if packer.published_ready_count() == 0 && stages.pods().pods_of(id).any(|pod| !pod.finished) {
            self.problems.push((service.into(), Problem::NoReadyEndpoint));
        }
        self.endpoints += packer.wanted_count();
        self.fewest_slices += packer.fewest_slices();
        self.slices += packer.slice_count();
        if let Some(value) = service.effective_distribution() {
            *self.services_by_distribution.entry(value.clone()).or_default() += 1;
        }
    }
}

/// It goes by the stored slices, so it counts the Services of kube-controller-manager too.
fn missed(stages: &Stages) -> BTreeMap<Diversion, usize> {
    let mut missed = BTreeMap::from_iter(stages.places().all().map(|diversion| (diversion, 0)));
    if missed.is_empty() {
        return missed;
    }
    for packer in stages.publisher().packers() {
        let ready = packer.slices().flat_map(|slice| &slice.endpoints).filter(|it| it.is_ready());
        for diversion in BTreeSet::from_iter(ready.flat_map(|it| stages.places().covering(it))) {
            *missed.entry(diversion).or_default() += 1;
        }
    }
    missed
}

/// Under a bound, for the family and the ports of its first slice that has endpoints.
fn crossing(packer: &Packer) -> Option<u32> {
    let Hints::Bounded(demand, _) = &packer.rules().hints else { return None };
    let first = packer.slices().find(|slice| !slice.endpoints.is_empty() && !demand.is_zero())?;
    let alike =
        packer.slices().filter(|it| (it.address_type, &it.ports) == (first.address_type, &first.ports));
    let endpoints = Vec::from_iter(alike.flat_map(|slice| slice.endpoints.iter().cloned()));
    Some((1000.0 * Traffic::expect(demand, &endpoints).crossing).round() as u32)
}
