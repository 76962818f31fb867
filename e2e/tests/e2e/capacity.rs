//! No saving costs a Service capacity: every stored state is judged, under upstream's controller and under ours.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use e2e::{ControlPlane, Controller, Implementation, Namespace, SELECTOR_ANNOTATION, SliceWatcher};
use e2e::{eventually, exact, node, pod, service};
use k8s_openapi::api::core::v1::{ResourceQuota, Service};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use kube::ResourceExt;
use kube::api::PostParams;
use serde_json::{from_value, json};

use crate::run::Run;

/// The fewest Pods that `web` had ready in any stored state.
async fn fewest_ready(watcher: &SliceWatcher) -> Result<usize> {
    watcher.caught_up().await?;
    let mut fewest = usize::MAX;
    watcher.replay(|_, slices| {
        let is_own =
            |slice: &&EndpointSlice| slice.name_any().starts_with("web-") && !exact::is_mirror(slice);
        let endpoints = slices.iter().copied().filter(is_own).flat_map(exact::endpoints);
        let ready: BTreeSet<_> = endpoints.filter(|it| exact::is_ready(it)).map(exact::pod_name).collect();
        fewest = fewest.min(ready.len());
        Ok(())
    })?;
    Ok(fewest)
}

async fn shop_with(plane: &ControlPlane, pods: u32) -> Result<Namespace> {
    plane.nodes().create(&node("node-0")).await?;
    let shop = plane.namespace("shop").await?;
    shop.create_pods((0..pods).map(|index| pod("web", index))).await?;
    shop.create_service(&service("web")).await?;
    Ok(shop)
}

#[tokio::test]
async fn a_rollout_with_a_surge_and_a_switch_of_the_selector_never_show_fewer_ready_pods() -> Result<()> {
    for (implementation, limit) in [
        (Implementation::Upstream, &[][..]),
        (Implementation::Ours, &[]),
        (Implementation::Ours, &["--kube-api-qps=5", "--kube-api-burst=1", "--max-endpoints-per-slice=8"]),
    ] {
        let plane = ControlPlane::start().await?;
        let shop = shop_with(&plane, 20).await?;
        let _controller = Controller::builder(&plane, implementation).args(limit).start().await?;
        shop.wait_until_exact().await?;
        let watcher = shop.watch_slices().await?;
        for wave in (0..20).step_by(5) {
            shop.create_pods((wave..wave + 5).map(|index| pod("web", 20 + index).ready(false))).await?;
            for index in wave..wave + 5 {
                shop.set_ready(&format!("web-{}", 20 + index), true).await?;
                shop.terminate_pod(&format!("web-{index}")).await?;
            }
        }
        shop.create_pods((100..120).map(|index| pod("next", index))).await?;
        shop.wait_until_exact().await?;
        // The Service's watch may be ahead of the Pods'.
        shop.create_service(&service("next")).await?;
        shop.wait_until_exact().await?;
        shop.patch_service("web", json!({"spec": {"selector": {"app": "next"}}})).await?;
        shop.wait_until_exact().await?;
        assert_eq!(fewest_ready(&watcher).await?, 20, "{implementation:?} {limit:?}");
    }
    Ok(())
}

#[tokio::test]
async fn no_version_of_the_endpoints_object_lacks_a_pod_that_took_a_role_first() -> Result<()> {
    let plane = ControlPlane::start().await?;
    let shop = shop_with(&plane, 1).await?;
    let adopted =
        json!({"spec": {"selector": null}, "metadata": {"annotations": {SELECTOR_ANNOTATION: "app=web"}}});
    shop.patch_service("web", adopted).await?;
    shop.create_pod(&pod("standby", 1)).await?;
    let _controller = Controller::ours(&plane).start().await?;
    shop.wait_for_ready_addresses("web", 1).await?;
    let objects = shop.api::<k8s_openapi::api::core::v1::Endpoints>();
    let since = objects.get("web").await?.resource_version().unwrap_or_default();
    let label = |app: &str| json!({"metadata": {"labels": {"app": app}}});
    shop.patch_pod("standby-1", label("web")).await?;
    shop.patch_pod("web-0", label("standby")).await?;
    let mut versions = std::pin::pin!(objects.watch(&kube::api::WatchParams::default(), &since).await?);
    while let Some(kube::api::WatchEvent::Modified(object)) =
        futures::TryStreamExt::try_next(&mut versions).await?
    {
        let text = json!(object.subsets).to_string();
        assert!(text.contains("standby-1"), "{text}");
        if !text.contains("web-0") {
            return Ok(());
        }
    }
    anyhow::bail!("the watch ended first")
}

