//! A Service that kube-controller-manager keeps: a bound, a drain, and each way in which steering can end.

use anyhow::{Result, ensure};
use e2e::{
    BOUND_ANNOTATION, ControlPlane, Controller, NodeNetwork, STEERED_ANNOTATION, Signal, Steering, service,
};
use kube::ResourceExt;
use serde_json::Value;

use crate::traffic::{Requests, address_of};
use crate::{proxy, zones};

pub async fn run(plane: &ControlPlane, networks: &[NodeNetwork]) -> Result<()> {
    let shop = plane.namespace("steered").await?;
    let _backends = zones::populate(&shop).await?;
    let steering = Steering::install(plane, &[]).await?;
    let _upstream = Controller::complete_upstream(plane).start().await?;
    let controller = steering.start(&[]).await?;
    let target =
        address_of(&shop.create_service(&service("web").annotation(BOUND_ANNOTATION, "20%")).await?)?;
    shop.wait_for_slices("web", |slices| {
        slices.iter().any(|it| it.annotations().contains_key(STEERED_ANNOTATION))
    })
    .await?;

    let counted = zones::count(networks, target).await?;
    let report: Value = serde_json::from_str(&plane.subcommand(&["zones", "-n=steered", "-ojson"]).await?)?;
    println!("steered: foreseen {}, counted {counted:.3?}", report["services"][0]["bounded"]);
    zones::expect_agreement(counted, &report["services"][0]["bounded"])?;

    let requests = Requests::start(networks, target);
    // Pods 6 to 9 are in zone c.
    let expect_drained = async |is_drained: bool| {
        proxy::wait_for_rules(&networks[2], 6..10, !is_drained).await?;
        requests.wait_for_more(200).await?;
        let failures = requests.tally().failures;
        ensure!(failures.is_empty(), "requests failed: {failures:?}");
        Ok(())
    };
    plane.subcommand(&["drain", "c"]).await?;
    expect_drained(true).await?;
    plane.subcommand(&["undrain", "c"]).await?;
    expect_drained(false).await?;

    plane.subcommand(&["drain", "c"]).await?;
    controller.stop(Signal::KILL).await?;
    shop.set_ready("web-1", false).await?;
    proxy::wait_for_rule(&networks[1], 1, false).await?;
    expect_drained(true).await?;
    let controller = steering.start(&[]).await?;
    steering.unbind().await?;
    // Upstream undoes nothing until it next writes under no policy.
    e2e::eventually("the controller to give up", || async {
        shop.patch_service(
            "web",
            serde_json::json!({"metadata": {"labels": {"n": fastrand::u32(..).to_string()}}}),
        )
        .await?;
        ensure!(!controller.records("NotSteered").is_empty());
        Ok(())
    })
    .await?;
    expect_drained(false).await?;
    let steering = Steering::install(plane, &[]).await?;
    expect_drained(true).await?;
    steering.uninstall().await?;
    expect_drained(false).await?;
    plane.subcommand(&["undrain", "c"]).await?;

    let tally = requests.tally();
    println!(
        "through a steered drain, a kill, a deleted policy and an uninstall, {} requests answered, {} failed",
        tally.answered,
        tally.failures.len()
    );
    controller.stop(Signal::TERM).await?;
    shop.delete_service("web").await
}
