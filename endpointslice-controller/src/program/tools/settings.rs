use endpointslice_core::reconciler::Config;

use crate::program::connect::Connection;

/// What the global flags tell every subcommand.
pub struct Settings {
    pub connection: Connection,
    pub reconciler: Config,
}
