//! What must be published, worked out from scratch by the plainest means.

use std::collections::BTreeMap;
use std::net::IpAddr;

use endpointslice_core::cluster::{Drain, Node, Pod, Selector, Service, TargetPort};
use endpointslice_core::reconciler::Config;
use endpointslice_core::zones::{Demand, MaxOverload, Traffic};
use endpointslice_core::{
    AddressType, Conditions, Endpoint, Labels, Name, Port, Ports, Slice, Target, Zones,
};

use crate::server::Server;

type Meaning = fn(&dyn Fn(&str) -> Option<String>) -> bool;

/// The selectors that generated annotations hold, and what each asks of a Pod's labels.
pub const ANNOTATIONS: [(&str, Meaning); 8] = [
    // These two are too long for the label index to file in full.
    ("app in (b,c,d,e,f)", |label| label("app").is_some_and(|app| app == "b")),
    ("!a,!b,!c,!d,!e,!f,!g,!h,!i,!j,!k,!l,!m,!n,!o,!p,tier=x", |label| {
        label("tier").is_some_and(|tier| tier == "x")
    }),
    ("app=a", |label| label("app").is_some_and(|app| app == "a")),
    ("app in (a,b),!tier", |label| label("app").is_some() && label("tier").is_none()),
    ("tier", |label| label("tier").is_some()),
    ("tier notin (,y)", |label| label("tier").is_none_or(|tier| tier == "x")),
    ("port>8080", |label| label("port").is_some_and(|port| port == "9090")),
    ("app!=b,port=8080", |label| {
        label("app").is_some_and(|app| app == "a") && label("port").is_some_and(|port| port == "8080")
    }),
];

fn has_selector(service: &Service) -> bool {
    !service.selector.is_empty() || service.annotated_selector().is_some_and(|it| it.is_ok())
}

fn matches(selector: &Selector, labels: &Labels) -> bool {
    let (_, meaning) = ANNOTATIONS.iter().find(|(text, _)| *text == selector.to_string()).unwrap();
    meaning(&|key| labels.get(key).map(Name::to_string))
}

fn node_named<'a>(server: &'a Server, name: Option<&Name>) -> Option<&'a Node> {
    server.nodes().find(|node| Some(&node.name) == name)
}

fn selects(service: &Service, labels: &Labels) -> bool {
    match service.annotated_selector() {
        Some(Ok(selector)) if service.selector.is_empty() => matches(selector, labels),
        _ => service.selector.iter().all(|(key, value)| labels.get(key) == Some(value)),
    }
}

/// The number behind the named port of every generated Pod that has one. It is told by the Pod's `port` label.
pub fn named_port(pod: &Pod) -> Option<u16> {
    pod.labels.get("port")?.parse().ok()
}

fn expected(server: &Server, service: &Service, pod: &Pod, family: AddressType) -> Option<(Endpoint, Ports)> {
    let address: IpAddr = if family == AddressType::Ipv4 { pod.ipv4?.into() } else { pod.ipv6?.into() };
    let node = node_named(server, pod.node.as_ref());
    let selected = pod.namespace == service.namespace && selects(service, &pod.labels);
    if !selected || pod.finished || address.is_loopback() || (node.is_none() && !service.publish_not_ready) {
        return None;
    }
    let ready = service.publish_not_ready || (pod.ready && !pod.deleting);
    let mut target = Target::new("Pod", &pod.name);
    (target.namespace, target.uid) = (Some(pod.namespace.clone()), pod.uid.clone());
    let mut endpoint = Endpoint::new(address).with_target(target).with_node(pod.node.as_ref()?);
    endpoint =
        endpoint.with_conditions(Conditions::from_api(Some(ready), Some(pod.ready), Some(pod.deleting)));
    let zone = node.and_then(|node| node.zone.clone());
    endpoint = zone.iter().fold(endpoint, Endpoint::with_zone);
    endpoint = pod
        .hostname
        .iter()
        .filter(|_| pod.subdomain.as_ref() == Some(&service.name))
        .fold(endpoint, Endpoint::with_hostname);
    endpoint = match service
        .traffic_distribution
        .as_deref()
        .filter(|_| ready && !service.follows_zones() && !server.strips_hints)
    {
        Some("PreferClose") => endpoint.with_zone_hints(zone),
        Some("PreferSameNode") => endpoint.with_zone_hints(zone).with_node_hints(&pod.node),
        _ => endpoint,
    };
    let ports = service.ports.iter().filter_map(|port| match port.target {
        TargetPort::Number(number) => Some(Port::new(&port.name, number)),
        TargetPort::Named(_) => named_port(pod).map(|number| Port::new(&port.name, number)),
    });
    Some((endpoint, ports.collect()))
}

