//! Three zones, each with a kube-proxy: connections go where `zones` expects, and a drain loses none.

use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};
use e2e::{
    BOUND_ANNOTATION, ControlPlane, Controller, Namespace, NodeNetwork, Signal, eventually, pod, pod_ip,
    service,
};
use serde_json::{Value, json};

use crate::proxy;
use crate::traffic::{Backend, Requests, address_of, ask};

/// Each zone's one Node has its name.
pub const ZONES: [&str; 3] = ["a", "b", "c"];
/// The zone of each Pod.
const LAYOUT: [usize; 10] = [0, 1, 1, 1, 1, 1, 2, 2, 2, 2];
const CONNECTIONS_PER_ZONE: usize = 2000;
/// kube-proxy picks at random. Both are over five standard deviations at that many connections.
const CROSSING_TOLERANCE: f64 = 0.035;
const OVERLOAD_TOLERANCE: f64 = 0.22;

/// Starts the Pods of `web`.
pub async fn populate(shop: &Namespace) -> Result<Vec<Backend>> {
    let mut backends = Vec::new();
    for (index, zone) in (0..).zip(LAYOUT) {
        backends.push(Backend::start(pod_ip(index), 8080).await?);
        shop.create_pod(&pod("web", index).on(ZONES[zone])).await?;
    }
    Ok(backends)
}

pub async fn run(plane: &ControlPlane, networks: &[NodeNetwork]) -> Result<()> {
    let shop = plane.namespace("shop").await?;
    let mut backends = populate(&shop).await?;
    let controller = Controller::ours(plane).args(["--leader-elect"]).start().await?;

    // Under one name, a proxy could pair a Service with the slice of the one before.
    let web = |name: &str| service(name).selecting("web");
    let choices = [
        ("noHints", web("plain")),
        ("auto", web("auto").annotation("service.kubernetes.io/topology-mode", "Auto")),
        ("preferSameZone", web("close").spec(json!({"trafficDistribution": "PreferSameZone"}))),
        ("bounded", web("web").annotation(BOUND_ANNOTATION, "20%")),
    ];
    let (mut target, mut previous) = (None, None);
    let mut foreseen = Value::Null;
    for (choice, service) in choices {
        if let Some(name) = previous.replace(service.name().to_owned()) {
            shop.delete_service(&name).await?;
        }
        let address = *target.insert(address_of(&shop.create_service(&service).await?)?);
        let counted = count(networks, address).await?;
        let report: Value = serde_json::from_str(&plane.subcommand(&["zones", "-n=shop", "-ojson"]).await?)?;
        if foreseen.is_null() {
            foreseen = report["services"][0].clone();
        }
        println!("{choice}: foreseen {}, counted {counted:.3?}", foreseen[choice]);
        expect_agreement(counted, &foreseen[choice])?;
        expect_agreement(counted, &report["services"][0]["now"])?;
    }

    let requests = Requests::start(networks, target.context("there is no Service")?);
    let drained = 6..10;
    requests.wait_for_answer_from(pod_ip(drained.start)).await?;
    plane.subcommand(&["drain", "c"]).await?;
    for network in networks {
        proxy::wait_for_rules(network, drained.clone(), false).await?;
    }
    // The zone can now fail, and nobody notices.
    requests.wait_for_more(20).await?;
    backends.truncate(drained.start as usize);
    requests.wait_for_more(300).await?;
    // A deploy, which for a moment leaves fewer than half outside the zone, must not bring its traffic back.
    for index in 0..3 {
        shop.terminate_pod(&format!("web-{index}")).await?;
    }
    for network in networks {
        proxy::wait_for_rule(network, 2, false).await?;
    }
    requests.wait_for_more(100).await?;
    backends.drain(..3);
    for index in 10..12 {
        backends.push(Backend::start(pod_ip(index), 8080).await?);
        shop.create_pod(&pod("web", index).on("b")).await?;
        requests.wait_for_answer_from(pod_ip(index)).await?;
    }
    for index in drained.clone() {
        backends.push(Backend::start(pod_ip(index), 8080).await?);
    }
    plane.subcommand(&["undrain", "c"]).await?;
    proxy::wait_for_rules(&networks[2], drained, true).await?;
    requests.wait_for_more(300).await?;
    let tally = requests.tally();
    println!(
        "through a drain, a deploy and the undrain, {} requests answered, {} failed",
        tally.answered,
        tally.failures.len()
    );
    ensure!(tally.failures.is_empty(), "requests failed: {:?}", tally.failures);
    drop(requests);
    shop.delete_service("web").await?;
    controller.stop(Signal::TERM).await.map(drop)
}

/// The share of the connections that cross zones, and the busiest Pod's load above an even share.
pub async fn count(networks: &[NodeNetwork], target: SocketAddr) -> Result<[f64; 2]> {
    let mut by_pod = [0; LAYOUT.len()];
    let mut crossing = 0;
    for (zone, network) in networks.iter().enumerate() {
        // The Service has one slice, so its first answer comes with all the hints.
        eventually("the Service's rules", || async {
            ensure!(
                network.firewall_rules()?.contains(&format!("{} . tcp . 80 : goto service-", target.ip()))
            );
            Ok(())
        })
        .await?;
        for _ in 0..CONNECTIONS_PER_ZONE {
            let index = (ask(network, target).await?.ip().to_bits() - pod_ip(0).to_bits()) as usize;
            by_pod[index] += 1;
            crossing += u32::from(LAYOUT[index] != zone);
        }
    }
    let total = (networks.len() * CONNECTIONS_PER_ZONE) as f64;
    let busiest: u32 = by_pod.into_iter().max().unwrap_or_default();
    Ok([f64::from(crossing) / total, f64::from(busiest) * LAYOUT.len() as f64 / total - 1.0])
}

pub fn expect_agreement([crossing, overload]: [f64; 2], expected: &Value) -> Result<()> {
    let gap = |name: &str, counted: f64| (expected[name].as_f64().unwrap_or(f64::NAN) - counted).abs();
    ensure!(
        gap("crossing", crossing) < CROSSING_TOLERANCE && gap("overload", overload) < OVERLOAD_TOLERANCE,
        "counted a crossing of {crossing} and an overload of {overload}, but expected {expected}"
    );
    Ok(())
}
