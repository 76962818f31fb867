//! Many Pods of many Services fail together, as when a zone does.

use anyhow::Result;

use super::autoscaler::{Slices, deploy_with};
use crate::cluster::{Change, Pace};
use crate::results::Figures;
use crate::track::Track;

const PODS_EACH: usize = 100;

/// A third of the Pods turn unready, in no order, as fast as the API server takes it.
pub async fn run(track: &mut Track<'_>, services: usize, slices: Slices) -> Result<Figures> {
    let mut failing = Vec::new();
    for number in 0..services {
        let pods = deploy_with(track, &format!("failing-{number}"), PODS_EACH, slices).await?.pods;
        failing.extend(pods.into_iter().step_by(3));
    }
    track.settle().await?;
    fastrand::Rng::with_seed(0).shuffle(&mut failing);
    let steps = failing.iter().map(|pod| vec![Change::Readiness(pod.flipped())]).collect();
    // So that the contender's rate limit starts with its whole burst.
    tokio::time::sleep(std::time::Duration::from_secs(2)).await;
    let meter = track.start_meter().await?;
    let sent = track.cluster.play(steps, Pace::FlatOut).await?;
    track.stop_meter(meter, sent).await
}
