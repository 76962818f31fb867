//! One Node's kube-proxy.

use anyhow::{Result, ensure};
use e2e::{ControlPlane, NodeBuilder, NodeNetwork, Process, eventually, pod_ip};
use serde_json::json;

/// Creates the Node, and starts its kube-proxy.
pub async fn start(plane: &ControlPlane, network: &NodeNetwork, node: NodeBuilder) -> Result<Process> {
    let node = node.with(json!({"status": {"addresses": [{"type": "InternalIP", "address": network.ip()}]}}));
    plane.nodes().create(&node).await?;
    let sandbox = plane.sandbox();
    let mut command = sandbox.command(plane.assets().program("kube-proxy")?);
    command
        .args(["--proxy-mode=nftables", "--hostname-override", node.name(), "--kubeconfig"])
        .arg(plane.kubeconfig())
        // Zero leaves the kernel's settings alone, some of which are shared with the real host.
        .args(
            ["max-per-core", "tcp-timeout-established", "tcp-timeout-close-wait"]
                .map(|name| format!("--conntrack-{name}=0")),
        );
    network.within(|| sandbox.spawn(&mut command))
}

/// Waits until it sends to the Pod with this number, or no longer.
pub async fn wait_for_rule(network: &NodeNetwork, index: u32, present: bool) -> Result<()> {
    let target = format!("dnat to {}:", pod_ip(index));
    eventually(&format!("`{target}` to be present: {present}"), || async {
        let rules = network.firewall_rules()?;
        ensure!(rules.contains(&target) == present, "the rules are\n{rules}");
        Ok(())
    })
    .await
}
