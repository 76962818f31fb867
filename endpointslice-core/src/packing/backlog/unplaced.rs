use std::collections::BTreeSet;

use crate::model::{Endpoint, Identity, Ports, Priority};
use crate::packing::tick::Tick;
use crate::packing::waits::Waits;

/// The desired endpoints that are in no slice, by their ports.
///
/// A sorted vector, since at start-up every Service has one of these with a single queue.
#[derive(Clone, Debug, Default)]
pub(super) struct Unplaced(Vec<Queue>);

#[derive(Clone, Debug)]
pub(crate) struct Queue {
    pub(crate) ports: Ports,
    pub(crate) since: Tick,
    pub(crate) waits: Waits,
    /// Keyed by unreadiness, so that ready endpoints are placed first.
    endpoints: BTreeSet<(bool, Identity)>,
}

fn key(endpoint: &Endpoint) -> (bool, Identity) {
    (!endpoint.is_ready(), Identity(endpoint.clone()))
}

impl Queue {
    /// Ready ones first.
    pub(crate) fn endpoints(&self) -> impl ExactSizeIterator<Item = &Endpoint> + Clone {
        self.endpoints.iter().map(|(_, identity)| &identity.0)
    }

    pub(crate) fn ready(&self) -> impl Iterator<Item = &Endpoint> {
        self.endpoints().take_while(|endpoint| endpoint.is_ready())
    }

    pub(crate) fn has_ready(&self) -> bool {
        self.ready().next().is_some()
    }
}

impl Unplaced {
    fn position(&self, ports: &Ports) -> Result<usize, usize> {
        self.0.binary_search_by(|queue| queue.ports.cmp(ports))
    }

    pub(super) fn queues(&self) -> &[Queue] {
        &self.0
    }

    pub(super) fn get(&self, ports: &Ports) -> Option<&Queue> {
        self.position(ports).ok().map(|at| &self.0[at])
    }

    /// It has waited `since`, and has been as it is now since `changed`.
    pub(super) fn insert(&mut self, endpoint: &Endpoint, ports: &Ports, since: Tick, changed: Tick) {
        let at = self.position(ports).unwrap_or_else(|at| {
            if self.0.is_empty() {
                self.0.reserve_exact(1);
            }
            let queue =
                Queue { ports: ports.clone(), since, waits: Waits::default(), endpoints: BTreeSet::new() };
            self.0.insert(at, queue);
            at
        });
        self.0[at].since = self.0[at].since.min(since);
        if self.0[at].endpoints.insert(key(endpoint)) {
            self.0[at].waits.add(Priority::of_arrival(endpoint), changed);
        }
    }

    /// Returns since when the queue for these ports has waited, if there is one.
    pub(super) fn remove(&mut self, endpoint: &Endpoint, ports: &Ports) -> Option<Tick> {
        let at = self.position(ports).ok()?;
        let since = self.0[at].since;
        if self.0[at].endpoints.remove(&key(endpoint)) {
            self.0[at].waits.remove(Priority::of_arrival(endpoint));
        }
        if self.0[at].endpoints.is_empty() {
            self.0.remove(at);
            if self.0.len() <= self.0.capacity() / 4 {
                self.0.shrink_to_fit();
            }
        }
        Some(since)
    }

    pub(super) fn restamp(&mut self, ports: &Ports, since: Tick) {
        if let Ok(at) = self.position(ports) {
            self.0[at].since = since;
            self.0[at].waits.restamp(since);
        }
    }
}
