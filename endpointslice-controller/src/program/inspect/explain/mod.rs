//! `explain`: whether a Service or a Pod gets traffic, why not, and what to do.

mod cause;
mod hints;
mod lookups;
mod near_misses;
mod pod;
mod pods;
mod service;
mod staleness;
mod text;

use std::process::ExitCode;
use std::time::SystemTime;

use anyhow::bail;
use endpointslice_core::cluster::{Pod, Service};
use endpointslice_core::reconciler::Services;
use endpointslice_core::{Name, Write};
use serde::Serialize;

use super::settle::{self, Writes};
use super::source::{self, Scope, Snapshot, service_name};
use super::terminal::{self, Report, Tone, count};
use super::{Explain, Output, Settings};
use crate::api::Api;
use cause::Verdict;
use lookups::Lookups;
use pod::PodDiagnosis;
use service::Diagnosis;
use staleness::Present;

enum Subject {
    Service,
    Pod(Box<Pod>),
    /// Every Service that has a problem.
    Troubled,
}

#[derive(Serialize)]
struct Document<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pod: Option<PodDiagnosis<'a>>,
    services: Vec<Diagnosis<'a>>,
    /// What was assumed, or could not be checked.
    notes: &'a [String],
}

pub async fn run(settings: &Settings, arguments: &Explain) -> anyhow::Result<ExitCode> {
    let scope = if arguments.all_namespaces { Scope::All } else { Scope::One };
    let mut snapshot = source::read(settings, &arguments.source, scope).await?;
    let all_services = snapshot.services.clone();
    let subject = narrow(&mut snapshot, arguments.subject.as_deref())?;

    // Whichever controller serves a Service, its slices should be the same.
    let mut config = settings.reconciler.clone();
    config.delete_orphaned &= std::mem::take(&mut config.services) == Services::All;
    let settle_time = arguments.source.settle_time;
    let writes = if snapshot.slices_unknown {
        snapshot.notes.push("the files hold no EndpointSlices. Not checked: what is published".into());
        Vec::new()
    } else {
        settle::lasting(&snapshot, snapshot.preview(&config)?.0, &config, settle_time).await?
    };
    let present =
        Present { settle_time, ..look_up(&mut snapshot, &subject, scope, &writes, &config.managed_by).await };

    let writes_of = |service: &Service| -> &[Write] {
        let key = (&service.namespace, &service.name);
        writes.binary_search_by_key(&key, |(it, _)| (&it.namespace, &it.name)).map_or(&[], |at| &writes[at].1)
    };
    let diagnose = |service| Diagnosis::new(&snapshot, service, writes_of(service), &config, &present);
    let mut services: Vec<Diagnosis<'_>> = snapshot.services.iter().map(diagnose).collect();
    services.retain(|it| !matches!(subject, Subject::Troubled) || it.verdict != Verdict::Healthy);
    services.sort_by_key(|it| it.verdict);
    for it in &mut services {
        it.add(near_misses::causes(&snapshot, it.service, &all_services, it.matching_pods == 0));
    }
    let pod = if let Subject::Pod(pod) = &subject {
        Some(PodDiagnosis::new(&snapshot, pod, &services, &all_services))
    } else {
        None
    };
    let worst = pod.as_ref().map(|it| it.verdict).or_else(|| Some(services.first()?.verdict));
    let document = Document { pod, services, notes: &snapshot.notes };
    match arguments.output {
        Output::Text => report(&document, &subject, &snapshot, settings).print()?,
        format => terminal::print_document(&document, format)?,
    }
    Ok(ExitCode::from(u8::from(arguments.exit_code && worst.is_some_and(|worst| worst != Verdict::Healthy))))
}

