//! The controller, the API server or etcd dies.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Result, ensure};
use e2e::{ControlPlane, FaultProxy, Signal, Treatment, pod, service};
use http::StatusCode;
use serde_json::json;

use super::scene::Scene;

#[tokio::test]
async fn controller_killed_amid_scaling_is_made_good_by_the_next() -> Result<()> {
    let scene = Scene::new().await?;
    let watcher = scene.shop.watch_slices().await?;
    for round in 1..=4 {
        // Slow enough that the kill finds work left over.
        let slow = ["--leader-elect=false", "--kube-api-qps=5", "--kube-api-burst=1"];
        let controller = scene.controller().args(slow).start().await?;
        let started = Instant::now();
        let scale = async {
            scene.shop.create_pods((0..15).map(|index| pod("web", round * 100 + index))).await?;
            for index in (0..10).filter(|_| round > 1) {
                scene.shop.delete_pod(&format!("web-{}", (round - 1) * 100 + index)).await?;
            }
            Ok(())
        };
        let kill = async {
            watcher.wait_for(|write| write.seen > started).await?;
            controller.stop(Signal::KILL).await
        };
        tokio::try_join!(scale, kill)?;
    }

    let _leader = scene.lead(scene.controller()).await?;
    scene.expect_recovery().await
}

#[tokio::test]
async fn api_server_restart_is_ridden_out() -> Result<()> {
    let mut scene = Scene::new().await?;
    let _leader = scene.lead(scene.controller()).await?;

    scene.plane.start_api_server().await?;
    let returned = Instant::now();
    scene.churn().await?;
    scene.wait_until_exact().await?;
    println!("exact {:.2?} after the API server's return", returned.elapsed());
    scene.expect_recovery().await
}

#[tokio::test]
async fn expired_version_brings_a_relist_that_finds_the_missed_deletions() -> Result<()> {
    let mut scene = Scene::new().await?;
    scene.shop.create_service(&service("doomed").selecting("web")).await?;
    scene.shop.create_service(&service("idle")).await?;
    let (leader, proxy) = scene.lead_through_proxy().await?;
    let relists = async || {
        anyhow::Ok(
            leader.metrics().await?.sum("endpoint_slice_controller_relists_total", &[("resource", "pods")]),
        )
    };
    let relists_before = relists().await?;

    proxy.treat(|_| Treatment::Refuse(StatusCode::BAD_GATEWAY));
    proxy.close_connections();
    scene.churn().await?;
    scene.shop.delete_service("doomed").await?;
    delete_slices(&scene, "idle").await?;
    // A new server has no history, so it answers 410 to the versions that the controller holds.
    scene.plane.start_api_server().await?;
    proxy.heal();

    scene.wait_until_exact().await?;
    assert!(relists().await? > relists_before);

    // The kinds come back in any order, so until the barrier the controller may still write for the deleted Service.
    scene.barrier().await?;
    // The garbage collector's part. If the Service were still served, the Pod change would bring its slices back.
    delete_slices(&scene, "doomed").await?;
    scene.shop.create_pod(&pod("web", 100)).await?;
    scene.expect_recovery().await
}

async fn delete_slices(scene: &Scene, service: &str) -> Result<()> {
    for slice in scene.shop.slices(service).await? {
        scene.shop.delete_slice(&slice.metadata.name.unwrap_or_default()).await?;
    }
    Ok(())
}

#[tokio::test]
async fn etcd_restored_from_an_older_snapshot_is_noticed() -> Result<()> {
    let mut scene = Scene::new().await?;
    let _leader = scene.lead(scene.controller()).await?;
    let snapshot = take_snapshot(&scene.plane).await?;

    // A future that will never have happened, long enough that the restored revisions stay below it.
    for step in 0..150 {
        scene
            .shop
            .patch_pod("web-0", json!({"metadata": {"annotations": {"step": step.to_string()}}}))
            .await?;
    }
    scene.shop.create_service(&service("ghost").selecting("web")).await?;
    scene.churn().await?;
    scene.expect_recovery().await?;
    let lost_revision = scene.revision().await?;

    restore(&mut scene.plane, &snapshot).await?;

    scene.shop.set_ready("web-5", false).await?;
    scene.shop.delete_pod("web-7").await?;
    scene.expect_recovery().await?;
    assert!(
        scene.revision().await? < lost_revision,
        "the controller only waited for the revisions to catch up"
    );
    Ok(())
}

