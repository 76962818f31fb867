use endpointslice_core::reconciler::Config;

use crate::program::connect::Connection;

/// What the global flags tell every subcommand.
#[derive(Clone)]
pub struct Settings {
    pub connection: Connection,
    pub reconciler: Config,
    /// Whether `--services` was given, and so overrules what a Lease says.
    pub names_services: bool,
}
