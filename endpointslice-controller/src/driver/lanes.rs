//! Which kinds of work may take a worker now.
//!
//! Retries have one worker of their own. While requests hang, as on one tenant's webhook, withdrawals and retries of
//! other namespaces may take up to as many workers again.

use std::time::{Duration, Instant};

use endpointslice_core::Name;
use endpointslice_core::reconciler::{Action, FreeWorkers, Lane, Request};
use tokio::task::Id;

use super::rate_limit::RateLimit;

/// A request that takes longer is taken to hang.
const STALLED: Duration = Duration::from_millis(100);
/// Retries that come to nothing get one part in this many of the rate limit.
const RETRY_SHARE: f64 = 4.0;
const UNLIMITED_SPACING: Duration = Duration::from_millis(20);
const LONGEST_SPACING: Duration = Duration::from_secs(5);

struct Busy {
    task: Id,
    lane: Lane,
    namespace: Name,
    /// It is a write that a withdrawal may overtake.
    only_adds: bool,
    stalls_at: Instant,
}

pub struct Lanes {
    workers: usize,
    busy: Vec<Busy>,
    /// The pause after each call of a retry that came to nothing.
    spacing: Duration,
    next_retry: Option<Instant>,
}

impl Lanes {
    pub fn new(workers: usize, limit: Option<RateLimit>) -> Self {
        let seconds =
            limit.map_or(0.0, |limit| (RETRY_SHARE / limit.per_second).min(LONGEST_SPACING.as_secs_f64()));
        let spacing = Duration::from_secs_f64(seconds).max(UNLIMITED_SPACING);
        Self { workers, busy: Vec::new(), spacing, next_retry: None }
    }

    pub fn free(&self, now: Instant) -> FreeWorkers {
        let mut free = FreeWorkers::default();
        let (retries, others): (Vec<&Busy>, Vec<&Busy>) =
            self.busy.iter().partition(|busy| busy.lane == Lane::Retry);
        let moving = |all: &[&Busy]| all.iter().filter(|busy| busy.stalls_at > now).count();
        if others.len() >= self.workers {
            let stalled = others.iter().filter(|busy| busy.stalls_at <= now);
            for busy in stalled.filter(|busy| busy.lane == Lane::Withdrawal && !busy.only_adds) {
                free = free.without_namespace(Lane::Withdrawal, &busy.namespace);
            }
            free = free.without(Lane::Ordinary);
        }
        if moving(&others) >= self.workers || others.len() >= self.workers.saturating_mul(2) {
            free = free.without(Lane::Withdrawal);
        }
        if moving(&retries) > 0 || retries.len() > self.workers || self.next_retry.is_some_and(|at| at > now)
        {
            free = free.without(Lane::Retry);
        }
        retries.iter().fold(free, |free, busy| free.without_namespace(Lane::Retry, &busy.namespace))
    }

    /// When more workers may be free, even if no request ends.
    pub fn next_opening(&self, now: Instant) -> Option<Instant> {
        self.busy.iter().map(|busy| busy.stalls_at).chain(self.next_retry).filter(|at| *at > now).min()
    }

    /// Notes the request that `spawn` starts.
    pub fn start(&mut self, now: Instant, request: Request, spawn: impl FnOnce(Request) -> Id) {
        let only_adds = matches!(request.action(), Action::Write(_)) && !request.withdraws();
        let lane = request.lane();
        let namespace = request.set().namespace.clone();
        self.busy.push(Busy { task: spawn(request), lane, namespace, only_adds, stalls_at: now + STALLED });
    }

    /// `futile_calls` is how many calls the task made, if it changed nothing.
    pub fn end(&mut self, now: Instant, task: Id, futile_calls: u32) {
        if self.busy.extract_if(.., |busy| busy.task == task).any(|busy| busy.lane == Lane::Retry) {
            self.next_retry = Some(now + (self.spacing * futile_calls).min(LONGEST_SPACING));
        }
    }
}
