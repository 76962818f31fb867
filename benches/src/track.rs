//! One contender on the cluster: waiting for it, and measuring it.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use k8s_pb::api::discovery::v1::EndpointSlice;
use prost::Message;
use tokio::time::{sleep, timeout};

use crate::cluster::{Cluster, TEMPORARY};
use crate::procfs::{CpuTime, Process};
use crate::results::{Figures, Usage};
use crate::stats::Latency;

/// A contender is at rest when, for this long beyond its batch period, it changes no slice and uses less
/// than [`IDLE_SHARE`] of a core.
const REST: Duration = Duration::from_millis(300);
const IDLE_SHARE: f64 = 0.02;
/// How long slices may stay wrong with the contender at rest. A restarted API server keeps it waiting.
const PATIENCE: Duration = Duration::from_secs(120);
/// How long a contender may stay busy after the last change.
const DEADLINE: Duration = Duration::from_secs(3600);

pub struct Track<'a> {
    pub cluster: &'a mut Cluster,
    /// None for the floor, and before the contender starts.
    pub process: Option<Process>,
    /// kube-controller-manager, where it runs beside ours.
    pub companion: Option<Process>,
    pub batch_period: Duration,
}

/// The counters at the start of a measurement.
pub struct Meter {
    started: Instant,
    cpu: CpuTime,
    companion_cpu: CpuTime,
    resident: u64,
    api_server_cpu: CpuTime,
    etcd_cpu: CpuTime,
    writes: u64,
}

impl Meter {
    /// A new API server counts from zero.
    pub fn api_server_restarted(&mut self) {
        self.api_server_cpu = CpuTime::default();
        self.writes = 0;
    }
}

impl Track<'_> {
    /// Waits until every timed change has reached the slices.
    pub async fn caught_up(&self) -> Result<()> {
        self.wait(false).await
    }

    /// Waits until the slices are right and the contender is at rest, so that its whole cost is counted.
    pub async fn settle(&self) -> Result<()> {
        self.wait(true).await
    }

    async fn wait(&self, for_rest: bool) -> Result<()> {
        let observer = &self.cluster.observer;
        let started = Instant::now();
        let window = REST + self.batch_period;
        let mut last_active = started;
        loop {
            let cpu = cpu_of(self.process)?;
            let companion_cpu = cpu_of(self.companion)?;
            let last_event = observer.view().last_event;
            if for_rest {
                sleep(window).await;
            } else if timeout(window, observer.caught_up()).await.is_ok() {
                return Ok(());
            }
            self.resident().context("the contender stopped")?;
            let used = cpu_of(self.process)?.since(cpu) + cpu_of(self.companion)?.since(companion_cpu);
            let view = observer.view();
            if used > window.mul_f64(IDLE_SHARE) || view.last_event != last_event {
                last_active = Instant::now();
                ensure!(started.elapsed() < DEADLINE, "the contender is still busy after {DEADLINE:?}");
                continue;
            }
            let verdict = self.cluster.model.check(view.slices.values()).and_then(|()| {
                ensure!(view.awaited() == 0, "{} changes never showed", view.awaited());
                Ok(())
            });
            if verdict.is_ok() || last_active.elapsed() > PATIENCE {
                return verdict.context("the slices are wrong");
            }
        }
    }

    /// Removes what a scenario added: the Pods, and once their endpoints are gone the rest.
    pub async fn clear(&mut self) -> Result<()> {
        if self.cluster.model.services.keys().any(|name| name.starts_with(TEMPORARY)) {
            self.cluster.remove_temporary_pods().await?;
            self.settle().await?;
            self.cluster.remove_temporary_services_and_nodes().await?;
            self.settle().await?;
        }
        Ok(())
    }

    pub async fn start_meter(&self) -> Result<Meter> {
        let writes = self.cluster.plane.slice_write_requests().await?;
        self.cluster.api.collect_garbage().await?;
        self.cluster.observer.take_seen();
        self.process.map(Process::reset_peak).transpose()?;
        Ok(Meter {
            writes,
            resident: self.resident()?,
            cpu: cpu_of(self.process)?,
            companion_cpu: cpu_of(self.companion)?,
            api_server_cpu: Process::of(self.cluster.plane.api_server()?).cpu()?,
            etcd_cpu: Process::of(self.cluster.plane.etcd()?).cpu()?,
            started: Instant::now(),
        })
    }

    /// Settles, and reads what was used since the meter started.
    pub async fn stop_meter(&self, meter: Meter, changes: usize) -> Result<Figures> {
        let sent = Instant::now();
        self.settle().await?;
        let usage = |process: Process| {
            let cpu = process.cpu()?.since(meter.cpu).as_secs_f64();
            let resident = process.resident()?;
            let resident_before = meter.resident;
            anyhow::Ok(Usage {
                cpu,
                resident_before,
                resident_peak: resident.peak,
                resident_after: resident.now,
            })
        };
        let ended = self.cluster.observer.view().last_event.map_or(sent, |seen| seen.max(sent));
        let seen = self.cluster.observer.take_seen();
        let own = |(name, slice): (&String, &EndpointSlice)| {
            name.starts_with(TEMPORARY).then(|| slice.encoded_len())
        };
        let sizes: Vec<usize> = self.cluster.observer.view().slices.iter().filter_map(own).collect();
        Ok(Figures {
            slices: sizes.len(),
            list_bytes: sizes.iter().sum(),
            changes,
            elapsed: (ended - meter.started).as_secs_f64(),
            process: self.process.map(usage).transpose()?,
            api_server_cpu: Process::of(self.cluster.plane.api_server()?)
                .cpu()?
                .since(meter.api_server_cpu)
                .as_secs_f64(),
            etcd_cpu: Process::of(self.cluster.plane.etcd()?).cpu()?.since(meter.etcd_cpu).as_secs_f64(),
            companion_cpu: cpu_of(self.companion)?.since(meter.companion_cpu).as_secs_f64(),
            // After the CPU readings, since serving metrics is work for the server.
            writes: self.cluster.plane.slice_write_requests().await? - meter.writes,
            bytes: seen.bytes,
            withdrawals: Latency::of(seen.withdrawals),
            additions: Latency::of(seen.additions),
            resident_after_round: Vec::new(),
        })
    }

    pub fn resident(&self) -> Result<u64> {
        self.process.map_or(Ok(0), |process| Ok(process.resident()?.now))
    }
}

fn cpu_of(process: Option<Process>) -> Result<CpuTime> {
    process.map_or(Ok(CpuTime::default()), Process::cpu)
}
