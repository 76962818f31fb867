use std::collections::BTreeMap;
use std::time::Duration;

use super::notice::{Finding, ServiceRef};
use super::stages::{Declared, Stages};
use super::standing::Standing;
use crate::cluster::ServiceId;
use crate::model::Name;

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
    /// The Nodes that a taint drains, their own or their zone's.
    pub drained_nodes: usize,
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
}

impl Figures {
    /// How many Services have a problem.
    pub fn count(&self, problem: Problem) -> usize {
        self.problems.iter().filter(|(_, own)| *own == problem).count()
    }

    pub(super) fn of(stages: &Stages) -> Self {
        let mut figures = Self {
            queued: stages.publisher().queued(),
            drained_nodes: stages.drained_nodes(),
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
        if standing != Standing::Served {
            return;
        }
        let packer = stages.publisher().packer(set);
        let left_out = stages.left_out(id) + packer.held().count();
        self.left_out.extend((left_out > 0).then(|| (service.into(), left_out)));
        if stages.is_drain_refused(id) {
            self.problems.push((service.into(), Problem::DrainRefused));
        }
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
