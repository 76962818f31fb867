//! The metrics. Those that kube-controller-manager has too keep its names, labels and buckets.

use std::time::{Duration, Instant};

use endpointslice_core::reconciler::{Figures, Problem, ServiceRef};
use endpointslice_core::steering::PatchOutcome;
use endpointslice_core::{Effect, Verb, traffic};
use http::StatusCode;
use prometheus::core::Collector;
use prometheus::{
    Gauge, Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts,
    Registry, Result, TextEncoder, exponential_buckets,
};

use super::by_service::ByService;
use crate::api::Call;
use crate::program::connect::Observer;

/// With one just above the default wait of a passive change.
const DELAY_BUCKETS: [f64; 10] = [0.001, 0.01, 0.05, 0.1, 0.3, 0.5, 1.0, 2.5, 10.0, 30.0];

pub struct Metrics {
    registry: Registry,
    by_service: ByService,
    pods_left_out: IntGauge,
    drained_nodes: IntGauge,
    refused_drains: IntGauge,
    missed_by_drain: IntGaugeVec,
    drains_unreadable: IntGauge,
    patches: IntCounterVec,
    diversions: IntGaugeVec,
    diversions_begun: IntCounterVec,
    probed_nodes: IntGaugeVec,
    changes: IntCounterVec,
    written_bytes: IntCounter,
    change_delay: HistogramVec,
    syncs: IntCounterVec,
    added_per_sync: Histogram,
    removed_per_sync: Histogram,
    changed_per_sync: HistogramVec,
    endpoints_desired: IntGauge,
    slices: IntGauge,
    fewest_slices: IntGauge,
    invalid_selectors: IntGauge,
    lost_selectors: IntGauge,
    by_distribution: IntGaugeVec,
    queue_depth: IntGauge,
    queue_duration: Histogram,
    retries: IntCounter,
    change_latency: Histogram,
    oldest_waiting: Gauge,
    leader: IntGauge,
    watch_up: IntGaugeVec,
    relists: IntCounterVec,
    requests: IntCounterVec,
    foreign_edits: IntCounter,
    blind: IntGauge,
    /// It has no labels, and is a vector so that it can be absent.
    differing_services: IntGaugeVec,
}

fn ours(name: &str, help: &str) -> Opts {
    Opts::new(name, help).namespace("endpoint_slice_controller")
}

fn queue(name: &str, help: &str) -> Opts {
    Opts::new(name, help).namespace("workqueue").const_label("name", "endpoint_slice")
}

fn histogram(opts: Opts, buckets: Vec<f64>) -> Result<Histogram> {
    Histogram::with_opts(HistogramOpts::from(opts).buckets(buckets))
}

fn add<C: Collector + Clone + 'static>(registry: &Registry, collector: Result<C>) -> Result<C> {
    let collector = collector?;
    registry.register(Box::new(collector.clone()))?;
    Ok(collector)
}

