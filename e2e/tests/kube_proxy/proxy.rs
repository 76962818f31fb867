//! One Node's kube-proxy.

use std::ops::Range;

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
    wait_for_rules(network, index..index + 1, present).await
}

/// Waits until it sends to any of these Pods, or to none. Hints may give some of them to other zones.
pub async fn wait_for_rules(network: &NodeNetwork, pods: Range<u32>, any: bool) -> Result<()> {
    eventually(&format!("a rule for the Pods {pods:?} to be present: {any}"), || async {
        let rules = network.firewall_rules()?;
        let has_rule = |index| rules.contains(&format!("dnat to {}:", pod_ip(index)));
        ensure!(pods.clone().any(has_rule) == any, "the rules are\n{rules}");
        Ok(())
    })
    .await
}
