//! Joins `steering` to the stages: it says what each steered Service should show, and hands out the patches.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use super::notice::Finding;
use super::stages::Stages;
use super::standing::Standing;
use super::warnings::Topic;
use crate::cluster::ServiceId;
use crate::model::{Hints, Slice, Write};
use crate::packing::Packer;
use crate::steering::{self, Goal, Halt, Key, MOST_SLICES_UNDER_A_BOUND, Mark, PatchOutcome, Queue, Rank};
use crate::traffic::Reason;

/// The Services to look at in one step, so that a drain of thousands holds up no write.
const STEP: usize = 100;

#[derive(Default)]
pub(super) struct Steerer {
    queue: Queue,
    /// What keeps each Service from being steered in full. It has been told.
    troubles: BTreeMap<Key, Finding>,
    /// When the caller may next take a patch. `None` until it has asked for one.
    next_turn: Option<Instant>,
}

/// What a steered Service should show, and whether its bound is refused.
fn goal_of(stages: &Stages, id: ServiceId, packer: &Packer) -> (Goal, bool) {
    let mut goal = Goal::default();
    let mut refused = BTreeSet::new();
    for (diversion, shortfall) in stages.rulings().get(id).into_iter().flat_map(|it| it.diversions()) {
        if shortfall.is_some() {
            refused.insert(Mark::of(diversion))
        } else {
            goal.followed.insert(Mark::of(diversion))
        };
    }
    goal.is_at_a_floor = !refused.is_empty();
    if stages.pods().service(id).exemption().is_none() {
        let is_in_force = |mark: &Mark| {
            stages
                .places()
                .diversions_at(&mark.place())
                .any(|it| it.reason != Reason::StoredDrain && Mark::of(&it) == *mark)
        };
        goal.idle = Goal::marks_in(packer)
            .into_iter()
            .filter(|mark| !refused.contains(mark) && is_in_force(mark))
            .collect();
    }
    let can_hint = matches!(packer.rules().hints, Hints::Bounded(..))
        && packer.shared_hints().all(|(_, status)| status.is_ok());
    let is_too_large = packer.slice_count() > MOST_SLICES_UNDER_A_BOUND;
    goal.is_bounded = can_hint && !is_too_large;
    (goal, can_hint && is_too_large)
}

impl Steerer {
    /// A Service's patches, and what keeps it from being steered in full.
    fn plan(&self, stages: &Stages, key: &Key, now: Instant) -> (Vec<(Rank, Write)>, Option<Finding>) {
        let Some(packer) = stages.publisher().find_packer(&key.0, &key.1) else { return (Vec::new(), None) };
        let (goal, trouble) = match stages
            .pods()
            .find_service(&key.0, &key.1)
            .map(|id| (id, stages.declared(id).standing))
        {
            Some((_, Standing::Served | Standing::Frozen)) => return (steering::unmarking(packer), None),
            Some((id, Standing::Steered)) => match (goal_of(stages, id, packer), self.queue.halt(key, now)) {
                ((goal, _), Some(halt)) if goal.is_bounded || !goal.followed.is_empty() => {
                    (Goal::default(), Some(Finding::NotSteered(halt)))
                }
                ((goal, is_too_large), _) => (goal, is_too_large.then_some(Finding::TooLargeForABound)),
            },
            _ => (Goal::default(), None),
        };
        (steering::patches(packer, &goal, |endpoint| stages.pods().conditions_of(&key.0, endpoint)), trouble)
    }

    /// Files a Service anew. If it is its turn, returns its patch.
    fn look_at(&mut self, stages: &mut Stages, key: Key, now: Instant, is_its_turn: bool) -> Option<Write> {
        let (patches, trouble) = self.plan(stages, &key, now);
        let first = patches.into_iter().next();
        if is_its_turn && first.is_some() {
            self.queue.start(&key, now);
        }
        let is_held_back = matches!(trouble, Some(Finding::NotSteered(_)));
        self.queue.file(
            key.clone(),
            now,
            stages.publisher().find_packer(&key.0, &key.1),
            first.as_ref().map(|it| it.0),
            is_held_back,
        );

        // Each new try for the policy lifts the halt for a moment, which is no news.
        let is_trying_again =
            first.is_some() && self.troubles.get(&key) == Some(&Finding::NotSteered(Halt::NoPolicy));
        match (trouble, stages.pods().find_service(&key.0, &key.1)) {
            (Some(trouble), Some(id)) if self.troubles.get(&key) != Some(&trouble) => {
                stages.warn(id, Topic::Steering, trouble.clone());
                self.troubles.insert(key, trouble);
            }
            (None, _) if !is_trying_again => drop(self.troubles.remove(&key)),
            _ => {}
        }
        first.map(|(_, write)| write).filter(|_| is_its_turn)
    }

    /// Call this once the stages have settled.
    pub(super) fn settle(&mut self, stages: &mut Stages, now: Instant) {
        self.next_turn = self.next_turn.filter(|at| now < *at);
        for (key, has_cause) in stages.take_steered_changes() {
            self.queue.note(key, has_cause);
        }
        for _ in 0..STEP {
            let Some(key) = stages.is_settled().then(|| self.queue.pop_stale(now)).flatten() else { break };
            self.look_at(stages, key, now, false);
        }
    }

    pub(super) fn next_patch(&mut self, stages: &mut Stages, now: Instant) -> Option<Write> {
        let mut patch = None;
        while patch.is_none()
            && stages.is_settled()
            && let Some(key) = self.queue.first(now)
        {
            patch = self.look_at(stages, key, now, true);
        }
        self.next_turn = self.queue.next_turn(now).filter(|at| now < *at);
        patch
    }

    pub(super) fn take_outcome(
        &mut self,
        stages: &Stages,
        now: Instant,
        patch: &Write,
        outcome: PatchOutcome,
    ) {
        let service = patch.slice.labels.get(Slice::SERVICE_NAME_LABEL).cloned().unwrap_or_default();
        let slices =
            stages.publisher().find_packer(&patch.slice.namespace, &service).map_or(0, Packer::slice_count);
        self.queue.finish((patch.slice.namespace.clone(), service), now, &patch.slice, outcome, slices);
    }

    pub(super) fn preview(&self, stages: &Stages, now: Instant) -> Vec<Write> {
        let keys = stages
            .publisher()
            .packers()
            .map(|packer| (packer.rules().namespace.clone(), packer.rules().service.clone()));
        keys.flat_map(|key| self.plan(stages, &key, now).0).map(|(_, write)| write).collect()
    }

    pub(super) fn next_deadline(&self, stages: &Stages) -> Option<Instant> {
        let step = stages.publisher().next_step();
        let looks = [self.queue.has_stale().then_some(step), self.queue.next_alarm().map(|at| at.max(step))];
        looks.into_iter().flatten().chain(self.next_turn).min().filter(|_| stages.publisher().is_synced())
    }

    pub(super) fn troubled(&self) -> impl Iterator<Item = &Key> {
        self.troubles.keys()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.queue.is_empty() && self.troubles.is_empty()
    }
}
