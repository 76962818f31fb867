//! The race's figures, as kept in JSON. Times are in seconds and memory in bytes.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::load::Size;
use crate::scenario::Scenario;
use crate::stats::Latency;

pub const UPSTREAM: &str = "upstream";
pub const FLOOR: &str = "floor";

/// The flags that a contender runs with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Variant {
    /// No batch period
    Plain,
    /// With the batch period of --batch-ms
    Batched,
    /// Ours, with --strip-managed-fields
    Stripped,
    /// With kube-controller-manager's Endpoints controller on, as in a real control plane
    Whole,
}

/// A contender's process during one scenario.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Usage {
    pub cpu: f64,
    pub resident_before: u64,
    pub resident_peak: u64,
    pub resident_after: u64,
}

/// What one scenario cost.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Figures {
    /// The race's own writes of Pods and Nodes.
    pub changes: usize,
    /// Until the last change was sent and the last slice seen.
    pub elapsed: f64,
    /// The floor has no process.
    pub process: Option<Usage>,
    pub api_server_cpu: f64,
    pub etcd_cpu: f64,
    /// kube-controller-manager's, where it runs beside ours.
    pub companion_cpu: f64,
    pub writes: u64,
    /// What one watcher of the slices received.
    pub bytes: usize,
    /// The slices of the scenario's own Services at its end, and their size in a proxy's first list.
    pub slices: usize,
    pub list_bytes: usize,
    pub withdrawals: Option<Latency>,
    pub additions: Option<Latency>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resident_after_round: Vec<u64>,
}

impl Figures {
    pub fn cpu(&self) -> Option<f64> {
        Some(self.process?.cpu)
    }

    pub fn cpu_per_change(&self) -> Option<f64> {
        if self.changes == 0 { None } else { Some(self.cpu()? / self.changes as f64) }
    }

    pub fn control_plane_cpu(&self) -> Option<f64> {
        Some(self.cpu()? + self.companion_cpu + self.api_server_cpu + self.etcd_cpu)
    }

    pub fn withdrawal_median(&self) -> Option<f64> {
        Some(self.withdrawals?.median)
    }

    pub fn withdrawal_p99(&self) -> Option<f64> {
        Some(self.withdrawals?.p99)
    }

    pub fn addition_p99(&self) -> Option<f64> {
        Some(self.additions?.p99)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub scenario: Scenario,
    pub variant: Variant,
    pub contender: String,
    #[serde(flatten)]
    pub figures: Figures,
}

/// One invocation of the race.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    pub command: String,
    pub machine: String,
    pub kubernetes: String,
    pub size: Size,
    pub records: Vec<Record>,
    pub failures: Vec<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Results {
    pub runs: Vec<Run>,
}

impl Results {
    pub fn read(files: &[PathBuf]) -> Result<Self> {
        let mut runs = Vec::new();
        for file in files {
            let read = || anyhow::Ok(serde_json::from_slice::<Self>(&fs::read(file)?)?);
            runs.extend(read().with_context(|| format!("reading results from {}", file.display()))?.runs);
        }
        Ok(Self { runs })
    }

    /// Replaces the file in one step, so that a race that is cut off leaves a whole one.
    pub fn write(&self, file: &Path) -> Result<()> {
        let write = || {
            file.parent().map(fs::create_dir_all).transpose()?;
            let draft = file.with_added_extension("new");
            fs::write(&draft, serde_json::to_string_pretty(self)? + "\n")?;
            anyhow::Ok(fs::rename(draft, file)?)
        };
        write().with_context(|| format!("writing results to {}", file.display()))
    }

    /// Gives each record the medians of all that measured the same.
    pub fn take_medians(&mut self) -> Result<()> {
        let key = |size: Size, it: &Record| (size, it.scenario, it.variant, it.contender.clone());
        let mut alike = BTreeMap::<_, Vec<Value>>::new();
        for run in &self.runs {
            for record in &run.records {
                alike.entry(key(run.size, record)).or_default().push(serde_json::to_value(&record.figures)?);
            }
        }
        for run in &mut self.runs {
            for record in &mut run.records {
                record.figures = serde_json::from_value(median_of(alike[&key(run.size, record)].clone()))?;
            }
        }
        Ok(())
    }

    /// The newest figures at each size, the smallest cluster first.
    pub fn sheets(&self) -> Vec<Sheet<'_>> {
        let sizes: BTreeSet<_> = self.runs.iter().map(|run| (run.size.pods(), run.size)).collect();
        sizes.into_iter().map(|(_, size)| self.sheet(size)).collect()
    }

    pub fn sheet(&self, size: Size) -> Sheet<'_> {
        let records = self.runs.iter().filter(|run| run.size == size).flat_map(|run| &run.records);
        Sheet { size, records: records.map(|r| ((r.scenario, r.variant, r.contender.as_str()), r)).collect() }
    }
}

/// Field by field. Of an even number, the higher of the middle two.
fn median_of(mut values: Vec<Value>) -> Value {
    if let Some(Value::Object(fields)) = values.first() {
        let median = |field: &String| median_of(values.iter().map(|value| value[field].clone()).collect());
        return fields.keys().map(|field| (field.clone(), median(field))).collect();
    }
    values.sort_by(|a, b| a.as_f64().unwrap_or_default().total_cmp(&b.as_f64().unwrap_or_default()));
    values.swap_remove(values.len() / 2)
}

/// The newest figures at one size.
pub struct Sheet<'a> {
    pub size: Size,
    records: BTreeMap<(Scenario, Variant, &'a str), &'a Record>,
}

impl<'a> Sheet<'a> {
    pub fn records(&self) -> impl Iterator<Item = &'a Record> {
        self.records.values().copied()
    }

    pub fn get(&self, scenario: Scenario, variant: Variant, contender: &str) -> Option<&'a Record> {
        self.records().find(|r| (r.scenario, r.variant) == (scenario, variant) && r.contender == contender)
    }

    pub fn plain(&self, scenario: Scenario, contender: &str) -> Option<&'a Figures> {
        self.get(scenario, Variant::Plain, contender).map(|record| &record.figures)
    }

    /// The labels of our builds.
    pub fn builds(&self) -> BTreeSet<&'a str> {
        self.records()
            .map(|r| r.contender.as_str())
            .filter(|&label| label != UPSTREAM && label != FLOOR)
            .collect()
    }
}
