//! The verdict on one Service, and its causes.

use std::collections::HashSet;

use endpointslice_core::cluster::{Pod, Selector, Service};
use endpointslice_core::reconciler::Config;
use endpointslice_core::{Address, Endpoint, Slice, Write};
use serde::Serialize;

use super::addresses::Holders;
use super::case::{Case, addresses};
use super::cause::{Cause, Reason, Verdict};
use super::policies::Policies;
use super::routing::{self, is_managed};
use super::shared::Outages;
use super::staleness::{self, Present};
use super::workloads::Workloads;
use super::{pods, zones};
use crate::program::tools::inspect::proxy;
use crate::program::tools::inspect::senders::AllSenders;
use crate::program::tools::selector_readers::Reader;
use crate::program::tools::source::{Foresight, Snapshot, Writes, key_of, writes_of};
use crate::program::tools::terminal::count;

/// All that a diagnosis draws on.
pub struct Evidence<'a> {
    pub snapshot: &'a Snapshot,
    pub foresight: &'a Foresight,
    pub present: Present,
    /// The writes that have been needed for the settling time.
    pub lasting: &'a Writes,
    /// Those that were made meanwhile, or that we take for made since the slices are unknown.
    pub passing: Writes,
    pub senders: AllSenders<'a>,
    pub workloads: Workloads<'a>,
    pub policies: Policies<'a>,
    pub holders: Holders<'a>,
    pub outages: Outages,
}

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
    pub writes: &'a [Write],
}

impl<'a> Diagnosis<'a> {
    pub fn new(evidence: &Evidence<'a>, service: &'a Service) -> Self {
        let &Evidence { snapshot, foresight, .. } = evidence;
        let config = &foresight.config;
        let diversions = foresight.diversions(service);
        let selected = snapshot.pods_of(service);
        let slices = snapshot.slices_after(service, &evidence.passing);
        let routes = proxy::routes(service, &slices);
        let case = &Case {
            snapshot,
            service,
            pods: &selected,
            slices: &slices,
            routes: &routes,
            diversions: &diversions,
            awaits_pods: selected.is_empty() && evidence.workloads.has_manifest_for(service),
        };
        let writes = if case.knows_pods() { writes_of(service, evidence.lasting) } else { &[] };
        let live: Vec<_> = case.backends().filter(|backend| !case.is_dead(*backend)).collect();
        let used: HashSet<&Address> = live.iter().map(|backend| backend.endpoint.address()).collect();
        let gets_traffic =
            |pod: &Pod| case.can_answer(pod) && addresses(pod).any(|address| used.contains(&address));
        let serving: Vec<&'a Pod> = selected.iter().copied().filter(|pod| gets_traffic(pod)).collect();

        let mut causes = own_causes(service, selected.is_empty() && case.knows_pods(), &slices, config);
        causes.retain(|cause| cause.reason != Reason::NoSelector || !snapshot.slices_unknown);
        causes.extend(staleness::causes(snapshot, service, writes, &evidence.present));
        causes.extend(pods::causes(case, &evidence.outages, serving.iter().any(|pod| !pod.deleting)));
        causes.extend(routing::causes(case, config));
        causes.extend(evidence.workloads.causes(case));
        causes.extend(evidence.policies.cause(case));
        causes.extend(evidence.holders.cause(case));
        causes.extend(zones::causes(case, &evidence.senders, foresight));
        for Reader { object, harm, way_out } in
            snapshot.details.selector_readers.get(&key_of(service)).into_iter().flatten()
        {
            let message = format!("It has no spec.selector, on which {object} depends: {harm}.");
            causes.push(Cause::problem(
                Reason::SelectorNeeded,
                message,
                format!("{way_out}. `release` gives it back."),
            ));
        }

        let (is_serving, summary) = if service.external_name {
            (
                routing::external_name(case).is_none(),
                "It is of type ExternalName, and needs no slices.".into(),
            )
        } else if service.selects_pods() && case.knows_pods() {
            // An address that no selected Pod has may be anyone's, and so may answer.
            let own: HashSet<Address> = selected.iter().flat_map(|pod| addresses(pod)).collect();
            let has_others =
                live.iter().any(|it| !is_managed(it.slice, config) && !own.contains(it.endpoint.address()));
            let verb = if serving.len() == 1 { "serves" } else { "serve" };
            (
                !serving.is_empty() || has_others,
                format!("{} of {} {verb} it.", serving.len(), count(selected.len(), "matching Pod")),
            )
        } else if service.selects_pods() && (snapshot.slices_unknown || case.awaits_pods) {
            (true, "The files hold none of its Pods, so they were not checked.".into())
        } else if snapshot.slices_unknown {
            (true, "It selects no Pods.".into())
        } else {
            let ready = case.backends().filter(|it| it.endpoint.is_ready());
            let distinct: HashSet<_> = ready.map(|it| (it.endpoint.address(), &it.slice.ports)).collect();
            let pods = if service.selects_pods() { "Its Pods are not known" } else { "It selects no Pods" };
            (
                !live.is_empty(),
                format!("{pods}, and its slices give it {}.", count(distinct.len(), "ready endpoint")),
            )
        };
        let mut diagnosis = Self {
            namespace: &service.namespace,
            name: &service.name,
            verdict: Verdict::of(is_serving, &causes),
            summary,
            matching_pods: selected.len(),
            serving_pods: serving.iter().map(|pod| pod.name.as_str()).collect(),
            causes: Vec::new(),
            service,
            writes,
        };
        diagnosis.add(causes);
        diagnosis
    }

    pub fn add(&mut self, causes: Vec<Cause>) {
        self.causes.extend(causes);
        self.causes.sort_by_key(|cause| (cause.severity, cause.reason));
    }

    /// Whether a look at many Services shows it.
    pub fn is_suspect(&self) -> bool {
        self.verdict != Verdict::Healthy || self.causes.iter().any(Cause::is_grave)
    }
}

fn own_causes(service: &Service, matches_nothing: bool, slices: &[Slice], config: &Config) -> Vec<Cause> {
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
            "Correct it. Until then no Pod is added to the slices.",
        )),
        _ if slices.iter().any(|slice| is_managed(slice, config)) => Some(Cause::problem(
            Reason::SlicesFrozen,
            "It has no selector, so no Pod is added to its slices.",
            "Put a selector back, unless you keep the slices by hand.",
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
    causes.extend(service.misspelling().map(|it| {
        Cause::hint(
            Reason::UnknownAnnotation,
            format!("Its annotation {:?} is unknown.", it.key),
            format!("If you meant {}, correct it.", it.meant),
        )
    }));
    causes.extend((service.annotated_selector().is_some() && !service.is_annotated()).then(|| {
        let message = format!("It has spec.selector, so its annotation {key} is ignored.");
        Cause::hint(Reason::SelectorAnnotationIgnored, message, "Remove one of them.")
    }));
    causes
}
