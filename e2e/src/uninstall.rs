//! `helm uninstall`, with this process in place of the Job controller and the kubelet that would run its hook.

use anyhow::{Context, Result};
use k8s_openapi::api::batch::v1::Job;
use kube::api::{ListParams, Patch, PatchParams};
use kube::{Api, ResourceExt};
use serde_json::json;

use crate::manifests::Workload;
use crate::{ControlPlane, controller_binary, eventually};

/// Returns whether Helm succeeded, and the hook's log.
pub async fn helm_uninstall(plane: &ControlPlane, release: &str, namespace: &str) -> Result<(bool, String)> {
    let arguments = ["uninstall", release, "--namespace", namespace];
    let (helm, log) = tokio::join!(plane.helm(&arguments), run_hook(plane, namespace));
    Ok((helm.is_ok(), log?))
}

async fn run_hook(plane: &ControlPlane, namespace: &str) -> Result<String> {
    let jobs = Api::<Job>::namespaced(plane.client(), namespace);
    let job = eventually("the hook's Job", || async {
        let is_new = |job: &Job| job.status.as_ref().is_none_or(|status| status.start_time.is_none());
        jobs.list(&ListParams::default()).await?.items.into_iter().find(is_new).context("there is none")
    })
    .await?;
    let workload = Workload::new(namespace, job.spec.clone().and_then(|spec| spec.template.spec))?;
    let kubeconfig =
        plane.write_kubeconfig("hook", &plane.url(), json!({"token": workload.token(plane).await?}))?;
    let mut command = plane.sandbox().command(controller_binary()?);
    let process = plane.sandbox().spawn(command.args(workload.args()).arg("--kubeconfig").arg(kubeconfig))?;
    let now = job.creation_timestamp();
    let conditions = |kinds: [&str; 2]| kinds.map(|kind| json!({"type": kind, "status": "True"}));
    let status = if process.wait().await?.success() {
        json!({"startTime": now, "completionTime": now, "conditions": conditions(["SuccessCriteriaMet", "Complete"])})
    } else {
        json!({"startTime": now, "conditions": conditions(["FailureTarget", "Failed"])})
    };
    jobs.patch_status(&job.name_any(), &PatchParams::default(), &Patch::Merge(json!({"status": status})))
        .await?;
    Ok(process.log())
}
