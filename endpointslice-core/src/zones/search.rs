//! Finds the layout with the least crossing traffic that keeps the bound.
//!
//! It first gives each zone the fewest endpoints that could carry its traffic. If that keeps the bound, nothing is
//! better, and from `zones × (1 + bound) / bound` endpoints on it always does. With fewer, some endpoints must serve
//! several zones, and the search tries giving one zone after another one more.

use std::collections::BTreeSet;

use super::layout::{Class, Layout, ZoneSet};
use super::problem::{PerZone, Problem, ROUNDING};

/// How many of the tries that fail are taken further. The test against an exhaustive search measures what this costs.
const BEAM: usize = 8;
/// Where endpoints keep their own zones, a zone may need any number of them. That is tried in about so many strides.
const STRIDES: isize = 20;

/// `homes` has no hints.
pub(super) fn best(problem: &Problem, homes: &Layout) -> Layout {
    let zones = 0..problem.zones().len();
    let total = homes.total();
    let everywhere = zones.clone().fold(ZoneSet::default(), ZoneSet::with);
    let mut best = Layout::default();
    for (class, count) in homes.iter() {
        best.add(class.serving(everywhere), count);
    }
    let mut least_crossing = f64::INFINITY;
    let mut first = problem.minimums(total);
    let mut stride = 1;
    if problem.keeps_own_zones() {
        for zone in zones.clone() {
            first[zone] =
                first[zone].max(homes.count(Class { home: Some(zone as u8), serves: ZoneSet::default() }));
        }
        stride += total / STRIDES;
    }
    let mut tries = BTreeSet::from([first]);
    while total > 0 && !tries.is_empty() {
        let mut failed = Vec::new();
        for counts in std::mem::take(&mut tries) {
            let layout = arrange(problem, homes, counts);
            let score = problem.score(&layout);
            if !score.is_valid() {
                failed.push((score.mean_excess + score.crossing, score.crossing, counts));
            } else if score.crossing < least_crossing - ROUNDING {
                least_crossing = score.crossing;
                best = layout;
            }
        }
        // More endpoints for a zone never make less of its traffic cross.
        failed.retain(|(_, crossing, _)| *crossing < least_crossing - ROUNDING);
        failed.sort_by(|a, b| a.0.total_cmp(&b.0));
        for (.., counts) in failed.into_iter().take(BEAM) {
            for zone in zones.clone().filter(|&zone| counts[zone] < total && problem.share(zone) > 0.0) {
                let mut more = counts;
                more[zone] = total.min(more[zone] + stride);
                tries.insert(more);
            }
        }
    }
    best
}

/// Gives each zone at least its number in `counts`: its own endpoints first, and then the least loaded of the others.
fn arrange(problem: &Problem, homes: &Layout, counts: PerZone) -> Layout {
    let part = |zone: usize| problem.share(zone) / counts[zone] as f64;
    let mut layout = homes.clone();
    let mut short = Vec::new();
    for (zone, &wanted) in counts.iter().enumerate().take(problem.zones().len()) {
        let class = Class { home: Some(zone as u8), serves: ZoneSet::default() };
        let own = homes.count(class).min(wanted);
        layout.rehint(class, ZoneSet::only(zone), own);
        short.push((zone, wanted - own));
    }
    short.sort_by(|a, b| part(b.0).total_cmp(&part(a.0)));
    for (zone, mut lacking) in short {
        let load = |class: Class| class.serves.iter().map(part).fold(0.0, |sum, part| sum + part);
        while lacking > 0 {
            let others = layout.iter().filter(|(class, _)| !class.serves.contains(zone));
            let Some((class, count)) = others.min_by(|a, b| load(a.0).total_cmp(&load(b.0))) else { break };
            layout.rehint(class, class.serves.with(zone), count.min(lacking));
            lacking -= count;
        }
    }
    for (class, count) in layout.clone().iter().filter(|(class, _)| !class.is_hinted()) {
        let zone = match class.home {
            Some(home) => home.into(),
            None => cheapest_zone(problem, &layout, class, count),
        };
        layout.rehint(class, ZoneSet::only(zone), count);
    }
    layout
}

/// Where endpoints that are in no zone add the least crossing traffic.
fn cheapest_zone(problem: &Problem, layout: &Layout, class: Class, count: isize) -> usize {
    let crossing = |zone: usize| problem.score(&layout.rehinted(class, ZoneSet::only(zone), count)).crossing;
    (0..problem.zones().len()).min_by(|&a, &b| crossing(a).total_cmp(&crossing(b))).unwrap_or_default()
}
