//! What it costs to probe 5,000 Nodes, all at addresses of a network namespace of its own. It needs root:
//! `cargo bench --package benches --bench probes`.

use std::time::Duration;

use anyhow::{Result, ensure};
use benches::{Process, is_timed};
use e2e::{ControlPlane, Controller, Isolation, eventually, node, pod_ip};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::json;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let (count, length) =
        if is_timed() { (5000, Duration::from_secs(10)) } else { (20, Duration::from_secs(1)) };
    Isolation::enter([].into_iter())?.answer_for("10.128.0.0/16")?;
    let plane = ControlPlane::start().await?;
    let create = async |number: u32| {
        let addresses = json!({"status": {"addresses": [{"type": "InternalIP", "address": pod_ip(number)}]}});
        plane.nodes().create(&node(&format!("node-{number}")).with(addresses)).await.map(drop)
    };
    stream::iter(0..count).map(Ok).try_for_each_concurrent(8, create).await?;

    println!("| Probe period | Cores | Memory | Calls to the API server |\n|---|---|---|---|");
    for (period, answering) in [("0", 0), ("1s", count)] {
        let controller = Controller::ours(&plane).args(["--node-probe-period", period]).start().await?;
        let sum = async |name: &str, labels: &[(&str, &str)]| {
            anyhow::Ok(controller.metrics().await?.sum(&format!("endpoint_slice_controller_{name}"), labels))
        };
        eventually("all to answer", || async {
            ensure!(sum("probed_nodes", &[("answered", "true")]).await? == f64::from(answering));
            Ok(())
        })
        .await?;
        let process = Process::of(&controller);
        let (calls, cpu) = (sum("api_requests_total", &[]).await?, process.cpu()?);
        tokio::time::sleep(length).await;
        let cores = process.cpu()?.since(cpu).div_duration_f64(length);
        let memory = process.resident()?.peak as f64 / f64::from(1 << 20);
        println!(
            "| {period} | {cores:.3} | {memory:.1} MiB | {} |",
            sum("api_requests_total", &[]).await? - calls
        );
    }
    Ok(())
}
