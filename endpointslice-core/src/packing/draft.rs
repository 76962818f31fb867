//! Builds the write for a chosen step.

use super::capacity::Capacity;
use super::choice::Step;
use super::diff::{Placement, SliceDiff};
use super::family::{Family, SliceId};
use super::waits::Carried;
use super::{Handle, Receipt, Rules, Tick};
use crate::model::{Effect, Endpoint, Ports, Reason, Verb, Write};

/// An endpoint on its way into a slice, and the cause of that.
type Arrival<'a> = (&'a Endpoint, Reason);

/// What becomes of slices whose endpoints all get other ports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum PortChange {
    /// Each is given the new ports.
    InPlace,
    /// Port sets come together, so some are filled and the rest deleted.
    Merge,
}

impl Family {
    pub(super) fn draft(
        &self,
        step: Step<'_>,
        since: Tick,
        capacity: &Capacity<'_>,
        rules: &Rules,
    ) -> (Write, Receipt) {
        let id = match step {
            Step::Fill(id, _) | Step::Placeholder(id) => id,
            Step::Trim(id) | Step::Remove(id) => Some(id),
        };
        let diff = id.and_then(|id| self.needs_write.get(&id));
        let mut previous = id.map(|id| self.slices[id].slice.clone());
        let mut slice = previous.clone().unwrap_or_else(|| rules.new_slice(self.address_type));
        let mut verb = if id.is_some() { Verb::Update } else { Verb::Create };
        let mut reason = diff.map_or(Reason::Hints, |diff| diff.reason);
        let (mut drained, mut port_change, mut places) = (None, None, false);
        let mut carried = Carried::default();
        diff.into_iter().for_each(|diff| carried.add_all(&diff.waits));
        match step {
            Step::Fill(_, ports) => {
                slice.ports = ports.clone();
                slice.endpoints = self.kept(id, rules, |leaves_for| leaves_for == ports);
                port_change = self.port_change(id, ports, capacity);
                let merges = port_change == Some(PortChange::Merge);
                let arrivals = self.arrivals(id, ports, slice.endpoints.len(), merges, capacity);
                if let Some(&(_, cause)) = arrivals.first() {
                    reason = if diff.is_some() { reason.min(cause) } else { cause };
                }
                if let Some(queue) = self.unplaced.get(ports) {
                    let placed = arrivals.iter().filter(|(_, cause)| *cause == Reason::Endpoints);
                    drained = (queue.endpoints().len() == placed.clone().count()).then(|| ports.clone());
                    for (endpoint, _) in placed {
                        places = true;
                        carried.add(Effect::of_arrival(endpoint), &queue.waits);
                    }
                }
                slice.endpoints.extend(arrivals.into_iter().map(|(endpoint, _)| endpoint.clone()));
            }
            Step::Placeholder(_) => {
                (slice.ports, slice.endpoints, reason) = (Ports::default(), Vec::new(), Reason::Placeholder);
            }
            Step::Trim(_) => (slice.endpoints, reason) = (self.kept(id, rules, |_| true), Reason::Endpoints),
            // Deleted as it is, it would go on publishing its endpoints until the finalizer is lifted.
            Step::Remove(id) if self.lingers(id) => slice.endpoints.clear(),
            Step::Remove(_) => (verb, previous) = (Verb::Delete, None),
        }
        if verb != Verb::Delete {
            if rules.may_reuse(&slice) {
                rules.update_metadata(&mut slice);
            }
            if let Some(balance) = &self.balance {
                balance.place_hints(
                    id,
                    &mut slice.endpoints,
                    previous.as_ref().map_or(&[], |old| &old.endpoints),
                );
            }
        }
        let handle = id.map(|id| Handle { family: self.address_type, id });
        (
            Write { verb, slice, previous, reason },
            Receipt {
                handle,
                since,
                carried,
                drained,
                places,
                port_change,
                is_partial: matches!(step, Step::Trim(_)),
            },
        )
    }

