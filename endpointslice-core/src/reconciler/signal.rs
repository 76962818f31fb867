//! What the keeper of annotated Services' Endpoints objects must hear.

use std::collections::BTreeMap;

use crate::cluster::ServiceId;
use crate::model::{Cause, Edit, Priority};

/// A change to a Service whose annotation selects its Pods.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Signal {
    /// It is new, or has changed itself.
    ServiceChanged,
    /// Its endpoints have changed, and the most pressing change has this priority.
    EndpointsChanged(Priority),
}

impl Signal {
    /// For the edits by which diversions begin or end.
    pub(super) fn of_ruling(edits: &[Edit]) -> Self {
        let priority = |edit: &Edit| match edit.cause() {
            Cause::Failure => Priority::Withdrawal,
            Cause::Ordinary => Priority::Addition,
            Cause::Drain => Priority::Drain,
        };
        Self::EndpointsChanged(edits.iter().map(priority).min().unwrap_or(Priority::Drain))
    }

    /// For edits that have changed something. `was_ready` and `is_ready` are about the first one's backend.
    pub(super) fn of(edits: &[Edit], was_ready: bool, is_ready: bool) -> Self {
        Self::EndpointsChanged(if edits.iter().all(|edit| edit.cause() == Cause::Drain) {
            Priority::Drain
        } else if is_ready {
            Priority::Addition
        } else if was_ready {
            Priority::Withdrawal
        } else {
            Priority::Passive
        })
    }
}

/// The most pressing signal of each Service, until someone takes it.
#[derive(Default)]
pub(super) struct Signals(BTreeMap<ServiceId, Signal>);

impl Signals {
    pub(super) fn add(&mut self, id: ServiceId, signal: Signal) {
        let waiting = self.0.entry(id).or_insert(signal);
        *waiting = signal.min(*waiting);
    }

    pub(super) fn remove(&mut self, id: ServiceId) {
        self.0.remove(&id);
    }

    pub(super) fn pop(&mut self) -> Option<(ServiceId, Signal)> {
        self.0.pop_first()
    }
}
