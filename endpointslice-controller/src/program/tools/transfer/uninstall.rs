//! Releases every Service, or none, so that an uninstall leaves no slice standing still.

use std::process::ExitCode;

use anyhow::{anyhow, ensure};
use k8s_openapi::api::rbac::v1::ClusterRoleBinding;

use super::arguments::{Scope, Transfer, Uninstall};
use super::edit::Direction;
use super::presence;
use super::run::Run;
use super::target::{LOST, Target};
use crate::api::{JsonCollection, Verb};
use crate::program::formats::lease;
use crate::program::tools::settings::Settings;
use crate::program::tools::{terminal, unsteer};

pub async fn prepare_uninstall(settings: &Settings, arguments: &Uninstall) -> anyhow::Result<ExitCode> {
    let scope = Scope { selector: None, namespace: None, all_namespaces: true };
    let all = Transfer { services: Vec::new(), all: true, scope, dry_run: arguments.dry_run };
    let run = Run::new(settings, &all, Direction::Release).await?;
    let api = run.api().clone();
    let mut result = release_all(run, settings, &arguments.lease).await;
    if let (Ok(ExitCode::SUCCESS), Some(binding)) = (result.as_ref().copied(), &arguments.steering_binding) {
        result =
            unsteer::unbind(&api, settings, binding, arguments.dry_run).await.map(|()| ExitCode::SUCCESS);
    }
    // Older versions of Helm leave a hook's other objects behind when its Job fails.
    if let Some(name) = arguments.revoke.as_ref().filter(|_| !arguments.dry_run)
        && let Err(error) =
            api.fetch(&JsonCollection::of::<ClusterRoleBinding>(None).call_on(Verb::Delete, name)).await
    {
        terminal::remark("warning", &format!("cannot delete the ClusterRoleBinding {name}: {error}"));
    }
    result
}

async fn release_all(mut run: Run<'_>, settings: &Settings, own_lease: &str) -> anyhow::Result<ExitCode> {
    if let Some(other) =
        presence::renewed(run.api(), &settings.reconciler.managed_by, Some(own_lease)).await?
    {
        let note = format!(
            "nothing is released, since another installation holds the Lease {}",
            lease::name(&other)
        );
        terminal::remark("note", &note);
        return Ok(ExitCode::SUCCESS);
    }
    let mut adopted = Vec::new();
    for target in Target::list(run.api(), None, None).await? {
        if target.has_lost_annotation().await {
            run.refuse(&target, anyhow!(LOST));
        } else if target.service().is_ok_and(|it| it.is_annotated() && !it.external_name) {
            match target.try_change(Direction::Release).await {
                Ok(()) => adopted.push(target),
                Err(error) => run.refuse(&target, error),
            }
        }
    }
    ensure!(
        !run.has_failed(),
        "nothing was released. Without the controller, those Services' slices would stand still"
    );
    run.change(settings, adopted).await
}
