//! The books on a set's unwritten changes, for checkpoints and metrics. No write depends on them.

use std::collections::BTreeSet;

use crate::model::{Change, Name, Verb, Write};
use crate::packing::Tick;
use crate::publisher::notice::Finding;

/// New rules, or someone's edit of a slice, give changes that wait a later tick. A checkpoint must follow them.
#[derive(Clone, Copy)]
struct Redated {
    from: Tick,
    to: Tick,
}

/// The writes for one closed batching window.
struct Sync {
    /// It ends when no change up to this one is left.
    horizon: Tick,
    writes: usize,
    added: usize,
    removed: usize,
}

#[derive(Default)]
pub(super) struct Waiting {
    /// The oldest change that is not yet written.
    since: Option<Tick>,
    redated: Option<Redated>,
    sync: Option<Sync>,
    /// The slices that someone else has made, changed or deleted since nothing was left to write.
    tampered: BTreeSet<Name>,
}

impl Waiting {
    pub(super) fn since(&self) -> Option<Tick> {
        self.since
    }

    /// Takes the oldest change that waits, and the oldest that is due. Returns the sync that this ends, if any.
    pub(super) fn update(&mut self, since: Option<Tick>, due_since: Option<Tick>) -> Option<Finding> {
        self.since = since;
        if since.is_none() {
            self.tampered.clear();
        }
        self.redated.take_if(|redated| since.is_none_or(|since| since > redated.to));
        let Sync { writes, added, removed, .. } =
            self.sync.take_if(|sync| due_since.is_none_or(|since| since > sync.horizon))?;
        Some(Finding::Synced { writes, added, removed })
    }

    pub(super) fn note_tampered(&mut self, slice: Name) {
        self.tampered.insert(slice);
    }

    /// Whether a write undoes what someone else did. What they removed may come back in a new slice.
    pub(super) fn is_repair(&self, write: &Write) -> bool {
        self.tampered.contains(&write.slice.name) || (write.verb == Verb::Create && !self.tampered.is_empty())
    }

    /// What is left will never be written.
    pub(super) fn give_up(&mut self) {
        self.since = None;
    }

    pub(super) fn note_redating(&mut self, oldest: Tick, to: Tick) {
        let from = self.redated.map_or(oldest, |earlier| earlier.from.min(oldest));
        self.redated = Some(Redated { from, to });
    }

    /// The tick that now stands for the changes up to `checkpoint`.
    pub(super) fn follow(&self, checkpoint: Tick) -> Tick {
        match self.redated {
            Some(Redated { from, to }) if from <= checkpoint => checkpoint.max(to),
            _ => checkpoint,
        }
    }

    pub(super) fn count_write(&mut self, write: &Write, horizon: Tick) {
        self.tampered.remove(&write.slice.name);
        let sync = self.sync.get_or_insert(Sync { horizon, writes: 0, added: 0, removed: 0 });
        sync.writes += 1;
        for change in write.changes() {
            match change {
                Change::Added(_) => sync.added += 1,
                Change::Removed(_) => sync.removed += 1,
                Change::Changed(..) => {}
            }
        }
    }
}
