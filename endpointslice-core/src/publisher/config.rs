use std::time::Duration;

use crate::model::{Name, Slice};
use crate::set::{Scheme, SettingsError, SliceSet, SliceSetBuilder};

/// A [`Publisher`](super::Publisher)'s settings.
///
/// Slices are listed before their sets are declared, so all sets of one publisher carry the same label keys.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Config {
    /// The managed-by label value of every set.
    pub managed_by: Name,
    /// The key of the label that names the Service. The default is `kubernetes.io/service-name`.
    pub service_label: Name,
    /// The keys of every set's [identity labels](crate::SliceSetBuilder::identity_label). The default is none.
    pub identity_labels: Vec<Name>,
    /// How long changes to endpoints are collected before they are written. The default is zero.
    pub batch_period: Duration,
    /// Turns pacing on, unless there is a batch period. A set that was written within this time is busy, and its
    /// [passive](crate::Effect::Passive) changes wait as long, so that they share writes. The default is zero, for off.
    pub passive_change_delay: Duration,
    /// Whether new endpoints go in slices well under the maximum size, as far as `request_rate` allows. The default is true.
    pub small_slices: bool,
    /// The requests a second that the caller's rate limit allows. At the default of 20, slices are filled. From 160 on, and
    /// so for a limit that counts by [size](super::Request::size), they are filled to an eighth, but to no fewer than 10.
    pub request_rate: f64,
    /// Decides the names of new slices and the jitter of delays. Give each process another.
    pub seed: u64,
    /// How long a failed endpoint waits for another write of its own set, which a webhook may hold up for seconds. One that
    /// still serves waits ten times as long. After that the set has two requests in flight. The default is 100 ms, and
    /// `None` is for as long as it takes.
    pub overtake_after: Option<Duration>,
    /// Whether each write replaces the trigger-time annotation, so that the cache need not keep it.
    pub(crate) sets_trigger_times: bool,
}

impl Config {
    pub(crate) const OVERTAKE_AFTER: Duration = Duration::from_millis(100);

    /// The defaults, for the controller that calls itself `managed_by`.
    pub fn new(managed_by: impl Into<Name>) -> Self {
        Self {
            managed_by: managed_by.into(),
            service_label: Slice::SERVICE_NAME_LABEL.into(),
            identity_labels: Vec::new(),
            batch_period: Duration::ZERO,
            passive_change_delay: Duration::ZERO,
            small_slices: true,
            request_rate: 20.0,
            seed: 0,
            overtake_after: Some(Self::OVERTAKE_AFTER),
            sets_trigger_times: false,
        }
    }

    /// Starts on a set that fits these settings. `identity` has a value for each of [`Self::identity_labels`], in their order.
    ///
    /// # Errors
    /// If it has more or fewer.
    pub fn set_builder(
        &self,
        namespace: &str,
        service: &str,
        identity: &[&str],
    ) -> Result<SliceSetBuilder, SettingsError> {
        if identity.len() != self.identity_labels.len() {
            return Err(SettingsError::IdentityValues(self.identity_labels.clone()));
        }
        Ok(self.builder_for(namespace, service, self.identity_labels.iter().zip(identity.iter().copied())))
    }

    pub(super) fn builder_for<'a>(
        &self,
        namespace: &str,
        service: &str,
        identity: impl Iterator<Item = (&'a Name, impl Into<Name>)>,
    ) -> SliceSetBuilder {
        let mut builder =
            SliceSet::builder(namespace, service, &self.managed_by).service_label(&self.service_label);
        for (key, value) in identity {
            builder = builder.identity_label(key, value);
        }
        builder
    }

    pub(crate) fn scheme(&self) -> Result<Scheme, SettingsError> {
        Scheme::new(&self.managed_by, &self.service_label, &self.identity_labels)
    }
}
