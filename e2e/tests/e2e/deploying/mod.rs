//! The files under `config/` and the recipes of `docs/deploying.md`.

mod alerts;
mod chart;
mod identities;
mod monitoring;
mod prometheus;
mod recipes;
mod rollout;

use std::fs;

use anyhow::{Result, ensure};
use e2e::{Assets, ControlPlane, Sandbox, manifests};
use serde_json::Value;

const GUIDE: &str = include_str!("../../../../docs/deploying.md");

/// Fails unless requests have gone through both of a variant's FlowSchemas.
pub async fn expect_priority(plane: &ControlPlane, suffix: &str) -> Result<()> {
    let metrics = plane.metrics().await?;
    for (schema, level) in [("-lease", "leader-election"), ("", "workload-high")] {
        let schema = format!("endpointslice-controller{schema}{suffix}");
        let labels = [("flow_schema", &*schema), ("priority_level", level)];
        ensure!(
            metrics.sum("apiserver_flowcontrol_dispatched_requests_total", &labels) > 0.0,
            "none for {schema}"
        );
    }
    Ok(())
}

/// Renders a copy of `config/<folder>`, perhaps with the commented-out lines of its kustomization switched on.
fn render(folder: &str, with_options: bool) -> Result<Vec<Value>> {
    let sandbox = Sandbox::new()?;
    let config = sandbox.path().join("config");
    ensure!(sandbox.command("cp").arg("-R").arg(manifests::path("")).arg(&config).status()?.success());
    let file = config.join(folder).join("kustomization.yaml");
    if with_options {
        fs::write(&file, fs::read_to_string(&file)?.replace("#- ", "- "))?;
    }
    documents(sandbox.command(Assets::get()?.program("kubectl")?).arg("kustomize").arg(config.join(folder)))
}

fn documents(command: &mut std::process::Command) -> Result<Vec<Value>> {
    let output = command.output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(serde_saphyr::from_multiple(str::from_utf8(&output.stdout)?)?)
}
