use std::time::Duration;

use super::*;
use crate::results::{FLOOR, Run, Size, UPSTREAM, Usage, Variant};
use crate::scenario::Scenario::{self, *};
use crate::stats::Latency;

fn record(scenario: Scenario, contender: &str, figures: Figures) -> Record {
    Record { scenario, variant: Variant::Plain, contender: contender.into(), batch_period: 0.0, figures }
}

fn cpu(seconds: f64) -> Figures {
    Figures {
        changes: 100,
        process: Some(Usage { cpu: seconds, ..Default::default() }),
        ..Default::default()
    }
}

fn peak(bytes: u64) -> Figures {
    Figures { process: Some(Usage { resident_peak: bytes, ..Default::default() }), ..Default::default() }
}

fn latency(milliseconds: u64) -> Figures {
    Figures { latency: Latency::of(vec![Duration::from_millis(milliseconds)]), ..Default::default() }
}

fn run(pods: usize, records: impl Into<Vec<Record>>) -> Run {
    let size = Size { large_pods: pods, small_services: 0, small_pods: 0, nodes: 3 };
    let (command, machine, kubernetes, failures) = Default::default();
    Run { command, machine, kubernetes, size, records: records.into(), failures }
}

/// The cells of the row that begins so, in the last table with this title.
fn row(runs: impl Into<Vec<Run>>, title: &str, start: &str) -> Vec<String> {
    let text = markdown(&Results { runs: runs.into() });
    let table = text.rsplit_once(&format!("### {title}")).expect(title).1;
    let line = table.lines().find(|line| line.starts_with(&format!("| {start}"))).expect(start);
    line.trim_matches('|').split('|').skip(1).map(|cell| cell.trim().into()).collect()
}

#[test]
fn a_target_is_met_or_missed_by_the_ratio() {
    let against = |ours| {
        let records = [record(Large, UPSTREAM, cpu(10.0)), record(Large, "ours", cpu(ours))];
        row([run(10, records)], "Targets", "CPU per readiness change, large")
    };
    assert_eq!(against(0.08), ["100 ms", "800 µs", "–", "125×", "100× less", "met"]);
    assert_eq!(against(0.125), ["100 ms", "1.25 ms", "–", "80.0×", "100× less", "**missed**"]);
}

#[test]
fn median_latency_is_judged_against_the_floor() {
    let verdict = |ours| {
        let records = [record(Large, FLOOR, latency(100)), record(Large, "ours", latency(ours))];
        row([run(10, records)], "Targets", "Median latency, large").pop().unwrap()
    };
    assert_eq!([verdict(124), verdict(126)], ["met", "**missed**"]);
}

#[test]
fn a_later_run_replaces_only_what_it_measured() {
    let first = run(10, [record(Large, UPSTREAM, cpu(10.0)), record(Large, "ours", cpu(1.0))]);
    let second = run(10, [record(Large, "ours", cpu(0.5))]);
    assert_eq!(row([first, second], "Targets", "CPU per")[..2], ["100 ms", "5.00 ms"]);
}

#[test]
fn memory_growth_is_per_added_pod_over_the_same_scenarios() {
    let small =
        run(1000, [record(Startup, "ours", peak(5_000_000)), record(Steady, "ours", peak(9_000_000))]);
    let large = run(11_000, [record(Startup, "ours", peak(12_000_000))]);
    let cells = row([large, small], "Growth", "Peak resident");
    assert_eq!(cells[2..], ["700 B a Pod", "at most 600 B a Pod", "**missed**"]);
}

#[test]
fn writes_are_judged_at_matched_latency() {
    let writes = |writes| Figures { writes, ..Default::default() };
    let matched = Record { variant: Variant::Matched, ..record(Steady, "ours", writes(40)) };
    let records = [record(Steady, UPSTREAM, writes(50)), record(Steady, "ours", writes(90)), matched];
    assert_eq!(row([run(10, records)], "Cost", "steady")[2..4], ["50 / 90 / 40", "met"]);
}

#[test]
fn bars_are_in_proportion_and_need_both_contenders() {
    let ours = record(Large, "ours", cpu(1.0));
    assert!(chart(&Results { runs: vec![run(10, [ours.clone()])] }).is_err());
    let svg = chart(&Results { runs: vec![run(10, [ours, record(Large, UPSTREAM, cpu(4.0))])] }).unwrap();
    assert!(svg.contains(r#"width="560.0""#) && svg.contains(r#"width="140.0""#), "{svg}");
}
