//! Compares one slice with the desired endpoints.

use std::collections::BTreeMap;

use super::family::{Entry, Family, SliceId};
use super::waits::Waits;
use super::{Rules, Tick};
use crate::collections::Tally;
use crate::model::{Effect, Endpoint, Ports, Reason};

/// What becomes of one published copy of an endpoint.
#[derive(Clone, Copy)]
pub(super) enum Placement<'a> {
    /// It is not desired.
    Gone,
    /// Another copy is the one that counts.
    Extra(&'a Endpoint),
    /// It stays, with this content.
    Stays(&'a Endpoint),
    /// It must stay until a slice with these ports has taken it.
    Leaves(&'a Endpoint, &'a Ports),
}

/// Why a slice needs a write.
#[derive(Clone, Debug)]
pub(super) struct SliceDiff {
    pub(super) since: Tick,
    pub(super) reason: Reason,
    pub(super) reusable: bool,
    pub(super) stays: usize,
    /// The endpoints that need another slice before this one can let them go, ready ones first.
    pub(super) leaving: BTreeMap<Ports, Vec<Endpoint>>,
    /// It has something wrong that needs no other slice to mend.
    pub(super) outdated: bool,
    /// How many of its endpoints are wrongly published as ready.
    pub(super) withdrawn: usize,
    /// An endpoint that stays is, or turns, ready.
    pub(super) keeps_ready: bool,
    pub(super) waits: Waits,
}

impl SliceDiff {
    pub(super) fn is_withdrawal(&self) -> bool {
        self.waits.effect() == Effect::Withdraws
    }

    pub(super) fn is_pinned(&self) -> bool {
        !self.leaving.is_empty()
    }

    /// Whether the slice is free for other endpoints.
    pub(super) fn is_spare(&self) -> bool {
        self.reusable && self.stays == 0 && !self.is_pinned()
    }

    /// The ports under which the slice could keep all its leaving endpoints, if it has no others.
    pub(super) fn in_place(&self, max: usize) -> Option<&Ports> {
        let (ports, endpoints) = self.leaving.first_key_value()?;
        (self.reusable && self.stays == 0 && self.leaving.len() == 1 && endpoints.len() <= max)
            .then_some(ports)
    }
}

impl Family {
    /// The placement of each of a slice's endpoints, in their order.
    pub(super) fn placements(&self, id: SliceId, rules: &Rules) -> Vec<Placement<'_>> {
        let slice = &self.slices[id].slice;
        let reusable = rules.may_reuse(slice);
        let placement = |copy: &Endpoint| match self.entry(copy) {
            Some(entry @ Entry { endpoint, ports: Some(ports), copies }) => {
                if copies.len() > 1 && self.surviving_copy(entry, rules) != Some(id) {
                    Placement::Extra(endpoint)
                } else if reusable && *ports == slice.ports {
                    Placement::Stays(endpoint)
                } else {
                    Placement::Leaves(endpoint, ports)
                }
            }
            _ => Placement::Gone,
        };
        let mut placements: Vec<Placement<'_>> = slice.endpoints.iter().map(placement).collect();
        let mut stays =
            placements.iter().filter(|placement| matches!(placement, Placement::Stays(_))).count();
        // Ready endpoints move first. Otherwise the slice that takes them could be left with no ready one.
        for ready in [true, false] {
            for placement in placements.iter_mut().rev() {
                if let Placement::Stays(endpoint) = *placement
                    && stays > rules.max
                    && endpoint.is_ready() == ready
                {
                    *placement = Placement::Leaves(endpoint, &slice.ports);
                    stays -= 1;
                }
            }
        }
        placements
    }

    /// The fixed rule for duplicates: a slice where it may stay, not oversized, up to date, first by name.
    fn surviving_copy(&self, entry: &Entry, rules: &Rules) -> Option<SliceId> {
        let slice = |id: SliceId| &self.slices[id].slice;
        let unfit = |id: SliceId| {
            let home = rules.may_reuse(slice(id)) && entry.ports.as_ref() == Some(&slice(id).ports);
            (!home, slice(id).endpoints.len() > rules.max)
        };
        let stale = |id: SliceId| {
            let copy = slice(id).endpoints.iter().find(|copy| copy.is_same_backend(&entry.endpoint));
            (!copy.is_some_and(|copy| self.is_current(copy, &entry.endpoint)), &slice(id).name)
        };
        entry
            .copies
            .iter()
            .copied()
            .min_by(|&a, &b| unfit(a).cmp(&unfit(b)).then_with(|| stale(a).cmp(&stale(b))))
    }

    fn is_current(&self, copy: &Endpoint, desired: &Endpoint) -> bool {
        match &self.balance {
            Some(balance) => copy.equals_but_for_hints(desired) && balance.accepts_hints(copy),
            None => copy == desired,
        }
    }

    pub(super) fn is_fit_placeholder(&self, id: SliceId, rules: &Rules) -> bool {
        let slice = &self.slices[id].slice;
        self.wants_placeholder(rules)
            && slice.endpoints.is_empty()
            && slice.ports.is_empty()
            && rules.may_reuse(slice)
            && rules.metadata_is_current(slice)
            && !self.slices[id].is_offered
    }

    /// Files a slice that changed at `tick` under `needs_write`, if it needs a write.
    pub(super) fn diff(&mut self, id: SliceId, tick: Tick, rules: &Rules) {
        let (mut diff, cross_zone_hints) = self.examine(id, tick, rules);
        if let Some(older) = self.needs_write.remove(&id) {
            diff.since = diff.since.min(older.since);
            diff.waits.inherit(&older.waits);
        }
        if let Some(balance) = &mut self.balance {
            balance.set_cross_zone_hints(id, cross_zone_hints);
        }
        if self.is_fit_placeholder(id, rules) && *self.placeholder.get_or_insert(id) == id {
            return;
        }
        if diff.outdated || diff.is_pinned() || diff.stays == 0 {
            self.needs_write.insert(id, diff);
        }
    }

    /// Also returns the net number of endpoints that the slice lends to each zone.
    fn examine(&self, id: SliceId, since: Tick, rules: &Rules) -> (SliceDiff, Tally<crate::model::Name>) {
        let stored = &self.slices[id];
        let slice = &stored.slice;
        let reusable = rules.may_reuse(slice);
        let mut cross_zone_hints = Tally::default();
        let mut leaving = BTreeMap::<Ports, Vec<Endpoint>>::new();
        let (mut stays, mut withdrawn, mut keeps_ready) = (0, 0, false);
        let (mut flaws, mut waits) = (Vec::new(), Waits::default());
        flaws.extend((reusable && !rules.metadata_is_current(slice)).then_some(Reason::Metadata));
        flaws.extend(stored.is_offered.then_some(Reason::Endpoints));
        flaws.extend(stored.has_repeats.then_some(Reason::Duplicate));
        for (copy, placement) in slice.endpoints.iter().zip(self.placements(id, rules)) {
            let (desired, flaw) = match placement {
                Placement::Gone => (None, Some(Reason::Endpoints)),
                Placement::Extra(desired) => (Some(desired), Some(Reason::Duplicate)),
                Placement::Stays(desired) | Placement::Leaves(desired, _)
                    if self.is_current(copy, desired) =>
                {
                    (Some(desired), None)
                }
                Placement::Stays(desired) | Placement::Leaves(desired, _) => {
                    let reason =
                        if copy.equals_but_for_hints(desired) { Reason::Hints } else { Reason::Endpoints };
                    (Some(desired), Some(reason))
                }
            };
            flaws.extend(flaw);
            if flaw.is_some() {
                waits.add(Effect::of_change(copy, desired), since);
            } else if let Placement::Leaves(..) = placement {
                waits.add(Effect::Adds, since);
            }
            withdrawn += usize::from(copy.is_ready() && !desired.is_some_and(Endpoint::is_ready));
            match placement {
                Placement::Stays(desired) => {
                    stays += 1;
                    keeps_ready |= desired.is_ready();
                    if let (Some(_), None, Some(own), [hinted]) =
                        (&self.balance, flaw, copy.zone(), copy.for_zones())
                        && own != hinted
                    {
                        cross_zone_hints.add(own, -1);
                        cross_zone_hints.add(hinted, 1);
                    }
                }
                Placement::Leaves(desired, ports) => {
                    leaving.entry(ports.clone()).or_default().push(desired.clone())
                }
                Placement::Gone | Placement::Extra(_) => {}
            }
        }
        leaving.values_mut().for_each(|endpoints| endpoints.sort_by_key(|endpoint| !endpoint.is_ready()));
        let outdated = !flaws.is_empty();
        let reason = match flaws.into_iter().min() {
            _ if !reusable => Reason::WrongOwner,
            _ if leaving.keys().any(|ports| *ports != slice.ports) => Reason::Ports,
            _ if !leaving.is_empty() => Reason::Oversized,
            Some(flaw) if stays > 0 || flaw == Reason::Duplicate => flaw,
            _ => Reason::Unneeded,
        };
        (
            SliceDiff { since, reason, reusable, stays, leaving, outdated, withdrawn, keeps_ready, waits },
            cross_zone_hints,
        )
    }
}
