//! What is wrong between a Service's clients and its endpoints.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::net::IpAddr;

use endpointslice_core::cluster::{Pod, TargetPort};
use endpointslice_core::reconciler::Config;
use endpointslice_core::{Address, Name, Slice};

use super::case::{Case, addresses};
use super::cause::{Cause, Reason};
use crate::program::formats::endpoints_object::is_mirror;
use crate::program::tools::terminal::{count, some_of};

const PROXY_NAME_LABEL: &str = "service.kubernetes.io/service-proxy-name";

pub fn is_managed(slice: &Slice, config: &Config) -> bool {
    slice.labels.get(Slice::MANAGED_BY_LABEL) == Some(&config.managed_by)
}

pub fn manager(slice: &Slice) -> &str {
    slice.labels.get(Slice::MANAGED_BY_LABEL).map_or("nobody", |manager| manager)
}

pub fn causes(case: &Case<'_>, config: &Config) -> Vec<Cause> {
    let single = [
        external_name(case),
        load_balancer(case),
        other_proxy(case),
        headless_ports(case),
        local_policy(case),
    ];
    single.into_iter().flatten().chain(unmatched_ports(case)).chain(stray_endpoints(case, config)).collect()
}

pub fn external_name(case: &Case<'_>) -> Option<Cause> {
    let name = &case.details()?.external_name;
    (case.service.external_name && name.trim_end_matches('.').parse::<IpAddr>().is_ok()).then(|| {
        Cause::problem(
            Reason::ExternalNameIsAddress,
            format!("Its externalName {name} is an IP address. DNS gives that out as a name, which does not resolve."),
            "Use a Service without a selector, and an EndpointSlice with that address.",
        )
    })
}

fn load_balancer(case: &Case<'_>) -> Option<Cause> {
    let service = case.service;
    if !case.details()?.lacks_load_balancer {
        return None;
    }
    let is_about_it = |reason: &str| {
        !["Endpoint", "Topology", "Selector", "Zone", "Drain", "Steered", "TrafficDistribution"]
            .iter()
            .any(|word| reason.contains(word))
    };
    let warnings = &case.snapshot.details.warnings;
    let event = warnings.latest(["Service", &service.namespace, &service.name], service.uid.as_ref(), |it| {
        is_about_it(&it.reason)
    });
    let (why, advice) = match event {
        Some(event) => {
            (format!(" {}: {}", event.reason, event.message), "Remove the cause that the event names.")
        }
        None => (
            String::new(),
            "Unless it is new, check that the cluster has a controller for load balancers of its class.",
        ),
    };
    Some(Cause::problem(
        Reason::NoLoadBalancerAddress,
        format!("Its load balancer has no address.{why}"),
        advice,
    ))
}

fn other_proxy(case: &Case<'_>) -> Option<Cause> {
    let name = case.service.labels.get(PROXY_NAME_LABEL)?;
    let message = format!("It has the label {PROXY_NAME_LABEL}={name}, so kube-proxy ignores it.");
    Some(Cause::hint(Reason::OtherProxy, message, "Remove the label, unless another proxy serves it."))
}

fn headless_ports(case: &Case<'_>) -> Option<Cause> {
    if !case.service.headless {
        return None;
    }
    let mut pairs = Vec::new();
    for (port, &number) in case.service.ports.iter().zip(&case.details()?.ports) {
        let target = match port.target {
            TargetPort::Number(target) => Some(target),
            TargetPort::Named(_) => case.pods.iter().find_map(|pod| pod.port(port)?.number),
        };
        pairs.extend(
            target.filter(|target| *target != number).map(|target| format!("port {number} to {target}")),
        );
    }
    (!pairs.is_empty()).then(|| {
        let message = format!(
            "It is headless, so nothing maps {}. Clients reach the Pods' own addresses.",
            pairs.join(" or ")
        );
        Cause::hint(
            Reason::HeadlessPortUnmapped,
            message,
            "Have clients use the target port, or give the Service a cluster IP.",
        )
    })
}

/// Under a selector, the Pods have causes of their own for this.
fn unmatched_ports(case: &Case<'_>) -> Vec<Cause> {
    let in_use = case.slices.iter().filter(|slice| slice.endpoints.iter().any(|it| it.is_ready()));
    let offers: BTreeSet<String> =
        in_use.map(|slice| format!("{} ({})", slice.ports, slice.address_type)).collect();
    if offers.is_empty()
        || case.service.selects_pods()
        || (case.service.internal_local && lacks_node_names(case))
        || (case.service.headless && case.backends().next().is_some())
    {
        return Vec::new();
    }
    let offers = some_of(&Vec::from_iter(offers));
    let mut causes = Vec::new();
    for route in case.routes.iter().filter(|route| route.backends.is_empty()) {
        let port =
            route.port.map(|port| format!(" for the {} port named {:?}", port.protocol.as_str(), port.name));
        causes.push(Cause::problem(
            Reason::PortUnmatched,
            format!("There is no {} endpoint{}. Its slices have ready ones for {offers}.", route.family, port.unwrap_or_default()),
            "Give the slices' ports the names and protocols of the Service's, in its address family. A slice with the label service.kubernetes.io/headless does not count.",
        ));
    }
    causes
}

