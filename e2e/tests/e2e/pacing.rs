//! Changes that move no traffic share the writes of those that do.

use anyhow::Result;
use e2e::{Barrier, ControlPlane, Controller, exact, node, pod, service};
use serde_json::json;

const DELAYS: &str = "endpoint_slice_controller_change_delay_seconds_count";

#[tokio::test]
async fn an_unready_pod_waits_for_the_next_write_unless_something_waits_for_it() -> Result<()> {
    let plane = ControlPlane::start().await?;
    plane.nodes().create(&node("node-0")).await?;
    let shop = plane.namespace("shop").await?;
    shop.create_pods((0..4).map(|index| pod("web", index))).await?;
    let controller = Controller::ours(&plane).args(["--passive-change-delay=20s"]).start().await?;
    let barrier = Barrier::new(&plane, "barrier").await?;
    shop.create_service(&service("web")).await?;
    shop.wait_until_exact().await?;
    let watcher = shop.watch_slices().await?;
    // The barrier's change comes later, so what is not written by then has been held back.
    let writes = async || {
        barrier.pass().await?;
        anyhow::Ok(watcher.caught_up().await?.len())
    };

    shop.create_pod(&pod("web", 4).ready(false)).await?;
    assert_eq!(writes().await?, 0);
    shop.terminate_pod("web-0").await?;
    let write = watcher.wait_for(|_| true).await?;
    assert!(exact::find([&write.slice], "web-4").is_some());
    shop.set_ready("web-0", false).await?;
    assert_eq!(writes().await?, 1);

    let gates = json!({"readinessGates": [{"conditionType": "example.com/registered"}]});
    shop.create_pod(&pod("web", 5).ready(false).spec(gates)).await?;
    shop.wait_until_exact().await?;

    let metrics = controller.metrics().await?;
    let slowest = [("effect", "passive"), ("le", "10")];
    let quick = metrics.sum("endpoint_slice_controller_change_delay_seconds_bucket", &slowest);
    assert_eq!(quick, metrics.sum(DELAYS, &[("effect", "passive")]), "the gated Pod was held back");
    assert!(quick >= 2.0 && metrics.sum(DELAYS, &[("effect", "withdraws")]) >= 1.0, "{}", metrics.text);
    // Three slices of this Service, each with 1 KB of metadata.
    assert!(metrics.sum("endpoint_slice_controller_written_bytes_total", &[]) > 3000.0);
    Ok(())
}
