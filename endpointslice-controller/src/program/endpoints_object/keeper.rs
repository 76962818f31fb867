//! The task that makes the visits, with workers and a rate limit of its own, so that slices never wait for it.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use endpointslice_core::reconciler::ServiceRef;
use endpointslice_core::{Name, Priority};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinSet;

use super::agenda::{Agenda, Ending, Key, Need};
use super::edits::{self, Edit};
use super::visit::{Report, Stored, Visit, Wanted, Warning};
use crate::api::{Api, RetryLog};
use crate::driver::{Leadership, RateLimit, Tokens};

/// The wait when nothing is due. Any length would do.
const IDLE: Duration = Duration::from_secs(3600);

/// What the control loop tells the keeper, about annotated Services.
pub enum Cue {
    ServiceChanged(ServiceRef),
    EndpointsChanged {
        service: ServiceRef,
        priority: Priority,
    },
    /// One of its slices has been written, or none needs to be.
    SlicesWritten(ServiceRef),
    Leading(bool),
    /// etcd has been restored, so no version that we know counts.
    RolledBack,
}

/// What the keeper asks of the control loop.
pub enum Ask {
    /// No reply comes while the caches are not complete.
    Wanted(ServiceRef, oneshot::Sender<Option<Wanted>>),
    Warn(ServiceRef, Warning),
    /// Its object has turned out to be ours, or someone has taken it from us.
    Owns(ServiceRef, bool),
}

#[derive(Clone, Copy)]
pub struct Settings {
    /// For each namespace. Twice as many serve all, so that one tenant's webhook cannot hold them all up.
    pub workers: usize,
    pub rate_limit: Option<RateLimit>,
    pub batch_period: Duration,
    pub is_dry_run: bool,
}

struct Known {
    service: ServiceRef,
    stored: Stored,
    /// The latest resourceVersion that the watch has shown during a visit.
    seen: Option<u64>,
}

pub struct Keeper<C> {
    api: Api,
    settings: Settings,
    control_loop: mpsc::Sender<C>,
    leadership: watch::Receiver<Leadership>,
    is_leading: bool,
    known: HashMap<Key, Known>,
    agenda: Agenda,
    visiting: Vec<Key>,
    write_tokens: Tokens,
    check_tokens: Tokens,
    watcher: JoinSet<()>,
    retry_log: RetryLog,
}

fn key(service: &ServiceRef) -> Key {
    (service.namespace.clone(), service.name.clone())
}

impl<C: From<Ask>> Keeper<C> {
    pub fn new(
        api: Api,
        settings: Settings,
        control_loop: mpsc::Sender<C>,
        leadership: watch::Receiver<Leadership>,
    ) -> Self {
        Self {
            api,
            settings,
            control_loop,
            leadership,
            is_leading: false,
            known: HashMap::new(),
            agenda: Agenda::new(settings.batch_period),
            visiting: Vec::new(),
            write_tokens: Tokens::new(settings.rate_limit, Instant::now()),
            check_tokens: Tokens::new(settings.rate_limit, Instant::now()),
            watcher: JoinSet::new(),
            retry_log: RetryLog::default(),
        }
    }

    /// It never ends.
    pub async fn run(mut self, mut cues: mpsc::UnboundedReceiver<Cue>) {
        let (edit_sender, mut edits) = mpsc::unbounded_channel();
        let mut visits = JoinSet::new();
        loop {
            // A cluster with no annotated Service pays nothing.
            if self.is_leading && !self.known.is_empty() && self.watcher.is_empty() {
                self.watcher.spawn(edits::watch(self.api.clone(), edit_sender.clone()));
            }
            let wait = self.start_visits(&mut visits).await;
            tokio::select! {
                Some(cue) = cues.recv() => {
                    self.take_cue(cue);
                    while let Ok(cue) = cues.try_recv() {
                        self.take_cue(cue);
                    }
                }
                Some(edit) = edits.recv() => self.take_edit(edit),
                Some(Ok((service, need, report))) = visits.join_next() => self.end_visit(service, need, report).await,
                () = tokio::time::sleep(wait) => {}
            }
        }
    }

    fn take_cue(&mut self, cue: Cue) {
        let now = Instant::now();
        match cue {
            Cue::ServiceChanged(service) => {
                self.agenda.note_service_changed(&key(&service), now);
                // Upstream may have had it meanwhile.
                self.known.insert(key(&service), Known { service, stored: Stored::Unknown, seen: None });
            }
            Cue::EndpointsChanged { service, priority } => {
                self.agenda.note_endpoints_changed(&key(&service), priority, now)
            }
            Cue::SlicesWritten(service) => self.agenda.note_slices_written(&key(&service), now),
            Cue::Leading(is_leading) => {
                self.is_leading = is_leading;
                for (key, known) in &mut self.known {
                    known.stored = Stored::Unknown;
                    self.agenda.note_gap(key, now);
                }
            }
            Cue::RolledBack => {
                self.watcher = JoinSet::new();
                for (key, known) in &mut self.known {
                    known.stored = Stored::Unknown;
                    self.agenda.note_doubt(key, now);
                }
            }
        }
    }

