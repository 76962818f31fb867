//! Keeps the hints of one family within each zone's quota, under `Auto`.
//!
//! An endpoint counts for its own zone unless its slice lends it to another. A slice's loans are worked out anew
//! whenever it is written, given those of the others.

use std::collections::BTreeMap;

use hashbrown::HashMap;

use crate::collections::Tally;
use crate::model::{Endpoint, Name, NoHints, ZoneQuota, Zones};
use crate::packing::contents::slices::{SliceId, Stored};

/// The best of this many helpful slices is rewritten. Looking at all for each write would take quadratic time.
const HELPFUL_SLICES: usize = 16;

/// How many endpoints go from the first zone to the second.
type Moves = Tally<(Name, Name)>;

#[derive(Clone, Debug)]
pub(super) struct AutoHints {
    quotas: Result<Vec<ZoneQuota>, NoHints>,
    /// The ready endpoints hinted for each zone, if no slice changes its loans.
    hinted: Tally<Name>,
    zoneless: isize,
    /// The net number of endpoints that each slice lends to each zone.
    loans: BTreeMap<SliceId, Tally<Name>>,
}

impl AutoHints {
    pub(super) fn new() -> Self {
        Self {
            quotas: Err(NoHints::TooFewEndpoints),
            hinted: Tally::default(),
            zoneless: 0,
            loans: BTreeMap::new(),
        }
    }

    pub(super) fn status(&self) -> Result<(), NoHints> {
        self.quotas.as_ref().map(drop).map_err(Clone::clone)
    }

    fn quotas(&self) -> &[ZoneQuota] {
        self.quotas.as_deref().unwrap_or_default()
    }

    /// Counts a desired ready endpoint in or out.
    pub(super) fn count(&mut self, zone: Option<&Name>, sign: isize) {
        match zone {
            Some(zone) => self.hinted.add(zone, sign),
            None => self.zoneless += sign,
        }
    }

    /// Takes the endpoints that stay in a slice as they are.
    pub(super) fn count_slice(&mut self, id: SliceId, staying: &[&Endpoint]) {
        let mut loans = Tally::default();
        for copy in staying.iter().filter(|copy| copy.is_ready()) {
            if let (Some(own), [hinted]) = (copy.zone(), copy.for_zones())
                && own != hinted
            {
                loans.add(own, -1);
                loans.add(hinted, 1);
            }
        }
        self.hinted = self.without_loans_of(Some(id));
        self.hinted.merge(&loans, 1);
        if loans.is_empty() {
            self.loans.remove(&id);
        } else {
            self.loans.insert(id, loans);
        }
    }

    fn without_loans_of(&self, id: Option<SliceId>) -> Tally<Name> {
        let mut hinted = self.hinted.clone();
        if let Some(loans) = id.and_then(|id| self.loans.get(&id)) {
            hinted.merge(loans, -1);
        }
        hinted
    }

    /// Works out the quotas. Returns whether the set of hinted zones changed, which concerns every slice.
    pub(super) fn allocate(&mut self, zones: &Zones, ready: usize) -> bool {
        let old =
            std::mem::replace(&mut self.quotas, zones.allocate(ready, self.zoneless > 0)).unwrap_or_default();
        !old.iter().map(|quota| &quota.zone).eq(self.quotas().iter().map(|quota| &quota.zone))
    }

    /// Whether a stored ready endpoint's hints may stand.
    pub(super) fn accepts_hints(&self, copy: &Endpoint) -> bool {
        let needs_hint = self.quotas.is_ok();
        let is_known =
            |zone: &Name| Some(zone) == copy.zone() || self.quotas().iter().any(|it| it.zone == *zone);
        match (copy.for_zones(), copy.for_nodes()) {
            ([], []) => !needs_hint,
            ([zone], []) => needs_hint && is_known(zone),
            _ => false,
        }
    }

    fn excess(&self, hinted: &Tally<Name>) -> isize {
        self.quotas().iter().map(|quota| (hinted.get(&quota.zone) - quota.maximum as isize).max(0)).sum()
    }

