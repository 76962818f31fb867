//! Sets up a publisher and its driver.

use std::num::NonZeroU32;
use std::time::Instant;

use endpointslice_core::Name;
use endpointslice_core::publisher::{Config, Publisher};
use tokio::sync::{mpsc, watch};

use super::audit::AUDIT_PERIOD;
use super::control_loop::{ControlLoop, Settings};
use super::handle::Publishing;
use super::lanes::STALLED;
use super::leadership::{Leadership, Predecessor};
use super::rate_limit::{RateLimit, Unit};
use super::sets::{Command, Sets};
use crate::Error;
use crate::api::Api;

/// Calls that may wait for the driver before their callers do.
const COMMAND_CAPACITY: usize = 256;

/// Collects the settings of a [`Publishing`].
#[must_use]
pub struct PublishingBuilder {
    client: kube::Client,
    config: Config,
    namespace: Option<Name>,
    workers: usize,
    rate_limit: Option<(f64, u32)>,
    gate: Option<watch::Receiver<bool>>,
}

/// Does the work behind a [`Publishing`].
#[must_use = "nothing is written until it runs"]
pub struct Driver {
    control_loop: ControlLoop<Sets>,
    commands: mpsc::Receiver<Command>,
    gate: Option<watch::Receiver<bool>>,
    leadership: watch::Sender<Leadership>,
}

impl Publishing {
    /// Starts on a publisher for the sets that fit `config`. Its seed and its request rate are replaced.
    pub fn builder(client: kube::Client, config: Config) -> PublishingBuilder {
        PublishingBuilder { client, config, namespace: None, workers: 5, rate_limit: None, gate: None }
    }
}

impl PublishingBuilder {
    /// Keeps to one namespace, so that a Role is enough. By default it watches the slices of all.
    pub fn namespace(mut self, namespace: impl Into<Name>) -> Self {
        self.namespace = Some(namespace.into());
        self
    }

    /// Sets how many writes may be in flight, in place of 5.
    ///
    /// One more retries what was refused, and withdrawals may take as many again while other writes hang.
    pub fn workers(mut self, workers: usize) -> Self {
        self.workers = workers;
        self
    }

    /// Sets the requests a second and the burst above that. [`f64::INFINITY`] lifts the limit.
    ///
    /// The default is 20 full slices a second and a burst of 30, where a smaller slice counts for less. Under a limit on
    /// requests, [new slices are small](Config::request_rate) only as far as that can pay for.
    pub fn rate_limit(mut self, per_second: f64, burst: u32) -> Self {
        self.rate_limit = Some((per_second, burst));
        self
    }

    /// Writes only while `leader` holds true and has a sender. Sets and the cache are kept up to date meanwhile.
    ///
    /// Each time it turns true, the slices are listed again before the first write. It has no deadline of its own:
    /// your election must turn it false in time.
    pub fn write_while(mut self, leader: watch::Receiver<bool>) -> Self {
        self.gate = Some(leader);
        self
    }

    /// Checks the settings. It does not connect yet.
    ///
    /// # Errors
    /// The first setting that cannot work.
    pub fn build(self) -> Result<(Publishing, Driver), Error> {
        let Self { client, mut config, namespace, workers, rate_limit, gate } = self;
        let rate_limit = match rate_limit.map(|(per_second, burst)| (per_second, NonZeroU32::new(burst))) {
            None => Some(RateLimit::DEFAULT),
            Some((per_second, Some(burst))) if per_second > 0.0 => {
                Some(RateLimit { per_second, burst, unit: Unit::Requests })
            }
            Some(_) => return Err(Error::InvalidRateLimit),
        };
        if workers == 0 {
            return Err(Error::NoWorkers);
        }
        if let Some(namespace) = &namespace {
            endpointslice_core::SliceSet::builder(namespace, "any", "any").build()?;
        }
        let managed_by = config.managed_by.clone();
        config.request_rate = RateLimit::request_rate(rate_limit);
        config.seed = fastrand::u64(..);
        config.overtake_after.get_or_insert(STALLED);
        let api = Api::new(std::sync::Arc::new(client));
        let sets = Sets::new(Publisher::new(config, Instant::now())?, namespace.clone(), api.clone());
        let settings = Settings {
            managed_by,
            namespace,
            workers,
            rate_limit,
            strip_managed_fields: false,
            checks_service: false,
            audit_period: AUDIT_PERIOD,
        };
        let leadership =
            watch::Sender::new(if gate.is_some() { Leadership::Standby } else { Leadership::Always });
        let control_loop = ControlLoop::new(sets, api, settings, leadership.subscribe());
        let (sender, commands) = mpsc::channel(COMMAND_CAPACITY);
        Ok((Publishing(sender), Driver { control_loop, commands, gate, leadership }))
    }
}

impl Driver {
    /// Watches and writes until `shutdown` ends, then gives the writes in flight up to 10 s. The slices stay.
    ///
    /// It needs a Tokio runtime with timers, and leave to get, list, watch, create, update and delete EndpointSlices.
    /// Failures are retried, and logged through `tracing`.
    ///
    /// # Errors
    /// [`Error::Stopped`], if one of its tasks has panicked or was cancelled.
    pub async fn run(self, shutdown: impl Future<Output = ()>) -> Result<(), Error> {
        let Self { control_loop, commands, gate, leadership } = self;
        let follow_gate = async {
            if let Some(mut gate) = gate {
                gate.mark_changed();
                while gate.changed().await.is_ok() {
                    let elected = Leadership::Elected { until: None, predecessor: Predecessor::Unknown };
                    leadership.send_replace(if *gate.borrow_and_update() {
                        elected
                    } else {
                        Leadership::Standby
                    });
                }
                leadership.send_replace(Leadership::Standby);
            }
            std::future::pending().await
        };
        tokio::select! {
            biased;
            never = follow_gate => never,
            result = control_loop.run(commands, shutdown) => result.map_err(|_| Error::Stopped),
        }
    }
}

impl std::fmt::Debug for PublishingBuilder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("PublishingBuilder").field("config", &self.config).finish_non_exhaustive()
    }
}

impl std::fmt::Debug for Driver {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Driver").finish_non_exhaustive()
    }
}
