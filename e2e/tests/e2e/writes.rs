//! How many writes a change costs, and when they are made.

use std::time::{Duration, Instant};

use anyhow::Result;
use e2e::{
    Barrier, ControlPlane, Controller, Implementation, Namespace, PATIENCE, Signal, Verb, exact, node, pod,
    service,
};
use kube::ResourceExt;
use serde_json::json;

#[tokio::test]
async fn readiness_change_costs_one_write_and_a_restart_none() -> Result<()> {
    let plane = ControlPlane::start().await?;
    plane.nodes().create(&node("node-0")).await?;
    let shop = plane.namespace("shop").await?;
    shop.create_pods((0..250).map(|index| pod("web", index))).await?;
    shop.create_service(&service("web")).await?;

    let controller = Controller::ours(&plane).start().await?;
    shop.wait_until_exact().await?;
    assert_eq!(plane.slice_write_requests().await?, 21);
    let barrier = Barrier::new(&plane, "barrier").await?;
    let watcher = shop.watch_slices().await?;

    let before = plane.slice_write_requests().await?;
    shop.set_ready("web-7", false).await?;
    shop.wait_until_exact().await?;
    barrier.pass().await?;
    assert_eq!(plane.slice_write_requests().await? - before, 1 + Barrier::WRITES);
    let write = watcher.wait_for(|write| write.verb == Verb::Update).await?;
    let mut records = controller.records("updated slice");
    records.retain(|record| record["service"] == "shop/web");
    assert_eq!(records.len(), 1, "{records:?}");
    assert!(records[0]["slice"] == write.slice.name_any() && records[0]["reason"].is_string(), "{records:?}");
    assert!(controller.log().lines().count() < 50, "it logs a line for each Pod");

    controller.stop(Signal::TERM).await?;
    let before = plane.slice_write_requests().await?;
    let _controller = Controller::ours(&plane).start().await?;
    barrier.pass().await?;
    assert_eq!(plane.slice_write_requests().await? - before, Barrier::WRITES);
    assert_eq!(watcher.caught_up().await?.len(), 1);
    Ok(())
}

#[tokio::test]
async fn batch_period_delays_pod_changes_as_upstream_does() -> Result<()> {
    let plane = ControlPlane::start().await?;
    plane.nodes().create(&node("node-0")).await?;
    for implementation in [Implementation::Upstream, Implementation::Ours] {
        let start = |period| {
            Controller::builder(&plane, implementation)
                .args(["--endpointslice-updates-batch-period", period])
                .start()
        };
        let shop = plane.namespace(&format!("{implementation:?}").to_lowercase()).await?;
        shop.create_pods((0..3).map(|index| pod("web", index))).await?;
        shop.create_service(&service("web")).await?;

        let controller = start("1h").await?;
        pod_changes_wait_but_service_changes_do_not(&shop).await?;
        drop(controller);
        let _controller = start("1s").await?;
        unbroken_change_is_written_once_a_period(&shop, Duration::from_secs(1)).await?;
    }
    Ok(())
}

async fn pod_changes_wait_but_service_changes_do_not(shop: &Namespace) -> Result<()> {
    shop.wait_until_exact().await?;
    let watcher = shop.watch_slices().await?;
    shop.set_ready("web-0", false).await?;
    shop.delete_pod("web-1").await?;
    // A new Service's first slice shows when the controller has seen those changes.
    for attempt in 0.. {
        let witness = format!("witness-{attempt}");
        shop.create_service(&service(&witness).selecting("web")).await?;
        let write = watcher.wait_for(|write| write.service() == witness).await?;
        shop.delete_service(&witness).await?;
        if exact::find([&write.slice], "web-1").is_none() {
            break;
        }
    }
    assert!(watcher.caught_up().await?.iter().all(|write| write.service() != "web"));

    shop.patch_service("web", json!({"metadata": {"labels": {"team": "shop"}}})).await?;
    shop.wait_until_exact().await?;
    let writes = watcher.caught_up().await?;
    assert_eq!(
        writes.iter().filter(|write| write.service() == "web").count(),
        1,
        "the Pod changes ride along"
    );
    Ok(())
}

async fn unbroken_change_is_written_once_a_period(shop: &Namespace, period: Duration) -> Result<()> {
    let watcher = shop.watch_slices().await?;
    let started = Instant::now();
    let mut pace = tokio::time::interval(period / 20);
    // If later changes extended the window, this would never end.
    for index in 100.. {
        let ip = e2e::pod_ip(index).to_string();
        shop.patch_pod_status("web-2", json!({"podIP": ip, "podIPs": [{"ip": ip}]})).await?;
        if watcher.writes().len() >= 4 {
            break;
        }
        assert!(started.elapsed() < PATIENCE, "the changes are not written");
        pace.tick().await;
    }
    shop.wait_until_exact().await?;
    // A window that opened while the controller started may close early, so the count starts from zero.
    for (windows, write) in (0..).zip(watcher.caught_up().await?) {
        let after = write.seen - started;
        println!("{}: write {windows} came after {after:?}", shop.name());
        assert!(after >= period * windows);
    }
    Ok(())
}