#[tokio::test]
async fn under_a_quota_of_slices_a_second_service_gets_its_endpoints() -> Result<()> {
    let plane = ControlPlane::start().await?;
    let shop = shop_with(&plane, 60).await?;
    let hard = json!({"count/endpointslices.discovery.k8s.io": "5"});
    let quota: ResourceQuota = from_value(json!({"metadata": {"name": "slices"}, "spec": {"hard": hard}}))?;
    shop.api().create(&PostParams::default(), &quota).await?;
    let _quotas = Controller::only(&plane, "resourcequota").spawn()?;
    eventually("the quota's first count", || async {
        ensure!(shop.api::<ResourceQuota>().get("slices").await?.status.is_some_and(|it| it.used.is_some()));
        Ok(())
    })
    .await?;
    let _controller = Controller::ours(&plane).start().await?;
    shop.wait_until_exact().await?;
    let watcher = shop.watch_slices().await?;
    shop.create_pod(&pod("cart", 100)).await?;
    shop.create_service(&service("cart")).await?;
    shop.wait_for_slices("web", |slices| slices.len() == 1).await?;
    shop.wait_until_exact().await?;
    assert_eq!(fewest_ready(&watcher).await?, 60);
    Ok(())
}

#[tokio::test]
async fn slices_are_packed_before_a_release_or_by_a_flag_and_with_no_controller_there_is_a_warning()
-> Result<()> {
    let plane = ControlPlane::start().await?;
    let shop = shop_with(&plane, 40).await?;
    let run = |args: &[&str]| Run::new(&plane, plane.kubeconfig(), &[args, &["-n", "shop"]].concat());
    let adopted =
        json!({"spec": {"selector": null}, "metadata": {"annotations": {SELECTOR_ANNOTATION: "app=web"}}});
    shop.patch_service("web", adopted.clone()).await?;
    shop.create_service(&service("other").selecting("web").with(adopted)).await?;
    let controller =
        Controller::ours(&plane).args(["--leader-elect", "--services=annotated"]).start().await?;
    shop.wait_until_exact().await?;
    let _upstream = Controller::endpoints_only(&plane).spawn()?;
    let watcher = shop.watch_slices().await?;

    let released = run(&["release", "web"])?;
    assert!(released.status == Some(0) && released.stderr.contains("packed into 1 slice"), "{released:#?}");
    assert_eq!((shop.slices("web").await?.len(), fewest_ready(&watcher).await?), (1, 40));
    assert!(shop.api::<Service>().get("web").await?.annotations().is_empty());

    controller.stop(e2e::Signal::TERM).await?;
    let released = run(&["release", "other"])?;
    assert!(
        released.status == Some(0) && released.stderr.contains("4 slices where 1 would do"),
        "{released:#?}"
    );

    assert_eq!(run(&["plan", "--services=all", "--pack-slices", "--settle-time=0s"])?.status, Some(1));
    let _controller = Controller::ours(&plane).args(["--pack-slices"]).start().await?;
    eventually("one slice", || async {
        ensure!(shop.slices("other").await?.len() == 1);
        Ok(())
    })
    .await?;
    assert_eq!(run(&["plan", "--services=all", "--pack-slices", "--settle-time=0s"])?.status, Some(0));
    Ok(())
}
