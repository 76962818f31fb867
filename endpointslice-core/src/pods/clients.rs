//! The selectors by which bounded Services name their clients. Many Services may share one.

use hashbrown::HashMap;

use crate::cluster::{Clients, ClientsId};
use crate::collections::Arena;

#[derive(Default)]
pub(super) struct ClientSelectors {
    /// Each with how many Services name it.
    records: Arena<(Clients, usize), Clients>,
    ids: HashMap<Clients, ClientsId>,
}

impl ClientSelectors {
    pub(super) fn get(&self, id: ClientsId) -> &Clients {
        &self.records[id].0
    }

    pub(super) fn find(&self, clients: &Clients) -> Option<ClientsId> {
        self.ids.get(clients).copied()
    }

    /// Returns the id if no other Service names these clients.
    pub(super) fn add(&mut self, clients: &Clients) -> Option<ClientsId> {
        if let Some(id) = self.find(clients) {
            self.records[id].1 += 1;
            return None;
        }
        let id = self.records.insert((clients.clone(), 1));
        self.ids.insert(clients.clone(), id);
        Some(id)
    }

    /// Returns the id if no other Service names these clients.
    pub(super) fn remove(&mut self, clients: &Clients) -> Option<ClientsId> {
        let id = self.find(clients)?;
        self.records[id].1 -= 1;
        if self.records[id].1 > 0 {
            return None;
        }
        self.records.remove(id);
        self.ids.remove(clients)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.records.is_empty()
    }
}
