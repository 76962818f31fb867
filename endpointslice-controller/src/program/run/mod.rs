//! Runs the controller: starts its tasks, and ends when one of them does.

mod command;
mod controller;
mod drains;
mod dry_run;
mod patcher;
mod prober;
mod server_version;

use std::pin::pin;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, anyhow};
use endpointslice_core::reconciler::Reconciler;
use endpointslice_core::traffic::DrainList;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;

use super::cli::Settings;
use super::connect::{Pings, Session};
use super::election::{ElectionThread, Elector};
use super::endpoints_object::{self, Keeper};
use super::telemetry::{self, Events, Metrics, Reporter, Routes};
use crate::api::{Api, Transport};
use crate::driver::{self, ControlLoop, Leadership, OwnerCheck};
use controller::Controller;
use dry_run::DryRun;

pub fn main(settings: Settings) -> ExitCode {
    telemetry::start_logging(settings.verbosity, settings.log_format);
    // One thread, but for the election: the work is small, and handing it between threads costs more than it gains.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let result = runtime.context("cannot start the runtime").and_then(|runtime| {
        let result = runtime.block_on(run(settings));
        // An exec plugin that hangs must not hold up the exit.
        runtime.shutdown_background();
        result
    });
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{error:#}");
            ExitCode::FAILURE
        }
    }
}

async fn run(settings: Settings) -> anyhow::Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let metrics = Arc::new(Metrics::new()?);
    let mut stop = pin!(async {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
        tracing::info!("shutting down");
    });
    let session = tokio::select! {
        session = Session::new(&settings.connection, Pings::default(), Some(metrics.clone())) => session?,
        () = &mut stop => return Ok(()),
    };
    let api = Api::new(session.clone());
    tracing::info!(
        version = env!("CARGO_PKG_VERSION"),
        server = session.server(),
        dry_run = settings.dry_run.is_some(),
        "starting"
    );

    let (command_sender, commands) = mpsc::channel(8);
    let unelected = if settings.election.is_some() || settings.dry_run.is_some() {
        Leadership::Standby
    } else {
        Leadership::Always
    };
    let leadership = watch::Sender::new(unelected);

    // None of these ends by itself.
    let mut tasks = JoinSet::new();
    let routes = Routes { metrics: metrics.clone(), driver: command_sender.clone() };
    settings.listeners.spawn(routes, &api, &mut tasks).await?;
    tasks.spawn(server_version::check(api.clone()));
    let (events, event_writer) = Events::new(api.clone());
    tasks.spawn(event_writer);
    let (cue_sender, cues) = mpsc::unbounded_channel();
    let keeping = endpoints_object::Settings {
        workers: settings.workers,
        rate_limit: settings.rate_limit,
        batch_period: settings.reconciler.batch_period,
        is_dry_run: settings.dry_run.is_some(),
    };
    tasks.spawn(Keeper::new(api.clone(), keeping, command_sender.clone(), leadership.subscribe()).run(cues));

    if settings.dry_run.is_none() {
        tasks.spawn(drains::follow(api.clone(), settings.namespace.clone(), command_sender.clone()));
    }
    let (patch_sender, patches) = mpsc::unbounded_channel();
    tasks.spawn(patcher::run(api.clone(), patches, command_sender.clone()));
    if let Some(probes) = settings.node_probes {
        tasks.spawn(prober::run(api.clone(), probes, command_sender.clone()));
    }

    let mut config = settings.reconciler.clone();
    config.seed = fastrand::u64(..);
    let dry_run = settings.dry_run.map(|settle_time| DryRun::new(settle_time, Instant::now()));
    let reporter = Reporter::new(api.clone(), metrics.clone(), events, &settings.namespace);
    let mut reconciler = Reconciler::new(config, Instant::now())?;
    reconciler.handle_drains(Instant::now(), &DrainList::unknown());
    let controller =
        Controller::new(reconciler, dry_run, reporter, metrics.clone(), cue_sender, patch_sender);
    let driving = driver::Settings {
        managed_by: settings.reconciler.managed_by.clone(),
        namespace: None,
        workers: settings.workers,
        rate_limit: settings.rate_limit,
        strip_managed_fields: settings.strip_managed_fields,
        owner_check: OwnerCheck::Service,
        audit_period: settings.audit_period,
    };
    let control_loop = ControlLoop::new(controller, api, driving, leadership.subscribe());

    let mut elector = match &settings.election {
        Some(election) => {
            let elector = Elector::new(election, &session, control_loop.fitness()).await?;
            Some(ElectionThread::spawn(elector, leadership.clone())?)
        }
        None => None,
    };
    let election = async {
        match &mut elector {
            Some(elector) => elector.failure().await,
            None => std::future::pending().await,
        }
    };
    tokio::select! {
        result = control_loop.run(commands, stop) => drop(result.context("a task died")?),
        error = election => return Err(error),
        error = session.rejected_for_good() => return Err(error),
        ended = tasks.join_next() => return Err(anyhow!("a task died: {ended:?}")),
    }
    if let Some(elector) = elector {
        elector.release().await;
    }
    Ok(())
}
