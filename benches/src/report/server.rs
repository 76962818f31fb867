//! What the contenders cost the control plane.

use super::format::{ABSENT, Unit, ratio, table};
use super::traffic::{pairs, series};
use crate::options::spelling;
use crate::results::{Figures, Record, Sheet, UPSTREAM, Variant};
use crate::scenario::Scenario;

pub fn cost(title: &str, sheet: &Sheet, build: &str) -> String {
    let row = |pair @ [upstream, ours]: [&Record; 2]| {
        [
            spelling(ours.scenario),
            spelling(ours.variant),
            series(pair, Unit::Seconds, |figures| Some(figures.cpu()? + figures.companion_cpu)),
            series(pair, Unit::Seconds, |figures| Some(figures.api_server_cpu)),
            series(pair, Unit::Seconds, |figures| Some(figures.etcd_cpu)),
            series(pair, Unit::Seconds, Figures::control_plane_cpu),
            Unit::Percent.show(ratio(ours.figures.control_plane_cpu(), upstream.figures.control_plane_cpu())),
        ]
    };
    let head = ["Scenario", "Variant", "Controllers", "API server", "etcd", "Together", "Our part"];
    table(title, head, pairs(sheet, build).map(row))
}

pub fn stripping(title: &str, sheet: &Sheet, build: &str) -> String {
    let row = |on: &Record| {
        let both = [sheet.get(on.scenario, Variant::Plain, build)?, on];
        Some([
            spelling(on.scenario),
            series(both, Unit::Kibibytes, |figures| Some(figures.bytes as f64)),
            series(both, Unit::Seconds, |figures| Some(figures.api_server_cpu)),
            series(both, Unit::Seconds, Figures::withdrawal_median),
        ])
    };
    let stripped = sheet.records().filter(|r| r.variant == Variant::Stripped && r.contender == build);
    table(title, ["Scenario", "Bytes", "API server CPU", "Withdrawal, median"], stripped.filter_map(row))
}

/// Who is busy when work is pushed through: the one that needs more CPU is the limit.
pub fn limit(title: &str, sheet: &Sheet, build: &str) -> String {
    let row = |(scenario, contender): (Scenario, &str)| {
        let figures = sheet.plain(scenario, contender)?;
        let own = figures.cpu()?;
        let server = figures.api_server_cpu + figures.etcd_cpu;
        let (work, unit) = match scenario {
            Scenario::Startup => (sheet.size.pods(), "Pods"),
            _ => (figures.changes, "changes"),
        };
        let rate = |seconds: f64| format!("{} {unit}/s", Unit::Count.show(work as f64 / seconds));
        Some([
            spelling(scenario),
            contender.into(),
            rate(figures.elapsed),
            Unit::Plain.show(own / figures.elapsed),
            Unit::Plain.show(server / figures.elapsed),
            if own > 0.0 { rate(own) } else { ABSENT.into() },
            Unit::Times.show(ratio(Some(server), Some(own))),
        ])
    };
    let runs = [Scenario::Startup, Scenario::Flood].into_iter().flat_map(|s| [(s, UPSTREAM), (s, build)]);
    let head = [
        "Scenario",
        "Contender",
        "Rate reached",
        "Its cores",
        "API server and etcd cores",
        "Its rate on one full core",
        "Their CPU over its",
    ];
    table(title, head, runs.filter_map(row))
}
