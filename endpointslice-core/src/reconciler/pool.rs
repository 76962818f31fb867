use hashbrown::HashSet;

use crate::model::{Labels, Name, Ports};

/// One copy of each namespace, Node name, label and port set, shared by all who use it.
#[derive(Default)]
pub(super) struct Pool {
    names: HashSet<Name>,
    ports: HashSet<Ports>,
    /// How many objects were replaced or deleted since the last sweep.
    dropped: usize,
}

impl Pool {
    pub(super) fn share(&mut self, name: &mut Name) {
        *name = self.names.get_or_insert_with(name, Name::clone).clone();
    }

    pub(super) fn name(&mut self, text: &str) -> Name {
        self.names.get_or_insert_with(text, |text| text.into()).clone()
    }

    pub(super) fn share_ports(&mut self, ports: &mut Ports) {
        *ports = self.ports.get_or_insert_with(ports, Ports::clone).clone();
    }

    pub(super) fn labels(&mut self, labels: &Labels) -> Labels {
        labels.iter().map(|(key, value)| (self.name(key), self.name(value))).collect()
    }

    pub(super) fn note_dropped(&mut self) {
        self.dropped += 1;
    }

    /// Frees what has no user left, once enough has been dropped to pay for the scan.
    pub(super) fn sweep(&mut self, regardless: bool) {
        if regardless || self.dropped > (self.names.len() + self.ports.len()) / 2 {
            self.ports.retain(Ports::has_other_users);
            self.names.retain(Name::has_other_users);
            self.dropped = 0;
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.names.is_empty() && self.ports.is_empty()
    }
}
