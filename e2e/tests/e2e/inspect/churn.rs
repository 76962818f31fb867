//! `plan` and `explain` beside a healthy upstream that is always a moment behind.

use std::time::Duration;

use anyhow::Result;
use e2e::{ControlPlane, Controller, node, pod, service};
use serde_json::json;

/// `PLAN_RUNS=100` asks for more.
fn runs() -> Result<usize> {
    Ok(std::env::var("PLAN_RUNS").map_or(Ok(15), |text| text.parse())?)
}

#[tokio::test]
async fn a_difference_that_is_gone_a_moment_later_is_none() -> Result<()> {
    let plane = ControlPlane::start().await?;
    plane.nodes().create(&node("node-0")).await?;
    let shop = plane.namespace("shop").await?;
    shop.create_pods((0..20).map(|index| pod("web", index))).await?;
    shop.create_service(&service("web")).await?;
    // The batch period makes sure that most first looks find a difference.
    let upstream = Controller::upstream(&plane).args(["--endpointslice-updates-batch-period=200ms"]);
    let _upstream = upstream.start().await?;
    shop.wait_until_exact().await?;

    let churn = async {
        let mut pace = tokio::time::interval(Duration::from_millis(100));
        for step in 0u32.. {
            pace.tick().await;
            shop.set_ready(&format!("web-{}", step % 20), step / 20 % 2 == 1).await?;
        }
        Ok(())
    };
    let looks = async {
        let mut hasty = 0;
        for _ in 0..runs()? {
            hasty += usize::from(plane.subcommand(&["plan", "-A", "--settle-time=0"]).await.is_err());
            plane.subcommand(&["plan", "-A"]).await?;
            let explained = plane.subcommand(&["explain", "web", "-n", "shop"]).await?;
            assert!(explained.contains("Up to date"), "{explained}");
        }
        println!("{hasty} of {} single looks found a difference", runs()?);
        assert!(hasty > 0, "no look found upstream behind");

        // Upstream leaves the slices of a Service that turns into an ExternalName.
        shop.create_service(&service("old").selecting("web")).await?;
        shop.wait_for_slices("old", |slices| !slices.is_empty()).await?;
        shop.patch_service("old", json!({"spec": {"type": "ExternalName", "externalName": "old.invalid"}}))
            .await?;
        let found = plane.subcommand(&["plan", "-A"]).await.unwrap_err().to_string();
        assert!(found.contains("shop/old") && found.contains("1 to delete, in 1 of"), "{found}");
        Ok(())
    };
    tokio::select! {
        ended = churn => ended,
        ended = looks => ended,
    }
}
