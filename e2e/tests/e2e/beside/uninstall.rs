//! The chart's pre-delete hook, with its own arguments under its own account.

use anyhow::Result;
use e2e::{SELECTOR_ANNOTATION, Signal, helm_uninstall, manifests, service};
use serde_json::json;

use super::{Cluster, OURS, UPSTREAMS};

const NAMESPACE: &str = "endpointslice-system";

#[tokio::test]
async fn an_uninstall_releases_all_or_stops_and_leaves_no_rights_behind() -> Result<()> {
    let cluster = Cluster::new().await?;
    let (plane, shop) = (&cluster.plane, &cluster.shop);
    let chart = manifests::path("chart").display().to_string();
    let install = ["install", "slices", &chart, "-n", NAMESPACE, "--create-namespace"];
    let start = async |namespace: &str| {
        let election = ["--leader-elect".into(), format!("--leader-elect-resource-namespace={namespace}")];
        let controller = cluster.ours().args(election).start().await?;
        controller.wait_for_line("became the leader").await.map(|_| controller)
    };
    let adopted = || anyhow::Ok(cluster.run(&["adopted"])?.stdout.lines().count());
    cluster.take_over().await?;

    plane.helm(&install).await?;
    let other = start("kube-system").await?;
    let (is_uninstalled, log) = helm_uninstall(plane, "slices", NAMESPACE).await?;
    assert!(is_uninstalled && log.contains("another installation") && adopted()? == 1, "{log}");
    other.stop(Signal::TERM).await?;

    plane.helm(&install).await?;
    let _controller = start(NAMESPACE).await?;
    let set_based =
        service("wide").spec(json!({"selector": null})).annotation(SELECTOR_ANNOTATION, "app in (web,db)");
    shop.create_service(&set_based).await?;
    shop.wait_for_endpoints("web", OURS).await?;
    let (is_uninstalled, log) = helm_uninstall(plane, "slices", NAMESPACE).await?;
    assert!(!is_uninstalled && log.contains("cannot release shop/wide") && adopted()? == 2, "{log}");
    let objects = plane
        .kubectl(&["get", "sa,clusterrole,clusterrolebinding,deploy", "-n", NAMESPACE, "-oname"])
        .await?;
    assert!(!objects.contains("uninstall") && objects.contains("deployment.apps/endpointslice"), "{objects}");

    shop.delete_service("wide").await?;
    let (is_uninstalled, log) = helm_uninstall(plane, "slices", NAMESPACE).await?;
    assert!(is_uninstalled && !log.contains("warning") && adopted()? == 0, "{log}");
    shop.wait_for_endpoints("web", UPSTREAMS).await
}
