//! What the contenders are put through.

mod autoscaler;
mod failure;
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
use autoscaler::Slices;

/// How many endpoints each controller puts in a slice, on default flags.
const UPSTREAMS_SLICES: Slices = Slices::Left(100);
const OUR_SLICES: Slices = Slices::Left(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Scenario {
    /// At the default rate limit, 100 of 100 Pods are replaced, 2 a second
    RollingSmall,
    /// The same with 150 of 1,000, 5 a second
    RollingPart,
    /// The same with 1,000 of 1,000, 25 a second
    RollingFast,
    /// Ours only: as rolling-small, on the full slices that a take-over leaves
    RollingTakenOver,
    /// Upstream only: as rolling-small, on the small slices that a hand-back leaves
    RollingHandedBack,
    /// At the default rate limit, a third of the Pods of 30 Services of 100 turn unready at once
    Failure,
    /// Upstream only: the same, on the small slices that a hand-back leaves
    FailureHandedBack,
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
        self <= Self::FailureHandedBack || self == Self::Limited
    }

    /// The scenario of upstream's with which ours is compared.
    pub fn counterpart(self) -> Self {
        if self == Self::RollingTakenOver { Self::RollingSmall } else { self }
    }

    /// Plays the scenario to a running contender, and leaves the cluster as large as it was.
    pub async fn run(self, track: &mut Track<'_>, load: Load) -> Result<Figures> {
        let steady = Pace::PerSecond(load.steady_rate);
        let roll = async |track: &mut Track<'_>, pods, replaced, per_second, slices| {
            rolling::run(track, rolling::Update { pods, replaced, per_second, slices }, load.most_replaced)
                .await
        };
        let figures = match self {
            Self::RollingSmall => roll(track, 100, 100, 2, Slices::Contenders).await,
            Self::RollingPart => roll(track, 1000, 150, 5, Slices::Contenders).await,
            Self::RollingFast => roll(track, 1000, 1000, 25, Slices::Contenders).await,
            Self::RollingTakenOver => roll(track, 100, 100, 2, UPSTREAMS_SLICES).await,
            Self::RollingHandedBack => roll(track, 100, 100, 2, OUR_SLICES).await,
            Self::Failure => failure::run(track, load.failing_services, Slices::Contenders).await,
            Self::FailureHandedBack => failure::run(track, load.failing_services, OUR_SLICES).await,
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
