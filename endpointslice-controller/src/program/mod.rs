//! The program. The architecture page says which of its rooms may import which.

mod cli;
mod connect;
mod duration;
mod election;
mod endpoints_object;
mod formats;
mod run;
mod telemetry;
mod tools;

use std::process::ExitCode;

use cli::{Command, Task};
use tools::{drain, inspect, transfer};

/// Does what the process's arguments ask. It is public for `main.rs` alone, and may change in any release.
pub fn run() -> ExitCode {
    match cli::parse() {
        Task::Run(settings) => run::main(settings),
        Task::Command(cli::Settings { connection, mut reconciler, names_services, .. }, command) => {
            // They read with the caller's own rights.
            reconciler.client_namespaces = None;
            let settings = tools::settings::Settings { connection, reconciler, names_services };
            tools::exit_with(async {
                match &*command {
                    Command::Plan(arguments) => inspect::plan(&settings, arguments).await,
                    Command::Explain(arguments) => inspect::explain(&settings, arguments).await,
                    Command::Zones(arguments) => inspect::zones(&settings, arguments).await,
                    Command::Drain(arguments) => drain::drain(&settings, arguments).await,
                    Command::Undrain(arguments) => drain::undrain(&settings, arguments).await,
                    Command::Drained(arguments) => drain::drained(&settings, arguments).await,
                    Command::Unsteer(arguments) => tools::unsteer::run(&settings, arguments).await,
                    Command::Completion { shell } => cli::print_completion(*shell),
                    Command::Adopt(arguments) => transfer::adopt(&settings, arguments).await,
                    Command::Adopted(arguments) => transfer::list_adopted(&settings, arguments).await,
                    Command::PrepareUninstall(arguments) => {
                        transfer::prepare_uninstall(&settings, arguments).await
                    }
                    Command::Probe(arguments) => telemetry::probe(arguments),
                    Command::Release(arguments) => transfer::release(&settings, arguments).await,
                }
            })
        }
    }
}
