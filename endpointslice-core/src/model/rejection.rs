use std::net::IpAddr;

use super::{Address, Endpoint, Name, Ports, syntax};

const MAX_HINTS: usize = 8;
const MAX_PORTS: usize = 20_000;

/// Why an endpoint cannot go into a slice.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RejectionReason {
    /// The API server takes no unspecified, loopback or link-local address.
    #[error("the address {0} is unspecified, loopback or link-local")]
    SpecialAddress(IpAddr),
    /// The text is neither an IP address nor a domain name.
    #[error("{0:?} is neither an IP address nor a lower-case domain name with a dot")]
    Address(Name),
    /// The hostname is no DNS label.
    #[error("the hostname {0:?} is not a lower-case DNS label")]
    Hostname(Name),
    /// The name of the Node, or of a hinted Node, is no DNS subdomain.
    #[error("the Node name {0:?} is not a lower-case DNS subdomain")]
    NodeName(Name),
    /// A hinted zone is no label value.
    #[error("the hinted zone {0:?} is not a valid label value")]
    HintedZone(Name),
    /// There are too many hints, or one is repeated.
    #[error("hints take at most {MAX_HINTS} different zones and {MAX_HINTS} different Nodes")]
    HintList,
    /// A port's name is no DNS label, or is used twice.
    #[error("the port name {0:?} is used twice, or is not a lower-case DNS label")]
    PortName(Name),
    /// A port's application protocol is not shaped like a label key.
    #[error("the application protocol {0:?} is not a name with an optional domain prefix")]
    AppProtocol(Name),
    /// There are too many ports.
    #[error("a slice takes at most {MAX_PORTS} ports")]
    TooManyPorts,
    /// The same backend was given earlier with other contents or ports. The first one counts.
    #[error(
        "the same endpoint was given earlier with other contents or ports: give each backend on one address a target of \
         its own with `Endpoint::with_target`"
    )]
    Repeated,
    /// An admission policy or webhook will not have it, and gave this message.
    #[error("{0}")]
    Denied(Name),
}

/// A desired endpoint that cannot be published.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[error("endpoint {endpoint} is left out: {reason}")]
pub struct Rejected {
    /// The endpoint, as it was given.
    pub endpoint: Endpoint,
    /// What is wrong with it.
    pub reason: RejectionReason,
}

impl Rejected {
    /// An endpoint for which the API server refused a write, with its message.
    pub fn denied(endpoint: Endpoint, message: impl Into<Name>) -> Self {
        Self { endpoint, reason: RejectionReason::Denied(message.into()) }
    }
}

impl RejectionReason {
    /// Applies the API server's validation, so that one bad endpoint cannot get a whole slice refused.
    pub(crate) fn check(endpoint: &Endpoint, ports: &Ports) -> Result<(), Self> {
        match endpoint.address() {
            Address::Ip(ip) if is_special(*ip) => return Err(Self::SpecialAddress(*ip)),
            Address::Ip(_) => {}
            Address::Fqdn(name) => each([name], syntax::is_domain_name, Self::Address)?,
        }
        each(endpoint.hostname(), syntax::is_dns_label, Self::Hostname)?;
        each(
            endpoint.node().into_iter().chain(endpoint.for_nodes()),
            syntax::is_dns_subdomain,
            Self::NodeName,
        )?;
        each(endpoint.for_zones(), syntax::is_label_value, Self::HintedZone)?;
        for hints in [endpoint.for_zones(), endpoint.for_nodes()] {
            if hints.len() > MAX_HINTS || (1..hints.len()).any(|at| hints[..at].contains(&hints[at])) {
                return Err(Self::HintList);
            }
        }
        if ports.len() > MAX_PORTS {
            return Err(Self::TooManyPorts);
        }
        if let Some(pair) = ports.windows(2).find(|pair| pair[0].name == pair[1].name) {
            return Err(Self::PortName(pair[0].name.clone()));
        }
        let names = ports.iter().map(|port| &port.name).filter(|name| !name.is_empty());
        each(names, syntax::is_dns_label, Self::PortName)?;
        each(ports.iter().flat_map(|port| &port.app_protocol), syntax::is_qualified_name, Self::AppProtocol)
    }
}

fn each<'a>(
    names: impl IntoIterator<Item = &'a Name>,
    is_valid: fn(&str) -> bool,
    refusal: fn(Name) -> RejectionReason,
) -> Result<(), RejectionReason> {
    names.into_iter().find(|name| !is_valid(name)).map_or(Ok(()), |name| Err(refusal(name.clone())))
}

fn is_special(ip: IpAddr) -> bool {
    let link_local = match ip {
        IpAddr::V4(ip) => ip.is_link_local() || matches!(ip.octets(), [224, 0, 0, _]),
        IpAddr::V6(ip) => ip.is_unicast_link_local() || ip.segments()[0] & 0xff0f == 0xff02,
    };
    link_local || ip.is_unspecified() || ip.is_loopback()
}
