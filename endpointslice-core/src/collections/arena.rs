use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

use slab::Slab;

/// Values addressed by typed four-byte ids, so that indexes over them stay small. `K` only names the ids.
#[derive(Clone, Debug)]
pub(crate) struct Arena<T, K = T>(Slab<T>, PhantomData<fn() -> K>);

/// The place of a `T` in its arena. It is given out again after removal.
pub(crate) struct Id<T>(u32, PhantomData<fn() -> T>);

impl<T, K> Arena<T, K> {
    pub(crate) fn insert(&mut self, value: T) -> Id<K> {
        // Most Services have one slice for life, and a vector would start with room for four.
        if self.0.capacity() == 0 {
            self.0.reserve_exact(1);
        }
        Id(self.0.insert(value) as u32, PhantomData)
    }

    /// The id that the next value will get.
    pub(crate) fn next_id(&self) -> Id<K> {
        Id(self.0.vacant_key() as u32, PhantomData)
    }

    pub(crate) fn remove(&mut self, id: Id<K>) -> T {
        self.0.remove(id.0 as usize)
    }

    pub(crate) fn get(&self, id: Id<K>) -> Option<&T> {
        self.0.get(id.0 as usize)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Id<K>, &T)> {
        self.0.iter().map(|(at, value)| (Id(at as u32, PhantomData), value))
    }

    /// Every value once, from `start` to the end and then from the beginning.
    pub(crate) fn cycle_from(&self, start: Option<Id<K>>) -> impl Iterator<Item = (Id<K>, &T)> {
        let start = start.map_or(0, |id| id.0);
        let ids = (start..self.0.capacity() as u32).chain(0..start).map(|at| Id(at, PhantomData));
        ids.filter_map(|id| Some((id, self.get(id)?)))
    }

    pub(crate) fn ids(&self) -> Vec<Id<K>> {
        self.iter().map(|(id, _)| id).collect()
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<T, K> Default for Arena<T, K> {
    fn default() -> Self {
        Self(Slab::new(), PhantomData)
    }
}

impl<T, K> Index<Id<K>> for Arena<T, K> {
    type Output = T;

    fn index(&self, id: Id<K>) -> &T {
        &self.0[id.0 as usize]
    }
}

impl<T, K> IndexMut<Id<K>> for Arena<T, K> {
    fn index_mut(&mut self, id: Id<K>) -> &mut T {
        &mut self.0[id.0 as usize]
    }
}

// Written out because deriving would ask the same of `T`.
impl<T> Clone for Id<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Id<T> {}

impl<T> PartialEq for Id<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Eq for Id<T> {}

impl<T> Ord for Id<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.cmp(&other.0)
    }
}

impl<T> PartialOrd for Id<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> Hash for Id<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl<T> fmt::Debug for Id<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{}", self.0)
    }
}
