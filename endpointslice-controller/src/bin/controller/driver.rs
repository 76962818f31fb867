//! The one loop that owns the reconciler. Everything else reaches it through channels.

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use endpointslice_core::reconciler::{Kind, Reconciler};
use governor::clock::MonotonicClock;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;

use super::dry_run::DryRun;
use super::rate_limit::Tokens;
use super::watcher::{Input, Orders};
use super::worker::{Done, Worker};
use crate::api::resource;
use crate::cli::Settings;
use crate::election::Mandate;
use crate::observe::{Metrics, Query, Reporter};

/// How long writes in flight get to finish on exit. It leaves time to release the Lease in a Pod's grace period.
const DRAIN_LIMIT: Duration = Duration::from_secs(10);
/// The most inputs taken in before the writes are looked at again.
const INPUT_BATCH: usize = 64;
/// A new leader waits this long after its watches have reopened, for the events that they had missed.
const CATCH_UP: Duration = Duration::from_millis(50);
/// It writes after this long even if a watch stays down.
const REOPEN_LIMIT: Duration = Duration::from_secs(2);
/// The wait when no deadline is set. Any length would do.
const IDLE: Duration = Duration::from_secs(3600);

pub struct Channels {
    pub inputs: mpsc::Receiver<Input>,
    pub queries: mpsc::Receiver<Query>,
    pub orders: watch::Sender<Orders>,
    /// Whether the caches are complete and all watches are up.
    pub fit_to_lead: watch::Sender<bool>,
    pub mandate: watch::Receiver<Mandate>,
}

pub struct Driver {
    reconciler: Reconciler,
    channels: Channels,
    worker: Worker,
    max_in_flight: usize,
    in_flight: JoinSet<Done>,
    tokens: Tokens<MonotonicClock>,
    dry_run: Option<DryRun>,
    reporter: Reporter,
    metrics: Arc<Metrics>,
    listed: Vec<Kind>,
    watching: Vec<Kind>,
    leading: bool,
    /// No write before then.
    catching_up: Option<Instant>,
}

impl Driver {
    pub fn new(
        settings: &Settings,
        channels: Channels,
        worker: Worker,
        reporter: Reporter,
        metrics: Arc<Metrics>,
    ) -> anyhow::Result<Self> {
        let mut config = settings.reconciler.clone();
        config.seed = fastrand::u64(..);
        Kind::ALL.iter().for_each(|&kind| metrics.set_watch_up(resource(kind), false));
        Ok(Self {
            reconciler: Reconciler::new(config, Instant::now())?,
            channels,
            worker,
            max_in_flight: settings.workers,
            in_flight: JoinSet::new(),
            tokens: Tokens::new(settings.rate_limit, MonotonicClock),
            dry_run: settings.dry_run.map(|settle_time| DryRun::new(settle_time, Instant::now())),
            reporter,
            metrics,
            listed: Vec::new(),
            watching: Vec::new(),
            leading: false,
            catching_up: None,
        })
    }

    /// Runs until `stop`, then lets the writes in flight finish.
    pub async fn run(mut self, stop: impl Future<Output = ()>) -> anyhow::Result<()> {
        let (mut stop, mut timer) = (pin!(stop), pin!(tokio::time::sleep(IDLE)));
        let (mut inputs, mut armed) = (Vec::with_capacity(INPUT_BATCH), None);
        loop {
            let deadline = self.advance(Instant::now());
            if deadline != armed || timer.is_elapsed() {
                timer.as_mut().reset(deadline.unwrap_or_else(|| Instant::now() + IDLE).into());
                armed = deadline;
            }
            tokio::select! {
                biased;
                () = &mut stop => break,
                Some(done) = self.in_flight.join_next() => self.finish(done.context("a worker died")?),
                Some(query) = self.channels.queries.recv() => self.answer(query),
                Ok(()) = self.channels.mandate.changed() => {}
                _ = self.channels.inputs.recv_many(&mut inputs, INPUT_BATCH) => {
                    let now = Instant::now();
                    inputs.drain(..).for_each(|input| self.take(now, input));
                }
                () = &mut timer => {}
            }
        }
        let limit = tokio::time::Instant::now() + DRAIN_LIMIT;
        while let Ok(Some(done)) = tokio::time::timeout_at(limit, self.in_flight.join_next()).await {
            self.finish(done.context("a worker died")?);
        }
        Ok(())
    }

