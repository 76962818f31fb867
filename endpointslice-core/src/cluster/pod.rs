use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::time::SystemTime;

use crate::model::{Labels, Name, Port, Ports, Uid, parse_ip};

/// A Pod.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Pod {
    /// Its namespace.
    pub namespace: Name,
    /// Its name.
    pub name: Name,
    /// Its UID.
    pub uid: Option<Uid>,
    /// Its labels.
    pub labels: Labels,
    /// `spec.nodeName`.
    pub node: Option<Name>,
    /// `spec.hostname`.
    pub hostname: Option<Name>,
    /// `spec.subdomain`.
    pub subdomain: Option<Name>,
    /// The ports that a Service can target by name. See [`Pod::set_ports`].
    pub(crate) ports: Ports,
    /// Its IPv4 address.
    pub ipv4: Option<Ipv4Addr>,
    /// Its IPv6 address.
    pub ipv6: Option<Ipv6Addr>,
    /// Whether its Ready condition is True.
    pub ready: bool,
    /// When its Ready condition last changed, in whole seconds.
    pub ready_changed: Option<SystemTime>,
    /// Whether it has a deletion timestamp.
    pub deleting: bool,
    /// Whether its phase is Succeeded or Failed.
    pub finished: bool,
}

impl Pod {
    /// An unready Pod with no address. Set the other fields as needed.
    pub fn new(namespace: impl Into<Name>, name: impl Into<Name>) -> Self {
        Self { namespace: namespace.into(), name: name.into(), ..Self::default() }
    }

    /// Takes an entry of `status.podIPs`, unless it is no IP address or its family already has one.
    pub fn add_address(&mut self, text: &str) {
        match parse_ip(text) {
            Some(IpAddr::V4(ip)) => self.ipv4 = self.ipv4.or(Some(ip)),
            Some(IpAddr::V6(ip)) => self.ipv6 = self.ipv6.or(Some(ip)),
            None => {}
        }
    }

    /// Sets `finished` from `status.phase`.
    #[doc(hidden)]
    pub fn set_phase(&mut self, phase: &str) {
        self.finished = matches!(phase, "Succeeded" | "Failed");
    }

    /// Sets `ready` and `ready_changed` from the type, status and last transition of each of `status.conditions`.
    #[doc(hidden)]
    pub fn set_conditions<'a>(
        &mut self,
        all: impl IntoIterator<Item = (&'a str, &'a str, Option<SystemTime>)>,
    ) {
        let ready = all.into_iter().find(|(kind, ..)| *kind == "Ready");
        self.ready = ready.is_some_and(|(_, status, _)| status == "True");
        self.ready_changed = ready.and_then(|(.., changed)| changed);
    }

    /// Those that have a name.
    pub fn named_ports(&self) -> &Ports {
        &self.ports
    }

    /// Takes the ports of the containers, followed by those of the init containers whose restart policy is `Always`.
    ///
    /// Of ports with the same name and protocol, the first counts.
    pub fn set_ports(&mut self, ports: impl IntoIterator<Item = Port>) {
        let mut named: Vec<Port> = ports.into_iter().filter(|port| !port.name.is_empty()).collect();
        named.sort_by(|a, b| (&a.name, a.protocol).cmp(&(&b.name, b.protocol)));
        named.dedup_by(|a, b| (&a.name, a.protocol) == (&b.name, b.protocol));
        self.ports = named.into_iter().collect();
    }
}
