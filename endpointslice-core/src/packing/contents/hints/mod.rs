//! Hints that are shared out among zones, so that one endpoint's depend on all the others.
//!
//! They are no part of the desired endpoints. A slice gets its hints when it is written, given those of the other slices.

mod auto;
mod bounded;

use super::slices::{SliceId, Slices};
use crate::model::{Endpoint, Hints, NoHints, Ports, Slice, Write};
use crate::packing::rules::Rules;
use crate::packing::tick::Tick;
use auto::AutoHints;
use bounded::BoundedHints;

#[derive(Clone, Debug)]
enum Method {
    Auto(AutoHints),
    Bounded(BoundedHints),
}

/// The slice to rewrite only to restore the balance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Relief {
    NotLookedFor,
    NoneHelps,
    Rewrite(SliceId),
}

#[derive(Clone, Debug)]
pub(crate) struct SharedHints {
    method: Method,
    /// Since when the stored hints are out of balance.
    excess_since: Option<Tick>,
    relief: Relief,
    /// Where the search for relief goes on.
    cursor: Option<SliceId>,
}

impl SharedHints {
    /// `None` for hints that each endpoint has by itself.
    pub(super) fn new(hints: &Hints) -> Option<Self> {
        let method = match hints {
            Hints::Auto(_) => Method::Auto(AutoHints::new()),
            Hints::Bounded(..) => Method::Bounded(BoundedHints::new()),
            Hints::AsGiven | Hints::Off | Hints::SameZone | Hints::SameNode => return None,
        };
        Some(Self { method, excess_since: None, relief: Relief::NotLookedFor, cursor: None })
    }

    pub(crate) fn status(&self) -> Result<(), NoHints> {
        match &self.method {
            Method::Auto(auto) => auto.status(),
            Method::Bounded(bounded) => bounded.status(),
        }
    }

    /// Counts a desired ready endpoint in or out.
    pub(super) fn count(&mut self, endpoint: &Endpoint, ports: &Ports, sign: isize) {
        match &mut self.method {
            Method::Auto(auto) => auto.count(endpoint.zone(), sign),
            Method::Bounded(bounded) => bounded.count(endpoint.zone(), ports, sign),
        }
    }

    /// Takes a slice, or `None` if it has gone, and those of its endpoints that stay as they are.
    pub(super) fn count_slice(&mut self, id: SliceId, slice: Option<&Slice>, staying: &[&Endpoint]) {
        match &mut self.method {
            Method::Auto(auto) => auto.count_slice(id, staying),
            Method::Bounded(bounded) => bounded.count_slice(id, slice, staying),
        }
    }

    /// Works out what each zone is due. Returns whether every slice must be compared again.
    pub(super) fn allocate(&mut self, rules: &Rules, ready: usize) -> bool {
        match (&mut self.method, &rules.hints) {
            (Method::Auto(auto), Hints::Auto(zones)) => auto.allocate(zones, ready),
            (Method::Bounded(bounded), Hints::Bounded(demand, bound)) => {
                bounded.allocate(demand, *bound, rules)
            }
            _ => false,
        }
    }

    /// Whether the stored hints would keep their bound under other demand.
    pub(crate) fn hold_under(&self, hints: &Hints) -> bool {
        match (&self.method, hints) {
            (Method::Bounded(bounded), Hints::Bounded(demand, bound)) => bounded.hold_under(demand, *bound),
            _ => false,
        }
    }

    /// Whether a stored endpoint's hints may stand.
    pub(super) fn accepts_hints(&self, copy: &Endpoint) -> bool {
        match &self.method {
            Method::Auto(auto) => auto.accepts_hints(copy),
            Method::Bounded(bounded) => bounded.accepts_hints(copy),
        }
    }

    /// Ends a round of changes that began at `tick`.
    pub(super) fn settle(&mut self, tick: Tick) {
        let has_excess = match &mut self.method {
            Method::Auto(auto) => auto.has_excess(),
            Method::Bounded(bounded) => {
                bounded.set_goals();
                bounded.has_excess()
            }
        };
        self.excess_since = if has_excess { self.excess_since.or(Some(tick)) } else { None };
        self.relief = Relief::NotLookedFor;
    }

    /// Since when there is an excess for which no relief has been looked for.
    pub(crate) fn unrelieved_since(&self) -> Option<Tick> {
        if self.relief == Relief::NotLookedFor { self.excess_since } else { None }
    }

    /// The slice whose rewrite relieves a zone, and since when that is needed.
    pub(super) fn relief(&self) -> Option<(SliceId, Tick)> {
        let Relief::Rewrite(id) = self.relief else { return None };
        Some((id, self.excess_since?))
    }

    pub(super) fn find_relief(&mut self, slices: &Slices, is_right: impl Fn(SliceId) -> bool) {
        let right = slices.cycle_from(self.cursor).filter(|&(id, _)| is_right(id));
        let is_alone = slices.len() == 1;
        let found = match &self.method {
            Method::Auto(auto) => auto.find_relief(right, is_alone),
            Method::Bounded(bounded) => bounded.find_relief(right, is_alone).map(|id| (id, id)),
        };
        self.relief = found.map_or(Relief::NoneHelps, |(id, _)| Relief::Rewrite(id));
        self.cursor = found.map(|(_, last)| last);
    }

    /// Sets the hints of a write to the slice `id`, or of a create. `slices` are those that are stored.
    pub(crate) fn place_hints(&self, id: Option<SliceId>, write: &mut Write, slices: &Slices) {
        let previous = write.previous.as_ref().map_or(&[][..], |old| &old.endpoints);
        let Slice { ports, endpoints, .. } = &mut write.slice;
        let is_alone = slices.len() == usize::from(id.is_some());
        match &self.method {
            Method::Auto(auto) => auto.place_hints(id, endpoints, previous),
            Method::Bounded(bounded) => bounded.place_hints(id, ports, endpoints, previous, is_alone),
        }
    }
}
