//! Lists the steps that could come next, and ranks them. New endpoints go to the open slice if there is one, and
//! otherwise where this ranking says.
//!
//! `lacking` is the number of new slices that are needed, and `emptied` that of the slices which can stand in for them.
//! Every regular step lowers `wrong slices + max(0, lacking - emptied)` by one, and no plan is shorter than that
//! sum. So regular steps may be taken in any order, which leaves the order free for priorities and batching.
//! Only the open slice spends writes beyond that, to save bytes.

use std::cmp::Reverse;

use super::open_slice::OpenSlice;
use super::situation::{Order, Situation, Step};
use crate::model::{Ports, Priority};
use crate::packing::backlog::{Creates, Shortage};
use crate::packing::contents::{Handle, SliceId};
use crate::packing::diff::SliceDiff;
use crate::packing::tick::Tick;

/// The order among steps that are equally pressing. It favours fewer slices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    /// A slice changes its ports and keeps its endpoints.
    InPlace,
    /// A slice that must be written anyway, or the open slice, takes waiting endpoints.
    Refill,
    /// A slice that is right takes them, which saves a create.
    TopUp,
    /// An emptied slice takes them.
    Reuse,
    Create,
    Remove,
    Rebalance,
    Trim,
    /// From here on a step may cost a write more. They break cycles of endpoints that swap slices.
    SpareInPlace,
    SpareCreate,
}

pub(super) struct Candidate<'a> {
    pub(super) step: Step<'a>,
    stage: Stage,
    pub(super) since: Tick,
    /// Its slice's oldest change. A queue that never empties would make all slices look equally old.
    pub(super) own_since: Tick,
    pub(super) is_due: bool,
    pub(super) priority: Priority,
    /// The waiting that it ends. Only a paced set counts that.
    waiting: u128,
}

impl Candidate<'_> {
    pub(super) fn is_regular(&self) -> bool {
        self.stage < Stage::SpareInPlace
    }
}

/// The possible steps, the best first.
pub(super) fn ranked<'a>(situation: &Situation<'a>) -> Vec<Candidate<'a>> {
    let mut candidates = Candidates { situation, found: Vec::new() };
    if let Creates::InFlight(busy) = situation.moment.creates {
        candidates.for_mending(busy);
    } else {
        candidates.for_wrong_slices();
        candidates.for_overflow();
    }
    // Due steps go first, and if an older one was passed over last time, the oldest. Then come those that waste no write,
    // pressing ones, and those that end the most waiting.
    candidates.found.sort_by_key(|it| {
        let age = (situation.moment.order == Order::Age).then_some((Reverse(it.waiting), it.own_since));
        (!it.is_due, age, !it.is_regular(), it.priority, Reverse(it.waiting), it.stage, it.since)
    });
    candidates.found
}

struct Candidates<'a, 's> {
    situation: &'s Situation<'a>,
    found: Vec<Candidate<'a>>,
}

impl<'a, 's> Candidates<'a, 's> {
    /// Adds a step that serves a wrong slice, a shortage, or both.
    fn add(&mut self, stage: Stage, step: Step<'a>, diff: Option<&SliceDiff>, shortage: Option<&Shortage>) {
        let Situation { view, moment, capacity, .. } = self.situation;
        let since = Tick::earliest(diff.map(|it| it.since), shortage.map(|it| it.since)).unwrap_or_default();
        let is_due = diff.is_some_and(|diff| moment.due.includes(diff.waits.priority(), diff.since))
            || shortage.is_some_and(|shortage| moment.due.includes(shortage.priority, shortage.since));
        let is_urgent = diff.is_some_and(|diff| capacity.lacks_ready && diff.keeps_ready)
            || shortage.is_some_and(|shortage| capacity.is_urgent(shortage));
        let carried =
            diff.map(|diff| diff.waits.priority()).into_iter().chain(shortage.map(|it| it.priority));
        let priority = match carried.min().unwrap_or(Priority::Hints) {
            _ if is_urgent => Priority::Failure,
            priority if moment.rules.makes_before_break => priority,
            // A stateless plan is all made at once, and leaves the order to the stages.
            priority if priority.withdraws() => Priority::Failure,
            _ => Priority::Addition,
        };
        // Its age counts too, since a step that changes no endpoint must get its turn.
        let mut waiting = self.age(since);
        if let Some(now) = moment.due.paced_at() {
            waiting += diff.map_or(0, |diff| diff.waits.waiting(now));
            if let (Step::Fill(_, ports), Some(_)) = (step, shortage) {
                waiting += view.queue(ports).map_or(0, |queue| queue.waits.waiting(now));
            }
        }
        let own_since = diff.map_or(since, |diff| diff.since);
        self.found.push(Candidate { step, stage, since, own_since, is_due, priority, waiting });
    }

