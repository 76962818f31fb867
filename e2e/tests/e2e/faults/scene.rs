//! The cluster that the faults strike, and the verdict on what they did to it.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use e2e::{ControlPlane, Controller, ControllerBuilder, FaultProxy, Namespace, SERVICE_NAME_LABEL};
use e2e::{exact, node, pod, service};
use k8s_openapi::api::core::v1::Service;
use k8s_openapi::api::discovery::v1::EndpointSlice;
use kube::ResourceExt;
use kube::api::{ListParams, VersionMatch};

const MAX_ENDPOINTS: usize = 5;
const PODS: u32 = 12;

/// Longer than any wait, so that neither a slow machine nor an expiry decides a test.
const LONG_LEASE: [&str; 3] =
    ["--leader-elect", "--leader-elect-lease-duration=300s", "--leader-elect-renew-deadline=240s"];

/// The Service `shop/web` with twelve Pods in three slices. The even Pods stay healthy throughout.
pub struct Scene {
    pub plane: ControlPlane,
    pub shop: Namespace,
    /// The revision of etcd from which the healthy Pods must be published.
    published_since: u64,
}

impl Scene {
    /// Starts a control plane and has the first slices written. No controller is left running.
    pub async fn new() -> Result<Self> {
        let plane = ControlPlane::start().await?;
        plane.nodes().create(&node("node-0")).await?;
        let shop = plane.namespace("shop").await?;
        shop.create_pods((0..PODS).map(|index| pod("web", index))).await?;
        shop.create_service(&service("web")).await?;

        let mut scene = Self { plane, shop, published_since: 0 };
        let _controller = scene.controller().args(["--leader-elect=false"]).start().await?;
        scene.wait_until_exact().await?;
        scene.published_since = scene.revision().await?;
        Ok(scene)
    }

    /// Prepares a controller that takes part in the election.
    pub fn controller(&self) -> ControllerBuilder<'_> {
        Controller::ours(&self.plane)
            .args(LONG_LEASE)
            .args([format!("--max-endpoints-per-slice={MAX_ENDPOINTS}")])
    }

    /// Starts a controller and waits until it leads and has written once, so that its start is over.
    pub async fn lead(&self, controller: ControllerBuilder<'_>) -> Result<Controller> {
        let leader = controller.start().await?;
        leader.wait_for_line("became the leader").await?;
        self.barrier().await?;
        Ok(leader)
    }

    /// Starts a leader whose requests go through a new proxy.
    pub async fn lead_through_proxy(&self) -> Result<(Controller, FaultProxy)> {
        let proxy = FaultProxy::start(&self.plane).await?;
        Ok((self.lead(self.controller().kubeconfig(proxy.kubeconfig())).await?, proxy))
    }

    /// Starts a controller and waits until it stands by.
    pub async fn standby(&self, kubeconfig: &Path) -> Result<Controller> {
        let standby = self.controller().kubeconfig(kubeconfig).start().await?;
        standby.wait_for_line("standing by").await?;
        Ok(standby)
    }

    /// One Pod goes, one fails, and six come, which takes updates and a create.
    pub async fn churn(&self) -> Result<()> {
        self.shop.delete_pod("web-1").await?;
        self.shop.set_ready("web-3", false).await?;
        self.shop.create_pods((PODS..PODS + 6).map(|index| pod("web", index))).await
    }

    pub async fn wait_until_exact(&self) -> Result<()> {
        self.shop.wait_until_exact_with(MAX_ENDPOINTS).await
    }

    /// Makes one more change and waits for it, so that a late, wrong write has had its turn.
    pub async fn barrier(&self) -> Result<()> {
        let labels = serde_json::json!({"barrier": self.revision().await?.to_string()});
        self.shop.patch_service("web", serde_json::json!({"metadata": {"labels": labels}})).await?;
        self.wait_until_exact().await
    }

    /// The verdict: exact slices, none without a Service, and a clean history.
    pub async fn expect_recovery(&self) -> Result<()> {
        self.wait_until_exact().await?;
        self.barrier().await?;
        let services = self.shop.api::<Service>().list(&ListParams::default()).await?;
        for slice in self.shop.api::<EndpointSlice>().list(&ListParams::default()).await? {
            let owner = slice.labels().get(SERVICE_NAME_LABEL);
            let owned = services.iter().any(|service| service.metadata.name.as_ref() == owner);
            ensure!(owned, "{} has leaked", slice.name_any());
        }
        self.expect_healthy_pods_stayed().await
    }

    /// Reads the slices at every revision of etcd. Unlike a watch, that has no gap across a restart.
    pub async fn expect_healthy_pods_stayed(&self) -> Result<()> {
        for revision in self.published_since..=self.revision().await? {
            let then = ListParams::default().at(&revision.to_string()).matching(VersionMatch::Exact);
            let slices = self.shop.api::<EndpointSlice>().list(&then).await?.items;
            for name in (0..PODS).step_by(2).map(|index| format!("web-{index}")) {
                let ready = exact::find(&slices, &name).is_some_and(exact::is_ready);
                ensure!(ready, "{name} was withdrawn at revision {revision}");
            }
        }
        Ok(())
    }

    /// The present revision of etcd.
    pub async fn revision(&self) -> Result<u64> {
        let list = self.shop.api::<EndpointSlice>().list_metadata(&ListParams::default().limit(1)).await?;
        Ok(list.metadata.resource_version.context("the list has no version")?.parse()?)
    }
}

#[tokio::test]
async fn verdict_finds_a_withdrawal_that_was_repaired() -> Result<()> {
    let scene = Scene::new().await?;
    scene.shop.set_ready("web-4", false).await?;
    let _leader = scene.lead(scene.controller()).await?;
    scene.shop.set_ready("web-4", true).await?;

    let verdict = scene.expect_recovery().await.expect_err("web-4 was not always ready");
    assert!(verdict.to_string().starts_with("web-4 was withdrawn"), "{verdict:#}");
    Ok(())
}
