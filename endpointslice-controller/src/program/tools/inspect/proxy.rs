//! What kube-proxy makes of a Service and all its slices. A test holds this to the real one.

use std::collections::{BTreeMap, HashSet};

use endpointslice_core::cluster::{Service, ServicePort};
use endpointslice_core::{AddressType, Endpoint, Name, Slice};

/// An address and a port that get traffic.
#[derive(Clone, Copy)]
pub struct Backend<'a> {
    pub endpoint: &'a Endpoint,
    pub slice: &'a Slice,
    pub port: Option<u16>,
}

/// Where one port of one of the Service's cluster IPs leads.
pub struct Route<'a> {
    pub family: AddressType,
    /// `None` for a headless Service, whose clients get its addresses from DNS.
    pub port: Option<&'a ServicePort>,
    pub backends: Vec<Backend<'a>>,
}

/// `slices` are all that carry the Service's name. Neither their manager nor a deletion timestamp matters to a proxy.
pub fn routes<'a>(service: &'a Service, slices: &'a [Slice]) -> Vec<Route<'a>> {
    let mut routes = Vec::new();
    if service.external_name {
        return routes;
    }
    for &family in &service.families {
        let slices = slices.iter().filter(|slice| slice.address_type == family);
        if service.headless {
            let all = slices.flat_map(|slice| backends_of(slice, None));
            let backends = distinct(all.filter(|it| it.endpoint.is_ready()));
            routes.push(Route { family, port: None, backends });
            continue;
        }
        for port in &service.ports {
            let watched = slices.clone().filter(|slice| slice.labels.get(Slice::HEADLESS_LABEL).is_none());
            let numbered = watched.filter_map(|slice| Some((slice, number_of(port, slice)?)));
            let all = numbered.flat_map(|(slice, number)| backends_of(slice, Some(number)));
            let mut backends =
                if service.internal_local { Vec::new() } else { usable(all.clone().collect()) };
            if service.internal_local || service.external_local {
                backends.extend(usable_on_each_node(all));
            }
            let backends = distinct(backends.into_iter());
            routes.push(Route { family, port: Some(port), backends });
        }
    }
    routes
}

/// The ready ones, or if there are none, those that are terminating and still serve.
fn usable(mut backends: Vec<Backend<'_>>) -> Vec<Backend<'_>> {
    if backends.iter().any(|it| it.endpoint.is_ready()) {
        backends.retain(|it| it.endpoint.is_ready());
    } else {
        backends.retain(|it| it.endpoint.conditions().serving && it.endpoint.conditions().terminating);
    }
    backends
}

/// Under a `Local` traffic policy, each Node chooses among its own.
fn usable_on_each_node<'a>(backends: impl Iterator<Item = Backend<'a>>) -> impl Iterator<Item = Backend<'a>> {
    let mut by_node = BTreeMap::<&Name, Vec<Backend<'a>>>::new();
    for backend in backends {
        if let Some(node) = backend.endpoint.node() {
            by_node.entry(node).or_default().push(backend);
        }
    }
    by_node.into_values().flat_map(usable)
}

/// The slice's port that has the Service port's name and protocol.
fn number_of(port: &ServicePort, slice: &Slice) -> Option<u16> {
    let found = slice.ports.iter().find(|it| it.name == port.name && it.protocol == port.protocol)?;
    found.number.filter(|number| *number != 0)
}

fn backends_of(slice: &Slice, port: Option<u16>) -> impl Iterator<Item = Backend<'_>> + Clone {
    slice.endpoints.iter().map(move |endpoint| Backend { endpoint, slice, port })
}

fn distinct<'a>(backends: impl Iterator<Item = Backend<'a>>) -> Vec<Backend<'a>> {
    let mut seen = HashSet::new();
    backends.filter(|it| seen.insert((it.endpoint.address(), it.port))).collect()
}

/// The ready endpoints of each route that has any, without repeats. Nearly always that is one list for each family.
pub fn ready_endpoints(routes: &[Route<'_>]) -> Vec<Vec<Endpoint>> {
    let mut lists: Vec<Vec<Endpoint>> = Vec::new();
    for route in routes {
        let ready: Vec<_> =
            route.backends.iter().map(|it| it.endpoint).filter(|it| it.is_ready()).cloned().collect();
        if !ready.is_empty() && !lists.contains(&ready) {
            lists.push(ready);
        }
    }
    lists
}
