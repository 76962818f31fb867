//! A cluster with the chart's policy for steering.

use anyhow::{Result, ensure};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use kube::api::{Patch, PatchParams};
use kube::{Api, ResourceExt};
use serde_json::{from_value, json};

use crate::manifests::{self, Workload};
use crate::{ControlPlane, Controller, eventually, helm_uninstall};

/// The annotation on a steered slice.
pub const STEERED_ANNOTATION: &str = "endpointslice-controller/steered";
const NAMESPACE: &str = "endpointslice-system";

/// The chart, installed with `steering.enabled`.
pub struct Steering<'a>(&'a ControlPlane);

impl<'a> Steering<'a> {
    /// Starts a control plane that serves MutatingAdmissionPolicies. `None` if its version has none.
    pub async fn plane() -> Result<Option<ControlPlane>> {
        let plane = ControlPlane::start().await?;
        match plane.minor_version().await? {
            ..34 => Ok(None),
            34 | 35 => {
                let gated = ControlPlane::builder()
                    .api_server_arg("--feature-gates=MutatingAdmissionPolicy=true")
                    .api_server_arg("--runtime-config=admissionregistration.k8s.io/v1beta1=true");
                gated.start().await.map(Some)
            }
            _ => Ok(Some(plane)),
        }
    }

    /// Installs the chart with more `values`, and waits until its policy acts.
    pub async fn install(plane: &'a ControlPlane, values: &[&str]) -> Result<Self> {
        let chart = manifests::path("chart").display().to_string();
        let install = [
            "upgrade",
            "--install",
            "slices",
            &chart,
            "-n",
            NAMESPACE,
            "--create-namespace",
            "--set=steering.enabled=true",
        ];
        plane.helm(&[&install, values].concat()).await?;
        let slices = Api::<EndpointSlice>::namespaced(plane.client(), NAMESPACE);
        slices
            .create(
                &Default::default(),
                &from_value(json!({"metadata": {"name": "probe"}, "addressType": "IPv4"}))?,
            )
            .await?;
        eventually("the policy", || async {
            let patch = Patch::Merge(json!({"metadata": {"annotations": {STEERED_ANNOTATION: "probe"}}}));
            ensure!(
                slices
                    .patch("probe", &PatchParams::default().dry_run(), &patch)
                    .await?
                    .annotations()
                    .is_empty()
            );
            Ok(())
        })
        .await?;
        slices.delete("probe", &Default::default()).await?;
        Ok(Self(plane))
    }

    /// Runs a replica with the Deployment's own account and arguments, and then `more`, until it leads.
    pub async fn start(&self, more: &[&str]) -> Result<Controller> {
        let plane = self.0;
        let workload = Workload::of_deployment(plane, NAMESPACE, "endpointslice-controller-beside").await?;
        let kubeconfig = plane.write_kubeconfig(
            "steering",
            &plane.url(),
            json!({"token": workload.token(plane).await?}),
        )?;
        let own =
            workload.args().into_iter().filter(|argument| !argument.starts_with("--metrics-bind-address"));
        let controller = Controller::ours(plane)
            .kubeconfig(kubeconfig)
            .args(own)
            .args(["--leader-elect"])
            .args(more)
            .start()
            .await?;
        controller.wait_for_line("became the leader").await?;
        Ok(controller)
    }

    /// Deletes the policy's binding, as someone might by mistake.
    pub async fn unbind(&self) -> Result<()> {
        self.0
            .kubectl(&[
                "delete",
                "mutatingadmissionpolicybinding",
                "endpointslice-controller-steering-beside",
            ])
            .await
            .map(drop)
    }

    /// `helm uninstall`, with its hook.
    pub async fn uninstall(self) -> Result<()> {
        let (is_uninstalled, log) = helm_uninstall(self.0, "slices", NAMESPACE).await?;
        ensure!(is_uninstalled, "{log}");
        Ok(())
    }
}
