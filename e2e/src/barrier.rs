//! Shows that a controller chose not to write, without sleeping.

use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::{Context, Result};
use kube::ResourceExt;
use serde_json::json;

use crate::{ControlPlane, Namespace, exact, pod, pod_ip, service};

/// Makes changes of its own and waits for their writes. A controller takes changes in order, so by then it
/// has dealt with the earlier ones.
pub struct Barrier {
    namespace: Namespace,
    passes: AtomicU32,
}

impl Barrier {
    /// How many slice writes one [`Self::pass`] costs.
    pub const WRITES: u64 = 2;

    /// Sets up in a new namespace, and waits for a running controller to write the first slices.
    pub async fn new(plane: &ControlPlane, namespace: &str) -> Result<Self> {
        let namespace = plane.namespace(namespace).await?;
        namespace.create_pod(&pod("pods", 0)).await?;
        // So that it needs no Node, which would count towards the zones' shares.
        namespace.create_service(&service("pods").spec(json!({"publishNotReadyAddresses": true}))).await?;
        namespace.create_service(&service("services")).await?;
        namespace.wait_until_exact().await?;
        Ok(Self { namespace, passes: AtomicU32::new(0) })
    }

    /// Waits until the controller has dealt with all earlier changes to Pods and to Services.
    pub async fn pass(&self) -> Result<()> {
        let ip = pod_ip(self.passes.fetch_add(1, Ordering::Relaxed) + 1).to_string();
        self.namespace.patch_pod_status("pods-0", json!({"podIP": ip, "podIPs": [{"ip": ip}]})).await?;
        self.namespace.patch_service("services", json!({"metadata": {"labels": {"pass": ip}}})).await?;
        self.namespace
            .wait_for_slices("pods", |slices| {
                exact::find(slices, "pods-0").is_some_and(|it| it.addresses[0] == ip)
            })
            .await?;
        self.namespace
            .wait_for_slices("services", |slices| {
                slices.iter().any(|it| it.labels().get("pass") == Some(&ip))
            })
            .await?;
        Ok(())
    }

    /// Waits until it has also dealt with earlier edits of slices, which it holds back for a second.
    pub async fn pass_repairs(&self) -> Result<()> {
        let slice = self.namespace.slices("pods").await?.pop().context("the barrier has no slice")?;
        // The first repair may come early, on a retry that was already queued for the barrier's own Service.
        for _ in 0..2 {
            self.namespace.patch_slice(&slice.name_any(), json!({"endpoints": []})).await?;
            self.namespace.wait_for_slices("pods", |slices| exact::find(slices, "pods-0").is_some()).await?;
        }
        self.pass().await
    }
}
