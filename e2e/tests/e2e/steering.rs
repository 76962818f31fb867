//! Steering, beside the real kube-controller-manager and under the chart's own policy and account.

#[path = "../../../endpointslice-core/tests/reconciler/steering_policy.rs"]
mod model;

use anyhow::{Context, Result, ensure};
use e2e::{
    BOUND_ANNOTATION, ControlPlane, Controller, Namespace, STEERED_ANNOTATION, Signal, Steering, Verb, exact,
    manifests, pod, service,
};
use endpointslice_core::{AddressType, Conditions, Endpoint, Slice, Target};
use fastrand::Rng;
use k8s_openapi::api::discovery::v1::EndpointSlice;
use kube::ResourceExt;
use serde_json::json;

use crate::drains::{expect_counts, table};
use crate::run::Run;
use crate::zones::{spread, wait_for_best_hints};

async fn upstream(plane: &ControlPlane) -> Result<Controller> {
    Controller::complete_upstream(plane).start().await
}

async fn expect_restored(shop: &Namespace) -> Result<()> {
    shop.wait_for_slices("web", |slices| {
        slices.iter().all(|it| !it.annotations().contains_key(STEERED_ANNOTATION))
    })
    .await?;
    shop.wait_until_exact().await
}

#[tokio::test]
async fn no_stored_update_loses_a_hint_or_a_drain_and_each_way_out_restores_the_slices() -> Result<()> {
    let Some(plane) = Steering::plane().await? else { return Ok(()) };
    let shop = spread(&plane, [2, 4, 3]).await?;
    let run = |args: &[&str]| Run::new(&plane, plane.kubeconfig(), args);
    let steering = Steering::install(&plane, &[]).await?;
    let first_upstream = upstream(&plane).await?;
    let controller = steering.start(&[]).await?;
    shop.create_service(&service("web").annotation(BOUND_ANNOTATION, "20%")).await?;
    wait_for_best_hints(&plane, 0).await?;
    shop.create_service(
        &service("declines").selecting("web").annotation("endpointslice-controller/steer", "false"),
    )
    .await?;
    expect_counts(&shop, "declines", [9, 9]).await?;
    assert_eq!(
        table(&run(&["drain", "a", "-ojson"])?)?,
        json!([["shop/web"], [], [], [], ["shop/declines"]])
    );
    shop.delete_service("declines").await?;

    let watcher = shop.watch_slices().await?;
    let writes =
        async || anyhow::Ok(watcher.caught_up().await?.iter().filter(|it| it.service() == "web").count());
    let changes = [
        ("web-3", false, [6, 8]),
        ("web-3", true, [7, 9]),
        ("web-0", false, [7, 8]),
        ("web-0", true, [7, 9]),
    ];
    for (name, is_ready, counts) in changes {
        let before = writes().await?;
        shop.set_ready(name, is_ready).await?;
        expect_counts(&shop, "web", counts).await?;
        wait_for_best_hints(&plane, 0).await?;
        assert!(writes().await? - before <= 2);
    }
    for index in 0..3 {
        shop.create_pod(&pod("web", 20 + index).on(["a", "a", "b"][index as usize])).await?;
        shop.terminate_pod(&format!("web-{index}")).await?;
        shop.delete_pod(&format!("web-{index}")).await?;
    }
    shop.patch_service("web", json!({"metadata": {"labels": {"tier": "front"}}})).await?;
    drop(first_upstream);
    let _upstream = upstream(&plane).await?;
    shop.patch_service("web", json!({"spec": {"ports": [{"name": "http", "port": 80, "targetPort": 9090}]}}))
        .await?;
    shop.wait_for_slices("web", |slices| json!(slices).to_string().contains("9090") && slices.len() == 1)
        .await?;
    expect_counts(&shop, "web", [7, 9]).await?;
    wait_for_best_hints(&plane, 0).await?;
    for write in
        watcher.caught_up().await?.iter().filter(|it| it.verb == Verb::Update && it.service() == "web")
    {
        let mut ready = exact::endpoints(&write.slice).iter().filter(|it| exact::is_ready(it));
        assert!(ready.all(|it| it.hints.is_some() && it.zone.as_deref() != Some("a")), "{write:#?}");
    }
    let explained = run(&["explain", "web", "-n=shop"])?;
    assert!(
        explained.stdout.contains("steers its slices") && explained.stdout.contains("Up to date"),
        "{explained:#?}"
    );
    assert_eq!(run(&["plan", "-n=shop"])?.status, Some(0));
    assert!(controller.records("NotSteered").is_empty());

    // With the controller dead, upstream still withdraws, the drain holds, and one command ends it.
    controller.stop(Signal::KILL).await?;
    shop.set_ready("web-3", false).await?;
    expect_counts(&shop, "web", [6, 8]).await?;
    assert_eq!(run(&["unsteer"])?.status, Some(0));
    expect_restored(&shop).await?;

    let controller = steering.start(&[]).await?;
    expect_counts(&shop, "web", [6, 8]).await?;
    controller.stop(Signal::TERM).await?;
    let controller = steering.start(&["--steer=false"]).await?;
    expect_restored(&shop).await?;
    controller.stop(Signal::TERM).await?;

    let _controller = steering.start(&[]).await?;
    expect_counts(&shop, "web", [6, 8]).await?;
    steering.uninstall().await?;
    expect_restored(&shop).await?;
    shop.wait_for_event("web", "NotSteered").await.map(drop)
}

