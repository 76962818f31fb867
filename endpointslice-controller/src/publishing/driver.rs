//! Runs the sets against a cluster.

use std::time::Instant;

use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;

use super::command::Command;
use super::gate;
use super::health::{Monitor, heartbeat};
use super::sets::Sets;
use crate::Error;
use crate::api::Api;
use crate::driver::{ControlLoop, Leadership, Settings};

/// Does the work behind a [`Publishing`](crate::Publishing).
#[must_use = "nothing is written until it runs"]
pub struct Driver {
    control_loop: ControlLoop<Sets>,
    commands: mpsc::Receiver<Command>,
    gate: Option<watch::Receiver<bool>>,
    leadership: watch::Sender<Leadership>,
    api: Api,
    last_heartbeat: watch::Sender<Option<Instant>>,
    is_in_doubt: watch::Sender<bool>,
}

impl Driver {
    pub(super) fn new(
        sets: Sets,
        api: Api,
        settings: Settings,
        commands: mpsc::Receiver<Command>,
        gate: Option<watch::Receiver<bool>>,
    ) -> Self {
        let leadership =
            watch::Sender::new(if gate.is_some() { Leadership::Standby } else { Leadership::Always });
        let control_loop = ControlLoop::new(sets, api.clone(), settings, leadership.subscribe());
        Self {
            control_loop,
            commands,
            gate,
            leadership,
            api,
            last_heartbeat: watch::Sender::default(),
            is_in_doubt: watch::Sender::default(),
        }
    }

    pub(super) fn monitor(&self) -> Monitor {
        Monitor::new(
            self.control_loop.fitness(),
            self.last_heartbeat.subscribe(),
            self.is_in_doubt.subscribe(),
        )
    }

    /// Watches and writes until `shutdown` ends. Then it takes no more calls, and stores what it was given, for up to
    /// 10 s. A standby returns at once. The slices stay.
    ///
    /// It needs a Tokio runtime with timers, and permission to get, list, watch, create, update and delete
    /// EndpointSlices. Failures are retried, and logged through `tracing`.
    ///
    /// # Errors
    /// [`Error::Unfinished`] names the sets that were not stored by then. [`Error::Crashed`] gives the cause if one of
    /// its tasks has panicked or was cancelled. For [`Error::StaleLeaderFlag`], see
    /// [`write_while`](crate::PublishingBuilder::write_while).
    pub async fn run(self, shutdown: impl Future<Output = ()>) -> Result<(), Error> {
        let monitor = self.monitor();
        let Self { control_loop, commands, gate, leadership, api, last_heartbeat, is_in_doubt } = self;
        let following = async {
            match gate {
                Some(flag) => gate::follow(flag, monitor, &leadership, is_in_doubt).await,
                None => std::future::pending().await,
            }
        };
        let mut heartbeats = JoinSet::new();
        heartbeats.spawn(heartbeat(api, last_heartbeat));
        let mut was_leading = false;
        let stop = async {
            shutdown.await;
            was_leading = leadership.borrow().holds();
        };
        let mut sets = tokio::select! {
            biased;
            error = following => return Err(error),
            Some(Err(died)) = heartbeats.join_next() => return Err(Error::Crashed(died.to_string())),
            result = control_loop.run(commands, stop) => result.map_err(|died| Error::Crashed(died.to_string()))?,
        };
        sets.answer_waiters(Instant::now());
        let left = sets.unfinished(Instant::now());
        if !was_leading || left.is_empty() {
            return Ok(());
        }
        let error = Error::Unfinished(left);
        tracing::warn!("{error}");
        Err(error)
    }
}

impl std::fmt::Debug for Driver {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Driver").finish_non_exhaustive()
    }
}
