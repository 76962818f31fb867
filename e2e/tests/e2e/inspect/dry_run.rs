//! `--dry-run` beside upstream's controller.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use e2e::{Barrier, Controller, Namespace, PATIENCE, ZONE_LABEL, eventually, node, pod, service};
use serde_json::json;

use super::{grant_reading, plane_with_reader};

const DIFFERING: &str = "endpoint_slice_controller_dry_run_differing_services";
const STALE: [&str; 5] = ["external", "failed", "link-local", "moved", "recreated"];

#[tokio::test]
async fn dry_run_reports_what_upstream_leaves_stale_but_not_churn() -> Result<()> {
    let plane = plane_with_reader().await?;
    let kubeconfig = grant_reading(&plane, None).await?;
    for (name, zone) in [("node-0", "a"), ("node-1", "b"), ("moving", "a")] {
        plane.nodes().create(&node(name).zone(zone)).await?;
    }
    let _upstream = Controller::upstream(&plane).unlimited().start().await?;
    // Upstream retries after 1, 2 and 4 seconds when its cache is behind.
    let flags = ["--dry-run", "--dry-run-settle-time=10s", "--leader-elect"];
    let dry_run = Controller::ours(&plane).kubeconfig(kubeconfig).args(flags).start().await?;
    let reported = || -> BTreeSet<String> {
        let records = dry_run.records("slices differ from what we would write");
        records.iter().filter_map(|record| record["service"].as_str().map(str::to_owned)).collect()
    };

    let (shop, stale) = (plane.namespace("shop").await?, plane.namespace("stale").await?);
    let replica = |index: u32| pod("web", index).on(&format!("node-{}", index % 2));
    shop.create_pods((0..10).map(replica)).await?;
    shop.create_service(&service("web").spec(json!({"trafficDistribution": "PreferClose"}))).await?;
    let auto = service("auto").selecting("web").annotation("service.kubernetes.io/topology-mode", "Auto");
    shop.create_service(&auto).await?;
    make_stale(&stale, &Barrier::new(&plane, "barrier").await?).await?;

    // The stale Services are reported only after a whole settling time, so the churn lasts at least that long.
    let expected = BTreeSet::from(STALE.map(|name| format!("stale/{name}")));
    let (started, mut pace) = (Instant::now(), tokio::time::interval(Duration::from_millis(200)));
    for oldest in (0..).take_while(|_| !reported().is_superset(&expected)) {
        ensure!(started.elapsed() < PATIENCE, "only {:?} were reported", reported());
        shop.create_pod(&replica(oldest + 10)).await?;
        shop.set_ready(&format!("web-{oldest}"), false).await?;
        shop.delete_pod(&format!("web-{oldest}")).await?;
        pace.tick().await;
    }
    assert_eq!(reported(), expected);
    expect_differing(&dry_run, 5.0).await?;

    stale.patch_service("moved", json!({"metadata": {"annotations": {"note": "resync"}}})).await?;
    assert!(dry_run.wait_for_line("slices agree again").await?.contains("stale/moved"));
    expect_differing(&dry_run, 4.0).await?;

    let metrics = dry_run.metrics().await?;
    let requests = |labels| metrics.sum("endpoint_slice_controller_api_requests_total", labels);
    let reads = requests(&[("verb", "list")]) + requests(&[("verb", "watch")]) + requests(&[("verb", "get")]);
    assert!(reads >= 8.0 && reads == requests(&[]), "it tried to write:\n{}", metrics.text);
    assert_eq!(requests(&[("code", "403")]), 0.0);
    Ok(())
}

async fn expect_differing(dry_run: &Controller, expected: f64) -> Result<()> {
    eventually("the metric", || async {
        let found = dry_run.metrics().await?.get(DIFFERING, &[]);
        ensure!(found == Some(expected), "it is {found:?}");
        Ok(())
    })
    .await
}

async fn make_stale(stale: &Namespace, barrier: &Barrier) -> Result<()> {
    stale
        .create_pods([pod("external", 0), pod("failed", 0).ready(false), pod("moved", 0).on("moving")])
        .await?;
    for name in STALE {
        stale.create_service(&service(name)).await?;
    }
    stale.wait_until_exact().await?;
    // A retry that upstream still has queued would put a Service right by luck.
    barrier.pass_repairs().await?;

    stale
        .patch_service("external", json!({"spec": {"type": "ExternalName", "externalName": "web.invalid"}}))
        .await?;
    stale.patch_pod_status("failed-0", json!({"phase": "Failed"})).await?;
    stale.create_pod(&pod("link-local", 0).ips(&["169.254.1.1"])).await?;
    stale.create_pod(&pod("link-local", 1)).await?;
    stale.nodes().patch("moving", json!({"metadata": {"labels": {ZONE_LABEL: "b"}}})).await?;
    stale.delete_service("recreated").await?;
    stale.create_service(&service("recreated")).await.map(drop)
}
