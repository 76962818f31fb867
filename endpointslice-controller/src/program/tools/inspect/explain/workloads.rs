//! Causes that lie with what makes a Service's Pods.

use std::collections::{BTreeSet, HashMap};

use endpointslice_core::Name;
use endpointslice_core::cluster::{Pod, Service};

use super::case::{Case, addresses};
use super::cause::{Cause, PodNote, Reason};
use crate::program::tools::source::Snapshot;
use crate::program::tools::source::details::{Warning, Workload};

const RELEASE_LABELS: [&str; 2] = ["app.kubernetes.io/instance", "release"];

/// The workloads, filed so that a Service finds its own without a scan.
pub struct Workloads<'a> {
    /// By namespace and each label of their Pods, with why they cannot create Pods, if they cannot.
    by_label: HashMap<(&'a str, &'a str, &'a str), Vec<Filed<'a>>>,
}

type Filed<'a> = (&'a Workload, Option<&'a str>);

impl<'a> Workloads<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        let warnings = &snapshot.details.warnings;
        let failed_create =
            |object: [&str; 3]| warnings.latest(object, None, |it| it.reason == "FailedCreate");
        // The event is on a ReplicaSet, whose name is its Deployment's and a hash.
        let mut by_deployment = HashMap::<(&str, &str), &Warning>::new();
        for (namespace, name) in warnings.subjects("ReplicaSet") {
            if let (Some((deployment, _)), Some(event)) =
                (name.rsplit_once('-'), failed_create(["ReplicaSet", namespace, name]))
            {
                let known = by_deployment.entry((namespace, deployment)).or_insert(event);
                *known = std::cmp::max_by_key(*known, event, |it| it.last_seen);
            }
        }
        let mut by_label = HashMap::<_, Vec<Filed<'a>>>::new();
        for workload in &snapshot.details.workloads {
            let Workload { kind, namespace, name, .. } = workload;
            let event = match *kind {
                "Deployment" => by_deployment.get(&(namespace.as_str(), name.as_str())).copied(),
                _ => failed_create([kind, namespace, name]),
            };
            let failure = if workload.lacks_pods {
                event.map(|it| &*it.message).or(workload.failure.as_deref())
            } else {
                None
            };
            let labels = workload.labels.iter().map(|(key, value)| (key.as_str(), value.as_str()));
            for (key, value) in labels.chain([("", "")]) {
                by_label.entry((namespace.as_str(), key, value)).or_default().push((workload, failure));
            }
        }
        Self { by_label }
    }

    fn of(&self, service: &Service) -> Vec<Filed<'a>> {
        let Some(selector) = service.effective_selector() else { return Vec::new() };
        let pairs = selector.requirements().filter_map(|it| Some((it.key(), it.value()?))).chain([("", "")]);
        let filed = pairs.map(|(key, value)| {
            self.by_label.get(&(service.namespace.as_str(), key, value)).map_or(&[][..], Vec::as_slice)
        });
        let fewest = filed.min_by_key(|all| all.len()).unwrap_or_default();
        fewest
            .iter()
            .filter(|(workload, _)| service.selects_pods() && selector.matches(&workload.labels))
            .copied()
            .collect()
    }

    pub fn has_manifest_for(&self, service: &Service) -> bool {
        self.of(service).iter().any(|(workload, _)| workload.is_manifest && !workload.is_scaled_to_zero)
    }

    pub fn causes(&self, case: &Case<'_>) -> Vec<Cause> {
        let own = self.of(case.service);
        // A Deployment's old ReplicaSets are always at zero.
        let scaled = own.iter().map(|(workload, _)| workload).find(|it| it.kind != "ReplicaSet");
        let scaled = scaled
            .filter(|_| case.pods.is_empty() && own.iter().all(|(it, _)| it.is_scaled_to_zero))
            .map(|it| {
                Cause::problem(
                    Reason::ScaledToZero,
                    format!("{} {} is scaled to zero.", it.kind, it.name),
                    "Scale it up, unless it is meant to be off.",
                )
            });
        let not_created = own.iter().find_map(|(workload, failure)| {
            let message = format!(
                "{} {} cannot create Pods. FailedCreate: {}",
                workload.kind,
                workload.name,
                (*failure)?
            );
            Some(Cause::problem(
                Reason::PodsNotCreated,
                message,
                "Remove the cause that the event names, such as a quota or a missing ServiceAccount.",
            ))
        });
        [not_created, scaled, mixed_pods(case), other_service_name(case, &own), waiting_peers(case)]
            .into_iter()
            .flatten()
            .collect()
    }
}

