//! `plan`: the writes that the controller would make now.

use std::process::ExitCode;

use endpointslice_core::reconciler::{Finding, Services};
use endpointslice_core::{Verb, Write, publisher};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use serde_json::json;

use super::{settle, subjects};
use crate::program::formats::differences;
use crate::program::tools::inspect::Plan;
use crate::program::tools::settings::Settings;
use crate::program::tools::source::{self, Foresight, Key, Whose, Writes};
use crate::program::tools::terminal::{self, ERROR_STATUS, Output, Report, Tone, count};

pub async fn run(settings: &Settings, arguments: &Plan) -> anyhow::Result<ExitCode> {
    let mut snapshot = source::read(settings, &arguments.source).await?;
    subjects::keep_services(&mut snapshot, &arguments.names, &arguments.source)?;
    if snapshot.slices_unknown {
        snapshot.notes.push("the files hold no EndpointSlices, so every slice counts as new".into());
    }
    for note in &snapshot.notes {
        terminal::remark("note", note);
    }
    let Foresight { writes, notices, config, .. } = Foresight::new(&snapshot, settings, Whose::Ours)?;
    let writes =
        settle::lasting(&snapshot, writes, (settings, Whose::Ours), arguments.source.settle_time).await?;
    let mut status = u8::from(!writes.is_empty());
    for notice in notices {
        let text = match notice.finding {
            Finding::PodLeftOut(pod, why) => format!("Pod {pod} is left out: {why}"),
            Finding::Slices(publisher::Finding::SelectorRemoved) => {
                "it has no selector, so its slices stay as they are".into()
            }
            Finding::InvalidSelector(error) => {
                status = ERROR_STATUS;
                terminal::remark(
                    "error",
                    &format!(
                        "{}: no Pod is added, because of its selector annotation: {error}",
                        notice.service
                    ),
                );
                continue;
            }
            Finding::AnnotationLost => {
                status = ERROR_STATUS;
                terminal::remark(
                    "error",
                    &format!(
                        "{}: it has lost its selector annotation, so no Pod is added. Put a selector back",
                        notice.service
                    ),
                );
                continue;
            }
            Finding::MisspeltAnnotation(misspelling) => misspelling.to_string(),
            Finding::AnnotationOverruled => {
                "it has spec.selector, so its selector annotation is ignored".into()
            }
            Finding::UnknownTrafficDistribution(value) => {
                format!("trafficDistribution {value:?} is unknown and gives no hints")
            }
            Finding::InvalidZoneSettings(error) => format!("it gets no bounded hints, because {error}"),
            Finding::DrainRefused(diversion, shortfall) => {
                format!("{diversion}, but keeps its traffic, because {shortfall}")
            }
            Finding::TooLargeForABound => {
                "it has too many slices for a bound under steering. Adopt it".into()
            }
            _ => continue,
        };
        terminal::remark("warning", &format!("{}: {text}", notice.service));
    }
    for service in &snapshot.services {
        let name = format!("{}/{}", service.namespace, service.name);
        for text in snapshot.leftovers(service) {
            terminal::remark("warning", &format!("{name}: {text}"));
        }
    }
    snapshot
        .services
        .retain(|service| config.services == Services::All || config.steers || service.is_annotated());
    match arguments.output {
        Output::Text => text(&writes, snapshot.services.len()).print()?,
        format => terminal::print_document(&document(&writes), format)?,
    }
    Ok(ExitCode::from(status))
}

fn text(writes: &Writes, services: usize) -> Report {
    let mut report = Report::new();
    for ((namespace, name), writes) in writes {
        report.section(format!("{namespace}/{name}"));
        for write in writes.iter() {
            show(&mut report, write);
        }
    }
    let total = |verb: Verb| writes.values().flatten().filter(|write| write.verb == verb).count();
    report.section(match writes.len() {
        0 => format!("No changes in {}.", count(services, "Service")),
        changed => {
            let [creates, updates, deletes] = [Verb::Create, Verb::Update, Verb::Delete].map(total);
            format!(
                "{creates} to create, {updates} to update, {deletes} to delete, in {changed} of {}.",
                count(services, "Service")
            )
        }
    });
    report
}

pub fn show(report: &mut Report, write: &Write) {
    let slice = &write.slice;
    // The controller picks its own random ending.
    let name = if write.verb == Verb::Create {
        format!("{}*", slice.generate_name.clone().unwrap_or_default())
    } else {
        slice.name.to_string()
    };
    report.line(
        Tone::Plain,
        format!("  {} {name} ({}, {}): {}", write.verb, slice.address_type, slice.ports, write.reason),
    );
    let slice_changes =
        write.previous.iter().flat_map(|previous| differences::slice_changes(previous, slice));
    for line in slice_changes.chain(write.changes().iter().map(differences::change)) {
        let tone = match line.chars().next() {
            Some('+') => Tone::Good,
            Some('-') => Tone::Bad,
            _ => Tone::Notable,
        };
        report.line(tone, format!("    {line}"));
    }
}

fn document(writes: &Writes) -> serde_json::Value {
    let entry = |(namespace, name): &Key, write: &Write| {
        json!({
            "verb": write.verb.as_str(),
            "service": format!("{namespace}/{name}"),
            "reason": write.reason.to_string(),
            "slice": EndpointSlice::from(&write.slice),
            "previous": write.previous.as_ref().map(EndpointSlice::from),
        })
    };
    let entries =
        writes.iter().flat_map(|(service, writes)| writes.iter().map(|write| entry(service, write)));
    json!({ "writes": entries.collect::<Vec<_>>() })
}
