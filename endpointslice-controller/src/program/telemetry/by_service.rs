//! The metrics that name Services: the worst few, whatever the cluster's size, and those that ask for a bound.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use endpointslice_core::Name;
use endpointslice_core::reconciler::{Figures, ServiceRef};
use prometheus::proto::MetricFamily;
use prometheus::{GaugeVec, Opts, Registry, Result};

/// How many Services each metric names.
const WORST: usize = 10;
/// A write counts for less as it ages: for 37% after this time.
const MEMORY: Duration = Duration::from_secs(60);
/// A Service whose rate has sunk below this many writes a second is forgotten.
const NEGLIGIBLE: f64 = 1e-4;

/// Writes and bytes a second, as they were at one moment.
#[derive(Clone, Copy)]
struct Rates {
    at: Instant,
    writes: f64,
    bytes: f64,
}

impl Rates {
    fn aged(self, now: Instant) -> Self {
        let part = (-now.saturating_duration_since(self.at).div_duration_f64(MEMORY)).exp();
        Self { at: now, writes: self.writes * part, bytes: self.bytes * part }
    }
}

type Key = (Name, Name);

pub struct ByService {
    registry: Registry,
    writes: GaugeVec,
    bytes: GaugeVec,
    waiting: GaugeVec,
    left_out: GaugeVec,
    problem: GaugeVec,
    differing: GaugeVec,
    crossing: GaugeVec,
    rates: Mutex<HashMap<Key, Rates>>,
}

fn key(service: &ServiceRef) -> Key {
    (service.namespace.clone(), service.name.clone())
}

fn forget_quiet(rates: &mut HashMap<Key, Rates>, now: Instant) {
    rates.retain(|_, rates| rates.aged(now).writes >= NEGLIGIBLE);
}

fn set_worst(gauges: &GaugeVec, all: impl Iterator<Item = (Key, f64)>) {
    let mut all: Vec<(Key, f64)> = all.collect();
    all.sort_by(|a, b| b.1.total_cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
    gauges.reset();
    for ((namespace, name), value) in all.into_iter().take(WORST) {
        gauges.with_label_values(&[namespace, name]).set(value);
    }
}

impl ByService {
    pub fn new() -> Result<Self> {
        let registry = Registry::new();
        let labelled = |name: &str, help: &str, more: &[&str]| {
            let options = Opts::new(name, help).namespace("endpoint_slice_controller").subsystem("service");
            // The Prometheus Operator gives each series the labels `namespace` and `service` of its own.
            let gauges = GaugeVec::new(options, &[&["service_namespace", "service_name"], more].concat())?;
            registry.register(Box::new(gauges.clone())).map(|()| gauges)
        };
        let gauges = |name: &str, help: &str| labelled(name, help, &[]);
        Ok(Self {
            writes: gauges(
                "writes_per_second",
                "Slice writes over about a minute, for the busiest Services.",
            )?,
            bytes: gauges(
                "written_bytes_per_second",
                "Their size over about a minute, for the Services that send the most.",
            )?,
            waiting: gauges(
                "oldest_waiting_change_seconds",
                "The age of the oldest unwritten change, for the latest Services.",
            )?,
            left_out: gauges(
                "pods_left_out",
                "Pods that cannot be published, for the Services that have the most.",
            )?,
            problem: labelled("problem", "1 for the first Services that have each problem.", &["problem"])?,
            differing: gauges("differing", "1 for the first Services that a dry run reports.")?,
            crossing: gauges(
                "expected_crossing_ratio",
                "For each bounded Service, the part of its traffic that is expected to cross zones.",
            )?,
            rates: Mutex::default(),
            registry,
        })
    }

    pub fn count_write(&self, now: Instant, service: &ServiceRef, bytes: usize) {
        let mut all = self.rates.lock().unwrap_or_else(PoisonError::into_inner);
        // Before it grows, so that it stays small even if nobody scrapes.
        if all.len() == all.capacity() {
            forget_quiet(&mut all, now);
        }
        let rates = all.entry(key(service)).or_insert(Rates { at: now, writes: 0.0, bytes: 0.0 });
        *rates = rates.aged(now);
        rates.writes += 1.0 / MEMORY.as_secs_f64();
        rates.bytes += bytes as f64 / MEMORY.as_secs_f64();
    }

    pub fn set_figures(&self, now: Instant, figures: &Figures) {
        let mut all = self.rates.lock().unwrap_or_else(PoisonError::into_inner);
        forget_quiet(&mut all, now);
        set_worst(&self.writes, all.iter().map(|(key, rates)| (key.clone(), rates.aged(now).writes)));
        set_worst(&self.bytes, all.iter().map(|(key, rates)| (key.clone(), rates.aged(now).bytes)));
        set_worst(
            &self.waiting,
            figures.waiting.iter().map(|(service, age)| (key(service), age.as_secs_f64())),
        );
        set_worst(
            &self.left_out,
            figures.left_out.iter().map(|(service, pods)| (key(service), *pods as f64)),
        );
        self.crossing.reset();
        for (service, thousandths) in &figures.crossing {
            self.crossing
                .with_label_values(&[&service.namespace, &service.name])
                .set(f64::from(*thousandths) / 1000.0);
        }
        let mut problems =
            Vec::from_iter(figures.problems.iter().map(|(service, problem)| (*problem, key(service))));
        problems.sort();
        self.problem.reset();
        for (problem, (namespace, name)) in
            problems.chunk_by(|a, b| a.0 == b.0).flat_map(|same| same.iter().take(WORST))
        {
            self.problem.with_label_values(&[namespace.as_str(), name, &format!("{problem:?}")]).set(1.0);
        }
    }

    pub fn set_differing(&self, services: &[ServiceRef]) {
        set_worst(&self.differing, services.iter().map(|service| (key(service), 1.0)));
    }

    pub fn gather(&self) -> Vec<MetricFamily> {
        self.registry.gather()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_busiest_are_named_at_their_rate_and_only_for_a_while() {
        let metrics = ByService::new().unwrap();
        let start = Instant::now();
        let service = |name: String| ServiceRef { namespace: "shop".into(), name: name.into(), uid: None };
        for second in 0..600 {
            let now = start + Duration::from_secs(second);
            metrics.count_write(now, &service("flapping".into()), 1000);
            metrics.count_write(now, &service(format!("quiet-{second}")), 1000);
        }
        let series = |seconds: u64| {
            metrics.set_figures(start + Duration::from_secs(seconds), &Figures::default());
            metrics.gather().iter().map(|family| family.get_metric().len()).sum::<usize>()
        };
        assert_eq!(series(600), 2 * WORST);
        assert!((metrics.bytes.with_label_values(&["shop", "flapping"]).get() - 1000.0).abs() < 20.0);
        assert_eq!(series(1800), 0);
    }
}
