//! The zones, their demand and the bound. It turns endpoints into counts and back, and judges the counts.

use super::layout::{Class, Layout, MAX_ZONES, ZoneSet};
use crate::model::{Demand, Endpoint, MaxOverload, Name, NoHints};

/// More than floating point gets wrong here, and less than one endpoint can change.
pub(super) const ROUNDING: f64 = 1e-9;

/// A number of endpoints for each zone.
pub(super) type PerZone = [isize; MAX_ZONES];

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Problem {
    zones: Vec<Name>,
    shares: Vec<f64>,
    bound: f64,
    /// Every endpoint must serve its own zone, since some proxies apply hints before a `Local` traffic policy.
    keeps_own_zones: bool,
}

/// What a layout leads to. Loads are parts of an even share.
pub(super) struct Score {
    pub(super) crossing: f64,
    /// How far the hottest endpoint is above the bound, or 0.
    pub(super) worst_excess: f64,
    /// The same, as the mean over all endpoints.
    pub(super) mean_excess: f64,
    /// The zones that no endpoint is hinted for.
    pub(super) uncovered: usize,
    /// Whether an endpoint does not serve its own zone, and must.
    has_stray: bool,
    pub(super) hinted: PerZone,
}

impl Score {
    pub(super) fn is_valid(&self) -> bool {
        self.uncovered == 0 && !self.has_stray && self.worst_excess < ROUNDING
    }
}

impl Problem {
    pub(crate) fn new(demand: &Demand, bound: MaxOverload, keeps_own_zones: bool) -> Result<Self, NoHints> {
        let (zones, shares): (Vec<Name>, Vec<f64>) =
            demand.shares().map(|(zone, share)| (zone.clone(), share)).unzip();
        match zones.len() {
            0 | 1 => Err(NoHints::TooFewZones),
            count if count > MAX_ZONES => Err(NoHints::TooManyZones),
            _ if demand.is_zero() => Err(NoHints::NoDemand),
            _ => Ok(Self { zones, shares, bound: bound.fraction(), keeps_own_zones }),
        }
    }

    /// Classes mean the same in two problems only if these are the same.
    pub(crate) fn zones(&self) -> &[Name] {
        &self.zones
    }

    pub(super) fn share(&self, zone: usize) -> f64 {
        self.shares[zone]
    }

    pub(crate) fn keeps_own_zones(&self) -> bool {
        self.keeps_own_zones
    }

    /// All that a search depends on.
    pub(super) fn numbers(&self) -> Vec<u64> {
        self.shares
            .iter()
            .chain([&self.bound])
            .map(|number| number.to_bits())
            .chain([self.keeps_own_zones.into()])
            .collect()
    }

    /// Whether the zones' minimums do not fit, so that some endpoints must serve several zones.
    pub(super) fn may_need_search(&self, homes: &Layout) -> bool {
        self.keeps_own_zones || self.minimums(homes.total()).iter().sum::<isize>() > homes.total()
    }

    /// Whether a layout has hints for every zone, and keeps the bound.
    pub(crate) fn holds(&self, layout: &Layout) -> bool {
        layout.unhinted() == 0 && self.score(layout).is_valid()
    }

    /// The fewest of `total` endpoints that each zone needs, were they to serve no other.
    pub(super) fn minimums(&self, total: isize) -> PerZone {
        let mut minimums = PerZone::default();
        for (minimum, share) in minimums.iter_mut().zip(&self.shares) {
            *minimum = ((share * total as f64 / (1.0 + self.bound) - ROUNDING).ceil() as isize).max(1);
        }
        minimums
    }

    fn place_of(&self, zone: &Name) -> Option<usize> {
        self.zones.iter().position(|known| known == zone)
    }

    /// The class of the endpoints in `zone` that have no hints.
    pub(crate) fn unhinted_in(&self, zone: Option<&Name>) -> Class {
        let home = zone.and_then(|zone| self.place_of(zone));
        Class { home: home.map(|place| place as u8), serves: ZoneSet::default() }
    }

