//! Bounded hints and drains, as they are stored. `tests/kube_proxy` has what a proxy makes of them.

use anyhow::{Result, ensure};
use e2e::{
    BOUND_ANNOTATION, ControlPlane, Controller, Namespace, SELECTOR_ANNOTATION, Signal, eventually, exact,
    node, pod, service,
};
use serde_json::{Value, json};

/// One Node in each of the zones `a`, `b` and `c`, with so many Pods of `web`.
pub async fn spread(plane: &ControlPlane, counts: [usize; 3]) -> Result<Namespace> {
    let shop = plane.namespace("shop").await?;
    let mut nodes = Vec::new();
    for (zone, count) in ["a", "b", "c"].into_iter().zip(counts) {
        plane.nodes().create(&node(zone).zone(zone)).await?;
        nodes.extend(vec![zone; count]);
    }
    shop.create_pods((0..).zip(nodes).map(|(index, node)| pod("web", index).on(node))).await?;
    Ok(shop)
}

/// Waits until the stored hints are as good as new ones, by the word of `zones`.
pub async fn wait_for_best_hints(plane: &ControlPlane, client_pods: u64) -> Result<()> {
    eventually("the best hints", || async {
        let document: Value =
            serde_json::from_str(&plane.subcommand(&["zones", "-n=shop", "-ojson"]).await?)?;
        let web = &document["services"][0];
        let figure = |outcome: &str, name: &str| web[outcome][name].as_f64().unwrap_or(f64::NAN);
        let is_best = figure("now", "crossing") <= figure("bounded", "crossing") + 0.02;
        ensure!(is_best && figure("now", "overload") <= 0.2 && web["clientPods"] == client_pods, "{web:#}");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn hints_follow_the_clients_and_a_restart_rewrites_nothing() -> Result<()> {
    let plane = ControlPlane::start().await?;
    let shop = spread(&plane, [4, 25, 21]).await?;
    let controller = Controller::ours(&plane).args(["--client-namespaces=edge"]).start().await?;
    shop.create_service(&service("web").annotation(BOUND_ANNOTATION, "2%")).await?;
    let event = shop.wait_for_event("web", "InvalidZoneSettings").await?;
    assert_eq!(event.type_.as_deref(), Some("Warning"));
    shop.wait_until_exact().await?;

    let annotate =
        |annotations: Value| shop.patch_service("web", json!({"metadata": {"annotations": annotations}}));
    annotate(json!({BOUND_ANNOTATION: "20%"})).await?;
    wait_for_best_hints(&plane, 0).await?;
    annotate(json!({
        "endpointslice-controller/client-selector": "app=gateway",
        "endpointslice-controller/client-namespace": "edge",
    }))
    .await?;
    let edge = plane.namespace("edge").await?;
    edge.create_pods([pod("gateway", 100).on("b"), pod("gateway", 101).on("b"), pod("gateway", 102).on("c")])
        .await?;
    wait_for_best_hints(&plane, 3).await?;
    eventually("nothing to be left to write", || plane.subcommand(&["plan", "-n=shop", "--settle-time=0s"]))
        .await?;

    controller.stop(Signal::TERM).await?;
    let watcher = shop.watch_slices().await?;
    let _controller = Controller::ours(&plane).args(["--client-namespaces=edge"]).start().await?;
    shop.create_service(&service("later")).await?;
    shop.wait_for_slices("later", |slices| !slices.is_empty()).await?;
    assert_eq!(watcher.caught_up().await?.len(), 1);
    Ok(())
}

#[tokio::test]
async fn a_drain_reaches_slices_and_endpoints_objects_but_spares_a_service_that_needs_the_zone() -> Result<()>
{
    let plane = ControlPlane::start().await?;
    let shop = spread(&plane, [2, 2, 2]).await?;
    shop.create_pod(&pod("db", 10).on("a")).await?;
    shop.create_service(&service("db")).await?;
    let web = service("web").spec(json!({"selector": null})).annotation(SELECTOR_ANNOTATION, "app=web");
    shop.create_service(&web).await?;
    let controller = Controller::ours(&plane).start().await?;
    shop.wait_for_ready_addresses("web", 6).await?;

    plane.drain_zone("a").await?;
    let subsets = shop.wait_for_ready_addresses("web", 4).await?.subsets.unwrap_or_default();
    assert_eq!(subsets[0].not_ready_addresses.as_ref().map(Vec::len), Some(2));
    shop.wait_for_event("db", "DrainRefused").await?;
    shop.wait_for_traffic("db", "db-10", true).await?;

    plane.nodes().create(&node("late").zone("a")).await?;
    shop.create_pod(&pod("web", 6).on("late")).await?;
    let slices = shop.wait_for_slices("web", |slices| exact::find(slices, "web-6").is_some()).await?;
    assert_eq!(
        json!(exact::find(&slices, "web-6").map(|endpoint| &endpoint.conditions)),
        json!({"ready": false, "serving": true, "terminating": true})
    );
    let metrics = controller.metrics().await?;
    let gauge = |name: &str| metrics.sum(&format!("endpoint_slice_controller_{name}"), &[]);
    assert_eq!([gauge("drained_nodes"), gauge("refused_drains")], [2.0, 1.0]);

    plane.nodes().patch("a", json!({"spec": {"taints": null}})).await?;
    shop.wait_for_ready_addresses("web", 7).await?;
    shop.wait_until_exact().await
}