    /// Adds a step that no endpoint calls for.
    fn add_since(&mut self, stage: Stage, step: Step<'a>, priority: Priority, since: Tick) {
        let is_due = self.situation.moment.due.includes(priority, since);
        let waiting = self.age(since);
        self.found.push(Candidate { step, stage, since, own_since: since, is_due, priority, waiting });
    }

    fn age(&self, since: Tick) -> u128 {
        self.situation.moment.due.paced_at().map_or(0, |now| now.0.saturating_sub(since.0).into())
    }

    /// Places no endpoint, since the write in flight may hold it.
    fn for_mending(&mut self, busy: Option<Handle>) {
        let Situation { view, capacity, .. } = self.situation;
        let is_free = |id: SliceId| Some(view.contents.handle(id)) != busy;
        for &(id, diff) in capacity.writable.iter().filter(|&&(id, diff)| diff.outdated && is_free(id)) {
            self.add(Stage::Trim, Step::Trim(id), Some(diff), None);
        }
    }

    fn for_wrong_slices(&mut self) {
        let &Situation { view, moment, ref capacity, lacks_placeholder_since, .. } = self.situation;
        let spares = capacity.writable.iter().filter(|(_, diff)| diff.is_spare()).map(|&(id, _)| id);
        let placeholder =
            lacks_placeholder_since.and_then(|_| spares.min_by_key(|&id| !view.stored(id).lingers()));
        let neediest = self
            .neediest(|shortage| shortage.overflow() > 0)
            .or_else(|| self.neediest(|shortage| shortage.movers > shortage.free_room));
        for &(id, diff) in &capacity.writable {
            let own_ports = &view.stored(id).slice.ports;
            let in_place =
                diff.in_place(capacity.fill).and_then(|ports| capacity.shortages.get_key_value(ports));
            if let Some((ports, shortage)) = in_place {
                // Room in a slice that is written anyway may save this one altogether.
                let saves_none = shortage.free_room == 0 && capacity.lacking < capacity.emptied;
                let stage =
                    if shortage.overflow() > 0 || saves_none { Stage::InPlace } else { Stage::SpareInPlace };
                self.add(stage, Step::Fill(Some(id), ports), Some(diff), None);
            } else if diff.is_pinned() {
                if moment.creates == Creates::Blocked && diff.outdated {
                    self.add(Stage::Trim, Step::Trim(id), Some(diff), None);
                }
            } else if diff.stays > 0 {
                let shortage =
                    if diff.stays < capacity.fill { capacity.shortages.get(own_ports) } else { None };
                self.add(Stage::Refill, Step::Fill(Some(id), own_ports), Some(diff), shortage);
            } else if placeholder == Some(id) {
                self.add(Stage::Reuse, Step::Placeholder(Some(id)), Some(diff), None);
            } else if let Some((ports, shortage)) = neediest
                && diff.reusable
                && (view.stored(id).lingers() || capacity.lacking.max(1) > capacity.lingering)
            {
                self.add(Stage::Reuse, Step::Fill(Some(id), ports), Some(diff), Some(shortage));
            } else if moment.rules.makes_before_break
                && diff.reusable
                && diff.withdrawn > 0
                && view.queue(own_ports).is_some_and(|queue| queue.has_ready())
            {
                // Its ready endpoints are replaced in the write that takes them away.
                self.add(Stage::Reuse, Step::Fill(Some(id), own_ports), Some(diff), None);
            } else {
                self.add(Stage::Remove, Step::Remove(id), Some(diff), None);
            }
        }
        if let (Some(since), None, Creates::Allowed) = (lacks_placeholder_since, placeholder, moment.creates)
        {
            self.add_since(Stage::Create, Step::Placeholder(None), Priority::Addition, since);
        }
        if let Some((id, since)) = view.contents.rebalancing()
            && !view.stored(id).is_refused()
        {
            self.add_since(
                Stage::Rebalance,
                Step::Fill(Some(id), &view.stored(id).slice.ports),
                Priority::Hints,
                since,
            );
        }
        if let Some((merger, since)) = self.situation.merger
            && !view.stored(merger.target).is_refused()
        {
            self.add_since(Stage::Rebalance, Step::Merge(merger), Priority::Hints, *since);
        }
    }

