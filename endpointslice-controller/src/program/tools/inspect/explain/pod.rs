//! The verdict on one Pod: which Services select it, and where it is published.

use endpointslice_core::Slice;
use endpointslice_core::cluster::{Pod, Service};
use k8s_openapi::api::discovery::v1::{EndpointConditions, EndpointPort, EndpointSlice};
use serde::Serialize;

use super::case::addresses;
use super::cause::{Cause, PodNote, Reason, Verdict};
use super::near_misses;
use super::service::Diagnosis;
use crate::program::formats::differences;
use crate::program::tools::inspect::proxy;
use crate::program::tools::source::Snapshot;
use crate::program::tools::terminal::count;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PodDiagnosis<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
    pub verdict: Verdict,
    pub summary: String,
    pub selected_by: Vec<&'a str>,
    pub published: Vec<Publication<'a>>,
    pub causes: Vec<Cause>,
}

/// One endpoint in one slice.
#[derive(Serialize)]
pub struct Publication<'a> {
    pub service: &'a str,
    pub slice: &'a str,
    pub address: String,
    pub ports: Vec<EndpointPort>,
    pub conditions: EndpointConditions,
    /// The ports and the state, for people.
    #[serde(skip)]
    pub text: String,
}

impl<'a> PodDiagnosis<'a> {
    /// `selecting` are the diagnoses of the Services that select it, among all the namespace's `services`.
    pub fn new(
        snapshot: &'a Snapshot,
        pod: &'a Pod,
        selecting: &[&Diagnosis<'a>],
        services: &[Service],
    ) -> Self {
        let mut causes = Vec::new();
        for diagnosis in selecting {
            let own = |cause: &Cause| {
                let notes = cause.pods.iter().filter(|note| note.name == pod.name.as_str());
                cause.clone().about(notes.cloned().collect())
            };
            let own: Vec<Cause> = diagnosis.causes.iter().filter_map(own).collect();
            let is_stale = own.iter().any(|cause| cause.reason == Reason::SlicesOutOfDate);
            let why = diagnosis
                .causes
                .iter()
                .filter(|it| is_stale && matches!(it.reason, Reason::WritesFailing | Reason::NoLeader));
            for cause in own.into_iter().chain(why.cloned()) {
                if !causes.contains(&cause) {
                    causes.push(cause);
                }
            }
        }
        let published = publications(snapshot, pod);
        // Someone else lists it in their slices.
        let lists_it = |service: &&Service| {
            let routes = proxy::routes(service, snapshot.slices_of(service));
            let mut backends = routes.iter().flat_map(|route| &route.backends);
            backends.any(|it| addresses(pod).any(|address| address == *it.endpoint.address()))
        };
        let selectorless = services.iter().filter(|it| it.namespace == pod.namespace && !it.selects_pods());
        let listing: Vec<&Service> = selectorless.filter(lists_it).collect();
        let answered =
            listing.iter().filter(|it| !pod.finished && (pod.ready || it.publish_not_ready)).count();
        if answered < listing.len() {
            let message = "It is not ready, but a slice of a Service without a selector sends it traffic.";
            causes.push(Cause::problem(
                Reason::DeadEndpoints,
                message,
                "Correct the slice, or look at its manager.",
            ));
        }
        if selecting.is_empty() && listing.is_empty() {
            let advice = "Compare its labels with the selectors in `kubectl get services -o wide`.";
            causes.push(Cause::problem(Reason::NotSelected, "No Service selects it.", advice));
            causes.extend(near_misses(pod, services));
        }
        causes.sort_by_key(|cause| (cause.severity, cause.reason));
        let serving =
            answered + selecting.iter().filter(|it| it.serving_pods.contains(&pod.name.as_str())).count();
        Self {
            namespace: &pod.namespace,
            name: &pod.name,
            verdict: Verdict::of(serving > 0, &causes),
            summary: format!(
                "It is selected by {}, and serves {serving}.",
                count(selecting.len(), "Service")
            ),
            selected_by: selecting.iter().map(|it| it.name).collect(),
            published,
            causes,
        }
    }
}

fn near_misses(pod: &Pod, services: &[Service]) -> Option<Cause> {
    let notes = services.iter().filter(|it| it.namespace == pod.namespace && it.selects_pods()).filter_map(
        |service| {
            let slip = near_misses::slip(&service.effective_selector()?, &pod.labels, true)?;
            Some(PodNote::new(&pod.name, format!("{slip}, for Service {}", service.name)))
        },
    );
    Cause::hint(
        Reason::NearMiss,
        "It nearly matches a selector.",
        "If it is a typo, correct the label or the selector.",
    )
    .about(notes.collect())
}

/// By name, or by address in a slice that names no Pods.
fn publications<'a>(snapshot: &'a Snapshot, pod: &Pod) -> Vec<Publication<'a>> {
    let mut found = Vec::new();
    for slice in snapshot.slices.iter().filter(|slice| slice.namespace == pod.namespace) {
        for (at, endpoint) in slice.endpoints.iter().enumerate() {
            let has_address = || addresses(pod).any(|address| address == *endpoint.address());
            if endpoint
                .target()
                .map_or_else(has_address, |target| target.kind == "Pod" && target.name == pod.name)
            {
                let EndpointSlice { endpoints, ports, .. } = slice.into();
                found.push(Publication {
                    service: slice.labels.get(Slice::SERVICE_NAME_LABEL).map_or("", |name| name),
                    slice: &slice.name,
                    address: endpoint.address().to_string(),
                    ports: ports.unwrap_or_default(),
                    conditions: endpoints
                        .into_iter()
                        .flatten()
                        .nth(at)
                        .and_then(|it| it.conditions)
                        .unwrap_or_default(),
                    text: format!("{}, {}", slice.ports, differences::state(endpoint)),
                });
            }
        }
    }
    found
}
