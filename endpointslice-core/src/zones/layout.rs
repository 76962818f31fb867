//! Ready endpoints as counts. All the arithmetic works on these, so its cost does not grow with the Service.

use crate::collections::Tally;

/// The most zones that one endpoint can be hinted for.
pub(super) const MAX_ZONES: usize = 8;

/// Zones, each by its place among the sorted names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct ZoneSet(u8);

impl ZoneSet {
    pub(super) fn only(zone: usize) -> Self {
        Self(1 << zone)
    }

    pub(super) fn with(self, zone: usize) -> Self {
        Self(self.0 | 1 << zone)
    }

    pub(super) fn toggled(self, zone: usize) -> Self {
        Self(self.0 ^ 1 << zone)
    }

    pub(super) fn contains(self, zone: usize) -> bool {
        self.0 & 1 << zone != 0
    }

    pub(super) fn iter(self) -> impl Iterator<Item = usize> {
        (0..MAX_ZONES - self.0.leading_zeros() as usize).filter(move |&zone| self.contains(zone))
    }
}

/// Ready endpoints that are in the same zone and have the same hints.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Class {
    /// `None` for those that are foreign to every zone.
    pub(super) home: Option<u8>,
    pub(super) serves: ZoneSet,
}

impl Class {
    pub(crate) fn is_hinted(self) -> bool {
        self.serves != ZoneSet::default()
    }

    pub(super) fn serving(self, serves: ZoneSet) -> Self {
        Self { serves, ..self }
    }

    pub(super) fn is_in(self, zone: usize) -> bool {
        self.home.map(usize::from) == Some(zone)
    }
}

/// How many endpoints each class has.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Layout(Tally<Class>);

impl Layout {
    pub(crate) fn add(&mut self, class: Class, count: isize) {
        self.0.add(&class, count);
    }

    /// Adds `other`, `times` times over.
    pub(crate) fn merge(&mut self, other: &Self, times: isize) {
        self.0.merge(&other.0, times);
    }

    pub(crate) fn count(&self, class: Class) -> isize {
        self.0.get(&class)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Class, isize)> + Clone {
        self.0.iter().map(|(class, count)| (*class, count))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn total(&self) -> isize {
        self.iter().map(|(_, count)| count).sum()
    }

    pub(crate) fn unhinted(&self) -> isize {
        self.iter().filter(|(class, _)| !class.is_hinted()).map(|(_, count)| count).sum()
    }

    pub(crate) fn without_hints(&self) -> Self {
        let mut homes = Self::default();
        for (class, count) in self.iter() {
            homes.add(class.serving(ZoneSet::default()), count);
        }
        homes
    }

    /// Gives `count` endpoints of a class other hints.
    pub(super) fn rehint(&mut self, class: Class, serves: ZoneSet, count: isize) {
        self.add(class, -count);
        self.add(class.serving(serves), count);
    }

    pub(super) fn rehinted(&self, class: Class, serves: ZoneSet, count: isize) -> Self {
        let mut layout = self.clone();
        layout.rehint(class, serves, count);
        layout
    }
}
