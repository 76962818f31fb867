//! The command line. Flags that kube-controller-manager has too are spelled the same.

mod flags;
mod settings;
#[cfg(test)]
mod tests;
mod values;

use std::ffi::OsString;
use std::path::Path;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{CommandFactory, Parser};

pub use flags::Command;
use flags::Flags;
pub use settings::Settings;

use crate::program::transfer::Adopt;

/// What the program is asked to do.
#[derive(Debug)]
pub enum Task {
    Run(Settings),
    Command(Settings, Command),
}

/// Reads the process's arguments. On bad ones it names them all and exits with status 2.
pub fn parse() -> Task {
    parse_from(std::env::args_os()).unwrap_or_else(|error| error.exit())
}

fn parse_from(arguments: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> Result<Task, clap::Error> {
    let arguments: Vec<OsString> = arguments.into_iter().map(Into::into).collect();
    let program = arguments.first().and_then(|path| Path::new(path).file_name());
    // Whoever types `kubectl endpointslices` does not mean to start a controller with their own credentials.
    let is_plugin = program.is_some_and(|name| name.as_encoded_bytes().starts_with(b"kubectl-"));
    let flags = Flags::try_parse_from(arguments).map_err(|mut error| {
        if error.kind() == ErrorKind::UnknownArgument && error.get(ContextKind::Suggested).is_none() {
            let tip = "a flag of kube-controller-manager that --help does not list has no meaning here: leave it out";
            error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
        }
        error
    })?;
    let settings = Settings::check(&flags).map_err(|problems| {
        Flags::command()
            .error(ErrorKind::ValueValidation, format!("invalid flags:\n  {}", problems.join("\n  ")))
    })?;
    Ok(match flags.command {
        Some(mut command) => {
            // Before the subcommand it is the controller's flag, but nobody who types it wants a change.
            if let Command::Adopt(Adopt { transfer, .. }) | Command::Release(transfer) = &mut command {
                transfer.dry_run |= flags.dry_run;
            }
            Task::Command(settings, command)
        }
        None if is_plugin => {
            let message = "as a kubectl plugin this needs a subcommand, such as explain or plan";
            return Err(Flags::command().error(ErrorKind::MissingSubcommand, message));
        }
        None => Task::Run(settings),
    })
}
