//! The door to this room: one set's address families, and the order among their writes.

use std::time::Duration;

use hashbrown::HashSet;

use super::alteration::Alteration;
use super::backlog::{Creates, Due, Summary};
use super::choice::{Moment, Order, Receipt};
use super::contents::{Handle, Writable};
use super::families::Families;
use super::held::HeldEndpoints;
use super::naming::Namer;
use super::rules::Rules;
use super::tick::Tick;
use crate::model::{AddressType, Cause, Endpoint, Hints, NoHints, Ports, Rejected, Slice, Verb, Write};

/// One owner's slices. Call [`Packer::refresh`] between changing and asking.
#[derive(Clone, Debug, Default)]
pub(crate) struct Packer {
    rules: Rules,
    families: Families,
    held: HeldEndpoints,
    due: Due,
    order: Order,
}

impl Packer {
    pub(crate) fn new(rules: Rules) -> Self {
        let mut packer = Self::default();
        packer.reset(rules, Tick::default());
        packer
    }

    // What is wanted

    /// Changes the rules and retracts every endpoint.
    pub(crate) fn reset(&mut self, rules: Rules, tick: Tick) {
        self.rules = rules;
        self.held = HeldEndpoints::default();
        for &address_type in self.rules.placeholders.iter() {
            self.families.get(address_type, &self.rules);
        }
        for family in self.families.iter_mut() {
            family.reset(&self.rules, tick);
        }
    }

    /// Changes the zones or the demand behind hints that are shared out. The next refresh works out what follows.
    pub(crate) fn set_hints(&mut self, hints: Hints, tick: Tick) {
        self.rules.hints = hints;
        self.families.iter_mut().for_each(|family| family.note_new_rules(tick));
    }

    pub(crate) fn set_quota_full(&mut self, is_full: bool, tick: Tick) {
        self.rules.is_quota_full = is_full;
        self.families.iter_mut().for_each(|family| family.note_new_rules(tick));
    }

    /// As [`Self::set_hints`], and works it out now. Returns whether it may call for a write.
    pub(crate) fn shift_hints(&mut self, hints: Hints, tick: Tick) -> bool {
        self.refresh();
        self.set_hints(hints, tick);
        let mut matters = false;
        for family in self.families.iter_mut() {
            matters |= family.reallocate(&self.rules, tick);
        }
        matters
    }

    /// Adds or replaces a desired endpoint. Returns whether that changed anything.
    pub(crate) fn desire(&mut self, endpoint: Endpoint, ports: Ports, cause: Cause, tick: Tick) -> bool {
        let mut endpoint = self.rules.hints.apply(endpoint);
        // Cilium resets the connections of an endpoint that loses its hint.
        if cause == Cause::Drain
            && !endpoint.is_ready()
            && self.rules.hints != Hints::Off
            && let Some((copy, _)) = self.families.copies(&endpoint).first()
        {
            endpoint = endpoint.with_hints(copy.for_zones().to_vec(), copy.for_nodes().to_vec());
        }
        if self.held.holds(&endpoint, &ports) {
            return false;
        }
        let was_held = self.held.forget(&endpoint);
        self.families.of(&endpoint, &self.rules).desire(endpoint, ports, cause, tick) || was_held
    }

    /// Stops desiring the same backend as `endpoint`. Returns whether it was desired.
    pub(crate) fn retract(&mut self, endpoint: &Endpoint, cause: Cause, tick: Tick) -> bool {
        let was_held = self.held.forget(endpoint);
        self.families.of(endpoint, &self.rules).retract(endpoint, cause, tick) || was_held
    }

    // What is stored

    /// Takes in a stored slice, in place of `old`.
    pub(crate) fn observe(&mut self, old: Option<Handle>, mut slice: Slice, tick: Tick) -> Handle {
        self.share_labels(&mut slice);
        let family = slice.address_type;
        let old = match old {
            Some(old) if old.family != family => {
                self.forget(old, tick);
                None
            }
            old => old.map(|old| old.id),
        };
        Handle { family, id: self.families.get(family, &self.rules).observe(old, slice, tick) }
    }

    /// Takes in the slice that a create or an update stored. What it leaves undone dates from `tick`.
    pub(crate) fn accept(&mut self, receipt: &Receipt, mut slice: Slice, tick: Tick) -> Handle {
        self.share_labels(&mut slice);
        let family = slice.address_type;
        Handle { family, id: self.families.get(family, &self.rules).accept(receipt, slice, tick) }
    }

    fn share_labels(&self, slice: &mut Slice) {
        if slice.labels == self.rules.labels {
            slice.labels = self.rules.labels.clone();
        }
    }

    pub(crate) fn forget(&mut self, handle: Handle, tick: Tick) {
        self.families.get(handle.family, &self.rules).forget(handle.id, tick);
    }

