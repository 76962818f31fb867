//! Why each Pod that a Service selects gets traffic or not.

use std::collections::BTreeMap;

use endpointslice_core::cluster::{Place, Pod, ServicePort, TargetPort, Unpublished};
use endpointslice_core::reconciler::{Diverted, Reach};

use super::case::Case;
use super::cause::{Cause, PodNote, Reason};
use super::shared::Outages;
use crate::program::tools::source::details::PodDetails;

type Finding = (Reason, String);

fn examine(case: &Case<'_>, pod: &Pod, offered: &[bool]) -> Vec<Finding> {
    let Case { snapshot, service, .. } = case;
    let unknown = PodDetails::default();
    let details = case.details_of(pod).unwrap_or(&unknown);
    let node = snapshot.node_of(pod);
    let mut findings = readiness(pod, details);
    if let [(reason, detail)] = &mut findings[..]
        && *reason != Reason::PodTerminating
    {
        let event =
            snapshot.details.warnings.latest(["Pod", &pod.namespace, &pod.name], pod.uid.as_ref(), |_| true);
        let event = event
            .map(|it| format!("{}: {}", it.reason, it.message))
            .filter(|_| details.unscheduled.is_none());
        detail.extend(details.stated.clone().or(event).map(|cause| format!(". {cause}")));
    }

    let mut is_ready = false;
    let is_starting = details.phase == "Pending" && pod.ipv4.is_none() && pod.ipv6.is_none();
    for &family in &service.families {
        match pod.endpoint(service, node, family) {
            Ok((endpoint, _)) => is_ready |= endpoint.is_ready(),
            Err(_) if pod.finished || pod.deleting || is_starting => {}
            Err(Unpublished::Refused(why)) => findings.push((Reason::AddressRefused, why.to_string())),
            Err(why @ Unpublished::NoAddress(_)) => findings.push((Reason::NoAddress, why.to_string())),
            Err(why) => findings.push((Reason::NodeMissing, why.to_string())),
        }
    }
    findings.dedup();
    let dead_node = node.filter(|node| is_ready && !node.ready && !snapshot.nodes_unknown);
    // One that a diversion has withdrawn has a cause of its own.
    let is_withdrawn = |it: &Diverted| {
        it.diversion.reason.withdraws()
            && matches!(it.reach, Reach::Moved | Reach::Moving)
            && it.pods.binary_search(&pod.name).is_ok()
    };
    findings.extend(
        dead_node
            .filter(|_| !case.diversions.iter().any(is_withdrawn))
            .map(|node| (Reason::NodeNotReady, format!("on Node {}", node.name))),
    );
    if !pod.finished && !pod.deleting {
        findings.extend(ports(case, pod, offered));
    }
    findings
}

