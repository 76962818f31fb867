//! Real kube-proxies in network namespaces, and the connections that go through them.
//!
//! It needs root, `nft`, `conntrack`, `ip` and `unshare`:
//!
//! ```sh
//! cargo test --workspace --test kube_proxy
//! ```

mod model;
mod proxy;
mod rollout;
mod traffic;
mod zones;

use anyhow::Result;
use e2e::{ControlPlane, Isolation, node, pod_ip};

const POD_ADDRESSES: u32 = 12;

#[tokio::main]
async fn main() -> Result<()> {
    let host = Isolation::enter((0..POD_ADDRESSES).map(pod_ip))?;
    rollout::run(&host).await?;

    let plane = ControlPlane::start().await?;
    let networks = host.add_networks(3)?;
    let mut running = Vec::new();
    for (network, zone) in networks.iter().zip(zones::ZONES) {
        let relay = network.relay(plane.port(), plane.port())?;
        running.push((relay, proxy::start(&plane, network, node(zone).zone(zone)).await?));
    }
    zones::run(&plane, &networks).await?;
    model::run(&plane, &networks[0]).await
}
