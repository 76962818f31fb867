//! The subcommands as typed.

use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgAction, Args, ValueEnum};
use endpointslice_core::reconciler::Config;

use crate::program::connect::Connection;
use crate::program::duration;

#[derive(Debug, Args)]
pub struct Plan {
    /// The Services to plan for [default: all]
    #[arg(id = "names", value_name = "SERVICE")]
    pub services: Vec<String>,
    #[command(flatten)]
    pub source: Source,
    /// Plan for every namespace
    #[arg(long, short = 'A', value_name = "BOOL", default_value = "false", action = ArgAction::Set)]
    pub all_namespaces: bool,
    /// json and yaml give the full objects
    #[arg(long, short, value_name = "FORMAT", default_value = "text")]
    pub output: Output,
}

#[derive(Debug, Args)]
pub struct Explain {
    /// A Service, as NAME or svc/NAME, or a Pod, as pod/NAME [default: every Service that has a problem]
    #[arg(value_name = "NAME")]
    pub subject: Option<String>,
    #[command(flatten)]
    pub source: Source,
    /// Look in every namespace
    #[arg(long, short = 'A', value_name = "BOOL", default_value = "false", action = ArgAction::Set)]
    pub all_namespaces: bool,
    /// json and yaml give stable reason codes
    #[arg(long, short, value_name = "FORMAT", default_value = "text")]
    pub output: Output,
    /// Exit with 1 if there is a problem
    #[arg(long, value_name = "BOOL", default_value = "false", action = ArgAction::Set)]
    pub exit_code: bool,
}

#[derive(Debug, Args)]
pub struct Source {
    /// The namespace [default: the context's; with -f, all that the files hold]
    #[arg(long, short)]
    pub namespace: Option<String>,
    /// Read this YAML or JSON file or folder in place of the cluster; - is standard input. May be repeated
    #[arg(long = "filename", short = 'f', value_name = "PATH")]
    pub files: Vec<PathBuf>,
    /// On a live cluster, how long a difference must last to count
    #[arg(long, value_name = "DURATION", default_value = "3s", value_parser = settle_time)]
    pub settle_time: Duration,
}

fn settle_time(text: &str) -> Result<Duration, &'static str> {
    duration::parse(text).ok_or("it must be a duration of 0 or more, such as 500ms or 1m30s")
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Output {
    Text,
    Json,
    Yaml,
}

/// As with `kubectl diff`, 1 is kept for "there are changes".
pub const ERROR_STATUS: u8 = 2;

pub struct Settings {
    pub connection: Connection,
    pub reconciler: Config,
}
