//! Chooses the next write.
//!
//! Every regular step lowers `wrong slices + max(0, lacking - emptied)` by one, and no plan is shorter than that
//! sum. So regular steps may be taken in any order, which leaves the order free for urgency and batching.
//! Only the open slice spends writes beyond that, to save bytes.

use std::cmp::Reverse;

use super::capacity::{Capacity, Demand};
use super::diff::SliceDiff;
use super::family::{Family, SliceId};
use super::open_slice::OpenSlice;
use super::{Creates, Moment, Order, Receipt, Rules, Tick};
use crate::model::{Effect, Ports, Write};

/// A write in outline. A step without a slice creates one.
#[derive(Clone, Copy, Debug)]
pub(super) enum Step<'a> {
    /// Keep what stays, and fill up with waiting endpoints that have these ports.
    Fill(Option<SliceId>, &'a Ports),
    Placeholder(Option<SliceId>),
    /// Mend a slice but keep its leaving endpoints, for which there is no room elsewhere.
    Trim(SliceId),
    Remove(SliceId),
}

/// The order among steps that are equally urgent. It favours fewer slices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    InPlace,
    Refill,
    TopUp,
    Reuse,
    Create,
    Remove,
    Rebalance,
    Trim,
    /// From here on a step may cost a write more. They break cycles of endpoints that swap slices.
    SpareInPlace,
    SpareCreate,
}

struct Candidate<'a> {
    step: Step<'a>,
    stage: Stage,
    since: Tick,
    /// Its slice's oldest change. A queue that never empties would make all slices look equally old.
    own_since: Tick,
    is_due: bool,
    urgent: bool,
    /// The waiting that it ends. Only a paced set counts that.
    waiting: u128,
}

struct Candidates<'a, 's> {
    family: &'a Family,
    capacity: &'s Capacity<'a>,
    moment: Moment,
    found: Vec<Candidate<'a>>,
}

pub(super) struct Choice {
    pub(super) write: Write,
    pub(super) receipt: Receipt,
    /// Another step that is due has to wait for it, and has a claim to the next turn.
    pub(super) overtakes: bool,
    /// No step that was not looked at could be better.
    is_regular: bool,
}

impl Family {
    pub(super) fn next(&self, rules: &Rules, moment: Moment) -> Option<Choice> {
        let index = self
            .index
            .as_ref()
            .filter(|index| moment.creates != Creates::Blocked || index.fill() == rules.max);
        let among_few = index.and_then(|index| self.choose(index.capacity(self, rules), rules, moment));
        let mut choice = among_few
            .filter(|choice| choice.is_regular)
            .or_else(|| self.choose(Capacity::new(self, rules, moment.creates), rules, moment))?;
        let narrows = choice.receipt.handle.is_some_and(|handle| self.slices[handle.id].narrows);
        if let Some(part) = narrows.then(|| choice.write.narrowed()).flatten() {
            choice.write = part;
            (choice.receipt.drained, choice.receipt.is_partial) = (None, true);
        }
        Some(choice)
    }

    fn choose<'a>(&'a self, mut capacity: Capacity<'a>, rules: &Rules, moment: Moment) -> Option<Choice> {
        let Moment { creates, order, .. } = moment;
        if capacity.fill < rules.max && creates == Creates::Allowed {
            capacity.open = self.open_slice(&mut capacity);
        }
        let mut candidates = Candidates { family: self, capacity: &capacity, moment, found: Vec::new() };
        if creates == Creates::InFlight {
            candidates.for_mending();
        } else {
            candidates.for_differing_slices(creates);
            candidates.for_overflow(creates);
        }
        let mut found = candidates.found;
        // With creates blocked, what is left may never be writable. That must not make later changes due.
        let blocked = creates != Creates::Allowed || capacity.has_refused;
        let rank = |c: &Candidate<'_>| {
            let age = (order == Order::Age).then_some((Reverse(c.waiting), c.own_since));
            (!c.is_due, age, c.stage >= Stage::SpareInPlace, !c.urgent, Reverse(c.waiting), c.stage, c.since)
        };
        found.sort_by_key(rank);
        let others_wait = found.iter().any(|c| c.is_due && !c.urgent);
        let oldest = found.iter().filter(|c| c.is_due).map(|c| c.own_since).min();
        let mut leaves_none_ready = None;
        for Candidate { step, since, own_since, stage, is_due, urgent, .. } in found {
            if blocked && !is_due && leaves_none_ready.is_none() {
                break;
            }
            let (write, receipt) = self.draft(step, since, &capacity, rules);
            let overtakes = oldest.is_some_and(|oldest| oldest < own_since)
                || (moment.due.paced_at().is_some() && urgent && others_wait);
            let choice = Choice { write, receipt, overtakes, is_regular: false };
            if self.keeps_one_ready(&choice.write) {
                return Some(Choice { is_regular: is_due && stage < Stage::SpareInPlace, ..choice });
            }
            leaves_none_ready.get_or_insert(choice);
        }
        // The replacement cannot be published, and that must not hold up a withdrawal.
        leaves_none_ready
    }

    fn keeps_one_ready(&self, write: &Write) -> bool {
        let ready = |endpoints: &[crate::model::Endpoint]| {
            endpoints.iter().filter(|endpoint| endpoint.is_ready()).count()
        };
        let (before, after) = write.endpoints();
        self.desired_ready == 0
            || self.published_ready == 0
            || self.published_ready + ready(after) > ready(before)
    }

    /// Deleting such a slice takes two writes, so it is the first to be reused.
    pub(super) fn lingers(&self, id: SliceId) -> bool {
        let slice = &self.slices[id].slice;
        !slice.finalizers.is_empty() && !slice.endpoints.is_empty()
    }
}

