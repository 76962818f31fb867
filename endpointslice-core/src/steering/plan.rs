//! The patches that one Service's slices need. They add and remove no endpoint, which stays upstream's business.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use hashbrown::{HashMap, HashSet};

use super::marks::{Mark, Marks, is_marked};
use crate::model::{Cause, Conditions, Endpoint, Identity, Priority, Reason, Slice, Verb, Write};
use crate::packing::{Creates, Namer, Packer, Rules, Tick};

/// Under our hints kube-controller-manager takes every slice for wrong, and spends about two of its twenty requests a
/// second on each, for each change of a Pod.
pub const MOST_SLICES_UNDER_A_BOUND: usize = 5;

/// The most pressing first, and then the one that moves the most endpoints.
pub(crate) type Rank = (Priority, Reverse<usize>);

/// The default is to steer nothing.
#[derive(Default)]
pub(crate) struct Goal {
    /// The diversions that the Service follows.
    pub(crate) followed: BTreeSet<Mark>,
    /// Those that it would follow if it had an endpoint there. A slice that has such a mark keeps it.
    pub(crate) idle: BTreeSet<Mark>,
    /// Whether a floor has refused or ended one, which makes a return of traffic pressing.
    pub(crate) is_at_a_floor: bool,
    pub(crate) is_bounded: bool,
}

impl Goal {
    pub(crate) fn marks_in(packer: &Packer) -> BTreeSet<Mark> {
        packer.slices().flat_map(|slice| Marks::of(slice).places).collect()
    }

    /// `truth` gives the conditions that an endpoint's Pod calls for.
    fn conditions(
        &self,
        copy: &Endpoint,
        old: &Marks,
        truth: impl Fn(&Endpoint) -> Option<Conditions>,
    ) -> Conditions {
        let stored = copy.conditions();
        let wanted =
            Mark::around(copy).find(|mark| self.followed.contains(mark)).map(|mark| mark.conditions());
        if wanted == Some(stored) {
            return stored;
        }
        // We undo only what we have done. Upstream may know more of the other endpoints than we do.
        let is_ours =
            Mark::around(copy).any(|mark| old.places.contains(&mark) && mark.conditions() == stored);
        let own = if is_ours { truth(copy).unwrap_or(stored) } else { stored };
        match wanted {
            Some(diverted) if own.ready || (own.serving && !diverted.serving) => diverted,
            _ => own,
        }
    }

    fn steered(
        &self,
        slice: &Slice,
        is_alone: bool,
        truth: impl Fn(&Endpoint) -> Option<Conditions>,
    ) -> Slice {
        let old = Marks::of(slice);
        let mut new = slice.clone();
        for endpoint in &mut new.endpoints {
            let conditions = self.conditions(endpoint, &old, &truth);
            if conditions != endpoint.conditions() {
                *endpoint = endpoint.clone().with_conditions(conditions);
            }
            if old.hints && !self.is_bounded {
                *endpoint = endpoint.clone().without_hints();
            }
        }
        let covering =
            new.endpoints.iter().flat_map(Mark::around).filter(|mark| self.followed.contains(mark));
        let staying =
            old.places.into_iter().filter(|mark| self.followed.contains(mark) || self.idle.contains(mark));
        let marks = Marks {
            places: covering.chain(staying).collect(),
            hints: self.is_bounded && (old.hints || !new.endpoints.is_empty()),
            // The policy sees one slice. In one of several it would end a drain that the others could bear.
            keeps_one: is_alone && new.endpoints.iter().any(Endpoint::is_ready),
        };
        marks.put_on(&mut new);
        new
    }

    fn rank(&self, old: &Slice, new: &Slice) -> Rank {
        let changed = old
            .endpoints
            .iter()
            .zip(&new.endpoints)
            .filter(|(old, new)| old.conditions() != new.conditions());
        let priority = |(_, new): (_, &Endpoint)| match new.conditions() {
            Conditions { serving: false, .. } => Priority::Failure,
            Conditions { ready: true, .. } if self.is_at_a_floor => Priority::Failure,
            _ => Priority::Drain,
        };
        // Within a Service, traffic returns to some endpoints before it leaves others.
        let restores = changed.clone().any(|(_, new)| new.is_ready());
        (
            changed.clone().map(priority).min().unwrap_or(Priority::Hints),
            Reverse(if restores { usize::MAX } else { changed.count() }),
        )
    }
}

