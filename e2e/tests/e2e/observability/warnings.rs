//! Warnings about a cluster that the controller should not be left alone with.

use anyhow::{Result, ensure};
use e2e::{ControlPlane, Controller, FaultProxy, Treatment, exact, node, pod, service};
use kube::ResourceExt;
use serde_json::json;

#[tokio::test]
async fn other_writer_is_reported_with_the_cure() -> Result<()> {
    const WARNING: &str = "another writer keeps changing our slices";
    let plane = ControlPlane::start().await?;
    let controller = Controller::ours(&plane).start().await?;
    plane.nodes().create(&node("node-0")).await?;
    let shop = plane.namespace("shop").await?;
    shop.create_pod(&pod("web", 0)).await?;
    shop.create_service(&service("web")).await?;
    for ready in [false, true].repeat(3) {
        shop.set_ready("web-0", ready).await?;
        shop.wait_until_exact().await?;
    }
    let slice = shop.slices("web").await?[0].name_any();

    for _ in 0..5 {
        assert_eq!(controller.lines_with(WARNING), [""; 0], "neither its own writes nor a few edits count");
        shop.patch_slice(&slice, json!({"endpoints": []})).await?;
        shop.wait_until_exact().await?;
    }
    let warning = controller.wait_for_line(WARNING).await?;
    assert!(warning.contains("--controllers") && warning.contains("-endpointslice"), "{warning}");
    assert_eq!(
        controller.metrics().await?.get("endpoint_slice_controller_foreign_edits_total", &[]),
        Some(5.0)
    );
    Ok(())
}

#[tokio::test]
async fn newer_server_and_its_unknown_traffic_distribution_are_reported() -> Result<()> {
    let plane =
        ControlPlane::builder().api_server_arg("--storage-media-type=application/json").start().await?;
    let proxy = FaultProxy::start(&plane).await?;
    proxy.treat(|call| match call.uri.path().trim_end_matches('/') {
        "/version" => Treatment::Reply(r#"{"major": "1", "minor": "99", "gitVersion": "v1.99.0"}"#),
        _ => Treatment::Forward,
    });
    let controller = Controller::ours(&plane).kubeconfig(proxy.kubeconfig()).start().await?;
    let warning = controller.wait_for_line("1.99").await?;
    assert!(warning.contains("WARN"), "{warning}");

    plane.nodes().create(&node("node-0").zone("a")).await?;
    let shop = plane.namespace("shop").await?;
    shop.create_pod(&pod("web", 0)).await?;
    let web =
        shop.create_service(&service("web").spec(json!({"trafficDistribution": "PreferClose"}))).await?;
    shop.wait_until_exact().await?;

    // Validation refuses the value, but the server hands out whatever a newer one has stored.
    let mut stored = json!(web);
    stored["spec"]["trafficDistribution"] = "PreferSameRack".into();
    stored["metadata"]["resourceVersion"].take();
    let mut put = plane.sandbox().command(plane.assets().program("etcdctl")?);
    put.args([
        "--endpoints",
        &plane.etcd_url(),
        "put",
        "/registry/services/specs/shop/web",
        &stored.to_string(),
    ]);
    let put = plane.sandbox().spawn(&mut put)?;
    ensure!(put.wait().await?.success(), "{}", put.log());

    let event = shop.wait_for_event("web", "UnknownTrafficDistribution").await?;
    assert_eq!(event.type_.as_deref(), Some("Warning"));
    assert!(event.message.as_ref().is_some_and(|text| text.contains("PreferSameRack")), "{event:?}");
    shop.wait_for_slices("web", |slices| exact::find(slices, "web-0").is_some_and(|it| it.hints.is_none()))
        .await?;
    Ok(())
}