    /// Does all that is due, and says when more will be.
    fn advance(&mut self, now: Instant) -> Option<Instant> {
        let mandate = *self.channels.mandate.borrow_and_update();
        if mandate.holds() && !std::mem::replace(&mut self.leading, true) {
            self.reporter.take_over();
            if mandate != Mandate::Always {
                // A watch that has been quiet may have been dead.
                self.channels.orders.send_modify(|_| {});
                self.watching.clear();
                self.catching_up = Some(now + REOPEN_LIMIT);
            }
        }
        self.catching_up.take_if(|until| *until <= now);
        let may_write = mandate.holds() && self.catching_up.is_none();
        let mut next_token = None;
        while self.reconciler.poll_ready(now) && may_write && self.in_flight.len() < self.max_in_flight {
            if let Err(wait) = self.tokens.take() {
                next_token = Some(now + wait);
                break;
            }
            if let Some(request) = self.reconciler.poll_request(now) {
                self.tokens.spend();
                self.in_flight.spawn(self.worker.clone().perform(request));
            }
        }
        while let Some(notice) = self.reconciler.poll_notice() {
            self.reporter.notice(notice);
        }
        let next_sample = self
            .dry_run
            .as_mut()
            .map(|dry_run| dry_run.sample_if_due(now, &mut self.reconciler, &self.metrics));
        [next_token, next_sample, self.catching_up, self.reconciler.poll_timeout()]
            .into_iter()
            .flatten()
            .min()
    }

    fn take(&mut self, now: Instant, input: Input) {
        match input {
            Input::Put(object) => return self.reconciler.handle_put(now, object),
            Input::Delete(object) => return self.reconciler.handle_delete(now, &object),
            Input::ListStarted(kind) => self.reconciler.handle_list_start(kind),
            Input::ListEnded(kind, version) => {
                let was_synced = self.reconciler.is_synced();
                self.reconciler.handle_list_end(now, kind, version);
                if self.listed.contains(&kind) {
                    self.metrics.count_relist(resource(kind));
                } else {
                    self.listed.push(kind);
                }
                if self.reconciler.is_synced() && !was_synced {
                    tracing::info!("caches are complete");
                }
            }
            Input::WatchUp(kind, up) => {
                self.watching.retain(|other| *other != kind);
                self.watching.extend(up.then_some(kind));
                self.metrics.set_watch_up(resource(kind), up);
            }
            Input::RolledBack => {
                tracing::warn!(
                    "the API server's resourceVersion went back, as after an etcd restore; listing everything again"
                );
                self.reconciler.handle_rollback();
                self.channels.orders.send_modify(|orders| orders.relists += 1);
            }
        }
        let fit = self.reconciler.is_synced() && self.watching.len() == Kind::ALL.len();
        if fit {
            self.catching_up = self.catching_up.map(|until| until.min(now + CATCH_UP));
        }
        self.channels.fit_to_lead.send_if_modified(|was_fit| std::mem::replace(was_fit, fit) != fit);
    }

    fn finish(&mut self, Done { request, outcome, error }: Done) {
        self.reporter.response(&request, &outcome, error.as_ref(), self.worker.api.server());
        self.reconciler.handle_response(Instant::now(), request, outcome);
    }

    fn answer(&mut self, query: Query) {
        if query.wants_figures {
            self.metrics.set_figures(
                &self.reconciler.figures(Instant::now()),
                self.channels.mandate.borrow().holds(),
            );
        }
        query.synced.send(self.reconciler.is_synced()).ok();
    }
}
