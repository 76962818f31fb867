//! The files under `config/`, and the part of a kubelet's work that turns them into a command line.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Container, PodSpec, Probe};
use kube::Api;

use crate::{ControlPlane, Controller};

/// The path of a file or folder under `config/`.
pub fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../config").join(name)
}

/// Runs `kubectl apply -k` on a folder under `config/`. A warning, such as Pod Security's, is an error.
pub async fn apply(plane: &ControlPlane, folder: &str) -> Result<()> {
    let folder = path(folder).display().to_string();
    plane.kubectl(&["apply", "--warnings-as-errors", "--kustomize", &folder]).await.map(drop)
}

/// The controller's Pod, as a manifest describes it.
pub struct Workload {
    namespace: String,
    spec: PodSpec,
}

impl Workload {
    /// Takes the spec of a Pod in `namespace`.
    pub fn new(namespace: &str, spec: Option<PodSpec>) -> Result<Self> {
        let spec = spec.context("the Pod has no spec")?;
        ensure!(spec.containers.len() == 1, "the Pod should have one container");
        Ok(Self { namespace: namespace.to_owned(), spec })
    }

    /// Reads the Pod template of a stored Deployment.
    pub async fn of_deployment(plane: &ControlPlane, namespace: &str, name: &str) -> Result<Self> {
        let deployment = Api::<Deployment>::namespaced(plane.client(), namespace).get(name).await?;
        Self::new(namespace, deployment.spec.template.spec)
    }

    fn container(&self) -> &Container {
        &self.spec.containers[0]
    }

    /// The container's arguments, on a node whose address is 127.0.0.1.
    pub fn args(&self) -> Vec<String> {
        let mut args = self.container().args.clone().unwrap_or_default();
        for variable in self.container().env.iter().flatten() {
            let field = variable.value_from.as_ref().and_then(|source| source.field_ref.as_ref());
            if field.is_some_and(|field| field.field_path == "status.hostIP") {
                let reference = format!("$({})", variable.name);
                args.iter_mut().for_each(|arg| *arg = arg.replace(&reference, "127.0.0.1"));
            }
        }
        args
    }

    /// The ports that the container declares.
    pub fn ports(&self) -> Vec<i32> {
        self.container().ports.iter().flatten().map(|port| port.container_port).collect()
    }

    /// A fresh token of the Pod's ServiceAccount.
    pub async fn token(&self, plane: &ControlPlane) -> Result<String> {
        let account = self.spec.service_account_name.as_deref().context("the Pod has no ServiceAccount")?;
        Ok(plane.kubectl(&["create", "token", account, "--namespace", &self.namespace]).await?.trim().into())
    }

    /// Waits until `controller` passes the container's liveness and readiness probes.
    pub async fn wait_for_probes(&self, controller: &Controller) -> Result<()> {
        for probe in [&self.container().liveness_probe, &self.container().readiness_probe] {
            let path = probe.as_ref().and_then(probed_path).context("an HTTP probe is missing")?;
            let passes = || async {
                let status = controller.probe(path).await?;
                ensure!(status.is_success(), "it answers {status}");
                Ok(())
            };
            controller.wait_until(&format!("pass {path}"), passes).await?;
        }
        Ok(())
    }
}

fn probed_path(probe: &Probe) -> Option<&str> {
    probe.http_get.as_ref()?.path.as_deref()
}
