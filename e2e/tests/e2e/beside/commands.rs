//! `adopt` and `release`, and the same edits from Git, with the identity and arguments of `config/beside`.

use anyhow::{Context, Result, ensure};
use e2e::manifests::{self, Workload};
use e2e::{ControlPlane, Controller, SELECTOR_ANNOTATION, Signal, pod, service};
use k8s_openapi::api::core::v1::Service;
use serde_json::{Value, json};

use super::{Cluster, OURS, UPSTREAMS, own_writes};

async fn deploy(cluster: &Cluster) -> Result<Controller> {
    let plane = &cluster.plane;
    manifests::apply(plane, "beside").await?;
    let workload =
        Workload::of_deployment(plane, "endpointslice-system", "endpointslice-controller-beside").await?;
    let kubeconfig =
        plane.write_kubeconfig("pod", &plane.url(), json!({"token": workload.token(plane).await?}))?;
    let builder =
        Controller::ours(plane).kubeconfig(kubeconfig).args(["--leader-elect"]).args(workload.args());
    let controller = builder.args(["--metrics-bind-address=127.0.0.1:0"]).start().await?;
    workload.wait_for_probes(&controller).await?;
    controller.wait_for_line("became the leader").await?;
    Ok(controller)
}

#[track_caller]
fn expect_refusal(cluster: &Cluster, args: &[&str], cause: &str) -> Result<()> {
    let run = cluster.run(args)?;
    assert!(run.status == Some(2) && run.stderr.contains(cause), "{run:#?}");
    Ok(())
}

#[tokio::test]
async fn adopt_and_release_rewrite_no_slice_and_refuse_what_would_lose_traffic() -> Result<()> {
    let cluster = Cluster::new().await?;
    let (shop, services) = (&cluster.shop, cluster.shop.api::<Service>());
    let (original, mut watcher) = (services.get("web").await?, shop.watch_slices().await?);
    expect_refusal(&cluster, &["adopt", "web"], "no controller is running")?;
    let controller = deploy(&cluster).await?;
    expect_refusal(&cluster, &["adopt", "absent"], "there is no Service")?;
    cluster.run(&["adopt", "web", "--dry-run"])?.assert_line(&["would move", "app=web"]);
    cluster.run(&["--dry-run", "adopt", "web"])?.assert_line(&["would move"]);
    assert_eq!(services.get("web").await?, original);

    let adopted = cluster.run(&["adopt", "svc/web"])?;
    adopted.assert_line(&["1 slice", "none was rewritten"]);
    assert_eq!(adopted.status, Some(0));
    shop.wait_for_endpoints("web", OURS).await?;
    cluster.expect_only_the_write_for("web-1", &mut watcher).await?;
    cluster.run(&["adopt", "web"])?.assert_line(&["needs no change"]);

    cluster.select(None, Some("app=web,!quarantined")).await?;
    expect_refusal(&cluster, &["release", "web"], "\"!quarantined\"")?;
    cluster.take_over().await?;
    cluster.run(&["release", "web"])?.assert_line(&["kube-controller-manager keeps its Endpoints object"]);
    assert_eq!(services.get("web").await?.spec, original.spec);
    cluster.expect_only_the_write_for("web-2", &mut watcher).await?;

    // Helm 4 applies on the server, where a field that we owned would be a conflict.
    let plane = &cluster.plane;
    let apply = async |app: &str| {
        let file = plane.sandbox().write("chart.json", service("chart").selecting(app).json().to_string())?;
        plane.kubectl(&["apply", "--server-side", "-n", "shop", "-f", &file.display().to_string()]).await
    };
    apply("old").await?;
    shop.wait_until_exact().await?;
    for verb in ["adopt", "release"] {
        assert_eq!(cluster.run(&[verb, "chart"])?.status, Some(0));
    }
    apply("new").await?;

    // It wrote for the one Pod while the Service was its own, and for no other Service.
    let annex = cluster.plane.namespace("annex").await?;
    annex.create_pods([pod("cart", 0), pod("cart", 1).on("absent")]).await?;
    annex.create_service(&service("cart")).await?;
    annex.wait_for_endpoints("cart", UPSTREAMS).await?;
    let metrics = controller.metrics().await?;
    assert_eq!(metrics.sum("endpoint_slice_controller_changes", &[]), 1.0);
    assert_eq!(metrics.sum("endpoint_slice_controller_api_requests_total", &[("code", "403")]), 0.0);
    assert_eq!(controller.lines_with("annex"), [""; 0]);

    crate::deploying::expect_priority(&cluster.plane, "-beside").await?;

    // Its Lease stays, and still names it.
    controller.stop(Signal::KILL).await?;
    expect_refusal(&cluster, &["adopt", "web"], "no controller is running")
}

