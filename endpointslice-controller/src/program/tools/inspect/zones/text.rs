//! The comparisons for people, with a bar for each figure.

use super::comparison::{Comparison, DrainPreview, Outcome, Zone};
use crate::program::tools::terminal::{Report, Tone, count};

const BAR_WIDTH: usize = 12;
/// The overload that fills a bar.
const FULL_OVERLOAD: f64 = 2.0;

pub fn report(services: &[Comparison<'_>]) -> Report {
    let mut report = Report::new();
    for service in services {
        show(&mut report, service);
    }

    report
}

fn show(report: &mut Report, service: &Comparison<'_>) {
    report.section(format!("{}/{}", service.namespace, service.name));
    let listed = |figure: fn(&Zone) -> String| {
        let named =
            |it: &Zone| format!("{} {}", if it.zone.is_empty() { "no zone" } else { &it.zone }, figure(it));
        Vec::from_iter(service.zones.iter().map(named)).join(", ")
    };
    let origin = if service.client_pods == 0 {
        "Node CPU".into()
    } else {
        count(service.client_pods as usize, "client Pod")
    };
    report.line(Tone::Plain, format!("  Ready Pods: {}", listed(|it| it.pods.to_string())));
    report.line(
        Tone::Plain,
        format!("  Demand, by {origin}: {}", listed(|it| format!("{:.0}%", 100.0 * it.demand))),
    );
    match service.drain {
        Some(DrainPreview { kept: kept @ 1.., .. }) => report.line(
            Tone::Bad,
            format!(
                "  The drain would leave {} with traffic, for the cause that the table below gives.",
                count(kept, "Pod")
            ),
        ),
        Some(DrainPreview { drained, .. }) => {
            report.line(Tone::Good, format!("  The drain would take {}.", count(drained, "Pod")))
        }
        None => {}
    }
    report.line(Tone::Plain, format!("  {:16}{:20}Hottest Pod", "", "Crosses zones"));
    row(report, Tone::Heading, if service.drain.is_some() { "Once drained" } else { "Now" }, &service.now);
    row(report, Tone::Plain, "No hints", &service.no_hints);
    row(report, Tone::Plain, "Auto", &service.auto);
    row(report, Tone::Plain, "PreferSameZone", &service.prefer_same_zone);
    row(report, Tone::Good, &format!("Bound of {}", service.max_zone_overload), &service.bounded);
}

fn row(report: &mut Report, tone: Tone, title: &str, outcome: &Outcome) {
    let crossing = format!("{:3.0}% {}", 100.0 * outcome.crossing, bar(outcome.crossing));
    let overload = format!("{:+4.0}% {}", 100.0 * outcome.overload, bar(outcome.overload / FULL_OVERLOAD));
    let off = outcome.off.as_ref().map(|why| format!("  off: {why}")).unwrap_or_default();
    report.line(tone, format!("  {title:16}{crossing:20}{overload}{off}"));
}

fn bar(fraction: f64) -> String {
    let filled = ((fraction * BAR_WIDTH as f64).ceil() as usize).min(BAR_WIDTH);
    "█".repeat(filled) + &"·".repeat(BAR_WIDTH - filled)
}
