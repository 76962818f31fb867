//! The Services that a diversion touches, and when each is looked at again. The others have no state here.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use super::places::Places;
use super::service::{DivertedService, Ruling};
use crate::cluster::ServiceId;
use crate::collections::Queue;
use crate::model::Edit;
use crate::packing::Packer;
use crate::publisher::{Checkpoint, When};

#[derive(Default)]
pub(crate) struct Rulings {
    services: BTreeMap<ServiceId, DivertedService>,
    /// Those to rule on before the next write. What follows is due with their first change, and dates from it, so
    /// that an endpoint is restored before the one that it replaces is withdrawn.
    changed: BTreeMap<ServiceId, (When, Checkpoint)>,
    /// Those to rule on when there is time, since a diversion has begun or ended.
    stale: Queue<ServiceId>,
    deadlines: BTreeSet<(Instant, ServiceId)>,
}

impl Rulings {
    /// Takes note of an edit to a Service whose endpoints `packer` has, and returns it as it is to be published.
    pub(crate) fn pass(&mut self, id: ServiceId, edit: Edit, places: &Places, packer: &Packer) -> Edit {
        if places.covering(edit.endpoint()).next().is_some() {
            self.services.entry(id).or_insert_with(|| DivertedService::new(packer));
        }
        match self.services.get_mut(&id) {
            Some(service) => service.pass(edit, places),
            None => edit,
        }
    }

    /// A Service's endpoints or its slices have changed.
    pub(crate) fn note_change(&mut self, id: ServiceId, when: When, at: Checkpoint) {
        if self.services.contains_key(&id) {
            let (earlier, _) = self.changed.entry(id).or_insert((when, at));
            if when == When::Now {
                *earlier = when;
            }
        }
    }

    pub(crate) fn note_stale(&mut self, id: ServiceId) {
        self.stale.push(id);
    }

    pub(crate) fn pop_changed(&mut self) -> Option<(ServiceId, (When, Checkpoint))> {
        self.changed.pop_first()
    }

    pub(crate) fn pop_stale(&mut self, now: Instant) -> Option<ServiceId> {
        match self.deadlines.first() {
            Some(&(at, id)) if at <= now => Some(id),
            _ => self.stale.pop(),
        }
    }

    /// It takes time in proportion to the Service's size, once for any number of edits.
    pub(crate) fn rule(
        &mut self,
        id: ServiceId,
        now: Instant,
        places: &Places,
        packer: &Packer,
        is_stuck: bool,
    ) -> Ruling {
        let mut service = self.forget(id).unwrap_or_else(|| DivertedService::new(packer));
        let ruling = service.rule(now, places, packer, is_stuck);
        if service.diversions().next().is_some() {
            self.deadlines.extend(service.deadline().map(|at| (at, id)));
            self.services.insert(id, service);
        }
        ruling
    }

    pub(crate) fn forget(&mut self, id: ServiceId) -> Option<DivertedService> {
        self.stale.remove(id);
        self.changed.remove(&id);
        let service = self.services.remove(&id)?;
        if let Some(at) = service.deadline() {
            self.deadlines.remove(&(at, id));
        }
        Some(service)
    }

    pub(crate) fn get(&self, id: ServiceId) -> Option<&DivertedService> {
        self.services.get(&id)
    }

    pub(crate) fn has_stale(&self) -> bool {
        !self.stale.is_empty() || !self.changed.is_empty()
    }

    pub(crate) fn next_deadline(&self) -> Option<Instant> {
        Some(self.deadlines.first()?.0)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.services.is_empty()
    }
}
