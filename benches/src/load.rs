//! How large the cluster is, and how hard the scenarios work it.

use clap::Args;
use clap::builder::RangedU64ValueParser;
use serde::{Deserialize, Serialize};

fn at_least<T: TryFrom<u64> + Clone + Send + Sync>(minimum: u64) -> RangedU64ValueParser<T> {
    RangedU64ValueParser::new().range(minimum..=1_000_000)
}

#[derive(Args, Clone, Copy)]
pub struct Load {
    /// rolling-*: stop after this many Pods are replaced
    #[arg(long, default_value_t = 1000, value_parser = at_least::<usize>(1))]
    pub most_replaced: usize,
    /// failure*: Services of 100 Pods
    #[arg(long, default_value_t = 30, value_parser = at_least::<usize>(1))]
    pub failing_services: usize,
    /// large, small: single readiness changes
    #[arg(long, default_value_t = 200, value_parser = at_least::<usize>(2))]
    pub changes: usize,
    /// steady, limited: readiness changes, at most one to a Pod
    #[arg(long, default_value_t = 1000, value_parser = at_least::<usize>(1))]
    pub steady_changes: usize,
    /// steady, limited: changes a second
    #[arg(long, default_value_t = 50, value_parser = at_least::<u32>(1))]
    pub steady_rate: u32,
    /// flood: readiness changes, at most one to a Pod
    #[arg(long, default_value_t = 2000, value_parser = at_least::<usize>(1))]
    pub flood_changes: usize,
    /// scale: Pods at the start and the end
    #[arg(long, default_value_t = 100, value_parser = at_least::<usize>(1))]
    pub scale_from: usize,
    /// scale: Pods at the top
    #[arg(long, default_value_t = 2000)]
    pub scale_to: usize,
    /// rollout: Pods to replace; nodes: Pods on the lasting Nodes
    #[arg(long, default_value_t = 500, value_parser = at_least::<usize>(30))]
    pub replicas: usize,
    /// nodes: Nodes that join and drain
    #[arg(long, default_value_t = 50, value_parser = at_least::<usize>(1))]
    pub joining_nodes: usize,
    /// scale, rollout, nodes: Pods started or stopped a second
    #[arg(long, default_value_t = 100, value_parser = at_least::<u32>(10))]
    pub pod_rate: u32,
    /// noise: updates of Pods, and as many of Nodes
    #[arg(long, default_value_t = 500, value_parser = at_least::<usize>(1))]
    pub noise_updates: usize,
    /// The batch period of the batched variant, in milliseconds
    #[arg(long, default_value_t = 1000)]
    pub batch_ms: u64,
    /// churn: rounds
    #[arg(long, default_value_t = 20, value_parser = at_least::<usize>(2))]
    pub churn_rounds: usize,
    /// churn: Pods that come and go in each round, with a Service and a Node for every 50
    #[arg(long, default_value_t = 1000, value_parser = at_least::<usize>(1))]
    pub churn_pods: usize,
}

#[derive(Args, Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Size {
    /// Pods of the one large Service
    #[arg(long, default_value_t = 5000, value_parser = at_least::<usize>(1))]
    pub large_pods: usize,
    /// Small Services
    #[arg(long, default_value_t = 1000, value_parser = at_least::<usize>(1))]
    pub small_services: usize,
    /// Pods of each small Service
    #[arg(long, default_value_t = 5, value_parser = at_least::<usize>(1))]
    pub small_pods: usize,
    /// Namespaces over which the small Services are spread
    #[arg(long, default_value_t = 1, value_parser = at_least::<usize>(1))]
    pub namespaces: usize,
    /// Nodes, in three zones
    #[arg(long, default_value_t = 100, value_parser = at_least::<usize>(3))]
    pub nodes: usize,
}

impl Size {
    pub fn pods(self) -> usize {
        self.large_pods + self.small_services * self.small_pods
    }
}
