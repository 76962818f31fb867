//! The read-only subcommands. They fill the controller's own reconciler and ask what it would do.

mod arguments;
mod describe;
mod explain;
mod plan;
pub mod proxy;
pub mod senders;
mod settle;
pub mod source;
mod subjects;
pub mod terminal;
mod zones;

use std::process::ExitCode;

use arguments::{ERROR_STATUS, Output, Source};
pub use arguments::{Explain, Plan, Settings, Zones};
pub use describe::differences;
pub use explain::run as explain;
pub use plan::run as plan;
pub use zones::run as zones;

/// Runs a subcommand.
pub fn exit_with(run: impl Future<Output = anyhow::Result<ExitCode>>) -> ExitCode {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.map_err(Into::into).and_then(|runtime| runtime.block_on(run)).unwrap_or_else(
        |error: anyhow::Error| {
            terminal::remark("error", &format!("{error:#}"));
            ExitCode::from(ERROR_STATUS)
        },
    )
}
