//! Which Service is patched next, and which are left alone because patches do not hold.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use super::plan::Rank;
use crate::model::{Name, Slice};
use crate::packing::Packer;

/// Each patch costs kube-controller-manager a request, of the twenty that it has each second.
const SPACING: Duration = Duration::from_millis(100);
const BURST: u32 = 5;
const MOST_IN_FLIGHT: usize = 4;
/// How long to wait for the watch to bring a patch's result, and after a failure.
const WAIT: Duration = Duration::from_secs(1);
/// How soon a namespace is tried again for the policy, and a halted Service after a failure.
const RECHECK: Duration = Duration::from_secs(10);
/// More patches than this for each slice, with no change of ours behind them and no calm minute, are a fight.
const PATCHES_PER_SLICE: usize = 5;
const CALM: Duration = Duration::from_secs(60);
const TRUCE: Duration = Duration::from_secs(600);

/// A Service's namespace and name.
pub(crate) type Key = (Name, Name);

/// How a patch ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PatchOutcome {
    /// The server took it.
    Stored,
    /// The slice had changed, or has gone.
    Stale,
    /// It was not sent, since a dry run showed that the admission policy does not act in that namespace.
    NoPolicy,
    /// Anything else.
    Failed,
}

/// Why a Service is not steered for now. Its slices are restored meanwhile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Halt {
    /// See [`PatchOutcome::NoPolicy`].
    #[error("the admission policy for steering does not act in its namespace")]
    NoPolicy,
    /// Its patches keep being undone or refused.
    #[error("the patches of its slices keep being undone or refused")]
    Fight,
}

#[derive(Default)]
struct Record {
    rank: Option<Rank>,
    is_in_flight: bool,
    /// The version of the slice that was last patched, and until when to wait for a newer one.
    awaited: Option<(Name, Option<u64>, Instant)>,
    /// How many patches there have been without a cause, and when the last was.
    patches: Option<(usize, Instant)>,
    truce_until: Option<Instant>,
    wake_at: Option<Instant>,
}

#[derive(Default)]
pub(crate) struct Queue {
    records: BTreeMap<Key, Record>,
    stale: BTreeSet<Key>,
    due: BTreeSet<(Rank, Key)>,
    alarms: BTreeSet<(Instant, Key)>,
    without_policy: BTreeMap<Name, Instant>,
    in_flight: usize,
    /// When the rate limit has its whole burst again.
    rested_at: Option<Instant>,
}

impl Queue {
    /// `has_cause` if what we want has changed, and not only what is stored.
    pub(crate) fn note(&mut self, key: Key, has_cause: bool) {
        if let Some(record) = self.records.get_mut(&key).filter(|_| has_cause) {
            record.patches = None;
        }
        self.stale.insert(key);
    }

    /// The next Service to look at. [File](Self::file) it afterwards.
    pub(crate) fn pop_stale(&mut self, now: Instant) -> Option<Key> {
        self.without_policy.retain(|_, until| now < *until);
        match self.alarms.first() {
            Some((at, key)) if *at <= now => Some(key.clone()),
            _ => self.stale.pop_first(),
        }
    }

    pub(crate) fn halt(&self, key: &Key, now: Instant) -> Option<Halt> {
        if self.records.get(key).and_then(|record| record.truce_until).is_some_and(|until| now < until) {
            Some(Halt::Fight)
        } else {
            self.without_policy.get(&key.0).filter(|until| now < **until).map(|_| Halt::NoPolicy)
        }
    }

    /// `rank` is that of its next patch. `is_held_back` if a halt keeps it from being steered as it should be.
    pub(crate) fn file(
        &mut self,
        key: Key,
        now: Instant,
        packer: Option<&Packer>,
        rank: Option<Rank>,
        is_held_back: bool,
    ) {
        let mut record = self.records.remove(&key).unwrap_or_default();
        if let Some(old) = record.rank.take() {
            self.due.remove(&(old, key.clone()));
        }
        if let Some(old) = record.wake_at.take() {
            self.alarms.remove(&(old, key.clone()));
        }
        let mut slices = packer.into_iter().flat_map(Packer::slices);
        record.awaited = record.awaited.filter(|(name, version, until)| {
            now < *until && slices.any(|slice| slice.name == *name && slice.resource_version == *version)
        });
        record.patches = record.patches.filter(|(_, last)| now < *last + CALM);
        record.truce_until = record.truce_until.filter(|until| now < *until);

        if !record.is_in_flight && record.awaited.is_none() {
            record.rank = rank;
        }
        let policy = self.without_policy.get(&key.0).copied().filter(|_| is_held_back);
        let ends = [
            record.awaited.as_ref().map(|it| it.2),
            record.patches.map(|it| it.1 + CALM),
            record.truce_until,
            policy,
        ];
        record.wake_at = ends.into_iter().flatten().filter(|at| now < *at).min();
        self.due.extend(record.rank.map(|rank| (rank, key.clone())));
        self.alarms.extend(record.wake_at.map(|at| (at, key.clone())));
        if record.is_in_flight || record.rank.is_some() || record.wake_at.is_some() {
            self.records.insert(key, record);
        }
    }

    /// When the next patch may go, if there is one.
    pub(crate) fn next_turn(&self, now: Instant) -> Option<Instant> {
        let ahead = self.rested_at.map_or(Duration::ZERO, |at| at.saturating_duration_since(now));
        (!self.due.is_empty() && self.in_flight < MOST_IN_FLIGHT)
            .then(|| now + ahead.saturating_sub(SPACING * (BURST - 1)))
    }

    /// The Service whose turn it is. File it afterwards, after any [start](Self::start).
    pub(crate) fn first(&self, now: Instant) -> Option<Key> {
        self.next_turn(now).filter(|at| *at <= now).and(self.due.first()).map(|(_, key)| key.clone())
    }

    pub(crate) fn start(&mut self, key: &Key, now: Instant) {
        self.rested_at = Some(self.rested_at.map_or(now, |at| at.max(now)) + SPACING);
        self.in_flight += 1;
        self.records.entry(key.clone()).or_default().is_in_flight = true;
    }

    /// `slices` is how many the Service has.
    pub(crate) fn finish(
        &mut self,
        key: Key,
        now: Instant,
        patched: &Slice,
        outcome: PatchOutcome,
        slices: usize,
    ) {
        let is_halted = self.halt(&key, now).is_some();
        let Some(record) = self.records.get_mut(&key).filter(|record| record.is_in_flight) else { return };
        record.is_in_flight = false;
        self.in_flight -= 1;
        let wait = if is_halted && outcome == PatchOutcome::Failed { RECHECK } else { WAIT };
        record.awaited = Some((patched.name.clone(), patched.resource_version, now + wait));
        match outcome {
            PatchOutcome::Stale => {}
            PatchOutcome::NoPolicy => drop(self.without_policy.insert(key.0.clone(), now + RECHECK)),
            PatchOutcome::Stored | PatchOutcome::Failed => {
                let count = record.patches.map_or(1, |(count, _)| count + 1);
                record.patches = Some((count, now));
                if count > PATCHES_PER_SLICE * slices.max(1) && !is_halted {
                    record.truce_until = Some(now + TRUCE);
                }
            }
        }
        self.stale.insert(key);
    }

    pub(crate) fn has_stale(&self) -> bool {
        !self.stale.is_empty()
    }

    pub(crate) fn next_alarm(&self) -> Option<Instant> {
        Some(self.alarms.first()?.0)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.records.is_empty() && self.stale.is_empty()
    }
}
