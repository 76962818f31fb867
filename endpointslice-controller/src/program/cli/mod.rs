//! The command line. Flags that kube-controller-manager has too are spelled the same.

mod flags;
mod settings;
#[cfg(test)]
mod tests;
mod values;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{CommandFactory, Parser};

pub use flags::Command;
use flags::Flags;
pub use settings::Settings;

use crate::api::PROGRAM_NAME;
use crate::program::connect::{Connection, Lookup};
use crate::program::tools::drain::{Drain, Undrain};
use crate::program::tools::inspect::{Explain, Plan, Zones};
use crate::program::tools::terminal;
use crate::program::tools::transfer::{Adopt, Transfer};
use crate::program::tools::unsteer::Unsteer;

const POD_TOKEN: &str = "/var/run/secrets/kubernetes.io/serviceaccount/token";

/// What the program is asked to do.
#[derive(Debug)]
pub enum Task {
    Run(Settings),
    Command(Settings, Box<Command>),
}

/// Reads the process's arguments. On bad ones it names them all and exits with status 2.
pub fn parse() -> Task {
    let mut task = parse_from(std::env::args_os()).unwrap_or_else(|error| error.exit());
    if let Task::Run(Settings { connection, dry_run: None, .. }) = &mut task
        && let Err(error) = confine_writer(connection)
    {
        error.exit();
    }
    task
}

/// Whoever forgets a subcommand must not start a writer on the cluster that kubectl happens to point at.
fn confine_writer(connection: &mut Connection) -> Result<(), clap::Error> {
    if connection.kubeconfig.is_some() || connection.master.is_some() {
        return Ok(());
    }
    let is_set = |name: &str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let is_pod = is_set("KUBERNETES_SERVICE_HOST") && Path::new(POD_TOKEN).exists();
    // These may mean another cluster than the Pod's own.
    let points_elsewhere = is_set("KUBECONFIG") || connection.context.is_some();
    if is_pod && !points_elsewhere {
        connection.lookup = Lookup::PodOnly;
        return Ok(());
    }
    let message = "with no subcommand this is the controller, which writes every Service's slices. It starts only with \
        --kubeconfig or --master, or with a Pod's own credentials and no KUBECONFIG or --context.\n\n\
        To look at a cluster without changing it, use explain, plan or --dry-run.";
    Err(Flags::command().error(ErrorKind::MissingSubcommand, message))
}

fn parse_from(arguments: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> Result<Task, clap::Error> {
    let arguments: Vec<OsString> = arguments.into_iter().map(Into::into).collect();
    let program = arguments.first().and_then(|path| Path::new(path).file_name());
    // Whoever types `kubectl endpointslices` does not mean to start a controller with their own credentials.
    let is_plugin = program.is_some_and(|name| name.as_encoded_bytes().starts_with(b"kubectl-"));
    let is_controller =
        !arguments.iter().skip(1).any(|word| Flags::command().find_subcommand(word).is_some());
    let mut flags = Flags::try_parse_from(arguments).map_err(|mut error| {
        if is_controller && !is_plugin && error.kind() == ErrorKind::UnknownArgument && error.get(ContextKind::Suggested).is_none() {
            let tip = "a flag of kube-controller-manager that --help does not list has no meaning here: leave it out";
            error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
        }
        error
    })?;
    let settings = Settings::check(&flags).map_err(|problems| {
        Flags::command()
            .error(ErrorKind::ValueValidation, format!("invalid flags:\n  {}", problems.join("\n  ")))
    })?;
    pass_on_namespace(&mut flags)?;
    Ok(match flags.command {
        Some(mut command) => {
            // Before the subcommand it is the controller's flag, but nobody who types it wants a change.
            if let Command::Adopt(Adopt { transfer, .. }) | Command::Release(transfer) = &mut command {
                transfer.dry_run |= flags.dry_run;
            }
            if let Command::PrepareUninstall(uninstall) = &mut command {
                uninstall.dry_run |= flags.dry_run;
            }
            if let Command::Drain(Drain { dry_run, .. })
            | Command::Undrain(Undrain { dry_run, .. })
            | Command::Unsteer(Unsteer { dry_run }) = &mut command
            {
                *dry_run |= flags.dry_run;
            }
            Task::Command(settings, Box::new(command))
        }
        None if is_plugin => {
            let message = "as a kubectl plugin this needs a subcommand, such as explain or plan";
            return Err(Flags::command().error(ErrorKind::MissingSubcommand, message));
        }
        None => Task::Run(settings),
    })
}

/// Gives the subcommand the `-n` and the `-A` that came before it.
fn pass_on_namespace(flags: &mut Flags) -> Result<(), clap::Error> {
    if flags.namespace.is_none() && !flags.all_namespaces {
        return Ok(());
    }
    let (namespace, all_namespaces) = match &mut flags.command {
        Some(
            Command::Plan(Plan { source, .. })
            | Command::Explain(Explain { source, .. })
            | Command::Zones(Zones { source, .. }),
        ) => (&mut source.namespace, &mut source.all_namespaces),
        Some(
            Command::Adopt(Adopt { transfer: Transfer { services, .. }, .. })
            | Command::Release(Transfer { services, .. }),
        ) if flags.all_namespaces && !services.is_empty() => {
            return Err(Flags::command()
                .error(ErrorKind::ArgumentConflict, "--all-namespaces does not go with names"));
        }
        Some(
            Command::Adopt(Adopt { transfer: Transfer { scope, .. }, .. })
            | Command::Release(Transfer { scope, .. })
            | Command::Adopted(scope),
        ) => (&mut scope.namespace, &mut scope.all_namespaces),
        _ => {
            let message = "--namespace and --all-namespaces are for subcommands such as explain. The controller and a drain concern every namespace";
            return Err(Flags::command().error(ErrorKind::ArgumentConflict, message));
        }
    };
    *namespace = namespace.take().or(flags.namespace.take());
    *all_namespaces |= flags.all_namespaces;
    Ok(())
}

pub fn print_completion(shell: clap_complete::Shell) -> anyhow::Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Flags::command(), PROGRAM_NAME, &mut script);
    terminal::print(&String::from_utf8_lossy(&script))?;
    Ok(ExitCode::SUCCESS)
}
