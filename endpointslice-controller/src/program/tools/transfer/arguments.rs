//! The subcommands as typed.

use anyhow::ensure;
use clap::{ArgAction, ArgGroup, Args};

use crate::api::is_object_name;
use crate::program::connect::Session;

/// Where to look for Services.
#[derive(Debug, Args)]
pub struct Scope {
    /// Only the Services with these labels, as in kubectl
    #[arg(long, short = 'l', value_name = "SELECTOR")]
    pub selector: Option<String>,
    /// The namespace [default: the context's]
    #[arg(long, short)]
    pub namespace: Option<String>,
    /// Look in every namespace
    #[arg(long, short = 'A', value_name = "BOOL", default_value = "false", action = ArgAction::Set)]
    pub all_namespaces: bool,
}

#[derive(Debug, Args)]
#[command(group = ArgGroup::new("which").args(["names", "selector", "all"]).required(true))]
pub struct Transfer {
    /// The Services
    #[arg(id = "names", value_name = "SERVICE", conflicts_with = "all_namespaces")]
    pub services: Vec<String>,
    /// Every Service that has a selector
    #[arg(long)]
    pub all: bool,
    #[command(flatten)]
    pub scope: Scope,
    /// Make every check, and store nothing
    #[arg(long, value_name = "BOOL", default_value = "false", action = ArgAction::Set)]
    pub dry_run: bool,
}

#[derive(Debug, Args)]
#[command(after_help = "Examples:
  endpointslice-controller adopt web -n shop --dry-run   is it safe to adopt?
  endpointslice-controller adopt -A -l team=shop         adopt all Services with this label")]
pub struct Adopt {
    #[command(flatten)]
    pub transfer: Transfer,
    /// Do not look for a running controller, as when it holds no Lease or you may not read Leases
    #[arg(long, value_name = "BOOL", default_value = "false", action = ArgAction::Set)]
    pub force: bool,
    /// Go on even if something depends on spec.selector, or you may not look for such things
    #[arg(long, value_name = "BOOL", default_value = "false", action = ArgAction::Set)]
    pub ignore_selector_readers: bool,
}

#[derive(Debug, Args)]
pub struct Uninstall {
    /// The Lease of the installation that goes. While a controller holds another, nothing is released
    #[arg(
        long,
        value_name = "NAMESPACE/NAME",
        default_value = "endpointslice-system/endpointslice-controller"
    )]
    pub lease: String,
    /// The binding of the policy for steering. It is deleted, and the steered slices are restored
    #[arg(long, value_name = "NAME")]
    pub steering_binding: Option<String>,
    /// A ClusterRoleBinding to delete at the end, whatever the outcome
    #[arg(long, value_name = "NAME")]
    pub revoke: Option<String>,
    /// Make every check, and store nothing
    #[arg(long, value_name = "BOOL", default_value = "false", action = ArgAction::Set)]
    pub dry_run: bool,
}

impl Scope {
    /// `None` for all.
    pub fn namespace(&self, session: &Session) -> anyhow::Result<Option<String>> {
        if self.all_namespaces {
            return Ok(None);
        }
        let namespace = self.namespace.clone().unwrap_or_else(|| session.default_namespace());
        ensure!(is_object_name(&namespace), "{namespace:?} cannot be the name of a namespace");
        Ok(Some(namespace))
    }
}
