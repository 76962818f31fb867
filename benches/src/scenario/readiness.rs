//! Pods that fail and recover.

use std::time::Duration;

use anyhow::Result;

use crate::cluster::{Change, Pace};
use crate::pod::Replica;
use crate::results::Figures;
use crate::track::Track;

/// Lets the answers to one change arrive before the next is sent.
const PAUSE: Duration = Duration::from_millis(10);

/// Each change waits until the one before it shows in a slice.
pub async fn single(track: &mut Track<'_>, apps: &str, changes: usize) -> Result<Figures> {
    // The same Pods change once beforehand, to warm up the contender and its connections.
    let pods = track.cluster.sample(apps, changes / 2);
    flip(track, &pods, Pace::FlatOut).await?;
    track.settle().await?;

    let meter = track.start_meter().await?;
    let mut sent = 0;
    for pod in pods.iter().flat_map(|pod| [pod, pod]) {
        sent += flip(track, std::slice::from_ref(pod), Pace::FlatOut).await?;
        track.caught_up().await?;
        tokio::time::sleep(PAUSE).await;
    }
    let figures = track.stop_meter(meter, sent).await?;

    flip(track, &pods, Pace::FlatOut).await?;
    track.settle().await?;
    Ok(figures)
}

/// Changes are sent at a pace of their own, each to another Pod. Failures and recoveries alternate.
pub async fn stream(track: &mut Track<'_>, apps: &str, changes: usize, pace: Pace) -> Result<Figures> {
    let pods = track.cluster.sample(apps, changes);
    // Every second Pod starts unready. A run leaves the other half so, which serves the next as well.
    let first_is_ready = pods.first().is_some_and(|pod| pod.ready);
    let out_of_step =
        pods.iter().enumerate().filter(|(at, pod)| pod.ready != (first_is_ready == (at % 2 == 0)));
    flip(track, &out_of_step.map(|(_, pod)| pod.clone()).collect::<Vec<_>>(), Pace::FlatOut).await?;
    track.settle().await?;

    let meter = track.start_meter().await?;
    let sent = flip(track, &pods, pace).await?;
    track.stop_meter(meter, sent).await
}

async fn flip(track: &mut Track<'_>, pods: &[Replica], pace: Pace) -> Result<usize> {
    let steps = pods
        .iter()
        .map(|pod| vec![Change::Readiness(track.cluster.model.pods[&pod.name].flipped())])
        .collect();
    track.cluster.play(steps, pace).await
}
