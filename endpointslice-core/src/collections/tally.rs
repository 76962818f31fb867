use smallvec::SmallVec;

/// Counts by key, in key order. A key whose count is zero is dropped, and one key needs no heap.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Tally<K>(SmallVec<[(K, isize); 1]>);

impl<K> Default for Tally<K> {
    fn default() -> Self {
        Self(SmallVec::new())
    }
}

impl<K: Ord + Clone> Tally<K> {
    pub(crate) fn add(&mut self, key: &K, amount: isize) {
        match self.0.binary_search_by(|(candidate, _)| candidate.cmp(key)) {
            Ok(at) if self.0[at].1 + amount == 0 => drop(self.0.remove(at)),
            Ok(at) => self.0[at].1 += amount,
            Err(at) if amount != 0 => self.0.insert(at, (key.clone(), amount)),
            Err(_) => {}
        }
    }

    /// Adds `other`, `times` times over.
    pub(crate) fn merge(&mut self, other: &Self, times: isize) {
        for (key, count) in other.0.iter() {
            self.add(key, count * times);
        }
    }

    pub(crate) fn get(&self, key: &K) -> isize {
        self.0.binary_search_by(|(candidate, _)| candidate.cmp(key)).map_or(0, |at| self.0[at].1)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&K, isize)> + Clone {
        self.0.iter().map(|(key, count)| (key, *count))
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = &K> {
        self.0.iter().map(|(key, _)| key)
    }

    /// The counts, which here must not be negative.
    pub(crate) fn values(&self) -> impl Iterator<Item = usize> {
        self.0.iter().map(|(_, count)| count.unsigned_abs())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