    fn class_of(&self, endpoint: &Endpoint) -> Class {
        let places = endpoint.for_zones().iter().filter_map(|zone| self.place_of(zone));
        self.unhinted_in(endpoint.zone()).serving(places.fold(ZoneSet::default(), ZoneSet::with))
    }

    /// Counts the ready ones.
    pub(crate) fn layout_of<'a>(&self, endpoints: impl Iterator<Item = &'a Endpoint>) -> Layout {
        let mut layout = Layout::default();
        for endpoint in endpoints.filter(|endpoint| endpoint.is_ready()) {
            layout.add(self.class_of(endpoint), 1);
        }
        layout
    }

    /// Whether an endpoint has no hints but for our zones.
    pub(crate) fn knows_hints_of(&self, endpoint: &Endpoint) -> bool {
        endpoint.for_nodes().is_empty() && endpoint.for_zones().iter().all(|zone| self.zones.contains(zone))
    }

    /// Hints the ready endpoints for the classes that have `room`. An endpoint keeps its hints if it can.
    pub(crate) fn deal(&self, mut room: Layout, endpoints: &mut [Endpoint]) {
        let mut homeless = Vec::new();
        for endpoint in endpoints.iter_mut().filter(|endpoint| endpoint.is_ready()) {
            let class = self.class_of(endpoint);
            if room.count(class) > 0 && self.knows_hints_of(endpoint) {
                room.add(class, -1);
            } else {
                homeless.push((endpoint, class));
            }
        }
        for (endpoint, old) in homeless {
            let free = room.iter().filter(|(class, count)| class.home == old.home && *count > 0);
            let class = free.max_by_key(|(_, count)| *count).map_or(old, |(class, _)| class);
            room.add(class, -1);
            let zones = class.serves.iter().map(|place| self.zones[place].clone());
            *endpoint = endpoint.clone().with_hints(zones, None);
        }
    }

    /// Whether some endpoint serves two zones that both send traffic.
    pub(super) fn has_shared(&self, layout: &Layout) -> bool {
        layout
            .iter()
            .any(|(class, _)| class.serves.iter().filter(|&zone| self.shares[zone] > 0.0).count() > 1)
    }

    /// How far the hottest endpoint is above the bound, as a part of an even share. It is 0 if the bound holds.
    pub(crate) fn excess(&self, layout: &Layout) -> f64 {
        let excess = self.score(layout).worst_excess;
        if excess < ROUNDING { 0.0 } else { excess }
    }

    /// An endpoint without hints counts as one that gets no traffic.
    pub(super) fn score(&self, layout: &Layout) -> Score {
        let total = layout.total().max(1) as f64;
        let mut hinted = PerZone::default();
        let mut local = PerZone::default();
        for (class, count) in layout.iter() {
            for zone in class.serves.iter() {
                hinted[zone] += count;
                local[zone] += if class.is_in(zone) { count } else { 0 };
            }
        }
        let is_stray = |class: Class| {
            class.is_hinted() && class.home.is_some_and(|home| !class.serves.contains(home.into()))
        };
        let has_stray = self.keeps_own_zones && layout.iter().any(|(class, _)| is_stray(class));
        let mut score =
            Score { has_stray, crossing: 0.0, worst_excess: 0.0, mean_excess: 0.0, uncovered: 0, hinted };
        // A zone that no endpoint is hinted for uses all.
        let mut on_all = 0.0;
        for (zone, share) in self.shares.iter().enumerate() {
            if hinted[zone] == 0 {
                score.uncovered += 1;
                on_all += share;
            }
            score.crossing += share * (1.0 - local[zone] as f64 / hinted[zone].max(1) as f64);
        }
        for (class, count) in layout.iter() {
            let load: f64 =
                class.serves.iter().map(|zone| self.shares[zone] * total / hinted[zone] as f64).sum();
            let excess = (on_all + load - 1.0 - self.bound).max(0.0);
            score.worst_excess = score.worst_excess.max(excess);
            score.mean_excess += excess * count as f64 / total;
        }
        score
    }
}
