//! `unsteer`: gives every steered slice back to kube-controller-manager, as a leader without `--steer` would.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, bail};
use clap::{ArgAction, Args};
use endpointslice_core::Write;
use endpointslice_core::reconciler::Services;
use endpointslice_core::steering::is_marked;
use tokio::time::sleep;

use super::settings::Settings;
use super::source::{Foresight, Whose, live};
use super::terminal::{self, count};
use crate::api::{Api, JsonCollection, Verb};
use crate::program::connect::{Pings, Session};
use crate::program::formats::steering;

/// Each patch costs kube-controller-manager a request.
const SPACING: Duration = Duration::from_millis(100);
/// Time for a running controller to steer a slice again, or to find that the policy has gone.
const PAUSE: Duration = Duration::from_secs(3);
const ROUNDS: usize = 4;

#[derive(Debug, Args)]
pub struct Unsteer {
    /// Count the steered slices, and store nothing
    #[arg(long, value_name = "BOOL", default_value = "false", action = ArgAction::Set)]
    pub dry_run: bool,
}

pub async fn run(settings: &Settings, arguments: &Unsteer) -> anyhow::Result<ExitCode> {
    let session = Session::new(&settings.connection, Pings::default(), None).await?;
    let api = Api::new(session.clone());
    let mut settings = Settings { names_services: true, ..settings.clone() };
    (settings.reconciler.services, settings.reconciler.steers) = (Services::Annotated, false);

    let restores =
        |write: &&Write| write.previous.as_ref().is_some_and(is_marked) && !is_marked(&write.slice);
    for _ in 0..ROUNDS {
        let foresight = Foresight::new(&live::read_over(&session, None).await?, &settings, Whose::Ours)?;
        let patches = Vec::from_iter(foresight.writes.values().flatten().filter(restores));
        if patches.is_empty() || arguments.dry_run {
            terminal::print(&format!("Steered now: {}.\n", count(patches.len(), "slice")))?;
            return Ok(ExitCode::SUCCESS);
        }
        terminal::remark("note", &format!("restoring {}", count(patches.len(), "slice")));
        for patch in patches {
            match steering::send(&api, patch).await {
                Err(error) if steering::is_stale(&error) => {}
                result => result.with_context(|| {
                    format!("cannot restore {}/{}", patch.slice.namespace, patch.slice.name)
                })?,
            }
            sleep(SPACING).await;
        }
        sleep(PAUSE).await;
    }
    bail!("slices keep being steered: restart the controller without --steer, and it restores them itself")
}

/// Ends steering under a running controller, which stops once the policy no longer acts.
pub async fn unbind(api: &Api, settings: &Settings, binding: &str, dry_run: bool) -> anyhow::Result<()> {
    for version in ["admissionregistration.k8s.io/v1", "admissionregistration.k8s.io/v1beta1"] {
        let call = JsonCollection::new(version, "mutatingadmissionpolicybindings", None)
            .call_on(Verb::Delete, binding);
        match api.fetch(&if dry_run { call.dry_run() } else { call }).await {
            Err(error) if error.code() == Some(404) => {}
            result => drop(result.context("cannot delete the binding of the policy for steering")?),
        }
    }
    sleep(PAUSE).await;
    run(settings, &Unsteer { dry_run }).await.map(drop)
}