impl Metrics {
    pub fn new() -> Result<Self> {
        let r = &Registry::new();
        #[cfg(target_os = "linux")]
        r.register(Box::new(prometheus::process_collector::ProcessCollector::for_self()))?;
        let gauge = |name: &str, help: &str| add(r, IntGauge::with_opts(ours(name, help)));
        let gauges =
            |name: &str, help: &str, label: &str| add(r, IntGaugeVec::new(ours(name, help), &[label]));
        let counters =
            |name: &str, help: &str, labels: &[&str]| add(r, IntCounterVec::new(ours(name, help), labels));
        let per_sync =
            |name: &str, help: &str| add(r, histogram(ours(name, help), exponential_buckets(2.0, 2.0, 15)?));
        gauges("build_info", "Always 1.", "version")?.with_label_values(&[env!("CARGO_PKG_VERSION")]).set(1);
        let changed = ours("endpointslices_changed_per_sync", "Writes in each sync of a Service.");
        let waited = queue("queue_duration_seconds", "How long a Service waited for its turn.");
        let latency = ours("change_latency_seconds", "From seeing a change to its write being accepted.");
        let oldest =
            ours("oldest_waiting_change_seconds", "The age of the oldest change that is not yet written.");
        let foreign = ours("foreign_edits_total", "Times that another writer changed one of our slices.");
        let bytes =
            ours("written_bytes_total", "The size of the slices written, which each watcher receives.");
        let delay = ours(
            "change_delay_seconds",
            "How long a write's oldest change of each effect waited to be sent.",
        );
        let delay = HistogramOpts::from(delay).buckets(DELAY_BUCKETS.into());
        let change_delay = add(r, HistogramVec::new(delay, &["effect"]))?;
        // A series that first appears with a count shows no increase.
        change_delay.with_label_values(&[Effect::Withdraws.as_str()]);
        Ok(Self {
            by_service: ByService::new()?,
            pods_left_out: gauge(
                "pods_left_out",
                "Selected Pods that have an address and cannot be published.",
            )?,
            drained_nodes: gauge("drained_nodes", "Nodes that are drained, alone or with their zones.")?,
            missed_by_drain: gauges(
                "drain_missed_services",
                "For each drain, the Services that still send traffic there.",
                "place",
            )?,
            drains_unreadable: gauge(
                "drains_unreadable",
                "1 while the list of drains cannot be read in full.",
            )?,
            patches: counters(
                "steering_patches_total",
                "Patches of the slices of kube-controller-manager, by result.",
                &["result"],
            )?,
            diversions: gauges("diversions", "Zones and Nodes that traffic should leave.", "reason")?,
            diversions_begun: counters(
                "diversions_total",
                "Times that the leader has begun to move traffic off a place.",
                &["reason"],
            )?,
            probed_nodes: gauges(
                "probed_nodes",
                "Nodes that are probed, by whether they have ever answered.",
                "answered",
            )?,
            refused_drains: gauge(
                "refused_drains",
                "Services that keep endpoints on drained Nodes, since too few would remain.",
            )?,
            written_bytes: add(r, IntCounter::with_opts(bytes))?,
            change_delay,
            changes: counters("changes", "Accepted slice writes.", &["operation"])?,
            syncs: counters(
                "syncs",
                "Syncs of a Service that were finished, met a conflict, or failed.",
                &["result"],
            )?,
            added_per_sync: per_sync(
                "endpoints_added_per_sync",
                "Endpoints added in each sync of a Service.",
            )?,
            removed_per_sync: per_sync(
                "endpoints_removed_per_sync",
                "Endpoints removed in each sync of a Service.",
            )?,
            changed_per_sync: add(
                r,
                HistogramVec::new(changed.into(), &["topology", "traffic_distribution"]),
            )?,
            endpoints_desired: gauge("endpoints_desired", "Endpoints that should be published.")?,
            slices: gauge("num_endpoint_slices", "Slices that exist.")?,
            fewest_slices: gauge(
                "desired_endpoint_slices",
                "The fewest slices that could hold the endpoints.",
            )?,
            invalid_selectors: gauge(
                "invalid_selectors",
                "Services that are frozen, since their selector annotation is faulty or misspelt.",
            )?,
            lost_selectors: gauge(
                "lost_selectors",
                "Services that are frozen, since they have lost that annotation.",
            )?,
            by_distribution: gauges(
                "services_count_by_traffic_distribution",
                "Services that use each trafficDistribution.",
                "traffic_distribution",
            )?,
            queue_depth: add(r, IntGauge::with_opts(queue("depth", "Services that wait for a turn.")))?,
            queue_duration: add(r, histogram(waited, exponential_buckets(1e-8, 10.0, 10)?))?,
            retries: add(
                r,
                IntCounter::with_opts(queue("retries_total", "Requests that failed and are made again.")),
            )?,
            change_latency: add(r, histogram(latency, exponential_buckets(0.001, 2.0, 18)?))?,
            oldest_waiting: add(r, Gauge::with_opts(oldest))?,
            leader: gauge("leader", "1 if this process is the one that writes.")?,
            watch_up: gauges("watch_up", "1 while the watch is open.", "resource")?,
            relists: counters("relists_total", "Complete lists after the first.", &["resource"])?,
            requests: counters(
                "api_requests_total",
                "Calls to the API server, by result.",
                &["verb", "resource", "code"],
            )?,
            foreign_edits: add(r, IntCounter::with_opts(foreign))?,
            blind: gauge("blind", "1 once a list or a watch has been failing or stuck for 10 s.")?,
            differing_services: add(
                r,
                IntGaugeVec::new(
                    ours(
                        "dry_run_differing_services",
                        "In a dry run that can see, the Services whose slices have differed for the settling time.",
                    ),
                    &[],
                ),
            )?,
            registry: r.clone(),
        })
    }

    pub fn render(&self, with_names: bool) -> Result<String> {
        let mut families = self.registry.gather();
        if with_names {
            families.extend(self.by_service.gather());
        }
        TextEncoder::new().encode_to_string(&families)
    }

