//! The harness itself.

use anyhow::Result;
use e2e::{ControlPlane, Controller, Signal, Verb, node, pod, service};

#[tokio::test]
async fn watcher_and_check_follow_the_cluster_through_a_restart() -> Result<()> {
    let mut plane = ControlPlane::start().await?;
    plane.nodes().create(&node("node-0").zone("a")).await?;
    let shop = plane.namespace("shop").await?;
    let watcher = shop.watch_slices().await?;
    shop.create_pods((0..3).map(|index| pod("web", index))).await?;
    shop.create_service(&service("web")).await?;
    assert!(shop.check_exact(100).await.is_err(), "there are no slices yet");

    let upstream = Controller::upstream(&plane).with_metrics().unlimited().start().await?;
    shop.wait_until_exact().await?;
    assert!(shop.check_exact(2).await.is_err(), "the slice holds three endpoints");
    assert_eq!(plane.slice_write_requests().await?, 1);
    assert_eq!(upstream.metrics().await?.get("endpoint_slice_controller_endpoints_desired", &[]), Some(3.0));
    upstream.stop(Signal::KILL).await?;

    plane.stop_api_server();
    plane.start_etcd().await?;
    plane.start_api_server().await?;
    shop.check_exact(100).await?;
    shop.set_ready("web-1", false).await?;
    assert!(shop.check_exact(100).await.is_err(), "web-1 is still published as ready");
    plane.kubectl(&["delete", "endpointslices", "--all", "--namespace=shop"]).await?;
    let verbs: Vec<_> = watcher.caught_up().await?.iter().map(|write| write.verb).collect();
    assert_eq!(verbs, [Verb::Create, Verb::Delete]);
    Ok(())
}
