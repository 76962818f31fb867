//! Lists are applied in place. What a list did not bring is swept only once it is complete.

use std::time::Instant;

use super::Reconciler;

/// The four watched kinds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// Pods.
    Pod,
    /// Services.
    Service,
    /// Nodes.
    Node,
    /// EndpointSlices.
    Slice,
}

impl Kind {
    /// Every kind to list and watch. Listed in this order, stored endpoints share their memory with desired ones.
    pub const ALL: &[Self] = &[Self::Node, Self::Service, Self::Pod, Self::Slice];
}

/// Counts the lists of one kind. An object is marked with the latest one in which it was seen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Round(u32);

#[derive(Clone, Copy, Default)]
struct List {
    round: Round,
    open: bool,
    complete: bool,
}

#[derive(Default)]
pub(super) struct Lists([List; 4]);

impl Lists {
    pub(super) fn round(&self, kind: Kind) -> Round {
        self.0[kind as usize].round
    }

    pub(super) fn is_open(&self, kind: Kind) -> bool {
        self.0[kind as usize].open
    }
}

impl Reconciler {
    /// Call this before asking the server for a consistent list, and again if the list has to start over.
    pub fn handle_list_start(&mut self, kind: Kind) {
        let list = &mut self.lists.0[kind as usize];
        (list.round.0, list.open) = (list.round.0 + 1, true);
    }

    /// Call this after the last item of a list at `resource_version`.
    pub fn handle_list_end(&mut self, now: Instant, kind: Kind, resource_version: u64) {
        self.clock.advance(now);
        if !std::mem::take(&mut self.lists.0[kind as usize].open) {
            return;
        }
        match kind {
            Kind::Pod => self.sweep_pods(),
            Kind::Service => self.sweep_services(),
            Kind::Node => self.sweep_nodes(),
            Kind::Slice => self.sweep_slices(resource_version),
        }
        let was_synced = self.is_synced();
        self.lists.0[kind as usize].complete = true;
        if self.is_synced() && !was_synced {
            for id in self.managed.ids() {
                self.managed[id].served_since = self.clock.tick();
                self.release(id);
            }
        }
    }

    /// Call this when the server's state has gone back in time, and list all four kinds again.
    ///
    /// No request comes until then, because one kind from before and one from after describe no real cluster.
    pub fn handle_rollback(&mut self) {
        self.ledger.rolled_back = self.lists.round(Kind::Slice);
        for list in &mut self.lists.0 {
            (list.open, list.complete) = (false, false);
        }
    }

    /// Whether all four kinds have been listed in full.
    pub fn is_synced(&self) -> bool {
        self.lists.0.iter().all(|list| list.complete)
    }
}
