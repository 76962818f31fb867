//! The verdict on one Service, and its causes.

use std::collections::{BTreeSet, HashSet};

use endpointslice_core::cluster::{Selector, Service};
use endpointslice_core::reconciler::Config;
use endpointslice_core::{Address, Endpoint, Name, Slice, Write};
use serde::Serialize;

use super::cause::{Cause, Reason, Verdict};
use super::pods::{self, Selected};
use super::staleness::{self, Present};
use crate::program::endpoints_object::is_mirror;
use crate::program::inspect::source::Snapshot;
use crate::program::inspect::terminal::{count, some_of};
use crate::program::selector_readers::Reader;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Diagnosis<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
    pub verdict: Verdict,
    pub summary: String,
    pub matching_pods: usize,
    /// Those that get traffic and can answer it.
    pub serving_pods: Vec<&'a str>,
    pub causes: Vec<Cause>,
    #[serde(skip)]
    pub service: &'a Service,
    #[serde(skip)]
    pub slices: Vec<&'a Slice>,
    /// Those that should be published.
    #[serde(skip)]
    pub endpoints: Vec<Endpoint>,
    #[serde(skip)]
    pub writes: &'a [Write],
}

pub fn is_managed(slice: &Slice, config: &Config) -> bool {
    slice.labels.get(Slice::MANAGED_BY_LABEL) == Some(&config.managed_by)
}

pub fn manager(slice: &Slice) -> &str {
    slice.labels.get(Slice::MANAGED_BY_LABEL).map_or("nobody", |manager| manager)
}

impl<'a> Diagnosis<'a> {
    /// `writes` are those that have been needed for the settling time.
    pub fn new(
        snapshot: &'a Snapshot,
        service: &'a Service,
        writes: &'a [Write],
        config: &Config,
        present: &Present,
    ) -> Self {
        let selected = pods::selected(snapshot, service);
        let slices = snapshot.slices_of(service).collect::<Vec<_>>();
        let published = slices.iter().flat_map(|slice| &slice.endpoints);
        let ready: HashSet<&Address> = published.filter(|it| it.is_ready()).map(Endpoint::address).collect();
        let is_published = |it: &Selected<'_>| {
            (writes.is_empty() && !service.deleting)
                || it.endpoints.iter().any(|it| ready.contains(it.address()))
        };
        let serving: Vec<&Selected<'a>> =
            selected.iter().filter(|it| it.is_serving && is_published(it)).collect();

        let mut causes = own_causes(service, selected.is_empty(), &slices, config);
        causes.retain(|cause| cause.reason != Reason::NoSelector || !snapshot.slices_unknown);
        causes.extend(staleness::causes(snapshot, service, writes, present));
        causes.extend(pods::causes(service, &selected));
        if service.selects_pods() {
            causes.extend(
                slices
                    .iter()
                    .filter(|slice| !is_managed(slice, config))
                    .filter_map(|slice| foreign(slice, &selected)),
            );
        }
        let readers = snapshot.selector_readers.get(&(service.namespace.clone(), service.name.clone()));
        for Reader { object, harm, way_out } in readers.into_iter().flatten() {
            let message = format!("It has no spec.selector, on which {object} depends: {harm}.");
            causes.push(Cause::problem(
                Reason::SelectorNeeded,
                message,
                format!("{way_out}. `release` gives it back."),
            ));
        }
        causes.extend(local_policy(snapshot, service, &serving));

        let (is_serving, summary) = if service.external_name {
            (true, "It is of type ExternalName, and needs no slices.".into())
        } else if service.selects_pods() {
            let verb = if serving.len() == 1 { "serves" } else { "serve" };
            (
                !serving.is_empty(),
                format!("{} of {} {verb} it.", serving.len(), count(selected.len(), "matching Pod")),
            )
        } else if snapshot.slices_unknown {
            (true, "It selects no Pods.".into())
        } else {
            (
                !ready.is_empty(),
                format!("It selects no Pods, and its slices have {}.", count(ready.len(), "ready endpoint")),
            )
        };
        let mut diagnosis = Self {
            namespace: &service.namespace,
            name: &service.name,
            verdict: Verdict::of(is_serving, &causes),
            summary,
            matching_pods: selected.len(),
            serving_pods: serving.iter().map(|it| it.pod.name.as_str()).collect(),
            causes: Vec::new(),
            service,
            slices,
            endpoints: selected.iter().flat_map(|it| it.endpoints.clone()).collect(),
            writes,
        };
        diagnosis.add(causes);
        diagnosis
    }

    pub fn add(&mut self, causes: Vec<Cause>) {
        self.causes.extend(causes);
        self.causes.sort_by_key(|cause| (cause.severity, cause.reason));
    }
}

