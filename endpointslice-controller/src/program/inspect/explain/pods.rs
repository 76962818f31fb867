//! Why each Pod that a Service selects gets traffic or not.

use std::collections::BTreeMap;

use endpointslice_core::Endpoint;
use endpointslice_core::cluster::{Pod, Service, TargetPort, Unpublished};

use super::cause::{Cause, PodNote, Reason};
use crate::program::inspect::source::Snapshot;
use crate::program::inspect::source::details::PodDetails;

type Finding = (Reason, String);

/// A Pod that the Service selects.
pub struct Selected<'a> {
    pub pod: &'a Pod,
    /// Those that should be published.
    pub endpoints: Vec<Endpoint>,
    /// It would get traffic and could answer, were the slices up to date.
    pub is_serving: bool,
    findings: Vec<Finding>,
}

pub fn selected<'a>(snapshot: &'a Snapshot, service: &Service) -> Vec<Selected<'a>> {
    let pods = snapshot.pods_in(&service.namespace).iter();
    pods.filter(|pod| service.selects_pods() && service.matches(&pod.labels))
        .map(|pod| examine(snapshot, service, pod))
        .collect()
}

fn examine<'a>(snapshot: &Snapshot, service: &Service, pod: &'a Pod) -> Selected<'a> {
    let unknown = PodDetails::default();
    let details = snapshot.pod_details.get(&(pod.namespace.clone(), pod.name.clone())).unwrap_or(&unknown);
    let node = pod.node.as_ref().and_then(|name| snapshot.nodes.get(name));
    let mut findings = readiness(pod, details);
    let mut endpoints = Vec::new();
    let is_starting = details.phase == "Pending" && pod.ipv4.is_none() && pod.ipv6.is_none();
    for &family in &service.families {
        match pod.endpoint(service, node, family) {
            Ok((endpoint, _)) => endpoints.push(endpoint),
            Err(_) if pod.finished || pod.deleting || is_starting => {}
            Err(Unpublished::Refused(why)) => findings.push((Reason::AddressRefused, why.to_string())),
            Err(why @ Unpublished::NoAddress(_)) => findings.push((Reason::NoAddress, why.to_string())),
            Err(why) => findings.push((Reason::NodeMissing, why.to_string())),
        }
    }
    findings.dedup();
    let is_ready = endpoints.iter().any(Endpoint::is_ready);
    let dead_node = node.filter(|node| is_ready && !node.ready && !snapshot.nodes_unknown);
    findings.extend(dead_node.map(|node| (Reason::NodeNotReady, format!("on Node {}", node.name))));
    if !pod.finished && !pod.deleting {
        findings.extend(ports(pod, details, service));
    }
    let has_port = service.ports.is_empty() || service.ports.iter().any(|port| pod.port(port).is_some());
    Selected { pod, endpoints, is_serving: is_ready && has_port && dead_node.is_none(), findings }
}

fn readiness(pod: &Pod, details: &PodDetails) -> Vec<Finding> {
    let containers = (!details.unready_containers.is_empty())
        .then(|| format!("container {}", details.unready_containers.join(", ")));
    let gates =
        (!details.closed_gates.is_empty()).then(|| format!("gate {}", details.closed_gates.join(", ")));
    let finding = match (containers, gates) {
        _ if pod.finished => (Reason::PodFinished, format!("phase {}", details.phase)),
        _ if pod.deleting => (Reason::PodTerminating, "it is terminating".into()),
        _ if pod.ready => return Vec::new(),
        (containers, _) if details.phase == "Pending" => {
            let why = details
                .unscheduled
                .clone()
                .or(containers)
                .or_else(|| pod.node.is_none().then(|| "it is on no Node yet".into()));
            (
                Reason::PodPending,
                why.map_or_else(|| "phase Pending".into(), |why| format!("phase Pending: {why}")),
            )
        }
        // A gate's controller may wait for the containers, so they come first.
        (Some(containers), _) => (Reason::ContainerNotReady, containers),
        (None, Some(gates)) => (Reason::ReadinessGate, gates),
        (None, None) => (Reason::PodNotReady, "it is not Ready".into()),
    };
    vec![finding]
}