impl<'a, 's> Candidates<'a, 's> {
    fn offer(&mut self, stage: Stage, step: Step<'a>, diff: Option<&SliceDiff>, demand: Option<&Demand>) {
        let of_slice = diff.map(|diff| (diff.since, diff.waits.effect()));
        let causes = of_slice.into_iter().chain(demand.map(|demand| (demand.since, demand.effect)));
        let since = causes.clone().map(|(since, _)| since).min().unwrap_or_default();
        let is_due = causes.into_iter().any(|(since, effect)| self.moment.due.includes(effect, since));
        let urgent = diff
            .is_some_and(|diff| diff.is_withdrawal() || (self.capacity.starved && diff.keeps_ready))
            || demand.is_some_and(|demand| self.capacity.is_urgent(demand));
        let waiting = self.moment.due.paced_at().map_or(0, |now| {
            let queue = match step {
                Step::Fill(_, ports) if demand.is_some() => self.family.unplaced.get(ports),
                _ => None,
            };
            let waits = diff.map(|diff| &diff.waits).into_iter().chain(queue.map(|queue| &queue.waits));
            // Its age too, since a step that changes no endpoint must get its turn.
            waits.map(|waits| waits.waiting(now)).sum::<u128>() + u128::from(now.0.saturating_sub(since.0))
        });
        let own_since = diff.map_or(since, |diff| diff.since);
        self.found.push(Candidate { step, stage, since, own_since, is_due, urgent, waiting });
    }

    /// A step that no slice's endpoints call for.
    fn offer_since(&mut self, stage: Stage, step: Step<'a>, effect: Effect, since: Tick) {
        let waiting = self.moment.due.paced_at().map_or(0, |now| now.0.saturating_sub(since.0).into());
        self.found.push(Candidate {
            step,
            stage,
            since,
            own_since: since,
            is_due: self.moment.due.includes(effect, since),
            urgent: false,
            waiting,
        });
    }

    /// Places no endpoint, since the create in flight may hold it.
    fn for_mending(&mut self) {
        for &(id, diff) in self.capacity.writable.iter().filter(|(_, diff)| diff.outdated) {
            self.offer(Stage::Trim, Step::Trim(id), Some(diff), None);
        }
    }

