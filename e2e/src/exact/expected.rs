//! What one Service's slices must hold, worked out from scratch.

use std::collections::{BTreeMap, HashMap};
use std::net::{IpAddr, Ipv4Addr};

use k8s_openapi::api::core::v1::{ObjectReference, Pod, Service, ServicePort, ServiceSpec};
use k8s_openapi::api::discovery::v1::{
    Endpoint, EndpointConditions, EndpointHints, EndpointPort, EndpointSlice, ForNode, ForZone,
};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::ResourceExt;
use serde_json::json;

use super::{differences, endpoints, port_set};
use crate::{MANAGED_BY_LABEL, MANAGER, SERVICE_NAME_LABEL};

const HEADLESS_LABEL: &str = "service.kubernetes.io/headless";

/// Every Node, with its zone if it has one.
pub(super) type Zones = HashMap<String, Option<String>>;

pub(super) struct Expected {
    pub(super) service: Service,
    spec: ServiceSpec,
    selector: BTreeMap<String, String>,
    /// For each of the Service's address families, one line per endpoint.
    lines: BTreeMap<String, Vec<String>>,
}

impl Expected {
    /// `None` for a Service whose slices the controller leaves alone.
    pub(super) fn new(mut service: Service) -> Option<Self> {
        let mut spec = service.spec.take()?;
        let external = spec.type_.as_deref() == Some("ExternalName");
        let selector = if external {
            BTreeMap::new()
        } else {
            spec.selector.take().or_else(|| annotated_pairs(&service))?
        };
        let families = spec.ip_families.take().filter(|_| !external).unwrap_or_default();
        let lines = families.into_iter().map(|family| (family, Vec::new())).collect();
        Some(Self { service, spec, selector, lines })
    }

    pub(super) fn first_selector_label(&self) -> Option<(String, String)> {
        self.selector.clone().pop_first()
    }

    pub(super) fn add_if_selected(&mut self, pod: &Pod, zones: &Zones) {
        let selected = pod.metadata.namespace == self.service.metadata.namespace
            && self.selector.iter().all(|(key, value)| pod.labels().get(key) == Some(value));
        let Some(endpoint) = selected.then(|| self.endpoint(pod, zones)).flatten() else { return };
        let ports: Vec<_> = self.spec.ports.iter().flatten().filter_map(|port| resolve(port, pod)).collect();
        let ips = pod.status.iter().flat_map(|status| status.pod_ips.iter().flatten());
        for ip in ips.filter_map(|ip| parse_ip(&ip.ip)).filter(|&ip| is_publishable(ip)) {
            let family = if ip.is_ipv4() { "IPv4" } else { "IPv6" };
            if let Some(lines) = self.lines.get_mut(family) {
                let endpoint = Endpoint { addresses: vec![ip.to_string()], ..endpoint.clone() };
                lines.push(line(family, &ports, &endpoint));
            }
        }
    }

    /// A Pod's endpoint, without the address.
    fn endpoint(&self, pod: &Pod, zones: &Zones) -> Option<Endpoint> {
        let spec = pod.spec.as_ref()?;
        let status = pod.status.as_ref()?;
        let publish_all = self.spec.publish_not_ready_addresses == Some(true);
        let node = spec.node_name.as_ref().and_then(|name| zones.get(name));
        if matches!(status.phase.as_deref(), Some("Succeeded" | "Failed")) || (node.is_none() && !publish_all)
        {
            return None;
        }
        let serving = status.conditions.iter().flatten().any(|it| it.type_ == "Ready" && it.status == "True");
        let terminating = pod.metadata.deletion_timestamp.is_some();
        let ready = publish_all || (serving && !terminating);
        let zone = node.cloned().flatten();
        Some(Endpoint {
            conditions: Some(EndpointConditions {
                ready: Some(ready),
                serving: Some(serving),
                terminating: Some(terminating),
            }),
            hints: self.hints(zone.clone(), spec.node_name.clone()).filter(|_| ready),
            hostname: spec.hostname.clone().filter(|_| spec.subdomain == self.service.metadata.name),
            node_name: spec.node_name.clone(),
            target_ref: Some(ObjectReference {
                kind: Some("Pod".to_owned()),
                namespace: pod.namespace(),
                name: pod.metadata.name.clone(),
                uid: pod.uid(),
                ..ObjectReference::default()
            }),
            zone,
            ..Endpoint::default()
        })
    }

    fn is_auto(&self) -> bool {
        let annotation = |name| self.service.annotations().get(&format!("service.kubernetes.io/{name}"));
        let mode = annotation("topology-aware-hints").or(annotation("topology-mode"));
        mode.is_some_and(|mode| mode == "Auto" || mode == "auto")
    }

    fn hints(&self, zone: Option<String>, node: Option<String>) -> Option<EndpointHints> {
        let node = match self.spec.traffic_distribution.as_deref().filter(|_| !self.is_auto())? {
            "PreferClose" | "PreferSameZone" => None,
            "PreferSameNode" => node,
            _ => return None,
        };
        let hints = EndpointHints {
            for_zones: zone.map(|name| vec![ForZone { name }]),
            for_nodes: node.map(|name| vec![ForNode { name }]),
        };
        (hints != EndpointHints::default()).then_some(hints)
    }

