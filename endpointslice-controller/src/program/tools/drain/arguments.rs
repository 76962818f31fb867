//! The subcommands as typed.

use std::time::Duration;

use clap::{ArgAction, Args};

use crate::program::duration;
use crate::program::tools::terminal::Output;

#[derive(Debug, Args)]
#[command(after_help = "Examples:
  endpointslice-controller drain zone-a --dry-run   which Services would follow?
  endpointslice-controller drain zone-a --for=2h    drain it, and end that in two hours
  endpointslice-controller drain node/worker-7      drain one Node")]
pub struct Drain {
    /// A zone, or a Node as node/NAME
    #[arg(value_name = "ZONE")]
    pub place: String,
    /// Need only one ready endpoint of each Service to remain, in place of half
    #[arg(long, value_name = "BOOL", default_value = "false", action = ArgAction::Set)]
    pub force: bool,
    /// End the drain after this long, such as 2h [default: never]
    #[arg(long = "for", value_name = "DURATION", value_parser = length)]
    pub length: Option<Duration>,
    /// Say what would follow, and store nothing
    #[arg(long, value_name = "BOOL", default_value = "false", action = ArgAction::Set)]
    pub dry_run: bool,
    #[command(flatten)]
    pub common: Drained,
}

#[derive(Debug, Args)]
pub struct Undrain {
    /// A zone, or a Node as node/NAME
    #[arg(value_name = "ZONE")]
    pub place: String,
    /// Say what would follow, and store nothing
    #[arg(long, value_name = "BOOL", default_value = "false", action = ArgAction::Set)]
    pub dry_run: bool,
    #[command(flatten)]
    pub common: Drained,
}

#[derive(Debug, Args)]
pub struct Drained {
    /// The controller's namespace, which has the list of drains [default: that of its Lease]
    #[arg(long, value_name = "NAME")]
    pub controller_namespace: Option<String>,
    /// json and yaml name every Service
    #[arg(long, short, value_name = "FORMAT", default_value = "text")]
    pub output: Output,
}

fn length(text: &str) -> Result<Duration, &'static str> {
    duration::parse(text)
        .filter(|length| length.as_secs() > 0)
        .ok_or("it must be a duration of 1s or more, such as 30m or 2h")
}
