//! An operator that puts machines outside the cluster behind a Service.
//!
//! ```sh
//! cargo run --example external-machines -- crd | kubectl apply -f -
//! kubectl apply -f endpointslice-controller/examples/external-machines/sample.yaml
//! cargo run --example external-machines
//! ```
//!
//! Run as many replicas as you like. Each serves `/readyz` and `/metrics` on `MONITORING_ADDRESS`, by default
//! 127.0.0.1:8080.

mod monitoring;
mod operator;
mod pool;
mod resource;

use anyhow::{Context, anyhow};
use endpointslice_controller::{EventKind, Publishing};
use kube::{Client, CustomResourceExt};
use kube_lease_manager::LeaseManagerBuilder;
use tokio::net::TcpListener;
use tokio::sync::watch;

use resource::MachinePool;

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    if let Some(argument) = std::env::args().nth(1) {
        anyhow::ensure!(argument == "crd", "the only argument is `crd`, which prints the definition");
        println!("{}", serde_json::to_string_pretty(&MachinePool::crd())?);
        return Ok(());
    }
    tracing_subscriber::fmt().init();
    let address = std::env::var("MONITORING_ADDRESS").unwrap_or_else(|_| "127.0.0.1:8080".into());
    let listener =
        TcpListener::bind(&address).await.with_context(|| format!("cannot listen on {address}"))?;
    let client = Client::try_default().await?;

    let lease = LeaseManagerBuilder::new(client.clone(), "external-machines")
        .with_namespace(client.default_namespace())
        .with_duration(15)
        .with_grace(10);
    let (leader, election) = lease.build().await?.watch().await;
    let (publishing, driver) = Publishing::builder(client.clone(), pool::config())
        .write_while(leader.clone())
        .on_event(|event| {
            if let EventKind::Refusal(message) = &event.kind {
                tracing::error!(service = %event.set, message, "a write was refused");
            }
        })
        .build()?;
    tokio::spawn(monitoring::serve(listener, publishing.clone()));

    let mut outcome = Ok(());
    let stored = driver.run(async { outcome = lead(leader, client, publishing).await }).await;
    // The Lease is released only now that no receiver is left, and so after the last write.
    election.await??;
    outcome?;
    Ok(stored?)
}

/// Stands by until elected, and then works until a signal comes or the Lease is lost.
async fn lead(
    mut leader: watch::Receiver<bool>,
    client: Client,
    publishing: Publishing,
) -> anyhow::Result<()> {
    leader.wait_for(|is_leader| *is_leader).await?;
    tracing::info!("elected");
    tokio::select! {
        result = operator::run(client, publishing) => result,
        _ = leader.wait_for(|is_leader| !is_leader) => Err(anyhow!("lost the Lease")),
    }
}
