//! What the annotation may say, and whose Endpoints objects are left alone.

use anyhow::Result;
use e2e::{SELECTOR_ANNOTATION, pod, service};
use k8s_openapi::api::core::v1::Endpoints;
use kube::api::{Patch, PatchParams, PostParams};
use serde_json::{Value, from_value, json};

use super::{Cluster, OURS, UPSTREAMS, own_writes};

#[tokio::test]
async fn set_based_faulty_and_overruled_selectors_do_what_the_manual_says() -> Result<()> {
    let cluster = Cluster::new().await?;
    let (shop, controller) = (&cluster.shop, cluster.ours().start().await?);
    shop.create_pods([pod("next", 20).label("track", "canary"), pod("next", 21).label("track", "beta")])
        .await?;
    cluster.select(None, Some("app in (web, next),\n track notin (beta), !quarantined\n")).await?;
    shop.wait_for_traffic("web", "next-20", true).await?;
    shop.patch_pod("web-1", json!({"metadata": {"labels": {"quarantined": ""}}})).await?;
    shop.wait_for_traffic("web", "web-1", false).await?;
    shop.wait_for_traffic("web", "next-21", false).await?;
    let explained = cluster.run(&["explain", "web"])?;
    explained.assert_line(&["track=beta fails the requirement track!=beta", "next-21"]);
    explained.assert_line(&["fails the requirement !quarantined", "web-1"]);
    assert_eq!(cluster.run(&["plan", "web"])?.status, Some(0));

    let watcher = shop.watch_slices().await?;
    cluster.select(None, Some("app in web")).await?;
    let event = shop.wait_for_event("web", "InvalidSelector").await?;
    assert!(event.message.as_ref().is_some_and(|text| text.contains("at character 8")), "{event:?}");
    cluster.run(&["explain", "web"])?.assert_line(&["is no selector", "at character 8"]);
    assert_eq!(cluster.run(&["plan", "web"])?.status, Some(2));
    let misspelt = service("typo").spec(json!({"selector": null}));
    shop.create_service(&misspelt.annotation("endpointslice-controller.io/selector", "app=web")).await?;
    shop.wait_for_event("typo", "InvalidSelector").await?;
    assert_eq!(controller.metrics().await?.sum("endpoint_slice_controller_invalid_selectors", &[]), 2.0);
    cluster.run(&["adopted"])?.assert_line(&["shop/typo", "misspelt"]);
    assert_eq!(own_writes(&watcher).await?.len(), 0);

    cluster.select(Some("web"), Some("app=next")).await?;
    shop.wait_for_event("web", "SelectorAnnotationIgnored").await?;
    shop.wait_until_exact().await?;

    let subsets = json!([{"addresses": [{"ip": "192.0.2.1"}], "ports": [{"name": "http", "port": 80}]}]);
    let create = async |name: &str, manager: &str, labels: Value| {
        let endpoints: Endpoints =
            from_value(json!({"metadata": {"name": name, "labels": labels}, "subsets": subsets}))?;
        let parameters = PostParams { field_manager: Some(manager.into()), dry_run: false };
        let created = shop.api().create(&parameters, &endpoints).await?;
        let selectorless = service(name).spec(json!({"selector": null}));
        shop.create_service(&selectorless.annotation(SELECTOR_ANNOTATION, "app=web")).await?;
        anyhow::Ok(created)
    };
    let managed_by = |value: &str| json!({"endpoints.kubernetes.io/managed-by": value});
    // As Kubernetes wrote them before 1.33, and as k3s does.
    for (name, manager, labels) in [
        ("unlabelled", "kube-controller-manager", json!({})),
        ("renamed", "k3s", managed_by("endpoint-controller")),
    ] {
        create(name, manager, labels).await?;
        shop.wait_for_endpoints(name, OURS).await?;
    }
    // And then for a Service with no Pods and no labels.
    shop.api()
        .create(&PostParams::default(), &from_value::<Endpoints>(json!({"metadata": {"name": "bare"}}))?)
        .await?;
    shop.create_service(
        &service("bare").spec(json!({"selector": null})).annotation(SELECTOR_ANNOTATION, "app=web"),
    )
    .await?;
    shop.wait_for_endpoints("bare", OURS).await?;
    for (name, manager, labels) in [
        ("manual", "kubectl-create", json!({})),
        ("copy", "kubectl-create", managed_by("endpoint-controller")),
        ("scripted", "OpenAPI-Generator", managed_by("endpoint-controller")),
        ("copy-of-ours", "kubectl-client-side-apply", managed_by("endpointslice-controller")),
    ] {
        let created = create(name, manager, labels).await?;
        shop.wait_for_event(name, "LeftoverEndpoints").await?;
        assert_eq!(shop.api::<Endpoints>().get(name).await?, created);
    }

    // Upstream's label stays on an object that someone has since edited.
    shop.wait_for_endpoints("web", UPSTREAMS).await?;
    cluster.select(None, Some("(")).await?;
    shop.wait_for_slices("web", |slices| slices.iter().any(e2e::exact::is_mirror)).await?;
    let edit = Patch::Merge(json!({"subsets": subsets}));
    let edited = shop.api::<Endpoints>().patch("web", &PatchParams::default(), &edit).await?;
    cluster.take_over().await?;
    shop.wait_for_event("web", "LeftoverEndpoints").await?;
    assert_eq!(shop.api::<Endpoints>().get("web").await?, edited);
    let check = cluster.run(&["adopt", "web", "--force", "--dry-run"])?;
    assert!(check.status == Some(2) && check.stderr.contains("Delete it first"), "{check:#?}");
    Ok(())
}