/// Keeps the Services that `argument` is about.
fn narrow(snapshot: &mut Snapshot, argument: Option<&str>) -> anyhow::Result<Subject> {
    let Some(argument) = argument else { return Ok(Subject::Troubled) };
    let only = |found: usize, kind: &str, name: &str, snapshot: &Snapshot| match found {
        0 => bail!(snapshot.no_such(kind, name)),
        1 => Ok(()),
        _ => bail!("several namespaces have a {kind} {name:?}: choose one with -n"),
    };
    if let Some(name) = ["pod/", "pods/", "po/"].iter().find_map(|prefix| argument.strip_prefix(prefix)) {
        let mut pods: Vec<Pod> = snapshot.pods.iter().filter(|pod| pod.name == name).cloned().collect();
        only(pods.len(), "Pod", name, snapshot)?;
        let pod = pods.remove(0);
        snapshot
            .services
            .retain(|it| it.namespace == pod.namespace && it.selects_pods() && it.matches(&pod.labels));
        return Ok(Subject::Pod(Box::new(pod)));
    }
    let name = service_name(argument);
    snapshot.services.retain(|service| service.name == name);
    only(snapshot.services.len(), "Service", name, snapshot)?;
    Ok(Subject::Service)
}

/// Reads from a live cluster only what these Services call for.
async fn look_up(
    snapshot: &mut Snapshot,
    subject: &Subject,
    scope: Scope,
    writes: &Writes,
    managed_by: &str,
) -> Present {
    let Some(session) = snapshot.session.clone() else { return Present::default() };
    let Some(first) = snapshot.services.first().cloned() else { return Present::default() };
    let is_one = snapshot.services.iter().all(|service| service.namespace == first.namespace);
    let namespace: Option<&Name> = is_one.then_some(&first.namespace);
    let is_unmatched = |it: &&Service| {
        scope == Scope::One
            && it.selects_pods()
            && !snapshot.pods_in(&it.namespace).iter().any(|pod| it.matches(&pod.labels))
    };
    let unmatched: Vec<_> =
        snapshot.services.iter().filter(is_unmatched).filter_map(Service::effective_selector).collect();
    let selector = first.effective_selector().filter(|_| matches!(subject, Subject::Service));
    let mut lookups = Lookups { api: Api::new(session), snapshot };
    if selector.is_some() || !matches!(subject, Subject::Service) {
        let selector = selector.map(|it| it.to_string()).unwrap_or_default();
        lookups.pod_details(namespace, &selector).await;
    }
    for selector in &unmatched {
        if !lookups.pods_elsewhere(selector).await {
            break;
        }
    }
    lookups.snapshot.pods_elsewhere.sort_by(|a, b| (&a.namespace, &a.name).cmp(&(&b.namespace, &b.name)));
    lookups.snapshot.pods_elsewhere.dedup();
    lookups.selector_readers().await;
    let mut leases = None;
    if !writes.is_empty() {
        lookups.write_failures(namespace).await;
        leases = lookups.leases(managed_by).await;
    }
    Present { now: Some(SystemTime::now()), leases, ..Present::default() }
}

fn report(document: &Document<'_>, subject: &Subject, snapshot: &Snapshot, settings: &Settings) -> Report {
    let mut report = Report::new();
    match (&document.pod, subject, document.services.len()) {
        (Some(pod), ..) => text::pod(&mut report, pod),
        (None, Subject::Troubled, troubled) => {
            let tone = if troubled == 0 { Tone::Good } else { Tone::Bad };
            let verb = if troubled == 1 { "has" } else { "have" };
            report.line(
                tone,
                format!("{troubled} of {} {verb} a problem.", count(snapshot.services.len(), "Service")),
            );
            for service in &document.services {
                text::brief(&mut report, service);
            }
        }
        (None, ..) => {
            for service in &document.services {
                text::brief(&mut report, service);
                text::details(&mut report, snapshot, service, &settings.reconciler);
            }
        }
    }
    if !document.notes.is_empty() {
        report.section("Notes");
        for note in document.notes {
            report.line(Tone::Notable, format!("  {note}"));
        }
    }
    report
}
