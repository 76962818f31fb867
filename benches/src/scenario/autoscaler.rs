//! What autoscalers and rollouts do to a Service beside the lasting ones.

use anyhow::Result;

use crate::cluster::{Change, IN_FLIGHT, Machine, Pace, Step, TEMPORARY, Topology, ZONES};
use crate::load::Load;
use crate::pod::Replica;
use crate::results::Figures;
use crate::track::Track;

const PODS_PER_JOINING_NODE: u32 = 4;

pub async fn scale(track: &mut Track<'_>, load: Load) -> Result<Figures> {
    let app = deploy(track, "scale", Topology::Off, load.scale_from).await?.app;
    let added = track.cluster.replicas(&app, load.scale_to.saturating_sub(load.scale_from));
    let up = added.iter().map(|pod| Change::start(pod).into()).collect();
    let stop =
        |pod: &Replica| (vec![Change::TerminatePod(pod.clone())], vec![Change::RemovePod(pod.clone())]);
    let down = staggered(added.iter().map(stop), load.pod_rate);
    measure(track, [up, down], load.pod_rate).await
}

pub async fn rollout(track: &mut Track<'_>, load: Load) -> Result<Figures> {
    let Deployment { app, pods: old } = deploy(track, "rollout", Topology::Off, load.replicas).await?;
    let new = track.cluster.replicas(&app, old.len()).into_iter().map(|pod| Replica { port: 9090, ..pod });
    let replace = |(old, new): (Replica, Replica)| {
        let surge = Change::start(&new).into_iter().chain([Change::TerminatePod(old.clone())]);
        (surge.collect(), vec![Change::RemovePod(old)])
    };
    let rate = load.pod_rate / 2;
    measure(track, [staggered(old.into_iter().zip(new).map(replace), rate)], rate).await
}

/// All Nodes join one zone, which shifts the zones' shares and so the hints.
pub async fn nodes(track: &mut Track<'_>, load: Load) -> Result<Figures> {
    let app = deploy(track, "nodes", Topology::Auto, load.replicas).await?.app;
    let mut join = Vec::new();
    let mut drain = Vec::new();
    for index in 0..load.joining_nodes {
        let node = Machine::new(format!("{TEMPORARY}node-{index}"), ZONES[0]);
        let mut pods = track.cluster.replicas(&app, PODS_PER_JOINING_NODE as usize);
        pods.iter_mut().for_each(|pod| pod.node.clone_from(&node.name));

        let boot =
            [Change::CreateNode(Machine { ready: false, ..node.clone() }), Change::NodeStatus(node.clone())];
        join.push(boot.into_iter().chain(pods.iter().flat_map(Change::start)).collect());
        let cordon = Change::NodeSpec(Machine { cordoned: true, ..node.clone() });
        let evict = [cordon].into_iter().chain(pods.iter().cloned().map(Change::TerminatePod));
        let leave = pods.iter().cloned().map(Change::RemovePod).chain([Change::DeleteNode(node)]);
        drain.push((evict.collect(), leave.collect()));
    }
    let rate = load.pod_rate / 2 / PODS_PER_JOINING_NODE;
    measure(track, [join, staggered(drain, rate)], rate).await
}

pub async fn noise(track: &mut Track<'_>, load: Load) -> Result<Figures> {
    let pods = track.cluster.sample("", load.noise_updates).into_iter().cycle();
    let nodes = track.cluster.model.nodes.values().cycle();
    let update = |((pod, node), beat): ((Replica, &Machine), u32)| {
        let heartbeat = Machine { heartbeats: node.heartbeats + beat, ..node.clone() };
        vec![Change::AnnotatePod(pod), Change::NodeStatus(heartbeat)]
    };
    let steps = pods.zip(nodes).zip(1..).take(load.noise_updates).map(update).collect();
    measure(track, [steps], load.pod_rate).await
}

pub struct Deployment {
    pub app: String,
    pub pods: Vec<Replica>,
}

/// Whose slices a Service starts with.
#[derive(Clone, Copy)]
pub enum Slices {
    Contenders,
    /// Another controller has left them, each with this many endpoints.
    Left(usize),
}

/// It does not wait for the contender.
pub async fn deploy_with(
    track: &mut Track<'_>,
    name: &str,
    replicas: usize,
    slices: Slices,
) -> Result<Deployment> {
    let app = format!("{TEMPORARY}{name}");
    let pods = track.cluster.replicas(&app, replicas);
    track.cluster.store(pods.clone()).await?;
    match slices {
        Slices::Contenders => track.cluster.add_services([app.clone()], Topology::Off).await?,
        Slices::Left(size) => track.cluster.add_service_with_slices(&app, pods.chunks(size)).await?,
    }
    Ok(Deployment { app, pods })
}

async fn deploy(
    track: &mut Track<'_>,
    name: &str,
    topology: Topology,
    replicas: usize,
) -> Result<Deployment> {
    let app = format!("{TEMPORARY}{name}");
    let pods = track.cluster.replicas(&app, replicas);
    track.cluster.store(pods.clone()).await?;
    track.cluster.add_services([app.clone()], topology).await?;
    track.settle().await?;
    Ok(Deployment { app, pods })
}

/// Puts the second half of each pair about a second after its first, as a Pod takes time to shut down.
fn staggered(pairs: impl IntoIterator<Item = (Step, Step)>, rate: u32) -> Vec<Step> {
    let lag = IN_FLIGHT.max(rate as usize);
    let mut steps = Vec::<Step>::new();
    for (index, (first, second)) in pairs.into_iter().enumerate() {
        steps.resize_with(index + lag, Vec::new);
        steps[index].extend(first);
        steps.push(second);
    }
    steps
}

/// A phase starts when the slices show the one before it, so that no change undoes one still awaited.
async fn measure<const N: usize>(
    track: &mut Track<'_>,
    phases: [Vec<Step>; N],
    rate: u32,
) -> Result<Figures> {
    let meter = track.start_meter().await?;
    let mut sent = 0;
    for steps in phases {
        sent += track.cluster.play(steps, Pace::PerSecond(rate)).await?;
        track.caught_up().await?;
    }
    track.stop_meter(meter, sent).await
}
