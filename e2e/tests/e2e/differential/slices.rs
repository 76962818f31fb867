//! A slice's size, name and metadata.

use anyhow::{Result, ensure};
use e2e::{MANAGED_BY_LABEL, SERVICE_NAME_LABEL, pod, service};
use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;
use serde_json::json;

use super::twins::{Side, Story};
use super::view::TRIGGER_TIME;

pub async fn slices_hold_one_family_and_at_most_the_maximum(story: &Story) -> Result<()> {
    let pods =
        (0..9).map(|index| pod("web", index).ips(&[&format!("10.1.0.{index}"), &format!("fd00::1:{index}")]));
    let expect_slices = async |side: &Side, count| {
        side.exact().await?;
        ensure!(side.slices("web").await?.len() == count, "expected {count} slices");
        Ok(())
    };
    story
        .step("nine Pods, four to a slice", async |side| {
            side.deploy(service("web").dual_stack(), pods.clone()).await?;
            expect_slices(side, 6).await
        })
        .await?;
    story
        .step("the Service drops IPv6", async |side| {
            side.set_spec("web", json!({"ipFamilyPolicy": "SingleStack"})).await?;
            expect_slices(side, 3).await
        })
        .await?;
    let only_ipv6 = service("six").selecting("web").spec(json!({"ipFamilies": ["IPv6"]}));
    story.step("a Service has only IPv6", async |side| side.create_service(&only_ipv6).await).await
}

pub async fn long_names_are_cut(story: &Story) -> Result<()> {
    for length in [1, 57, 58, 63] {
        let name = "n".repeat(length);
        story
            .step(&format!("a name of {length}"), async |side| {
                side.create_service(&service(&name)).await?;
                side.exact().await?;
                let slice = side.only_slice(&name).await?.name_any();
                let prefix: String = format!("{name}-").chars().take(58).collect();
                ensure!(slice.strip_prefix(&prefix).is_some_and(|suffix| suffix.len() == 5), "it is {slice}");
                Ok(())
            })
            .await?;
    }
    Ok(())
}

pub async fn labels_follow_the_service(story: &Story) -> Result<()> {
    let decorated = |name| {
        service(name)
            .selecting("web")
            .label("team", "shop")
            .label(SERVICE_NAME_LABEL, "other")
            .label(MANAGED_BY_LABEL, "other")
            .label("service.kubernetes.io/headless", "yes")
            .annotation("note", "not copied")
    };
    story
        .step("Services with the reserved keys", async |side| {
            side.create_service(&decorated("headless").headless()).await?;
            side.deploy(decorated("web"), (0..5).map(|index| pod("web", index))).await
        })
        .await?;
    for labels in [json!({"team": "sales", "empty": ""}), json!({"team": null})] {
        let patch = json!({"metadata": {"labels": labels}});
        story.step("labels change", async |side| side.patch_service("web", patch.clone()).await).await?;
    }
    Ok(())
}

pub async fn family_without_endpoints_has_one_placeholder(story: &Story) -> Result<()> {
    story.step("no Pods", async |side| side.create_service(&service("web").dual_stack()).await).await?;
    story
        .step("IPv4 Pods", async |side| side.create_pods((0..5).map(|index| pod("web", index))).await)
        .await?;
    story
        .step("they all go", async |side| {
            for index in 0..5 {
                side.delete_pod(&format!("web-{index}")).await?;
            }
            Ok(())
        })
        .await
}

pub async fn trigger_time_names_the_change(story: &Story) -> Result<()> {
    let expect_time = async |side: &Side, expected: Option<&str>| {
        side.exact().await?;
        let found = side.only_slice("web").await?.annotations().get(TRIGGER_TIME).cloned();
        ensure!(found.as_deref() == expected, "the trigger time is {found:?}, not {expected:?}");
        Ok(())
    };
    let transition = |status, time| json!({"conditions": [{"type": "Ready", "status": status, "lastTransitionTime": time}]});
    story
        .step("the first slice has the Service's creation time", async |side| {
            let web = pod("web", 0).with(json!({"status": transition("True", "2020-01-01T00:00:00Z")}));
            side.deploy(service("web"), [web]).await?;
            let created = json!(side.api::<Service>().get("web").await?.creation_timestamp());
            expect_time(side, created.as_str()).await
        })
        .await?;
    story
        .step("a readiness change has its own", async |side| {
            side.patch_pod_status("web-0", transition("False", "2021-02-03T06:05:06+02:00")).await?;
            expect_time(side, Some("2021-02-03T04:05:06Z")).await
        })
        .await?;
    story
        .step("a new time alone causes no write", async |side| {
            side.patch_pod_status("web-0", transition("False", "2022-01-01T00:00:00Z")).await?;
            side.annotate("web", "note", Some("resync")).await?;
            side.barrier.pass().await?;
            expect_time(side, Some("2021-02-03T04:05:06Z")).await
        })
        .await?;
    story
        .step("any other write removes it", async |side| {
            side.patch_service("web", json!({"metadata": {"labels": {"team": "shop"}}})).await?;
            expect_time(side, None).await
        })
        .await
}
