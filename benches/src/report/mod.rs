//! Tables and a chart, drawn from the results alone.

mod chart;
mod format;
mod server;
mod targets;
mod traffic;

pub use chart::chart;

use crate::options::spelling;
use crate::results::{Figures, Record, Results, Sheet};
use format::{Unit, table};

/// Every table for which there are figures.
pub fn markdown(results: &Results) -> String {
    let mut text = String::new();
    let sheets = results.sheets();
    for sheet in &sheets {
        let size = sheet.size;
        text += &format!(
            "## {} Pods: one Service of {} and {} of {}, in {} namespaces, on {} Nodes\n\n",
            size.pods(),
            size.large_pods,
            size.small_services,
            size.small_pods,
            size.namespaces,
            size.nodes
        );
        for run in results.runs.iter().filter(|run| run.size == size) {
            text += &format!("- `{}` on {}, with Kubernetes {}\n", run.command, run.machine, run.kubernetes);
            text.extend(run.failures.iter().map(|failure| format!("  - **failed:** {failure}\n")));
        }
        text += "\n";
        for build in sheet.builds() {
            let title =
                |title: &str| if build == "ours" { title.into() } else { format!("{title} ({build})") };
            text += &traffic::bytes(&title("Bytes to each watcher: upstream / ours"), sheet, build);
            text += &traffic::latency(&title("From Pod to slice: upstream / ours"), sheet, build);
            text += &targets::headline(&title("Targets"), sheet, build);
            if sheets[0].size.pods() < size.pods() {
                text += &targets::growth(&title("Growth"), &sheets[0], sheet, build);
            }
            text += &targets::memory(&title("Memory over time"), sheet, build);
            text += &server::cost(&title("The control plane's CPU: upstream / ours"), sheet, build);
            text += &server::stripping(&title("`--strip-managed-fields`: off / on"), sheet, build);
            text += &server::limit(&title("Where the limit lies"), sheet, build);
        }
        text += &everything(sheet);
    }
    text
}

const FIGURES: [&str; 13] = [
    "Changes",
    "Time",
    "CPU",
    "Peak memory",
    "Withdrawal median",
    "Withdrawal p99",
    "Ready p99",
    "Writes",
    "Bytes",
    "Slices",
    "First list",
    "API server CPU",
    "etcd CPU",
];

fn cells(figures: &Figures) -> [String; FIGURES.len()] {
    [
        figures.changes.to_string(),
        Unit::Seconds.show(figures.elapsed),
        Unit::Seconds.show(figures.cpu()),
        Unit::Bytes.show(figures.process.map(|usage| usage.resident_peak as f64)),
        Unit::Seconds.show(figures.withdrawal_median()),
        Unit::Seconds.show(figures.withdrawal_p99()),
        Unit::Seconds.show(figures.addition_p99()),
        figures.writes.to_string(),
        Unit::Kibibytes.show(figures.bytes as f64),
        figures.slices.to_string(),
        Unit::Kibibytes.show(figures.list_bytes as f64),
        Unit::Seconds.show(figures.api_server_cpu),
        Unit::Seconds.show(figures.etcd_cpu),
    ]
}

/// One scenario's figures in a line.
pub fn summary(figures: &Figures) -> String {
    let measured = FIGURES.iter().zip(cells(figures)).filter(|(_, cell)| cell != format::ABSENT);
    measured.map(|(name, cell)| format!("{name} {cell}")).collect::<Vec<_>>().join(", ")
}

fn everything(sheet: &Sheet) -> String {
    const WHO: [&str; 3] = ["Scenario", "Variant", "Contender"];
    const COLUMNS: usize = WHO.len() + FIGURES.len();
    let row = |record: &Record| {
        let who = [spelling(record.scenario), spelling(record.variant), record.contender.clone()];
        let mut all = who.into_iter().chain(cells(&record.figures));
        std::array::from_fn(|_| all.next().unwrap_or_default())
    };
    let head = [&WHO[..], &FIGURES].concat();
    table::<COLUMNS>("All figures", std::array::from_fn(|at| head[at]), sheet.records().map(row))
}

#[cfg(test)]
mod tests;