/// The slices that no controller will put right, if they send traffic where it should not go.
fn stray_endpoints(case: &Case<'_>, config: &Config) -> Vec<Cause> {
    let selects = case.service.selects_pods();
    let is_kept = |slice: &Slice| selects && is_managed(slice, config) && !slice.deleting;
    let answering = || case.pods.iter().filter(|pod| case.can_answer(pod));
    let healthy: HashSet<Address> = answering().flat_map(|pod| addresses(pod)).collect();
    let mut causes = Vec::new();
    let mut strays = BTreeMap::<&Name, BTreeSet<String>>::new();
    for route in case.routes.iter().filter(|route| route.backends.iter().any(|it| !is_kept(it.slice))) {
        let port_of = |pod: &Pod| pod.port(route.port?)?.number;
        let expected: HashSet<(Address, Option<u16>)> =
            answering().flat_map(|pod| addresses(pod).zip(std::iter::repeat(port_of(pod)))).collect();
        for &backend in route.backends.iter().filter(|backend| !is_kept(backend.slice)) {
            let address = backend.endpoint.address();
            let is_unexpected =
                selects && case.knows_pods() && !expected.contains(&(address.clone(), backend.port));
            let stray = match backend.port {
                _ if !case.is_dead(backend) && !is_unexpected => continue,
                Some(port) if healthy.contains(address) => format!("port {port} of {}", backend.endpoint),
                _ => backend.endpoint.to_string(),
            };
            strays.entry(&backend.slice.name).or_default().insert(stray);
        }
    }
    for slice in case.slices.iter().filter(|slice| !is_kept(slice)) {
        let (reason, origin, advice) = if slice.deleting {
            let origin = format!("is being deleted, held by the finalizer {}", slice.finalizers.join(", "));
            (Reason::DeadEndpoints, origin, "Remove the finalizer. Proxies use a slice until it is gone.")
        } else if !selects {
            (
                Reason::DeadEndpoints,
                format!("is managed by {}", manager(slice)),
                "Correct the slice, or look at its manager.",
            )
        } else if is_mirror(slice) {
            let advice =
                "The controller ends that if kube-controller-manager wrote the object. Otherwise delete it.";
            (Reason::ForeignEndpoints, "mirrors a leftover Endpoints object".into(), advice)
        } else {
            let advice =
                "Delete it, if it is left over, as from a restored backup. If not, look at its manager.";
            (Reason::ForeignEndpoints, format!("is managed by {}", manager(slice)), advice)
        };
        // Of one that no route uses, only a selector can say that it does not belong.
        let is_unrouted = selects && slice.ports.is_empty() && !case.service.headless;
        let unrouted = slice
            .endpoints
            .iter()
            .filter(|it| is_unrouted && it.is_ready() && !healthy.contains(it.address()));
        let unrouted = Vec::from_iter(unrouted.map(ToString::to_string));
        if let Some(strays) = strays.remove(&slice.name) {
            let whose = if selects {
                "that no healthy selected Pod serves"
            } else {
                "of Pods or Nodes that are gone or cannot answer"
            };
            let message = format!(
                "Slice {} {origin}, and sends traffic to addresses {whose}: {}.",
                slice.name,
                some_of(&Vec::from_iter(strays))
            );
            causes.push(Cause::problem(reason, message, advice));
        } else if !unrouted.is_empty() {
            let message =
                format!("Slice {} {origin}, and lists {} with no port.", slice.name, some_of(&unrouted));
            causes.push(Cause::hint(reason, message, advice));
        } else if selects && (is_mirror(slice) || slice.deleting) && !slice.endpoints.is_empty() {
            // Nothing updates it, so it will go wrong.
            causes.push(Cause::hint(reason, format!("Slice {} {origin}.", slice.name), advice));
        }
    }
    causes
}

/// Whether no Node has an endpoint of its own, though some are ready.
fn lacks_node_names(case: &Case<'_>) -> bool {
    let mut ready =
        case.slices.iter().flat_map(|slice| &slice.endpoints).filter(|it| it.is_ready()).peekable();
    ready.peek().is_some() && ready.all(|it| it.node().is_none())
}

fn local_policy(case: &Case<'_>) -> Option<Cause> {
    let Case { snapshot, service, .. } = case;
    let (fields, advice) = match (service.internal_local, service.external_local) {
        _ if service.external_name || service.headless => return None,
        (false, false) => return None,
        (false, true) => {
            ("externalTrafficPolicy is", "Nothing, if the load balancer's health checks keep to those Nodes.")
        }
        (true, external) => (
            if external {
                "internalTrafficPolicy and externalTrafficPolicy are"
            } else {
                "internalTrafficPolicy is"
            },
            "Run a Pod on each Node that has clients, as with a DaemonSet, or set the policy to Cluster.",
        ),
    };
    if lacks_node_names(case) {
        let message =
            format!("{fields} Local, and no endpoint names its Node, so every Node drops that traffic.");
        let advice = "Give each endpoint a nodeName, or set the policy to Cluster.";
        return Some(Cause::problem(Reason::LocalTrafficPolicy, message, advice));
    }
    let hosts: BTreeSet<&Name> =
        case.backends().filter(|it| !case.is_dead(*it)).filter_map(|it| it.endpoint.node()).collect();
    let nodes = if snapshot.nodes_unknown {
        count(hosts.len(), "Node")
    } else {
        format!("{} of {}", hosts.len(), count(snapshot.nodes.len(), "Node"))
    };
    let rest = if snapshot.nodes_unknown || hosts.len() < snapshot.nodes.len() {
        " On any other it is dropped."
    } else {
        ""
    };
    let message = format!("{fields} Local, and traffic has somewhere to go on {nodes}.{rest}");
    Some(Cause::hint(Reason::LocalTrafficPolicy, message, if rest.is_empty() { "Nothing." } else { advice }))
}
