//! What the contenders cost the API server.

use super::format::{ABSENT, Unit, ratio, table, verdict};
use crate::options::spelling;
use crate::results::{Figures, Record, Sheet, UPSTREAM, Variant};
use crate::scenario::Scenario;

fn series<const N: usize>(
    records: [Option<&Record>; N],
    unit: Unit,
    read: fn(&Figures) -> Option<f64>,
) -> String {
    records.map(|record| unit.show(record.and_then(|record| read(&record.figures)))).join(" / ")
}

/// The target, no more than upstream, is judged at matched latency where that was run.
pub fn cost(title: &str, sheet: &Sheet, build: &str) -> String {
    let row = |upstream: &Record| {
        let ours = sheet.get(upstream.scenario, upstream.variant, build)?;
        let matched = sheet.records().find(|r| {
            r.scenario == ours.scenario && r.contender == build && r.variant.matches() == Some(ours.variant)
        });
        let (all, judged) = ([Some(upstream), Some(ours), matched], &matched.unwrap_or(ours).figures);
        let cpu = judged.api_server_cpu / upstream.figures.api_server_cpu;
        Some([
            spelling(ours.scenario),
            all.map(|record| Unit::Seconds.show(record.map(|record| record.batch_period))).join(" / "),
            series(all, Unit::Seconds, Figures::median),
            series(all, Unit::Count, |figures| Some(figures.writes as f64)),
            verdict(Some(judged.writes <= upstream.figures.writes)),
            series(all, Unit::Seconds, |figures| Some(figures.api_server_cpu)),
            format!("{} ({})", verdict(Some(cpu <= 1.0)), Unit::Times.show(cpu)),
        ])
    };
    let head =
        ["Scenario", "Batch period", "Median latency", "Writes", "No more?", "API server CPU", "No more?"];
    table(title, head, sheet.records().filter(|record| record.contender == UPSTREAM).filter_map(row))
}

pub fn stripping(title: &str, sheet: &Sheet, build: &str) -> String {
    let row = |on: &Record| {
        let both = [Some(sheet.get(on.scenario, Variant::Plain, build)?), Some(on)];
        Some([
            spelling(on.scenario),
            series(both, Unit::Count, |figures| Some(figures.writes as f64)),
            series(both, Unit::Seconds, |figures| Some(figures.api_server_cpu)),
            series(both, Unit::Seconds, Figures::median),
            series(both, Unit::Seconds, Figures::p99),
        ])
    };
    let stripped = sheet.records().filter(|r| r.variant == Variant::Stripped && r.contender == build);
    table(
        title,
        ["Scenario", "Writes", "API server CPU", "Median latency", "p99 latency"],
        stripped.filter_map(row),
    )
}

/// Who is busy when work is pushed through: the one that needs more CPU is the limit.
pub fn limit(title: &str, sheet: &Sheet, build: &str) -> String {
    let row = |(scenario, contender): (Scenario, &str)| {
        let figures = sheet.plain(scenario, contender)?;
        let (own, server) = (figures.cpu()?, figures.api_server_cpu + figures.etcd_cpu);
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
