//! The comparisons for people: a table of all, or a bar for each figure of a few.

use super::advice::Choice;
use super::comparison::{Comparison, DrainPreview, Outcome, Zone};
use super::savings::{Figures, Row, Total};
use crate::program::tools::terminal::{Report, Tone, count};

const BAR_WIDTH: usize = 12;
/// The overload that fills a bar.
const FULL_OVERLOAD: f64 = 2.0;

fn percent(fraction: f64) -> String {
    format!("{:.0}%", 100.0 * fraction)
}

fn verdict(Row { comparison, advice, .. }: &Row<'_>) -> String {
    let Choice { setting, .. } = &advice.recommended;
    let setting =
        if advice.recommended.is_stock() { setting.clone() } else { format!("a bound of {setting}") };
    match &advice.command {
        None => "as it is".into(),
        Some(_) if advice.recommended.crossing > comparison.now.crossing => {
            format!("{setting}, since a Pod runs at {:+.0}%", 100.0 * comparison.now.overload)
        }
        Some(_) if advice.recommended.is_stock() => format!("{setting}, which is as good as a bound"),
        Some(_) => setting,
    }
}

/// One line for each Service, and the total.
pub fn table(report: &mut Report, rows: &[Row<'_>], total: &Total) {
    let name = |row: &Row<'_>| format!("{}/{}", row.comparison.namespace, row.comparison.name);
    let width = rows.iter().map(|row| name(row).len()).max().unwrap_or_default().max("SERVICE".len());
    let has_bytes = total.weighed_by == "bytes";
    let mut line = |tone: Tone, name: &str, [weight, now, stock, ours, saves]: [String; 5], rest: &str| {
        report.line(
            tone,
            format!("{name:width$}  {weight:>9}  {now:>5}  {stock:>5}  {ours:>5}  {saves:>9}  {rest}")
                .trim_end(),
        );
    };
    let cells = |weight: f64, crossing: [f64; 3], saving: f64| {
        let weight = if has_bytes { format!("{:.1}", weight / 1e9) } else { weight.to_string() };
        let saves = match total.price_per_byte {
            Some(price) => format!("{:.2}", saving * price),
            None => format!("{:.1}%", 100.0 * saving / total.weight.max(f64::MIN_POSITIVE)),
        };
        let [now, stock, ours] = crossing.map(percent);
        [weight, now, stock, ours, saves]
    };
    line(
        Tone::Heading,
        "SERVICE",
        [if has_bytes { "GB" } else { "PODS" }, "NOW", "STOCK", "OURS", "SAVES"].map(String::from),
        "RECOMMENDED",
    );
    for row in rows {
        let crossing =
            [row.comparison.now.crossing, row.advice.best_stock.crossing, row.advice.recommended.crossing];
        line(Tone::Plain, &name(row), cells(row.weight, crossing, row.saving()), &verdict(row));
    }
    let Figures { now, best_stock, recommended } = total.crossing;
    line(
        Tone::Heading,
        "Total",
        cells(
            total.weight,
            [now, best_stock, recommended],
            rows.iter().fold(0.0, |sum, row| sum + row.saving()),
        ),
        "",
    );

    report.gap();
    let weight = if has_bytes { "their bytes" } else { "their ready Pods" };
    let [now, stock, ours] = [now, best_stock, recommended].map(percent);
    report.line(Tone::Good, format!("{now} of the traffic crosses zones now, {stock} would with Kubernetes' best safe setting for each Service, and {ours} as recommended."));
    if let Some(Figures { now, best_stock, recommended }) = total.cost {
        report.line(Tone::Good, format!("For the time that the bytes cover, that costs {now:.2}, {best_stock:.2} and {recommended:.2}. SAVES is money too."));
    }
    report.line(
        Tone::Plain,
        format!(
            "Services are weighed by {weight}.{}",
            if total.cost.is_some() { "" } else { " SAVES is a part of all traffic." }
        ),
    );
}

pub fn details(report: &mut Report, rows: &[Row<'_>]) {
    for row in rows {
        show(report, &row.comparison);
        report.line(Tone::Plain, format!("  Recommended: {}", verdict(row)));
    }
}

pub fn commands(report: &mut Report, rows: &[Row<'_>]) {
    let changing = Vec::from_iter(
        rows.iter().filter_map(|row| Some((row.advice.command.as_ref()?, &row.advice.recommended))),
    );
    if changing.is_empty() {
        return;
    }
    report.section("To apply it");
    for (command, _) in &changing {
        report.line(Tone::Plain, format!("  {command}"));
    }
    if changing.iter().any(|(_, choice)| !choice.is_stock()) {
        report.line(Tone::Notable, "  # A bound needs this controller, serving or steering the Service.");
    }
    if changing.iter().any(|(_, choice)| choice.setting == "PreferSameZone") {
        report.line(Tone::Notable, "  # Before Kubernetes 1.34, write PreferClose for PreferSameZone.");
    }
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
