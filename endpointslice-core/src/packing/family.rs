//! The state of one address family, and how changes enter it.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};

use super::backlog_index::BacklogIndex;
use super::balance::Balance;
use super::copies::Copies;
use super::diff::SliceDiff;
use super::draft::PortChange;
use super::pacing::Due;
use super::unplaced::Unplaced;
use super::{Alteration, Rules, Tick};
use crate::collections::{Arena, Id, SortedSet, Tally};
use crate::model::{AddressType, Effect, Endpoint, Ports, Slice, differing};

pub(super) type SliceId = Id<Stored>;

/// An observed slice.
#[derive(Clone, Debug)]
pub(super) struct Stored {
    pub(super) slice: Slice,
    /// It listed an endpoint twice. Our view keeps the first.
    pub(super) has_repeats: bool,
    /// The server refused our last write to it, so we plan around it.
    pub(super) refused: bool,
    /// The server refused our last write to it, so the next is only a part of one.
    pub(super) narrows: bool,
    /// The server stored it otherwise than our view has it, from a write that carried the changes up to this tick.
    pub(super) altered: Option<(Alteration, Tick)>,
    /// It is to be written again for that.
    pub(super) is_offered: bool,
}

/// One backend that is desired, published, or both.
#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub(super) endpoint: Endpoint,
    /// `None` if it is not desired.
    pub(super) ports: Option<Ports>,
    pub(super) copies: Copies,
}

#[derive(Clone, Debug)]
pub(super) struct Family {
    pub(super) address_type: AddressType,
    pub(super) entries: HashTable<Entry>,
    hasher: DefaultHashBuilder,
    pub(super) slices: Arena<Stored>,
    /// The slices that hold endpoints, by a hash of their ports and then by how many.
    pub(super) by_size: SortedSet<(u16, u16, SliceId), 2>,
    pub(super) by_ports: Tally<Ports>,
    pub(super) desired_ready: usize,
    pub(super) published_ready: usize,
    /// The copies beyond each endpoint's first.
    duplicates: usize,
    /// The earliest change since the last refresh.
    pub(super) changed_since: Option<Tick>,
    /// Slices to compare again.
    dirty: BTreeMap<SliceId, Tick>,
    pub(super) needs_write: BTreeMap<SliceId, SliceDiff>,
    pub(super) unplaced: Unplaced,
    /// The slice that rightly shows that there are no endpoints.
    pub(super) placeholder: Option<SliceId>,
    /// Since when a placeholder is lacking.
    pub(super) bare_since: Option<Tick>,
    pub(super) balance: Option<Box<Balance>>,
    /// Kept only while the backlog is long.
    pub(super) index: Option<Box<BacklogIndex>>,
    /// The slice that last took new endpoints.
    pub(super) last_filled: Option<SliceId>,
    /// How endpoints change their ports, once a write has settled that for this backlog.
    pub(super) port_change: Option<PortChange>,
}

impl Family {
    pub(super) fn new(address_type: AddressType, rules: &Rules) -> Self {
        Self {
            address_type,
            entries: HashTable::new(),
            hasher: DefaultHashBuilder::default(),
            slices: Arena::default(),
            by_size: SortedSet::default(),
            by_ports: Tally::default(),
            desired_ready: 0,
            published_ready: 0,
            duplicates: 0,
            changed_since: None,
            dirty: BTreeMap::new(),
            needs_write: BTreeMap::new(),
            unplaced: Unplaced::default(),
            placeholder: None,
            bare_since: None,
            balance: Balance::for_hints(&rules.hints),
            index: None,
            last_filled: None,
            port_change: None,
        }
    }

    pub(super) fn desired(&self) -> usize {
        self.by_ports.values().sum()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty() && self.slices.is_empty()
    }

    pub(super) fn wants_placeholder(&self, rules: &Rules) -> bool {
        self.by_ports.is_empty() && rules.placeholders.contains(&self.address_type)
    }

    pub(super) fn entry(&self, endpoint: &Endpoint) -> Option<&Entry> {
        self.entries
            .find(self.hasher.hash_one(endpoint.identity()), |entry| entry.endpoint.is_same_backend(endpoint))
    }

