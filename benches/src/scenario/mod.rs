//! What the contenders are put through.

mod autoscaler;
mod failure;
mod kind;
mod memory;
mod readiness;
mod rolling;

use anyhow::Result;

use crate::cluster::{LARGE, Pace, SMALL};
use crate::load::Load;
use crate::results::Figures;
use crate::track::Track;
use autoscaler::Slices;
pub use kind::Scenario;

/// How many endpoints each controller puts in a slice, on default flags.
const UPSTREAMS_SLICES: Slices = Slices::Left(100);
const OUR_SLICES: Slices = Slices::Left(12);

/// Plays the scenario to a running contender, and leaves the cluster as large as it was.
pub async fn run(scenario: Scenario, track: &mut Track<'_>, load: Load) -> Result<Figures> {
    let steady = Pace::PerSecond(load.steady_rate);
    let roll = async |track: &mut Track<'_>, pods, replaced, per_second, slices| {
        rolling::run(track, rolling::Update { pods, replaced, per_second, slices }, load.most_replaced).await
    };
    let figures = match scenario {
        Scenario::RollingSmall => roll(track, 100, 100, 2, Slices::Contenders).await,
        Scenario::RollingPart => roll(track, 1000, 150, 5, Slices::Contenders).await,
        Scenario::RollingFast => roll(track, 1000, 1000, 25, Slices::Contenders).await,
        Scenario::RollingTakenOver => roll(track, 100, 100, 2, UPSTREAMS_SLICES).await,
        Scenario::RollingHandedBack => roll(track, 100, 100, 2, OUR_SLICES).await,
        Scenario::Failure => failure::run(track, load.failing_services, Slices::Contenders).await,
        Scenario::FailureHandedBack => failure::run(track, load.failing_services, OUR_SLICES).await,
        Scenario::Startup => unreachable!("start-up is measured while the contender is launched"),
        Scenario::Large => readiness::single(track, LARGE, load.changes).await,
        Scenario::Small => readiness::single(track, SMALL, load.changes).await,
        Scenario::Steady | Scenario::Limited => {
            readiness::stream(track, LARGE, load.steady_changes, steady).await
        }
        Scenario::Flood => readiness::stream(track, SMALL, load.flood_changes, Pace::FlatOut).await,
        Scenario::Scale => autoscaler::scale(track, load).await,
        Scenario::Rollout => autoscaler::rollout(track, load).await,
        Scenario::Nodes => autoscaler::nodes(track, load).await,
        Scenario::Noise => autoscaler::noise(track, load).await,
        Scenario::Relist => memory::relist(track).await,
        Scenario::Churn => memory::churn(track, load).await,
    }?;
    track.clear().await?;
    Ok(figures)
}
