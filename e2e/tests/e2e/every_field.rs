//! A change to any one field that the controller reads reaches the slices, with no other event to help.

use anyhow::{Context, Result, ensure};
use e2e::{ControlPlane, Controller, Namespace, ZONE_LABEL, exact, node, pod, service};
use futures::future::try_join_all;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::PostParams;
use serde_json::{Value, json};

#[tokio::test]
async fn change_to_any_field_reaches_the_slices() -> Result<()> {
    let plane = ControlPlane::start().await?;
    let _controller = Controller::ours(&plane).unlimited().start().await?;
    plane.nodes().create(&node("node-0").zone("a")).await?;
    node_fields_under_auto(&plane.namespace("auto").await?).await?;
    slice_fields(&plane).await?;
    let shop = plane.namespace("shop").await?;
    shop.create_pod(&pod("web", 0).port("http", 8081)).await?;
    shop.create_service(&service("web")).await?;
    shop.wait_until_exact().await?;
    service_fields(&shop).await?;
    pod_and_node_fields(&shop).await
}

/// Requires that a change alters the slices, and that they end up exact.
async fn follows<T>(
    namespace: &Namespace,
    what: &str,
    change: impl Future<Output = Result<T>>,
) -> Result<()> {
    let before = namespace.slices("web").await?;
    change.await.with_context(|| what.to_owned())?;
    namespace.wait_until_exact().await.with_context(|| what.to_owned())?;
    ensure!(namespace.slices("web").await? != before, "{what} changed no slice");
    Ok(())
}

async fn service_fields(shop: &Namespace) -> Result<()> {
    let port = |name, protocol, app_protocol: Option<&str>, target: Value| {
        let port = json!({"name": name, "port": 80, "protocol": protocol, "appProtocol": app_protocol, "targetPort": target});
        json!({"spec": {"ports": [port]}})
    };
    let patches = [
        json!({"metadata": {"labels": {"team": "shop"}}}),
        port("web", "TCP", None, json!(8080)),
        port("web", "UDP", None, json!(8080)),
        port("web", "TCP", None, json!(8080)),
        port("web", "TCP", Some("h2c"), json!(8080)),
        port("web", "TCP", Some("h2c"), json!("http")),
        json!({"spec": {"selector": {"app": "other"}}}),
        json!({"spec": {"selector": {"app": "web"}}}),
        json!({"spec": {"type": "ExternalName", "externalName": "web.invalid"}}),
        json!({"spec": {"type": "ClusterIP", "externalName": null}}),
        json!({"spec": {"ipFamilyPolicy": "RequireDualStack"}}),
        json!({"spec": {"trafficDistribution": "PreferClose"}}),
    ];
    for patch in patches {
        follows(shop, &patch.to_string(), shop.patch_service("web", patch)).await?;
    }
    Ok(())
}

async fn pod_and_node_fields(shop: &Namespace) -> Result<()> {
    let nodes = shop.nodes();
    let label = |key: &str, value: Option<&str>| json!({"metadata": {"labels": {key: value}}});
    follows(shop, "a new zone", nodes.patch("node-0", label(ZONE_LABEL, Some("z")))).await?;
    follows(shop, "no zone", nodes.patch("node-0", label(ZONE_LABEL, None))).await?;
    follows(shop, "no Node", nodes.delete("node-0")).await?;
    follows(shop, "the Node again", nodes.create(&node("node-0").zone("a"))).await?;

    follows(shop, "no label", shop.patch_pod("web-0", label("app", None))).await?;
    follows(shop, "the label again", shop.patch_pod("web-0", label("app", Some("web")))).await?;
    for second in ["fd00::1", "fd00::2"] {
        let ips = json!({"podIPs": [{"ip": e2e::pod_ip(0)}, {"ip": second}]});
        follows(shop, "a second address", shop.patch_pod_status("web-0", ips)).await?;
    }
    follows(shop, "readiness", shop.set_ready("web-0", false)).await?;
    let publish = json!({"spec": {"publishNotReadyAddresses": true}});
    follows(shop, "publishNotReadyAddresses", shop.patch_service("web", publish)).await?;
    follows(shop, "termination", shop.terminate_pod("web-0")).await?;
    follows(shop, "the phase", shop.patch_pod_status("web-0", json!({"phase": "Succeeded"}))).await?;

    follows(shop, "an unscheduled Pod", shop.create_pod(&pod("web", 1).spec(json!({"nodeName": null}))))
        .await?;
    let binding = json!({"apiVersion": "v1", "kind": "Binding", "metadata": {"name": "web-1"}, "target": {"name": "node-0"}});
    let (pods, params) = (shop.api::<Pod>(), PostParams::default());
    let bind =
        async { Ok(pods.create_subresource::<_, Value>("binding", "web-1", &params, &binding).await?) };
    follows(shop, "its Node", bind).await
}

