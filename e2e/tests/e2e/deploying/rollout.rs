//! Where the Pods land and how they are replaced, under the real scheduler and Deployment controller.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use e2e::{ControlPlane, Controller, NodeBuilder, eventually, manifests, node};
use k8s_openapi::api::core::v1::Pod;
use kube::api::{DeleteParams, ListParams, Patch, PatchParams};
use kube::{Api, ResourceExt};
use serde_json::json;

const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";
const DEPLOYMENT: [&str; 2] = ["--namespace=kube-system", "deployment/endpointslice-controller"];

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

async fn set_image(plane: &ControlPlane, image: &str) -> Result<()> {
    plane
        .kubectl(&[&["set", "image"], &DEPLOYMENT[..], &[&format!("manager={image}")]].concat())
        .await
        .map(drop)
}

#[tokio::test]
async fn pods_land_on_control_plane_nodes_and_roll_even_on_a_single_one() -> Result<()> {
    let plane = ControlPlane::start().await?;
    let _manager = Controller::upstream(&plane).args(["--controllers=deployment,replicaset"]).spawn()?;
    let mut scheduler = plane.sandbox().command(plane.assets().program("kube-scheduler")?);
    scheduler.args(["--leader-elect=false", "--secure-port=0", "--kubeconfig"]).arg(plane.kubeconfig());
    let _scheduler = plane.sandbox().spawn(&mut scheduler)?;

    // Admission taints every new Node as not ready. Only the worker loses that taint.
    let reserved = json!({"key": CONTROL_PLANE, "effect": "NoSchedule"});
    let etcd = json!({"key": "node-role.kubernetes.io/etcd", "effect": "NoExecute"});
    let kubeadm = machine("kubeadm").label(CONTROL_PLANE, "").spec(json!({"taints": [reserved]}));
    let rancher = machine("rancher").label(CONTROL_PLANE, "true").spec(json!({"taints": [reserved, etcd]}));
    plane.nodes().create(&machine("worker")).await?;
    plane.nodes().patch("worker", json!({"spec": {"taints": null}})).await?;
    plane.nodes().create(&kubeadm).await?;

    let released = concat!("endpointslice-controller:", env!("CARGO_PKG_VERSION"));
    manifests::apply(&plane, "default").await?;
    manifests::apply(&plane, "dry-run").await?;
    wait_until_running(&plane, "endpointslice-dry-run", released, &["worker"]).await?;
    wait_until_running(&plane, "kube-system", released, &["kubeadm"]).await?;
    set_image(&plane, "second").await?;
    wait_until_running(&plane, "kube-system", "second", &["kubeadm"]).await?;

    plane.nodes().create(&rancher).await?;
    wait_until_running(&plane, "kube-system", "second", &["kubeadm", "rancher"]).await?;

    // With the optional patch, a bad release leaves one replica running.
    let patch = manifests::path("default/one_at_a_time_patch.yaml").display().to_string();
    plane.kubectl(&[&["patch", "--patch-file", &patch], &DEPLOYMENT[..]].concat()).await?;
    set_image(&plane, "broken").await?;
    eventually("the rollout to stop half way", || async {
        run_pods(&plane, "kube-system").await?;
        let pods = Api::<Pod>::namespaced(plane.client(), "kube-system").list(&ListParams::default()).await?;
        let mut images: Vec<_> = pods.iter().map(image).collect();
        images.sort_unstable();
        ensure!(images == ["broken", "second"], "the Pods have {images:?}");
        Ok(())
    })
    .await
}