/// The endpoints that a Service should have in one family, if no diversion took any.
pub fn wanted(server: &Server, service: &Service, family: AddressType) -> Vec<(Endpoint, Ports)> {
    if !has_selector(service) || service.external_name || !service.families.contains(&family) {
        return Vec::new();
    }
    server.pods().filter_map(|pod| expected(server, service, pod, family)).collect()
}

pub fn has_diversions(server: &Server) -> bool {
    server.nodes().any(|node| node.drain.is_some() || node.unreachable || node.shutting_down)
}

fn is_dead(server: &Server, endpoint: &Endpoint) -> bool {
    node_named(server, endpoint.node()).is_some_and(|node| node.unreachable)
}

fn is_drained(server: &Server, endpoint: &Endpoint) -> bool {
    server.nodes().any(|node| {
        let drains_zone =
            node.drain == Some(Drain::Zone) && node.zone.is_some() && node.zone.as_ref() == endpoint.zone();
        drains_zone || ((node.drain.is_some() || node.shutting_down) && Some(&node.name) == endpoint.node())
    })
}

/// For each family and port name, how many ready endpoints are on live Nodes, and how many of those `remain`.
fn counts(server: &Server, service: &Service, remain: impl Fn(&Endpoint) -> bool) -> Vec<(usize, usize)> {
    let mut counts = BTreeMap::<_, (usize, usize)>::new();
    for (endpoint, ports) in service.families.iter().flat_map(|&family| wanted(server, service, family)) {
        let is_live = endpoint.is_ready() && !is_dead(server, &endpoint);
        let names = ports.iter().map(|port| Some(port.name.clone())).chain(ports.is_empty().then_some(None));
        for name in names.filter(|_| endpoint.conditions().serving) {
            let count = counts.entry((endpoint.address().address_type(), name)).or_default();
            *count = (count.0 + usize::from(is_live), count.1 + usize::from(is_live && remain(&endpoint)));
        }
    }
    counts.into_values().collect()
}

/// Between its two floors a drain depends on the past, so this holds the published endpoints to both, and then puts
/// them back as their Pods are.
fn undo_diversions(
    server: &Server,
    service: &Service,
    published: &mut [(Endpoint, Ports)],
    wanted: &[(Endpoint, Ports)],
) {
    if service.headless || service.publish_not_ready || service.internal_local {
        return;
    }
    let has_room = counts(server, service, |it| !is_drained(server, it))
        .iter()
        .all(|&(all, left)| left > 0 && 2 * left >= all);
    let stored = published.to_vec();
    for (copy, ports) in published {
        let Some((own, _)) =
            wanted.iter().find(|(it, _)| (it.address(), it.target()) == (copy.address(), copy.target()))
        else {
            continue;
        };
        let diverted = if is_dead(server, own) {
            Conditions { ready: false, serving: false, terminating: true }
        } else if own.is_ready() && is_drained(server, own) {
            Conditions::DRAINING
        } else {
            continue;
        };
        assert!(!has_room || copy.conditions() == diverted, "{copy} is not diverted");
        if copy.conditions() == own.conditions() {
            continue;
        }
        assert!(
            copy.conditions() == diverted
                || (is_drained(server, own) && copy.conditions() == Conditions::DRAINING)
        );
        for port in ports.iter().filter(|_| own.is_ready()) {
            let live = |(it, its): &&(Endpoint, Ports)| {
                it.is_ready() && !is_dead(server, it) && its.iter().any(|it| it.name == port.name)
            };
            let (left, all) = (stored.iter().filter(live).count(), wanted.iter().filter(live).count());
            assert!(
                left > 0 && (is_dead(server, own) || 3 * left >= all),
                "without {copy}, {left} of {all} are left"
            );
        }
        *copy = own.clone();
    }
}

