//! The best layout, and a short way from the present one to a layout that is nearly as good.

use super::layout::{Class, Layout, ZoneSet};
use super::problem::{Problem, ROUNDING, Score};
use super::search;

/// Hints stay while no more than this much more traffic crosses than under the best, so that a rollout moves few.
const TOLERATED_CROSSING: f64 = 0.02;
/// On a long way, each step moves this part of the endpoints that two classes could exchange.
const STEP_DIVISOR: isize = 4;

#[derive(Clone, Debug)]
pub(crate) struct Optimum {
    layout: Layout,
    crossing: f64,
    may_share: bool,
}

impl Optimum {
    /// `homes` has no hints.
    pub(crate) fn new(problem: &Problem, homes: &Layout) -> Self {
        let layout = search::best(problem, homes);
        Self { crossing: problem.score(&layout).crossing, layout, may_share: true }
    }

    /// The same, with no endpoint that serves two zones. `None` if the bound calls for one.
    pub(crate) fn unshared(self, problem: &Problem) -> Option<Self> {
        (!problem.has_shared(&self.layout)).then_some(Self { may_share: false, ..self })
    }

    /// Whether hints may stay as they are.
    pub(crate) fn accepts(&self, problem: &Problem, layout: &Layout) -> bool {
        *layout == self.layout || self.score_if_accepted(problem, layout).is_some()
    }

    fn score_if_accepted(&self, problem: &Problem, layout: &Layout) -> Option<Score> {
        if layout.unhinted() > 0 || (!self.may_share && problem.has_shared(layout)) {
            return None;
        }
        let score = problem.score(layout);
        (score.is_valid() && self.surplus_crossing(&score) < ROUNDING).then_some(score)
    }

    fn surplus_crossing(&self, score: &Score) -> f64 {
        (score.crossing - self.crossing - TOLERATED_CROSSING).max(0.0)
    }

    /// An accepted layout that few changes lead to. `layout` has the same endpoints as the best one.
    pub(crate) fn goal_from(&self, problem: &Problem, mut layout: Layout) -> Layout {
        if layout.unhinted() == layout.total() {
            return self.layout.clone();
        }
        // Endpoints without hints come first, since they are written anyway.
        while layout.unhinted() > 0 {
            if layout.unhinted() == 1
                && let Some(goal) = self.one_change_away(problem, &layout)
            {
                return goal;
            }
            layout = self.step(problem, &layout);
        }
        if !self.accepts(problem, &layout)
            && let Some(goal) = self.one_change_away(problem, &layout)
        {
            return goal;
        }
        while !self.accepts(problem, &layout) {
            layout = self.step(problem, &layout);
        }
        layout
    }

    /// Of the accepted layouts that differ in one endpoint, the one that is likeliest to outlast the next change.
    fn one_change_away(&self, problem: &Problem, layout: &Layout) -> Option<Layout> {
        let minimums = problem.minimums(layout.total() + 1);
        let zones = 0..problem.zones().len();
        let mut found = Vec::new();
        for class in movable(layout) {
            let near = zones.clone().flat_map(|zone| [ZoneSet::only(zone), class.serves.toggled(zone)]);
            for serves in near.chain(self.layout.iter().map(|(class, _)| class.serves)) {
                let changed = layout.rehinted(class, serves, 1);
                if let Some(score) = self.score_if_accepted(problem, &changed) {
                    let sending = zones.clone().filter(|&zone| problem.share(zone) > 0.0);
                    let lacking: isize =
                        sending.map(|zone| (minimums[zone] + 1 - score.hinted[zone]).max(0).pow(2)).sum();
                    found.push((lacking, score.crossing, changed));
                }
            }
        }
        found.into_iter().min_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1))).map(|(.., layout)| layout)
    }

    /// Moves endpoints from a class that is larger than in the best layout to one that is smaller, where that helps most.
    fn step(&self, problem: &Problem, layout: &Layout) -> Layout {
        let mut options = Vec::new();
        for from in movable(layout) {
            let surplus = layout.count(from) - self.layout.count(from);
            for (to, wanted) in self.layout.iter().filter(|(to, _)| to.home == from.home) {
                let most = surplus.min(wanted - layout.count(to));
                if most > 0 {
                    let changed = layout.rehinted(from, to.serves, (most / STEP_DIVISOR).max(1));
                    let score = problem.score(&changed);
                    let faults = score.uncovered as f64 + score.mean_excess + self.surplus_crossing(&score);
                    options.push((faults, changed));
                }
            }
        }
        let best = options.into_iter().min_by(|a, b| a.0.total_cmp(&b.0));
        best.map_or_else(|| self.layout.clone(), |(_, layout)| layout)
    }
}

/// The classes without hints, or all if there are none such.
fn movable(layout: &Layout) -> impl Iterator<Item = Class> {
    let are_all_hinted = layout.unhinted() == 0;
    layout.iter().map(|(class, _)| class).filter(move |class| are_all_hinted || !class.is_hinted())
}
