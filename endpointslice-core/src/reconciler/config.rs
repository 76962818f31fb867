use std::time::Duration;

use crate::model::Name;
use crate::set::{self, SettingsError};

/// A [`Reconciler`](super::Reconciler)'s settings. The defaults are kube-controller-manager's.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Config {
    /// The managed-by label value of the slices that are ours.
    pub managed_by: Name,
    /// The most endpoints in a slice, from 1 to 1000.
    pub max_endpoints: usize,
    /// How long changes that come from Pods are collected before they are written.
    pub batch_period: Duration,
    /// Whether a Service that loses its selector loses its slices too. Otherwise they stay as they are.
    pub delete_orphaned: bool,
    /// Decides the names of new slices and the jitter of delays.
    pub seed: u64,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            managed_by: "endpointslice-controller.k8s.io".into(),
            max_endpoints: 100,
            batch_period: Duration::ZERO,
            delete_orphaned: false,
            seed: 0,
        }
    }
}

impl Config {
    pub(super) fn check(&self) -> Result<(), SettingsError> {
        set::check_managed_by(&self.managed_by)?;
        set::check_max(self.max_endpoints)
    }
}
