//! The kinds of client that a set has. Each chooses among its own part of the ready endpoints.

use hashbrown::HashMap;

use crate::model::{AddressType, Change, Endpoint, Name, Port, Ports, Write};

/// The clients that choose among the same endpoints.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Clients<'a> {
    family: AddressType,
    port_name: Option<&'a Name>,
    place: Place<'a>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place<'a> {
    Anywhere,
    /// Under a `Local` traffic policy.
    OnNode(&'a Name),
    HintedZone(&'a Name),
    HintedNode(&'a Name),
}

impl<'a> Clients<'a> {
    /// Those who use an endpoint on one port.
    pub(super) fn of(
        endpoint: &'a Endpoint,
        port: Option<&'a Port>,
        is_node_local: bool,
    ) -> impl Iterator<Item = Self> {
        let places = [Place::Anywhere]
            .into_iter()
            .chain(endpoint.node().filter(|_| is_node_local).map(Place::OnNode))
            .chain(endpoint.for_zones().iter().map(Place::HintedZone))
            .chain(endpoint.for_nodes().iter().map(Place::HintedNode));
        let family = endpoint.address().address_type();
        places.map(move |place| Self { family, port_name: port.map(|port| &port.name), place })
    }

    /// Whether they use other endpoints once none has their hint.
    pub(super) fn follow_hints(self) -> bool {
        matches!(self.place, Place::HintedZone(_) | Place::HintedNode(_))
    }
}

/// A headless Service may have no port, and then the address alone serves.
pub(super) fn each_port(ports: &Ports) -> impl Iterator<Item = Option<&Port>> {
    ports.iter().map(Some).chain(ports.is_empty().then_some(None))
}

/// How many ready endpoints each kind of client gains or loses by a write.
pub(super) struct Balance<'a> {
    by_clients: HashMap<Clients<'a>, isize>,
    is_node_local: bool,
}

impl<'a> Balance<'a> {
    pub(super) fn of(write: &'a Write, is_node_local: bool) -> Self {
        let mut balance = Self { by_clients: HashMap::new(), is_node_local };
        let ports = &write.slice.ports;
        match write.previous.as_ref().filter(|previous| previous.ports != *ports) {
            Some(previous) => {
                previous.endpoints.iter().for_each(|old| balance.add(old, &previous.ports, -1));
                write.slice.endpoints.iter().for_each(|new| balance.add(new, ports, 1));
            }
            None => {
                for change in write.changes() {
                    if let Change::Removed(old) | Change::Changed(old, _) = change {
                        balance.add(old, ports, -1);
                    }
                    if let Change::Added(new) | Change::Changed(_, new) = change {
                        balance.add(new, ports, 1);
                    }
                }
            }
        }
        balance
    }

    fn clients_of(
        &self,
        endpoint: &'a Endpoint,
        ports: &'a Ports,
    ) -> impl Iterator<Item = Clients<'a>> + use<'a> {
        let is_node_local = self.is_node_local;
        each_port(ports).flat_map(move |port| Clients::of(endpoint, port, is_node_local))
    }

    pub(super) fn add(&mut self, endpoint: &'a Endpoint, ports: &'a Ports, sign: isize) {
        if endpoint.is_ready() {
            for clients in self.clients_of(endpoint, ports) {
                *self.by_clients.entry(clients).or_default() += sign;
            }
        }
    }

    pub(super) fn has_loss(&self) -> bool {
        self.by_clients.values().any(|&count| count < 0)
    }

    /// Whether this endpoint would serve a client that loses some.
    pub(super) fn is_helped_by(&self, endpoint: &'a Endpoint, ports: &'a Ports) -> bool {
        self.clients_of(endpoint, ports)
            .any(|clients| self.by_clients.get(&clients).is_some_and(|&it| it < 0))
    }
}
