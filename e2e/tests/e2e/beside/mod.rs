//! `--services=annotated` beside a kube-controller-manager that has all its controllers for Services on.

mod annotation;
mod commands;
mod endpoints_object;
mod frozen;
mod interruptions;
mod readers;
mod selectors;
mod uninstall;

use anyhow::Result;
use e2e::{
    ControlPlane, ControlPlaneBuilder, Controller, ControllerBuilder, Namespace, SELECTOR_ANNOTATION,
    SliceWatcher, Write,
};
use e2e::{exact, node, pod, service};
use serde_json::json;

use crate::run::Run;

/// Who keeps an Endpoints object.
const OURS: Option<e2e::Implementation> = Some(e2e::Implementation::Ours);
const UPSTREAMS: Option<e2e::Implementation> = Some(e2e::Implementation::Upstream);

/// The Service `shop/web` with eight Pods, served by upstream.
struct Cluster {
    plane: ControlPlane,
    shop: Namespace,
    upstream: Controller,
}

impl Cluster {
    async fn new() -> Result<Self> {
        Self::on(ControlPlane::builder()).await
    }

    async fn on(plane: ControlPlaneBuilder) -> Result<Self> {
        let plane = plane.admission_plugin("OwnerReferencesPermissionEnforcement").start().await?;
        plane.nodes().create(&node("node-0")).await?;
        let shop = plane.namespace("shop").await?;
        shop.create_pods((0..8).map(|index| pod("web", index))).await?;
        shop.create_service(&service("web")).await?;
        let upstream = Controller::complete_upstream(&plane).start().await?;
        shop.wait_until_exact().await?;
        shop.wait_for_endpoints("web", UPSTREAMS).await?;
        Ok(Self { plane, shop, upstream })
    }

    fn ours(&self) -> ControllerBuilder<'_> {
        Controller::ours(&self.plane).args(["--services=annotated", "--delete-orphaned-slices"])
    }

    fn run(&self, args: &[&str]) -> Result<Run> {
        Run::new(&self.plane, self.plane.kubeconfig(), &[args, &["-n", "shop"]].concat())
    }

    async fn select(&self, in_spec: Option<&str>, annotation: Option<&str>) -> Result<()> {
        let (metadata, selector) = (
            json!({"annotations": {SELECTOR_ANNOTATION: annotation}}),
            in_spec.map(|app| json!({"app": app})),
        );
        self.shop
            .patch_service("web", json!({"metadata": metadata, "spec": {"selector": selector}}))
            .await
            .map(drop)
    }

    async fn take_over(&self) -> Result<()> {
        self.select(None, Some("app=web")).await
    }

    async fn give_back(&self) -> Result<()> {
        self.select(Some("web"), None).await
    }

    /// Has a Pod fail, which shows that someone serves the Service. That must be the only write since the last call.
    async fn expect_only_the_write_for(&self, pod: &str, watcher: &mut SliceWatcher) -> Result<()> {
        self.shop.set_ready(pod, false).await?;
        self.shop.wait_for_traffic("web", pod, false).await?;
        let writes = own_writes(watcher).await?;
        assert_eq!(writes.len(), 1, "{writes:#?}");
        *watcher = self.shop.watch_slices().await?;
        Ok(())
    }
}

/// The writes to slices other than mirrors.
async fn own_writes(watcher: &SliceWatcher) -> Result<Vec<Write>> {
    Ok(watcher.caught_up().await?.into_iter().filter(|write| !exact::is_mirror(&write.slice)).collect())
}
