//! The API server refuses some writes. That must cost only what was refused, and only while it lasts.

use anyhow::Result;
use e2e::{Admission, ControlPlane, Webhook, exact, pod, service};
use endpointslice_controller::endpointslice_core::{Endpoint, Ports, SliceSet, Verb};
use endpointslice_controller::{Error, sync_slices};
use k8s_openapi::api::core::v1::{Namespace, ResourceQuota};
use kube::Api;
use kube::api::{DeleteParams, PostParams};
use serde_json::{Value, json};

use super::scene::Scene;

const FORBIDDEN: &str = "10.66.0.1";
const POLICY: &str = r#"
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: ban}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [discovery.k8s.io], apiVersions: [v1], resources: [endpointslices], operations: [CREATE, UPDATE]}
  validations:
    - expression: object.metadata.labels["kubernetes.io/service-name"] != "banned"
      message: this Service is banned
    - expression: '!has(object.endpoints) || object.endpoints == null || object.endpoints.all(e, e.addresses[0] != "10.66.0.1")'
      message: this address is forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: ban}
spec: {policyName: ban, validationActions: [Deny]}
"#;

#[tokio::test]
async fn service_refused_by_a_policy_does_not_hold_up_the_others() -> Result<()> {
    let scene = Scene::new().await?;
    let _leader = scene.lead(scene.controller().args(["--concurrent-service-endpoint-syncs=1"])).await?;
    let policy = scene.plane.sandbox().write("policy.yaml", POLICY)?.display().to_string();
    scene.plane.kubectl(&["apply", "--filename", &policy]).await?;
    let annex = scene.plane.namespace("annex").await?;
    annex.wait_until_refused("banned", "192.0.2.1").await?;

    annex.create_pod(&pod("banned", 0)).await?;
    annex.create_service(&service("banned")).await?;
    let event = annex.wait_for_event("banned", "FailedToUpdateEndpointSlices").await?;
    assert!(event.message.as_ref().is_some_and(|text| text.contains("this Service is banned")), "{event:?}");
    scene.churn().await?;
    scene.expect_recovery().await?;
    assert_eq!(annex.slices("banned").await?, []);

    scene.plane.kubectl(&["delete", "--filename", &policy]).await?;
    annex.wait_until_exact().await
}

#[tokio::test]
async fn a_policy_against_every_address_freezes_the_slices_through_edits_and_restarts() -> Result<()> {
    let scene = Scene::new().await?;
    let policy = POLICY.replace(&format!("e.addresses[0] != {FORBIDDEN:?}"), "false");
    let policy = scene.plane.sandbox().write("policy.yaml", policy)?.display().to_string();
    scene.plane.kubectl(&["apply", "--filename", &policy]).await?;
    scene.shop.wait_until_refused("web", "192.0.2.1").await?;
    for edit in 0..3 {
        scene.shop.patch_service("web", json!({"metadata": {"labels": {"edit": edit.to_string()}}})).await?;
        let controller = scene.controller().args(["--leader-elect=false"]).start().await?;
        let has_tried_all = || async {
            let errors =
                controller.metrics().await?.sum("endpoint_slice_controller_syncs", &[("result", "error")]);
            anyhow::ensure!(errors > 3.0, "{errors} writes were refused");
            Ok(())
        };
        controller.wait_until("try each slice, and one again", has_tried_all).await?;
    }
    scene.expect_healthy_pods_stayed().await
}

#[tokio::test]
async fn full_quota_holds_up_neither_withdrawals_nor_other_services() -> Result<()> {
    let scene = Scene::new().await?;
    let _leader = scene.lead(scene.controller().args(["--concurrent-service-endpoint-syncs=1"])).await?;
    scene.shop.fill_slice_quota(3).await?;

    scene.churn().await?;
    let event = scene.shop.wait_for_event("web", "FailedToUpdateEndpointSlices").await?;
    assert!(event.message.as_ref().is_some_and(|text| text.contains("exceeded quota")), "{event:?}");
    scene.shop.set_ready("web-5", false).await?;
    scene.shop.wait_for_traffic("web", "web-5", false).await?;
    let annex = scene.plane.namespace("annex").await?;
    annex.create_pod(&pod("cart", 0)).await?;
    annex.create_service(&service("cart")).await?;
    annex.wait_until_exact().await?;

    scene.shop.api::<ResourceQuota>().delete("slices", &DeleteParams::default()).await?;
    scene.expect_recovery().await
}