#[tokio::test]
async fn the_manuals_edits_work_under_client_side_and_server_side_apply() -> Result<()> {
    let cluster = Cluster::new().await?;
    let _controller = cluster.ours().start().await?;
    for (name, mode) in [("client", "--server-side=false"), ("server", "--server-side")] {
        let plain = service(name).selecting("web");
        let annotated =
            plain.clone().spec(json!({"selector": null})).annotation(SELECTOR_ANNOTATION, "app=web");
        let mut watcher = None;
        for (manifest, keeper) in [(&plain, UPSTREAMS), (&annotated, OURS), (&plain, UPSTREAMS)] {
            let file = cluster.plane.sandbox().write("service.json", manifest.json().to_string())?;
            cluster.plane.kubectl(&["apply", mode, "-n", "shop", "-f", &file.display().to_string()]).await?;
            cluster.shop.wait_for_endpoints(name, keeper).await?;
            cluster.shop.wait_until_exact().await?;
            if watcher.is_none() {
                watcher = Some(cluster.shop.watch_slices().await?);
            }
        }
        assert_eq!(own_writes(&watcher.unwrap()).await?.len(), 0);
    }
    Ok(())
}

#[tokio::test]
async fn headless_services_change_hands_on_a_cluster_with_one_address_family() -> Result<()> {
    let cluster =
        Cluster::on(ControlPlane::builder().api_server_arg("--service-cluster-ip-range=10.96.0.0/16"))
            .await?;
    let (shop, _controller) = (&cluster.shop, cluster.ours().start().await?);
    for (name, policy) in [("single", "SingleStack"), ("prefer", "PreferDualStack")] {
        shop.create_service(
            &service(name).selecting("web").headless().spec(json!({"ipFamilyPolicy": policy})),
        )
        .await?;
        shop.wait_until_exact().await?;
        let watcher = shop.watch_slices().await?;
        cluster.run(&["adopt", name, "--force"])?.assert_line(&["1 slice", "none was rewritten"]);
        cluster.run(&["release", name])?.assert_line(&["1 slice", "none was rewritten"]);
        assert_eq!(own_writes(&watcher).await?.len(), 0);
    }
    let born =
        service("born").headless().spec(json!({"selector": null})).annotation(SELECTOR_ANNOTATION, "app=web");
    shop.create_service(&born).await?;
    shop.wait_until_exact().await?;
    let released = cluster.run(&["release", "born"])?;
    released.assert_line(&["needs ipFamilyPolicy: SingleStack"]);
    released.assert_line(&["kube-controller-manager keeps its Endpoints object"]);
    Ok(())
}

