//! The leader's work: it follows the pools, and keeps their finalizers and statuses.

use std::sync::Arc;
use std::time::Duration;

use endpointslice_controller::Publishing;
use futures::StreamExt;
use kube::api::{ListParams, Patch, PatchParams};
use kube::runtime::controller::Action;
use kube::runtime::finalizer::{self, Event, finalizer};
use kube::runtime::{Controller, watcher};
use kube::{Api, Client, ResourceExt};
use tokio::time::timeout;

use crate::pool;
use crate::resource::MachinePool;

const FINALIZER: &str = "example.com/endpointslices";
/// The handle waits for as long as the API server is away.
const PATIENCE: Duration = Duration::from_secs(15);

#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
struct Error(#[from] anyhow::Error);

struct Context {
    client: Client,
    publishing: Publishing,
}

pub async fn run(client: Client, publishing: Publishing) -> anyhow::Result<()> {
    let pools: Api<MachinePool> = Api::all(client.clone());
    // All that should stay must be declared before the rest is removed.
    for pool in pools.list(&ListParams::default()).await? {
        pool::declare(&publishing, &pool).await?;
    }
    tokio::spawn(remove_vanished(publishing.clone()));

    let retry = |_, _: &_, _| Action::requeue(Duration::from_secs(5));
    Controller::new(pools, watcher::Config::default())
        .run(reconcile, retry, Arc::new(Context { client, publishing }))
        .for_each(async |result| {
            if let Err(error) = result {
                tracing::warn!(?error, "cannot reconcile a pool");
            }
        })
        .await;
    Ok(())
}

/// Deletes the slices of pools that went, finalizer and all, while no replica was leading.
async fn remove_vanished(publishing: Publishing) {
    if let Err(error) = publishing.remove_undeclared().await {
        tracing::warn!(%error, "cannot delete the slices of vanished pools");
    }
}

async fn reconcile(pool: Arc<MachinePool>, context: Arc<Context>) -> Result<Action, finalizer::Error<Error>> {
    let pools = Api::namespaced(context.client.clone(), &pool.namespace().unwrap_or_default());
    finalizer(&pools, FINALIZER, pool, async |event| {
        apply(event, &pools, &context.publishing).await?;
        Ok(Action::await_change())
    })
    .await
}

async fn apply(
    event: Event<MachinePool>,
    pools: &Api<MachinePool>,
    publishing: &Publishing,
) -> anyhow::Result<()> {
    let pool = match event {
        Event::Apply(pool) => pool,
        Event::Cleanup(pool) => return timeout(PATIENCE, pool::withdraw(publishing, &pool)).await?,
    };
    let status = timeout(PATIENCE, pool::publish(publishing, &pool)).await??;
    if pool.status.as_ref() != Some(&status) {
        let patch = Patch::Merge(serde_json::json!({ "status": status }));
        pools.patch_status(&pool.name_any(), &PatchParams::default(), &patch).await?;
    }
    Ok(())
}
