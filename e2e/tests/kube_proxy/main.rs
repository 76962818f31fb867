//! Real kube-proxies in network namespaces, and the connections that go through them.
//!
//! It needs root, `nft`, `conntrack`, `ip` and `unshare`:
//!
//! ```sh
//! cargo test --workspace --test kube_proxy
//! ```

mod dead_node;
mod model;
mod proxy;
mod rollout;
mod steering;
mod traffic;
mod zones;

use anyhow::{Context, Result};
use e2e::{Isolation, Steering, node, pod_ip};

const POD_ADDRESSES: u32 = 12;

#[tokio::main]
async fn main() -> Result<()> {
    let host = Isolation::enter((0..POD_ADDRESSES).map(pod_ip))?;
    rollout::run(&host).await?;

    let plane = Steering::plane().await?.context("this needs Kubernetes 1.34 or later")?;
    let networks = host.add_networks(3)?;
    let mut running = Vec::new();
    for (network, zone) in networks.iter().zip(zones::ZONES) {
        let relay = network.relay(plane.port(), plane.port())?;
        running.push((relay, proxy::start(&plane, network, node(zone).zone(zone)).await?));
    }
    zones::run(&plane, &networks).await?;
    model::run(&plane, &networks[0]).await?;
    steering::run(&plane, &networks).await?;
    dead_node::run(&plane, &networks).await
}
