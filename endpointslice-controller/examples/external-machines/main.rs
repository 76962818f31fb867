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

use std::time::Duration;

use anyhow::{Context, anyhow};
use endpointslice_controller::{EventKind, Health, Publishing};
use kube::{Client, CustomResourceExt};
use kube_lease_manager::LeaseManagerBuilder;
use tokio::net::TcpListener;
use tokio::signal::ctrl_c;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use resource::MachinePool;

const RELEASE_PATIENCE: Duration = Duration::from_secs(5);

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
        // It renews every 5 s, which leaves 15 s to notice that it is blind.
        .with_duration(20)
        .with_grace(15);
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
    let mut terminate = signal(SignalKind::terminate())?;
    let work = async {
        tokio::select! {
            result = lead(leader, client, publishing) => outcome = result,
            _ = terminate.recv() => {}
            _ = ctrl_c() => {}
        }
    };
    let stored = driver.run(work).await;
    // The Lease is released only now that no receiver is left, and so after the last write.
    if !matches!(timeout(RELEASE_PATIENCE, election).await, Ok(Ok(Ok(_)))) {
        tracing::warn!("cannot release the Lease, so it must expire");
    }
    outcome?;
    Ok(stored?)
}

/// Stands by until elected, and then works until it may have lost the Lease.
async fn lead(
    mut leader: watch::Receiver<bool>,
    client: Client,
    publishing: Publishing,
) -> anyhow::Result<()> {
    leader.wait_for(|is_leader| *is_leader).await?;
    tracing::info!("elected");
    tokio::select! {
        result = operator::run(client, publishing.clone()) => result,
        _ = leader.wait_for(|is_leader| !is_leader) => Err(anyhow!("lost the Lease")),
        // The election says nothing while it cannot reach the server, and another replica may take over.
        () = blindness(&publishing) => Err(anyhow!("lost touch with the API server")),
    }
}

async fn blindness(publishing: &Publishing) {
    while publishing.health() != Health::Blind {
        sleep(Duration::from_millis(500)).await;
    }
}
