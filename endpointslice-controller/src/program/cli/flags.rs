//! The flags as typed. Values stay text here, so that all the bad ones can be reported together.

use std::path::PathBuf;

use clap::builder::BoolishValueParser;
use clap::{Arg, ArgAction, Parser, Subcommand};
use clap_complete::Shell;

use crate::program::telemetry::Probe;
use crate::program::tools::drain::{Drain, Drained, Undrain};
use crate::program::tools::inspect::{Explain, Plan, Zones};
use crate::program::tools::transfer::{Adopt, Scope, Transfer, Uninstall};
use crate::program::tools::unsteer::Unsteer;

const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), " (commit ", env!("COMMIT"), ")");
pub const PROTOBUF: &str = "application/vnd.kubernetes.protobuf";

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Print the writes that the controller would make now. Exits 0 for none, 1 for some, 2 on an error
    Plan(Plan),
    /// Say whether a Service or a Pod gets traffic, why not, and what to do
    Explain(Explain),
    /// Compare how much traffic crosses zones and how hot Pods run, now and under other hints
    Zones(Zones),
    /// Move new traffic off a zone or a Node. Exits 0 when the slices say so, 1 if some do not in time, 2 on an error
    Drain(Drain),
    /// End a drain. It exits as drain does
    Undrain(Undrain),
    /// List the drained, dead and leaving places, and how far each has got
    Drained(Drained),
    /// Take Services over from kube-controller-manager. Exits 0 when done, 1 if one is not in order afterwards, 2 on an error
    Adopt(Adopt),
    /// Give Services back to kube-controller-manager. It exits as adopt does
    Release(Transfer),
    /// List the Services that have the selector annotation
    Adopted(Scope),
    /// Restore every steered slice from its Pods, with no need for a running controller
    Unsteer(Unsteer),
    /// Release every Service or none, as the chart does before it is uninstalled. It exits as adopt does
    PrepareUninstall(Uninstall),
    /// Get a route of a running controller through its --probe-socket. Exits 0 if it answers 200, 1 if not, 2 on an error
    Probe(Probe),
    /// Print a script that completes this program's arguments in a shell
    Completion { shell: Shell },
}

/// Keeps a Kubernetes cluster's EndpointSlices right, beside kube-controller-manager's controller or in its place.
///
/// With no subcommand it runs the controller, which needs --kubeconfig, --master or a Pod's own credentials.
#[derive(Debug, Parser)]
#[command(name = "endpointslice-controller", version = VERSION, args_override_self = true, mut_args = go_style)]
#[command(after_help = "Examples:
  endpointslice-controller explain -A                   which Services have a problem, and why?
  endpointslice-controller zones -A                     which send traffic across zones?
  endpointslice-controller adopt web -n shop            have a running controller serve this Service
  endpointslice-controller --kubeconfig FILE --dry-run  run the controller, and write nothing")]
#[command(mut_subcommands = |command| command.mut_args(go_style))]
pub struct Flags {
    #[command(subcommand)]
    pub command: Option<Command>,
    // kubectl takes these two before the subcommand too.
    #[arg(long, short, hide = true)]
    pub namespace: Option<String>,
    #[arg(long, short = 'A', hide = true)]
    pub all_namespaces: bool,

    /// The kubeconfig [default: the Pod's own credentials; for subcommands and --dry-run, first $KUBECONFIG or ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE", help_heading = "Connection")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use [default: its current one]
    #[arg(long, global = true, value_name = "NAME", help_heading = "Connection")]
    pub context: Option<String>,
    /// The API server's address. It replaces only the address, not the credentials
    #[arg(long, global = true, value_name = "URL", help_heading = "Connection")]
    pub master: Option<String>,
    /// The name to expect in the API server's certificate [default: the address's host]
    #[arg(long, global = true, value_name = "NAME", help_heading = "Connection")]
    pub tls_server_name: Option<String>,
    /// The user to act as
    #[arg(long = "as", global = true, value_name = "USER", help_heading = "Connection")]
    pub as_user: Option<String>,
    /// A group of that user. May be repeated
    #[arg(long, global = true, value_name = "GROUP", help_heading = "Connection")]
    pub as_group: Vec<String>,
    /// How long to wait for the API server to begin each answer. 0 leaves it at 35s
    #[arg(long, global = true, value_name = "DURATION", default_value = "0", help_heading = "Connection")]
    pub request_timeout: String,

