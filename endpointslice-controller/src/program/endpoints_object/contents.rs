//! What the Endpoints controller would write for a Service, derived from the endpoints of its slices.

use std::collections::{BTreeMap, BTreeSet};

use endpointslice_core::cluster::Service;
use endpointslice_core::{Endpoint, Port, Ports, Slice};
use k8s_openapi::api::core::v1::{EndpointAddress, EndpointPort, EndpointSubset, ObjectReference};

const MOST_ADDRESSES: usize = 1000;

#[derive(Default)]
pub struct Contents {
    pub labels: BTreeMap<String, String>,
    pub subsets: Vec<EndpointSubset>,
    pub is_truncated: bool,
}

/// Ports that the same addresses have.
struct Subset<'a> {
    ports: Vec<&'a Port>,
    ready: Vec<&'a Endpoint>,
    not_ready: Vec<&'a Endpoint>,
}

impl Contents {
    pub fn new<'a>(
        service: &Service,
        endpoints: impl Iterator<Item = (&'a Endpoint, &'a Ports)>,
        is_drained: impl Fn(&Endpoint) -> bool,
    ) -> Self {
        // The object has no word for a Pod that is terminating. A drained one is listed as unready, so that it is still scraped.
        let endpoints = endpoints.filter(|(endpoint, _)| {
            service.publish_not_ready || !endpoint.conditions().terminating || is_drained(endpoint)
        });
        let mut labels: BTreeMap<String, String> =
            service.labels.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
        labels.remove(Slice::HEADLESS_LABEL);
        if service.headless {
            labels.insert(Slice::HEADLESS_LABEL.into(), String::new());
        }
        let mut subsets = subsets(service, endpoints);
        let is_truncated = truncate(&mut subsets);
        subsets.retain(|subset| !subset.ready.is_empty() || !subset.not_ready.is_empty());
        Self { labels, subsets: subsets.iter().map(to_api).collect(), is_truncated }
    }

    /// Whether every address that is ready in `stored` is so here.
    pub fn has_ready(&self, stored: &[EndpointSubset]) -> bool {
        ready_addresses(stored).is_subset(&ready_addresses(&self.subsets))
    }
}

fn ready_addresses(subsets: &[EndpointSubset]) -> BTreeSet<&str> {
    subsets.iter().flat_map(|subset| subset.addresses.iter().flatten()).map(|it| it.ip.as_str()).collect()
}

fn subsets<'a>(
    service: &Service,
    endpoints: impl Iterator<Item = (&'a Endpoint, &'a Ports)>,
) -> Vec<Subset<'a>> {
    let mut by_port_set = BTreeMap::<&Ports, Vec<&Endpoint>>::new();
    for (endpoint, ports) in endpoints {
        if service.families.first() == Some(&endpoint.address().address_type()) {
            by_port_set.entry(ports).or_default().push(endpoint);
        }
    }
    let groups: Vec<(&Ports, Vec<&Endpoint>)> = by_port_set.into_iter().collect();
    let mut groups_by_port = BTreeMap::<&Port, Vec<usize>>::new();
    for (number, (ports, _)) in groups.iter().enumerate() {
        for port in ports.iter() {
            groups_by_port.entry(port).or_default().push(number);
        }
    }
    let mut ports_by_groups = BTreeMap::<Vec<usize>, Vec<&Port>>::new();
    for (port, numbers) in groups_by_port {
        ports_by_groups.entry(numbers).or_default().push(port);
    }
    if service.headless && service.ports.is_empty() {
        ports_by_groups.insert((0..groups.len()).collect(), Vec::new());
    }
    let mut subsets = Vec::new();
    for (numbers, ports) in ports_by_groups {
        let mut members: Vec<&Endpoint> =
            numbers.iter().flat_map(|&number| &groups[number].1).copied().collect();
        // As text, since upstream's order decides who is cut.
        members.sort_by_cached_key(|it| (it.address().to_string(), uid(it)));
        let (ready, not_ready) = members.into_iter().partition(|endpoint| endpoint.is_ready());
        subsets.push(Subset { ports, ready, not_ready });
    }
    subsets
}

/// Cuts the unready addresses first, and each subset in proportion. Returns whether there were too many.
fn truncate(subsets: &mut [Subset<'_>]) -> bool {
    let ready: usize = subsets.iter().map(|subset| subset.ready.len()).sum();
    let not_ready: usize = subsets.iter().map(|subset| subset.not_ready.len()).sum();
    if ready + not_ready <= MOST_ADDRESSES {
        return false;
    }
    if ready > MOST_ADDRESSES {
        share_out(MOST_ADDRESSES, ready, subsets.iter_mut().map(|subset| &mut subset.ready));
    }
    let room = MOST_ADDRESSES.saturating_sub(ready);
    share_out(room, not_ready, subsets.iter_mut().map(|subset| &mut subset.not_ready));
    true
}

fn share_out<'a, T: 'a>(room: usize, total: usize, lists: impl Iterator<Item = &'a mut Vec<T>>) {
    let mut left = room;
    for list in lists {
        // In floating point and in this order, so that it rounds as in kube-controller-manager.
        let share = (list.len() as f64 / total as f64 * room as f64).ceil() as usize;
        list.truncate(share.min(left));
        left -= list.len();
    }
}

fn uid(endpoint: &Endpoint) -> Option<String> {
    Some(endpoint.target()?.uid.as_ref()?.to_string())
}

fn to_api(subset: &Subset<'_>) -> EndpointSubset {
    let port = |port: &&Port| EndpointPort {
        name: Some(port.name.to_string()).filter(|name| !name.is_empty()),
        port: port.number.unwrap_or_default().into(),
        protocol: Some(port.protocol.as_str().into()),
        app_protocol: port.app_protocol.as_ref().map(ToString::to_string),
    };
    EndpointSubset {
        addresses: Some(subset.ready.iter().copied().map(address).collect()),
        not_ready_addresses: Some(subset.not_ready.iter().copied().map(address).collect()),
        ports: Some(subset.ports.iter().map(port).collect()),
    }
}

fn address(endpoint: &Endpoint) -> EndpointAddress {
    EndpointAddress {
        ip: endpoint.address().to_string(),
        hostname: endpoint.hostname().map(ToString::to_string),
        node_name: endpoint.node().map(ToString::to_string),
        target_ref: endpoint.target().map(|target| ObjectReference {
            kind: Some(target.kind.to_string()),
            namespace: target.namespace.as_ref().map(ToString::to_string),
            name: Some(target.name.to_string()),
            uid: uid(endpoint),
            ..ObjectReference::default()
        }),
    }
}