fn demand(server: &Server, service: &Service) -> Demand {
    let is_client = |pod: &Pod| {
        let is_selected = service
            .clients()
            .is_some_and(|it| it.namespace == pod.namespace && matches(&it.selector, &pod.labels));
        is_selected && pod.ready && !pod.deleting && !pod.finished
    };
    let clients_on = |node: &Node| {
        server.pods().filter(|pod| is_client(pod) && pod.node.as_ref() == Some(&node.name)).count()
    };
    let zoned = || server.nodes().filter_map(|node| Some((node.zone.as_ref()?, node)));
    let by_clients: Demand = zoned().map(|(zone, node)| (zone, clients_on(node) as u64)).collect();
    let by_cpu = zoned()
        .map(|(zone, node)| (zone, if node.ready && !node.control_plane { node.millicores } else { 0 }));
    if service.clients().is_none() { by_cpu.collect() } else { by_clients }
}

/// Each port keeps the bound, and has hints for every zone unless there is a cause for none.
fn check_bound(server: &Server, service: &Service, bound: MaxOverload, published: &[(Endpoint, Ports)]) {
    let demand = demand(server, service);
    let serving = || published.iter().filter(|(endpoint, ports)| endpoint.is_ready() && !ports.is_empty());
    let is_mixed = serving().any(|(_, ports)| serving().any(|(_, other)| ports.len() != other.len()));
    let needs_hints = demand.shares().count() > 1 && !demand.is_zero() && !is_mixed && !server.strips_hints;
    for port in &service.ports {
        let on_port = serving().filter(|(_, ports)| ports.iter().any(|it| it.name == port.name));
        let endpoints: Vec<Endpoint> = on_port.map(|(endpoint, _)| endpoint.clone()).collect();
        assert!(
            Traffic::expect(&demand, &endpoints).overload <= bound.fraction() + 1e-9,
            "{demand:?} {endpoints:#?}"
        );
        let keeps_own_zone = |it: &Endpoint| {
            it.for_zones().is_empty() || it.zone().is_none_or(|own| it.for_zones().contains(own))
        };
        assert!(!service.internal_local || endpoints.iter().all(keeps_own_zone), "{endpoints:#?}");
        assert!(!demand.is_zero() || endpoints.iter().all(|it| it.for_zones().is_empty()));
        if needs_hints && !endpoints.is_empty() {
            assert!(endpoints.iter().all(|it| !it.for_zones().is_empty()), "{demand:?} {endpoints:#?}");
            assert!(
                demand.shares().all(|(zone, _)| endpoints.iter().any(|it| it.for_zones().contains(zone)))
            );
        }
    }
}

