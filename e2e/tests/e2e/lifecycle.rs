//! Starting against a server that is not ready for us, and stopping.

use anyhow::{Context, Result};
use e2e::{ControlPlane, Controller, Signal, node, pod, service};
use serde_json::json;

#[tokio::test]
async fn unreachable_server_and_missing_permission_are_explained_and_retried() -> Result<()> {
    let mut plane = ControlPlane::builder().user("newcomer", "newcomer-token", &[]).start().await?;
    plane.nodes().create(&node("node-0")).await?;
    let shop = plane.namespace("shop").await?;
    shop.create_pod(&pod("web", 0)).await?;
    shop.create_service(&service("web")).await?;
    let kubeconfig = plane.write_kubeconfig("newcomer", &plane.url(), json!({"token": "newcomer-token"}))?;
    let grant = async |plane: &ControlPlane, role: &str, verbs: &str, resources: &str| {
        plane.kubectl(&["create", "clusterrole", role, "--verb", verbs, "--resource", resources]).await?;
        plane.kubectl(&["create", "clusterrolebinding", role, "--clusterrole", role, "--user=newcomer"]).await
    };
    grant(&plane, "all-but-pods", "get,list,watch,create,update,delete", "nodes,services,endpointslices")
        .await?;

    plane.stop_api_server();
    let controller = Controller::ours(&plane).kubeconfig(kubeconfig).spawn()?;
    let unreachable = controller.wait_for_line("cannot reach the API server").await?;
    assert!(unreachable.contains(&plane.port().to_string()), "it names no address: {unreachable}");
    assert!(unreachable.contains("refused"), "it names no cause: {unreachable}");

    plane.start_api_server().await?;
    let denied = controller
        .wait_until("miss the permission to list Pods", || async {
            controller
                .lines_with("permission denied")
                .into_iter()
                .find(|line| line.contains("pods"))
                .context("not yet")
        })
        .await?;
    assert!(denied.contains("list") && denied.contains("newcomer"), "{denied}");
    assert_eq!(plane.slice_write_requests().await?, 0, "it wrote before it knew the Pods");

    grant(&plane, "pods", "list,watch", "pods").await?;
    shop.wait_until_exact().await
}

#[tokio::test]
async fn both_signals_end_it_cleanly_with_or_without_a_server() -> Result<()> {
    let mut plane = ControlPlane::start().await?;
    for signal in [Signal::TERM, Signal::INT] {
        let controller = Controller::ours(&plane).start().await?;
        assert_eq!(controller.stop(signal).await?.code(), Some(0), "{signal:?}");
    }
    plane.stop_api_server();
    for signal in [Signal::TERM, Signal::INT] {
        let controller = Controller::ours(&plane).spawn()?;
        controller.wait_for_line("cannot reach the API server").await?;
        assert_eq!(controller.stop(signal).await?.code(), Some(0), "{signal:?} without a server");
    }
    Ok(())
}
