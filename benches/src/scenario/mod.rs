//! What the contenders are put through.

mod autoscaler;
mod memory;
mod readiness;
mod rolling;

use anyhow::Result;
use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use crate::cluster::{LARGE, Pace, SMALL};
use crate::options::Load;
use crate::results::Figures;
use crate::track::Track;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Scenario {
    /// At the default rate limit, 100 of 100 Pods are replaced, 2 a second
    RollingSmall,
    /// The same with 150 of 1,000, 5 a second
    RollingPart,
    /// The same with 1,000 of 1,000, 25 a second
    RollingFast,
    /// From the start of the process until all slices are written
    Startup,
    /// Readiness changes in the large Service, one at a time
    Large,
    /// Readiness changes in small Services, one at a time
    Small,
    /// Readiness changes in the large Service, at a set rate
    Steady,
    /// Readiness changes in small Services, as fast as the API server takes them
    Flood,
    /// As steady, at the default rate limit
    Limited,
    /// A Service is scaled up and back
    Scale,
    /// A rolling update changes a named port
    Rollout,
    /// Nodes join and drain under topology-mode Auto
    Nodes,
    /// Pod and Node updates that change nothing in a slice
    Noise,
    /// Ours only: memory across a forced relist
    Relist,
    /// Ours only: memory over rounds of churn with new names
    Churn,
}

impl Scenario {
    pub const ROLLING: [Self; 3] = [Self::RollingSmall, Self::RollingPart, Self::RollingFast];

    pub fn keeps_rate_limit(self) -> bool {
        self == Self::Limited || Self::ROLLING.contains(&self)
    }

    /// Plays the scenario to a running contender, and leaves the cluster as large as it was.
    pub async fn run(self, track: &mut Track<'_>, load: Load) -> Result<Figures> {
        let steady = Pace::PerSecond(load.steady_rate);
        let roll = async |track: &mut Track<'_>, pods, replaced, per_second| {
            rolling::run(track, rolling::Update { pods, replaced, per_second }, load.most_replaced).await
        };
        let figures = match self {
            Self::RollingSmall => roll(track, 100, 100, 2).await,
            Self::RollingPart => roll(track, 1000, 150, 5).await,
            Self::RollingFast => roll(track, 1000, 1000, 25).await,
            Self::Startup => unreachable!("start-up is measured while the contender is launched"),
            Self::Large => readiness::single(track, LARGE, load.changes).await,
            Self::Small => readiness::single(track, SMALL, load.changes).await,
            Self::Steady | Self::Limited => {
                readiness::stream(track, LARGE, load.steady_changes, steady).await
            }
            Self::Flood => readiness::stream(track, SMALL, load.flood_changes, Pace::FlatOut).await,
            Self::Scale => autoscaler::scale(track, load).await,
            Self::Rollout => autoscaler::rollout(track, load).await,
            Self::Nodes => autoscaler::nodes(track, load).await,
            Self::Noise => autoscaler::noise(track, load).await,
            Self::Relist => memory::relist(track).await,
            Self::Churn => memory::churn(track, load).await,
        }?;
        track.clear().await?;
        Ok(figures)
    }
}
