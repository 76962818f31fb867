//! `cargo demo`: the real controller on a real API server, through a short story.

mod report;
mod zones;

use anyhow::Result;
use clap::Parser;
use e2e::{ControlPlane, Controller, Namespace, PodBuilder, controller_binary, node, pod, service};

use crate::report::Reporter;

const PODS: u32 = 250;
const PODS_PER_WAVE: u32 = 50;
const PODS_AFTER_SCALE_DOWN: u32 = 20;
const ZONES: [&str; 3] = ["a", "b", "c"];

/// Runs the controller on a local etcd and kube-apiserver, and shows what each change costs.
#[derive(Parser)]
#[command(name = "cargo demo", bin_name = "cargo demo")]
struct Options {
    /// Stay up after the story, until Ctrl-C
    #[arg(long)]
    keep: bool,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let options = Options::parse();
    println!("Building the controller");
    controller_binary()?;
    println!("Starting etcd and kube-apiserver");
    let plane = ControlPlane::start().await?;
    let version = plane.client().apiserver_version().await?.git_version;
    println!(
        "Kubernetes {version} is at {}, with its files in {}",
        plane.url(),
        plane.sandbox().path().display()
    );
    let _controller = Controller::ours(&plane).args(["--leader-elect"]).start().await?;
    println!("The controller is running with its default limits");

    for (index, zone) in ZONES.iter().enumerate() {
        plane.nodes().create(&node(&format!("node-{index}")).zone(zone)).await?;
    }
    let shop = plane.namespace("shop").await?;
    tell_story(&shop).await?;
    zones::tell_story(&plane).await?;

    if options.keep {
        let kubectl = plane.assets().program("kubectl")?;
        println!("\nThe cluster stays up until Ctrl-C. In another terminal:\n");
        println!("  alias k='{} --kubeconfig {} -n shop'", kubectl.display(), plane.kubeconfig().display());
        println!("  k label pod web-{PODS} app-");
        println!("  k get endpointslices");
        tokio::signal::ctrl_c().await?;
    }
    Ok(())
}

async fn tell_story(shop: &Namespace) -> Result<()> {
    let mut reporter = Reporter::new(shop).await?;

    println!("\n1. A Service is created for {PODS} ready Pods");
    shop.create_pods((0..PODS).map(web_pod)).await?;
    shop.create_service(&service("web")).await?;
    reporter.show().await?;

    println!("\n2. One Pod fails its readiness probe");
    shop.set_ready("web-7", false).await?;
    reporter.show().await?;

    println!("\n3. A rolling update replaces every Pod, {PODS_PER_WAVE} at a time");
    for first in (0..PODS).step_by(PODS_PER_WAVE as usize) {
        let wave = first..first + PODS_PER_WAVE;
        shop.create_pods(wave.clone().map(|index| web_pod(PODS + index))).await?;
        retire(shop, wave).await?;
        println!("   {} of {PODS} replaced", first + PODS_PER_WAVE);
    }
    reporter.show().await?;

    println!("\n4. The Service scales down to {PODS_AFTER_SCALE_DOWN} Pods");
    retire(shop, PODS + PODS_AFTER_SCALE_DOWN..2 * PODS).await?;
    reporter.show().await
}

fn web_pod(index: u32) -> PodBuilder {
    pod("web", index).on(&format!("node-{}", index as usize % ZONES.len()))
}

/// Pods drain before they go, as under a kubelet.
async fn retire(shop: &Namespace, indexes: std::ops::Range<u32>) -> Result<()> {
    let names: Vec<_> = indexes.map(|index| format!("web-{index}")).collect();
    for name in &names {
        shop.terminate_pod(name).await?;
    }
    for name in &names {
        shop.delete_pod(name).await?;
    }
    Ok(())
}
