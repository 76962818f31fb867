use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::Name;

/// The kind of address that a slice holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum AddressType {
    /// IPv4 addresses.
    Ipv4,
    /// IPv6 addresses.
    Ipv6,
    /// Domain names. Kubernetes stores these, but kube-proxy ignores them.
    Fqdn,
}

impl AddressType {
    /// The API's spelling: `IPv4`, `IPv6` or `FQDN`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ipv4 => "IPv4",
            Self::Ipv6 => "IPv6",
            Self::Fqdn => "FQDN",
        }
    }

    /// Reads the API's spelling.
    pub fn parse(text: &str) -> Option<Self> {
        [Self::Ipv4, Self::Ipv6, Self::Fqdn].into_iter().find(|kind| kind.as_str() == text)
    }
}

impl fmt::Display for AddressType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// Where an endpoint is reached. It displays in canonical form.
///
/// Text converts as older API servers read it: `010.001.000.009` is 10.1.0.9 and `::ffff:10.1.0.7` is IPv4.
/// Text that is no IP address is taken as a domain name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Address {
    /// An IP address.
    Ip(IpAddr),
    /// A fully qualified domain name.
    Fqdn(Name),
}

impl Address {
    /// The type of slice in which this address belongs.
    pub fn address_type(&self) -> AddressType {
        match self {
            Self::Ip(IpAddr::V4(_)) => AddressType::Ipv4,
            Self::Ip(IpAddr::V6(_)) => AddressType::Ipv6,
            Self::Fqdn(_) => AddressType::Fqdn,
        }
    }
}

/// Parses an IP address, with the leading zeros that the standard library refuses.
pub(crate) fn parse_ip(text: &str) -> Option<IpAddr> {
    let unpadded = || -> String {
        let mut digits = String::new();
        for part in text.split_inclusive([':', '.']) {
            let zeros = part.len() - part.trim_start_matches('0').len();
            let all_zeros = !part[zeros..].starts_with(|c: char| c.is_ascii_hexdigit());
            digits.push_str(&part[zeros.saturating_sub(usize::from(all_zeros))..]);
        }
        digits
    };
    text.parse::<IpAddr>().or_else(|_| unpadded().parse()).ok().map(|ip| ip.to_canonical())
}

impl From<IpAddr> for Address {
    fn from(ip: IpAddr) -> Self {
        Self::Ip(ip.to_canonical())
    }
}

impl From<Ipv4Addr> for Address {
    fn from(ip: Ipv4Addr) -> Self {
        IpAddr::V4(ip).into()
    }
}

impl From<Ipv6Addr> for Address {
    fn from(ip: Ipv6Addr) -> Self {
        IpAddr::V6(ip).into()
    }
}

impl From<&str> for Address {
    fn from(text: &str) -> Self {
        parse_ip(text).map_or_else(|| Self::Fqdn(text.into()), Self::Ip)
    }
}

impl From<String> for Address {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<&String> for Address {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ip(ip) => ip.fmt(f),
            Self::Fqdn(name) => name.fmt(f),
        }
    }
}
