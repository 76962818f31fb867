//! What one address family should publish, and what its slices hold.

mod copies;
mod entries;
mod hints;
mod merger;
mod slices;

use super::alteration::Alteration;
use super::rules::Rules;
use super::tick::Tick;
use crate::model::{AddressType, Cause, Endpoint, Ports, Slice, differing};
use entries::Entries;
pub(super) use entries::{Entry, Shift};
use hints::SharedHints;
pub(super) use merger::Merger;
use slices::Slices;
pub(crate) use slices::Writable;
pub(super) use slices::{SliceId, Stored};

/// Where a stored slice is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Handle {
    pub(super) family: AddressType,
    pub(super) id: SliceId,
}

#[derive(Clone, Debug)]
pub(super) struct Contents {
    address_type: AddressType,
    entries: Entries,
    slices: Slices,
    shared_hints: Option<Box<SharedHints>>,
}

impl Contents {
    pub(super) fn new(address_type: AddressType, rules: &Rules) -> Self {
        let mut contents =
            Self { address_type, entries: Entries::default(), slices: Slices::default(), shared_hints: None };
        contents.reset(rules);
        contents
    }

    pub(super) fn address_type(&self) -> AddressType {
        self.address_type
    }

    pub(super) fn handle(&self, id: SliceId) -> Handle {
        Handle { family: self.address_type, id }
    }

    pub(super) fn entries(&self) -> &Entries {
        &self.entries
    }

    pub(super) fn slices(&self) -> &Slices {
        &self.slices
    }

    pub(super) fn shared_hints(&self) -> Option<&SharedHints> {
        self.shared_hints.as_deref()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty() && self.slices.len() == 0
    }

    pub(super) fn wants_placeholder(&self, rules: &Rules) -> bool {
        !self.entries.has_desired() && rules.placeholders.contains(&self.address_type)
    }

    /// Whether a stored copy may stand for the desired endpoint.
    pub(super) fn is_current(&self, copy: &Endpoint, desired: &Endpoint) -> bool {
        match &self.shared_hints {
            Some(hints) if desired.is_ready() => {
                copy.equals_but_for_hints(desired) && hints.accepts_hints(copy)
            }
            _ => copy == desired,
        }
    }

    /// The slice to rewrite only to restore the balance among zones, and since when that is needed.
    pub(super) fn rebalancing(&self) -> Option<(SliceId, Tick)> {
        self.shared_hints.as_ref()?.relief()
    }

    /// Retracts every endpoint.
    pub(super) fn reset(&mut self, rules: &Rules) {
        self.entries.retract_all();
        self.shared_hints = SharedHints::new(&rules.hints).map(Box::new);
    }

    /// Returns the entry before and after, if it has changed.
    pub(super) fn desire(
        &mut self,
        endpoint: Endpoint,
        ports: Ports,
        cause: Cause,
    ) -> Option<(Entry, Entry)> {
        let (old, new) = self.entries.desire(endpoint, ports, cause)?;
        self.count(&new, 1);
        self.count(&old, -1);
        Some((old, new))
    }

    /// Returns the entry as it was, if it was desired.
    pub(super) fn retract(&mut self, endpoint: &Endpoint, cause: Cause) -> Option<Entry> {
        let old = self.entries.retract(endpoint, cause)?;
        self.count(&old, -1);
        Some(old)
    }

    fn count(&mut self, entry: &Entry, sign: isize) {
        if let Some(hints) = &mut self.shared_hints
            && let Some(ports) = &entry.ports
            && entry.endpoint.is_ready()
        {
            hints.count(&entry.endpoint, ports, sign);
        }
        // The change may be a withdrawal, so it gets a try of its own.
        for &id in entry.copies.iter() {
            if self.slices[id].is_refused() {
                self.slices.set_writable(id, Writable::Whole);
            }
        }
    }

    /// Takes in a stored slice, in place of `old`.
    pub(super) fn put_slice(&mut self, old: Option<SliceId>, mut slice: Slice) -> (SliceId, Shift) {
        let mut endpoints = std::mem::take(&mut slice.endpoints);
        let (id, mut former) = self.slices.replace(old, slice);
        // Any change to a slice may change which copy of a duplicate counts, so then all are looked at.
        let (gone, come) = if self.entries.has_duplicates() {
            (0..former.len(), 0..endpoints.len())
        } else {
            differing(&former, &endpoints)
        };
        // The old ones share their memory with the desired endpoints.
        endpoints[..come.start].swap_with_slice(&mut former[..gone.start]);
        endpoints[come.end..].swap_with_slice(&mut former[gone.end..]);
        let mut shift = Shift::default();
        for copy in &former[gone.clone()] {
            self.entries.unlink(id, copy, &mut shift);
        }
        let repeats = endpoints.extract_if(come, |copy| !self.entries.link(id, copy, &mut shift)).count();
        for copy in &former[gone] {
            self.entries.release(copy, &mut shift);
        }
        endpoints.shrink_to_fit();
        self.slices.fill(id, endpoints, repeats > 0);
        (id, shift)
    }

    pub(super) fn remove_slice(&mut self, id: SliceId) -> Shift {
        let mut shift = Shift::default();
        for copy in &self.slices.remove(id) {
            self.entries.unlink(id, copy, &mut shift);
            self.entries.release(copy, &mut shift);
        }
        self.count_hints(id, &[]);
        shift
    }

    pub(super) fn set_writable(&mut self, id: SliceId, writable: Writable) {
        self.slices.set_writable(id, writable);
    }

    pub(super) fn note_altered(&mut self, id: SliceId, alteration: Alteration, horizon: Tick) {
        self.slices.note_altered(id, alteration, horizon);
    }

    pub(super) fn ask_for_rewrite(&mut self, id: SliceId) {
        self.slices.ask_for_rewrite(id);
    }

    /// Works out what each zone is due. Returns whether that concerns every slice.
    pub(super) fn allocate(&mut self, rules: &Rules) -> bool {
        let ready = self.entries.desired_ready();
        self.shared_hints.as_mut().is_some_and(|hints| hints.allocate(rules, ready))
    }

    /// Counts a slice's hints anew. `staying` are the places of the endpoints that need no change.
    pub(super) fn count_hints(&mut self, id: SliceId, staying: &[usize]) {
        let Some(hints) = &mut self.shared_hints else { return };
        let slice = self.slices.get(id).map(|stored| &stored.slice);
        let staying: Vec<&Endpoint> = staying.iter().filter_map(|&at| slice?.endpoints.get(at)).collect();
        hints.count_slice(id, slice, &staying);
    }

    /// Ends a round of changes that began at `tick`.
    pub(super) fn settle(&mut self, tick: Tick) {
        if let Some(hints) = &mut self.shared_hints {
            hints.settle(tick);
        }
        self.entries.shrink();
    }

    /// Looks among the slices that need no other write for one to [rebalance](Self::rebalancing).
    pub(super) fn find_rebalancing(&mut self, is_right: impl Fn(SliceId) -> bool) {
        if let Some(hints) = &mut self.shared_hints {
            hints.find_relief(&self.slices, is_right);
        }
    }
}