    // What the server refuses or alters

    pub(crate) fn set_writable(&mut self, handle: Handle, writable: Writable) {
        if self.slice(handle).is_some() {
            self.families.get(handle.family, &self.rules).set_writable(handle.id, writable);
        }
    }

    /// Holds back the endpoints that a write from `since` was refused for. Returns those that it has held back.
    pub(crate) fn hold_back(&mut self, culprits: &[Rejected], since: Tick) -> Vec<Rejected> {
        self.held.hold_back(&mut self.families, &self.rules, culprits, since)
    }

    /// Wants the held endpoints published again.
    pub(crate) fn release_held(&mut self) {
        // Deferred, they would ride on the next withdrawal, and have that refused.
        if self.held.since().is_some() {
            self.make_due(self.due.horizon());
        }
        self.held.release_all(&mut self.families, &self.rules);
    }

    pub(crate) fn forget_refusals(&mut self) {
        self.release_held();
        for handle in Vec::from_iter(self.families.slices().map(|(handle, _)| handle)) {
            self.set_writable(handle, Writable::Whole);
        }
    }

    /// Notes what became of a write that carried the changes up to `horizon`.
    pub(crate) fn note_altered(&mut self, handle: Handle, alteration: Alteration, horizon: Tick) {
        self.families.get(handle.family, &self.rules).note_altered(handle.id, alteration, horizon);
    }

    /// The slices that were altered at least as gravely as `least`.
    pub(crate) fn altered(&self, least: Alteration) -> Vec<Handle> {
        let altered =
            self.families.slices().filter(|(_, it)| it.altered.is_some_and(|(kind, _)| kind <= least));
        altered.map(|(handle, _)| handle).collect()
    }

    /// Has an altered slice written again, unless it has been since `cause`. Returns whether it will be.
    pub(crate) fn rewrite(&mut self, handle: Handle, cause: Tick, tick: Tick) -> bool {
        let altered = self.families.stored(handle).and_then(|stored| stored.altered);
        let is_due = altered.is_some_and(|(_, horizon)| horizon < cause);
        if is_due {
            self.families.get(handle.family, &self.rules).rewrite(handle.id, tick);
        }
        is_due
    }

    // What is due

    /// Makes the changes up to `tick` due.
    pub(crate) fn make_due(&mut self, tick: Tick) {
        self.due = Due::up_to(tick);
    }

    /// Makes the changes up to `tick` due, the passive ones after `passive_delay`.
    pub(crate) fn pace(&mut self, tick: Tick, passive_delay: Duration) {
        self.due.pace(tick, passive_delay);
    }

    /// Tells a paced set the time.
    pub(crate) fn advance(&mut self, now: Tick) {
        self.due.advance(now);
    }

    /// Whether pacing may be holding a change back.
    pub(crate) fn is_paced(&self) -> bool {
        self.due.paced_at().is_some()
    }

    /// The last change that is due, or is paced and will be.
    pub(crate) fn horizon(&self) -> Tick {
        self.due.horizon()
    }

    // What to write

    pub(crate) fn refresh(&mut self) {
        self.held.review_losses(&mut self.families, &self.rules);
        self.families.drop_unused(&self.rules);
        for family in self.families.iter_mut() {
            family.refresh(&self.rules, self.due);
        }
        if self.is_paced() && self.backlog().is_none() {
            self.make_due(self.horizon());
        }
    }

    /// `None` if nothing is left to write.
    pub(crate) fn backlog(&self) -> Option<Summary> {
        self.families.iter().filter_map(|family| family.summary(self.due)).reduce(Summary::merged)
    }

    /// The best write to make now. A slice to create has no name yet.
    pub(crate) fn next(&mut self, creates: Creates) -> Option<(Write, Receipt)> {
        let summaries = self.families.iter().filter_map(|family| Some((family.summary(self.due)?, family)));
        let mut waiting: Vec<_> = summaries.filter(|(summary, _)| summary.priority.is_some()).collect();
        let order = std::mem::take(&mut self.order);
        waiting.sort_by_key(|(summary, family)| {
            let priority = summary.priority.filter(|_| order == Order::Priority);
            (priority, summary.due_since, family.contents().address_type())
        });
        let moment = Moment { rules: &self.rules, due: self.due, creates, order };
        let choice = waiting.iter().find_map(|(_, family)| family.next(moment))?;
        let passes_older = waiting.iter().any(|(summary, _)| summary.due_since < Some(choice.receipt.since));
        if order == Order::Priority && (passes_older || choice.overtakes) {
            self.order = Order::Age;
        }
        Some((choice.write, choice.receipt))
    }

