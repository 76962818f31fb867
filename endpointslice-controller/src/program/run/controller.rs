//! The core's reconciler as a [`Machine`], with the program's telemetry.

use std::sync::Arc;
use std::time::Instant;

use endpointslice_core::reconciler::{
    Action, Finding, FreeWorkers, Kind, Outcome, Reconciler, Request, ServiceRef, Signal, TakeOver,
};
use endpointslice_core::{Write, publisher};
use tokio::sync::mpsc;

use super::command::Command;
use super::dry_run::DryRun;
use crate::driver::{Done, Input, Machine};
use crate::program::endpoints_object::{Ask, Cue, Wanted, Warning};
use crate::program::telemetry::{Metrics, Reason, Reporter};

pub struct Controller {
    reconciler: Reconciler,
    dry_run: Option<DryRun>,
    reporter: Reporter,
    metrics: Arc<Metrics>,
    keeper: mpsc::UnboundedSender<Cue>,
    patcher: mpsc::UnboundedSender<Write>,
    listed: Vec<Kind>,
    leading: bool,
    blind: bool,
}

impl Controller {
    pub fn new(
        reconciler: Reconciler,
        dry_run: Option<DryRun>,
        reporter: Reporter,
        metrics: Arc<Metrics>,
        keeper: mpsc::UnboundedSender<Cue>,
        patcher: mpsc::UnboundedSender<Write>,
    ) -> Self {
        for resource in Kind::ALL.iter() {
            metrics.set_watch_up(resource.name(), false);
        }
        metrics.set_differing_services(dry_run.is_none().then_some(&[]));
        Self {
            reconciler,
            dry_run,
            reporter,
            metrics,
            keeper,
            patcher,
            listed: Vec::new(),
            leading: false,
            blind: false,
        }
    }

    fn answer(&mut self, now: Instant, ask: Ask) {
        match ask {
            Ask::Wanted(service, reply) => {
                if self.reconciler.is_synced() {
                    reply.send(Wanted::of(&mut self.reconciler, &service, now)).ok();
                }
            }
            Ask::Owns(service, is_ours) => self.reconciler.handle_endpoints_object(now, &service, is_ours),
            Ask::Warn(service, Warning::Leftover(detail)) => {
                self.reporter.warn(&service, Reason::LeftoverEndpoints, &detail)
            }
            Ask::Warn(service, Warning::NotWritten(detail)) => {
                self.reporter.warn(&service, Reason::FailedToUpdateEndpoint, &detail)
            }
        }
    }

    /// The keeper ends only with the process.
    fn cue(&self, cue: Cue) {
        self.keeper.send(cue).ok();
    }
}

impl Machine for Controller {
    type Command = Command;
    const KINDS: &[Kind] = Kind::ALL;

    fn handle_input(&mut self, now: Instant, input: Input) {
        match input {
            Input::Put(object) => self.reconciler.handle_put(now, object),
            Input::Delete(object) => self.reconciler.handle_delete(now, &object),
            Input::ListStarted(resource) => self.reconciler.handle_list_start(resource),
            Input::ListEnded(resource, version) => {
                self.reconciler.handle_list_end(now, resource, version);
                if self.listed.contains(&resource) {
                    self.metrics.count_relist(resource.name());
                } else {
                    self.listed.push(resource);
                }
            }
            Input::WatchUp(resource) => self.metrics.set_watch_up(resource.name(), true),
            Input::WatchDown(resource, _) => self.metrics.set_watch_up(resource.name(), false),
            Input::Bookmark | Input::Behind => {}
            Input::RolledBack => {
                self.reconciler.handle_rollback();
                self.cue(Cue::RolledBack);
            }
        }
    }