async fn node_fields_under_auto(auto: &Namespace) -> Result<()> {
    let nodes = auto.nodes();
    let hinted = async |what: &str, expected: bool| {
        let has_hints =
            |slices: &[_]| exact::find(slices, "web-0").is_some_and(|it| it.hints.is_some() == expected);
        auto.wait_for_slices("web", has_hints).await.with_context(|| what.to_owned())
    };
    auto.create_pods((0..4).map(|index| pod("web", index))).await?;
    auto.create_service(&service("web").annotation("service.kubernetes.io/topology-mode", "Auto")).await?;
    hinted("one zone", false).await?;
    nodes.create(&node("node-1").zone("b")).await?;
    hinted("a second zone", true).await?;

    for (cpu, expected) in [("0", false), ("4", true)] {
        nodes.patch_status("node-1", json!({"allocatable": {"cpu": cpu}})).await?;
        hinted("allocatable CPU", expected).await?;
    }
    for (status, expected) in [("Unknown", false), ("True", true)] {
        nodes.patch_status("node-1", json!({"conditions": [{"type": "Ready", "status": status}]})).await?;
        hinted("the Ready condition", expected).await?;
    }
    for role in ["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"] {
        for value in [Some(""), None] {
            nodes.patch("node-1", json!({"metadata": {"labels": {role: value}}})).await?;
            hinted(role, value.is_none()).await?;
        }
    }
    nodes.delete("node-1").await?;
    hinted("one zone again", false).await.map(drop)
}

/// Each edit has its own namespace, so that the repairs, which wait a second, wait together.
async fn slice_fields(plane: &ControlPlane) -> Result<()> {
    let edits = [
        ("/metadata/labels/team", json!("other")),
        ("/metadata/labels/kubernetes.io~1service-name", json!("other")),
        ("/metadata/ownerReferences", json!([])),
        ("/ports/0/name", json!("other")),
        ("/ports/0/port", json!(1)),
        ("/ports/0/protocol", json!("UDP")),
        ("/endpoints/0/addresses/0", json!("10.200.0.1")),
        ("/endpoints/0/conditions/ready", json!(false)),
        ("/endpoints/0/conditions/serving", json!(false)),
        ("/endpoints/0/conditions/terminating", json!(true)),
        ("/endpoints/0/hints", Value::Null),
        ("/endpoints/0/hostname", json!("other")),
        ("/endpoints/0/nodeName", json!("other")),
        ("/endpoints/0/targetRef/name", json!("other")),
        ("/endpoints/0/targetRef/uid", json!("other")),
        ("/endpoints/0/zone", json!("other")),
    ];
    try_join_all((0..).zip(edits).map(async |(index, (pointer, value))| {
        let namespace = plane.namespace(&format!("edit-{index}")).await?;
        namespace.create_pod(&pod("web", 0).spec(json!({"hostname": "first", "subdomain": "web"}))).await?;
        let web = service("web").label("team", "shop").spec(json!({"trafficDistribution": "PreferClose"}));
        namespace.create_service(&web).await?;
        namespace.wait_until_exact().await?;

        let slice = namespace.slices("web").await?.remove(0);
        let mut edited = json!(slice);
        *edited.pointer_mut(pointer).context(pointer)? = value;
        follows(&namespace, pointer, namespace.patch_slice(&slice.name_any(), edited)).await
    }))
    .await
    .map(drop)
}
