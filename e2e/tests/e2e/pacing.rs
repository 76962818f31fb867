//! What saves bytes: changes that share a write, and small slices.

use anyhow::Result;
use e2e::{Barrier, ControlPlane, Controller, exact, node, pod, service};

const DELAYS: &str = "endpoint_slice_controller_change_delay_seconds_count";

#[tokio::test]
async fn an_unready_pod_waits_for_the_next_write_and_the_end_of_draining_does_not() -> Result<()> {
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
    shop.wait_until_exact().await?;
    assert_eq!(writes().await?, 2);

    let metrics = controller.metrics().await?;
    let quick = [("effect", "withdraws"), ("le", "10")];
    let quick = metrics.sum("endpoint_slice_controller_change_delay_seconds_bucket", &quick);
    assert_eq!(quick, metrics.sum(DELAYS, &[("effect", "withdraws")]), "a withdrawal was held back");
    assert!(quick >= 2.0 && metrics.sum(DELAYS, &[("effect", "passive")]) >= 1.0, "{}", metrics.text);
    // Three slices of this Service, each with 1 KB of metadata.
    assert!(metrics.sum("endpoint_slice_controller_written_bytes_total", &[]) > 3000.0);
    Ok(())
}

#[tokio::test]
async fn slices_are_small_unless_a_flag_says_otherwise() -> Result<()> {
    let plane = ControlPlane::start().await?;
    plane.nodes().create(&node("node-0")).await?;
    let shop = plane.namespace("shop").await?;
    shop.create_pods((0..45).map(|index| pod("web", index))).await?;
    for (name, flag, expected) in [
        ("default", None, &[9, 12, 12, 12][..]),
        ("off", Some("--small-slices=false"), &[45]),
        ("counted", Some("--kube-api-qps=20"), &[45]),
        ("generous", Some("--kube-api-qps=50"), &[5, 40]),
    ] {
        let _controller = Controller::ours(&plane).args(flag).start().await?;
        shop.create_service(&service(name).selecting("web")).await?;
        shop.wait_until_exact().await?;
        let mut sizes: Vec<usize> =
            shop.slices(name).await?.iter().map(|it| exact::endpoints(it).len()).collect();
        sizes.sort();
        assert_eq!(sizes, expected, "{name}");
    }
    assert_eq!(shop.slices("default").await?.len(), 4, "a later controller repacked it");
    Ok(())
}
