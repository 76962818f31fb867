//! One address family. Each change enters its contents, and is then told to its backlog.

use super::alteration::Alteration;
use super::backlog::{Backlog, Due, Summary};
use super::choice::{self, Choice, Moment, Precedent, Receipt};
use super::contents::{Contents, SliceId, Writable};
use super::rules::Rules;
use super::tick::Tick;
use crate::model::{AddressType, Cause, Endpoint, Ports, Slice};

#[derive(Clone, Debug)]
pub(super) struct Family {
    contents: Contents,
    backlog: Backlog,
    precedent: Precedent,
}

impl Family {
    pub(super) fn new(address_type: AddressType, rules: &Rules) -> Self {
        Self {
            contents: Contents::new(address_type, rules),
            backlog: Backlog::default(),
            precedent: Precedent::default(),
        }
    }

    pub(super) fn contents(&self) -> &Contents {
        &self.contents
    }

    pub(super) fn backlog(&self) -> &Backlog {
        &self.backlog
    }

    /// Retracts every endpoint.
    pub(super) fn reset(&mut self, rules: &Rules, tick: Tick) {
        self.contents.reset(rules);
        self.backlog.note_all_retracted(&self.contents, tick);
    }

    /// Has the next refresh look at rules that change no endpoint by themselves.
    pub(super) fn note_new_rules(&mut self, tick: Tick) {
        self.backlog.note_change(tick);
    }

    /// Takes in new zone shares. Returns whether they may call for a write.
    pub(super) fn reallocate(&mut self, rules: &Rules, tick: Tick) -> bool {
        if self.contents.allocate(rules) {
            self.backlog.mark_all_dirty(&self.contents, tick);
            return true;
        }
        self.contents.settle(tick);
        self.contents.shared_hints().is_some_and(|hints| hints.unrelieved_since().is_some())
    }

    /// Returns whether that changed anything.
    pub(super) fn desire(&mut self, endpoint: Endpoint, ports: Ports, cause: Cause, tick: Tick) -> bool {
        let is_first = !self.contents.entries().has_desired();
        let Some((old, new)) = self.contents.desire(endpoint, ports, cause) else { return false };
        self.backlog.note_endpoint(&old, Some(&new), tick);
        // The placeholder has to go.
        if is_first {
            self.backlog.mark_all_dirty(&self.contents, tick);
        }
        true
    }

    /// Returns whether it was desired.
    pub(super) fn retract(&mut self, endpoint: &Endpoint, cause: Cause, tick: Tick) -> bool {
        let Some(old) = self.contents.retract(endpoint, cause) else { return false };
        self.backlog.note_endpoint(&old, None, tick);
        // Any slice may become the placeholder.
        if !self.contents.entries().has_desired() {
            self.backlog.mark_all_dirty(&self.contents, tick);
        }
        true
    }

    /// Takes in a stored slice, in place of `old`.
    pub(super) fn observe(&mut self, old: Option<SliceId>, slice: Slice, tick: Tick) -> SliceId {
        let (id, shift) = self.contents.put_slice(old, slice);
        self.backlog.note_slice(&self.contents, id, shift, tick);
        id
    }

    /// Takes in the slice that a write of ours stored.
    pub(super) fn accept(&mut self, receipt: &Receipt, slice: Slice, tick: Tick) -> SliceId {
        let old = receipt.handle.map(|handle| handle.id);
        self.backlog.note_served(old, receipt.drained.as_ref(), tick);
        let id = self.observe(old, slice, tick);
        self.precedent = receipt.precedent(id, self.precedent);
        id
    }

    pub(super) fn forget(&mut self, id: SliceId, tick: Tick) {
        let shift = self.contents.remove_slice(id);
        self.backlog.note_slice(&self.contents, id, shift, tick);
        if self.precedent.last_filled == Some(id) {
            self.precedent.last_filled = None;
        }
    }

    pub(super) fn set_writable(&mut self, id: SliceId, writable: Writable) {
        self.contents.set_writable(id, writable);
        self.backlog.note_writable(id);
    }

    pub(super) fn note_altered(&mut self, id: SliceId, alteration: Alteration, horizon: Tick) {
        self.contents.note_altered(id, alteration, horizon);
    }

    pub(super) fn rewrite(&mut self, id: SliceId, tick: Tick) {
        self.contents.ask_for_rewrite(id);
        self.backlog.mark_dirty(id, tick);
    }

    pub(super) fn refresh(&mut self, rules: &Rules, due: Due) {
        self.backlog.refresh(&mut self.contents, rules, due);
        if !self.backlog.has_wrong_slices() {
            self.precedent.port_change = None;
        }
    }

    pub(super) fn summary(&self, due: Due) -> Option<Summary> {
        self.backlog.summary(&self.contents, due)
    }

    pub(super) fn next(&self, moment: Moment<'_>) -> Option<Choice> {
        choice::next(&self.contents, &self.backlog, self.precedent, moment)
    }
}
