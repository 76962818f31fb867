//! How a Service's ports become a slice's.

use anyhow::{Result, ensure};
use e2e::{pod, service};
use serde_json::{Value, json};

use super::twins::Story;

pub async fn service_ports_become_slice_ports(story: &Story) -> Result<()> {
    story
        .step("one port", async |side| side.deploy(service("web"), (0..5).map(|n| pod("web", n))).await)
        .await?;
    let port_lists = [
        json!([{"port": 80}]),
        json!([
            {"name": "dns", "port": 53, "protocol": "UDP", "targetPort": 5353},
            {"name": "dns-tcp", "port": 53, "targetPort": 5353},
            {"name": "signal", "port": 9, "protocol": "SCTP"},
            {"name": "grpc", "port": 443, "targetPort": 8443, "appProtocol": "kubernetes.io/h2c"},
        ]),
        json!([{"name": "grpc", "port": 443, "targetPort": 8443, "appProtocol": "grpc"}]),
    ];
    for ports in port_lists {
        story
            .step(&format!("ports {ports}"), async |side| side.set_spec("web", json!({"ports": ports})).await)
            .await?;
    }
    let portless = service("portless").selecting("web").headless().spec(json!({"ports": null}));
    story.step("a headless Service has none", async |side| side.create_service(&portless).await).await
}

fn container(name: &str, port: Value) -> Value {
    json!({"name": name, "image": "app", "ports": [port]})
}

pub async fn named_ports_resolve_per_pod(story: &Story) -> Result<()> {
    let udp = container("main", json!({"name": "http", "containerPort": 7000, "protocol": "UDP"}));
    let second = container("second", json!({"name": "http", "containerPort": 7001}));
    let pods = [
        pod("web", 0).port("http", 8080).port("admin", 9000),
        pod("web", 1).port("http", 8081).port("admin", 9000),
        pod("web", 2).port("http", 8080),
        pod("web", 3),
        pod("web", 4).spec(json!({"containers": [udp]})),
        pod("web", 5).spec(json!({"containers": [udp, second]})),
        pod("web", 6).spec(json!({"initContainers": [second]})),
    ];
    let ports = json!([
        {"name": "public", "port": 80, "targetPort": "http"},
        {"name": "private", "port": 81, "targetPort": "admin"},
    ]);
    let web = service("web").spec(json!({"ports": ports}));
    story.step("Pods resolve differently", async |side| side.deploy(web.clone(), pods.clone()).await).await?;
    let numbered = json!({"ports": [{"name": "public", "port": 80, "targetPort": 8080}]});
    story.step("a number unites them", async |side| side.set_spec("web", numbered.clone()).await).await?;
    story
        .step("names part them again", async |side| side.set_spec("web", json!({"ports": ports})).await)
        .await
}

pub async fn named_ports_resolve_in_sidecars(story: &Story) -> Result<()> {
    let mut sidecar = container("proxy", json!({"name": "http", "containerPort": 15000}));
    sidecar["restartPolicy"] = json!("Always");
    let pods = [pod("web", 0), pod("web", 1).port("http", 8080)]
        .map(|it| it.spec(json!({"initContainers": [sidecar]})));
    story
        .step_on_recent_rule("containers come before sidecars", async |side| {
            side.deploy(service("web").target_port("http"), pods.clone()).await
        })
        .await
}

pub async fn order_and_count_of_ports_do_not_matter(story: &Story) -> Result<()> {
    let ports = (1..=120).map(|number| json!({"name": format!("port-{number}"), "port": number}));
    let web = service("web").spec(json!({"ports": ports.clone().collect::<Value>()}));
    story.step("120 ports", async |side| side.deploy(web.clone(), [pod("web", 0)]).await).await?;
    story
        .step("they are reversed", async |side| {
            let before = side.only_slice("web").await?;
            side.set_spec("web", json!({"ports": ports.clone().rev().collect::<Value>()})).await?;
            side.barrier.pass().await?;
            ensure!(side.only_slice("web").await? == before, "the slice was written");
            Ok(())
        })
        .await
}
