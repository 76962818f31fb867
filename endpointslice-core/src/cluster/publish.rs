//! How a Pod becomes an endpoint of a Service.

use super::{Node, Pod, Service, ServicePort, TargetPort};
use crate::model::{Address, AddressType, Conditions, Endpoint, Name, Port, Ports, RejectionReason, Target};

/// Why a Pod has no endpoint.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Unpublished {
    /// Its phase is Succeeded or Failed.
    #[error("it has finished")]
    Finished,
    /// It has no address of this type.
    #[error("it has no {0} address")]
    NoAddress(AddressType),
    /// It names no Node.
    #[error("it is on no Node")]
    Unscheduled,
    /// Its Node does not exist.
    #[error("its Node {0} does not exist")]
    NodeMissing(Name),
    /// The API server would refuse the endpoint.
    #[error(transparent)]
    Refused(#[from] RejectionReason),
}

impl Pod {
    /// The Pod's endpoint for `service` in one address family, without hints. The selector is not checked.
    ///
    /// `node` is the Pod's Node, or `None` if that does not exist.
    ///
    /// # Errors
    /// The reason, if the Pod is not published.
    pub fn endpoint(
        &self,
        service: &Service,
        node: Option<&Node>,
        family: AddressType,
    ) -> Result<(Endpoint, Ports), Unpublished> {
        if self.finished {
            return Err(Unpublished::Finished);
        }
        let mut endpoint = self.bare_endpoint(service, family).ok_or(Unpublished::NoAddress(family))?;
        if node.is_none() && !service.publish_not_ready {
            return Err(self.node.clone().map_or(Unpublished::Unscheduled, Unpublished::NodeMissing));
        }
        if let Some(name) = &self.node {
            endpoint = endpoint.with_node(name);
        }
        if let Some(zone) = node.and_then(|node| node.zone.as_ref()) {
            endpoint = endpoint.with_zone(zone);
        }
        let conditions =
            Conditions { ready: service.publish_not_ready || self.conditions().ready, ..self.conditions() };
        let ports = service.ports.iter().filter_map(|port| self.port(port)).collect();
        RejectionReason::check(&endpoint, &ports)?;
        Ok((endpoint.with_conditions(conditions), ports))
    }

    pub(crate) fn conditions(&self) -> Conditions {
        Conditions { ready: self.ready && !self.deleting, serving: self.ready, terminating: self.deleting }
    }

    /// The slice port that a Service port gives for this Pod. `None` if the Pod lacks the named target port.
    pub fn port(&self, port: &ServicePort) -> Option<Port> {
        let number = match &port.target {
            TargetPort::Number(number) => *number,
            TargetPort::Named(name) => {
                let at =
                    self.ports.binary_search_by_key(&(name, port.protocol), |own| (&own.name, own.protocol));
                self.ports[at.ok()?].number?
            }
        };
        let ServicePort { name, protocol, app_protocol, .. } = port.clone();
        Some(Port { name, protocol, number: Some(number), app_protocol })
    }

    /// An endpoint with only the fields that say which backend it is.
    pub(crate) fn bare_endpoint(&self, service: &Service, family: AddressType) -> Option<Endpoint> {
        let address: Address = match family {
            AddressType::Ipv4 => self.ipv4?.into(),
            AddressType::Ipv6 => self.ipv6?.into(),
            AddressType::Fqdn => return None,
        };
        if address.address_type() != family {
            return None;
        }
        let endpoint = Endpoint::new(address).with_target(Target {
            namespace: Some(self.namespace.clone()),
            uid: self.uid.clone(),
            ..Target::new(Name::POD, &self.name)
        });
        Some(match &self.hostname {
            Some(hostname) if self.subdomain.as_ref() == Some(&service.name) => {
                endpoint.with_hostname(hostname)
            }
            _ => endpoint,
        })
    }
}