fn is_of(case: &Case<'_>, pod: &Pod, kind: &str, labels: &[&str]) -> bool {
    case.details_of(pod).is_some_and(|it| it.owner_kind == kind)
        || labels.iter().any(|key| pod.labels.get(key).is_some())
}

fn is_stateful(case: &Case<'_>, pod: &Pod) -> bool {
    is_of(case, pod, "StatefulSet", &["statefulset.kubernetes.io/pod-name"])
}

fn mixed_pods(case: &Case<'_>) -> Option<Cause> {
    let is_job = |pod: &Pod| is_of(case, pod, "Job", &["batch.kubernetes.io/job-name", "job-name"]);
    let running = || case.pods.iter().filter(|pod| !pod.finished);
    let mut notes = Vec::new();
    // A Job's own Service is headless.
    if !case.service.headless || !running().all(|pod| is_job(pod)) {
        notes.extend(running().filter(|pod| is_job(pod)).map(|pod| PodNote::new(&pod.name, "it is a Job's")));
    }
    for key in RELEASE_LABELS {
        let releases: BTreeSet<&Name> = running().filter_map(|pod| pod.labels.get(key)).collect();
        let own = case.service.labels.get(key);
        if releases.len() < 2 && own.is_none() {
            continue;
        }
        for pod in running() {
            let other = pod.labels.get(key).filter(|release| Some(*release) != own);
            notes.extend(
                other.map(|release| PodNote::new(&pod.name, format!("it is of the release {key}={release}"))),
            );
        }
    }
    let advice = "Add a label to the selector that only the intended Pods have, unless this is as meant.";
    Cause::hint(Reason::MixedPods, "The selector catches Pods of a Job, or of another release.", advice)
        .about(notes)
}

fn other_service_name(case: &Case<'_>, own: &[Filed<'_>]) -> Option<Cause> {
    let service = case.service;
    let of_sets = own.iter().filter_map(|(workload, _)| workload.service_name.clone());
    let of_pods = case
        .pods
        .iter()
        .filter(|pod| is_stateful(case, pod))
        .map(|pod| pod.subdomain.clone().unwrap_or_default());
    let other = of_sets.chain(of_pods).find(|name| service.headless && *name != service.name)?;
    Some(Cause::hint(
        Reason::OtherServiceName,
        format!(
            "It selects a StatefulSet whose serviceName is {other:?}, so the Pods have no DNS names under this Service."
        ),
        format!(
            "Use the Service of that name, or make the StatefulSet anew with serviceName {}.",
            service.name
        ),
    ))
}

fn waiting_peers(case: &Case<'_>) -> Option<Cause> {
    let is_waiting = |pod: &Pod| !pod.finished && !pod.deleting && addresses(pod).next().is_some();
    let waiting: Vec<&&Pod> = case.pods.iter().filter(|pod| is_waiting(pod)).collect();
    let may_be_peers = waiting.len() > 1 || waiting.iter().any(|pod| is_stateful(case, pod));
    let are_hidden =
        case.service.headless && !case.service.publish_not_ready && !waiting.iter().any(|pod| pod.ready);
    (may_be_peers && are_hidden).then(|| {
        Cause::hint(
            Reason::PeersNotPublished,
            "It is headless and no Pod is ready, so DNS names none. Pods that must find each other to turn ready wait for ever.",
            "If that is so, set publishNotReadyAddresses.",
        )
    })
}
