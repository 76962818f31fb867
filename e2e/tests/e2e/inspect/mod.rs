//! The read-only tools on a live cluster: `--dry-run`, `plan` and `explain`.

mod dry_run;
mod explain;
mod plan;

use std::path::{Path, PathBuf};

use anyhow::Result;
use e2e::{ControlPlane, controller_binary, eventually};
use serde_json::{Value, json};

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

/// One finished run of a subcommand.
#[derive(Debug)]
struct Run {
    status: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Run {
    fn new(plane: &ControlPlane, kubeconfig: &Path, args: &[&str]) -> Result<Self> {
        let output = plane
            .sandbox()
            .command(controller_binary()?)
            .env("KUBECONFIG", kubeconfig)
            .args(args)
            .output()?;
        let (stdout, stderr) = (String::from_utf8(output.stdout)?, String::from_utf8(output.stderr)?);
        Ok(Self { status: output.status.code(), stdout, stderr })
    }

    /// The writes of `plan -o json`.
    fn writes(&self) -> Result<Vec<Value>> {
        anyhow::ensure!(matches!(self.status, Some(0 | 1)), "{self:#?}");
        Ok(serde_json::from_value(serde_json::from_str::<Value>(&self.stdout)?["writes"].take())?)
    }

    #[track_caller]
    fn assert_line(&self, parts: &[&str]) {
        let found = self.stdout.lines().any(|line| parts.iter().all(|part| line.contains(part)));
        assert!(found, "no line has {parts:?}:\n{}{}", self.stdout, self.stderr);
    }
}
