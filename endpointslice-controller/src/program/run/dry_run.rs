//! Reports the Services whose slices stay different from what we would write.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use endpointslice_core::Write;
use endpointslice_core::reconciler::{Reconciler, ServiceRef};

use crate::program::formats::differences::Differences;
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
    differences: Differences,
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
            self.compare(now, reconciler.preview(now));
            let reported = self.differing.iter().filter(|(_, differing)| differing.reported);
            metrics
                .set_differing_services(Some(&Vec::from_iter(reported.map(|(service, _)| service.clone()))));
            let interval = (self.settle_time / SAMPLES_PER_SETTLE_TIME).max(SHORTEST_INTERVAL);
            self.next_sample = now + interval.max(now.elapsed() * (PAUSE_FACTOR + 1));
        }
        Some(self.next_sample)
    }

    fn compare(&mut self, now: Instant, sample: Vec<(ServiceRef, Vec<Write>)>) {
        let mut earlier = std::mem::take(&mut self.differing);
        let agree = |service: &ServiceRef| tracing::info!(service = %service, "slices agree again");
        for (service, writes) in sample {
            let mut before = earlier.remove(&service).unwrap_or_default();
            before.differences.note(now, &writes);
            let lasting = now
                .checked_sub(self.settle_time)
                .map(|then| before.differences.since(then))
                .unwrap_or_default();
            let reported = !lasting.is_empty();
            if reported && !before.reported {
                let (count, first) = (lasting.len(), lasting[..lasting.len().min(SHOWN)].join("; "));
                tracing::warn!(service = %service, differences = count, first, "slices differ from what we would write");
            } else if before.reported && !reported {
                agree(&service);
            }
            self.differing.insert(service, Differing { reported, ..before });
        }
        for (service, _) in earlier.iter().filter(|(_, differing)| differing.reported) {
            agree(service);
        }
    }
}