    fn labels(&self) -> BTreeMap<String, String> {
        let mut labels = self.service.labels().clone();
        labels.insert(SERVICE_NAME_LABEL.to_owned(), self.service.name_any());
        labels.insert(MANAGED_BY_LABEL.to_owned(), MANAGER.to_owned());
        labels.remove(HEADLESS_LABEL);
        if self.spec.cluster_ip.as_deref() == Some("None") {
            labels.insert(HEADLESS_LABEL.to_owned(), String::new());
        }
        labels
    }

    pub(super) fn problems(&self, slices: &[EndpointSlice], max_endpoints: usize) -> Vec<String> {
        let mut problems = Vec::new();
        let mut found = Vec::new();
        for slice in slices {
            let name = slice.name_any();
            if *slice.labels() != self.labels() {
                problems.push(format!("{name} has the labels {:?}", slice.labels()));
            }
            if !self.owns(slice) {
                problems.push(format!("{name} has the owners {}", json!(slice.owner_references())));
            }
            if endpoints(slice).len() > max_endpoints {
                problems.push(format!("{name} has {} endpoints", endpoints(slice).len()));
            }
            let ports = slice.ports.as_deref().unwrap_or_default();
            if endpoints(slice).is_empty() {
                found.push(empty_line(&slice.address_type, ports));
            }
            for endpoint in endpoints(slice) {
                let hints = endpoint.hints.clone().filter(|_| !self.is_auto());
                found.push(line(&slice.address_type, ports, &Endpoint { hints, ..endpoint.clone() }));
            }
        }
        let placeholders = self.lines.iter().filter(|(_, lines)| lines.is_empty());
        let placeholders = placeholders.map(|(family, _)| empty_line(family, &[]));
        let wanted: Vec<_> = self.lines.values().flatten().cloned().chain(placeholders).collect();
        problems.extend(differences([("missing", &wanted), ("unwanted", &found)]));
        problems
    }

    fn owns(&self, slice: &EndpointSlice) -> bool {
        slice.owner_references().iter().any(|owner| {
            (owner.api_version.as_str(), owner.kind.as_str()) == ("v1", "Service")
                && (Some(&owner.uid), &owner.name)
                    == (self.service.metadata.uid.as_ref(), &self.service.name_any())
                && (owner.controller, owner.block_owner_deletion) == (Some(true), Some(true))
        })
    }
}

fn line(family: &str, ports: &[EndpointPort], endpoint: &Endpoint) -> String {
    format!("{family} {} {}", json!(endpoint), port_set(ports))
}

fn empty_line(family: &str, ports: &[EndpointPort]) -> String {
    format!("{family} empty slice {}", port_set(ports))
}

fn resolve(port: &ServicePort, pod: &Pod) -> Option<EndpointPort> {
    let number = match port.target_port.as_ref()? {
        IntOrString::Int(number) => *number,
        IntOrString::String(name) => {
            let spec = pod.spec.as_ref()?;
            let sidecars = spec
                .init_containers
                .iter()
                .flatten()
                .filter(|it| it.restart_policy.as_deref() == Some("Always"));
            let mut ports = spec.containers.iter().chain(sidecars).flat_map(|it| it.ports.iter().flatten());
            ports.find(|it| it.name.as_ref() == Some(name) && it.protocol == port.protocol)?.container_port
        }
    };
    Some(EndpointPort {
        name: Some(port.name.clone().unwrap_or_default()),
        protocol: port.protocol.clone(),
        app_protocol: port.app_protocol.clone(),
        port: Some(number),
    })
}

/// Kubernetes reads leading zeros in IPv4 as decimal, where the standard library refuses them.
fn parse_ip(text: &str) -> Option<IpAddr> {
    let decimal = || {
        let octets: Vec<u8> = text.split('.').map(|octet| octet.parse().ok()).collect::<Option<_>>()?;
        Some(IpAddr::V4(Ipv4Addr::from(<[u8; 4]>::try_from(octets).ok()?)))
    };
    text.parse().ok().or_else(decimal).map(|ip: IpAddr| ip.to_canonical())
}

fn is_publishable(ip: IpAddr) -> bool {
    let link_local = match ip {
        IpAddr::V4(ip) => ip.is_link_local() || ip.octets()[..3] == [224, 0, 0],
        IpAddr::V6(ip) => ip.is_unicast_link_local() || ip.segments()[0] & 0xff0f == 0xff02,
    };
    !(link_local || ip.is_loopback() || ip.is_unspecified())
}

/// The selector in the annotation, if that is made of plain pairs.
fn annotated_pairs(service: &Service) -> Option<BTreeMap<String, String>> {
    let pairs = service.annotations().get(crate::SELECTOR_ANNOTATION)?.split(',');
    pairs.map(|pair| pair.split_once('=').map(|(key, value)| (key.into(), value.into()))).collect()
}