    /// For the endpoints that the wrong slices have no room for.
    fn for_overflow(&mut self) {
        let Situation { view, moment, capacity, open, .. } = self.situation;
        if let Some(OpenSlice { id, ports, shortage }) = open {
            self.add(Stage::Refill, Step::Fill(*id, ports), id.and_then(|id| view.diff(id)), Some(shortage));
        }
        let may_create = moment.creates == Creates::Allowed;
        for (&ports, shortage) in &capacity.shortages {
            let needs_slice = shortage.overflow() > 0 && capacity.lacking > capacity.emptied;
            // A right slice costs a write like a new one, so it is filled only if that saves the new one.
            let top_up = if may_create && needs_slice {
                self.saves_a_create(ports, shortage.overflow())
            } else if !may_create && shortage.need > shortage.free_room {
                self.right_slices_with_room(ports, 1).next()
            } else {
                None
            };
            if top_up.is_some() {
                self.add(Stage::TopUp, Step::Fill(top_up, ports), None, Some(shortage));
            } else if may_create && needs_slice {
                self.add(Stage::Create, Step::Fill(None, ports), None, Some(shortage));
            } else if may_create && (shortage.movers > 0 || (capacity.lacks_ready && shortage.has_ready)) {
                // It waits its turn behind the due steps that may yet make room, or publish a ready endpoint.
                self.add(Stage::SpareCreate, Step::Fill(None, ports), None, Some(shortage));
            }
        }
    }

    fn neediest(&self, qualifies: impl Fn(&Shortage) -> bool) -> Option<(&'a Ports, &'s Shortage)> {
        let Situation { moment, capacity, .. } = self.situation;
        let qualified = capacity.shortages.iter().filter(|(_, shortage)| qualifies(shortage));
        let rank = |ports: &Ports, shortage: &Shortage| {
            // Another shortage that gets the spare slice is saved a new one.
            let fits_elsewhere = capacity.lacking > capacity.emptied
                && shortage.overflow() > 0
                && self.right_slices_with_room(ports, shortage.overflow()).next().is_some();
            let is_due = moment.due.includes(shortage.priority, shortage.since);
            (!is_due, fits_elsewhere, !capacity.is_urgent(shortage), !shortage.has_ready, shortage.since)
        };
        qualified
            .min_by_key(|(ports, shortage)| rank(ports, shortage))
            .map(|(&ports, shortage)| (ports, shortage))
    }

    /// The right slice to fill in place of a new one: the fullest that will do, unless emptier ones can save several.
    fn saves_a_create(&self, ports: &Ports, overflow: usize) -> Option<SliceId> {
        let fill = self.situation.capacity.fill;
        let size = |id: SliceId| self.situation.view.stored(id).slice.endpoints.len();
        let in_last = (overflow - 1) % fill + 1;
        let mut emptiest = self.right_slices_with_room(ports, in_last).rev();
        match (emptiest.next(), emptiest.next()) {
            (Some(first), Some(second))
                if overflow > fill && size(first) + size(second) + in_last <= fill =>
            {
                Some(first)
            }
            _ => self.right_slices_with_room(ports, in_last).next(),
        }
    }

    /// The slices that need no write and can take `count` more endpoints, the fullest first.
    fn right_slices_with_room(
        &self,
        ports: &Ports,
        count: usize,
    ) -> impl DoubleEndedIterator<Item = SliceId> {
        let view = self.situation.view;
        let fitting =
            view.contents.slices().with_ports(ports, self.situation.capacity.fill.saturating_sub(count));
        fitting.filter(move |&id| !view.stored(id).is_refused() && view.diff(id).is_none())
    }
}
