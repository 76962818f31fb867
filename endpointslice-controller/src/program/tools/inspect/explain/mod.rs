//! `explain`: whether a Service or a Pod gets traffic, why not, and what to do.

mod addresses;
mod case;
mod cause;
mod hints;
mod lookups;
mod near_misses;
mod pod;
mod pods;
mod policies;
mod routing;
mod service;
mod shared;
mod staleness;
mod text;
mod workloads;
mod zones;

use std::collections::HashSet;
use std::process::ExitCode;
use std::time::SystemTime;

use anyhow::bail;
use endpointslice_core::cluster::{Pod, Service};
use serde::Serialize;

use super::senders::AllSenders;
use super::subjects::{self, Subjects};
use super::{Explain, settle};
use crate::api::Api;
use crate::program::tools::settings::Settings;
use crate::program::tools::source::{self, Foresight, Snapshot, Whose, Writes};
use crate::program::tools::terminal::{self, Output, Report, Tone, count};
use addresses::Holders;
use cause::{Cause, Severity, Verdict};
use lookups::Lookups;
use near_misses::Candidates;
use pod::PodDiagnosis;
use policies::Policies;
use service::{Diagnosis, Evidence};
use shared::{Outages, Shared};
use staleness::Present;
use workloads::Workloads;

#[derive(Serialize)]
struct Document<'a> {
    /// The first of `pods`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pod: Option<&'a PodDiagnosis<'a>>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pods: &'a [PodDiagnosis<'a>],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    shared: &'a [Shared<'a>],
    services: &'a [Diagnosis<'a>],
    /// What was assumed, or could not be checked.
    notes: &'a [String],
}

