//! The read-only tools on a live cluster: `--dry-run`, `plan` and `explain`.

mod apply;
mod churn;
mod dry_run;
mod explain;
mod plan;

use std::path::PathBuf;

use anyhow::Result;
use e2e::{ControlPlane, eventually};
use serde_json::json;

use crate::run::Run;

const READER: &str = "reader";

async fn plane_with_reader() -> Result<ControlPlane> {
    ControlPlane::builder().user(READER, READER, &[]).start().await
}

/// Lets the reader list and watch the four kinds, in one namespace or everywhere. Returns its kubeconfig.
async fn grant_reading(plane: &ControlPlane, namespace: Option<&str>) -> Result<PathBuf> {
    let kinds = "--resource=pods,services,nodes,endpointslices";
    plane.kubectl(&["create", "clusterrole", READER, "--verb=list,watch", kinds]).await?;
    let binding = if namespace.is_some() { "rolebinding" } else { "clusterrolebinding" };
    let namespace = namespace.unwrap_or("default");
    plane
        .kubectl(&["create", binding, READER, "--clusterrole", READER, "--user", READER, "-n", namespace])
        .await?;
    let may_list = ["auth", "can-i", "list", "pods", "--as", READER, "-n", namespace];
    eventually("the grant to take effect", || plane.kubectl(&may_list)).await?;
    plane.write_kubeconfig(READER, &plane.url(), json!({"token": READER}))
}
