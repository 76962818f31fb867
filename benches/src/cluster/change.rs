//! The writes that kubelets and autoscalers make, sent through the API server at a set rate.

use std::time::Duration;

use super::model::Model;
use super::objects::Machine;
use crate::pod::Replica;

/// One write. Each carries the object as it is afterwards.
pub enum Change {
    CreatePod(Replica),
    /// Turns a Pod ready or unready. Timed.
    Readiness(Replica),
    /// Reports a Pod as unready that takes no traffic anyway.
    Unready(Replica),
    /// Changes an annotation, which no slice shows.
    AnnotatePod(Replica),
    /// Deletes a ready Pod with a grace period. Timed.
    TerminatePod(Replica),
    /// Reports a terminating Pod as unready, which ends its draining. Timed.
    StopPod(Replica),
    RemovePod(Replica),
    CreateNode(Machine),
    NodeSpec(Machine),
    NodeStatus(Machine),
    DeleteNode(Machine),
}

/// Changes that are sent one after the other.
pub type Step = Vec<Change>;

/// Changes that are sent one after the other, each no sooner than its time from the start.
pub type Script = Vec<(Duration, Change)>;

/// How fast steps are started.
#[derive(Clone, Copy)]
pub enum Pace {
    PerSecond(u32),
    FlatOut,
}

impl Change {
    pub fn start(pod: &Replica) -> [Self; 2] {
        [Self::CreatePod(pod.clone()), Self::Readiness(pod.clone())]
    }

    pub(super) fn record(&self, model: &mut Model) {
        match self {
            Self::Readiness(pod) => drop(model.pods.insert(pod.name.clone(), pod.clone())),
            Self::RemovePod(pod) => drop(model.pods.remove(&pod.name)),
            Self::CreateNode(node) | Self::NodeSpec(node) | Self::NodeStatus(node) => {
                model.nodes.insert(node.name.clone(), node.clone());
            }
            Self::DeleteNode(node) => drop(model.nodes.remove(&node.name)),
            Self::CreatePod(_)
            | Self::Unready(_)
            | Self::AnnotatePod(_)
            | Self::TerminatePod(_)
            | Self::StopPod(_) => {}
        }
    }
}
