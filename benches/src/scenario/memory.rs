//! Whether memory stays put.

use anyhow::Result;

use crate::cluster::{Change, Machine, Pace, TEMPORARY, Topology, ZONES};
use crate::load::Load;
use crate::pod::Replica;
use crate::results::Figures;
use crate::track::Track;

const PODS_PER_CHURNED_SERVICE: usize = 50;

/// A Pod changes while the API server is down. The new server has no history to replay, so the slices can
/// only come right by a relist.
pub async fn relist(track: &mut Track<'_>) -> Result<Figures> {
    let mut meter = track.start_meter().await?;
    track.cluster.plane.stop_api_server();
    track.cluster.flip_in_storage().await?;
    track.cluster.plane.start_api_server().await?;
    meter.api_server_restarted();
    track.stop_meter(meter, 0).await
}

/// In each round Nodes, Services and Pods come and go, and no name or address is used twice.
pub async fn churn(track: &mut Track<'_>, load: Load) -> Result<Figures> {
    let meter = track.start_meter().await?;
    let mut resident_after_round = Vec::new();
    for round in 0..load.churn_rounds {
        let groups = load.churn_pods.div_ceil(PODS_PER_CHURNED_SERVICE);
        let names: Vec<_> = (0..groups).map(|group| format!("{TEMPORARY}churn-{round}-{group}")).collect();
        let join = |name: &String| vec![Change::CreateNode(Machine::new(name.clone(), ZONES[0]))];
        track.cluster.play(names.iter().map(join).collect(), Pace::FlatOut).await?;
        track.cluster.add_services(names.clone(), Topology::Off).await?;
        let mut pods = Vec::new();
        for name in names.iter().cycle().take(load.churn_pods) {
            pods.extend(
                track.cluster.replicas(name, 1).into_iter().map(|pod| Replica { node: name.clone(), ..pod }),
            );
        }
        track.cluster.store(pods).await?;
        track.settle().await?;
        track.clear().await?;
        resident_after_round.push(track.resident()?);
    }
    Ok(Figures { resident_after_round, ..track.stop_meter(meter, 0).await? })
}
