use std::collections::{BTreeMap, BTreeSet};

use crate::packing::tick::Tick;

/// Members filed by class, and in each class by age.
#[derive(Clone, Debug)]
pub(super) struct Classes<C, M>(BTreeMap<C, BTreeSet<(Tick, M)>>);

impl<C, M> Default for Classes<C, M> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<C: Ord + Copy, M: Ord> Classes<C, M> {
    /// Files a member if `sign` is positive, and takes it out if not.
    pub(super) fn file(&mut self, class: C, member: (Tick, M), sign: isize) {
        let members = self.0.entry(class).or_default();
        if sign > 0 {
            members.insert(member);
        } else if members.remove(&member) && members.is_empty() {
            self.0.remove(&class);
        }
    }

    fn matching(&self, counts: impl Fn(C) -> bool) -> impl Iterator<Item = &BTreeSet<(Tick, M)>> {
        self.0.iter().filter(move |(class, _)| counts(**class)).map(|(_, members)| members)
    }

    pub(super) fn count(&self, counts: impl Fn(C) -> bool) -> usize {
        self.matching(counts).map(BTreeSet::len).sum()
    }

    pub(super) fn oldest(&self, counts: impl Fn(C) -> bool) -> Option<Tick> {
        self.matching(counts).filter_map(|members| Some(members.first()?.0)).min()
    }

    /// `is_new` holds for all ticks from some point on.
    pub(super) fn oldest_new(
        &self,
        counts: impl Fn(C) -> bool,
        is_new: impl Fn(Tick) -> bool,
    ) -> Option<Tick> {
        let newest_first = self.matching(counts).map(|members| members.iter().rev().map(|(since, _)| *since));
        newest_first.filter_map(|ticks| ticks.take_while(|&since| is_new(since)).last()).min()
    }

    /// The oldest `count` of each class.
    pub(super) fn firsts(&self, count: usize) -> impl Iterator<Item = &M> {
        self.0.values().flat_map(move |members| members.iter().take(count)).map(|(_, member)| member)
    }
}