    /// The distance from the targets. Results that differ only in how a tie was broken have the same.
    fn spread(&self, hinted: &Tally<Name>) -> f64 {
        self.quotas().iter().map(|quota| (hinted.get(&quota.zone) as f64 - quota.target).powi(2)).sum()
    }

    pub(super) fn has_excess(&self) -> bool {
        self.excess(&self.hinted) > 0
    }

    /// Of the `right` slices, the one whose rewrite best relieves a zone, and the last that was worth a look.
    pub(super) fn find_relief<'a>(
        &self,
        right: impl Iterator<Item = (SliceId, &'a Stored)>,
        is_alone: bool,
    ) -> Option<(SliceId, SliceId)> {
        let excess = self.excess(&self.hinted);
        let spread = self.spread(&self.hinted);
        let mut helpful = Vec::new();
        for (id, stored) in right {
            let (_, hinted) = self.lend(Some(id), &stored.slice.endpoints);
            // With several slices only a strict gain counts, or they could pass a hint round for ever.
            let is_alone_and_differs = is_alone && (self.spread(&hinted) - spread).abs() > 1e-9;
            if self.excess(&hinted) < excess || is_alone_and_differs {
                helpful.push((self.excess(&hinted), id));
            }
            if helpful.len() == HELPFUL_SLICES {
                break;
            }
        }
        Some((helpful.iter().min()?.1, helpful.last()?.1))
    }

    /// The loans that a slice of these endpoints would make, and each zone's count after them.
    fn lend(&self, id: Option<SliceId>, endpoints: &[Endpoint]) -> (Moves, Tally<Name>) {
        let mut hinted = self.without_loans_of(id);
        let mut lendable = Tally::default();
        for zone in endpoints.iter().filter(|endpoint| endpoint.is_ready()).filter_map(Endpoint::zone) {
            lendable.add(zone, 1);
        }
        let mut moves = Moves::default();
        loop {
            let above = self
                .quotas()
                .iter()
                .map(|quota| (hinted.get(&quota.zone) as f64 - quota.target, &quota.zone));
            let givers = above.clone().filter(|(_, zone)| lendable.get(zone) > 0);
            let giver = givers.min_by(|a, b| b.0.total_cmp(&a.0));
            let taker = above.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(above, zone)| (-above, zone));
            let (Some((surplus, from)), Some((shortfall, to))) = (giver, taker) else { break };
            if surplus.max(shortfall) < 1.0 || surplus.min(shortfall) < 0.5 {
                break;
            }
            lendable.add(from, -1);
            hinted.add(from, -1);
            hinted.add(to, 1);
            moves.add(&(from.clone(), to.clone()), 1);
        }
        (moves, hinted)
    }

    /// Sets the hints of a slice about to be written, whose ready endpoints are hinted for their own zones.
    pub(super) fn place_hints(&self, id: Option<SliceId>, endpoints: &mut [Endpoint], previous: &[Endpoint]) {
        if self.quotas.is_err() {
            for endpoint in endpoints.iter_mut().filter(|endpoint| endpoint.is_ready()) {
                *endpoint = endpoint.clone().without_hints();
            }
            return;
        }
        let (mut moves, _) = self.lend(id, endpoints);
        let mut lent = HashMap::new();
        for old in previous {
            if let Some(zone) = old.for_zones().first()
                && Some(zone) != old.zone()
            {
                lent.insert(old.identity(), zone);
            }
        }
        // Endpoints that were lent before are the first choice, so that little traffic shifts.
        let lent_to =
            endpoints.iter().map(|endpoint| lent.get(&endpoint.identity()).map(|&zone| zone.clone()));
        let mut order: Vec<(usize, Option<Name>)> = lent_to.enumerate().collect();
        drop(lent);
        order.sort_by_key(|(_, before)| before.is_none());
        for (at, before) in order {
            let endpoint = &mut endpoints[at];
            let options =
                moves.keys().filter(|(from, _)| endpoint.is_ready() && Some(from) == endpoint.zone());
            if let Some(chosen) = options.min_by_key(|(_, to)| Some(to) != before.as_ref()).cloned() {
                moves.add(&chosen, -1);
                *endpoint = endpoint.clone().with_hints(Some(chosen.1), None);
            }
        }
    }
}
