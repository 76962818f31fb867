//! What is known of each slice, whether a list, the watch or a response told us first.
//!
//! Responses run ahead of the watch, so events are ordered by resourceVersion, and a slice that we saw go leaves a
//! tombstone until the watch has caught up. Events of a slice with a write in flight wait for the response.

use hashbrown::HashMap;

use super::id::SetIndex;
use crate::collections::{List, ListGeneration};
use crate::model::{Name, Slice, Uid};
use crate::packing::{Handle, Tick};

/// A slice's namespace and name.
pub(super) type SliceKey = (Name, Name);

pub(super) fn key_of(slice: &Slice) -> SliceKey {
    (slice.namespace.clone(), slice.name.clone())
}

#[derive(Clone, Copy)]
pub(super) enum Ownership {
    Ours(SetIndex, Handle),
    /// It exists, but its labels no longer make it ours.
    Foreign,
    /// No later version of this UID counts.
    Deleted,
}

struct Record {
    uid: Option<Uid>,
    version: u64,
    /// The last version that was ours. If a later list lacks the slice, no watch will report its end.
    last_version_ours: u64,
    ownership: Ownership,
    /// The list that had begun when we learned this. Any later list is newer, whatever the versions say.
    learned: ListGeneration,
    listed: ListGeneration,
}

pub(super) enum CacheEvent {
    Watched(Slice),
    Listed(Slice, ListGeneration),
    /// The answer to a read that a write from this tick waits for.
    Read(Slice, Tick),
    /// A response said that the slice with this UID is gone.
    Missing(Option<Uid>, Tick),
    WatchedDeletion(Option<Uid>, u64),
    ListEnded(ListGeneration, u64),
}

/// What an event means for the sets. A tick is the age of our own write that it concerns.
pub(super) enum Update {
    /// Someone else's version counts now. [`SliceCache::record`] must follow.
    Put {
        slice: Slice,
        since: Option<Tick>,
        listed: Option<ListGeneration>,
    },
    Gone {
        set: SetIndex,
        handle: Handle,
        since: Option<Tick>,
    },
}

#[derive(Default)]
pub(super) struct SliceCache {
    records: HashMap<SliceKey, Record>,
    in_flight: HashMap<SliceKey, Vec<CacheEvent>>,
    list: List,
    /// The watch has told us everything up to this version.
    watched_version: u64,
    /// A restored server gives out again, for other content, the versions that we learned up to this list.
    rolled_back: ListGeneration,
}

impl SliceCache {
    pub(super) fn start_list(&mut self) {
        self.list.start();
    }

    /// Returns the events for what the list did not bring, in order of name.
    pub(super) fn end_list(&mut self, version: u64) -> Vec<(SliceKey, CacheEvent)> {
        if !self.list.end() {
            return Vec::new();
        }
        self.watched_version = version;
        let generation = self.list.generation();
        let missed =
            self.records.iter().filter(|(_, record)| record.listed != generation).map(|(key, _)| key);
        let mut keys: Vec<SliceKey> = missed.chain(self.in_flight.keys()).cloned().collect();
        keys.sort();
        keys.into_iter().map(|key| (key, CacheEvent::ListEnded(generation, version))).collect()
    }

    pub(super) fn roll_back(&mut self) {
        self.rolled_back = self.list.generation();
        self.list.roll_back();
    }

    pub(super) fn is_complete(&self) -> bool {
        self.list.is_complete()
    }

    /// The event for an item of the open list, or else of the watch.
    pub(super) fn put_event(&mut self, slice: Slice) -> CacheEvent {
        if self.list.is_open() {
            return CacheEvent::Listed(slice, self.list.generation());
        }
        self.watched_version = slice.resource_version.unwrap_or_default();
        CacheEvent::Watched(slice)
    }

    pub(super) fn delete_event(&mut self, slice: &Slice) -> CacheEvent {
        self.watched_version = slice.resource_version.unwrap_or_default();
        CacheEvent::WatchedDeletion(slice.uid.clone(), slice.resource_version.unwrap_or(u64::MAX))
    }

    /// Whether the watch has gone past this version, and so may have reported the slice's deletion since.
    pub(super) fn has_watched(&self, slice: &Slice) -> bool {
        slice.resource_version.is_some_and(|version| version <= self.watched_version)
    }