#[tokio::test]
async fn a_forbidden_address_costs_only_its_own_pod() -> Result<()> {
    let scene = Scene::new().await?;
    let (shop, policy) =
        (&scene.shop, scene.plane.sandbox().write("policy.yaml", POLICY)?.display().to_string());
    scene.plane.kubectl(&["apply", "--filename", &policy]).await?;
    shop.wait_until_refused("web", FORBIDDEN).await?;
    shop.create_pods([pod("web", 20).ips(&[FORBIDDEN]), pod("web", 21)]).await?;
    // So that every slice has both room and a withdrawal to make.
    for slice in shop.slices("web").await? {
        let names = exact::endpoints(&slice).iter().map(exact::pod_name);
        for name in names.filter(|name| name.ends_with(['1', '3', '5', '7', '9'])) {
            shop.delete_pod(name).await?;
        }
    }
    let _leader = scene.controller().start().await?;
    for (name, gets_traffic) in [("web-1", false), ("web-5", false), ("web-11", false), ("web-21", true)] {
        shop.wait_for_traffic("web", name, gets_traffic).await?;
    }
    e2e::eventually("an event that names the Pod", || async {
        let events = scene.plane.kubectl(&["get", "events", "--namespace=shop"]).await?;
        let names_it =
            |line: &str| line.contains("Pod web-20 is left out") && line.contains("address is forbidden");
        anyhow::ensure!(events.lines().any(names_it), "{events}");
        Ok(())
    })
    .await?;

    let (client, set) = (scene.plane.client(), SliceSet::builder("shop", "db", "test").build()?);
    let machines = |addresses: [&str; 3]| addresses.map(|address| (Endpoint::new(address), Ports::default()));
    sync_slices(&client, &set, machines(["192.0.2.1", "192.0.2.2", "192.0.2.3"])).await?;
    let refused = sync_slices(&client, &set, machines(["192.0.2.1", FORBIDDEN, "192.0.2.4"])).await;
    let Err(Error::Write { left_out, .. }) = refused else { panic!("{refused:?}") };
    assert_eq!(Vec::from_iter(left_out.iter().map(|it| it.endpoint.address().to_string())), [FORBIDDEN]);
    let stored = shop.slices("db").await?;
    assert_eq!(
        Vec::from_iter(stored.iter().flat_map(exact::endpoints).map(|it| &it.addresses[0])),
        ["192.0.2.1", "192.0.2.4"]
    );
    endpointslice_controller::remove_slices(&client, &set).await?;

    scene.plane.kubectl(&["delete", "--filename", &policy]).await?;
    scene.expect_recovery().await
}

async fn expect_no_time_out(plane: &ControlPlane) -> Result<()> {
    let failed = [("error_type", "calling_webhook_error")];
    let failures = plane.metrics().await?.sum("apiserver_admission_webhook_rejection_count", &failed);
    assert_eq!(failures, 0.0, "the withdrawal waited for a webhook to time out");
    Ok(())
}

fn holds(request: &Value, address: &str) -> bool {
    request["object"]["endpoints"].as_array().into_iter().flatten().any(|it| it["addresses"][0] == address)
}