fn readiness(pod: &Pod, details: &PodDetails) -> Vec<Finding> {
    let containers = (!details.unready_containers.is_empty())
        .then(|| format!("container {}", details.unready_containers.join(", ")));
    let gates =
        (!details.closed_gates.is_empty()).then(|| format!("gate {}", details.closed_gates.join(", ")));
    let finding = match (containers, gates) {
        _ if pod.finished => (Reason::PodFinished, format!("phase {}", details.phase)),
        _ if pod.deleting && pod.ready => {
            (Reason::PodTerminating, "it is terminating, and gets traffic only while no Pod is ready".into())
        }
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

/// Whether a Pod has the port. For a number, a Pod that declares no ports may have any.
fn offers(case: &Case<'_>, pod: &Pod, port: &ServicePort) -> bool {
    match port.target {
        TargetPort::Named(_) => pod.port(port).is_some(),
        TargetPort::Number(number) => case
            .details_of(pod)
            .is_none_or(|it| it.ports.is_empty() || it.ports.contains(&(number.into(), port.protocol))),
    }
}

/// `offered` says for each of the Service's ports whether any Pod has it.
fn ports(case: &Case<'_>, pod: &Pod, offered: &[bool]) -> Vec<Finding> {
    let ports = &case.service.ports;
    // Several applications may share a Service, each with ports of its own.
    let has_its_own = || ports.iter().any(|port| offers(case, pod, port));
    let lacking = ports
        .iter()
        .zip(offered)
        .filter(|&(port, &is_offered)| !(offers(case, pod, port) || (is_offered && has_its_own())));
    let finding = |(port, _): (&ServicePort, _)| {
        let protocol = port.protocol.as_str();
        match &port.target {
            TargetPort::Named(name) => {
                let detail = match pod.named_ports().iter().find(|own| own.name == *name) {
                    Some(own) => format!(
                        "its port {name:?} is {}, and the Service's is {protocol}",
                        own.protocol.as_str()
                    ),
                    None if pod.named_ports().is_empty() => {
                        format!("it has no {protocol} port named {name:?}, nor any named port")
                    }
                    None => format!("it has no {protocol} port named {name:?}, only {}", pod.named_ports()),
                };
                (Reason::NamedPortMissing, detail)
            }
            TargetPort::Number(number) => {
                let declared = case.details_of(pod).into_iter().flat_map(|it| &it.ports);
                let declared = Vec::from_iter(
                    declared.map(|(number, protocol)| format!("{number}/{}", protocol.as_str())),
                );
                (
                    Reason::TargetPortUndeclared,
                    format!(
                        "it declares {}, and not the targetPort {number}/{protocol}",
                        declared.join(", ")
                    ),
                )
            }
        }
    };
    lacking.map(finding).collect()
}

/// One cause for each reason, with its Pods. `any_serving` if a Pod that is not terminating gets traffic.
pub fn causes(case: &Case<'_>, outages: &Outages, any_serving: bool) -> Vec<Cause> {
    let is_offered =
        |port: &ServicePort| case.pods.iter().any(|pod| !pod.finished && offers(case, pod, port));
    let offered = Vec::from_iter(case.service.ports.iter().map(is_offered));
    let mut by_reason = BTreeMap::<(Reason, Option<Place>), Vec<PodNote>>::new();
    for pod in case.pods {
        let node = case.snapshot.node_of(pod);
        for (reason, detail) in examine(case, pod, &offered) {
            let (reason, place, detail) = match (reason, node.and_then(|node| outages.around(node))) {
                (Reason::NodeNotReady, place) => (reason, place, detail),
                (
                    Reason::PodPending
                    | Reason::ContainerNotReady
                    | Reason::ReadinessGate
                    | Reason::PodNotReady
                    | Reason::PodTerminating,
                    Some(place),
                ) => (
                    Reason::NodeDead,
                    Some(place),
                    format!("on Node {}", pod.node.clone().unwrap_or_default()),
                ),
                (Reason::NodeMissing, _) => (reason, pod.node.clone().map(Place::Node), detail),
                _ => (reason, None, detail),
            };
            by_reason.entry((reason, place)).or_default().push(PodNote::new(&pod.name, detail));
        }
    }
    let is_stopped =
        |pod: &&Pod| !pod.finished && !pod.deleting && case.details_of(pod).is_some_and(|it| it.stopped > 0);
    let may_be_unready = case.service.publish_not_ready && !case.pods.iter().any(is_stopped);
    by_reason
        .into_iter()
        .filter_map(|((reason, place), pods)| {
            let mut cause = cause(reason, may_be_unready, any_serving);
            if let Some(place) = place {
                cause.message += &format!(
                    " {} {}.",
                    capitalised(&place),
                    if reason == Reason::NodeMissing { "does not exist" } else { "is down" }
                );
                cause.place = Some(place.to_string());
            }
            cause.about(pods)
        })
        .collect()
}

fn capitalised(place: &Place) -> String {
    match place {
        Place::Zone(name) => format!("Zone {name}"),
        Place::Node(_) => place.to_string(),
    }
}

fn cause(reason: Reason, may_be_unready: bool, any_serving: bool) -> Cause {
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
        Reason::NodeDead => (
            "Pods are lost with their Node.",
            "Repair the Node, or delete it so that its Pods are made anew.",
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
            "Make the name and the protocol of targetPort and of the container's port the same.",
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
        // The Service has asked for unready Pods, and they run.
        Reason::ContainerNotReady | Reason::ReadinessGate | Reason::PodNotReady => may_be_unready,
        _ => false,
    };
    if is_hint { Cause::hint(reason, message, advice) } else { Cause::problem(reason, message, advice) }
}