    fn handle_command(&mut self, now: Instant, command: Command) {
        match command {
            Command::Query(query) => {
                if query.wants_figures {
                    self.metrics.set_figures(&self.reconciler.figures(now), self.leading);
                }
                let readiness = match (self.reconciler.is_synced(), self.blind) {
                    (false, _) => Err("the caches are not complete"),
                    (true, true) => Err("a watch is down"),
                    (true, false) => Ok(()),
                };
                query.readiness.send(readiness).ok();
            }
            Command::Keeper(ask) => self.answer(now, ask),
            Command::Drains(list) => {
                self.metrics.set_drains_unreadable(list.is_incomplete);
                self.reconciler.handle_drains(now, &list);
            }
            Command::Patched(patch, outcome) => {
                self.reporter.patched(&patch, outcome);
                self.reconciler.handle_patch(now, &patch, outcome);
            }
            Command::NextProbes(reply) => drop(reply.send(self.reconciler.probes())),
            Command::Answers(answers) => self.reconciler.handle_answers(now, &answers),
            Command::NodeLease(node, renewed) => self.reconciler.handle_node_lease(now, &node, renewed),
        }
    }

    fn handle_response(&mut self, now: Instant, Done { request, outcome, error, bytes, .. }: Done) {
        self.reporter.response(&request, &outcome, bytes, error.as_ref());
        let is_written =
            matches!((request.action(), &outcome), (Action::Write(_), Outcome::Stored(_) | Outcome::Deleted));
        let service = ServiceRef::from(request.set());
        if is_written && self.reconciler.endpoints(&service).is_some_and(|(it, _)| it.selector.is_empty()) {
            self.cue(Cue::SlicesWritten(service));
        }
        self.reconciler.handle_response(now, request, outcome);
    }

    fn handle_leading(&mut self, leading: bool) {
        self.leading = leading;
        self.cue(Cue::Leading(leading));
        if leading {
            self.reconciler.handle_elected(Instant::now());
            self.reporter.take_over();
        } else {
            self.reporter.stand_by();
        }
    }

    fn handle_blind(&mut self, blind: bool) {
        self.blind = blind;
        self.metrics.set_blind(blind);
    }

    fn is_synced(&self) -> bool {
        self.reconciler.is_synced()
    }

    fn poll_ready(&mut self, now: Instant, free: &FreeWorkers) -> bool {
        self.reconciler.poll_ready_in(now, free)
    }

    fn poll_request(&mut self, now: Instant, free: &FreeWorkers) -> Option<Request> {
        self.reconciler.poll_request_in(now, free)
    }

    fn flush(&mut self, now: Instant) -> Option<Instant> {
        while self.leading
            && let Some(patch) = self.reconciler.poll_patch(now)
        {
            self.patcher.send(patch).ok();
        }
        while let Some((service, signal)) = self.reconciler.poll_signal() {
            match signal {
                Signal::ServiceChanged => match self.reconciler.poll_take_over(now, &service) {
                    TakeOver::NotAnnotated => {}
                    take_over => {
                        self.cue(Cue::ServiceChanged(service.clone()));
                        if take_over != TakeOver::Pending {
                            self.cue(Cue::SlicesWritten(service));
                        }
                    }
                },
                Signal::EndpointsChanged(_) if !self.leading => {}
                Signal::EndpointsChanged(priority) => self.cue(Cue::EndpointsChanged { service, priority }),
            }
        }
        while let Some(announcement) = self.reconciler.poll_announcement() {
            self.reporter.announce(announcement);
        }
        while let Some(notice) = self.reconciler.poll_notice() {
            match notice.finding {
                Finding::Slices(publisher::Finding::Synced { writes, added, removed }) => {
                    let service = self.reconciler.endpoints(&notice.service).map(|(service, _)| service);
                    let distribution = service.and_then(|it| it.effective_distribution()).map_or("", |it| it);
                    let is_auto = service.is_some_and(|it| it.auto_topology);
                    self.metrics.observe_sync([writes, added, removed], is_auto, distribution);
                }
                _ => self.reporter.notice(notice),
            }
        }
        let next_sample = self
            .dry_run
            .as_mut()
            .and_then(|run| run.sample_if_due(now, &mut self.reconciler, self.blind, &self.metrics));
        next_sample.into_iter().chain(self.reconciler.poll_timeout()).min()
    }
}
