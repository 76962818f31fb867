//! An operator that puts machines outside the cluster behind a Service.
//!
//! ```sh
//! cargo run --example external-machines -- crd | kubectl apply -f -
//! kubectl apply -f endpointslice-controller/examples/external-machines/sample.yaml
//! cargo run --example external-machines
//! ```

mod resource;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use endpointslice_controller::endpointslice_core::{Conditions, Endpoint, Port, Ports, Slice, SliceSet};
use endpointslice_controller::{OwnedBy, remove_slices, sync_slices};
use futures::StreamExt;
use k8s_openapi::api::discovery::v1::EndpointSlice;
use kube::api::{Patch, PatchParams};
use kube::runtime::controller::Action;
use kube::runtime::finalizer::{Event, finalizer};
use kube::runtime::{Controller, watcher};
use kube::{Api, Client, CustomResourceExt, ResourceExt};

use resource::{Machine, MachinePool, MachinePoolStatus};

const MANAGER: &str = "machinepool.example.com";
const FINALIZER: &str = "example.com/endpointslices";

#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
struct Error(#[from] anyhow::Error);

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    if let Some(argument) = std::env::args().nth(1) {
        anyhow::ensure!(
            argument == "crd",
            "the only argument is `crd`, which prints the CustomResourceDefinition"
        );
        println!("{}", serde_json::to_string_pretty(&MachinePool::crd())?);
        return Ok(());
    }
    let client = Client::try_default().await?;
    let ours = watcher::Config::default().labels(&format!("{}={MANAGER}", Slice::MANAGED_BY_LABEL));
    Controller::new(Api::<MachinePool>::all(client.clone()), watcher::Config::default())
        // So that a slice which someone edits or deletes is repaired.
        .owns(Api::<EndpointSlice>::all(client.clone()), ours)
        .shutdown_on_signal()
        .run(reconcile, |_, _, _| Action::requeue(Duration::from_secs(5)), Arc::new(client))
        .for_each(async |result| {
            if let Err(error) = result {
                eprintln!("{:#}", anyhow::Error::from(error));
            }
        })
        .await;
    Ok(())
}

async fn reconcile(
    pool: Arc<MachinePool>,
    client: Arc<Client>,
) -> Result<Action, kube::runtime::finalizer::Error<Error>> {
    let pools = Api::<MachinePool>::namespaced((*client).clone(), &pool.namespace().unwrap_or_default());
    finalizer(&pools, FINALIZER, pool, async |event| {
        match event {
            Event::Apply(pool) => publish(&client, &pools, &pool).await?,
            Event::Cleanup(pool) => {
                drop(remove_slices(&client, &slice_set(&pool)?).await.context("cleaning up")?)
            }
        }
        Ok(Action::await_change())
    })
    .await
}

/// Several pools may stand behind one Service, so each has a set of its own.
fn slice_set(pool: &MachinePool) -> anyhow::Result<SliceSet> {
    let builder = SliceSet::builder(pool.namespace().unwrap_or_default(), &pool.spec.service, MANAGER);
    Ok(builder.owned_by(pool).identity_label("example.com/pool", pool.uid().unwrap_or_default()).build()?)
}

fn endpoint(machine: &Machine) -> Endpoint {
    let conditions = if machine.draining { Conditions::DRAINING } else { Conditions::READY };
    let endpoint = Endpoint::new(&machine.address).with_conditions(conditions);
    match &machine.zone {
        Some(zone) => endpoint.with_zone(zone),
        None => endpoint,
    }
}

async fn publish(client: &Client, pools: &Api<MachinePool>, pool: &MachinePool) -> anyhow::Result<()> {
    let ports: Ports = pool.spec.ports.iter().map(|port| Port::new(&port.name, port.port)).collect();
    let desired: Vec<_> =
        pool.spec.machines.iter().map(|machine| (endpoint(machine), ports.clone())).collect();
    let report = sync_slices(client, &slice_set(pool)?, desired).await?;
    for write in &report.writes {
        println!("{}: {} {}, because {}", pool.name_any(), write.verb, write.slice.name, write.reason);
    }

    let status = MachinePoolStatus {
        observed_generation: pool.metadata.generation,
        endpoints: report.endpoints().count(),
        ready: report.endpoints().filter(|endpoint| endpoint.is_ready()).count(),
        slices: report.slices.len(),
        rejected: report.rejected.iter().map(ToString::to_string).collect(),
    };
    if pool.status.as_ref() != Some(&status) {
        let patch = Patch::Merge(serde_json::json!({ "status": status }));
        pools.patch_status(&pool.name_any(), &PatchParams::default(), &patch).await?;
    }
    Ok(())
}
