use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgAction, Args};
use endpointslice_core::cluster::Selector;

use crate::program::duration;

#[derive(Debug, Args)]
pub struct Source {
    /// The namespace [default: the context's; with -f, all that the files hold]
    #[arg(long, short)]
    pub namespace: Option<String>,
    /// Look in every namespace
    #[arg(long, short = 'A', value_name = "BOOL", default_value = "false", action = ArgAction::Set)]
    pub all_namespaces: bool,
    /// Only the Services with these labels, as in kubectl
    #[arg(long, short = 'l', value_name = "SELECTOR")]
    pub selector: Option<Selector>,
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