    fn ports_hash(&self, ports: &Ports) -> u16 {
        self.hasher.hash_one(ports) as u16
    }

    /// The slices with these ports and from one to `most` endpoints, the fullest first.
    pub(super) fn slices_with(&self, ports: &Ports, most: usize) -> impl DoubleEndedIterator<Item = SliceId> {
        let (hash, most) = (self.ports_hash(ports), most.try_into().unwrap_or(u16::MAX));
        let start = self.by_size.partition_point(|&(other, ..)| other < hash);
        let end = self.by_size.partition_point(|&(other, size, _)| (other, size) <= (hash, most));
        let fitting = self.by_size[start..end].iter().rev().map(|&(.., id)| id);
        fitting.filter(move |&id| self.slices[id].slice.ports == *ports)
    }

    fn size_key(&self, id: SliceId) -> (u16, u16, SliceId) {
        let slice = &self.slices[id].slice;
        (self.ports_hash(&slice.ports), slice.endpoints.len().try_into().unwrap_or(u16::MAX), id)
    }

    fn slot(&mut self, endpoint: &Endpoint) -> hashbrown::hash_table::OccupiedEntry<'_, Entry> {
        let hash = |endpoint: &Endpoint| self.hasher.hash_one(endpoint.identity());
        self.entries
            .entry(
                hash(endpoint),
                |entry| entry.endpoint.is_same_backend(endpoint),
                |entry| hash(&entry.endpoint),
            )
            .or_insert_with(|| Entry { endpoint: endpoint.clone(), ports: None, copies: Copies::None })
    }

    pub(super) fn reset(&mut self, rules: &Rules, tick: Tick) {
        self.entries.retain(|entry| {
            entry.ports = None;
            !entry.copies.is_empty()
        });
        (self.by_ports, self.desired_ready) = (Tally::default(), 0);
        (self.unplaced, self.index) = (Unplaced::default(), None);
        self.balance = Balance::for_hints(&rules.hints);
        self.mark_all_dirty(tick);
    }

    pub(super) fn desire(&mut self, endpoint: Endpoint, ports: Ports, tick: Tick) -> bool {
        let entry = self.slot(&endpoint).into_mut();
        let same = entry.endpoint == endpoint;
        if same && entry.ports.as_ref() == Some(&ports) {
            return false;
        }
        let old = entry.clone();
        // An equal endpoint is kept because the stored slice shares its memory.
        if !same {
            entry.endpoint = endpoint;
        }
        entry.ports = Some(ports);
        let new = entry.clone();
        let class = Effect::of_arrival(&new.endpoint);
        let was_queued_alike = old.copies.is_empty() && Effect::of_arrival(&old.endpoint) == class;
        let queue =
            old.ports.as_ref().filter(|_| was_queued_alike).and_then(|ports| self.unplaced.get(ports));
        let changed = queue.and_then(|queue| queue.waits.since(class)).unwrap_or(tick);
        let since = self.dequeue(&old).unwrap_or(tick);
        self.enqueue(&new, since, changed);
        self.count(&new, 1, tick);
        self.count(&old, -1, tick);
        true
    }

    pub(super) fn retract(&mut self, endpoint: &Endpoint, tick: Tick) -> bool {
        let mut slot = self.slot(endpoint);
        let old = slot.get().clone();
        slot.get_mut().ports = None;
        if old.copies.is_empty() {
            slot.remove();
        }
        self.dequeue(&old);
        self.count(&old, -1, tick);
        old.ports.is_some()
    }

    /// Adds a desired endpoint to the totals, or takes it from them, and marks the slices that this concerns.
    fn count(&mut self, entry: &Entry, sign: isize, tick: Tick) {
        let Some(ports) = &entry.ports else { return };
        let was_empty = self.by_ports.is_empty();
        self.by_ports.add(ports, sign);
        if entry.endpoint.is_ready() {
            self.desired_ready = self.desired_ready.saturating_add_signed(sign);
            if let Some(balance) = &mut self.balance {
                balance.count(entry.endpoint.zone(), sign);
            }
        }
        if was_empty != self.by_ports.is_empty() {
            self.mark_all_dirty(tick);
        }
        self.note_change(tick);
        for &id in entry.copies.iter() {
            self.slices[id].refused = false;
            self.mark_dirty(id, tick);
        }
    }

    fn enqueue(&mut self, entry: &Entry, since: Tick, changed: Tick) {
        if let Some(ports) = entry.ports.as_ref().filter(|_| entry.copies.is_empty()) {
            self.unplaced.insert(&entry.endpoint, ports, since, changed);
            self.index.iter_mut().for_each(|index| index.mark_ports(ports));
        }
    }

    /// Returns since when its queue waited, if it was in one.
    fn dequeue(&mut self, entry: &Entry) -> Option<Tick> {
        let ports = entry.ports.as_ref().filter(|_| entry.copies.is_empty())?;
        self.index.iter_mut().for_each(|index| index.mark_ports(ports));
        self.unplaced.remove(&entry.endpoint, ports)
    }

    pub(super) fn observe(&mut self, old: Option<SliceId>, mut slice: Slice, tick: Tick) -> SliceId {
        let mut endpoints = std::mem::take(&mut slice.endpoints);
        let stored = Stored {
            slice,
            has_repeats: false,
            refused: false,
            narrows: false,
            altered: None,
            is_offered: false,
        };
        let (id, mut former) = match old {
            Some(id) => {
                let former = self.take_endpoints(id, tick);
                self.slices[id] = stored;
                (id, former)
            }
            None => (self.slices.insert(stored), Vec::new()),
        };
        // Any change to a slice may change which copy of a duplicate counts, so then all are looked at.
        let (gone, come) = if self.duplicates == 0 {
            differing(&former, &endpoints)
        } else {
            (0..former.len(), 0..endpoints.len())
        };
        // The old ones share their memory with the desired endpoints.
        endpoints[..come.start].swap_with_slice(&mut former[..gone.start]);
        endpoints[come.end..].swap_with_slice(&mut former[gone.end..]);
        let former = &former[gone];
        self.unlink(id, former, tick);
        let repeats = endpoints.extract_if(come, |endpoint| !self.link(id, endpoint, tick)).count();
        endpoints.shrink_to_fit();
        self.slices[id].has_repeats = repeats > 0;
        self.slices[id].slice.endpoints = endpoints;
        if !self.slices[id].slice.endpoints.is_empty() {
            self.by_size.insert(self.size_key(id));
        }
        self.rehome(former, tick);
        self.mark_dirty(id, tick);
        id
    }

    pub(super) fn forget(&mut self, id: SliceId, tick: Tick) {
        let former = self.take_endpoints(id, tick);
        self.unlink(id, &former, tick);
        self.rehome(&former, tick);
        self.slices.remove(id);
        self.last_filled.take_if(|last| *last == id);
        self.dirty.remove(&id);
        self.needs_write.remove(&id);
        self.index.iter_mut().for_each(|index| index.mark_slice(id));
        if let Some(balance) = &mut self.balance {
            balance.set_cross_zone_hints(id, Tally::default());
        }
        self.note_change(tick);
    }

    /// Records a copy. Returns false if the slice already has one.
    fn link(&mut self, id: SliceId, endpoint: &mut Endpoint, tick: Tick) -> bool {
        let any_unplaced = !self.unplaced.queues().is_empty();
        let entry = self.slot(endpoint).into_mut();
        if entry.endpoint == *endpoint {
            *endpoint = entry.endpoint.clone();
        }
        let before = (any_unplaced || !entry.copies.is_empty()).then(|| entry.clone());
        if !entry.copies.insert(id) {
            return false;
        }
        self.published_ready += usize::from(endpoint.is_ready());
        if let Some(before) = before {
            self.duplicates += usize::from(!before.copies.is_empty());
            self.dequeue(&before);
            before.copies.iter().for_each(|&other| self.mark_dirty(other, tick));
        }
        true
    }

    fn take_endpoints(&mut self, id: SliceId, tick: Tick) -> Vec<Endpoint> {
        if self.placeholder == Some(id) {
            self.placeholder = None;
            self.mark_all_dirty(tick);
        }
        self.by_size.remove(self.size_key(id));
        std::mem::take(&mut self.slices[id].slice.endpoints)
    }

    /// Takes copies off the books. [`Self::rehome`] must follow.
    fn unlink(&mut self, id: SliceId, former: &[Endpoint], tick: Tick) {
        for endpoint in former {
            self.published_ready -= usize::from(endpoint.is_ready());
            let copies = &mut self.slot(endpoint).into_mut().copies;
            copies.remove(id);
            let others = copies.to_vec();
            self.duplicates -= usize::from(!others.is_empty());
            others.into_iter().for_each(|other| self.mark_dirty(other, tick));
        }
    }

    /// Queues those of `former` that are now in no slice, or drops them if they are not desired.
    fn rehome(&mut self, former: &[Endpoint], tick: Tick) {
        for endpoint in former {
            let slot = self.slot(endpoint);
            match slot.get() {
                entry if !entry.copies.is_empty() => {}
                Entry { ports: None, .. } => drop(slot.remove()),
                entry => {
                    let entry = entry.clone();
                    self.enqueue(&entry, tick, tick);
                }
            }
        }
    }

    /// Forgets how long a slice and a queue have waited, since a write has served them.
    pub(super) fn restamp(&mut self, id: Option<SliceId>, drained: Option<&Ports>, tick: Tick) {
        if let Some(id) = id {
            self.needs_write.remove(&id);
            self.dirty.remove(&id);
        }
        if let Some(ports) = drained {
            self.unplaced.restamp(ports, tick);
            self.index.iter_mut().for_each(|index| index.mark_ports(ports));
        }
    }

    pub(super) fn set_refused(&mut self, id: SliceId, refused: bool) {
        (self.slices[id].refused, self.slices[id].narrows) = (refused, false);
        self.index.iter_mut().for_each(|index| index.mark_slice(id));
    }

    pub(super) fn note_change(&mut self, tick: Tick) {
        self.changed_since = Some(self.changed_since.map_or(tick, |earlier| earlier.min(tick)));
    }

    pub(super) fn mark_dirty(&mut self, id: SliceId, tick: Tick) {
        self.dirty.entry(id).or_insert(tick);
        self.note_change(tick);
    }

    fn mark_all_dirty(&mut self, tick: Tick) {
        self.slices.ids().into_iter().for_each(|id| self.mark_dirty(id, tick));
        self.note_change(tick);
    }

    /// Updates the quotas under `Auto`. Returns whether that concerns every slice.
    pub(super) fn allocate(&mut self, rules: &Rules, tick: Tick) -> bool {
        let all =
            self.balance.as_mut().is_some_and(|balance| balance.allocate(&rules.hints, self.desired_ready));
        if all {
            self.mark_all_dirty(tick);
        }
        all
    }

    pub(super) fn refresh(&mut self, rules: &Rules, due: Due) {
        if let Some(tick) = self.changed_since {
            self.allocate(rules, tick);
            // A placeholder that is no longer right must give way before the others are judged.
            self.placeholder = self.placeholder.filter(|&id| self.is_fit_placeholder(id, rules));
            for (id, since) in std::mem::take(&mut self.dirty) {
                self.diff(id, since, rules);
                self.index.iter_mut().for_each(|index| index.mark_slice(id));
            }
            let bare = self.wants_placeholder(rules) && self.placeholder.is_none();
            self.bare_since = self.bare_since.or(Some(tick)).filter(|_| bare);
            if let Some(balance) = &mut self.balance {
                balance.note_excess(tick);
            }
            self.changed_since = None;
            self.shrink();
        }
        self.index = BacklogIndex::refreshed(self.index.take(), self, rules);
        self.find_over_quota_slice(due);
    }

    /// Gives back what a backlog or a scale-down has left behind. An emptied `BTreeMap` keeps a node.
    fn shrink(&mut self) {
        if self.needs_write.is_empty() {
            (self.needs_write, self.port_change) = (BTreeMap::new(), None);
        }
        if self.entries.len() < self.entries.capacity() / 4 {
            self.entries.shrink_to_fit(|entry| self.hasher.hash_one(entry.endpoint.identity()));
        }
    }
}
