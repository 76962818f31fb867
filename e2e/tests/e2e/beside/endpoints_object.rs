//! The Endpoints object of an annotated Service, and the mirrors of it.

use anyhow::{Context, Result};
use e2e::{ENDPOINTS_OBJECT_ANNOTATION, FaultProxy, SELECTOR_ANNOTATION, Signal, Treatment, exact, service};
use http::{Method, StatusCode};
use k8s_openapi::api::core::v1::Endpoints;
use k8s_openapi::api::discovery::v1::EndpointSlice;
use kube::ResourceExt;
use kube::api::{DeleteParams, Patch, PatchParams};
use serde_json::{Value, json};

use super::{Cluster, OURS, UPSTREAMS};

const HOLD: &str = "example.com/hold";

impl Cluster {
    async fn patch_endpoints(&self, patch: Value) -> Result<Endpoints> {
        Ok(self.shop.api().patch("web", &PatchParams::default(), &Patch::Merge(patch)).await?)
    }

    async fn decline(&self, value: Option<&str>) -> Result<()> {
        let patch = json!({"metadata": {"annotations": {ENDPOINTS_OBJECT_ANNOTATION: value}}});
        self.shop.patch_service("web", patch).await.map(drop)
    }

    /// Has upstream make a mirror, while no controller of ours runs.
    async fn mirror(&self) -> Result<EndpointSlice> {
        self.take_over().await?;
        let slices = self.shop.wait_for_slices("web", |slices| slices.iter().any(exact::is_mirror)).await?;
        Ok(slices.into_iter().find(exact::is_mirror).unwrap())
    }
}

#[tokio::test]
async fn it_follows_the_pods_after_the_slices_is_repaired_and_can_be_declined() -> Result<()> {
    let cluster = Cluster::new().await?;
    let (shop, proxy) = (&cluster.shop, FaultProxy::start(&cluster.plane).await?);
    let original =
        cluster.patch_endpoints(json!({"metadata": {"annotations": {"example.com/note": "kept"}}})).await?;
    let controller = cluster.ours().kubeconfig(proxy.kubeconfig()).start().await?;
    cluster.take_over().await?;
    shop.wait_for_endpoints("web", OURS).await?;
    shop.set_ready("web-0", false).await?;
    let kept = shop.wait_for_ready_addresses("web", 7).await?;
    assert_eq!((kept.uid(), kept.annotations()["example.com/note"].as_str()), (original.uid(), "kept"));
    let version = |text: Option<String>| text.unwrap().parse::<u64>();
    assert!(version(shop.slices("web").await?[0].resource_version())? < version(kept.resource_version())?);

    let is_write = |call: &e2e::Call| call.concerns("endpoints") && call.method != Method::GET;
    proxy.treat(move |call| if is_write(call) { Treatment::Hold } else { Treatment::Forward });
    for name in ["web-1", "web-2"] {
        shop.set_ready(name, false).await?;
        shop.wait_for_traffic("web", name, false).await?;
    }
    proxy.heal();
    shop.wait_for_ready_addresses("web", 5).await?;

    cluster.patch_endpoints(json!({"subsets": null})).await?;
    shop.wait_for_ready_addresses("web", 5).await?;
    shop.api::<Endpoints>().delete("web", &DeleteParams::default()).await?;
    let before = shop.wait_for_ready_addresses("web", 5).await?;

    controller.stop(Signal::TERM).await?;
    let _controller = cluster.ours().start().await?;
    let born = service("born").spec(json!({"selector": null})).annotation(SELECTOR_ANNOTATION, "app=web");
    shop.create_service(&born).await?;
    shop.wait_for_ready_addresses("born", 5).await?;
    assert_eq!(shop.api::<Endpoints>().get("web").await?, before, "a restart rewrote it");
    shop.delete_service("born").await?;
    shop.wait_for_endpoints("born", None).await?;

    cluster.decline(Some("false")).await?;
    shop.wait_for_endpoints("web", None).await?;
    cluster.decline(None).await?;
    shop.wait_for_endpoints("web", OURS).await?;
    // With --delete-orphaned-slices.
    cluster.select(None, None).await?;
    shop.wait_for_endpoints("web", None).await?;
    cluster.give_back().await?;
    shop.wait_for_endpoints("web", UPSTREAMS).await
}

#[tokio::test]
async fn a_stale_mirror_is_withdrawn_whatever_keeps_it_alive() -> Result<()> {
    let cluster = Cluster::new().await?;
    let shop = &cluster.shop;
    let hand_back = async |controller: e2e::Controller| {
        drop(controller);
        cluster.give_back().await?;
        shop.wait_for_endpoints("web", UPSTREAMS).await
    };

    // A finalizer on the mirror, which at first may not be written either.
    let mirror = cluster.mirror().await?.name_any();
    shop.patch_slice(&mirror, json!({"metadata": {"finalizers": [HOLD]}})).await?;
    shop.set_ready("web-0", false).await?;
    let (proxy, name) = (FaultProxy::start(&cluster.plane).await?, mirror.clone());
    proxy.treat(move |call| {
        if call.concerns(&name) { Treatment::Refuse(StatusCode::FORBIDDEN) } else { Treatment::Forward }
    });
    let controller = cluster.ours().kubeconfig(proxy.kubeconfig()).start().await?;
    assert!(shop.wait_for_event("web", "LeftoverEndpoints").await?.message.unwrap().contains(&mirror));
    proxy.heal();
    shop.wait_for_traffic("web", "web-0", false).await?;
    shop.patch_slice(&mirror, json!({"metadata": {"finalizers": null}})).await?;
    hand_back(controller).await?;

    // We may delete the object but not update it, as under the last release's RBAC.
    cluster.mirror().await?;
    proxy.treat(|call| {
        let is_refused = call.concerns("endpoints") && [Method::PUT, Method::POST].contains(&call.method);
        if is_refused { Treatment::Refuse(StatusCode::FORBIDDEN) } else { Treatment::Forward }
    });
    let controller = cluster.ours().kubeconfig(proxy.kubeconfig()).start().await?;
    shop.wait_for_event("web", "FailedToUpdateEndpoint").await?;
    shop.api::<Endpoints>().get("web").await.context("it was deleted while it was still right")?;
    shop.set_ready("web-2", false).await?;
    shop.wait_for_endpoints("web", None).await?;
    hand_back(controller).await?;

    // A finalizer on an object that is declined, and no mirroring controller to clean up.
    cluster.patch_endpoints(json!({"metadata": {"finalizers": [HOLD]}})).await?;
    cluster.decline(Some("false")).await?;
    cluster.mirror().await?;
    cluster.upstream.stop(Signal::KILL).await?;
    shop.set_ready("web-1", false).await?;
    let _controller = cluster.ours().start().await?;
    shop.wait_for_traffic("web", "web-1", false).await?;
    shop.wait_for_ready_addresses("web", 0).await.map(drop)
}
