//! One family's stored slices.

use std::hash::BuildHasher;
use std::ops::Index;

use hashbrown::DefaultHashBuilder;

use crate::collections::{Arena, Id, SortedSet};
use crate::model::{Endpoint, Ports, Slice};
use crate::packing::alteration::Alteration;
use crate::packing::tick::Tick;

pub(crate) type SliceId = Id<Stored>;

/// How much of its next write a slice gets. Only a refusal makes that less than the whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Writable {
    Whole,
    /// Only the [narrowed](crate::Write::narrowed) part.
    Narrowed,
    /// None, so plans go around it. That lasts until one of its endpoints changes.
    Refused,
}

/// A slice as we last saw it.
#[derive(Clone, Debug)]
pub(crate) struct Stored {
    pub(crate) slice: Slice,
    /// It listed an endpoint twice. Our view keeps the first.
    pub(crate) has_repeats: bool,
    pub(crate) writable: Writable,
    /// The server stored it otherwise than our view has it, from a write that carried the changes up to this tick.
    pub(crate) altered: Option<(Alteration, Tick)>,
    /// It is to be written again for that.
    pub(crate) needs_rewrite: bool,
}

impl Stored {
    pub(crate) fn is_refused(&self) -> bool {
        self.writable == Writable::Refused
    }

    /// Deleting such a slice takes two writes, so it is the first to be reused.
    pub(crate) fn lingers(&self) -> bool {
        !self.slice.finalizers.is_empty() && !self.slice.endpoints.is_empty()
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Slices {
    stored: Arena<Stored>,
    /// The slices that hold endpoints, by a hash of their ports and then by how many.
    by_size: SortedSet<(u16, u16, SliceId), 2>,
    hasher: DefaultHashBuilder,
}

impl Slices {
    pub(crate) fn get(&self, id: SliceId) -> Option<&Stored> {
        self.stored.get(id)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (SliceId, &Stored)> {
        self.stored.iter()
    }

    pub(super) fn cycle_from(&self, start: Option<SliceId>) -> impl Iterator<Item = (SliceId, &Stored)> {
        self.stored.cycle_from(start)
    }

    pub(crate) fn len(&self) -> usize {
        self.stored.len()
    }

    pub(crate) fn endpoint_count(&self) -> usize {
        self.by_size.iter().map(|&(_, size, _)| usize::from(size)).sum()
    }

    /// The slices with these ports and from one to `most` endpoints, the fullest first.
    pub(crate) fn with_ports(&self, ports: &Ports, most: usize) -> impl DoubleEndedIterator<Item = SliceId> {
        let hash = self.hasher.hash_one(ports) as u16;
        let most = most.try_into().unwrap_or(u16::MAX);
        let start = self.by_size.partition_point(|&(other, ..)| other < hash);
        let end = self.by_size.partition_point(|&(other, size, _)| (other, size) <= (hash, most));
        let fitting = self.by_size[start..end].iter().rev().map(|&(.., id)| id);
        fitting.filter(move |&id| self.stored[id].slice.ports == *ports)
    }

    fn size_key(&self, id: SliceId) -> (u16, u16, SliceId) {
        let Slice { ports, endpoints, .. } = &self.stored[id].slice;
        (self.hasher.hash_one(ports) as u16, endpoints.len().try_into().unwrap_or(u16::MAX), id)
    }

    /// Stores a slice that has no endpoints yet, in place of `old`. Also returns the endpoints of that.
    pub(super) fn replace(&mut self, old: Option<SliceId>, slice: Slice) -> (SliceId, Vec<Endpoint>) {
        let stored = Stored {
            slice,
            has_repeats: false,
            writable: Writable::Whole,
            altered: None,
            needs_rewrite: false,
        };
        let Some(id) = old else { return (self.stored.insert(stored), Vec::new()) };
        self.by_size.remove(self.size_key(id));
        (id, std::mem::replace(&mut self.stored[id], stored).slice.endpoints)
    }

    pub(super) fn fill(&mut self, id: SliceId, endpoints: Vec<Endpoint>, has_repeats: bool) {
        self.stored[id].has_repeats = has_repeats;
        if !endpoints.is_empty() {
            self.stored[id].slice.endpoints = endpoints;
            self.by_size.insert(self.size_key(id));
        }
    }

    /// Returns its endpoints.
    pub(super) fn remove(&mut self, id: SliceId) -> Vec<Endpoint> {
        self.by_size.remove(self.size_key(id));
        self.stored.remove(id).slice.endpoints
    }

    pub(super) fn set_writable(&mut self, id: SliceId, writable: Writable) {
        self.stored[id].writable = writable;
    }

    pub(super) fn note_altered(&mut self, id: SliceId, alteration: Alteration, horizon: Tick) {
        self.stored[id].altered = Some((alteration, horizon));
    }

    pub(super) fn ask_for_rewrite(&mut self, id: SliceId) {
        self.stored[id].needs_rewrite = true;
    }
}

impl Index<SliceId> for Slices {
    type Output = Stored;

    fn index(&self, id: SliceId) -> &Stored {
        &self.stored[id]
    }
}
