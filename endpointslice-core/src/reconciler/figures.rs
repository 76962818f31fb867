use std::collections::BTreeMap;
use std::time::Duration;

use super::notice::ServiceRef;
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
    /// The Services whose slices stand still because their selector annotation is faulty or misspelt.
    pub invalid_selectors: usize,
    /// The Nodes that a taint drains, their own or their zone's.
    pub drained_nodes: usize,
    /// The Services that keep endpoints on those.
    pub refused_drains: usize,
    /// The Services that wait for a turn.
    pub queued: usize,
    /// The age of the oldest change that is not yet written.
    pub oldest_waiting: Duration,
    /// The same for each Service that has such a change.
    pub waiting: Vec<(ServiceRef, Duration)>,
    /// The Services that have Pods which cannot be published, and how many.
    pub left_out: Vec<(ServiceRef, usize)>,
}

impl Figures {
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
        self.invalid_selectors += usize::from(standing == Standing::Frozen);
        if standing != Standing::Served {
            return;
        }
        let packer = stages.publisher().packer(set);
        let left_out = stages.left_out(id) + packer.held().count();
        self.left_out.extend((left_out > 0).then(|| (service.into(), left_out)));
        self.refused_drains += usize::from(stages.is_drain_refused(id));
        self.endpoints += packer.wanted_count();
        self.fewest_slices += packer.fewest_slices();
        self.slices += packer.slice_count();
        if let Some(value) = service.effective_distribution() {
            *self.services_by_distribution.entry(value.clone()).or_default() += 1;
        }
    }
}
