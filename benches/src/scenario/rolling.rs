//! Rolling updates in which each Pod takes as long to start and to stop as a real one.

use std::time::Duration;

use anyhow::Result;
use fastrand::Rng;

use super::autoscaler::{Deployment, Slices, deploy_with};
use crate::cluster::{Change, Script};
use crate::pod::Replica;
use crate::results::Figures;
use crate::track::Track;

#[derive(Clone, Copy)]
pub struct Update {
    pub pods: usize,
    pub replaced: usize,
    pub per_second: u32,
    pub slices: Slices,
}

/// Replaces at most `limit` Pods.
pub async fn run(track: &mut Track<'_>, update: Update, limit: usize) -> Result<Figures> {
    let Deployment { app, pods: mut old } = deploy_with(track, "rolling", update.pods, update.slices).await?;
    track.settle().await?;
    // A ReplicaSet picks its victims with no regard to slices.
    let mut rng = Rng::with_seed(0);
    rng.shuffle(&mut old);
    let new = track.cluster.replicas(&app, update.replaced.min(limit));
    let starts = (0..).map(|index| Duration::from_secs(index) / update.per_second);
    let scripts =
        starts.zip(old.into_iter().zip(new)).map(|(start, (old, new))| replace(start, old, new, &mut rng));
    let scripts = scripts.collect();

    let meter = track.start_meter().await?;
    let sent = track.cluster.play_scripts(scripts).await?;
    track.stop_meter(meter, sent).await
}

fn replace(start: Duration, old: Replica, new: Replica, rng: &mut Rng) -> Script {
    let ms = Duration::from_millis;
    let ready = start + ms(rng.u64(2000..4000));
    let deleted = ready + ms(100);
    let stopped = deleted + ms(rng.u64(1000..3000));
    vec![
        (start, Change::CreatePod(new.clone())),
        (start + ms(1000), Change::Unready(new.clone())),
        (ready, Change::Readiness(Replica { revision: 1, ..new })),
        (deleted, Change::TerminatePod(old.clone())),
        (stopped, Change::StopPod(old.clone())),
        (stopped + ms(700), Change::RemovePod(old)),
    ]
}
