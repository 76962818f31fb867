//! Services that have lost their annotation or their controller, and those that lose a bound or a drain.

use anyhow::Result;
use e2e::{BOUND_ANNOTATION, Signal, exact, node, pod, service};
use serde_json::json;

use super::{Cluster, OURS};

#[tokio::test]
async fn a_service_that_lost_its_annotation_is_named_and_loses_its_dead_pods_across_a_restart() -> Result<()>
{
    let cluster = Cluster::new().await?;
    let shop = &cluster.shop;
    cluster.take_over().await?;
    let unserved = cluster.run(&["explain", "web", "--exit-code", "--settle-time=0"])?;
    unserved.assert_line(&["Problem", "No controller that would serve it"]);
    assert_eq!(unserved.status, Some(1));

    let start = || cluster.ours().args(["--delete-orphaned-slices=false"]).start();
    let controller = start().await?;
    shop.wait_for_endpoints("web", OURS).await?;
    cluster.select(None, None).await?;
    let event = shop.wait_for_event("web", "SelectorRemoved").await?;
    assert!(event.message.is_some_and(|text| text.contains("Put a selector back")));
    shop.create_pod(&pod("web", 20)).await?;
    shop.delete_pod("web-0").await?;
    shop.wait_for_traffic("web", "web-0", false).await?;
    controller.stop(Signal::TERM).await?;

    // This one was never ours.
    shop.create_service(&service("pinned").selecting("web")).await?;
    shop.wait_for_traffic("pinned", "web-1", true).await?;
    shop.patch_service("pinned", json!({"spec": {"selector": null}})).await?;
    shop.set_ready("web-1", false).await?;
    let controller = start().await?;
    shop.wait_for_traffic("web", "web-1", false).await?;
    shop.wait_for_ready_addresses("web", 6).await?;
    assert!(exact::find(&shop.slices("web").await?, "web-20").is_none());
    assert_eq!(controller.metrics().await?.sum("endpoint_slice_controller_lost_selectors", &[]), 1.0);
    assert_eq!(controller.lines_with("shop/pinned"), [""; 0]);

    let adopted = cluster.run(&["adopted"])?;
    adopted.assert_line(&["shop/web", "Put a selector back"]);
    assert_eq!(adopted.stdout.lines().count(), 1);
    let plan = cluster.run(&["plan", "web"])?;
    assert!(plan.status == Some(2) && plan.stderr.contains("shop/web: it has lost"), "{plan:#?}");
    cluster.run(&["explain", "web"])?.assert_line(&["Put a selector back"]);
    Ok(())
}

#[tokio::test]
async fn release_says_what_becomes_of_a_bound_and_a_drain_and_succeeds() -> Result<()> {
    let cluster = Cluster::new().await?;
    let (plane, shop) = (&cluster.plane, &cluster.shop);
    plane.nodes().patch("node-0", json!({"metadata": {"labels": {e2e::ZONE_LABEL: "a"}}})).await?;
    for (zone, first) in [("b", 10), ("c", 20)] {
        plane.nodes().create(&node(zone).zone(zone)).await?;
        shop.create_pods((first..first + 8).map(|index| pod("web", index).on(zone))).await?;
    }
    shop.create_pods((30..33).map(|index| pod("gateway", index)).chain([pod("gateway", 33).on("b")])).await?;
    let annotations = json!({
        BOUND_ANNOTATION: "20%",
        "endpointslice-controller/client-selector": "app=gateway",
        "service.kubernetes.io/topology-mode": "Auto",
    });
    shop.patch_service("web", json!({"metadata": {"annotations": annotations}})).await?;
    let _controller = cluster.ours().start().await?;
    cluster.take_over().await?;
    plane.drain_zone("c").await?;
    shop.wait_for_traffic("web", "web-20", false).await?;

    let released = cluster.run(&["release", "web"])?;
    assert!(
        released.stderr.contains("hottest Pod to +125%") && released.stderr.contains("no longer covers it"),
        "{released:#?}"
    );
    assert_eq!(released.status, Some(0), "{released:#?}");
    Ok(())
}
