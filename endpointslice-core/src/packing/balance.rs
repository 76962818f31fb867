//! Keeps the hints of one family within each zone's quota, under `Auto`.
//!
//! An endpoint counts for its own zone unless its slice lends it to another. A slice's cross-zone hints are worked
//! out anew whenever it is written, given those of the others.

use std::collections::BTreeMap;

use hashbrown::HashMap;

use super::Tick;
use super::family::{Family, SliceId};
use super::pacing::Due;
use crate::collections::Tally;
use crate::model::{Endpoint, Hints, Name, NoHints, ZoneQuota};

/// The best of this many helpful slices is rewritten. Looking at all for each write would take quadratic time.
const HELPFUL_SLICES: usize = 16;

/// How many endpoints go from the first zone to the second.
type Moves = Tally<(Name, Name)>;

#[derive(Clone, Debug)]
pub(super) struct Balance {
    quotas: Result<Vec<ZoneQuota>, NoHints>,
    /// The ready endpoints hinted for each zone, if no slice changes its cross-zone hints.
    hinted: Tally<Name>,
    zoneless: isize,
    cross_zone_hints: BTreeMap<SliceId, Tally<Name>>,
    /// Since when a zone is over its maximum.
    excess_since: Option<Tick>,
    /// The slice to rewrite for that alone. `None` until we have looked.
    over_quota: Option<Option<SliceId>>,
    /// Where the search for one goes on.
    cursor: Option<SliceId>,
}

impl Balance {
    pub(super) fn for_hints(hints: &Hints) -> Option<Box<Self>> {
        matches!(hints, Hints::Auto(_)).then(|| {
            Box::new(Self {
                quotas: Err(NoHints::TooFewEndpoints),
                hinted: Tally::default(),
                zoneless: 0,
                cross_zone_hints: BTreeMap::new(),
                excess_since: None,
                over_quota: None,
                cursor: None,
            })
        })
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

    pub(super) fn set_cross_zone_hints(&mut self, id: SliceId, cross_zone_hints: Tally<Name>) {
        self.hinted = self.without_hints_of(Some(id));
        self.hinted.merge(&cross_zone_hints, 1);
        if cross_zone_hints.is_empty() {
            self.cross_zone_hints.remove(&id);
        } else {
            self.cross_zone_hints.insert(id, cross_zone_hints);
        }
    }

    fn without_hints_of(&self, id: Option<SliceId>) -> Tally<Name> {
        let mut hinted = self.hinted.clone();
        id.and_then(|id| self.cross_zone_hints.get(&id))
            .into_iter()
            .for_each(|cross_zone_hints| hinted.merge(cross_zone_hints, -1));
        hinted
    }

    /// Works out the quotas. Returns whether the set of hinted zones changed, which concerns every slice.
    pub(super) fn allocate(&mut self, hints: &Hints, ready: usize) -> bool {
        let Hints::Auto(zones) = hints else { return false };
        let old =
            std::mem::replace(&mut self.quotas, zones.allocate(ready, self.zoneless > 0)).unwrap_or_default();
        !old.iter().map(|quota| &quota.zone).eq(self.quotas().iter().map(|quota| &quota.zone))
    }

    /// Whether a stored endpoint's hints may stand.
    pub(super) fn accepts_hints(&self, copy: &Endpoint) -> bool {
        let hinted = self.quotas.is_ok() && copy.is_ready();
        copy.for_nodes().is_empty()
            && match copy.for_zones() {
                [] => !hinted,
                [zone] => {
                    hinted
                        && (Some(zone) == copy.zone()
                            || self.quotas().iter().any(|quota| quota.zone == *zone))
                }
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

    pub(super) fn note_excess(&mut self, tick: Tick) {
        self.excess_since = self.excess_since.or(Some(tick)).filter(|_| self.has_excess());
        self.over_quota = None;
    }

    pub(super) fn over_quota(&self) -> Option<(SliceId, Tick)> {
        self.over_quota.flatten().zip(self.excess_since)
    }

    /// The cross-zone hints that a slice of these endpoints would make, and each zone's count after them.
    fn lend(&self, id: Option<SliceId>, endpoints: &[Endpoint]) -> (Moves, Tally<Name>) {
        let mut hinted = self.without_hints_of(id);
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
        let hint =
            |endpoint: &mut Endpoint, zone: Option<Name>| *endpoint = endpoint.clone().with_hints(zone, None);
        if self.quotas.is_err() {
            return endpoints.iter_mut().for_each(|endpoint| hint(endpoint, None));
        }
        let (mut moves, _) = self.lend(id, endpoints);
        let is_lent = |endpoint: &&Endpoint| {
            endpoint.for_zones().first().is_some_and(|zone| Some(zone) != endpoint.zone())
        };
        let lent: HashMap<_, _> =
            previous.iter().filter(is_lent).map(|old| (old.identity(), old.for_zones())).collect();
        // Endpoints that were lent before are the first choice, so that little traffic shifts.
        let mut order: Vec<(usize, Option<Name>)> = (0..endpoints.len())
            .map(|at| (at, lent.get(&endpoints[at].identity()).and_then(|zones| zones.first()).cloned()))
            .collect();
        drop(lent);
        order.sort_by_key(|(_, before)| before.is_none());
        for (at, before) in order {
            let endpoint = &mut endpoints[at];
            let options =
                moves.keys().filter(|(from, _)| endpoint.is_ready() && Some(from) == endpoint.zone());
            if let Some(chosen) = options.min_by_key(|(_, to)| Some(to) != before.as_ref()).cloned() {
                moves.add(&chosen, -1);
                hint(endpoint, Some(chosen.1));
            }
        }
    }
}

impl Family {
    /// Looks for a slice whose rewrite relieves a zone. Older changes go first: their writes may do that too.
    pub(super) fn find_over_quota_slice(&mut self, due: Due) {
        let Some(balance) = &self.balance else { return };
        let Some(since) = balance.excess_since.filter(|&since| since <= due.horizon()) else { return };
        if balance.over_quota.is_some() || self.oldest_due(due).is_some_and(|oldest| oldest <= since) {
            return;
        }
        let (excess, spread) = (balance.excess(&balance.hinted), balance.spread(&balance.hinted));
        let right =
            self.slices.cycle_from(balance.cursor).filter(|(id, _)| !self.needs_write.contains_key(id));
        // With several slices only a strict gain counts, or they could pass a hint round for ever.
        let helpful = right.filter_map(|(id, stored)| {
            let (_, hinted) = balance.lend(Some(id), &stored.slice.endpoints);
            let alone_and_differs = self.slices.len() == 1 && (balance.spread(&hinted) - spread).abs() > 1e-9;
            (balance.excess(&hinted) < excess || alone_and_differs).then(|| (balance.excess(&hinted), id))
        });
        let helpful: Vec<_> = helpful.take(HELPFUL_SLICES).collect();
        if let Some(balance) = &mut self.balance {
            balance.over_quota = Some(helpful.iter().min().map(|&(_, id)| id));
            balance.cursor = helpful.last().map(|&(_, id)| id);
        }
    }
}