#[tokio::test]
async fn a_restore_that_has_caught_up_with_the_old_revision_is_noticed() -> Result<()> {
    let mut scene = Scene::new().await?;
    let (_leader, proxy) = scene.lead_through_proxy().await?;
    let snapshot = take_snapshot(&scene.plane).await?;
    // Each kind gets a version above the snapshot's, so that no watch finds its own expired.
    for step in 0..10 {
        touch_every_kind(&scene, step).await?;
    }
    scene.barrier().await?;
    let lost_revision = scene.revision().await?;

    proxy.treat(|_| Treatment::Refuse(StatusCode::BAD_GATEWAY));
    proxy.close_connections();
    restore(&mut scene.plane, &snapshot).await?;
    scene.shop.set_ready("web-5", false).await?;
    while scene.revision().await? <= lost_revision {
        touch_every_kind(&scene, scene.revision().await?).await?;
    }
    proxy.heal();
    scene.expect_recovery().await
}

async fn touch_every_kind(scene: &Scene, step: u64) -> Result<()> {
    let note = json!({"metadata": {"annotations": {"step": step.to_string()}}});
    scene.shop.patch_pod("web-0", note.clone()).await?;
    scene.shop.patch_service("web", note.clone()).await?;
    scene.shop.nodes().patch("node-0", note).await.map(drop)
}

#[tokio::test]
async fn audits_leave_a_right_cache_alone_and_mend_one_whose_watch_says_nothing() -> Result<()> {
    let scene = Scene::new().await?;
    let proxy = FaultProxy::start(&scene.plane).await?;
    let often = || scene.controller().args(["--leader-elect=false", "--cache-audit-period=1s", "--v=1"]);
    let healthy = often().start().await?;
    scene.churn().await?;
    let has_audited = || async {
        ensure!(healthy.lines_with("Agrees").len() >= 8);
        Ok(())
    };
    healthy.wait_until("audit each kind twice", has_audited).await?;
    assert_eq!(healthy.metrics().await?.sum("endpoint_slice_controller_relists_total", &[]), 0.0);
    drop(healthy);

    proxy.treat(
        |call| if call.is_watch() && call.concerns("pods") { Treatment::Stall } else { Treatment::Forward },
    );
    let deaf = often().kubeconfig(proxy.kubeconfig()).start().await?;
    scene.shop.set_ready("web-5", false).await?;
    scene.expect_recovery().await?;
    let metrics = deaf.metrics().await?;
    let relists = |kind| metrics.sum("endpoint_slice_controller_relists_total", &[("resource", kind)]);
    assert!(relists("pods") > 0.0 && relists("nodes") + relists("services") == 0.0, "{}", metrics.text);
    Ok(())
}

/// The files of a frozen etcd are what a power cut would leave, which it can start from.
async fn take_snapshot(plane: &ControlPlane) -> Result<PathBuf> {
    let (snapshot, mut command) = (plane.sandbox().path().join("snapshot"), plane.sandbox().command("cp"));
    plane.etcd()?.signal(Signal::STOP)?;
    let copy = plane.sandbox().spawn(command.arg("-R").arg(plane.etcd_data_dir()).arg(&snapshot))?;
    ensure!(copy.wait().await?.success(), "{}", copy.log());
    plane.etcd()?.signal(Signal::CONT)?;
    Ok(snapshot)
}

async fn restore(plane: &mut ControlPlane, snapshot: &Path) -> Result<()> {
    plane.stop_api_server();
    plane.stop_etcd();
    std::fs::remove_dir_all(plane.etcd_data_dir())?;
    std::fs::rename(snapshot, plane.etcd_data_dir())?;
    plane.start_etcd().await?;
    plane.start_api_server().await
}
