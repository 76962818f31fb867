//! The API server refuses one Service's writes for good.

use anyhow::{Result, ensure};
use e2e::{Namespace, SERVICE_NAME_LABEL, eventually, exact, pod, service};
use k8s_openapi::api::core::v1::ResourceQuota;
use k8s_openapi::api::discovery::v1::EndpointSlice;
use kube::api::{DeleteParams, Patch, PatchParams, PostParams};
use serde_json::{from_value, json};

use super::scene::Scene;

const POLICY: &str = r#"
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: ban}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [discovery.k8s.io], apiVersions: [v1], resources: [endpointslices], operations: [CREATE]}
  validations:
    - expression: object.metadata.labels["kubernetes.io/service-name"] != "banned"
      message: this Service is banned
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: ban}
spec: {policyName: ban, validationActions: [Deny]}
"#;

/// Admission works from caches, so a new rule takes a moment to apply.
async fn wait_until_creates_are_refused(namespace: &Namespace, service: &str) -> Result<()> {
    let slice: EndpointSlice = from_value(json!({
        "metadata": {"name": "trial", "labels": {SERVICE_NAME_LABEL: service}},
        "addressType": "IPv4",
    }))?;
    let trial = PostParams { dry_run: true, ..PostParams::default() };
    eventually("creates to be refused", || async {
        ensure!(namespace.api().create(&trial, &slice).await.is_err(), "one was accepted");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn service_refused_by_a_policy_does_not_hold_up_the_others() -> Result<()> {
    let scene = Scene::new().await?;
    let _leader = scene.lead(scene.controller().args(["--concurrent-service-endpoint-syncs=1"])).await?;
    let policy = scene.plane.sandbox().write("policy.yaml", POLICY)?.display().to_string();
    scene.plane.kubectl(&["apply", "--filename", &policy]).await?;
    let annex = scene.plane.namespace("annex").await?;
    wait_until_creates_are_refused(&annex, "banned").await?;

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
async fn full_quota_holds_up_neither_withdrawals_nor_other_services() -> Result<()> {
    let scene = Scene::new().await?;
    let _leader = scene.lead(scene.controller().args(["--concurrent-service-endpoint-syncs=1"])).await?;
    let (quotas, three) =
        (scene.shop.api::<ResourceQuota>(), json!({"count/endpointslices.discovery.k8s.io": "3"}));
    let quota = from_value(json!({"metadata": {"name": "slices"}, "spec": {"hard": three}}))?;
    quotas.create(&PostParams::default(), &quota).await?;
    let full = Patch::Merge(json!({"status": {"hard": three, "used": three}}));
    quotas.patch_status("slices", &PatchParams::default(), &full).await?;
    wait_until_creates_are_refused(&scene.shop, "web").await?;

    scene.churn().await?;
    let event = scene.shop.wait_for_event("web", "FailedToUpdateEndpointSlices").await?;
    assert!(event.message.as_ref().is_some_and(|text| text.contains("exceeded quota")), "{event:?}");
    scene.shop.set_ready("web-5", false).await?;
    scene
        .shop
        .wait_for_slices("web", |slices| !exact::find(slices, "web-5").is_some_and(exact::is_ready))
        .await?;
    let annex = scene.plane.namespace("annex").await?;
    annex.create_pod(&pod("cart", 0)).await?;
    annex.create_service(&service("cart")).await?;
    annex.wait_until_exact().await?;

    quotas.delete("slices", &DeleteParams::default()).await?;
    scene.expect_recovery().await
}
