//! Reports the Services whose slices stay different from what we would write.
//!
//! Under churn a Service may differ at every moment, while the real controller is only milliseconds behind. So what
//! must last is one and the same difference, seen in every sample for the whole settling time.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use endpointslice_core::reconciler::{Reconciler, ServiceRef};

use crate::program::inspect::differences;
use crate::program::telemetry::Metrics;

const SAMPLES_PER_SETTLE_TIME: u32 = 10;
const SHORTEST_INTERVAL: Duration = Duration::from_millis(20);
/// A sample blocks the loop, so the pause after it is at least this many times as long.
const PAUSE_FACTOR: u32 = 4;
/// How many of a Service's differences a log line shows.
const SHOWN: usize = 5;

pub struct DryRun {
    settle_time: Duration,
    next_sample: Instant,
    differing: HashMap<ServiceRef, Differing>,
}

#[derive(Default)]
struct Differing {
    first_seen: HashMap<String, Instant>,
    reported: bool,
}

impl DryRun {
    pub fn new(settle_time: Duration, now: Instant) -> Self {
        Self { settle_time, next_sample: now, differing: HashMap::new() }
    }

    /// Returns when the next sample is due. One that cannot see takes none, and reports no count.
    pub fn sample_if_due(
        &mut self,
        now: Instant,
        reconciler: &mut Reconciler,
        is_blind: bool,
        metrics: &Metrics,
    ) -> Option<Instant> {
        if is_blind || !reconciler.is_synced() {
            metrics.set_differing_services(None);
            self.next_sample = now;
            return None;
        }
        if now >= self.next_sample {
            let previews = reconciler.preview(now).into_iter();
            self.compare(
                now,
                previews.map(|(service, writes)| (service, writes.iter().flat_map(differences).collect())),
            );
            let reported = self.differing.iter().filter(|(_, differing)| differing.reported);
            metrics
                .set_differing_services(Some(&Vec::from_iter(reported.map(|(service, _)| service.clone()))));
            let interval = (self.settle_time / SAMPLES_PER_SETTLE_TIME).max(SHORTEST_INTERVAL);
            self.next_sample = now + interval.max(now.elapsed() * (PAUSE_FACTOR + 1));
        }
        Some(self.next_sample)
    }

    fn compare(&mut self, now: Instant, sample: impl Iterator<Item = (ServiceRef, Vec<String>)>) {
        let mut earlier = std::mem::take(&mut self.differing);
        let agree = |service: &ServiceRef| tracing::info!(service = %service, "slices agree again");
        for (service, differences) in sample {
            let before = earlier.remove(&service).unwrap_or_default();
            let since = |difference: &String| before.first_seen.get(difference).copied().unwrap_or(now);
            let lasting: Vec<&str> = differences
                .iter()
                .filter(|d| now - since(d) >= self.settle_time)
                .map(String::as_str)
                .collect();
            let reported = !lasting.is_empty();
            if reported && !before.reported {
                let (count, first) = (lasting.len(), lasting[..lasting.len().min(SHOWN)].join("; "));
                tracing::warn!(service = %service, differences = count, first, "slices differ from what we would write");
            } else if before.reported && !reported {
                agree(&service);
            }
            let first_seen =
                differences.iter().map(|difference| (difference.clone(), since(difference))).collect();
            self.differing.insert(service, Differing { first_seen, reported });
        }
        for (service, _) in earlier.iter().filter(|(_, differing)| differing.reported) {
            agree(service);
        }
    }
}
