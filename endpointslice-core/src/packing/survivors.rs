//! Whether healthy endpoints may be dropped from a slice that a policy would otherwise freeze.
//!
//! The answer follows from the wanted endpoints and the stored slices alone, so no edit, retry or restart resets it.

use hashbrown::{HashMap, HashSet};

use super::clients::{Clients, each_port};
use crate::model::{Endpoint, Identity, Port, Ports, Slice, loses_readiness};

#[derive(Default)]
struct Count {
    should_be_ready: usize,
    survivors: usize,
}

/// One set, as it would be without some healthy endpoints.
pub(super) struct Survivors<'a> {
    /// What the source wants, held back or not.
    pub(super) wanted: HashMap<Identity, &'a Ports>,
    pub(super) slices: Vec<&'a Slice>,
    pub(super) dropped: HashSet<Identity>,
    pub(super) is_node_local: bool,
}

impl Survivors<'_> {
    /// Whether each drop lets a withdrawal through, and every client keeps half of what it should have.
    pub(super) fn are_enough(&self) -> bool {
        let drops_from = |slice: &Slice| slice.endpoints.iter().any(|copy| self.is_dropped(copy));
        self.slices.iter().all(|slice| !drops_from(slice) || self.has_withdrawal(slice))
            && self.each_client_keeps_half()
    }

    fn is_dropped(&self, endpoint: &Endpoint) -> bool {
        self.dropped.contains(&Identity(endpoint.clone()))
    }

    fn has_withdrawal(&self, slice: &Slice) -> bool {
        slice.endpoints.iter().any(|copy| {
            let wanted = self.wanted.get_key_value(&Identity(copy.clone()));
            loses_readiness(copy, wanted.map(|(Identity(wanted), _)| wanted))
        })
    }

    fn each_client_keeps_half(&self) -> bool {
        let mut published = HashMap::<Identity, Vec<(&Endpoint, &Ports)>>::new();
        for slice in &self.slices {
            for copy in slice.endpoints.iter().filter(|copy| copy.is_ready()) {
                published.entry(Identity(copy.clone())).or_default().push((copy, &slice.ports));
            }
        }
        let mut counts = HashMap::<Clients<'_>, Count>::new();
        let mut affected = HashSet::new();
        for (identity, ports) in self.wanted.iter().filter(|(identity, _)| identity.0.is_ready()) {
            let copies = published.get(identity).map_or(&[][..], Vec::as_slice);
            let is_dropped = self.dropped.contains(identity);
            // Clients follow the stored hints for as long as the wanted ones cannot be written.
            let versions = copies.iter().map(|(copy, _)| *copy).chain([&identity.0]);
            for port in each_port(ports) {
                let survives = !is_dropped && copies.iter().any(|(_, stored)| serves(stored, port));
                let all: HashSet<_> =
                    versions.clone().flat_map(|it| Clients::of(it, port, self.is_node_local)).collect();
                for clients in all {
                    let count = counts.entry(clients).or_default();
                    count.should_be_ready += 1;
                    count.survivors += usize::from(survives);
                    if is_dropped {
                        affected.insert(clients);
                    }
                }
            }
        }
        affected.iter().all(|clients| {
            let count = &counts[clients];
            2 * count.survivors >= count.should_be_ready || (clients.follow_hints() && count.survivors == 0)
        })
    }
}

fn serves(stored: &Ports, wanted: Option<&Port>) -> bool {
    let Some(wanted) = wanted else { return true };
    match stored.binary_search_by(|port| port.name.cmp(&wanted.name)) {
        Ok(at) => (stored[at].protocol, stored[at].number) == (wanted.protocol, wanted.number),
        Err(_) => false,
    }
}
