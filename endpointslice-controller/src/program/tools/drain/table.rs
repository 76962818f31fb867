//! How far each diversion has got, by the reconciler's reports. The field names are in the JSON, so they never change.

use std::collections::BTreeMap;

use endpointslice_core::cluster::Place;
use endpointslice_core::reconciler::Reach;
use endpointslice_core::traffic::{Diversion, Reason};
use serde::Serialize;

use crate::program::formats::drains::Entry;
use crate::program::tools::source::{Foresight, Snapshot};
use crate::program::tools::terminal::{Report, Tone, count, some_of};

/// The most Services under one heading that get a line each.
const LINES: usize = 30;

#[derive(Default, Serialize)]
pub struct Table {
    #[serde(skip_serializing_if = "Option::is_none")]
    drains: Option<Vec<Row>>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    kind: &'static str,
    name: String,
    reason: String,
    #[serde(skip)]
    title: String,
    /// `None` unless it is in the list.
    #[serde(flatten)]
    entry: Option<Entry>,
    moved: Vec<Line>,
    moving: Vec<Line>,
    refused: Vec<Line>,
    exempt: Vec<Line>,
    not_ours: Vec<Line>,
}

#[derive(Serialize)]
struct Line {
    service: String,
    /// Its ready Pods in that place.
    pods: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    why: Option<String>,
}

impl Row {
    fn new(snapshot: &Snapshot, diversion: &Diversion) -> Self {
        let entry = snapshot.installation.drains.as_ref().and_then(|it| it.entries.get(&diversion.place));
        let entry = entry.filter(|_| diversion.reason.is_drain()).cloned();
        let mut title = diversion.to_string();
        match &entry {
            Some(Entry { since, by, until, .. }) => {
                title.extend(since.map(|since| format!(", since {since}")));
                title.extend(by.as_ref().map(|by| format!(", by {by}")));
                title.extend(until.map(|until| format!(", until {until}")));
            }
            None if diversion.reason == Reason::Drain => title += ", by a taint",
            None => {}
        }
        if !snapshot.nodes.values().any(|node| diversion.place.holds(node)) {
            title += ", but no Node is there";
        }
        let kind = if matches!(diversion.place, Place::Zone(_)) { "zone" } else { "node" };
        Self {
            kind,
            name: diversion.place.name().to_string(),
            reason: format!("{:?}", diversion.reason),
            title,
            entry,
            ..Self::default()
        }
    }

    fn show(&self, report: &mut Report, is_preview: bool) {
        report.section(if is_preview { format!("If {}", self.title) } else { self.title.clone() });
        let groups = [
            (Tone::Good, "Moved", &self.moved),
            (
                if is_preview { Tone::Good } else { Tone::Notable },
                if is_preview { "Would move" } else { "Still moving" },
                &self.moving,
            ),
            (Tone::Bad, "Refused", &self.refused),
            (Tone::Notable, "Exempt", &self.exempt),
            (Tone::Bad, "Not ours, so still sending traffic there", &self.not_ours),
        ];
        if groups.iter().all(|(.., lines)| lines.is_empty()) {
            report.line(Tone::Plain, "  No Service has a ready Pod there.");
        }
        for (tone, heading, lines) in groups.into_iter().filter(|(.., lines)| !lines.is_empty()) {
            report.line(tone, format!("  {heading}: {}", count(lines.len(), "Service")));
            if tone == Tone::Good {
                report.line(
                    Tone::Plain,
                    format!("    {}", some_of(&Vec::from_iter(lines.iter().map(|it| &it.service)))),
                );
                continue;
            }
            let width = lines.iter().take(LINES).map(|it| it.service.len()).max().unwrap_or_default();
            for Line { service, pods, why } in lines.iter().take(LINES) {
                let why = why.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
                report.line(Tone::Plain, format!("    {service:width$}  {}{why}", count(*pods, "Pod")));
            }
            if lines.len() > LINES {
                report
                    .line(Tone::Plain, format!("    and {} more, which -o json lists", lines.len() - LINES));
            }
        }
    }
}

impl Table {
    /// For these `places`, or for all.
    pub fn new(snapshot: &Snapshot, foresight: &Foresight, places: Option<&[Place]>) -> Self {
        let shown = foresight
            .reconciler()
            .diversions()
            .filter(|it| places.is_none_or(|places| places.contains(&it.place)));
        let mut rows =
            BTreeMap::from_iter(shown.map(|diversion| (diversion.clone(), Row::new(snapshot, &diversion))));
        for service in &snapshot.services {
            for diverted in foresight.diversions(service) {
                let Some(row) = rows.get_mut(&diverted.diversion) else { continue };
                let (lines, why) = match diverted.reach {
                    Reach::Moved => (&mut row.moved, None),
                    Reach::Moving => (&mut row.moving, None),
                    Reach::Refused(shortfall)
                        if shortfall.remaining > 0 && diverted.diversion.reason == Reason::Drain =>
                    {
                        (&mut row.refused, Some(format!("{shortfall}. --force overrides that")))
                    }
                    Reach::Refused(shortfall) => (&mut row.refused, Some(shortfall.to_string())),
                    Reach::Exempt(why) => (&mut row.exempt, Some(why.into())),
                    Reach::NotOurs => (&mut row.not_ours, None),
                };
                lines.push(Line {
                    service: format!("{}/{}", service.namespace, service.name),
                    pods: diverted.pods.len(),
                    why,
                });
            }
        }
        Self { drains: Some(rows.into_values().collect()) }
    }

    pub fn is_empty(&self) -> bool {
        self.drains.as_ref().is_none_or(Vec::is_empty)
    }

    pub fn show(&self, report: &mut Report, is_preview: bool) {
        for row in self.drains.iter().flatten() {
            row.show(report, is_preview);
        }
    }
}
