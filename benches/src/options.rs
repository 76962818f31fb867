//! The race's command line.

use std::path::PathBuf;

use clap::builder::RangedU64ValueParser;
use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::results::{FLOOR, Size, UPSTREAM, Variant};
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

pub fn at_least<T: TryFrom<u64> + Clone + Send + Sync>(minimum: u64) -> RangedU64ValueParser<T> {
    RangedU64ValueParser::new().range(minimum..=1_000_000)
}

#[derive(Args, Clone, Copy)]
pub struct Load {
    /// rolling-*: stop after this many Pods are replaced
    #[arg(long, default_value_t = 1000, value_parser = at_least::<usize>(1))]
    pub most_replaced: usize,
    /// failure*: Services of 100 Pods
    #[arg(long, default_value_t = 30, value_parser = at_least::<usize>(1))]
    pub failing_services: usize,
    /// large, small: single readiness changes
    #[arg(long, default_value_t = 200, value_parser = at_least::<usize>(2))]
    pub changes: usize,
    /// steady, limited: readiness changes, at most one to a Pod
    #[arg(long, default_value_t = 1000, value_parser = at_least::<usize>(1))]
    pub steady_changes: usize,
    /// steady, limited: changes a second
    #[arg(long, default_value_t = 50, value_parser = at_least::<u32>(1))]
    pub steady_rate: u32,
    /// flood: readiness changes, at most one to a Pod
    #[arg(long, default_value_t = 2000, value_parser = at_least::<usize>(1))]
    pub flood_changes: usize,
    /// scale: Pods at the start and the end
    #[arg(long, default_value_t = 100, value_parser = at_least::<usize>(1))]
    pub scale_from: usize,
    /// scale: Pods at the top
    #[arg(long, default_value_t = 2000)]
    pub scale_to: usize,
    /// rollout: Pods to replace; nodes: Pods on the lasting Nodes
    #[arg(long, default_value_t = 500, value_parser = at_least::<usize>(30))]
    pub replicas: usize,
    /// nodes: Nodes that join and drain
    #[arg(long, default_value_t = 50, value_parser = at_least::<usize>(1))]
    pub joining_nodes: usize,
    /// scale, rollout, nodes: Pods started or stopped a second
    #[arg(long, default_value_t = 100, value_parser = at_least::<u32>(10))]
    pub pod_rate: u32,
    /// noise: updates of Pods, and as many of Nodes
    #[arg(long, default_value_t = 500, value_parser = at_least::<usize>(1))]
    pub noise_updates: usize,
    /// The batch period of the batched variant, in milliseconds
    #[arg(long, default_value_t = 1000)]
    pub batch_ms: u64,
    /// churn: rounds
    #[arg(long, default_value_t = 20, value_parser = at_least::<usize>(2))]
    pub churn_rounds: usize,
    /// churn: Pods that come and go in each round, with a Service and a Node for every 50
    #[arg(long, default_value_t = 1000, value_parser = at_least::<usize>(1))]
    pub churn_pods: usize,
}

/// Whether a list option, where empty means all, includes `item`.
pub fn chosen<T: PartialEq>(list: &[T], item: T) -> bool {
    list.is_empty() || list.contains(&item)
}

/// A choice as it is spelled on the command line.
pub fn spelling(choice: impl ValueEnum) -> String {
    choice.to_possible_value().map(|value| value.get_name().into()).unwrap_or_default()
}