fn ports<'a>(
    pod: &'a Pod,
    details: &'a PodDetails,
    service: &'a Service,
) -> impl Iterator<Item = Finding> + 'a {
    service.ports.iter().filter_map(|port| match port.target {
        TargetPort::Named(ref name) if pod.port(port).is_none() => Some((
            Reason::NamedPortMissing,
            format!("it has no {} port named {name:?}", port.protocol.as_str()),
        )),
        TargetPort::Number(number)
            if !details.ports.is_empty() && !details.ports.contains(&(number.into(), port.protocol)) =>
        {
            let declared: Vec<_> = details
                .ports
                .iter()
                .map(|(number, protocol)| format!("{number}/{}", protocol.as_str()))
                .collect();
            let detail = format!(
                "it declares {}, and not the targetPort {number}/{}",
                declared.join(", "),
                port.protocol.as_str()
            );
            Some((Reason::TargetPortUndeclared, detail))
        }
        _ => None,
    })
}

/// One cause for each reason, with its Pods.
pub fn causes(service: &Service, selected: &[Selected<'_>]) -> Vec<Cause> {
    let mut by_reason = BTreeMap::<Reason, Vec<PodNote>>::new();
    for Selected { pod, findings, .. } in selected {
        for (reason, detail) in findings {
            by_reason.entry(*reason).or_default().push(PodNote::new(&pod.name, detail));
        }
    }
    let any_serving = selected.iter().any(|it| it.is_serving);
    by_reason
        .into_iter()
        .filter_map(|(reason, pods)| cause(reason, service, any_serving).about(pods))
        .collect()
}

fn cause(reason: Reason, service: &Service, any_serving: bool) -> Cause {
    let (message, advice) = match reason {
        Reason::PodPending => ("Pods have not started.", "`kubectl describe pod` shows what they wait for."),
        Reason::ContainerNotReady => {
            ("Containers are not ready.", "Read their logs, and check their readiness probes.")
        }
        Reason::ReadinessGate => (
            "Readiness gates hold Pods back.",
            "Look at the controller that sets this condition, often a load balancer's.",
        ),
        Reason::NodeNotReady => (
            "Pods are published as ready on Nodes that are NotReady, so their traffic may go unanswered.",
            "Repair or drain the Nodes. If this lasts, look at kube-controller-manager's node lifecycle controller.",
        ),
        Reason::NodeMissing => {
            ("Pods are not published, for lack of their Node.", "Delete them, so that they are made anew.")
        }
        Reason::NoAddress => (
            "Pods are not published in one of the Service's families.",
            "Check the Pods' network, or the Service's ipFamilies.",
        ),
        Reason::AddressRefused => {
            ("The API server would refuse these Pods' addresses.", "Check the Pods' network.")
        }
        Reason::NamedPortMissing => (
            "Pods lack a named target port, and get no traffic for it.",
            "Give the container's port that name, or correct targetPort.",
        ),
        Reason::TargetPortUndeclared => (
            "No container declares the target port.",
            "Check that they listen on it. Declaring ports is optional, so this may be as intended.",
        ),
        Reason::PodTerminating => ("Pods are terminating.", "Nothing, if others replace them."),
        Reason::PodFinished => {
            ("Pods have finished, and are not published.", "Nothing, if others replace them.")
        }
        _ => ("Pods are not Ready.", "`kubectl describe pod` shows their conditions."),
    };
    let is_hint = match reason {
        Reason::TargetPortUndeclared => true,
        Reason::PodTerminating | Reason::PodFinished => any_serving,
        // It has asked for unready Pods.
        Reason::ContainerNotReady | Reason::ReadinessGate | Reason::PodNotReady => service.publish_not_ready,
        _ => false,
    };
    if is_hint { Cause::hint(reason, message, advice) } else { Cause::problem(reason, message, advice) }
}
