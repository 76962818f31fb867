//! What the server has refused. It rests for a while, and is then tried again, one item in each turn.

use std::collections::BTreeSet;
use std::ops::Bound;
use std::time::Duration;

use crate::packing::Handle;

/// A wait that doubles with each try in a row.
#[derive(Clone, Copy)]
pub(super) struct Backoff {
    pub(super) first: Duration,
    pub(super) cap: Duration,
}

impl Backoff {
    pub(super) fn next(self, tries: &mut u32) -> Duration {
        let wait = self.first.saturating_mul(2u32.saturating_pow(*tries)).min(self.cap);
        *tries = tries.saturating_add(1);
        wait
    }
}

/// In the line of retries, each of a set's first rests puts it behind those who come this much later.
const HANDICAP: Duration = Duration::from_secs(60);
const MOST_HANDICAPS: u32 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Item {
    HeldEndpoints,
    Slice(Handle),
    Creates,
    /// A slice that was altered, and not refused.
    Rewrite(Handle),
}

#[derive(Default)]
pub(super) struct Retries {
    rests: u32,
    resting: BTreeSet<Item>,
    due: BTreeSet<Item>,
    /// The items go round, so that one which is always refused starves no other.
    last_tried: Option<Item>,
}

impl Retries {
    pub(super) fn rest(&mut self, item: Item) {
        self.due.remove(&item);
        self.resting.insert(item);
    }

    /// Counts a rest, and says how long it is.
    pub(super) fn start_rest(&mut self, backoff: Backoff) -> Duration {
        backoff.next(&mut self.rests)
    }

    pub(super) fn end_rest(&mut self) {
        self.due.append(&mut self.resting);
    }

    pub(super) fn add_rewrites(&mut self, handles: Vec<Handle>) {
        self.due.extend(handles.into_iter().map(Item::Rewrite));
    }

    pub(super) fn has_due(&self) -> bool {
        !self.due.is_empty()
    }

    pub(super) fn take_due(&mut self) -> Option<Item> {
        let after = self.last_tried.map_or(Bound::Unbounded, Bound::Excluded);
        self.last_tried = self.due.range((after, Bound::Unbounded)).next().or(self.due.first()).copied();
        self.due.take(&self.last_tried?)
    }

    /// So that a fresh refusal does not wait behind hundreds that have lasted.
    pub(super) fn handicap(&self) -> Duration {
        HANDICAP * self.rests.min(MOST_HANDICAPS)
    }

    pub(super) fn has_rested(&self) -> bool {
        self.rests > 0
    }

    pub(super) fn has_refusals(&self) -> bool {
        !self.resting.is_empty() || self.due.first().is_some_and(|item| *item <= Item::Creates)
    }

    pub(super) fn creates_refused(&self) -> bool {
        self.resting.contains(&Item::Creates) || self.due.contains(&Item::Creates)
    }

    pub(super) fn forget_refusals(&mut self) {
        let due = self.due.extract_if(.., |item| matches!(item, Item::Rewrite(_))).collect();
        *self = Self { due, ..Self::default() };
    }
}
