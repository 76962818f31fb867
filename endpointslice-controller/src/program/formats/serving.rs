//! The leader's flags that decide what slices should hold. Its Lease carries them, so that the tools need not guess.

use endpointslice_core::Name;
use endpointslice_core::reconciler::{Config, Services};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Serving {
    /// The holder that wrote it.
    pub by: String,
    all_services: bool,
    probes_nodes: bool,
    steers: bool,
    steers_kube_system: bool,
    drain_taints: Vec<String>,
}

impl Serving {
    pub fn of(config: &Config) -> Self {
        Self {
            by: String::new(),
            all_services: config.services == Services::All,
            probes_nodes: config.probes_nodes,
            steers: config.steers,
            steers_kube_system: config.steers_kube_system,
            drain_taints: config.drain_taints.iter().map(Name::to_string).collect(),
        }
    }

    pub fn apply(&self, config: &mut Config) {
        config.services = if self.all_services { Services::All } else { Services::Annotated };
        config.probes_nodes = self.probes_nodes;
        config.steers = self.steers;
        config.steers_kube_system = self.steers_kube_system;
        config.drain_taints = self.drain_taints.iter().map(Name::from).collect();
    }
}
