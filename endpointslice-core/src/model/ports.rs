use std::cmp::Ordering;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use super::Name;

/// A port's transport protocol.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Protocol {
    /// TCP, the default.
    #[default]
    Tcp,
    /// UDP.
    Udp,
    /// SCTP.
    Sctp,
}

impl Protocol {
    /// The API's spelling: `TCP`, `UDP` or `SCTP`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Tcp => "TCP",
            Self::Udp => "UDP",
            Self::Sctp => "SCTP",
        }
    }

    /// Reads the API's spelling, in which empty text means TCP.
    pub fn parse(text: &str) -> Option<Self> {
        match text {
            "" | "TCP" => Some(Self::Tcp),
            "UDP" => Some(Self::Udp),
            "SCTP" => Some(Self::Sctp),
            _ => None,
        }
    }
}

/// One port of a slice.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Port {
    /// The name of the Service port that it serves. It may be empty.
    pub name: Name,
    /// The transport protocol.
    pub protocol: Protocol,
    /// The number. Without one, the meaning is left to the consumer.
    pub number: Option<u16>,
    /// The application protocol, such as `kubernetes.io/h2c`.
    pub app_protocol: Option<Name>,
}

impl Port {
    /// A TCP port.
    pub fn new(name: impl Into<Name>, number: impl Into<Option<u16>>) -> Self {
        Self { name: name.into(), protocol: Protocol::Tcp, number: number.into(), app_protocol: None }
    }

    /// A TCP port read from a stored slice. The server does not check the number: one out of range reads as 0.
    #[doc(hidden)]
    pub fn from_stored(name: impl Into<Name>, number: Option<i32>) -> Self {
        Self::new(name, number.map(|number| number.try_into().unwrap_or(0)))
    }

    /// Sets the transport protocol.
    #[must_use]
    pub fn with_protocol(self, protocol: Protocol) -> Self {
        Self { protocol, ..self }
    }

    /// Sets the application protocol.
    #[must_use]
    pub fn with_app_protocol(self, app_protocol: impl Into<Name>) -> Self {
        Self { app_protocol: Some(app_protocol.into()), ..self }
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.name.is_empty() {
            write!(f, "{}:", self.name)?;
        }
        match self.number {
            Some(number) => write!(f, "{number}/{}", self.protocol.as_str())?,
            None => write!(f, "*/{}", self.protocol.as_str())?,
        }
        match &self.app_protocol {
            Some(app_protocol) => write!(f, " ({app_protocol})"),
            None => Ok(()),
        }
    }
}

/// An immutable set of ports. The order in which they were given does not matter.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
// Boxed twice to be one pointer wide: every endpoint has one.
pub struct Ports(Arc<Box<[Port]>>);

impl Ports {
    /// Whether it has each of the `earlier` ports, whatever their application protocols.
    pub(crate) fn keeps_all_of(&self, earlier: &Self) -> bool {
        fn key(port: &Port) -> (&Name, Protocol, Option<u16>) {
            (&port.name, port.protocol, port.number)
        }
        earlier.iter().all(|port| self.binary_search_by_key(&key(port), key).is_ok())
    }

    pub(crate) fn has_other_users(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }
}

impl Ord for Ports {
    fn cmp(&self, other: &Self) -> Ordering {
        // Equal sets are nearly always clones, for which `==` is one comparison.
        if self == other { Ordering::Equal } else { self.0.cmp(&other.0) }
    }
}

impl PartialOrd for Ports {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Deref for Ports {
    type Target = [Port];

    fn deref(&self) -> &[Port] {
        &self.0
    }
}

impl FromIterator<Port> for Ports {
    fn from_iter<I: IntoIterator<Item = Port>>(ports: I) -> Self {
        let mut ports: Vec<Port> = ports.into_iter().collect();
        ports.sort();
        Self(Arc::new(ports.into()))
    }
}

impl<const N: usize> From<[Port; N]> for Ports {
    fn from(ports: [Port; N]) -> Self {
        ports.into_iter().collect()
    }
}

impl From<Vec<Port>> for Ports {
    fn from(ports: Vec<Port>) -> Self {
        ports.into_iter().collect()
    }
}

impl fmt::Display for Ports {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((first, rest)) = self.split_first() else { return f.write_str("no ports") };
        write!(f, "{first}")?;
        rest.iter().try_for_each(|port| write!(f, ", {port}"))
    }
}

/// A set of ports as a key, compared by its names. Endpoints with equal keys serve the same clients, whatever their numbers.
#[derive(Clone, Debug)]
pub(crate) struct PortNames(pub(crate) Ports);

impl Ord for PortNames {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.iter().map(|port| &port.name).cmp(other.0.iter().map(|port| &port.name))
    }
}

impl PartialOrd for PortNames {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for PortNames {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for PortNames {}
