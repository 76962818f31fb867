//! Sets up a publisher and its driver.

use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use endpointslice_core::Name;
use endpointslice_core::publisher::{Config, Publisher};
use tokio::sync::{mpsc, watch};

use super::cleanups::Cleanups;
use super::driver::Driver;
use super::events::{Event, Events, Listener};
use super::handle::{Backend, Publishing};
use super::memory::Memory;
use super::sets::Sets;
use crate::Error;
use crate::api::Api;
use crate::driver::{AUDIT_PERIOD, OwnerCheck, RateLimit, Settings, Unit};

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
    listener: Option<Listener>,
}

impl Publishing {
    /// Starts on a publisher for the sets that fit `config`. Its seed and its request rate are replaced.
    pub fn builder(client: kube::Client, config: Config) -> PublishingBuilder {
        PublishingBuilder {
            client,
            config,
            namespace: None,
            workers: 5,
            rate_limit: None,
            gate: None,
            listener: None,
        }
    }

    /// A handle for unit tests, with no cluster and no driver. Each call has stored its slices in the [`Memory`] when
    /// it returns, whatever the batch period.
    ///
    /// # Errors
    /// If the managed-by value or a label key is invalid.
    pub fn in_memory(mut config: Config) -> Result<(Self, Memory), Error> {
        config.batch_period = Duration::ZERO;
        config.passive_change_delay = Duration::ZERO;
        config.request_rate = RateLimit::request_rate(Some(RateLimit::DEFAULT));
        let events = Events::new(None);
        let figures = events.figures();
        let memory = Memory::new(Sets::new(
            Publisher::new(config.clone(), Instant::now())?,
            None,
            events,
            None,
            Cleanups::default(),
        ));
        Ok((Self::new(config, Backend::Memory(memory.clone()), figures), memory))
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

    /// Writes only while `leader` holds true and has a sender. A standby watches the slices, and takes calls.
    ///
    /// Each time it turns true, the slices are listed again before the first write.
    ///
    /// While the driver is [blind](crate::Health::Blind) it writes nothing, since another process may have taken over.
    /// Afterwards it waits for `leader` to be set again, to either value. If that takes a minute, it ends with
    /// [`Error::StaleLeaderFlag`].
    pub fn write_while(mut self, leader: watch::Receiver<bool>) -> Self {
        self.gate = Some(leader);
        self
    }

    /// Has `listener` called for each write, repair, retry and refusal, and for a set whose owner is gone.
    ///
    /// It runs in the driver's loop, so it must not block. [`Publishing::figures`] has the totals.
    pub fn on_event(mut self, listener: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        self.listener = Some(Box::new(listener));
        self
    }

    /// Checks the settings. It does not connect yet.
    ///
    /// # Errors
    /// The first setting that cannot work.
    pub fn build(self) -> Result<(Publishing, Driver), Error> {
        let Self { client, mut config, namespace, workers, rate_limit, gate, listener } = self;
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
        let api = Api::new(std::sync::Arc::new(client));
        let events = Events::new(listener);
        let figures = events.figures();
        let publisher = Publisher::new(config.clone(), Instant::now())?;
        let sets =
            Sets::new(publisher, namespace.clone(), events, Some(api.clone()), Cleanups::new(gate.clone()));
        let settings = Settings {
            managed_by,
            namespace,
            workers,
            rate_limit,
            strip_managed_fields: false,
            owner_check: OwnerCheck::AnyKind,
            audit_period: AUDIT_PERIOD,
        };
        let (sender, commands) = mpsc::channel(COMMAND_CAPACITY);
        let driver = Driver::new(sets, api, settings, commands, gate);
        Ok((Publishing::new(config, Backend::Driver(sender, driver.monitor()), figures), driver))
    }
}

impl std::fmt::Debug for PublishingBuilder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("PublishingBuilder").field("config", &self.config).finish_non_exhaustive()
    }
}