    /// The slice's endpoints that stay, and those leaving ones whose ports pass `keeps`, up to date.
    fn kept(&self, id: Option<SliceId>, rules: &Rules, keeps: impl Fn(&Ports) -> bool) -> Vec<Endpoint> {
        let placements = id.into_iter().flat_map(|id| self.placements(id, rules));
        let keep = |placement: Placement<'_>| match placement {
            Placement::Stays(endpoint) => Some(endpoint.clone()),
            Placement::Leaves(endpoint, ports) => keeps(ports).then(|| endpoint.clone()),
            Placement::Gone | Placement::Extra(_) => None,
        };
        placements.filter_map(keep).collect()
    }

    /// `None` if no endpoints move to `ports`.
    fn port_change(&self, id: Option<SliceId>, ports: &Ports, capacity: &Capacity<'_>) -> Option<PortChange> {
        let (id, demand) = id.zip(capacity.demands.get(ports)).filter(|(_, demand)| demand.movers > 0)?;
        let is_other = |source: &SliceId| self.slices[*source].slice.ports != self.slices[id].slice.ports;
        let merges = match self.port_change {
            Some(settled) => settled == PortChange::Merge,
            None => self.slices_with(ports, usize::MAX).next().is_some(),
        };
        Some(if merges || demand.sources.iter().any(is_other) {
            PortChange::Merge
        } else {
            PortChange::InPlace
        })
    }

    /// The waiting endpoints that fill up a slice which already keeps `kept`.
    fn arrivals<'a>(
        &'a self,
        id: Option<SliceId>,
        ports: &'a Ports,
        kept: usize,
        merges: bool,
        capacity: &Capacity<'_>,
    ) -> Vec<Arrival<'a>> {
        let room = capacity.fill.saturating_sub(kept);
        let queued = self.unplaced.get(ports).into_iter().flat_map(|queue| queue.endpoints());
        let unplaced = queued.map(|endpoint| (endpoint, Reason::Endpoints)).take(room);
        if capacity.open.as_ref().is_some_and(|open| (open.id, open.ports) == (id, ports)) {
            return unplaced.collect();
        }
        let Some(demand) = capacity.demands.get(ports) else { return Vec::new() };
        let diff = id.and_then(|id| self.needs_write.get(&id));
        let own = kept - diff.map_or(kept, |diff| diff.stays);
        let mut sources: Vec<(&SliceDiff, bool)> = Vec::new();
        for &source in demand.sources.iter().filter(|&&source| Some(source) != id) {
            let diff = &self.needs_write[&source];
            sources.push((diff, diff.in_place(capacity.fill).is_some() && !self.slices[source].refused));
        }
        sources.sort_by_key(|(diff, _)| (diff.withdrawn == 0, diff.since));
        let movers = |from_in_place: bool| {
            let chosen = sources.iter().filter(move |(_, in_place)| *in_place == from_in_place);
            chosen.flat_map(|&(diff, _)| diff.leaving[ports].iter().map(|endpoint| (endpoint, diff.reason)))
        };
        let all = || movers(false).chain(unplaced.clone()).chain(movers(true));
        // A slice that can change its ports in place keeps its endpoints, unless taking them saves a slice.
        let most = room.min(demand.need - own);
        let modest = movers(false).chain(unplaced.clone()).take(room).count();
        let creates_after = |taken: usize| capacity.creates_after(demand, diff, own + taken);
        let count = if merges
            || diff.is_none()
            || kept + modest == 0
            || creates_after(modest) > creates_after(most)
        {
            most
        } else {
            modest
        };
        let first = if capacity.starved { all().find(|(endpoint, _)| endpoint.is_ready()) } else { None };
        let rest =
            all().filter(|(endpoint, _)| first.is_none_or(|(first, _)| !first.is_same_backend(endpoint)));
        first.into_iter().chain(rest).take(count).collect()
    }
}
