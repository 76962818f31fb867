use clap::ValueEnum;
use serde::{Deserialize, Serialize};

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
}
