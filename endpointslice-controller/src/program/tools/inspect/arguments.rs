//! The subcommands as typed.

use std::path::PathBuf;

use clap::{ArgAction, Args};
use endpointslice_core::cluster::Selector;
use endpointslice_core::zones::MaxOverload;

use crate::program::tools::source::Source;
use crate::program::tools::terminal::Output;

#[derive(Debug, Args)]
#[command(after_help = "Examples:
  endpointslice-controller plan -A                            what would the controller write now?
  endpointslice-controller plan -f dump.json -f service.yaml  what would applying this manifest do?")]
pub struct Plan {
    /// The Services to plan for [default: all]
    #[arg(value_name = "SERVICE")]
    pub names: Vec<String>,
    #[command(flatten)]
    pub source: Source,
    /// json and yaml give the full objects
    #[arg(long, short, value_name = "FORMAT", default_value = "text")]
    pub output: Output,
}

#[derive(Debug, Args)]
#[command(after_help = "Examples:
  endpointslice-controller explain -A               which Services have a problem?
  endpointslice-controller explain web db -n shop   why do these two get no traffic?
  endpointslice-controller explain pod web-0        where is this Pod published?")]
pub struct Explain {
    /// Services, as NAME, svc/NAME or svc NAME, or Pods, as pod/NAME or pod NAME [default: every Service that has a problem]
    #[arg(value_name = "NAME")]
    pub names: Vec<String>,
    #[command(flatten)]
    pub source: Source,
    /// json and yaml give stable reason codes
    #[arg(long, short, value_name = "FORMAT", default_value = "text")]
    pub output: Output,
    /// Exit with 1 if there is a problem
    #[arg(long, value_name = "BOOL", default_value = "false", action = ArgAction::Set)]
    pub exit_code: bool,
}

#[derive(Debug, Args)]
#[command(after_help = "Examples:
  endpointslice-controller zones -A                                  what would we save, and with which settings?
  endpointslice-controller zones web --client-selector app=gateway   the same, by where its clients are
  endpointslice-controller zones -A --drain zone-a                   what would a drain of that zone do?")]
pub struct Zones {
    /// The Services to look at [default: all]
    #[arg(value_name = "SERVICE")]
    pub names: Vec<String>,
    #[command(flatten)]
    pub source: Source,
    /// The Pods that call the Services [default: each Service's annotation, or else all Nodes by their CPU]
    #[arg(long, value_name = "SELECTOR")]
    pub client_selector: Option<Selector>,
    /// Their namespace [default: each Service's own]
    #[arg(long, value_name = "NAME", requires = "client_selector")]
    pub client_namespace: Option<String>,
    /// The bound to try [default: each Service's annotation, or else 20%]
    #[arg(long, value_name = "PERCENT")]
    pub max_zone_overload: Option<MaxOverload>,
    /// Weigh Services by this CSV file of namespace, Service and bytes [default: by their ready Pods]
    #[arg(long, value_name = "FILE")]
    pub traffic: Option<PathBuf>,
    /// What a gigabyte costs that crosses zones, counting both ends, such as 0.02
    #[arg(long, value_name = "PRICE", requires = "traffic", value_parser = price)]
    pub price_per_gb: Option<f64>,
    /// Show what would follow if this zone or Node were drained. May be repeated
    #[arg(long, value_name = "NAME")]
    pub drain: Vec<String>,
    /// json and yaml give the same figures, as fractions
    #[arg(long, short, value_name = "FORMAT", default_value = "text")]
    pub output: Output,
}

fn price(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|price: &f64| price.is_finite() && *price >= 0.0)
        .ok_or("it must be a number of 0 or more, such as 0.02")
}