#[tokio::test]
async fn half_a_selector_is_refused_and_the_emergency_exit_is_not() -> Result<()> {
    let plane = ControlPlane::start().await?;
    manifests::apply(&plane, "beside").await?;
    let shop = plane.namespace("shop").await?;
    let selector =
        "app=shop, example.com/slot == blue,tier!=db,track in (a,b),!old,owner ,shard>1,zone notin (x,y)";
    let adopted = service("web").spec(json!({"selector": null})).annotation(SELECTOR_ANNOTATION, selector);
    shop.create_service(&adopted).await?;
    let patch = async |patch: Value, dry_run: &str| {
        plane.kubectl(&["patch", "svc", "web", "-n", "shop", dry_run, "-p", &patch.to_string()]).await
    };
    let half = json!({"spec": {"selector": {"example.com/slot": "green"}}});
    e2e::eventually("the policy to apply", || async {
        let error =
            patch(half.clone(), "--dry-run=server").await.err().context("it is accepted")?.to_string();
        ensure!(error.contains("Without the key app") && error.contains("release web"), "{error}");
        Ok(())
    })
    .await?;
    let whole = json!({"app": "shop", "example.com/slot": "blue", "track": "a", "owner": "x", "shard": "2"});
    for key in ["example.com/slot", "track", "owner", "shard"] {
        let mut part = whole.clone();
        part.as_object_mut().unwrap().remove(key);
        let refusal = patch(json!({"spec": {"selector": part}}), "--dry-run=server").await.unwrap_err();
        assert!(refusal.to_string().contains(&format!("Without the key {key}")), "{refusal}");
    }
    let mut handed_back = half.clone();
    handed_back["metadata"] = json!({"annotations": {SELECTOR_ANNOTATION: null}});
    for allowed in [handed_back, json!({"metadata": {"labels": {"team": "a"}}})] {
        patch(allowed, "--dry-run=server").await?;
    }
    patch(json!({"spec": {"selector": whole}}), "--dry-run=none").await?;
    patch(half, "--dry-run=none").await.map(drop)
}

#[tokio::test]
async fn many_services_change_hands_amid_churn_and_an_undoing_is_no_success() -> Result<()> {
    let cluster = Cluster::new().await?;
    let (shop, controller) = (&cluster.shop, cluster.ours().start().await?);
    for (name, team) in [("cart", "a"), ("search", "a"), ("mail", "b")] {
        shop.create_service(&service(name).selecting("web").label("team", team)).await?;
    }
    shop.create_service(&service("manual").spec(json!({"selector": null}))).await?;
    shop.wait_until_exact().await?;
    let spawn = |args: &[&str]| {
        let mut command = cluster.plane.sandbox().command(e2e::controller_binary()?);
        cluster
            .plane
            .sandbox()
            .spawn(command.env("KUBECONFIG", cluster.plane.kubeconfig()).args(args).args(["-n", "shop"]))
    };
    let adopt = spawn(&["adopt", "--force", "-l", "team=a"])?;
    for index in (100..).take_while(|_| matches!(adopt.exit_status(), Ok(None))) {
        shop.create_pod(&pod("web", index).ready(false)).await?;
        shop.delete_pod(&format!("web-{}", (index - 1).max(100))).await.ok();
    }
    assert!(adopt.wait().await?.success(), "{}", adopt.log());
    assert_eq!(cluster.run(&["adopted"])?.stdout, "shop/cart: app=web\nshop/search: app=web\n");

    let some = cluster.run(&["adopt", "--force", "absent", "mail", "manual"])?;
    some.assert_line(&["shop/mail: moved", "The controller keeps its Endpoints object"]);
    assert_eq!((some.status, some.stderr.lines().count()), (Some(2), 2), "{some:#?}");
    let all = cluster.run(&["release", "--all"])?;
    all.assert_line(&["shop/manual: skipped"]);
    assert_eq!((all.status, all.stdout.lines().count()), (Some(0), 5), "{all:#?}");
    assert_eq!(cluster.run(&["adopted", "-A"])?.stdout, "");
    for vague in [&["adopt"][..], &["adopt", "-l", ""], &["adopt", "web", "--all"]] {
        assert_eq!(cluster.run(&[vague, &["--force"]].concat())?.status, Some(2));
    }

    drop(controller);
    let adopt = spawn(&["adopt", "--force", "web"])?;
    shop.wait_for_slices("web", |slices| slices.iter().any(e2e::exact::is_mirror)).await?;
    cluster.give_back().await?;
    assert!(adopt.wait().await?.code() == Some(1) && adopt.log().contains("undone"), "{}", adopt.log());
    Ok(())
}
