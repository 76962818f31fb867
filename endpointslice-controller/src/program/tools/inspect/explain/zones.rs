//! Causes that concern zone hints and drains.

use std::collections::HashSet;

use endpointslice_core::Name;
use endpointslice_core::cluster::ZoneSettings;

use super::case::Case;
use super::cause::{Cause, PodNote, Reason};
use crate::program::tools::inspect::proxy;
use crate::program::tools::inspect::senders::AllSenders;
use crate::program::tools::source::key_of;

/// From this overload on a Pod is worth a hint. Auto alone stays near 20%.
const WARM: f64 = 0.5;
/// From this on it is a problem, even if the demand is only roughly right.
const HOT: f64 = 1.0;

/// `is_undecided` if its slices do not show which controller serves it.
pub fn causes(case: &Case<'_>, senders: &AllSenders<'_>, is_undecided: bool) -> Vec<Cause> {
    [settings(case, is_undecided), unknown_demand(case, senders), hot_pods(case, senders)]
        .into_iter()
        .flatten()
        .chain(drains(case))
        .collect()
}

fn is_upstreams(case: &Case<'_>) -> bool {
    case.snapshot.upstreams.contains(&key_of(case.service))
}

fn settings(case: &Case<'_>, is_undecided: bool) -> Option<Cause> {
    if let Err(error) = case.service.zone_settings()? {
        return Some(Cause::problem(
            Reason::InvalidZoneSettings,
            format!("It gets no bounded hints, because {error}."),
            "Correct it.",
        ));
    }
    case.service.max_zone_overload()?;
    let key = ZoneSettings::MAX_OVERLOAD_ANNOTATION;
    let advice = "`adopt` the Service, unless this controller runs in kube-controller-manager's place.";
    let futility = match case.service {
        service if !service.selects_pods() => Some("it selects no Pods"),
        service if service.headless => Some("it is headless"),
        service if service.internal_local => Some("its internalTrafficPolicy is Local"),
        _ => None,
    };
    if let Some(why) = futility {
        let message = format!("Its annotation {key} has no effect, because {why}.");
        Some(Cause::hint(Reason::ZoneSettingsIgnored, message, "Remove the annotation."))
    } else if is_upstreams(case) {
        let message = format!(
            "Its annotation {key} has no effect: its slices are as kube-controller-manager writes them."
        );
        Some(Cause::problem(Reason::ZoneSettingsIgnored, message, advice))
    } else {
        let message = format!(
            "Its annotation {key} has no effect if kube-controller-manager serves it, and its slices do not show who does."
        );
        is_undecided.then(|| Cause::hint(Reason::ZoneSettingsIgnored, message, advice))
    }
}

fn unknown_demand(case: &Case<'_>, senders: &AllSenders<'_>) -> Option<Cause> {
    let clients = case.service.max_zone_overload().and(case.service.clients())?;
    (case.snapshot.knows_demand_of(case.service) && !senders.of(Some(clients)).is_known()).then(|| {
        let message = format!(
            "It gets no hints, because no ready Pod in {} matches its client selector {}.",
            clients.namespace, clients.selector
        );
        Cause::problem(
            Reason::UnknownDemand,
            message,
            "Correct the client selector, unless its clients are meant to be down.",
        )
    })
}

fn hot_pods(case: &Case<'_>, senders: &AllSenders<'_>) -> Option<Cause> {
    let Case { snapshot, service, .. } = case;
    if service.headless || service.internal_local || !snapshot.knows_demand_of(service) {
        return None;
    }
    let senders = senders.of(service.clients());
    let by_route =
        proxy::ready_endpoints(case.routes).into_iter().map(|ready| (senders.traffic(&ready), ready));
    let (traffic, ready) = by_route.max_by(|a, b| a.0.overload.total_cmp(&b.0.overload))?;
    if service.max_zone_overload().is_some_and(|bound| traffic.overload <= bound.fraction() + 1e-6) {
        return None;
    }
    let mut notes = Vec::new();
    for (endpoint, load) in ready.iter().zip(&traffic.loads) {
        let times = load * ready.len() as f64;
        if let Some(pod) = endpoint.target()
            && times > 1.0 + WARM
        {
            notes.push(PodNote::new(&pod.name, format!("it expects {times:.1} times an even share")));
        }
    }
    let clients = if senders.clients == 0 { ", if clients are spread like Node CPU" } else { "" };
    let message = format!("Its hints make Pods run hot{clients}.");
    let advice = format!(
        "Spread the Pods over the zones, or set {}. `zones` compares the choices.",
        ZoneSettings::MAX_OVERLOAD_ANNOTATION
    );
    if traffic.overload > HOT - 1e-6 {
        Cause::problem(Reason::HotPod, message, advice)
    } else {
        Cause::hint(Reason::HotPod, message, advice)
    }
    .about(notes)
}

fn drains(case: &Case<'_>) -> Vec<Cause> {
    let concerned =
        case.pods.iter().filter(|pod| pod.ready && !pod.deleting && case.snapshot.is_on_drained_node(pod));
    let concerned: Vec<_> = concerned.collect();
    if concerned.is_empty() || !case.service.is_drainable() {
        return Vec::new();
    }
    let ready: HashSet<&Name> = case.backends().filter_map(|it| Some(&it.endpoint.target()?.name)).collect();
    let notes = |are_ready: bool| {
        let pods = concerned.iter().filter(|pod| ready.contains(&pod.name) == are_ready);
        pods.map(|pod| PodNote::new(&pod.name, format!("on Node {}", pod.node.clone().unwrap_or_default())))
            .collect()
    };
    let (why, advice) = if is_upstreams(case) {
        ("kube-controller-manager knows no drain", "`adopt` the Service.")
    } else if case.backends().any(|it| !it.endpoint.is_ready()) {
        ("under a Local traffic policy a Node falls back on its own Pods", "Set the policy to Cluster.")
    } else {
        (
            "fewer than half of the ready Pods would remain, or this controller does not serve it",
            "Run more Pods elsewhere.",
        )
    };
    let found = [
        Cause::hint(
            Reason::NotDrained,
            format!("Pods on drained Nodes still get traffic, because {why}."),
            advice,
        )
        .about(notes(true)),
        Cause::hint(
            Reason::Drained,
            "Pods are drained, and get no new traffic.",
            "Remove the taint once it is no longer needed.",
        )
        .about(notes(false)),
    ];
    found.into_iter().flatten().collect()
}
