use std::collections::{BTreeSet, VecDeque};

/// First in, first out. An item that is already there keeps its place.
#[derive(Debug)]
pub(crate) struct Queue<T> {
    order: VecDeque<T>,
    members: BTreeSet<T>,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self { order: VecDeque::new(), members: BTreeSet::new() }
    }
}

impl<T: Copy + Ord> Queue<T> {
    pub(crate) fn push(&mut self, item: T) {
        if self.members.insert(item) {
            self.order.push_back(item);
        }
    }

    pub(crate) fn pop(&mut self) -> Option<T> {
        while let Some(item) = self.order.pop_front() {
            if self.members.remove(&item) {
                return Some(item);
            }
        }
        None
    }

    pub(crate) fn remove(&mut self, item: T) {
        if self.members.remove(&item) && self.members.is_empty() {
            self.order = VecDeque::new();
        }
    }

    pub(crate) fn contains(&self, item: T) -> bool {
        self.members.contains(&item)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.members.is_empty()
    }
}

impl<T: Copy + Ord> Extend<T> for Queue<T> {
    fn extend<I: IntoIterator<Item = T>>(&mut self, items: I) {
        items.into_iter().for_each(|item| self.push(item));
    }
}