#[tokio::test]
async fn the_chart_says_what_a_cluster_without_the_policy_needs() -> Result<()> {
    let plane = ControlPlane::start().await?;
    let chart = manifests::path("chart").display().to_string();
    let installed =
        plane.helm(&["install", "slices", &chart, "--dry-run=server", "--set=steering.enabled=true"]).await;
    let is_refused = installed
        .is_err_and(|error| error.to_string().contains("--feature-gates=MutatingAdmissionPolicy=true"));
    assert_eq!(is_refused, plane.minor_version().await? < 36);
    Ok(())
}

fn random_endpoints(rng: &mut Rng) -> Vec<Endpoint> {
    let mut endpoints = Vec::new();
    for number in 0..5 {
        let mut target = Target::new("Pod", format!("web-{number}"));
        target.uid = Some(format!("uid-{number}").as_str().into());
        let mut endpoint =
            Endpoint::new(e2e::pod_ip(number)).with_target(target).with_node(format!("n{number}"));
        if number > 0 {
            endpoint = endpoint.with_zone(["a", "b"][number as usize % 2]);
        }
        let dead = Conditions { serving: false, ..Conditions::DRAINING };
        let conditions =
            [Conditions::READY, Conditions::READY, Conditions::NOT_READY, Conditions::DRAINING, dead]
                [rng.usize(..5)];
        let endpoint = endpoint
            .with_conditions(conditions)
            .with_zone_hints(["a", "b"].into_iter().filter(|_| rng.bool()));
        endpoints.extend((rng.u8(..4) > 0).then_some(endpoint));
    }
    endpoints
}

#[tokio::test]
async fn the_simulations_model_of_the_policy_is_the_real_one() -> Result<()> {
    let Some(plane) = Steering::plane().await? else { return Ok(()) };
    let _steering = Steering::install(&plane, &[]).await?;
    let api = plane.namespace("shop").await?.api::<EndpointSlice>();
    let mut rng = Rng::with_seed(0);
    let mut altered = 0;
    for number in 0..300 {
        let mut slice = Slice::new("shop", format!("web-{number}"), AddressType::Ipv4);
        let words = ["1", "hints", "keep=1", "zone=a", "zone=b", "node=n2", "dead=n0", "dead=n3"];
        let marks = Vec::from_iter(words.into_iter().filter(|_| rng.bool())).join(" ");
        slice.annotations = [(STEERED_ANNOTATION, marks)].into_iter().filter(|_| number % 10 > 0).collect();
        slice.endpoints = random_endpoints(&mut rng);
        let old = Slice::try_from(&api.create(&Default::default(), &(&slice).into()).await?)?;
        let new = Slice {
            endpoints: random_endpoints(&mut rng),
            annotations: [("time", "now")].into_iter().collect(),
            ..old.clone()
        };
        let stored = Slice::try_from(&api.replace(&new.name, &Default::default(), &(&new).into()).await?)?;
        altered += usize::from(stored.endpoints != new.endpoints);
        let expected = model::admit(&old, new);
        ensure!(
            (&stored.endpoints, &stored.annotations) == (&expected.endpoints, &expected.annotations),
            "{old:#?} gave {stored:#?}, not {expected:#?}"
        );
    }
    (altered > 100).then_some(()).context("the policy changed too few slices for this to show anything")
}
