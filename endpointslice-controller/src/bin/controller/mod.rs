//! Runs the controller: starts its tasks, and ends when one of them does.

mod driver;
mod dry_run;
mod rate_limit;
mod server_version;
mod watcher;
mod worker;

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, anyhow};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;

use crate::api::{Api, Pings};
use crate::cli::Settings;
use crate::election::{Elector, Mandate};
use crate::observe::{self, Events, Metrics, Reporter};
use driver::{Channels, Driver};
use worker::Worker;

/// Watch events that may wait for the driver. Beyond that the watches stop reading, which holds back the server.
const INPUT_CAPACITY: usize = 128;

pub fn main(settings: Settings) -> ExitCode {
    observe::start_logging(settings.verbosity, settings.log_format);
    // One thread: the work is small, and handing it between threads costs more than it gains.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    match runtime.context("cannot start the runtime").and_then(|runtime| runtime.block_on(run(settings))) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{error:#}");
            ExitCode::FAILURE
        }
    }
}

async fn run(settings: Settings) -> anyhow::Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let metrics = Arc::new(Metrics::new()?);
    let api = Api::new(&settings.connection, Pings::default(), Some(metrics.clone())).await?;
    tracing::info!(
        version = env!("CARGO_PKG_VERSION"),
        server = api.server(),
        dry_run = settings.dry_run.is_some(),
        "starting"
    );

    let (input_sender, inputs) = mpsc::channel(INPUT_CAPACITY);
    let (query_sender, queries) = mpsc::channel(8);
    let (orders, order_receiver) = watch::channel(watcher::Orders::default());
    let (fit_to_lead, fitness) = watch::channel(false);
    let unelected = if settings.election.is_some() || settings.dry_run.is_some() {
        Mandate::None
    } else {
        Mandate::Always
    };
    let (mandate_sender, mandate) = watch::channel(unelected);

    // None of these ends by itself.
    let mut tasks = JoinSet::new();
    if !settings.metrics_addresses.is_empty() {
        let listener = observe::listen(&settings.metrics_addresses).await?;
        tasks.spawn(observe::serve(listener, metrics.clone(), query_sender.clone()));
    }
    watcher::spawn_all(&mut tasks, &api, &settings.reconciler.managed_by, &input_sender, &order_receiver);
    tasks.spawn(server_version::check(api.clone()));
    let (events, event_writer) = Events::new(api.clone());
    tasks.spawn(event_writer);

    let mut elector = match &settings.election {
        Some(election) => Some(Elector::new(election, &settings.connection, metrics.clone()).await?),
        None => None,
    };
    let election = async {
        match &mut elector {
            Some(elector) => elector.run(fitness, &mandate_sender).await,
            None => std::future::pending().await,
        }
    };
    let stop = async {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
        tracing::info!("shutting down");
    };
    let worker = Worker {
        api: api.clone(),
        mandate: mandate.clone(),
        strip_managed_fields: settings.strip_managed_fields,
    };
    let channels = Channels { inputs, queries, orders, fit_to_lead, mandate };
    let driver = Driver::new(&settings, channels, worker, Reporter::new(metrics.clone(), events), metrics)?;
    tokio::select! {
        result = driver.run(stop) => result?,
        error = election => return Err(error),
        error = api.rejected_for_good() => return Err(error),
        ended = tasks.join_next() => return Err(anyhow!("a task died: {ended:?}")),
    }
    if let Some(elector) = &mut elector {
        elector.release().await;
    }
    Ok(())
}