#[tokio::test]
async fn no_webhook_holds_up_a_withdrawal_whatever_it_answers() -> Result<()> {
    let scene = Scene::new().await?;
    let (plane, annex) = (&scene.plane, scene.plane.namespace("annex").await?);
    let _leader = scene.lead(scene.controller().args(["--concurrent-service-endpoint-syncs=1"])).await?;
    let webhook = Webhook::start(plane, &annex).await?;
    for code in [401, 404, 409, 429, 500] {
        let app = format!("code-{code}");
        webhook.decide(move |request| {
            if holds(request, FORBIDDEN) { Admission::Deny(code) } else { Admission::Allow(vec![]) }
        });
        annex.create_pods((0..2).map(|index| pod(&app, index))).await?;
        annex.create_service(&service(&app)).await?;
        annex.wait_for_traffic(&app, &format!("{app}-1"), true).await?;
        annex.create_pod(&pod(&app, 2).ips(&[FORBIDDEN])).await?;
        annex.delete_pod(&format!("{app}-1")).await?;
        annex.wait_for_traffic(&app, &format!("{app}-1"), false).await?;
        annex.create_pod(&pod(&app, 3)).await?;
        annex.wait_for_traffic(&app, &format!("{app}-3"), true).await?;
        assert_eq!(annex.slices(&app).await?.len(), 1, "status {code}");
    }

    // `sync_slices` goes on past a slice that it may not touch.
    let (client, set) = (plane.client(), SliceSet::builder("annex", "db", "test").max_endpoints(1).build()?);
    let machines =
        |last: u8| (1..=last).map(|number| (Endpoint::new(format!("192.0.2.{number}")), Ports::default()));
    sync_slices(&client, &set, machines(4)).await?;
    let mut locked = Value::Null;
    webhook.decide(move |request| {
        if locked.is_null() && request["oldObject"]["metadata"]["generateName"] == "db-" {
            locked = request["name"].clone();
        }
        if request["name"] == locked { Admission::Deny(404) } else { Admission::Allow(vec![]) }
    });
    let refused = sync_slices(&client, &set, machines(0)).await;
    assert!(matches!(refused, Err(Error::Write { verb: Verb::Update | Verb::Delete, .. })), "{refused:?}");
    assert_eq!(annex.slices("db").await?.len(), 1);

    // Another namespace's withdrawal hangs, and has taken the only worker.
    let (hangs, mut hanging) = tokio::sync::watch::channel(());
    webhook.decide(move |_| {
        hangs.send_replace(());
        Admission::Hang
    });
    annex.set_ready("code-500-0", false).await?;
    hanging.changed().await?;
    scene.shop.set_ready("web-7", false).await?;
    scene.shop.wait_for_traffic("web", "web-7", false).await?;
    expect_no_time_out(plane).await?;
    scene.expect_healthy_pods_stayed().await
}

#[tokio::test]
async fn a_create_that_hangs_holds_up_no_withdrawal_of_its_own_service() -> Result<()> {
    let scene = Scene::new().await?;
    let plane = &scene.plane;
    let _leader = scene.lead(scene.controller().args(["--concurrent-service-endpoint-syncs=1"])).await?;
    let (hangs, mut hanging) = tokio::sync::watch::channel(0);
    let webhook = Webhook::start(plane, &scene.shop).await?;
    webhook.decide(move |request| {
        hangs.send_modify(|count| *count += usize::from(request["operation"] == "CREATE"));
        if request["operation"] == "CREATE" { Admission::Hang } else { Admission::Allow(vec![]) }
    });
    scene.shop.create_pods((30..35).map(|index| pod("web", index))).await?;
    hanging.wait_for(|count| *count > 0).await?;
    scene.shop.set_ready("web-5", false).await?;
    scene.shop.wait_for_traffic("web", "web-5", false).await?;
    expect_no_time_out(plane).await?;
    scene.expect_healthy_pods_stayed().await
}

#[tokio::test]
async fn neither_full_annotations_nor_a_namespace_that_comes_back_stop_the_writes() -> Result<()> {
    let scene = Scene::new().await?;
    let _leader = scene.lead(scene.controller()).await?;
    let annotations =
        json!({"note": "x".repeat(256 * 1024 - 4), "endpoints.kubernetes.io/last-change-trigger-time": null});
    for slice in scene.shop.slices("web").await? {
        scene
            .shop
            .patch_slice(
                &slice.metadata.name.unwrap_or_default(),
                json!({"metadata": {"annotations": annotations}}),
            )
            .await?;
    }
    let unready = json!([{"type": "Ready", "status": "False", "lastTransitionTime": "2026-01-01T00:00:00Z"}]);
    scene.shop.patch_pod_status("web-5", json!({"conditions": unready})).await?;
    scene.shop.wait_for_traffic("web", "web-5", false).await?;

    let (annex, namespaces) =
        (scene.plane.namespace("annex").await?, Api::<Namespace>::all(scene.plane.client()));
    annex.create_pod(&pod("cart", 0)).await?;
    annex.create_service(&service("cart")).await?;
    annex.wait_until_exact().await?;
    namespaces.delete("annex", &DeleteParams::default()).await?;
    annex.wait_until_refused("cart", "192.0.2.1").await?;
    let before = scene.plane.slice_write_requests().await?;
    annex.delete_slice(&annex.slices("cart").await?.remove(0).metadata.name.unwrap_or_default()).await?;
    e2e::eventually("a create to be refused", || async {
        anyhow::ensure!(scene.plane.slice_write_requests().await? >= before + 2);
        Ok(())
    })
    .await?;
    let mut ending = namespaces.get("annex").await?;
    ending.spec = None;
    namespaces.replace_subresource("finalize", "annex", &PostParams::default(), &ending).await?;
    scene.plane.namespace("annex").await?.wait_until_exact().await
}