    /// all, in place of kube-controller-manager's controller, or annotated, beside it [default: all; for subcommands, what the Lease says]
    #[arg(long, global = true, value_name = "WHICH", help_heading = "Slices")]
    pub services: Option<String>,
    /// The most endpoints in a slice, from 1 to 1000
    #[arg(long, global = true, value_name = "N", default_value = "100", help_heading = "Slices")]
    pub max_endpoints_per_slice: String,
    /// Put new endpoints in slices well under that maximum, so that each write sends less to every Node
    #[arg(long, global = true, value_name = "BOOL", default_value = "true", help_heading = "Slices", action = ArgAction::Set)]
    pub small_slices: bool,
    /// Merge slices until there are as few as can be, as before a hand-back to kube-controller-manager
    #[arg(long, global = true, value_name = "BOOL", default_value = "false", help_heading = "Slices", action = ArgAction::Set)]
    pub pack_slices: bool,
    /// The managed-by label value of the slices to keep
    #[arg(
        long,
        global = true,
        value_name = "NAME",
        default_value = "endpointslice-controller.k8s.io",
        help_heading = "Slices"
    )]
    pub controller_name: String,
    /// Delete the slices of a Service that loses its selector, in place of leaving them as they are
    #[arg(long, global = true, value_name = "BOOL", default_value = "false", help_heading = "Slices", action = ArgAction::Set)]
    pub delete_orphaned_slices: bool,

    /// The namespaces whose Pods a Service of another namespace may name as its clients, with commas between
    #[arg(long, value_name = "NAMES", default_value = "", help_heading = "Slices")]
    pub client_namespaces: String,

    /// Bring drains, dead Nodes and bounds to the Services of kube-controller-manager. It needs --services=annotated and the chart's policy
    #[arg(long, global = true, value_name = "BOOL", default_value = "false", help_heading = "Traffic", action = ArgAction::Set)]
    pub steer: bool,
    /// Steer the namespace kube-system too
    #[arg(long, global = true, value_name = "BOOL", default_value = "false", help_heading = "Traffic", action = ArgAction::Set)]
    pub steer_kube_system: bool,
    /// The keys of the taints that say that a Node is about to go, with commas between
    #[arg(
        long,
        global = true,
        value_name = "KEYS",
        default_value = "aws-node-termination-handler/spot-itn",
        help_heading = "Traffic"
    )]
    pub drain_taints: String,
    /// How often to open a connection to each Node, to notice its death within seconds, from 200ms to 1m. 0 turns that off
    #[arg(long, value_name = "DURATION", default_value = "0", help_heading = "Traffic")]
    pub node_probe_period: String,
    /// The TCP port to try. Nothing should listen on it
    #[arg(long, value_name = "N", default_value = "9", help_heading = "Traffic")]
    pub node_probe_port: String,

    /// How many writes may be in flight, from 1 to 50
    #[arg(long, value_name = "N", default_value = "5", help_heading = "Writing")]
    pub concurrent_service_endpoint_syncs: String,
    /// How long to collect Pod changes before writing them, such as 500ms
    #[arg(long, value_name = "DURATION", default_value = "0", help_heading = "Writing")]
    pub endpointslice_updates_batch_period: String,
    /// In a busy Service, how long a change to an endpoint that serves nothing may wait to share a write. 0 turns that off
    #[arg(long, value_name = "DURATION", default_value = "250ms", help_heading = "Writing")]
    pub passive_change_delay: String,
    /// Slice writes a second. A negative rate lifts the limit [default: 20 full slices, or more that are smaller]
    #[arg(long, value_name = "RATE", help_heading = "Writing")]
    pub kube_api_qps: Option<String>,
    /// How many may go at once above that rate, counted in the same way
    #[arg(long, value_name = "N", default_value = "30", help_heading = "Writing")]
    pub kube_api_burst: String,
    /// Erase the slices' managedFields, the record of who wrote them, to save the API server's CPU
    #[arg(long, value_name = "BOOL", default_value = "false", help_heading = "Writing", action = ArgAction::Set)]
    pub strip_managed_fields: bool,
    /// The longest time between two comparisons of each cache with the API server, from 1s to 24h
    #[arg(long, value_name = "DURATION", default_value = "1h", help_heading = "Writing")]
    pub cache_audit_period: String,
    /// Write nothing and take no Lease. Report the Services whose slices differ from what would be written
    #[arg(long, value_name = "BOOL", default_value = "false", help_heading = "Writing", action = ArgAction::Set)]
    pub dry_run: bool,
    /// How long a difference must last before a dry run reports it
    #[arg(long, value_name = "DURATION", default_value = "30s", help_heading = "Writing")]
    pub dry_run_settle_time: String,

    /// Write only while holding a Lease, so that several replicas can run
    #[arg(long, value_name = "BOOL", default_value = "true", help_heading = "Leader election", action = ArgAction::Set)]
    pub leader_elect: bool,
    /// How long a standby waits for a silent leader
    #[arg(long, value_name = "DURATION", default_value = "15s", help_heading = "Leader election")]
    pub leader_elect_lease_duration: String,
    /// How long a leader goes on without renewing
    #[arg(long, value_name = "DURATION", default_value = "10s", help_heading = "Leader election")]
    pub leader_elect_renew_deadline: String,
    /// The time between tries to take or renew the Lease
    #[arg(long, value_name = "DURATION", default_value = "2s", help_heading = "Leader election")]
    pub leader_elect_retry_period: String,
    /// The namespace of the Lease, and of the list of drains
    #[arg(long, value_name = "NAME", default_value = "kube-system", help_heading = "Leader election")]
    pub leader_elect_resource_namespace: String,
    /// The Lease's name
    #[arg(
        long,
        value_name = "NAME",
        default_value = "endpointslice-controller",
        help_heading = "Leader election"
    )]
    pub leader_elect_resource_name: String,

    /// Where to serve /metrics, /healthz and /readyz. `:PORT` means every address, and 0 turns it off
    #[arg(
        long,
        value_name = "ADDRESS",
        default_value = "127.0.0.1:10270",
        help_heading = "Logs and metrics"
    )]
    pub metrics_bind_address: String,
    /// Serve the metrics that name Services there too, and not only to authenticated callers
    #[arg(long, value_name = "BOOL", default_value = "false", help_heading = "Logs and metrics", action = ArgAction::Set)]
    pub metrics_show_names: bool,
    /// A Unix socket on which to serve the same, for the subcommand `probe`
    #[arg(long, value_name = "FILE", help_heading = "Logs and metrics")]
    pub probe_socket: Option<PathBuf>,
    /// The log level: 1 adds retries, 4 every watch event, 6 the libraries' own logs
    #[arg(
        long = "v",
        short = 'v',
        value_name = "LEVEL",
        default_value = "0",
        help_heading = "Logs and metrics"
    )]
    pub verbosity: String,
    /// text or json
    #[arg(long, value_name = "FORMAT", default_value = "text", help_heading = "Logs and metrics")]
    pub logging_format: String,

    /// The port on which to serve the same routes over HTTPS, to callers whom the API server allows. 0 turns it off
    #[arg(long, value_name = "N", default_value = "0", help_heading = "HTTPS")]
    pub secure_port: String,
    /// The IP address of that port. 0.0.0.0 and :: mean every address
    #[arg(long, value_name = "IP", default_value = "0.0.0.0", help_heading = "HTTPS")]
    pub bind_address: String,
    /// Its certificate chain [default: a self-signed one]
    #[arg(long, value_name = "FILE", help_heading = "HTTPS")]
    pub tls_cert_file: Option<String>,
    /// That certificate's key
    #[arg(long, value_name = "FILE", help_heading = "HTTPS")]
    pub tls_private_key_file: Option<String>,
    /// The kubeconfig with which to review tokens [default: the controller's own credentials]
    #[arg(long, value_name = "FILE", help_heading = "HTTPS")]
    pub authentication_kubeconfig: Option<String>,
    /// The kubeconfig with which to review access [default: the controller's own credentials]
    #[arg(long, value_name = "FILE", help_heading = "HTTPS")]
    pub authorization_kubeconfig: Option<String>,
    /// The routes that need no token
    #[arg(long, value_name = "PATHS", default_value = "/healthz,/readyz", help_heading = "HTTPS")]
    pub authorization_always_allow_paths: String,

    // kube-controller-manager's, with only one value that means anything here.
    #[arg(long, hide = true, default_value = "leases")]
    pub leader_elect_resource_lock: String,
    #[arg(long, hide = true, default_value = PROTOBUF)]
    pub kube_api_content_type: String,
    #[arg(long, hide = true, default_value = "")]
    pub feature_gates: String,
}

/// Makes flags behave as Go's do: a boolean is `--flag` or `--flag=false`, and a number may be negative.
fn go_style(arg: Arg) -> Arg {
    match arg.get_value_names().and_then(|names| names.first()).map(|name| name.as_str()) {
        Some("BOOL") => arg
            .num_args(0..=1)
            .require_equals(true)
            .default_missing_value("true")
            .value_parser(BoolishValueParser::new())
            .hide_possible_values(true),
        Some("N" | "RATE" | "DURATION" | "LEVEL") => arg.allow_hyphen_values(true),
        _ => arg,
    }
}
