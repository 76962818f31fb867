//! The core's reconciler as a [`Machine`], with the program's telemetry.

use std::sync::Arc;
use std::time::Instant;

use endpointslice_core::reconciler::{Finding, Reconciler, Request, Room, ServiceRef, TakeOver};
use tokio::sync::mpsc;

use super::dry_run::DryRun;
use super::leftovers::{Ask, Cue, Verdict};
use crate::driver::{Done, Input, Job, Machine};
use crate::program::telemetry::{Metrics, Query, Reporter};
use crate::wire::Resource;

pub struct Controller {
    reconciler: Reconciler,
    dry_run: Option<DryRun>,
    reporter: Reporter,
    metrics: Arc<Metrics>,
    leftovers: mpsc::UnboundedSender<Cue>,
    listed: Vec<Resource>,
    leading: bool,
    blind: bool,
}

/// What the program's other tasks ask of it.
pub enum Command {
    Probe(Query),
    Leftovers(Ask),
}

impl From<Query> for Command {
    fn from(query: Query) -> Self {
        Self::Probe(query)
    }
}

impl From<Ask> for Command {
    fn from(ask: Ask) -> Self {
        Self::Leftovers(ask)
    }
}

impl Controller {
    pub fn new(
        reconciler: Reconciler,
        dry_run: Option<DryRun>,
        reporter: Reporter,
        metrics: Arc<Metrics>,
        leftovers: mpsc::UnboundedSender<Cue>,
    ) -> Self {
        Resource::ALL.iter().for_each(|resource| metrics.set_watch_up(resource.name(), false));
        metrics.set_differing_services(dry_run.is_none().then_some(0));
        Self {
            reconciler,
            dry_run,
            reporter,
            metrics,
            leftovers,
            listed: Vec::new(),
            leading: false,
            blind: false,
        }
    }

    fn verdict(&mut self, now: Instant, service: &ServiceRef) -> Verdict {
        match self.reconciler.poll_take_over(now, service) {
            TakeOver::NotAnnotated => Verdict::NotOurs,
            _ if self.dry_run.is_some() => Verdict::OnlyLook,
            _ if !self.leading => Verdict::StandingBy,
            TakeOver::Done => Verdict::Clear,
            _ => Verdict::NotYet,
        }
    }
}

impl Machine for Controller {
    type Request = Request;
    type Command = Command;
    const RESOURCES: &[Resource] = Resource::ALL;

    fn job(request: &Request) -> Job<'_> {
        let service_check = request.needs_service_check().then(|| request.service());
        Job {
            namespace: &request.service().namespace,
            action: request.action(),
            lane: request.lane(),
            service_check,
        }
    }

    fn handle_input(&mut self, now: Instant, input: Input) {
        match input {
            Input::Put(object) => self.reconciler.handle_put(now, object),
            Input::Delete(object) => self.reconciler.handle_delete(now, &object),
            Input::ListStarted(resource) => self.reconciler.handle_list_start(resource.into()),
            Input::ListEnded(resource, version) => {
                self.reconciler.handle_list_end(now, resource.into(), version);
                if self.listed.contains(&resource) {
                    self.metrics.count_relist(resource.name());
                } else {
                    self.listed.push(resource);
                }
            }
            Input::WatchUp(resource) => self.metrics.set_watch_up(resource.name(), true),
            Input::WatchDown(resource, _) => self.metrics.set_watch_up(resource.name(), false),
            Input::Bookmark => {}
            Input::RolledBack => self.reconciler.handle_rollback(),
        }
    }

    fn handle_command(&mut self, now: Instant, command: Command) {
        match command {
            Command::Probe(query) => {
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
            Command::Leftovers(Ask::Verdict(service, reply)) => drop(reply.send(self.verdict(now, &service))),
            Command::Leftovers(Ask::Warn(service, detail)) => {
                self.reporter.leftover_endpoints(&service, &detail)
            }
        }
    }

    fn handle_response(&mut self, now: Instant, Done { request, outcome, error, bytes, .. }: Done<Request>) {
        self.reporter.response(&request, &outcome, bytes, error.as_ref());
        self.reconciler.handle_response(now, request, outcome);
    }

    fn handle_leading(&mut self, leading: bool) {
        self.leading = leading;
        if leading {
            self.reporter.take_over();
            self.leftovers.send(Cue::Leading).ok();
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

    fn poll_ready(&mut self, now: Instant, room: &Room) -> bool {
        self.reconciler.poll_ready_in(now, room)
    }

    fn poll_request(&mut self, now: Instant, room: &Room) -> Option<Request> {
        self.reconciler.poll_request_in(now, room)
    }

    fn flush(&mut self, now: Instant) -> Option<Instant> {
        while let Some(notice) = self.reconciler.poll_notice() {
            if notice.finding == Finding::SelectsByAnnotation {
                self.leftovers.send(Cue::Changed(notice.service)).ok();
            } else {
                self.reporter.notice(notice);
            }
        }
        let next_sample = self
            .dry_run
            .as_mut()
            .and_then(|run| run.sample_if_due(now, &mut self.reconciler, self.blind, &self.metrics));
        next_sample.into_iter().chain(self.reconciler.poll_timeout()).min()
    }
}
