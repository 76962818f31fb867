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
    /// Foresee manifests as kubectl apply --server-side would store them. Without a dump, this asks the cluster by a dry run
    #[arg(long, value_name = "BOOL", default_value = "false", action = ArgAction::Set, requires = "files")]
    pub server_side: bool,
    /// The field manager of that apply
    #[arg(long, value_name = "NAME", default_value = "kubectl", requires = "server_side")]
    pub field_manager: String,
    /// Have that apply take over the fields of other managers
    #[arg(long, value_name = "BOOL", default_value = "false", action = ArgAction::Set, requires = "server_side")]
    pub force_conflicts: bool,
    /// On a live cluster, how long a difference must last to count
    #[arg(long, value_name = "DURATION", default_value = "3s", value_parser = settle_time)]
    pub settle_time: Duration,
}

fn settle_time(text: &str) -> Result<Duration, &'static str> {
    duration::parse(text).ok_or("it must be a duration of 0 or more, such as 500ms or 1m30s")
}
