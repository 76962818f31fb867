//! Why each Pod that a Service selects gets traffic or not.

use std::collections::BTreeMap;

use endpointslice_core::cluster::{Pod, Service, TargetPort, Unpublished};

use super::case::Case;
use super::cause::{Cause, PodNote, Reason};
use crate::program::tools::source::details::{PodDetails, Warning};

type Finding = (Reason, String);

fn examine(case: &Case<'_>, pod: &Pod) -> Vec<Finding> {
    let Case { snapshot, service, .. } = case;
    let unknown = PodDetails::default();
    let details = case.details_of(pod).unwrap_or(&unknown);
    let node = snapshot.node_of(pod);
    let mut findings = readiness(pod, details);
    let failed = |probe: &str| {
        let is_its = |it: &Warning| it.reason == "Unhealthy" && it.message.starts_with(probe);
        snapshot.details.warnings.latest(["Pod", &pod.namespace, &pod.name], pod.uid.as_ref(), is_its)
    };
    if let [(Reason::ContainerNotReady | Reason::PodNotReady, detail)] = &mut findings[..]
        && let Some(probe) = failed("Readiness").or_else(|| failed(""))
    {
        *detail += &format!(". {}", probe.message);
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
    findings.extend(dead_node.map(|node| (Reason::NodeNotReady, format!("on Node {}", node.name))));
    if !pod.finished && !pod.deleting {
        findings.extend(ports(pod, details, service));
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

/// One cause for each reason, with its Pods. `any_serving` if a Pod that is not terminating gets traffic.
pub fn causes(case: &Case<'_>, any_serving: bool) -> Vec<Cause> {
    let mut by_reason = BTreeMap::<Reason, Vec<PodNote>>::new();
    for pod in case.pods {
        for (reason, detail) in examine(case, pod) {
            by_reason.entry(reason).or_default().push(PodNote::new(&pod.name, detail));
        }
    }
    let is_stopped =
        |pod: &&Pod| !pod.finished && !pod.deleting && case.details_of(pod).is_some_and(|it| it.stopped > 0);
    let may_be_unready = case.service.publish_not_ready && !case.pods.iter().any(is_stopped);
    by_reason
        .into_iter()
        .filter_map(|(reason, pods)| cause(reason, may_be_unready, any_serving).about(pods))
        .collect()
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
        // The Service has asked for unready Pods, and they run.
        Reason::ContainerNotReady | Reason::ReadinessGate | Reason::PodNotReady => may_be_unready,
        _ => false,
    };
    if is_hint { Cause::hint(reason, message, advice) } else { Cause::problem(reason, message, advice) }
}
