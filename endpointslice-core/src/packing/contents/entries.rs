//! One family's backends: how each is wanted, and which slices hold it.

use std::hash::BuildHasher;

use hashbrown::hash_table::OccupiedEntry;
use hashbrown::{DefaultHashBuilder, HashTable};

use super::copies::Copies;
use super::slices::SliceId;
use crate::collections::Tally;
use crate::model::{Cause, Endpoint, Ports, Priority, loses_readiness, loses_traffic};

/// One backend that is desired, published, or both.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) endpoint: Endpoint,
    /// `None` if it is not desired.
    pub(crate) ports: Option<Ports>,
    pub(crate) copies: Copies,
    cause: Cause,
}

impl Entry {
    fn desired(&self) -> Option<&Endpoint> {
        self.ports.as_ref().map(|_| &self.endpoint)
    }

    /// How pressing it is to put a stored copy right.
    pub(crate) fn priority(&self, copy: &Endpoint) -> Priority {
        let withdraws = loses_traffic(copy, self.desired());
        match self.desired() {
            _ if withdraws && (self.cause == Cause::Failure || !self.endpoint.conditions().serving) => {
                Priority::Failure
            }
            Some(desired) if copy.equals_but_for_hints(desired) => Priority::Hints,
            Some(_) if self.cause == Cause::Drain && copy.conditions().serving => Priority::Drain,
            _ if withdraws => Priority::Withdrawal,
            Some(desired) => Priority::of_arrival(desired),
            None => Priority::Passive,
        }
    }

    /// Whether a copy is ready and should not be, though it still serves. So it may stay until its replacement is there.
    pub(crate) fn is_departing(&self, copy: &Endpoint) -> bool {
        loses_readiness(copy, self.desired()) && self.priority(copy) != Priority::Failure
    }
}

/// What a change to a slice means beyond that slice.
#[derive(Default)]
pub(crate) struct Shift {
    /// Desired endpoints that were in no other slice, and are in this one now.
    pub(crate) placed: Vec<(Endpoint, Ports)>,
    /// Desired endpoints that are in no slice any more.
    pub(crate) unplaced: Vec<(Endpoint, Ports)>,
    /// Slices with another copy of an endpoint that came or went.
    pub(crate) sharers: Vec<SliceId>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Entries {
    table: HashTable<Entry>,
    hasher: DefaultHashBuilder,
    desired_by_ports: Tally<Ports>,
    desired_ready: usize,
    published_ready: usize,
    /// The copies beyond each endpoint's first.
    duplicates: usize,
}

impl Entries {
    pub(crate) fn get(&self, endpoint: &Endpoint) -> Option<&Entry> {
        let hash = self.hasher.hash_one(endpoint.identity());
        self.table.find(hash, |entry| entry.endpoint.is_same_backend(endpoint))
    }

    /// In no fixed order.
    pub(crate) fn desired(&self) -> impl Iterator<Item = (&Endpoint, &Ports)> {
        self.table.iter().filter_map(|entry| Some((&entry.endpoint, entry.ports.as_ref()?)))
    }

    /// How many endpoints are desired with each set of ports.
    pub(crate) fn desired_by_ports(&self) -> impl Iterator<Item = usize> {
        self.desired_by_ports.values()
    }

    pub(crate) fn has_desired(&self) -> bool {
        !self.desired_by_ports.is_empty()
    }

    pub(crate) fn desired_ready(&self) -> usize {
        self.desired_ready
    }

    pub(crate) fn published_ready(&self) -> usize {
        self.published_ready
    }

    /// Whether a ready endpoint is desired, and none would be published once `withdrawn` ready copies have gone.
    pub(crate) fn lacks_ready_without(&self, withdrawn: usize) -> bool {
        self.published_ready == withdrawn && self.desired_ready > 0
    }

    pub(super) fn has_duplicates(&self) -> bool {
        self.duplicates > 0
    }

    pub(super) fn is_empty(&self) -> bool {
        self.table.is_empty()
    }