    /// Every remaining write, due or not, as if each succeeded.
    pub(crate) fn drain(
        mut self,
        creates: Creates,
        mut namer: Namer,
        is_taken: impl Fn(&str) -> bool,
    ) -> Vec<Write> {
        self.make_due(Tick(u64::MAX));
        self.refresh();
        let mut writes = Vec::new();
        let mut named = HashSet::new();
        while let Some((mut write, receipt)) = self.next(creates) {
            if write.verb == Verb::Create {
                write.slice.name =
                    namer.propose(&self.rules.service, |name| is_taken(name) || named.contains(name));
                named.insert(write.slice.name.clone());
                namer.advance();
            }
            if let (Verb::Delete, Some(handle)) = (write.verb, receipt.handle) {
                self.forget(handle, receipt.since);
            } else {
                self.accept(&receipt, Slice { resource_version: None, ..write.slice.clone() }, receipt.since);
            }
            writes.push(write);
            self.refresh();
        }
        writes
    }

    // Questions that need no refresh

    pub(crate) fn rules(&self) -> &Rules {
        &self.rules
    }

    /// `None` if the slice has gone since the handle was given out.
    pub(crate) fn slice(&self, handle: Handle) -> Option<&Slice> {
        Some(&self.families.stored(handle)?.slice)
    }

    pub(crate) fn slices(&self) -> impl Iterator<Item = &Slice> {
        self.families.slices().map(|(_, stored)| &stored.slice)
    }

    pub(crate) fn held(&self) -> impl Iterator<Item = &Rejected> {
        self.held.iter()
    }

    pub(crate) fn held_since(&self) -> Option<Tick> {
        self.held.since()
    }

    /// The oldest change that is held back or may need a write.
    pub(crate) fn changed_since(&self) -> Option<Tick> {
        self.families
            .iter()
            .filter_map(|family| family.backlog().oldest_change())
            .chain(self.held_since())
            .min()
    }

    /// Whether the stored hints would keep their bound under other demand.
    pub(crate) fn hints_hold_under(&self, hints: &Hints) -> bool {
        self.families.contents().all(|it| it.shared_hints().is_some_and(|shared| shared.hold_under(hints)))
    }

    pub(crate) fn has_reusable(&self) -> bool {
        self.families.slices().any(|(_, stored)| self.rules.may_reuse(&stored.slice))
    }

    pub(crate) fn slice_count(&self) -> usize {
        self.families.contents().map(|contents| contents.slices().len()).sum()
    }

    pub(crate) fn published_count(&self) -> usize {
        self.families.contents().map(|contents| contents.slices().endpoint_count()).sum()
    }

    pub(crate) fn published_ready_count(&self) -> usize {
        self.families.contents().map(|contents| contents.entries().published_ready()).sum()
    }

    /// What plans aim for, in no fixed order: the desired endpoints, but for what the server refuses.
    pub(crate) fn wanted(&self) -> impl Iterator<Item = (&Endpoint, &Ports)> {
        self.families.all_wanted()
    }

    /// The endpoints that the server refuses, as they were desired.
    pub(crate) fn held_versions(&self) -> impl Iterator<Item = (&Endpoint, &Ports)> {
        self.held.versions()
    }

    /// The ports that the source last gave the same backend as `endpoint`.
    pub(crate) fn ports_of(&self, endpoint: &Endpoint) -> Option<&Ports> {
        self.held.ports_of(endpoint).or_else(|| Some(self.families.wanted(endpoint)?.1))
    }

    /// Whether the same backend as `endpoint` is wanted as ready.
    pub(crate) fn wants_ready(&self, endpoint: &Endpoint) -> bool {
        self.families.wanted(endpoint).is_some_and(|(wanted, _)| wanted.is_ready())
    }

    pub(crate) fn wanted_count(&self) -> usize {
        self.families.contents().flat_map(|contents| contents.entries().desired_by_ports()).sum()
    }

    /// The fewest slices that could hold the wanted endpoints.
    pub(crate) fn fewest_slices(&self) -> usize {
        let by_ports = self.families.contents().flat_map(|contents| contents.entries().desired_by_ports());
        let placeholders =
            self.families.contents().filter(|contents| contents.wants_placeholder(&self.rules));
        by_ports.map(|count| count.div_ceil(self.rules.max)).sum::<usize>() + placeholders.count()
    }

    /// Where hints are shared out, whether each family gets any.
    pub(crate) fn shared_hints(&self) -> impl Iterator<Item = (AddressType, Result<(), NoHints>)> {
        self.families.contents().filter_map(|it| Some((it.address_type(), it.shared_hints()?.status())))
    }

    #[cfg(test)]
    pub(super) fn parts(&self) -> (&Families, Due) {
        (&self.families, self.due)
    }
}
