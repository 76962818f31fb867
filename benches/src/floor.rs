//! The least that any controller could take: a Pod event comes in, and its slice goes straight out.

use std::collections::HashMap;

use anyhow::{Context, Result};
use k8s_pb::api::core::v1::Pod;
use k8s_pb::api::discovery::v1::{EndpointConditions, EndpointSlice};
use tokio::task::JoinHandle;

use crate::cluster::{Api, Cluster, pod_of};

/// Copies readiness into the slices that a controller left behind, until dropped. It knows nothing else.
pub struct Relay(JoinHandle<()>);

impl Relay {
    pub async fn start(cluster: &Cluster) -> Result<Self> {
        let api = Api::connect(&cluster.plane).await?;
        let (slices, _) = api.list().await?;
        let version = api.version::<Pod>().await?;
        Ok(Self(tokio::spawn(async move {
            if let Err(error) = relay(&api, slices, &version).await {
                eprintln!("the floor's relay stopped: {error:#}");
            }
        })))
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.0.abort();
    }
}

async fn relay(api: &Api, mut slices: Vec<EndpointSlice>, version: &str) -> Result<()> {
    let mut places = HashMap::new();
    for (index, slice) in slices.iter().enumerate() {
        places.extend(slice.endpoints.iter().enumerate().map(|(at, e)| (pod_of(e).to_owned(), (index, at))));
    }
    let mut pods = api.watch::<Pod>(version).await?;
    loop {
        let pod = pods.next::<Pod>().await?.object;
        let name = pod.metadata.as_ref().map_or("", |metadata| metadata.name());
        let &(index, at) = places.get(name).with_context(|| format!("{name} is in no slice"))?;
        let mut conditions = pod.status.iter().flat_map(|status| &status.conditions);
        let ready = Some(conditions.any(|c| c.r#type() == "Ready" && c.status() == "True"));

        let slice = &mut slices[index];
        slice.endpoints[at].conditions =
            Some(EndpointConditions { ready, serving: ready, terminating: Some(false) });
        // The cheapest write for the server: no managedFields to decode, and no second manager to track.
        let managed = std::mem::take(&mut slice.metadata.get_or_insert_default().managed_fields);
        *slice = api.update(slice, managed.first().map_or("", |entry| entry.manager())).await?;
    }
}
