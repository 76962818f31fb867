//! Where the Pods land and how they are replaced, under the real scheduler and workload controllers.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use e2e::{ControlPlane, Controller, NodeBuilder, eventually, manifests, node};
use k8s_openapi::api::core::v1::Pod;
use kube::api::{DeleteParams, ListParams, Patch, PatchParams};
use kube::{Api, ResourceExt};
use serde_json::json;

const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";
const DAEMON_SET: [&str; 2] = ["--namespace=kube-system", "daemonset/endpointslice-controller-replace"];
const RELEASED: &str = concat!("endpointslice-controller:", env!("CARGO_PKG_VERSION"));

fn machine(name: &str) -> NodeBuilder {
    let room = json!({"status": {"allocatable": {"memory": "8Gi", "pods": "110"}}});
    node(name).label("kubernetes.io/hostname", name).label("kubernetes.io/os", "linux").with(room)
}

/// Does the kubelets' part, and returns the Pods that run: those on a node, unless their image is `broken`.
async fn run_pods(plane: &ControlPlane, namespace: &str) -> Result<Vec<Pod>> {
    let api = Api::<Pod>::namespaced(plane.client(), namespace);
    let mut running = Vec::new();
    for pod in api.list(&ListParams::default().fields("spec.nodeName!=")).await? {
        if pod.metadata.deletion_timestamp.is_some() {
            api.delete(&pod.name_any(), &DeleteParams::default().grace_period(0)).await?;
        } else if image(&pod) != "broken" {
            let ready =
                json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}});
            running.push(
                api.patch_status(&pod.name_any(), &PatchParams::default(), &Patch::Strategic(ready)).await?,
            );
        }
    }
    Ok(running)
}

fn image(pod: &Pod) -> &str {
    pod.spec.as_ref().and_then(|spec| spec.containers[0].image.as_deref()).unwrap_or_default()
}

/// Waits until `wanted` is the only image that runs, and on exactly these nodes.
async fn wait_until_running(
    plane: &ControlPlane,
    namespace: &str,
    wanted: &str,
    nodes: &[&str],
) -> Result<()> {
    eventually(&format!("{wanted} to run on {nodes:?}"), || async {
        let pods = run_pods(plane, namespace).await?;
        let found: BTreeSet<_> = pods
            .iter()
            .filter_map(|pod| Some((image(pod), pod.spec.as_ref()?.node_name.as_deref()?)))
            .collect();
        ensure!(found == nodes.iter().map(|&node| (wanted, node)).collect(), "{found:?} run");
        Ok(())
    })
    .await
}

/// Runs kubectl while the kubelets work. Fails if at any moment no Pod in kube-system is ready.
async fn without_a_gap(plane: &ControlPlane, args: &[&str]) -> Result<()> {
    let kubelets = async {
        let mut ticks = tokio::time::interval(std::time::Duration::from_millis(50));
        loop {
            ticks.tick().await;
            let pods =
                Api::<Pod>::namespaced(plane.client(), "kube-system").list(&ListParams::default()).await?;
            let is_serving = |pod: &Pod| {
                json!(pod)["status"]["phase"] == "Running" && pod.metadata.deletion_timestamp.is_none()
            };
            ensure!(pods.iter().any(is_serving), "no Pod is ready during kubectl {args:?}");
            // A Pod may go between the list and the patch.
            run_pods(plane, "kube-system").await.ok();
            run_pods(plane, "endpointslice-system").await.ok();
        }
    };
    tokio::select! {
        result = plane.kubectl(args) => result.map(drop),
        result = kubelets => result,
    }
}

async fn set_image(plane: &ControlPlane, image: &str) -> Result<()> {
    without_a_gap(plane, &[&["set", "image"], &DAEMON_SET[..], &[&format!("manager={image}")]].concat()).await
}

async fn roll_out(plane: &ControlPlane, image: &str) -> Result<()> {
    set_image(plane, image).await?;
    without_a_gap(plane, &[&["rollout", "status", "--timeout=90s"], &DAEMON_SET[..]].concat()).await
}

#[tokio::test]
async fn no_upgrade_leaves_a_gap_and_rollouts_and_drains_end_even_on_a_single_node() -> Result<()> {
    let plane = ControlPlane::start().await?;
    let controllers = "--controllers=daemonset,deployment,replicaset,disruption,garbagecollector";
    let _manager = Controller::upstream(&plane).args([controllers]).spawn()?;
    let mut scheduler = plane.sandbox().command(plane.assets().program("kube-scheduler")?);
    scheduler.args(["--leader-elect=false", "--secure-port=0", "--kubeconfig"]).arg(plane.kubeconfig());
    let _scheduler = plane.sandbox().spawn(&mut scheduler)?;

    // Admission taints every new Node as not ready. Only the workers lose that taint.
    let reserved = json!({"key": CONTROL_PLANE, "effect": "NoSchedule"});
    let etcd = json!({"key": "node-role.kubernetes.io/etcd", "effect": "NoExecute"});
    let kubeadm = machine("kubeadm").label(CONTROL_PLANE, "").spec(json!({"taints": [reserved]}));
    let rancher = machine("rancher").label(CONTROL_PLANE, "true").spec(json!({"taints": [reserved, etcd]}));
    for worker in ["worker", "spare"] {
        plane.nodes().create(&machine(worker)).await?;
        plane.nodes().patch(worker, json!({"spec": {"taints": null}})).await?;
    }
    plane.nodes().create(&kubeadm).await?;
    let drain =
        async |node| without_a_gap(&plane, &["drain", node, "--ignore-daemonsets", "--timeout=90s"]).await;

    manifests::apply(&plane, "default").await?;
    wait_until_running(&plane, "kube-system", RELEASED, &["kubeadm"]).await?;
    roll_out(&plane, "second").await?;
    wait_until_running(&plane, "kube-system", "second", &["kubeadm"]).await?;
    drain("kubeadm").await?;

    manifests::apply(&plane, "beside").await?;
    wait_until_running(&plane, "endpointslice-system", RELEASED, &["spare", "worker"]).await?;
    drain("spare").await?;
    manifests::apply(&plane, "dry-run").await?;
    wait_until_running(&plane, "endpointslice-dry-run", RELEASED, &["worker"]).await?;

    // A bad release stops no replica.
    plane.nodes().create(&rancher).await?;
    wait_until_running(&plane, "kube-system", "second", &["kubeadm", "rancher"]).await?;
    set_image(&plane, "broken").await?;
    eventually("the rollout to stop", || async {
        let pods = Api::<Pod>::namespaced(plane.client(), "kube-system").list(&ListParams::default()).await?;
        let mut images: Vec<_> =
            pods.iter().filter(|pod| pod.metadata.deletion_timestamp.is_none()).map(image).collect();
        images.sort_unstable();
        ensure!(images == ["broken", "second", "second"], "the Pods have {images:?}");
        Ok(())
    })
    .await?;
    roll_out(&plane, "third").await?;
    wait_until_running(&plane, "kube-system", "third", &["kubeadm", "rancher"]).await
}