    /// The backend's entry, which is made if there is none.
    fn slot(&mut self, endpoint: &Endpoint) -> OccupiedEntry<'_, Entry> {
        let hash = |endpoint: &Endpoint| self.hasher.hash_one(endpoint.identity());
        self.table
            .entry(
                hash(endpoint),
                |entry| entry.endpoint.is_same_backend(endpoint),
                |entry| hash(&entry.endpoint),
            )
            .or_insert_with(|| Entry {
                endpoint: endpoint.clone(),
                ports: None,
                copies: Copies::None,
                cause: Cause::Ordinary,
            })
    }

    /// Returns the entry before and after, if it has changed.
    pub(super) fn desire(
        &mut self,
        endpoint: Endpoint,
        ports: Ports,
        cause: Cause,
    ) -> Option<(Entry, Entry)> {
        let entry = self.slot(&endpoint).into_mut();
        let is_equal = entry.endpoint == endpoint;
        // A drained Pod that is then deleted looks the same, and is more pressing.
        let is_more_pressing = entry.cause == Cause::Drain && cause != Cause::Drain;
        if is_equal && entry.ports.as_ref() == Some(&ports) && !is_more_pressing {
            return None;
        }
        let old = entry.clone();
        // An equal endpoint is kept because the stored slice shares its memory.
        if !is_equal {
            entry.endpoint = endpoint;
        }
        entry.ports = Some(ports);
        entry.cause = cause;
        let new = entry.clone();
        self.count(&new, 1);
        self.count(&old, -1);
        Some((old, new))
    }

    /// Returns the entry as it was, if it was desired.
    pub(super) fn retract(&mut self, endpoint: &Endpoint, cause: Cause) -> Option<Entry> {
        let mut slot = self.slot(endpoint);
        let old = slot.get().clone();
        slot.get_mut().ports = None;
        slot.get_mut().cause = cause;
        if old.copies.is_empty() {
            slot.remove();
        }
        self.count(&old, -1);
        old.ports.is_some().then_some(old)
    }

    pub(super) fn retract_all(&mut self) {
        self.table.retain(|entry| {
            entry.ports = None;
            !entry.copies.is_empty()
        });
        self.desired_by_ports = Tally::default();
        self.desired_ready = 0;
    }

    fn count(&mut self, entry: &Entry, sign: isize) {
        let Some(ports) = &entry.ports else { return };
        self.desired_by_ports.add(ports, sign);
        if entry.endpoint.is_ready() {
            self.desired_ready = self.desired_ready.saturating_add_signed(sign);
        }
    }

    /// Records a copy, and has it share the entry's memory. Returns false if the slice already has one.
    pub(super) fn link(&mut self, id: SliceId, copy: &mut Endpoint, shift: &mut Shift) -> bool {
        let entry = self.slot(copy).into_mut();
        if entry.endpoint == *copy {
            *copy = entry.endpoint.clone();
        }
        if !entry.copies.insert(id) {
            return false;
        }
        if entry.copies.len() > 1 {
            shift.sharers.extend(entry.copies.iter());
            self.duplicates += 1;
        } else if let Some(ports) = &entry.ports {
            shift.placed.push((entry.endpoint.clone(), ports.clone()));
        }
        self.published_ready += usize::from(copy.is_ready());
        true
    }

    /// Takes a copy off the books. The entry stays for [`Self::release`], since the same write may bring it back.
    pub(super) fn unlink(&mut self, id: SliceId, copy: &Endpoint, shift: &mut Shift) {
        let copies = &mut self.slot(copy).into_mut().copies;
        copies.remove(id);
        if !copies.is_empty() {
            shift.sharers.extend(copies.iter());
            self.duplicates -= 1;
        }
        self.published_ready -= usize::from(copy.is_ready());
    }

    /// If the backend is now in no slice, notes that it is unplaced, or drops it if it is not desired.
    pub(super) fn release(&mut self, copy: &Endpoint, shift: &mut Shift) {
        let slot = self.slot(copy);
        if !slot.get().copies.is_empty() {
            return;
        }
        match &slot.get().ports {
            Some(ports) => shift.unplaced.push((slot.get().endpoint.clone(), ports.clone())),
            None => drop(slot.remove()),
        }
    }

    /// Gives back the memory that a scale-down has left unused.
    pub(super) fn shrink(&mut self) {
        if self.table.len() < self.table.capacity() / 4 {
            self.table.shrink_to_fit(|entry| self.hasher.hash_one(entry.endpoint.identity()));
        }
    }
}