fn update(old: &Slice, new: Slice) -> Write {
    let reason = if old.endpoints == new.endpoints {
        Reason::Metadata
    } else if old.endpoints.iter().zip(&new.endpoints).all(|(old, new)| old.equals_but_for_hints(new)) {
        Reason::Hints
    } else {
        Reason::Endpoints
    };
    Write { verb: Verb::Update, previous: Some(old.clone()), slice: new, reason }
}

/// In the order in which to make them. Under a bound, only the first has its hints placed.
pub(crate) fn patches(
    packer: &Packer,
    goal: &Goal,
    truth: impl Fn(&Endpoint) -> Option<Conditions>,
) -> Vec<(Rank, Write)> {
    let is_needed = goal.is_bounded || !goal.followed.is_empty() || packer.slices().any(is_marked);
    if !is_needed {
        return Vec::new();
    }
    let mut alike = HashMap::<_, usize>::new();
    for slice in packer.slices().filter(|slice| !slice.endpoints.is_empty()) {
        *alike.entry((slice.address_type, &slice.ports)).or_default() += 1;
    }
    let is_alone = |slice: &Slice| alike.get(&(slice.address_type, &slice.ports)) == Some(&1);
    let mut pairs =
        Vec::from_iter(packer.slices().map(|slice| (slice, goal.steered(slice, is_alone(slice), &truth))));
    if goal.is_bounded {
        place_hints(packer.rules(), &mut pairs);
    }
    let changed = pairs.into_iter().filter(|(old, new)| *old != new);
    let mut patches = Vec::from_iter(changed.map(|(old, new)| (goal.rank(old, &new), update(old, new))));
    patches.sort_by_key(|(rank, write)| (*rank, write.reason));
    patches
}

/// For a Service whose slices have become ours to write.
pub(crate) fn unmarking(packer: &Packer) -> Vec<(Rank, Write)> {
    let unmark = |old: &Slice| {
        let mut new = old.clone();
        Marks::default().put_on(&mut new);
        ((Priority::Drain, Reverse(0)), update(old, new))
    };
    packer.slices().filter(|slice| is_marked(slice)).map(unmark).collect()
}

/// Asks the one placer of hints, by a packer that wants just what the slices hold, and takes the first write's hints.
fn place_hints(rules: &Rules, pairs: &mut [(&Slice, Slice)]) {
    let mut packer = Packer::new(Rules {
        hints: rules.hints.clone(),
        searches: rules.searches.clone(),
        is_node_local: rules.is_node_local,
        max: Slice::MAX_ENDPOINTS,
        ..Rules::bare(rules.namespace.clone(), rules.service.clone())
    });
    for (old, _) in pairs.iter().filter(|(old, _)| !old.endpoints.is_empty()) {
        packer.observe(None, Slice { labels: Default::default(), ..(*old).clone() }, Tick::default());
    }
    for (_, new) in pairs.iter() {
        for endpoint in &new.endpoints {
            // As for a drain, an endpoint that is not ready keeps the hints that it has.
            packer.desire(endpoint.clone(), new.ports.clone(), Cause::Drain, Tick::default());
        }
    }
    for write in packer.drain(Creates::Blocked, Namer::new(0), |_| false) {
        let Some((_, new)) = pairs.iter_mut().find(|(old, _)| old.name == write.slice.name) else { continue };
        let placed: HashSet<Identity> = write.slice.endpoints.iter().cloned().map(Identity).collect();
        let mut has_changed = false;
        for endpoint in new.endpoints.iter_mut().filter(|endpoint| endpoint.is_ready()) {
            let Some(Identity(hinted)) = placed.get(&Identity(endpoint.clone())) else { continue };
            has_changed |= hinted != endpoint;
            *endpoint = hinted.clone();
        }
        if has_changed {
            return;
        }
    }
}
