//! The writes that kubelets and autoscalers make, sent through the API server at a set rate.

use std::time::Duration;

use anyhow::Result;
use futures::stream::FuturesUnordered;
use futures::{StreamExt, TryStreamExt, stream};
use k8s_pb::api::core::v1::{Node, Pod};
use tokio::time::{Instant, sleep_until};

use super::Cluster;
use super::model::Model;
use super::objects::Machine;
use super::observer::Condition;
use crate::pod::Replica;

/// A step does not start until the one this many places before it is done.
pub const IN_FLIGHT: usize = 16;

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

    fn record(&self, model: &mut Model) {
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

impl Cluster {
    /// Sends the steps on schedule, without waiting for any slice. Returns the number of writes.
    pub async fn play(&mut self, steps: Vec<Step>, pace: Pace) -> Result<usize> {
        steps.iter().flatten().for_each(|change| change.record(&mut self.model));
        let writes = steps.iter().map(Vec::len).sum();
        let (cluster, start) = (&*self, Instant::now());
        let play_step = |(index, step): (u32, Step)| async move {
            if let Pace::PerSecond(rate) = pace {
                sleep_until(start + Duration::from_secs(index.into()) / rate).await;
            }
            for change in &step {
                cluster.send(change).await?;
            }
            anyhow::Ok(())
        };
        stream::iter((0..).zip(steps)).map(play_step).buffered(IN_FLIGHT).try_collect::<()>().await?;
        Ok(writes)
    }

    /// Plays the scripts side by side. Returns the number of writes.
    pub async fn play_scripts(&mut self, scripts: Vec<Script>) -> Result<usize> {
        scripts.iter().flatten().for_each(|(_, change)| change.record(&mut self.model));
        let (cluster, start) = (&*self, Instant::now());
        let play = async |script: &Script| {
            for (at, change) in script {
                sleep_until(start + *at).await;
                cluster.send(change).await?;
            }
            anyhow::Ok(())
        };
        scripts.iter().map(play).collect::<FuturesUnordered<_>>().try_collect::<()>().await?;
        Ok(scripts.iter().map(Vec::len).sum())
    }

    async fn send(&self, change: &Change) -> Result<()> {
        let api = &self.api;
        match change {
            Change::CreatePod(pod) => api.create(&Pod { status: None, ..pod.running() }).await.map(drop),
            Change::Readiness(pod) => {
                let object = pod.running();
                self.observer.expect(&pod.name, Condition::Ready, pod.ready);
                api.update_status(&object).await
            }
            Change::Unready(pod) => {
                api.update_status(&Replica { ready: false, ..pod.clone() }.running()).await
            }
            Change::AnnotatePod(pod) => {
                let mut object = pod.running();
                let annotations = &mut object.metadata.get_or_insert_default().annotations;
                annotations.insert("example.com/checked".into(), fastrand::u64(..).to_string());
                api.update_status(&object).await
            }
            Change::TerminatePod(pod) => {
                self.observer.expect(&pod.name, Condition::Ready, false);
                api.delete::<Pod>(&pod.name, 30).await
            }
            Change::StopPod(pod) => {
                let object = pod.flipped().running();
                self.observer.expect(&pod.name, Condition::Serving, false);
                api.update_status(&object).await
            }
            Change::RemovePod(pod) => api.delete::<Pod>(&pod.name, 0).await,
            Change::CreateNode(node) => api.create(&node.node()).await.map(drop),
            Change::NodeSpec(node) => api.update(&node.node(), "cluster-autoscaler").await.map(drop),
            Change::NodeStatus(node) => api.update_status(&node.node()).await,
            Change::DeleteNode(node) => api.delete::<Node>(&node.name, 0).await,
        }
    }
}