/// Panics unless every Service's slices are exactly right.
pub fn check(server: &Server, config: &Config) {
    for service in server.services().filter(|it| it.is_annotated() && !has_selector(it) && !it.external_name)
    {
        check_frozen(server, config, service);
    }
    for service in server.services().filter(|service| {
        has_selector(service)
            || service.external_name
            || (config.delete_orphaned && service.annotated_selector().is_none())
    }) {
        let mut labels = vec![
            (Name::from(Slice::SERVICE_NAME_LABEL), service.name.clone()),
            (Slice::MANAGED_BY_LABEL.into(), config.managed_by.clone()),
        ];
        let is_its = |slice: &&Slice| {
            slice.namespace == service.namespace
                && !slice.deleting
                && labels.iter().all(|(key, value)| slice.labels.get(key) == Some(value))
        };
        let slices: Vec<&Slice> = server.slices().filter(is_its).collect();
        let families =
            if !has_selector(service) || service.external_name { &[][..] } else { &service.families };
        labels.extend(service.labels.iter().map(|(key, value)| (key.clone(), value.clone())));
        for slice in &slices {
            assert!(
                families.contains(&slice.address_type) && slice.endpoints.len() <= config.max_endpoints,
                "{slice:?}"
            );
            assert!(slice.owners.iter().any(|owner| Some(&owner.uid) == service.uid.as_ref()), "{slice:?}");
            assert_eq!(slice.labels, labels.iter().cloned().collect());
        }
        for &family in families {
            check_family(
                server,
                service,
                family,
                slices.iter().copied().filter(|slice| slice.address_type == family).collect(),
            );
        }
    }
}

/// No endpoint is ready whose Pod has failed or gone.
fn check_frozen(server: &Server, config: &Config, service: &Service) {
    let labels = [(Slice::SERVICE_NAME_LABEL, &service.name), (Slice::MANAGED_BY_LABEL, &config.managed_by)];
    let is_its = |slice: &&Slice| {
        slice.namespace == service.namespace
            && !slice.deleting
            && labels.iter().all(|(key, value)| slice.labels.get(key) == Some(value))
    };
    let ready = server.slices().filter(is_its).flat_map(|slice| &slice.endpoints).filter(|it| it.is_ready());
    for target in ready.filter_map(Endpoint::target) {
        let pod = server.pods().find(|pod| (&pod.namespace, &pod.name) == (&service.namespace, &target.name));
        assert!(
            pod.is_some_and(|pod| !pod.finished && (pod.ready || service.publish_not_ready)),
            "{target:?}"
        );
    }
}

fn check_family(server: &Server, service: &Service, family: AddressType, slices: Vec<&Slice>) {
    let wanted = wanted(server, service, family);
    let empty: Vec<usize> =
        slices.iter().filter(|slice| slice.endpoints.is_empty()).map(|slice| slice.ports.len()).collect();
    assert_eq!(empty, vec![0; usize::from(wanted.is_empty())], "placeholders of {}", service.name);
    let mut published: Vec<_> = slices
        .iter()
        .flat_map(|slice| slice.endpoints.iter().map(|endpoint| (endpoint.clone(), slice.ports.clone())))
        .collect();
    let stored = published.clone();
    undo_diversions(server, service, &mut published, &wanted);
    if let Some(bound) = service.max_zone_overload() {
        check_bound(server, service, bound, &stored);
        for (endpoint, _) in published.iter_mut().filter(|(endpoint, _)| endpoint.is_ready()) {
            *endpoint = endpoint.clone().without_hints().with_node_hints(endpoint.for_nodes());
        }
    } else if service.auto_topology {
        let quotas = Zones::from_iter(server.nodes()).quotas(stored.iter().map(|(endpoint, _)| endpoint));
        for ((endpoint, _), _) in
            published.iter_mut().zip(&stored).filter(|(own, copy)| own.0.conditions() == copy.0.conditions())
        {
            let is_hinted = quotas.is_ok() && endpoint.is_ready() && !server.strips_hints;
            assert_eq!(endpoint.for_zones().len(), usize::from(is_hinted), "{endpoint:?}");
            let is_fit = |zone: &Name| {
                Some(zone) == endpoint.zone() || quotas.iter().flatten().any(|quota| quota.zone == *zone)
            };
            assert!(endpoint.for_zones().iter().all(is_fit), "{endpoint:?}");
            *endpoint = endpoint.clone().without_hints().with_node_hints(endpoint.for_nodes());
        }
    }
    assert!(
        published.len() == wanted.len() && wanted.iter().all(|one| published.contains(one)),
        "{published:#?} should be {wanted:#?}"
    );
}
