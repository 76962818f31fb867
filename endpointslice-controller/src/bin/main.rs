//! The `endpointslice-controller` program.
//!
//! ```text
//! api::watch ─▶ wire::decode ─▶ controller::driver (owns the Reconciler) ─▶ controller::worker ─▶ wire::encode
//!                                   ▲ election          └▶ observe (logs, events, metrics)
//! ```

mod api;
mod cli;
mod controller;
mod election;
mod inspect;
mod observe;
mod wire;
// Apart from `wire`, which the benchmarks include by its path.
#[cfg(test)]
mod wire_tests;

use std::process::ExitCode;

use cli::Task;

fn main() -> ExitCode {
    match cli::parse() {
        Task::Run(settings) => controller::main(settings),
        Task::Inspect(settings, command) => inspect::main(&settings, &command),
    }
}
