//! Points a Service without a selector at some addresses, once. With none, it removes its slices.
//!
//! ```sh
//! cargo run --example sync-once -- default database 5432 192.0.2.10 192.0.2.11
//! ```

use anyhow::bail;
use endpointslice_controller::{Endpoint, Port, SliceSet, kube, sync_slices};

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [namespace, service, port, addresses @ ..] = &arguments[..] else {
        bail!("usage: sync-once NAMESPACE SERVICE PORT [ADDRESS]...");
    };
    let set = SliceSet::builder(namespace, service, "sync-once.example.com").build()?;
    let port = Port::new("", port.parse::<u16>()?);
    let desired = addresses.iter().map(|address| (Endpoint::new(address), [port.clone()].into()));

    let report = sync_slices(&kube::Client::try_default().await?, &set, desired).await?;
    for write in &report.writes {
        println!("{} {}: {}", write.verb, write.slice.name, write.reason);
    }
    for rejected in &report.rejected {
        eprintln!("{rejected}");
    }
    Ok(())
}
