//! The race's command line.

use std::path::PathBuf;

use clap::{Parser, Subcommand, ValueEnum};

use crate::load::{Load, Size};
use crate::results::{FLOOR, UPSTREAM, Variant};
use crate::scenario::Scenario;

/// Races endpointslice-controller against kube-controller-manager on a real local API server.
#[derive(Parser)]
#[command(name = "cargo race", bin_name = "cargo race", args_conflicts_with_subcommands = true)]
pub struct Options {
    #[command(subcommand)]
    pub(crate) command: Option<Command>,

    /// The scenarios to run [default: all]
    #[arg(long, value_delimiter = ',')]
    pub(crate) scenarios: Vec<Scenario>,
    /// Who runs [default: all]
    #[arg(long, value_delimiter = ',')]
    pub(crate) contenders: Vec<Side>,
    /// The settings to run under [default: all]
    #[arg(long, value_delimiter = ',')]
    pub(crate) variants: Vec<Variant>,
    /// Run this build as ours; repeat to compare builds [default: a release build of this workspace]
    #[arg(long = "binary", value_name = "[LABEL=]PATH", value_parser = binary)]
    pub(crate) binaries: Vec<Binary>,
    /// Where the results go, after every scenario
    #[arg(long, value_name = "FILE", default_value = "target/race.json")]
    pub(crate) output: PathBuf,
    /// Start from these earlier results; a scenario that is run again replaces its figures
    #[arg(long, value_name = "FILE")]
    pub(crate) merge: Vec<PathBuf>,

    #[command(flatten, next_help_heading = "The cluster")]
    pub(crate) size: Size,
    #[command(flatten, next_help_heading = "The scenarios")]
    pub(crate) load: Load,
}

#[derive(Subcommand)]
pub enum Command {
    /// Prints the Markdown tables of earlier results; where files overlap, the later one wins
    Report {
        #[arg(required = true)]
        files: Vec<PathBuf>,
        /// Where files overlap, take the median of each figure
        #[arg(long)]
        median: bool,
        /// Also draw the chart, as SVG
        #[arg(long, value_name = "FILE")]
        chart: Option<PathBuf>,
        /// Also write the merged results, as JSON
        #[arg(long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Side {
    /// kube-controller-manager, with only its EndpointSlice controller
    Upstream,
    /// endpointslice-controller
    Ours,
    /// No controller: the race copies readiness into the slices that another contender wrote
    Floor,
}

#[derive(Clone)]
pub struct Binary {
    pub label: String,
    pub path: PathBuf,
}

fn binary(argument: &str) -> Result<Binary, String> {
    let (label, path) = argument.split_once('=').unwrap_or(("ours", argument));
    if [UPSTREAM, FLOOR].contains(&label) {
        return Err(format!("the label {label} is taken"));
    }
    let path = std::fs::canonicalize(path).map_err(|error| format!("{path}: {error}"))?;
    Ok(Binary { label: label.into(), path })
}

/// Whether a list option, where empty means all, includes `item`.
pub fn chosen<T: PartialEq>(list: &[T], item: T) -> bool {
    list.is_empty() || list.contains(&item)
}

/// A choice as it is spelled on the command line.
pub fn spelling(choice: impl ValueEnum) -> String {
    choice.to_possible_value().map(|value| value.get_name().into()).unwrap_or_default()
}
