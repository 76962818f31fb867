//! Which Services get slices, and which slices are the controller's.

use anyhow::{Result, ensure};
use e2e::{MANAGED_BY_LABEL, MANAGER, SERVICE_NAME_LABEL, eventually, exact, pod, service};
use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::api::discovery::v1::EndpointSlice;
use kube::api::PostParams;
use kube::{Api, ResourceExt};
use serde_json::{Value, from_value, json};

use super::twins::{Side, Story};

pub fn held_by_finalizer() -> Value {
    json!({"metadata": {"finalizers": ["example.com/hold"]}})
}

async fn plant_slice(side: &Side, name: &str, manager: &str) -> Result<EndpointSlice> {
    let slice = json!({
        "metadata": {"name": name, "labels": {SERVICE_NAME_LABEL: "web", MANAGED_BY_LABEL: manager}},
        "addressType": "IPv4",
        "ports": [{"name": "http", "port": 8080}],
        "endpoints": [{"addresses": ["10.200.0.1"]}],
    });
    Ok(side.api().create(&PostParams::default(), &from_value(slice)?).await?)
}

/// The other stories supply Pods with the same labels in other namespaces.
pub async fn selector_matches_exact_labels_in_its_namespace(story: &Story) -> Result<()> {
    let selector = |labels: Value| json!({"selector": labels});
    story
        .step("three selectors over the same Pods", async |side| {
            side.create_service(&service("front").spec(selector(json!({"app": "web", "tier": "front"}))))
                .await?;
            side.create_service(&service("blank").spec(selector(json!({"app": "web", "tier": ""})))).await?;
            let tiered = |app, index, tier| pod(app, index).label("tier", tier);
            let pods =
                [pod("web", 0), tiered("web", 1, "front"), tiered("web", 2, ""), tiered("db", 3, "front")];
            side.deploy(service("web"), pods).await
        })
        .await?;
    for tier in [Some("front"), Some(""), None] {
        let labels = json!({"metadata": {"labels": {"tier": tier}}});
        story.step("a Pod is relabelled", async |side| side.patch_pod("web-0", labels.clone()).await).await?;
    }
    story
        .step("a selector widens", async |side| side.set_spec("front", selector(json!({"app": null}))).await)
        .await
}

pub async fn services_without_selector_or_of_type_external_name_get_no_slices(story: &Story) -> Result<()> {
    story
        .step("neither gets any", async |side| {
            let external = json!({"type": "ExternalName", "externalName": "web.invalid"});
            side.create_service(&service("alias").selecting("web").spec(external)).await?;
            side.deploy(service("manual").spec(json!({"selector": null})), [pod("web", 0)]).await?;
            side.barrier.pass().await?;
            ensure!(side.all_slices().await?.is_empty());
            Ok(())
        })
        .await?;
    story
        .step("both become ordinary", async |side| {
            side.set_spec("alias", json!({"type": "ClusterIP", "externalName": null})).await?;
            side.set_spec("manual", json!({"selector": {"app": "web"}})).await
        })
        .await
}

pub async fn other_managers_slices_are_untouched(story: &Story) -> Result<()> {
    story
        .step("a Service appears beside a foreign slice", async |side| {
            let planted = plant_slice(side, "foreign", "example.com").await?;
            side.deploy(service("web"), [pod("web", 0)]).await?;
            side.exact().await?;
            side.barrier.pass_repairs().await?;
            ensure!(side.api::<EndpointSlice>().get("foreign").await? == planted);
            Ok(())
        })
        .await
}

pub async fn slices_of_a_namesake_or_no_owner_are_deleted_not_reused(story: &Story) -> Result<()> {
    story
        .step("a slice without an owner is there first", async |side| {
            plant_slice(side, "ownerless", MANAGER).await?;
            side.barrier.pass_repairs().await?;
            side.deploy(service("web"), [pod("web", 0)]).await?;
            side.exact().await?;
            ensure!(side.only_slice("web").await?.name_any() != "ownerless");
            Ok(())
        })
        .await?;
    story
        .step("the Service is deleted, then made again", async |side| {
            let old = side.only_slice("web").await?;
            side.delete_service("web").await?;
            side.barrier.pass().await?;
            ensure!(side.only_slice("web").await? == old, "the slice is the garbage collector's to delete");
            side.create_service(&service("web")).await?;
            side.exact().await?;
            ensure!(side.only_slice("web").await?.uid() != old.uid());
            Ok(())
        })
        .await
}

pub async fn service_being_deleted_gets_no_creates(story: &Story) -> Result<()> {
    let web = service("web").target_port("http").with(held_by_finalizer());
    let listening = |index, port| pod("web", index).port("http", port);
    story
        .step("two slices", async |side| side.deploy(web.clone(), [listening(0, 80), listening(1, 81)]).await)
        .await?;
    story
        .step("a slice is still deleted", async |side| {
            side.delete_service("web").await?;
            side.barrier.pass().await?;
            side.delete_pod("web-1").await
        })
        .await?;
    story
        .inexact_step("one is still updated, but none is created", async |side| {
            side.create_pod(&listening(2, 82)).await?;
            side.set_ready("web-0", false).await?;
            let withdrawn =
                |slices: &[_]| exact::find(slices, "web-0").is_some_and(|it| !exact::is_ready(it));
            side.wait_for_slices("web", withdrawn).await?;
            side.barrier.pass().await?;
            side.only_slice("web").await
        })
        .await
}

pub async fn terminating_namespace_is_no_error(story: &Story) -> Result<()> {
    let manual = service("web").spec(json!({"selector": null}));
    story.step("no slice yet", async |side| side.deploy(manual.clone(), [pod("web", 0)]).await).await?;
    story
        .inexact_step("a slice is needed after the namespace was deleted", async |side| {
            let namespaces = Api::<Namespace>::all(side.api::<EndpointSlice>().into_client());
            namespaces.delete(side.name(), &Default::default()).await?;
            let trial =
                from_value::<EndpointSlice>(json!({"metadata": {"name": "trial"}, "addressType": "IPv4"}))?;
            eventually("the server to refuse creates", || async {
                let outcome =
                    side.api().create(&PostParams { dry_run: true, ..Default::default() }, &trial).await;
                ensure!(
                    matches!(&outcome, Err(kube::Error::Api(status)) if status.is_forbidden()),
                    "{outcome:?}"
                );
                Ok(())
            })
            .await?;
            side.set_spec("web", json!({"selector": {"app": "web"}})).await?;
            side.barrier.pass_repairs().await?;
            ensure!(side.all_slices().await?.is_empty());
            Ok(())
        })
        .await
}

pub async fn outside_edits_and_deletes_are_repaired(story: &Story) -> Result<()> {
    story
        .step("one slice", async |side| side.deploy(service("web"), [pod("web", 0), pod("web", 1)]).await)
        .await?;
    let edits = [
        json!({"endpoints": [{"addresses": ["10.200.0.1"]}]}),
        json!({"ports": [{"name": "other", "port": 1}]}),
        json!({"metadata": {"labels": {"stray": "label"}}}),
    ];
    for edit in edits {
        let apply = async |side: &Side| {
            side.patch_slice(&side.only_slice("web").await?.name_any(), edit.clone()).await
        };
        story.step(&format!("it is edited: {edit}"), apply).await?;
    }
    story
        .step("it is deleted", async |side| {
            side.delete_slice(&side.only_slice("web").await?.name_any()).await
        })
        .await
}