fn own_causes(service: &Service, matches_nothing: bool, slices: &[&Slice], config: &Config) -> Vec<Cause> {
    let key = Selector::ANNOTATION;
    let mut causes = Vec::from_iter(service.deleting.then(|| {
        Cause::problem(
            Reason::ServiceDeleting,
            "It is being deleted, so it gets no new slices.",
            "If that hangs, look at its finalizers.",
        )
    }));
    let cause = match (service.effective_selector(), service.annotated_selector()) {
        _ if service.external_name => None,
        (Some(selector), _) => matches_nothing.then(|| {
            let advice =
                "Compare it with `kubectl get pods --show-labels`, and check that the workload has replicas.";
            Cause::problem(Reason::NoPodsMatch, format!("No Pod matches the selector {selector}."), advice)
        }),
        (None, Some(Err(error))) => Some(Cause::problem(
            Reason::InvalidSelector,
            format!("Its annotation {key} is no selector: {error}."),
            "Correct it. Until then the slices stay as they are.",
        )),
        _ if slices.iter().any(|slice| is_managed(slice, config)) => Some(Cause::problem(
            Reason::SlicesFrozen,
            "It has no selector. Its slices are frozen as they were when that was removed.",
            "Restore the selector, or delete the slices. --delete-orphaned-slices does that.",
        )),
        _ => (!slices.iter().flat_map(|slice| &slice.endpoints).any(Endpoint::is_ready)).then(|| {
            let advice = "Add a selector, or look at whatever should write its slices.";
            Cause::problem(
                Reason::NoSelector,
                "It has no selector, and no slice has a ready endpoint.",
                advice,
            )
        }),
    };
    causes.extend(cause);
    causes.extend((service.annotated_selector().is_some() && !service.is_annotated()).then(|| {
        let message = format!("It has spec.selector, so its annotation {key} is ignored.");
        Cause::hint(Reason::SelectorAnnotationIgnored, message, "Remove one of them.")
    }));
    causes
}

/// Another manager's slice, if it sends traffic where the selector would not.
fn foreign(slice: &Slice, selected: &[Selected<'_>]) -> Option<Cause> {
    let wanted: HashSet<&Address> =
        selected.iter().flat_map(|it| &it.endpoints).map(Endpoint::address).collect();
    let strays = slice.endpoints.iter().filter(|it| it.is_ready() && !wanted.contains(it.address()));
    let strays: Vec<String> = strays.map(|it| it.address().to_string()).collect();
    let (origin, advice) = if is_mirror(slice) {
        (
            "mirrors a leftover Endpoints object".into(),
            "The controller ends that if kube-controller-manager wrote the object. Otherwise delete it.",
        )
    } else {
        (
            format!("is managed by {}", manager(slice)),
            "Delete it, if it is left over, as from a restored backup. If not, look at its manager.",
        )
    };
    let message = format!(
        "Slice {} {origin}, and sends traffic to addresses that no selected Pod has: {}.",
        slice.name,
        some_of(&strays)
    );
    match (strays.is_empty(), is_mirror(slice)) {
        (false, _) => Some(Cause::problem(Reason::ForeignEndpoints, message, advice)),
        // Nothing updates it, so it will go wrong.
        (true, true) if !slice.endpoints.is_empty() => {
            Some(Cause::hint(Reason::ForeignEndpoints, format!("Slice {} {origin}.", slice.name), advice))
        }
        (true, _) => None,
    }
}

fn local_policy(snapshot: &Snapshot, service: &Service, serving: &[&Selected<'_>]) -> Option<Cause> {
    let (fields, advice) = match (service.internal_local, service.external_local) {
        _ if !service.selects_pods() || service.headless => return None,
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
    let hosts: BTreeSet<&Name> = serving.iter().filter_map(|it| it.pod.node.as_ref()).collect();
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
