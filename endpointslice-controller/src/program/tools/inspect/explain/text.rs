//! Diagnoses for people: the verdict, then the causes, then the details.

use std::collections::BTreeMap;

use endpointslice_core::Slice;
use endpointslice_core::cluster::Selector;
use endpointslice_core::reconciler::{Config, Services, Standing};

use super::cause::{Cause, Severity, Verdict};
use super::hints;
use super::pod::PodDiagnosis;
use super::routing::{is_managed, manager};
use super::service::{Diagnosis, Evidence};
use super::shared::Shared;
use crate::program::tools::inspect::plan;
use crate::program::tools::terminal::{Report, Tone, count, some_of};

/// The most kinds of detail under one cause.
const DETAILS: usize = 8;

fn verdict(report: &mut Report, subject: &str, verdict: Verdict, summary: &str) {
    let (tone, state) = match verdict {
        Verdict::NotServing => (Tone::Bad, "is not serving"),
        Verdict::Degraded => (Tone::Notable, "is degraded"),
        Verdict::Healthy => (Tone::Good, "is healthy"),
    };
    report.gap();
    report.line(tone, format!("{subject} {state}. {summary}"));
}

fn cause(report: &mut Report, cause: &Cause) {
    let (tone, label) =
        if cause.severity == Severity::Problem { (Tone::Bad, "Problem") } else { (Tone::Notable, "Hint") };
    report.line(tone, format!("  {label}: {}", cause.message));
    let mut by_detail = BTreeMap::<&str, Vec<&str>>::new();
    for pod in &cause.pods {
        by_detail.entry(&pod.detail).or_default().push(&pod.name);
    }
    for (detail, names) in by_detail.iter().take(DETAILS) {
        report.line(Tone::Plain, format!("    {}: {detail}", some_of(names)));
    }
    match by_detail.values().skip(DETAILS).map(Vec::len).sum() {
        0 => {}
        rest => {
            report.line(Tone::Plain, format!("    and {}, which -o json lists", count(rest, "other Pod")))
        }
    }
    report.line(Tone::Plain, format!("    To do: {}", cause.advice));
}

pub fn shared(report: &mut Report, shared: &Shared<'_>) {
    report.gap();
    report.line(if shared.severity == Severity::Problem { Tone::Bad } else { Tone::Notable }, shared.message);
    report.line(
        Tone::Plain,
        format!("  It concerns {}: {}", count(shared.services.len(), "Service"), some_of(&shared.services)),
    );
    if !shared.not_serving.is_empty() {
        report.line(Tone::Bad, format!("  Not serving at all: {}", some_of(&shared.not_serving)));
    }
    report.line(Tone::Plain, format!("  To do: {}", shared.advice));
}

/// The verdict and the causes.
pub fn brief<'a>(
    report: &mut Report,
    diagnosis: &Diagnosis<'_>,
    causes: impl IntoIterator<Item = &'a Cause>,
) {
    let Diagnosis { namespace, name, .. } = diagnosis;
    verdict(report, &format!("Service {namespace}/{name}"), diagnosis.verdict, &diagnosis.summary);
    for it in causes {
        cause(report, it);
    }
}

pub fn details(report: &mut Report, evidence: &Evidence<'_>, diagnosis: &Diagnosis<'_>) {
    let (snapshot, config) = (evidence.snapshot, &evidence.foresight.config);
    let service = diagnosis.service;
    let stored = snapshot.slices_of(service);
    if let Some(selector) = service.effective_selector()
        && service.selects_pods()
    {
        report.section("Pods");
        let families: Vec<&str> = service.families.iter().map(|family| family.as_str()).collect();
        report.line(Tone::Plain, format!("  It selects {selector} ({}).", families.join(" and ")));
        if service.is_annotated() {
            report.line(
                Tone::Plain,
                format!(
                    "  That is its annotation {}, which only this controller reads.",
                    Selector::ANNOTATION
                ),
            );
        } else if evidence.foresight.report(service).is_some_and(|it| it.standing == Standing::Steered) {
            report.line(
                Tone::Plain,
                "  kube-controller-manager serves it, and this controller steers its slices.",
            );
        } else if config.services == Services::Annotated {
            report.line(
                Tone::Plain,
                "  kube-controller-manager serves it, and --services=annotated leaves it alone.",
            );
        }
        if service.publish_not_ready {
            report.line(
                Tone::Plain,
                "  publishNotReadyAddresses is set, so every published Pod counts as ready.",
            );
        }
        if !diagnosis.serving_pods.is_empty() {
            report.line(Tone::Good, format!("  It is served by {}.", some_of(&diagnosis.serving_pods)));
        }
        let live: Vec<&Slice> =
            stored.iter().filter(|slice| is_managed(slice, config) && !slice.deleting).collect();
        hints::show(report, evidence, service, &live);
    }
    if !stored.is_empty() || !diagnosis.writes.is_empty() {
        slices(report, diagnosis, stored, config);
    }
}

fn slices(report: &mut Report, diagnosis: &Diagnosis<'_>, stored: &[Slice], config: &Config) {
    report.section("Slices");
    for slice in stored {
        let size = slice.endpoints.len();
        let ready = slice.endpoints.iter().filter(|endpoint| endpoint.is_ready()).count();
        let remark = match is_managed(slice, config) {
            _ if slice.deleting => ", being deleted".into(),
            true => String::new(),
            false => format!(", managed by {}", manager(slice)),
        };
        let name = &slice.name;
        let family = slice.address_type;
        let max = config.max_endpoints;
        report.line(
            Tone::Plain,
            format!("  {name}  {family}  {size}/{max} endpoints, {ready} ready  {}{remark}", slice.ports),
        );
    }
    if !diagnosis.writes.is_empty() {
        report.line(
            Tone::Bad,
            format!("  Out of date. The controller would make {}:", count(diagnosis.writes.len(), "write")),
        );
        for write in diagnosis.writes {
            plan::show(report, write);
        }
    } else if diagnosis.service.selects_pods() {
        report.line(Tone::Good, "  Up to date.");
    }
}

pub fn pod(report: &mut Report, diagnosis: &PodDiagnosis<'_>) {
    let PodDiagnosis { namespace, name, .. } = diagnosis;
    verdict(report, &format!("Pod {namespace}/{name}"), diagnosis.verdict, &diagnosis.summary);
    for it in &diagnosis.causes {
        cause(report, it);
    }
    if !diagnosis.selected_by.is_empty() {
        report.section("Selected by");
        for service in &diagnosis.selected_by {
            report.line(Tone::Plain, format!("  {service}"));
        }
    }
    report.section("Published in");
    for it in &diagnosis.published {
        report.line(
            Tone::Plain,
            format!("  {} of Service {}: {} {}", it.slice, it.service, it.address, it.text),
        );
    }
    if diagnosis.published.is_empty() {
        report.line(Tone::Plain, "  No slice.");
    }
}
