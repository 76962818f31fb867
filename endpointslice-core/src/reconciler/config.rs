use std::time::Duration;

use crate::model::Name;
use crate::publisher;

/// A [`Reconciler`](super::Reconciler)'s settings. The defaults are the program's.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Config {
    /// The managed-by label value of the slices that are ours.
    pub managed_by: Name,
    /// The most endpoints in a slice, from 1 to 1000.
    pub max_endpoints: usize,
    /// How long changes that come from Pods are collected before they are written.
    pub batch_period: Duration,
    /// The longest that a change which moves no traffic waits to share a write. Zero turns pacing off. See
    /// [the publisher's](publisher::Config::passive_change_delay).
    pub passive_change_delay: Duration,
    /// See [the publisher's](publisher::Config::small_slices).
    pub small_slices: bool,
    /// Whether slices are merged until there are as few as can be, as before a hand-back to kube-controller-manager.
    pub pack_slices: bool,
    /// See [the publisher's](publisher::Config::request_rate).
    pub request_rate: f64,
    /// Whether a Service that loses its selector loses its slices too. Otherwise they stay as they are.
    pub delete_orphaned: bool,
    /// Decides the names of new slices and the jitter of delays.
    pub seed: u64,
    /// See [the publisher's](publisher::Config::overtake_after).
    pub overtake_after: Option<Duration>,
    /// Which Services are ours.
    pub services: Services,
    /// The namespaces in which a Service of another may have its clients, or `None` for all. Its hints tell of their Pods.
    pub client_namespaces: Option<Vec<Name>>,
    /// The keys of the taints that say that a Node is about to go.
    pub drain_taints: Vec<Name>,
    /// Whether the caller [probes](super::Reconciler::probes) Nodes, so that the verdicts in stored slices stand.
    pub probes_nodes: bool,
    /// Whether the Services that are not ours are [steered](crate::steering). Then take [patches](super::Reconciler::poll_patch).
    pub steers: bool,
    /// Whether that takes in the namespace `kube-system`.
    pub steers_kube_system: bool,
    /// Whether it also works out what kube-controller-manager should write, for a caller who only looks.
    #[doc(hidden)]
    pub foresees: bool,
}

/// Which Services a reconciler serves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Services {
    /// All, in place of kube-controller-manager.
    #[default]
    All,
    /// Those that are [annotated](crate::cluster::Service::is_annotated), which kube-controller-manager ignores.
    Annotated,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            managed_by: "endpointslice-controller.k8s.io".into(),
            max_endpoints: 100,
            batch_period: Duration::ZERO,
            passive_change_delay: Duration::from_millis(250),
            small_slices: true,
            pack_slices: false,
            request_rate: f64::INFINITY,
            delete_orphaned: false,
            seed: 0,
            overtake_after: Some(publisher::Config::OVERTAKE_AFTER),
            services: Services::All,
            client_namespaces: Some(Vec::new()),
            drain_taints: vec!["aws-node-termination-handler/spot-itn".into()],
            probes_nodes: false,
            steers: false,
            steers_kube_system: false,
            foresees: false,
        }
    }
}

impl Config {
    pub(super) fn for_publisher(&self) -> publisher::Config {
        let defaults = publisher::Config::new(&self.managed_by);
        publisher::Config {
            batch_period: self.batch_period,
            passive_change_delay: self.passive_change_delay,
            small_slices: self.small_slices,
            request_rate: self.request_rate,
            seed: self.seed,
            overtake_after: self.overtake_after,
            sets_trigger_times: true,
            ..defaults
        }
    }
}
