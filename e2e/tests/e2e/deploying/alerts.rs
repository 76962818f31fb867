//! The chart's alerts and dashboard, on a real Prometheus that scrapes the controller through one trouble after another.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use e2e::{
    ADMIN_TOKEN, ControlPlane, Controller, FaultProxy, Namespace, Port, SELECTOR_ANNOTATION, Treatment, node,
    pod, service,
};
use http::StatusCode;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::monitoring::of_kind;
use super::prometheus::Prometheus;
use super::render;

const WAITING: &str = "endpoint_slice_controller_service_oldest_waiting_change_seconds";

/// A folder's group of rules, with each `for` shortened.
fn rules(objects: &[Value]) -> Value {
    let mut group = of_kind(objects, &["PrometheusRule"])["spec"]["groups"][0].clone();
    for rule in group["rules"].as_array_mut().into_iter().flatten() {
        rule["for"] = "1s".into();
    }
    group
}

fn scrape(job: &str, ports: &[&Port]) -> Value {
    json!({
        "job_name": job,
        "scheme": "https",
        "tls_config": {"insecure_skip_verify": true},
        "authorization": {"credentials": ADMIN_TOKEN},
        "static_configs": [{"targets": Vec::from_iter(ports.iter().map(|port| format!("127.0.0.1:{port}")))}],
    })
}

/// The alerts that have not been seen to fire yet.
struct Alerts<'a> {
    prometheus: &'a Prometheus,
    unseen: BTreeSet<String>,
}

impl Alerts<'_> {
    /// Waits for the alert whose name ends so, and returns its labels.
    async fn expect(&mut self, ending: &str) -> Result<Value> {
        let name = self.unseen.iter().find(|name| name.ends_with(ending)).context("no such alert")?.clone();
        let query = format!(r#"ALERTS{{alertname="{name}", alertstate="firing"}}"#);
        self.unseen.remove(&name);
        Ok(self.prometheus.wait_for(&query).await?[0]["metric"].take())
    }
}

