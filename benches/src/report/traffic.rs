//! What each proxy gets, and how soon.

use super::format::{Unit, table, verdict};
use crate::options::spelling;
use crate::results::{Figures, Record, Sheet, UPSTREAM, Variant};
use crate::scenario::Scenario;

/// Upstream's record and ours, of each scenario that both ran.
pub fn pairs<'a>(sheet: &Sheet<'a>, build: &str) -> impl Iterator<Item = [&'a Record; 2]> {
    let ours = sheet.records().filter(move |record| record.contender == build);
    ours.filter_map(move |it| Some([sheet.get(it.scenario.counterpart(), it.variant, UPSTREAM)?, it]))
}

pub fn series(pair: [&Record; 2], unit: Unit, read: fn(&Figures) -> Option<f64>) -> String {
    pair.map(|record| unit.show(read(&record.figures))).join(" / ")
}

/// The most bytes, as a part of upstream's.
fn byte_target(scenario: Scenario) -> f64 {
    match scenario {
        Scenario::RollingSmall => 0.18,
        Scenario::RollingPart => 0.25,
        Scenario::RollingFast => 0.7,
        Scenario::RollingTakenOver => 0.75,
        _ => 1.0,
    }
}

pub fn bytes(title: &str, sheet: &Sheet, build: &str) -> String {
    let row = |pair @ [upstream, ours]: [&Record; 2]| {
        let part = ours.figures.bytes as f64 / upstream.figures.bytes as f64;
        let target = byte_target(ours.scenario);
        [
            spelling(ours.scenario),
            spelling(ours.variant),
            series(pair, Unit::Count, |figures| Some(figures.writes as f64)),
            series(pair, Unit::Kibibytes, |figures| Some(figures.bytes as f64)),
            Unit::Percent.show(part),
            Unit::Percent.show(target),
            verdict(part.is_finite().then_some(part <= target)),
        ]
    };
    let head = ["Scenario", "Variant", "Writes", "Bytes", "Our part", "Target", "Result"];
    table(title, head, pairs(sheet, build).map(row))
}

pub fn latency(title: &str, sheet: &Sheet, build: &str) -> String {
    let row = |pair @ [upstream, ours]: [&Record; 2]| {
        let within =
            |read: fn(&Figures) -> Option<f64>| Some(read(&ours.figures)? <= read(&upstream.figures)?);
        let withdrawals = within(Figures::withdrawal_median)? && within(Figures::withdrawal_p99)?;
        Some([
            spelling(ours.scenario),
            series(pair, Unit::Seconds, Figures::withdrawal_median),
            series(pair, Unit::Seconds, Figures::withdrawal_p99),
            verdict(Some(withdrawals)),
            series(pair, Unit::Seconds, Figures::addition_p99),
            verdict(within(Figures::addition_p99)),
        ])
    };

    let head = ["Scenario", "Withdrawal, median", "Withdrawal, p99", "No later?", "Ready, p99", "No later?"];
    table(title, head, pairs(sheet, build).filter(|[_, ours]| ours.variant == Variant::Plain).filter_map(row))
}