    pub(super) fn apply(&mut self, key: &SliceKey, event: CacheEvent) -> Option<Update> {
        if let Some(deferred) = self.in_flight.get_mut(key) {
            deferred.push(event);
            return None;
        }
        let record = self.records.get_mut(key);
        let is_newer = |slice: &Slice| record.as_ref().is_none_or(|record| record.is_older_than(slice));
        match event {
            CacheEvent::Watched(slice) => {
                is_newer(&slice).then_some(Update::Put { slice, since: None, listed: None })
            }
            CacheEvent::Read(slice, since) => {
                is_newer(&slice).then_some(Update::Put { slice, since: Some(since), listed: None })
            }
            CacheEvent::Listed(slice, generation) => {
                if let Some(record) = record {
                    record.listed = generation;
                    // After an etcd restore the truth has a lower version than what we hold.
                    let outdated = record.learned < generation && !record.is_same(&slice, self.rolled_back);
                    if !outdated && !record.is_older_than(&slice) {
                        return None;
                    }
                }
                Some(Update::Put { slice, since: None, listed: Some(generation) })
            }
            CacheEvent::Missing(uid, since) => {
                let record = record.filter(|record| record.uid == uid)?;
                record.learned = self.list.generation();
                std::mem::replace(&mut record.ownership, Ownership::Deleted).gone(Some(since))
            }
            CacheEvent::WatchedDeletion(uid, version) => {
                let record = record?;
                if version <= record.version && (record.is_ours() || record.uid != uid) {
                    return None;
                }
                self.records.remove(key)?.ownership.gone(None)
            }
            CacheEvent::ListEnded(generation, version) => {
                let record = record.filter(|record| record.listed != generation)?;
                if record.learned >= generation && record.last_version_ours > version {
                    return None;
                }
                self.records.remove(key)?.ownership.gone(None)
            }
        }
    }

    pub(super) fn record(
        &mut self,
        key: SliceKey,
        (uid, version): (Option<Uid>, Option<u64>),
        ownership: Ownership,
        listed: Option<ListGeneration>,
    ) {
        let old = self.records.get(&key);
        let version = version.unwrap_or_default();
        let listed = listed.or(old.map(|old| old.listed)).unwrap_or_default();
        let last_version_ours = match (ownership, old) {
            (Ownership::Foreign | Ownership::Deleted, Some(old)) => old.last_version_ours,
            _ => version,
        };
        let learned = self.list.generation();
        self.records.insert(key, Record { uid, version, last_version_ours, ownership, learned, listed });
    }

    pub(super) fn ownership(&self, key: &SliceKey) -> Option<Ownership> {
        self.records.get(key).map(|record| record.ownership)
    }

    pub(super) fn uid(&self, key: &SliceKey) -> Option<Uid> {
        self.records.get(key)?.uid.clone()
    }

    pub(super) fn is_taken(&self, namespace: &Name, name: &str) -> bool {
        let key = (namespace.clone(), name.into());
        self.records.contains_key(&key) || self.in_flight.contains_key(&key)
    }

    pub(super) fn defer_events(&mut self, key: SliceKey) {
        self.in_flight.insert(key, Vec::new());
    }

    pub(super) fn take_deferred(&mut self, key: &SliceKey) -> Vec<CacheEvent> {
        self.in_flight.remove(key).unwrap_or_default()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.records.is_empty() && self.in_flight.is_empty()
    }
}

impl Record {
    fn is_ours(&self) -> bool {
        matches!(self.ownership, Ownership::Ours(..))
    }

    fn is_older_than(&self, slice: &Slice) -> bool {
        let is_tombstone = matches!(self.ownership, Ownership::Deleted) && self.uid == slice.uid;
        slice.resource_version.is_none_or(|version| version > self.version) && !is_tombstone
    }

    fn is_same(&self, slice: &Slice, rolled_back: ListGeneration) -> bool {
        self.is_ours()
            && self.learned > rolled_back
            && (&self.uid, Some(self.version)) == (&slice.uid, slice.resource_version)
    }
}

impl Ownership {
    fn gone(self, since: Option<Tick>) -> Option<Update> {
        let Self::Ours(set, handle) = self else { return None };
        Some(Update::Gone { set, handle, since })
    }
}
