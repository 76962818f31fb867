//! What kube-proxy makes of a Service and all its slices. A test holds this to the real one.

use std::collections::HashSet;

use endpointslice_core::cluster::{Service, ServicePort};
use endpointslice_core::{AddressType, Endpoint, Slice};

/// kube-proxy does not watch the slices that have this.
const HEADLESS_LABEL: &str = "service.kubernetes.io/headless";

/// An address and a port that get traffic.
#[derive(Clone, Copy)]
pub struct Backend<'a> {
    pub endpoint: &'a Endpoint,
    pub slice: &'a Slice,
    port: Option<u16>,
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
            let watched = slices.clone().filter(|slice| slice.labels.get(HEADLESS_LABEL).is_none());
            let numbered = watched.filter_map(|slice| Some((slice, number_of(port, slice)?)));
            let all = numbered.flat_map(|(slice, number)| backends_of(slice, Some(number)));
            let mut backends = distinct(all.clone().filter(|it| it.endpoint.is_ready()));
            if backends.is_empty() {
                backends = distinct(all.filter(|it| is_last_resort(it.endpoint)));
            }
            routes.push(Route { family, port: Some(port), backends });
        }
    }
    routes
}

fn is_last_resort(endpoint: &Endpoint) -> bool {
    endpoint.conditions().serving && endpoint.conditions().terminating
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

/// The endpoints of the route that has the most. All of a Service's routes nearly always have the same.
pub fn main_endpoints(routes: &[Route<'_>]) -> Vec<Endpoint> {
    let main = routes.iter().rev().max_by_key(|route| route.backends.len());
    main.into_iter().flat_map(|route| &route.backends).map(|it| it.endpoint.clone()).collect()
}
