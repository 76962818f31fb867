//! What a person runs. None of it is part of the running controller.

pub mod drain;
pub mod inspect;
mod selector_readers;
pub mod settings;
pub mod source;
pub mod terminal;
pub mod transfer;
pub mod unsteer;

use std::process::ExitCode;

/// Runs a subcommand.
pub fn exit_with(run: impl Future<Output = anyhow::Result<ExitCode>>) -> ExitCode {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.map_err(Into::into).and_then(|runtime| runtime.block_on(run)).unwrap_or_else(
        |error: anyhow::Error| {
            terminal::remark("error", &format!("{error:#}"));
            ExitCode::from(terminal::ERROR_STATUS)
        },
    )
}
