//! The namespaces whose quota on slices is full. Their sets are packed fully, so that each can have a slice.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::model::Name;

/// Nothing tells us when a quota has room. Creates that lack it are retried far more often than this.
const TAKEN_AS_FULL: Duration = Duration::from_secs(600);

/// Until when each counts as full.
#[derive(Default)]
pub(super) struct FullQuotas(BTreeMap<Name, Instant>);

impl FullQuotas {
    /// Returns whether that is news.
    pub(super) fn note_refusal(&mut self, namespace: &Name, now: Instant) -> bool {
        self.0.insert(namespace.clone(), now + TAKEN_AS_FULL).is_none()
    }

    pub(super) fn contains(&self, namespace: &Name) -> bool {
        self.0.contains_key(namespace)
    }

    /// The namespaces that count as full no more.
    pub(super) fn expire(&mut self, now: Instant) -> Vec<Name> {
        self.0.extract_if(.., |_, until| *until <= now).map(|(namespace, _)| namespace).collect()
    }

    pub(super) fn next_deadline(&self) -> Option<Instant> {
        self.0.values().min().copied()
    }
}