#[tokio::test]
async fn each_alert_fires_in_its_trouble_and_each_panel_has_data() -> Result<()> {
    let plane = ControlPlane::start().await?;
    plane.nodes().create(&node("node-0")).await?;
    plane.nodes().create(&node("node-1").zone("b")).await?;
    let shop = plane.namespace("shop").await?;
    shop.create_pods((0..3).map(|index| pod("web", index))).await?;
    shop.create_service(&service("web")).await?;
    let proxy = FaultProxy::start(&plane).await?;
    let start = |port: &Port| {
        let serving = ["--bind-address=127.0.0.1".into(), format!("--secure-port={port}")];
        Controller::ours(&plane).kubeconfig(proxy.kubeconfig()).args(serving)
    };
    let ports = [Port::reserve()?, Port::reserve()?, Port::reserve()?];
    let controller = start(&ports[0]).start().await?;
    shop.wait_until_exact().await?;
    let _dry_run = start(&ports[1]).args(["--dry-run"]).start().await?;

    let objects = render("beside", true)?;
    let groups = vec![rules(&objects), rules(&render("dry-run", true)?)];
    let all = groups.iter().flat_map(|group| group["rules"].as_array()).flatten();
    let unseen = all.filter_map(|rule| Some(rule["alert"].as_str()?.to_owned())).collect();
    let scrapes = vec![
        scrape("endpointslice-controller", &[&ports[0], &ports[2]]),
        scrape("endpointslice-controller-dry-run", &[&ports[1]]),
    ];
    let prometheus = Prometheus::start(&plane, scrapes, groups)?;
    let mut alerts = Alerts { prometheus: &prometheus, unseen };
    prometheus.wait_for("sum(count_over_time(up[1m]) > 2) > 5 unless on () ALERTS").await?;

    // This one takes a minute to count, so it begins first.
    let full = plane.namespace("full").await?;
    full.fill_slice_quota(0).await?;
    full.create_pod(&pod("db", 10)).await?;
    full.create_service(&service("db")).await?;
    alerts.expect("WritesFailing").await?;
    assert_eq!(alerts.expect("SlicesStale").await?["service_name"], "db");
    assert_eq!(alerts.expect("NoReadyEndpoint").await?["service_name"], "db");

    shop.create_pod(&pod("web", 3).ips(&["169.254.1.1"])).await?;
    assert_eq!(alerts.expect("PodsLeftOut").await?["service_name"], "web");
    let faulty =
        service("faulty").spec(json!({"selector": null})).annotation(SELECTOR_ANNOTATION, "app in (");
    shop.create_service(&faulty).await?;
    assert_eq!(alerts.expect("InvalidSelector").await?["service_name"], "faulty");
    shop.create_service(&service("both").annotation(SELECTOR_ANNOTATION, "app=other")).await?;
    assert_eq!(alerts.expect("AnnotationOverruled").await?["service_name"], "both");
    shop.patch_service("both", json!({"spec": {"selector": null}})).await?;
    shop.patch_service("both", json!({"metadata": {"annotations": null}})).await?;
    assert_eq!(alerts.expect("SelectorLost").await?["service_name"], "both");
    shop.create_pod(&pod("cache", 20).on("node-1")).await?;
    shop.create_service(&service("cache")).await?;
    plane.drain_zone("b").await?;
    assert_eq!(alerts.expect("DrainRefused").await?["service_name"], "cache");
    alerts.expect("DrainLeftOn").await?;
    plane
        .kubectl(&[
            "create",
            "configmap",
            "endpointslice-controller-drains",
            "-n=kube-system",
            "--from-literal=zone-a=",
        ])
        .await?;
    alerts.expect("DrainsUnreadable").await?;
    shop.create_pods([pod("api", 30), pod("api", 31).on("node-1")]).await?;
    shop.create_service(&service("api").annotation(e2e::BOUND_ANNOTATION, "20%")).await?;
    // There is no policy, and no Node has an address to probe.
    let steerer =
        start(&ports[2]).args(["--services=annotated", "--steer", "--node-probe-period=1s"]).start().await?;
    assert_eq!(alerts.expect("NotSteered").await?["service_name"], "api");
    alerts.expect("FewNodesAnswer").await?;
    drop(steerer);
    fight_over_the_slice(&shop).await?;
    alerts.expect("OtherWriter").await?;
    assert!(controller.records("updated slice").iter().any(|line| line["repair"] == true));

    let unavailable = Treatment::Refuse(StatusCode::BAD_GATEWAY);
    proxy.treat(
        move |call| {
            if call.writes_slice() && call.concerns("shop") { unavailable } else { Treatment::Forward }
        },
    );
    shop.set_ready("web-0", false).await?;
    prometheus.wait_for(&format!(r#"{WAITING}{{service_name="web"}} > 3"#)).await?;
    proxy.heal();
    alerts.expect("SlowWithdrawals").await?;
    let last = controller.records("updated slice").pop().context("nothing was logged")?;
    assert!(last["withdraws"] == "web-0" && last["bytes"].as_u64() > Some(100), "{last}");
    assert!(!controller.metrics().await?.text.contains("service_name"), "the open port names a Service");

    proxy.treat(move |call| if call.concerns("pods") { unavailable } else { Treatment::Forward });
    proxy.close_connections();
    alerts.expect("ControllerBlind").await?;
    alerts.expect("DryRunBlind").await?;
    proxy.heal();
    prometheus.wait_for(&format!("{WAITING} > 45")).await?;
    alerts.expect("ChangesWaiting").await?;
    drop(controller);
    alerts.expect("NoLeader").await?;
    assert_eq!(alerts.unseen, BTreeSet::new());

    let dashboard = &of_kind(&objects, &["ConfigMap"])["data"]["endpointslice-controller.json"];
    expect_data(&prometheus, &serde_json::from_str(dashboard.as_str().context("no dashboard")?)?).await
}

async fn fight_over_the_slice(shop: &Namespace) -> Result<()> {
    let name = shop.slices("web").await?[0].name_any();
    for _ in 0..6 {
        shop.patch_slice(&name, json!({"endpoints": [{"addresses": ["192.0.2.1"]}]})).await?;
        shop.wait_for_traffic("web", "web-0", true).await?;
    }
    Ok(())
}

async fn expect_data(prometheus: &Prometheus, dashboard: &Value) -> Result<()> {
    let panels = dashboard["panels"].as_array().context("no panels")?;
    for target in panels.iter().flat_map(|panel| panel["targets"].as_array()).flatten() {
        let query = target["expr"].as_str().context("no query")?.replace("$__rate_interval", "1m");
        let series = prometheus.query(&format!("max_over_time(({query})[10m:1s])")).await?;
        let is_above_zero =
            |series: &Value| series["value"][1].as_str().and_then(|it| it.parse().ok()) > Some(0.0);
        let is_in_use = series.iter().any(is_above_zero);
        ensure!(!series.is_empty() && is_in_use, "{query} gives {series:?}");
    }
    Ok(())
}
