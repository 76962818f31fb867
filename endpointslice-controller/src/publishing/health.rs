//! Whether the driver is in touch with the API server.

use std::time::{Duration, Instant};

use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::api::{self, Api, Call, Verb};
use crate::driver::Fitness;

const HEARTBEAT_PERIOD: Duration = Duration::from_secs(2);
const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(10);

/// Whether a [`Publishing`](crate::Publishing) knows what is stored. Answer `/readyz` with 200 for `Synced` alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    /// It has not listed the slices yet.
    Syncing,
    /// It has listed the slices, and watches them. A standby is synced too.
    Synced,
    /// Its list or its watch has been failing for 10 s, or the API server has been silent for as long. A leader
    /// stays blind after that until its [flag](crate::PublishingBuilder::write_while) is set again.
    Blind,
    /// Its driver has ended, or was dropped.
    Stopped,
}

/// A handle's view of its driver.
#[derive(Clone, Debug)]
pub struct Monitor {
    fitness: watch::Receiver<Fitness>,
    /// `None` until the driver runs.
    last_heartbeat: watch::Receiver<Option<Instant>>,
    is_in_doubt: watch::Receiver<bool>,
}

impl Monitor {
    pub fn new(
        fitness: watch::Receiver<Fitness>,
        last_heartbeat: watch::Receiver<Option<Instant>>,
        is_in_doubt: watch::Receiver<bool>,
    ) -> Self {
        Self { fitness, last_heartbeat, is_in_doubt }
    }

    /// When the server counts as silent, unless it answers before.
    pub fn silent_at(&self) -> Instant {
        self.last_heartbeat.borrow().unwrap_or_else(Instant::now) + HEARTBEAT_PERIOD + HEARTBEAT_TIMEOUT
    }

    /// Whether it is blind, and its watch is not back yet.
    pub fn is_cut_off(&self) -> bool {
        let fitness = *self.fitness.borrow();
        (fitness.is_blind && !fitness.can_see) || self.silent_at() <= Instant::now()
    }

    pub fn health(&self) -> Health {
        let fitness = *self.fitness.borrow();
        if self.fitness.has_changed().is_err() {
            Health::Stopped
        } else if fitness.is_blind || self.is_cut_off() || *self.is_in_doubt.borrow() {
            Health::Blind
        } else if fitness.has_seen {
            Health::Synced
        } else {
            Health::Syncing
        }
    }
}

/// Notes when the server last answered. kube's client has no pings, so a watch on a server that hangs only looks quiet.
pub async fn heartbeat(api: Api, last: watch::Sender<Option<Instant>>) {
    last.send_replace(Some(Instant::now()));
    let call = Call::json(Verb::Get, "version", "/version".into());
    loop {
        sleep(HEARTBEAT_PERIOD).await;
        if let Ok(Ok(_) | Err(api::Error::Status { .. })) = timeout(HEARTBEAT_TIMEOUT, api.fetch(&call)).await
        {
            last.send_replace(Some(Instant::now()));
        }
    }
}
