//! The scenes about zones.

use anyhow::{Result, ensure};
use e2e::{BOUND_ANNOTATION, ControlPlane, eventually, pod, service};
use serde_json::json;

/// The Node of each Pod: one Pod in zone a, five in b and four in c.
const NODES: [u32; 10] = [0, 1, 1, 1, 1, 1, 2, 2, 2, 2];

pub async fn tell_story(plane: &ControlPlane) -> Result<()> {
    let backend = plane.namespace("backend").await?;
    let pods = (1000..).zip(NODES).map(|(index, node)| pod("api", index).on(&format!("node-{node}")));
    backend.create_pods(pods).await?;

    println!("\n5. Another Service is spread unevenly, and asks for PreferClose");
    backend.create_service(&service("api").spec(json!({"trafficDistribution": "PreferClose"}))).await?;
    show(plane, &[""]).await?;

    println!("\n6. It gets the annotation {BOUND_ANNOTATION}=20%");
    backend.patch_service("api", json!({"metadata": {"annotations": {BOUND_ANNOTATION: "20%"}}})).await?;
    show(plane, &["Now"]).await?;

    println!("\n7. Zone c is in trouble, and is drained");
    run(plane, &["drain", "c", "--for=2h"]).await?;
    show(plane, &["Ready Pods", "Now"]).await?;

    println!("\n8. The trouble is over");
    run(plane, &["undrain", "c"]).await?;
    run(plane, &["drained"]).await
}

async fn run(plane: &ControlPlane, arguments: &[&str]) -> Result<()> {
    println!("   $ endpointslice-controller {}", arguments.join(" "));
    plane.subcommand(arguments).await?.lines().for_each(|line| println!("   {line}"));
    Ok(())
}

/// Once all is written, prints the lines of the subcommand `zones` that start with one of `heads`.
async fn show(plane: &ControlPlane, heads: &[&str]) -> Result<()> {
    eventually("the writes", || async {
        let plan = plane.subcommand(&["plan", "-n=backend", "--settle-time=0s"]).await?;
        ensure!(plan.contains("No changes"), "{plan}");
        Ok(())
    })
    .await?;
    for line in plane.subcommand(&["zones", "api", "-n=backend"]).await?.lines() {
        if line.starts_with("  ") && heads.iter().any(|head| line.trim_start().starts_with(head)) {
            println!(" {line}");
        }
    }
    Ok(())
}
