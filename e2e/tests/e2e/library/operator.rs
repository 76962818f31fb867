//! The example operator, beside the main controller.

use std::path::Path;

use anyhow::{Result, ensure};
use e2e::{
    ControlPlane, Controller, Metrics, Port, Process, Signal, cargo_build, eventually, node, pod, service,
};
use serde_json::{Value, json};

const SAMPLE: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../endpointslice-controller/examples/external-machines/sample.yaml"
);

struct Replica {
    process: Process,
    port: Port,
}

impl Replica {
    async fn start(plane: &ControlPlane, program: &Path) -> Result<Self> {
        let port = Port::reserve()?;
        let mut command = plane.sandbox().command(program);
        command.env("KUBECONFIG", plane.kubeconfig()).env("MONITORING_ADDRESS", format!("127.0.0.1:{port}"));
        let replica = Self { process: plane.sandbox().spawn(&mut command)?, port };
        replica.process.wait_until("be ready", || replica.get("/readyz")).await?;
        Ok(replica)
    }

    async fn get(&self, path: &str) -> Result<String> {
        let client =
            kube::Client::try_from(kube::Config::new(format!("http://127.0.0.1:{}", self.port).parse()?))?;
        Ok(client.request_text(http::Request::get(path).body(Vec::new())?).await?)
    }

    async fn count(&self, figure: &str) -> Result<Option<f64>> {
        Ok(Metrics::parse(self.get("/metrics").await?)?
            .get(&format!("machinepool_slice_{figure}_total"), &[]))
    }
}

async fn set_spec(plane: &ControlPlane, spec: Value) -> Result<String> {
    let patch = json!({ "spec": spec }).to_string();
    plane.kubectl(&["patch", "machinepool", "database", "-n", "shop", "--type=merge", "-p", &patch]).await
}

/// Waits until the status gives these counts of endpoints, ready ones and slices, and the server agrees.
async fn wait_for_counts(plane: &ControlPlane, expected: [usize; 3]) -> Result<()> {
    eventually("the pool's slices and status", || async {
        let counts = "jsonpath={.status.endpoints} {.status.ready} {.status.slices}";
        let status = plane.kubectl(&["get", "machinepool", "database", "-n", "shop", "-o", counts]).await?;
        ensure!(status == expected.map(|count| count.to_string()).join(" "), "the status says {status}");
        let stored = stored_counts(plane).await?;
        ensure!(stored == expected, "the server has {stored:?}");
        Ok(())
    })
    .await
}

async fn stored_counts(plane: &ControlPlane) -> Result<[usize; 3]> {
    let query =
        ["get", "endpointslices", "-n", "shop", "-l", "kubernetes.io/service-name=database", "-o", "json"];
    let list: Value = serde_json::from_str(&plane.kubectl(&query).await?)?;
    let slices = list["items"].as_array().cloned().unwrap_or_default();
    let endpoints = || slices.iter().flat_map(|slice| slice["endpoints"].as_array()).flatten();
    Ok([
        endpoints().count(),
        endpoints().filter(|endpoint| endpoint["conditions"]["ready"] == true).count(),
        slices.len(),
    ])
}

#[tokio::test]
async fn two_replicas_keep_a_machine_pool_as_it_grows_shrinks_and_is_deleted() -> Result<()> {
    let program = cargo_build("--example", "external-machines")?;
    let plane = ControlPlane::start().await?;
    let crd =
        plane.sandbox().write("crd.json", plane.sandbox().command(&program).arg("crd").output()?.stdout)?;
    plane.kubectl(&["apply", "-f", &crd.to_string_lossy()]).await?;
    plane.nodes().create(&node("node-0")).await?;
    let shop = plane.namespace("shop").await?;
    shop.create_pod(&pod("web", 0)).await?;
    shop.create_service(&service("web")).await?;
    let controller = Controller::ours(&plane).start().await?;
    eventually("the new kind", || plane.kubectl(&["apply", "-n", "shop", "-f", SAMPLE])).await?;
    let leader = Replica::start(&plane, &program).await?;
    leader.process.wait_for_line("elected").await?;
    let standby = Replica::start(&plane, &program).await?;
    wait_for_counts(&plane, [2, 1, 1]).await?;

    for (bad, cause) in [
        (json!({ "machines": [{ "address": "192.0.2.256" }] }), "must be an IP address"),
        (json!({ "machines": [{ "address": "192.0.2.1" }, { "address": "192.0.2.1" }] }), "Duplicate value"),
        (json!({ "ports": [{ "port": 70000 }] }), "65535"),
        (json!({ "service": "other" }), "cannot change"),
    ] {
        let error = format!("{:#}", set_spec(&plane, bad).await.unwrap_err());
        assert!(error.contains(cause), "{error}");
    }

    let machines = |addresses: Vec<String>| json!({ "machines": addresses.iter().map(|address| json!({ "address": address })).collect::<Vec<_>>() });
    set_spec(&plane, machines((1..=250).map(|number| format!("192.0.2.{number}")).collect())).await?;
    wait_for_counts(&plane, [250, 250, 21]).await?;
    plane
        .kubectl(&[
            "delete",
            "endpointslices",
            "-n",
            "shop",
            "-l",
            "kubernetes.io/service-name=database",
            "--wait=false",
        ])
        .await?;
    wait_for_counts(&plane, [250, 250, 21]).await?;
    leader.process.wait_for_line("to undo someone else's change").await?;
    assert!(leader.count("repairs").await? > Some(0.0));

    // A second pool vanishes while neither replica leads.
    let sample = std::fs::read_to_string(SAMPLE)?.replace("database", "cache");
    let sample = plane.sandbox().write("cache.yaml", sample)?;
    plane.kubectl(&["apply", "-n", "shop", "-f", &sample.to_string_lossy()]).await?;
    shop.wait_for_slices("cache", |slices| slices.len() == 1).await?;
    assert_eq!(standby.count("writes").await?, Some(0.0));
    standby.process.signal(Signal::STOP)?;
    assert!(leader.process.stop(Signal::TERM).await?.success(), "{}", leader.process.log());
    let no_finalizer = r#"{"metadata": {"finalizers": null}}"#;
    plane
        .kubectl(&["patch", "machinepool", "cache", "-n", "shop", "--type=merge", "-p", no_finalizer])
        .await?;
    plane.kubectl(&["delete", "machinepool", "cache", "-n", "shop"]).await?;
    standby.process.signal(Signal::CONT)?;
    shop.wait_for_slices("cache", |slices| slices.is_empty()).await?;
    let has_written_once = || async {
        ensure!(standby.count("writes").await? == Some(1.0), "it has not made exactly one write");
        Ok(())
    };
    standby.process.wait_until("count the delete alone", has_written_once).await?;

    set_spec(&plane, machines(["192.0.2.1", "2001:db8::1", "127.0.0.1"].map(String::from).to_vec())).await?;
    wait_for_counts(&plane, [2, 2, 2]).await?;
    let rejected = plane
        .kubectl(&["get", "machinepool", "database", "-n", "shop", "-o", "jsonpath={.status.rejected}"])
        .await?;
    assert!(rejected.contains("127.0.0.1"), "{rejected}");

    // No garbage collector runs here, so this is the finalizer's doing.
    plane.kubectl(&["delete", "machinepool", "database", "-n", "shop", "--timeout=60s"]).await?;
    assert_eq!(stored_counts(&plane).await?, [0; 3]);
    shop.wait_until_exact().await?;
    assert_eq!(controller.lines_with("shop/database"), Vec::<String>::new());
    Ok(())
}
