//! Causes that concern zone hints and diversions.

use std::fmt::Display;

use endpointslice_core::cluster::ZoneSettings;
use endpointslice_core::reconciler::{Diverted, Reach};
use endpointslice_core::{Hints, Name};

use super::case::Case;
use super::cause::{Cause, PodNote, Reason};
use crate::program::tools::inspect::proxy;
use crate::program::tools::inspect::senders::AllSenders;
use crate::program::tools::source::{Foresight, key_of};

/// From this overload on a Pod is worth a hint. Auto alone stays near 20%.
const WARM: f64 = 0.5;
/// From this on it is a problem, even if the demand is only roughly right.
const HOT: f64 = 1.0;
const TAKE_OVER: &str = "`adopt` the Service, or unless it is large, have the controller steer it.";

pub fn causes(case: &Case<'_>, senders: &AllSenders<'_>, foresight: &Foresight) -> Vec<Cause> {
    [settings(case, foresight), unknown_demand(case, senders), hot_pods(case, senders)]
        .into_iter()
        .flatten()
        .chain(case.diversions.iter().map(|it| diversion(case, it)))
        .collect()
}

fn settings(case: &Case<'_>, foresight: &Foresight) -> Option<Cause> {
    if let Err(error) = case.service.zone_settings()? {
        return Some(Cause::problem(
            Reason::InvalidZoneSettings,
            format!("It gets no bounded hints, because {error}."),
            "Correct it.",
        ));
    }
    case.service.max_zone_overload()?;
    let key = ZoneSettings::MAX_OVERLOAD_ANNOTATION;
    let futility = match case.service {
        // A selector that is faulty or lost has a cause of its own, and once that is mended the bound counts.
        service
            if !service.selects_pods()
                && (service.is_annotated() || case.snapshot.lost.contains(&key_of(service))) =>
        {
            return None;
        }
        service if !service.selects_pods() => Some("it selects no Pods"),
        service if service.headless => Some("it is headless"),
        service if service.internal_local => Some("its internalTrafficPolicy is Local"),
        _ => None,
    };
    if let Some(why) = futility {
        let message = format!("Its annotation {key} has no effect, because {why}.");
        return Some(Cause::hint(Reason::ZoneSettingsIgnored, message, "Remove the annotation."));
    }
    let is_upstreams = foresight.unserved.contains(&key_of(case.service)) && case.diversions.is_empty()
        || foresight.report(case.service).is_some_and(|it| {
            !matches!(it.hints, Hints::Bounded(..)) && case.snapshot.knows_demand_of(case.service)
        });
    let message =
        format!("Its annotation {key} has no effect: its slices are as kube-controller-manager writes them.");
    is_upstreams.then(|| Cause::problem(Reason::ZoneSettingsIgnored, message, TAKE_OVER))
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

fn diversion(case: &Case<'_>, Diverted { diversion, reach, pods }: &Diverted) -> Cause {
    let still = |why: &dyn Display| format!("Pods still get traffic although {diversion}, because {why}.");
    let (reason, message, advice) = match reach {
        Reach::Moved | Reach::Moving if diversion.reason.is_drain() => (
            Reason::Drained,
            format!("Pods get no new traffic, because {diversion}."),
            "Once the trouble is over, `undrain` it or remove the taint.",
        ),
        Reach::Moved | Reach::Moving if diversion.reason.withdraws() => (
            Reason::NodeDead,
            format!("Pods are withdrawn, because {diversion}."),
            "Repair the Node, or delete it so that its Pods are made anew.",
        ),
        Reach::Moved | Reach::Moving => (
            Reason::Drained,
            format!("Pods get no new traffic, because {diversion}."),
            "Nothing, if others replace them.",
        ),
        Reach::Refused(shortfall) => (
            Reason::NotDrained,
            still(shortfall),
            "Run more Pods elsewhere. For a drain, `drain --force` needs only one.",
        ),
        Reach::Exempt(why) => (Reason::NotDrained, still(why), "Move the Pods, if they must get no traffic."),
        Reach::NotOurs => {
            (Reason::NotDrained, still(&"kube-controller-manager serves the Service"), TAKE_OVER)
        }
    };
    let note = |name: &Name| {
        let node = case.snapshot.pod(&case.service.namespace, name).and_then(|pod| pod.node.clone());
        PodNote::new(name, format!("on Node {}", node.unwrap_or_default()))
    };
    let cause = if reason == Reason::NodeDead {
        Cause::problem(reason, message, advice)
    } else {
        Cause::hint(reason, message, advice)
    };
    Cause { pods: pods.iter().map(note).collect(), place: Some(diversion.place.to_string()), ..cause }
}
