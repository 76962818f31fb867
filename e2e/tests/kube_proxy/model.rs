//! Holds the verdicts of `explain` to what kube-proxy does with slices that somebody wrote by hand.

use std::collections::BTreeSet;
use std::net::{SocketAddr, SocketAddrV4};

use anyhow::{Result, ensure};
use e2e::{ControlPlane, Namespace, NodeNetwork, SERVICE_NAME_LABEL, eventually, pod_ip, service};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use serde_json::{Value, from_value, json};

use crate::traffic::{Backend, address_of, ask};
use crate::zones::ZONES;

const PORTS: [u16; 3] = [9001, 9002, 9003];
const HELD: &str = "held";
const OTHER_PROXY: &str = "other-proxy";

/// A slice with one backend. `edit` changes it.
fn slice(port: u16, edit: impl Fn(&mut Value)) -> Value {
    let mut slice = json!({
        "metadata": {"labels": {}},
        "addressType": "IPv4",
        "ports": [{"name": "http", "port": port}],
        "endpoints": [{"addresses": [pod_ip(11)]}],
    });
    edit(&mut slice);
    slice
}

fn in_state(port: u16, [ready, serving, terminating]: [bool; 3]) -> Value {
    let conditions = json!({"ready": ready, "serving": serving, "terminating": terminating});
    slice(port, |it| it["endpoints"][0]["conditions"] = conditions.clone())
}

/// Each Node has the name of its zone.
fn on_this_node(mut slice: Value) -> Value {
    slice["endpoints"][0]["nodeName"] = ZONES[0].into();
    slice
}

/// Each Service's name and slices, and how many backends get its traffic.
fn cases() -> Vec<(&'static str, Vec<Value>, usize)> {
    let [one, two, _] = PORTS;
    let plain = |port: u16| slice(port, |_| {});
    let draining = |port: u16| in_state(port, [false, true, true]);
    let headless = |it: &mut Value| it["metadata"]["labels"]["service.kubernetes.io/headless"] = "".into();
    vec![
        ("other-name", vec![slice(one, |it| it["ports"][0]["name"] = "sql".into())], 0),
        ("no-name", vec![slice(one, |it| it["ports"][0]["name"] = "".into())], 0),
        ("other-protocol", vec![slice(one, |it| it["ports"][0]["protocol"] = "UDP".into())], 0),
        ("no-number", vec![slice(one, |it| it["ports"][0]["port"] = Value::Null)], 0),
        ("headless-slice", vec![slice(one, headless)], 0),
        ("unready", vec![in_state(one, [false, false, false])], 0),
        ("only-serving", vec![in_state(one, [false, true, false])], 0),
        ("stopped", vec![in_state(one, [false, false, true])], 0),
        (OTHER_PROXY, vec![plain(one)], 0),
        ("last-resort", vec![draining(one)], 1),
        ("ready-wins", vec![draining(one), plain(two)], 1),
        (HELD, vec![slice(one, |it| it["metadata"]["finalizers"] = json!(["example.com/hold"]))], 1),
        ("local-with-no-node", vec![plain(one)], 0),
        ("local-last-resort", vec![on_this_node(draining(one)), plain(two)], 1),
        ("twice", vec![plain(one), plain(one)], 1),
        ("three-ports", PORTS.map(plain).into(), 3),
    ]
}

pub async fn run(plane: &ControlPlane, network: &NodeNetwork) -> Result<()> {
    let mut backends = Vec::new();
    for port in PORTS {
        backends.push(Backend::start(pod_ip(11), port).await?);
    }
    let lab = plane.namespace("lab").await?;
    let mut targets = Vec::new();
    for (name, slices, _) in cases() {
        targets.push(create(&lab, name, slices).await?);
    }
    // The last case is in place only once all are.
    for ((name, _, expected), target) in cases().into_iter().zip(targets).rev() {
        eventually(&format!("{expected} backends of {name}"), || async {
            let found = answering(network, target).await?;
            ensure!(found.len() == expected, "these answer: {found:?}");
            Ok(())
        })
        .await?;
        let report = plane.subcommand(&["explain", name, "-n=lab", "-ojson", "--settle-time=0s"]).await?;
        let diagnosis = serde_json::from_str::<Value>(&report)?["services"][0].take();
        let is_served = diagnosis["verdict"] != "NotServing" && !report.contains("OtherProxy");
        let is_counted =
            expected == 0 || name.ends_with("last-resort") || report.contains(&format!(" {expected} ready"));
        ensure!(is_served == (expected > 0) && is_counted, "{expected} backends answer: {diagnosis:#}");
    }
    println!("explain agrees with kube-proxy on {} Services", cases().len());
    Ok(())
}

async fn create(lab: &Namespace, name: &str, slices: Vec<Value>) -> Result<SocketAddr> {
    let mut service = service(name).spec(json!({"selector": null}));
    if name.starts_with("local-") {
        service = service.spec(json!({"internalTrafficPolicy": "Local"}));
    }
    if name == OTHER_PROXY {
        service = service.label("service.kubernetes.io/service-proxy-name", "other");
    }
    for (number, mut slice) in slices.into_iter().enumerate() {
        slice["metadata"]["name"] = format!("{name}-{number}").into();
        slice["metadata"]["labels"][SERVICE_NAME_LABEL] = name.into();
        lab.api::<EndpointSlice>().create(&Default::default(), &from_value(slice)?).await?;
    }
    if name == HELD {
        lab.delete_slice(&format!("{name}-0")).await?;
    }
    address_of(&lab.create_service(&service).await?)
}

async fn answering(network: &NodeNetwork, target: SocketAddr) -> Result<BTreeSet<SocketAddrV4>> {
    let mut found = BTreeSet::new();
    // With no rule at all a connection would only time out.
    if network.firewall_rules()?.contains(&format!("{} . tcp", target.ip())) {
        for _ in 0..100 {
            let Ok(backend) = ask(network, target).await else { break };
            found.insert(backend);
        }
    }
    Ok(found)
}
