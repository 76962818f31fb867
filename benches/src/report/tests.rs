use std::time::Duration;

use super::*;
use crate::load::Size;
use crate::results::{FLOOR, Run, UPSTREAM, Usage, Variant};
use crate::scenario::Scenario::{self, *};
use crate::stats::Latency;

fn record(scenario: Scenario, contender: &str, figures: Figures) -> Record {
    Record { scenario, variant: Variant::Plain, contender: contender.into(), figures }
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
    Figures { withdrawals: Latency::of(vec![Duration::from_millis(milliseconds)]), ..Default::default() }
}

fn run(pods: usize, records: impl Into<Vec<Record>>) -> Run {
    let size = Size { large_pods: pods, small_services: 0, small_pods: 0, namespaces: 1, nodes: 3 };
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
    assert_eq!(against(0.05), ["100 ms", "500 µs", "–", "200×", "150× less", "met"]);
    assert_eq!(against(0.125), ["100 ms", "1.25 ms", "–", "80.0×", "150× less", "**missed**"]);
}

#[test]
fn median_latency_is_judged_against_the_floor() {
    let verdict = |ours| {
        let records = [record(Large, FLOOR, latency(100)), record(Large, "ours", latency(ours))];
        row([run(10, records)], "Targets", "Median time to withdraw, large").pop().unwrap()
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
fn bytes_are_judged_by_their_scenarios_target() {
    let verdict = |scenario| {
        let of = |contender, kibibytes: usize| {
            record(scenario, contender, Figures { bytes: kibibytes << 10, ..Default::default() })
        };
        row([run(10, [of(UPSTREAM, 100), of("ours", 20)])], "Bytes", "rolling").split_off(2)
    };
    assert_eq!(verdict(RollingSmall), ["100 KiB / 20 KiB", "20.0%", "18.0%", "**missed**"]);
    assert_eq!(verdict(RollingPart), ["100 KiB / 20 KiB", "20.0%", "25.0%", "met"]);
}

#[test]
fn each_figure_has_a_median_of_its_own() {
    let of = |(seconds, writes)| run(10, [record(Large, "ours", Figures { writes, ..cpu(seconds) })]);
    let mut results = Results { runs: [(2.0, 9), (7.0, 5), (1.0, 4)].map(of).into() };
    results.take_medians().unwrap();
    let figures = results.sheets()[0].plain(Large, "ours").unwrap();
    assert_eq!((figures.cpu(), figures.writes), (Some(2.0), 5));
}

#[test]
fn bars_are_in_proportion_and_need_both_contenders() {
    let ours = record(Large, "ours", cpu(1.0));
    assert!(chart(&Results { runs: vec![run(10, [ours.clone()])] }).is_err());
    let svg = chart(&Results { runs: vec![run(10, [ours, record(Large, UPSTREAM, cpu(4.0))])] }).unwrap();
    assert!(svg.contains(r#"width="560.0""#) && svg.contains(r#"width="140.0""#), "{svg}");
}