    fn for_differing_slices(&mut self, creates: Creates) {
        let (family, capacity) = (self.family, self.capacity);
        let spares = capacity.writable.iter().filter(|(_, diff)| diff.is_spare()).map(|&(id, _)| id);
        let keeper = family.bare_since.and_then(|_| spares.min_by_key(|&id| !family.lingers(id)));
        let neediest = self.neediest(|demand| demand.overflow() > 0);
        let stuck = self.neediest(|demand| demand.movers > demand.free_room);
        for &(id, diff) in &capacity.writable {
            let own_ports = &family.slices[id].slice.ports;
            if let Some((ports, demand)) =
                diff.in_place(capacity.fill).and_then(|ports| capacity.demands.get_key_value(ports))
            {
                // Room in a slice that is written anyway may save this one altogether.
                let saves_none = demand.free_room == 0 && capacity.lacking < capacity.emptied;
                let regular = demand.overflow() > 0 || saves_none;
                let stage = if regular { Stage::InPlace } else { Stage::SpareInPlace };
                self.offer(stage, Step::Fill(Some(id), ports), Some(diff), None);
            } else if diff.is_pinned() {
                if creates == Creates::Blocked && diff.outdated {
                    self.offer(Stage::Trim, Step::Trim(id), Some(diff), None);
                }
            } else if diff.stays > 0 {
                let demand = capacity.demands.get(own_ports).filter(|_| diff.stays < capacity.fill);
                self.offer(Stage::Refill, Step::Fill(Some(id), own_ports), Some(diff), demand);
            } else if keeper == Some(id) {
                self.offer(Stage::Reuse, Step::Placeholder(Some(id)), Some(diff), None);
            } else if let Some((ports, demand)) = neediest.or(stuck)
                && diff.reusable
                && (family.lingers(id) || capacity.lacking.max(1) > capacity.lingering)
            {
                self.offer(Stage::Reuse, Step::Fill(Some(id), ports), Some(diff), Some(demand));
            } else {
                self.offer(Stage::Remove, Step::Remove(id), Some(diff), None);
            }
        }
        if let (Some(since), None, Creates::Allowed) = (family.bare_since, keeper, creates) {
            self.offer_since(Stage::Create, Step::Placeholder(None), Effect::Withdraws, since);
        }
        if let Some((id, since)) = family.balance.as_ref().and_then(|balance| balance.over_quota())
            && !family.slices[id].refused
        {
            let step = Step::Fill(Some(id), &family.slices[id].slice.ports);
            self.offer_since(Stage::Rebalance, step, Effect::Adds, since);
        }
    }

    fn for_overflow(&mut self, creates: Creates) {
        let capacity = self.capacity;
        if let Some(OpenSlice { id, ports, demand }) = &capacity.open {
            let diff = id.and_then(|id| self.family.needs_write.get(&id));
            self.offer(Stage::Refill, Step::Fill(*id, ports), diff, Some(demand));
        }
        for (&ports, demand) in &capacity.demands {
            let needs_slice = demand.overflow() > 0 && capacity.lacking > capacity.emptied;
            let top_up = match creates {
                // A right slice costs a write like a new one, so it is filled only if that saves the new one.
                Creates::Allowed if needs_slice => self.saves_a_create(ports, demand.overflow()),
                Creates::Blocked if demand.need > demand.free_room => {
                    self.right_slices_with_room(ports, 1).next()
                }
                _ => None,
            };
            if top_up.is_some() {
                self.offer(Stage::TopUp, Step::Fill(top_up, ports), None, Some(demand));
            } else if creates == Creates::Allowed && needs_slice {
                self.offer(Stage::Create, Step::Fill(None, ports), None, Some(demand));
            } else if creates == Creates::Allowed
                && (demand.movers > 0 || (capacity.starved && demand.has_ready))
            {
                // It waits its turn behind the due steps that may yet make room, or publish a ready endpoint.
                self.offer(Stage::SpareCreate, Step::Fill(None, ports), None, Some(demand));
            }
        }
    }

    fn neediest(&self, qualifies: impl Fn(&Demand) -> bool) -> Option<(&'a Ports, &'s Demand)> {
        let capacity = self.capacity;
        let qualified = capacity.demands.iter().filter(|(_, demand)| qualifies(demand));
        let rank = |ports: &Ports, demand: &Demand| {
            // Another demand that gets the spare slice is saved a new one.
            let fits_elsewhere = capacity.lacking > capacity.emptied
                && demand.overflow() > 0
                && self.right_slices_with_room(ports, demand.overflow()).next().is_some();
            let is_due = self.moment.due.includes(demand.effect, demand.since);
            (!is_due, fits_elsewhere, !capacity.is_urgent(demand), !demand.has_ready, demand.since)
        };
        qualified.min_by_key(|(ports, demand)| rank(ports, demand)).map(|(&ports, demand)| (ports, demand))
    }

    /// The right slice to fill in place of a new one: the fullest that will do, unless emptier ones can save several.
    fn saves_a_create(&self, ports: &Ports, overflow: usize) -> Option<SliceId> {
        let (max, size) = (self.capacity.fill, |id: SliceId| self.family.slices[id].slice.endpoints.len());
        let in_last = (overflow - 1) % max + 1;
        let mut emptiest = self.right_slices_with_room(ports, in_last).rev();
        match (emptiest.next(), emptiest.next()) {
            (Some(first), Some(second)) if overflow > max && size(first) + size(second) + in_last <= max => {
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
        let family = self.family;
        let fitting = family.slices_with(ports, self.capacity.fill.saturating_sub(count));
        fitting.filter(move |id| !family.slices[*id].refused && !family.needs_write.contains_key(id))
    }
}