    fn take_edit(&mut self, edit: Edit) {
        match edit {
            Edit::Missed => self.known.keys().for_each(|key| self.agenda.note_gap(key, Instant::now())),
            Edit::Seen(key, version) => match self.known.get_mut(&key) {
                // It may be our own write, whose answer is still to come.
                Some(known) if self.visiting.contains(&key) => known.seen = Some(version),
                Some(known) if !known.stored.covers(version) => self.agenda.note_doubt(&key, Instant::now()),
                _ => {}
            },
        }
    }

    /// Starts those that are due, while there are workers and tokens. Says how long until there may be more.
    async fn start_visits(&mut self, visits: &mut JoinSet<(ServiceRef, Need, Report)>) -> Duration {
        let Settings { workers, is_dry_run, .. } = self.settings;
        while self.visiting.len() < 2 * workers {
            let now = Instant::now();
            let has_room =
                |namespace: &Name| self.visiting.iter().filter(|(it, _)| it == namespace).count() < workers;
            let Some((key, need)) = self.agenda.next(now, has_room) else {
                return self.agenda.deadline(now).map_or(IDLE, |at| at - now);
            };
            // A check may have to write.
            if let Some(wait) = self.write_tokens.wait(now) {
                return wait;
            }
            if let (Need::Check, Some(wait)) = (need, self.check_tokens.wait(now)) {
                return self.agenda.deadline(now).map_or(wait, |at| wait.min(at - now));
            }
            let Some(Known { service, stored, .. }) = self.known.get(&key) else {
                self.agenda.remove(&key);
                continue;
            };
            let service = service.clone();
            let stored = stored.clone();
            let is_check = self.agenda.start(&key, now);
            let (reply, wanted) = oneshot::channel();
            self.control_loop.send(Ask::Wanted(service.clone(), reply).into()).await.ok();
            match wanted.await {
                Err(_) => self.agenda.end(&key, need, Ending::Failed, now),
                Ok(None) => {
                    self.agenda.remove(&key);
                    self.known.remove(&key);
                }
                Ok(Some(wanted)) if self.is_leading || (is_dry_run && is_check) => {
                    let visit =
                        Visit::new(self.api.clone(), self.leadership.clone(), service.clone(), stored);
                    if !is_check && !visit.has_work(&wanted) {
                        self.agenda.end(&key, need, Ending::Unchanged, now);
                        continue;
                    }
                    match need {
                        Need::Check => self.check_tokens.spend(1.0),
                        Need::Change(_) => self.write_tokens.spend(1.0),
                    }
                    self.visiting.push(key);
                    visits.spawn(async move {
                        let report = if is_dry_run {
                            visit.dry_run(wanted).await
                        } else {
                            visit.run(wanted, is_check).await
                        };
                        (service, need, report)
                    });
                }
                // A standby only keeps count of the Services.
                Ok(Some(_)) => self.agenda.end(&key, need, Ending::Unchanged, now),
            }
        }
        IDLE
    }

    async fn end_visit(&mut self, service: ServiceRef, need: Need, report: Report) {
        let key = key(&service);
        let now = Instant::now();
        self.visiting.retain(|other| *other != key);
        self.agenda.end(&key, need, report.ending, now);
        if (need, report.ending) == (Need::Check, Ending::Written) {
            self.write_tokens.spend(1.0);
        }
        let mut owns = None;
        if let Some(known) = self.known.get_mut(&key) {
            owns = match (&known.stored, &report.stored) {
                (Stored::Ours(..), Stored::Foreign | Stored::Upstreams(_)) => Some(false),
                (Stored::Ours(..), _) => None,
                (_, Stored::Ours(..)) => Some(true),
                _ => None,
            };
            known.stored = report.stored;
            if known.seen.take().is_some_and(|version| !known.stored.covers(version)) {
                self.agenda.note_doubt(&key, now);
            }
        }
        match &report.error {
            Some(error) => self.retry_log.report(&self.api, "endpoints", error),
            None => self.retry_log.resolve("endpoints"),
        }
        if let Some(owns) = owns {
            self.control_loop.send(Ask::Owns(service.clone(), owns).into()).await.ok();
        }
        for warning in report.warnings {
            self.control_loop.send(Ask::Warn(service.clone(), warning).into()).await.ok();
        }
    }
}
