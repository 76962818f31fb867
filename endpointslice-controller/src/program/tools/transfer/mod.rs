//! `adopt` and `release` move Services' selectors between `spec.selector` and the annotation. `adopted` lists them.

mod arguments;
mod consequences;
mod edit;
mod pack;
mod presence;
mod run;
mod tally;
mod target;
mod uninstall;
mod wait;

use std::process::ExitCode;

use anyhow::{Context, anyhow, ensure};

use crate::api::Api;
use crate::program::connect::{Pings, Session};
use crate::program::formats::endpoints_object::{self, Owner};
use crate::program::tools::selector_readers::Finder;
use crate::program::tools::settings::Settings;
use crate::program::tools::source::live;
use crate::program::tools::terminal::{self, Report, Tone};
pub use arguments::{Adopt, Scope, Transfer, Uninstall};
use edit::Direction;
use run::Run;
use target::{LOST, Target};
pub use uninstall::prepare_uninstall;

pub async fn adopt(settings: &Settings, arguments: &Adopt) -> anyhow::Result<ExitCode> {
    let mut run = Run::new(settings, &arguments.transfer, Direction::Adopt).await?;
    let mut finder = Finder::new(run.api().clone());
    let mut cleared = Vec::new();
    for target in run.targets().await? {
        // A dry run is also how a Service that was annotated in Git is checked.
        let is_checked = arguments.transfer.dry_run || !target.service()?.is_annotated();
        if is_checked && let Err(error) = check_endpoints_object(run.api(), &target).await {
            run.refuse(&target, error);
            continue;
        }
        let found = if is_checked { finder.find(target.object()).await } else { Vec::new() };
        let is_refused = !found.is_empty() && !arguments.ignore_selector_readers;
        for reader in found {
            let obstacle = match reader {
                Ok(reader) => reader.to_string(),
                Err(error) => format!("{error:#}, so what depends on spec.selector there is unknown"),
            };
            if is_refused {
                run.refuse(&target, anyhow!("{obstacle} (--ignore-selector-readers overrides this)"));
            } else {
                terminal::remark("warning", &format!("{target}: {obstacle}"));
            }
        }
        if !is_refused {
            cleared.push(target);
        }
    }
    if !cleared.is_empty() && !arguments.force {
        let found = presence::find(run.api(), &settings.reconciler.managed_by).await;
        terminal::remark("note", &found.context("cannot adopt")?);
    }
    run.change(settings, cleared).await
}

async fn check_endpoints_object(api: &Api, target: &Target) -> anyhow::Result<()> {
    let found = endpoints_object::read(api, target.namespace(), target.name()).await;
    ensure!(
        !matches!(found.context("cannot read its Endpoints object")?, Some((Owner::Foreign, _))),
        "its Endpoints object was written by neither kube-controller-manager nor us, so it would stop following the Pods and still get traffic. Delete it first"
    );
    Ok(())
}

pub async fn release(settings: &Settings, arguments: &Transfer) -> anyhow::Result<ExitCode> {
    let mut run = Run::new(settings, arguments, Direction::Release).await?;
    let targets = run.targets().await?;
    run.change(settings, targets).await
}

pub async fn list_adopted(settings: &Settings, scope: &Scope) -> anyhow::Result<ExitCode> {
    let session = Session::new(&settings.connection, Pings::default(), None).await?;
    let namespace = scope.namespace(&session)?;
    let mut report = Report::new();
    let mut is_empty = true;
    let api = Api::new(session);
    for target in Target::list(&api, namespace.as_deref(), scope.selector.as_deref()).await? {
        let service = target.service()?;
        match service.annotated_selector() {
            None if target.has_lost_annotation().await => report.line(Tone::Bad, format!("{target}: {LOST}")),
            None => continue,
            Some(_) if !service.is_annotated() => {
                report.line(Tone::Notable, format!("{target}: spec.selector overrules its annotation"))
            }
            Some(Err(error)) => {
                report.line(Tone::Bad, format!("{target}: its selector annotation is faulty: {error}"))
            }
            Some(Ok(selector)) if service.declines_endpoints_object => {
                report.line(Tone::Plain, format!("{target}: {selector}, with no Endpoints object"))
            }
            Some(Ok(selector)) => report.line(Tone::Plain, format!("{target}: {selector}")),
        }
        is_empty = false;
    }
    if is_empty {
        if let Some(namespace) = &namespace {
            live::expect_namespace(&api, namespace).await?;
        }
        terminal::remark("note", "no Service there is adopted");
    }
    report.print()?;
    Ok(ExitCode::SUCCESS)
}
