//! The measures that have a target, and whether each is met.

use super::format::{Unit, ratio, table, verdict};
use crate::results::{FLOOR, Figures, Sheet, UPSTREAM};
use crate::scenario::Scenario::{self, *};

#[derive(Clone, Copy)]
pub enum Target {
    /// Upstream's figure is at least this many times ours.
    TimesLess(f64),
    /// Ours is at most this many times the floor.
    OfFloor(f64),
    /// Shown for comparison only.
    Unset,
}

pub struct Measure {
    pub name: &'static str,
    pub unit: Unit,
    pub upstream: Option<f64>,
    pub ours: Option<f64>,
    pub floor: Option<f64>,
    target: Target,
}

impl Measure {
    pub fn met(&self) -> Option<bool> {
        match self.target {
            Target::TimesLess(times) => Some(self.upstream? >= self.ours? * times),
            Target::OfFloor(times) => Some(self.ours? <= self.floor? * times),
            Target::Unset => None,
        }
    }

    fn target(&self) -> String {
        match self.target {
            Target::TimesLess(times) => format!("{times}× less"),
            Target::OfFloor(times) => {
                format!("within {times}× the floor (is {})", Unit::Times.show(ratio(self.ours, self.floor)))
            }
            Target::Unset => String::new(),
        }
    }
}

type Read = fn(&Figures) -> Option<f64>;

pub fn measures(sheet: &Sheet, build: &str) -> Vec<Measure> {
    use Target::*;
    let timed = |name, scenario, read: Read, target| {
        let of = |contender| sheet.plain(scenario, contender).and_then(read);
        Measure {
            name,
            unit: Unit::Seconds,
            upstream: of(UPSTREAM),
            ours: of(build),
            floor: of(FLOOR),
            target,
        }
    };
    // Upstream's cost grows with the Pods in a namespace, so spreading them leaves less to save.
    let [small, startup] = if sheet.size.namespaces == 1 { [30.0, 25.0] } else { [6.0, 10.0] };
    let [upstream, ours] = peaks([(sheet, UPSTREAM), (sheet, build)]);
    let name = "Peak resident memory";
    let target = TimesLess(15.0);
    let mut measures = vec![
        timed("CPU per readiness change, large Service", Large, Figures::cpu_per_change, TimesLess(150.0)),
        timed("CPU per readiness change, small Service", Small, Figures::cpu_per_change, TimesLess(small)),
        timed("CPU from start to all slices written", Startup, Figures::cpu, TimesLess(startup)),
        Measure { name, unit: Unit::Bytes, upstream, ours, floor: None, target },
        timed("Median time to withdraw, large Service", Large, Figures::withdrawal_median, OfFloor(1.25)),
        timed("Median time to withdraw, small Service", Small, Figures::withdrawal_median, Unset),
        timed("p99 time to withdraw, steady changes", Steady, Figures::withdrawal_p99, TimesLess(10.0)),
        timed("p99 time to add, steady changes", Steady, Figures::addition_p99, TimesLess(10.0)),
        timed(
            "p99 time to withdraw, steady changes, default rate limit",
            Limited,
            Figures::withdrawal_p99,
            TimesLess(1.5),
        ),
    ];
    measures.retain(|measure| measure.upstream.or(measure.ours).is_some());
    measures
}

/// The peak memory of two runners, over the same scenarios unless one of them ran none.
fn peaks(runners: [(&Sheet, &str); 2]) -> [Option<f64>; 2] {
    let peaks = runners.map(|(sheet, contender)| {
        [Startup, Large, Small, Steady].map(|s| Some(sheet.plain(s, contender)?.process?.resident_peak))
    });
    let shared = |at: &usize| peaks.iter().all(|of| of[*at].is_some() || of.iter().all(Option::is_none));
    peaks.map(|of| (0..of.len()).filter(shared).filter_map(|at| of[at]).max().map(|bytes| bytes as f64))
}

pub fn headline(title: &str, sheet: &Sheet, build: &str) -> String {
    let row = |m: Measure| {
        let [upstream, ours, floor] = [m.upstream, m.ours, m.floor].map(|value| m.unit.show(value));
        [
            m.name.into(),
            upstream,
            ours,
            floor,
            Unit::Times.show(ratio(m.upstream, m.ours)),
            m.target(),
            verdict(m.met()),
        ]
    };
    let head = ["Measure", "Upstream", "Ours", "Floor", "Ratio", "Target", "Result"];
    table(title, head, measures(sheet, build).into_iter().map(row))
}

pub fn growth(title: &str, small: &Sheet, large: &Sheet, build: &str) -> String {
    let [few, many] = [small, large].map(|sheet| sheet.size.pods() as f64);
    let timed = |name: &str, scenario: Scenario, read: Read, limit: f64| {
        let [before, after] = [small, large].map(|sheet| sheet.plain(scenario, build).and_then(read));
        let growth = ratio(after, before)?;
        let [before, after] = [before, after].map(|value| Unit::Seconds.show(value));
        let target = format!("at most {}", Unit::Times.show(limit));
        Some([name.into(), before, after, Unit::Times.show(growth), target, verdict(Some(growth <= limit))])
    };
    let memory = || {
        let [before, after] = peaks([(small, build), (large, build)]);
        let per_pod = (after? - before?) / (many - few);
        let [before, after, growth] = [before?, after?, per_pod].map(|value| Unit::Bytes.show(value));
        let target = "at most 600 B a Pod".into();
        Some([
            "Peak resident memory".into(),
            before,
            after,
            growth + " a Pod",
            target,
            verdict(Some(per_pod <= 600.0)),
        ])
    };
    let rows = [
        timed("CPU per readiness change, large Service", Large, Figures::cpu_per_change, 1.5),
        timed("CPU per readiness change, small Service", Small, Figures::cpu_per_change, 1.5),
        timed("CPU from start to all slices written", Startup, Figures::cpu, many / few),
        timed("Time from start to all slices written", Startup, |figures| Some(figures.elapsed), many / few),
        memory(),
    ];
    let head = ["Measure", &format!("{few} Pods"), &format!("{many} Pods"), "Growth", "Target", "Result"];
    table(title, head, rows.into_iter().flatten())
}

pub fn memory(title: &str, sheet: &Sheet, build: &str) -> String {
    let row = |name: String, before: u64, after: u64, limit: f64| {
        let growth = after as f64 / before as f64;
        let [before, after] = [before, after].map(|bytes| Unit::Bytes.show(bytes as f64));
        [
            name,
            before,
            after,
            Unit::Times.show(growth),
            format!("under {limit}×"),
            verdict(Some(growth < limit)),
        ]
    };
    let relist = sheet.plain(Relist, build).and_then(|figures| figures.process).map(|usage| {
        row("At rest, then the peak of a relist".into(), usage.resident_before, usage.resident_peak, 2.0)
    });
    let churn = sheet.plain(Churn, build).and_then(|figures| {
        let rounds = &figures.resident_after_round;
        Some(row(
            format!("After round 1 of churn, then round {}", rounds.len()),
            *rounds.first()?,
            *rounds.last()?,
            1.1,
        ))
    });
    table(
        title,
        ["Resident memory", "First", "Then", "Growth", "Target", "Result"],
        relist.into_iter().chain(churn),
    )
}