    /// A standby's backlog is the leader's business, so it reports none.
    pub fn set_figures(&self, figures: &Figures, leading: bool) {
        self.set_diversions(figures);
        self.leader.set(leading.into());
        self.endpoints_desired.set(figures.endpoints as i64);
        self.slices.set(figures.slices as i64);
        self.fewest_slices.set(figures.fewest_slices as i64);
        self.queue_depth.set(if leading { figures.queued as i64 } else { 0 });
        self.oldest_waiting.set(if leading { figures.oldest_waiting.as_secs_f64() } else { 0.0 });
        self.invalid_selectors.set(figures.count(Problem::InvalidSelector) as i64);
        self.lost_selectors.set(figures.count(Problem::AnnotationLost) as i64);
        self.drained_nodes.set(figures.drained_nodes as i64);
        self.refused_drains.set(figures.count(Problem::DrainRefused) as i64);
        let leaders = if leading { figures } else { &Figures::default() };
        self.pods_left_out.set(leaders.left_out.iter().map(|(_, pods)| *pods as i64).sum());
        self.by_service.set_figures(Instant::now(), leaders);
        self.by_distribution.reset();
        for (value, count) in &figures.services_by_distribution {
            self.by_distribution.with_label_values(&[value]).set(*count as i64);
        }
    }

    fn set_diversions(&self, figures: &Figures) {
        self.diversions.reset();
        self.missed_by_drain.reset();
        for (diversion, missed) in &figures.diversions {
            self.diversions.with_label_values(&[format!("{:?}", diversion.reason)]).inc();
            if diversion.reason.is_drain() {
                self.missed_by_drain.with_label_values(&[diversion.place.to_string()]).set(*missed as i64);
            }
        }
        if let Some((probed, covered)) = figures.probed_nodes {
            self.probed_nodes.with_label_values(&["true"]).set(covered as i64);
            self.probed_nodes.with_label_values(&["false"]).set(probed.saturating_sub(covered) as i64);
        }
    }

    pub fn count_patch(&self, outcome: PatchOutcome) {
        self.patches.with_label_values(&[format!("{outcome:?}")]).inc();
    }

    pub fn count_diversion(&self, reason: traffic::Reason) {
        self.diversions_begun.with_label_values(&[format!("{reason:?}")]).inc();
    }

    pub fn set_drains_unreadable(&self, is_unreadable: bool) {
        self.drains_unreadable.set(is_unreadable.into());
    }

    pub fn set_watch_up(&self, resource: &str, up: bool) {
        self.watch_up.with_label_values(&[resource]).set(up.into());
        // A counter that first appears at 1 shows no increase.
        self.relists.with_label_values(&[resource]);
    }

    pub fn set_blind(&self, blind: bool) {
        self.blind.set(blind.into());
    }

    /// `None` if it is not known.
    pub fn set_differing_services(&self, services: Option<&[ServiceRef]>) {
        self.by_service.set_differing(services.unwrap_or_default());
        match services {
            Some(all) => self.differing_services.with_label_values::<&str>(&[]).set(all.len() as i64),
            None => self.differing_services.reset(),
        }
    }

    pub fn count_relist(&self, resource: &str) {
        self.relists.with_label_values(&[resource]).inc();
    }

    pub fn count_write(&self, service: &ServiceRef, verb: Verb, bytes: usize) {
        self.by_service.count_write(Instant::now(), service, bytes);
        self.changes.with_label_values(&[verb.as_str()]).inc();
        self.written_bytes.inc_by(bytes as u64);
    }

    pub fn observe_delay(&self, effect: Effect, delay: Duration) {
        self.change_delay.with_label_values(&[effect.as_str()]).observe(delay.as_secs_f64());
    }

    pub fn count_retry(&self, was_stale: bool) {
        self.syncs.with_label_values(&[if was_stale { "stale" } else { "error" }]).inc();
        self.retries.inc();
    }

    pub fn count_foreign_edit(&self) {
        self.foreign_edits.inc();
    }

    pub fn observe_turn(&self, waited: Duration) {
        self.queue_duration.observe(waited.as_secs_f64());
    }

    pub fn observe_latency(&self, latency: Duration) {
        self.change_latency.observe(latency.as_secs_f64());
    }

    pub fn observe_sync(
        &self,
        [writes, added, removed]: [usize; 3],
        auto_topology: bool,
        distribution: &str,
    ) {
        self.syncs.with_label_values(&["success"]).inc();
        self.added_per_sync.observe(added as f64);
        self.removed_per_sync.observe(removed as f64);
        let topology = if auto_topology { "Auto" } else { "Disabled" };
        self.changed_per_sync.with_label_values(&[topology, distribution]).observe(writes as f64);
    }
}

impl Observer for Metrics {
    fn count_request(&self, call: &Call, status: Option<StatusCode>) {
        let code = status.as_ref().map_or("error", StatusCode::as_str);
        self.requests.with_label_values(&[call.verb.name_and_method().0, call.resource, code]).inc();
    }
}