pub async fn run(settings: &Settings, arguments: &Explain) -> anyhow::Result<ExitCode> {
    let mut subjects = Subjects::parse(&arguments.names)?;
    let mut snapshot = source::read(settings, &arguments.source).await?;
    subjects.drop_bare_kind(&snapshot);
    let all_services = snapshot.services.clone();
    let pods = narrow(&mut snapshot, &subjects)?;
    subjects::keep_labelled(&mut snapshot, &arguments.source)?;
    let is_sweep = subjects.services.is_empty() && pods.is_empty() && arguments.source.selector.is_none();

    let foresight = Foresight::new(&snapshot, settings, Whose::Either)?;
    let config = &foresight.config;
    let settle_time = arguments.source.settle_time;
    let mut passing = foresight.writes.clone();
    let mut lasting = Writes::new();
    if snapshot.slices_unknown {
        snapshot.notes.push("the files hold no EndpointSlices. Not checked: what is published".into());
    } else {
        lasting = settle::lasting(&snapshot, passing.clone(), (settings, Whose::Either), settle_time).await?;
        lasting.retain(|(namespace, name), _| !snapshot.is_foreseen(namespace, name));
        passing.retain(|key, _| !lasting.contains_key(key));
    }
    let present = look_up(&mut snapshot, pods.is_empty(), !lasting.is_empty(), &config.managed_by).await;

    let snapshot = &snapshot;
    let evidence = Evidence {
        snapshot,
        foresight: &foresight,
        present: Present { settle_time, ..present },
        lasting: &lasting,
        passing,
        senders: AllSenders::new(snapshot),
        workloads: Workloads::new(snapshot),
        policies: Policies::new(snapshot),
        holders: Holders::new(snapshot),
        outages: Outages::new(snapshot),
    };
    let diagnoses = snapshot.services.iter().map(|service| Diagnosis::new(&evidence, service));
    let (mut services, mut sound): (Vec<Diagnosis<'_>>, Vec<_>) =
        diagnoses.partition(|it| !is_sweep || it.is_suspect());
    sound.retain(|it| !it.causes.is_empty());
    services.sort_by_key(|it| it.verdict);
    let mut notes = snapshot.notes.clone();
    notes.extend(add_near_misses(&mut services, snapshot, &all_services));
    let shared = shared::find(
        services
            .iter()
            .chain(&sound)
            .map(|it| (format!("{}/{}", it.namespace, it.name), it.verdict, &it.causes[..])),
    );
    let diagnose_pod = |pod| {
        let selecting: Vec<_> = services.iter().filter(|it| selects(it.service, pod)).collect();
        PodDiagnosis::new(snapshot, pod, &selecting, &all_services)
    };
    let pods: Vec<PodDiagnosis<'_>> = pods.iter().map(diagnose_pod).collect();
    let shown: Vec<_> =
        services.iter().filter(|it| pods.is_empty() || subjects.services.contains(&it.name)).collect();
    match arguments.output {
        Output::Text => {
            let mut report = if is_sweep {
                sweep(&shown, &shared, snapshot.services.len())
            } else {
                in_full(&pods, &shown, &evidence)
            };
            report.notes(&notes);
            report.print()?;
        }
        format => terminal::print_document(
            &Document { pod: pods.first(), pods: &pods, shared: &shared, services: &services, notes: &notes },
            format,
        )?,
    }
    let mut verdicts = pods.iter().map(|it| it.verdict).chain(shown.iter().map(|it| it.verdict));
    Ok(ExitCode::from(u8::from(arguments.exit_code && verdicts.any(|verdict| verdict != Verdict::Healthy))))
}

fn selects(service: &Service, pod: &Pod) -> bool {
    service.namespace == pod.namespace && service.selects_pods() && service.matches(&pod.labels)
}

/// Keeps the Services that are named, and those that select a Pod that is. Returns those Pods.
fn narrow(snapshot: &mut Snapshot, subjects: &Subjects<'_>) -> anyhow::Result<Vec<Pod>> {
    let only = |found: usize, kind: &str, name: &str| match found {
        0 => bail!(snapshot.no_such(kind, name)),
        1 => Ok(()),
        _ => bail!("several namespaces have a {kind} {name:?}: choose one with -n"),
    };
    let mut pods = Vec::new();
    for &name in &subjects.pods {
        let found: Vec<&Pod> =
            snapshot.pods_in(snapshot.namespace.as_ref()).iter().filter(|pod| pod.name == name).collect();
        only(found.len(), "Pod", name)?;
        pods.extend(found.into_iter().cloned());
    }
    for &name in &subjects.services {
        only(snapshot.services.iter().filter(|service| service.name == name).count(), "Service", name)?;
    }
    if !pods.is_empty() || !subjects.services.is_empty() {
        snapshot.services.retain(|it| {
            subjects.services.contains(&it.name.as_str()) || pods.iter().any(|pod| selects(it, pod))
        });
    }
    Ok(pods)
}

/// Reads from a live cluster only what these Services call for.
async fn look_up(
    snapshot: &mut Snapshot,
    are_only_services: bool,
    are_late: bool,
    managed_by: &str,
) -> Present {
    let (Some(session), Some(first)) = (snapshot.session.clone(), snapshot.services.first().cloned()) else {
        return Present::default();
    };
    let has_annotated = snapshot.services.iter().any(Service::is_annotated);
    let is_one = snapshot.services.iter().all(|service| service.namespace == first.namespace);
    let selector =
        if are_only_services && snapshot.services.len() == 1 { first.effective_selector() } else { None };
    let mut lookups = Lookups { api: Api::new(session), snapshot };
    lookups
        .details(is_one.then_some(&first.namespace), &selector.map(|it| it.to_string()).unwrap_or_default())
        .await;
    let leases = lookups.leases(managed_by, are_late || has_annotated).await;
    Present { now: Some(SystemTime::now()), leases, ..Present::default() }
}

/// Returns a note, if not all Pods were looked at.
fn add_near_misses(services: &mut [Diagnosis<'_>], snapshot: &Snapshot, all: &[Service]) -> Option<String> {
    let candidates = Candidates::new(snapshot, all, services.len());
    for it in services.iter_mut() {
        it.add(candidates.causes(it.service, it.matching_pods == 0));
    }
    let is_cut_short = services.iter().any(|it| candidates.is_cut_short(it.service));
    is_cut_short.then(|| {
        "only some Pods were checked for labels that nearly match. Name fewer Services to check more".into()
    })
}

fn sweep(suspects: &[&Diagnosis<'_>], shared: &[Shared<'_>], total: usize) -> Report {
    let mut report = Report::new();
    let troubled = suspects.iter().filter(|it| it.verdict != Verdict::Healthy).count();
    let verb = if troubled == 1 { "has" } else { "have" };
    let more = match suspects.len() - troubled {
        0 => String::new(),
        hinted => format!(" {hinted} more may have one."),
    };
    let tone = if suspects.is_empty() { Tone::Good } else { Tone::Bad };
    report.line(tone, format!("{troubled} of {} {verb} a problem.{more}", count(total, "Service")));
    for cause in shared {
        text::shared(&mut report, cause);
    }
    let told = HashSet::<_>::from_iter(shared.iter().map(|it| (it.place, it.message)));
    let is_its_own = |cause: &Cause| {
        cause.place.as_ref().is_none_or(|place| !told.contains(&(place.as_str(), cause.message.as_str())))
    };
    for service in suspects {
        let (own, others): (Vec<&Cause>, Vec<&Cause>) =
            service.causes.iter().partition(|cause| is_its_own(cause));
        let is_explained =
            others.iter().any(|it| it.severity == Severity::Problem) && !own.iter().any(|it| it.is_grave());
        if !is_explained {
            text::brief(&mut report, service, own);
        }
    }
    report
}

fn in_full(pods: &[PodDiagnosis<'_>], services: &[&Diagnosis<'_>], evidence: &Evidence<'_>) -> Report {
    let mut report = Report::new();
    for pod in pods {
        text::pod(&mut report, pod);
    }
    for service in services {
        text::brief(&mut report, service, &service.causes);
        text::details(&mut report, evidence, service);
    }
    report
}
