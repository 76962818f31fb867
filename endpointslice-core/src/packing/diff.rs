//! Compares one slice with the desired endpoints.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::contents::{Contents, Entry, SliceId};
use super::rules::Rules;
use super::tick::Tick;
use super::waits::Waits;
use crate::model::{Endpoint, Ports, Priority, Reason, loses_readiness};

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

impl<'a> Placement<'a> {
    fn desired(self) -> Option<&'a Endpoint> {
        match self {
            Self::Gone => None,
            Self::Extra(desired) | Self::Stays(desired) | Self::Leaves(desired, _) => Some(desired),
        }
    }

    /// What is wrong with the copy, apart from the slice that it is in.
    fn flaw(self, copy: &Endpoint, contents: &Contents) -> Option<Reason> {
        let desired = match self {
            Self::Gone => return Some(Reason::Endpoints),
            Self::Extra(_) => return Some(Reason::Duplicate),
            Self::Stays(desired) | Self::Leaves(desired, _) => desired,
        };
        if contents.is_current(copy, desired) {
            None
        } else if copy.equals_but_for_hints(desired) {
            Some(Reason::Hints)
        } else {
            Some(Reason::Endpoints)
        }
    }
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
    /// Those of them that [still serve](Entry::is_departing), until the backlog takes them.
    pub(super) departing: Vec<Endpoint>,
    /// An endpoint that stays is, or turns, ready.
    pub(super) keeps_ready: bool,
    /// One of its endpoints turns ready.
    pub(super) gains_ready: bool,
    pub(super) waits: Waits,
}

impl SliceDiff {
    /// Compares a slice that changed at `since`. Where hints are shared out, it also returns the places of the
    /// endpoints that stay as they are.
    pub(super) fn new(contents: &Contents, id: SliceId, since: Tick, rules: &Rules) -> (Self, Vec<usize>) {
        let stored = &contents.slices()[id];
        let slice = &stored.slice;
        let mut diff = Self {
            since,
            reason: Reason::Unneeded,
            reusable: rules.may_reuse(slice),
            stays: 0,
            leaving: BTreeMap::new(),
            outdated: false,
            withdrawn: 0,
            departing: Vec::new(),
            keeps_ready: false,
            gains_ready: false,
            waits: Waits::default(),
        };
        let mut staying = Vec::new();
        let mut flaws = Vec::new();
        if diff.reusable && !rules.metadata_is_current(slice) {
            flaws.push(Reason::Metadata);
        }
        if stored.needs_rewrite {
            flaws.push(Reason::Endpoints);
        }
        if stored.has_repeats {
            flaws.push(Reason::Duplicate);
        }
        for (at, (copy, placement)) in slice.endpoints.iter().zip(placements(contents, id, rules)).enumerate()
        {
            let flaw = placement.flaw(copy, contents);
            flaws.extend(flaw);
            diff.count(copy, placement, flaw.and_then(|_| contents.entries().get(copy)));
            if let (Placement::Stays(_), None, Some(_)) = (placement, flaw, contents.shared_hints()) {
                staying.push(at);
            }
        }
        for endpoints in diff.leaving.values_mut() {
            endpoints.sort_by_key(|endpoint| !endpoint.is_ready());
        }
        diff.outdated = !flaws.is_empty();
        diff.reason = diff.main_reason(&slice.ports, flaws.into_iter().min());
        (diff, staying)
    }

    /// `flawed` is the copy's entry, if it has a flaw.
    fn count(&mut self, copy: &Endpoint, placement: Placement<'_>, flawed: Option<&Entry>) {
        let desired = placement.desired();
        if let Some(entry) = flawed {
            self.waits.add(entry.priority(copy), self.since);
            self.departing.extend(entry.is_departing(copy).then(|| copy.clone()));
        }
        if let Placement::Leaves(..) = placement {
            self.waits.add(Priority::Addition, self.since);
        }
        if let Placement::Stays(desired) | Placement::Leaves(desired, _) = placement {
            self.gains_ready |= desired.is_ready() && !copy.is_ready();
        }
        self.withdrawn += usize::from(loses_readiness(copy, desired));
        match placement {
            Placement::Stays(desired) => {
                self.stays += 1;
                self.keeps_ready |= desired.is_ready();
            }
            Placement::Leaves(desired, ports) => {
                self.leaving.entry(ports.clone()).or_default().push(desired.clone())
            }
            Placement::Gone | Placement::Extra(_) => {}
        }
    }

    fn main_reason(&self, own_ports: &Ports, worst_flaw: Option<Reason>) -> Reason {
        if !self.reusable {
            return Reason::WrongOwner;
        }
        if self.leaving.keys().any(|ports| ports != own_ports) {
            return Reason::Ports;
        }
        if self.is_pinned() {
            return Reason::Oversized;
        }
        match worst_flaw {
            Some(flaw) if self.stays > 0 || flaw == Reason::Duplicate => flaw,
            _ => Reason::Unneeded,
        }
    }

    /// Has what was already wrong with the slice date from then.
    pub(super) fn inherit(&mut self, older: &Self) {
        self.since = self.since.min(older.since);
        self.waits.inherit(&older.waits);
    }

    pub(super) fn needs_write(&self) -> bool {
        self.outdated || self.is_pinned() || self.stays == 0
    }

    /// Whether it must keep endpoints that another slice has yet to take.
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

/// The placement of each of a slice's endpoints, in their order.
pub(super) fn placements<'a>(contents: &'a Contents, id: SliceId, rules: &Rules) -> Vec<Placement<'a>> {
    let slice = &contents.slices()[id].slice;
    let reusable = rules.may_reuse(slice);
    let placement = |copy: &Endpoint| {
        let Some(entry @ Entry { endpoint, ports: Some(ports), copies, .. }) = contents.entries().get(copy)
        else {
            return Placement::Gone;
        };
        if copies.len() > 1 && surviving_copy(contents, entry, rules) != Some(id) {
            Placement::Extra(endpoint)
        } else if reusable && *ports == slice.ports {
            Placement::Stays(endpoint)
        } else {
            Placement::Leaves(endpoint, ports)
        }
    };
    let mut placements: Vec<Placement<'_>> = slice.endpoints.iter().map(placement).collect();
    let mut stays = placements.iter().filter(|placement| matches!(placement, Placement::Stays(_))).count();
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

/// The fixed rule for duplicates: a slice where it may stay, not oversized, up to date, the fullest if slices
/// are being packed, first by name.
fn surviving_copy(contents: &Contents, entry: &Entry, rules: &Rules) -> Option<SliceId> {
    let slice = |id: SliceId| &contents.slices()[id].slice;
    let unfit = |id: SliceId| {
        let may_stay = rules.may_reuse(slice(id)) && entry.ports.as_ref() == Some(&slice(id).ports);
        (!may_stay, slice(id).endpoints.len() > rules.max)
    };
    let stale = |id: SliceId| {
        let copy = slice(id).endpoints.iter().find(|copy| copy.is_same_backend(&entry.endpoint));
        let size = rules.packs_fully().then_some(Reverse(slice(id).endpoints.len()));
        (!copy.is_some_and(|copy| contents.is_current(copy, &entry.endpoint)), size, &slice(id).name)
    };
    entry
        .copies
        .iter()
        .copied()
        .min_by(|&a, &b| unfit(a).cmp(&unfit(b)).then_with(|| stale(a).cmp(&stale(b))))
}
