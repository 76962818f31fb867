//! `adopt` and `release` move Services' selectors between `spec.selector` and the annotation. `adopted` lists them.

mod arguments;
mod edit;
mod pack;
mod presence;
mod tally;
mod target;
mod wait;

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, anyhow, ensure};

use crate::api::Api;
use crate::program::connect::{Pings, Session};
use crate::program::endpoints_object::{self, Owner};
use crate::program::inspect::Settings;
use crate::program::inspect::source::{live, service_name};
use crate::program::inspect::terminal::{self, Report, Tone};
use crate::program::selector_readers::Finder;
pub use arguments::{Adopt, Scope, Transfer};
use edit::Direction;
use tally::Tally;
use target::Target;
use wait::Waiter;

pub async fn adopt(settings: &Settings, arguments: &Adopt) -> anyhow::Result<ExitCode> {
    let mut run = Run::new(settings, &arguments.transfer, Direction::Adopt).await?;
    let mut finder = Finder::new(run.api.clone());
    let mut cleared = Vec::new();
    for target in run.targets().await? {
        // A dry run is also how a Service that was annotated in Git is checked.
        let is_checked = arguments.transfer.dry_run || !target.service()?.is_annotated();
        if is_checked && let Err(error) = check_endpoints_object(&run.api, &target).await {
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
        let found = presence::find(&run.api, &settings.reconciler.managed_by).await;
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
    let mut targets = run.targets().await?;
    if !arguments.dry_run {
        pack::pack(&run.api, &settings.reconciler, &mut targets).await;
    }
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

/// One run of `adopt` or `release`. A Service that is refused holds up no other.
struct Run<'a> {
    session: Arc<Session>,
    api: Api,
    arguments: &'a Transfer,
    direction: Direction,
    tally: Tally,
}

impl<'a> Run<'a> {
    async fn new(settings: &Settings, arguments: &'a Transfer, direction: Direction) -> anyhow::Result<Self> {
        let session = Session::new(&settings.connection, Pings::default(), None).await?;
        Ok(Self { api: Api::new(session.clone()), session, arguments, direction, tally: Tally::default() })
    }

    fn refuse(&mut self, target: &Target, error: anyhow::Error) {
        self.tally.fail(&error.context(format!("cannot {} {target}", self.direction.verb())));
    }

    /// The Services that were asked for, and whose selectors can move.
    async fn targets(&mut self) -> anyhow::Result<Vec<Target>> {
        let Transfer { services: names, scope, .. } = self.arguments;
        let namespace = scope.namespace(&self.session)?;
        let mut found = Vec::<Target>::new();
        if names.is_empty() {
            found = Target::list(&self.api, namespace.as_deref(), scope.selector.as_deref()).await?;
            ensure!(!found.is_empty(), "no Service matches");
        }
        for name in names.iter().map(|argument| service_name(argument)) {
            match Target::read(&self.api, namespace.as_deref().unwrap_or_default(), name).await {
                Ok(_) if found.iter().any(|earlier| earlier.name() == name) => {}
                Ok(target) => found.push(target),
                Err(error) => self.tally.fail(&error),
            }
        }
        let mut targets = Vec::new();
        for target in found {
            let service = target.service()?;
            let selects_nothing =
                service.external_name || (service.selector.is_empty() && !service.is_annotated());
            match self.direction.edit(&service) {
                _ if names.is_empty() && selects_nothing => {
                    self.tally.say(&format!("{target}: skipped, since it selects no Pods."))?
                }
                Ok(_) => targets.push(target),
                Err(error) => self.refuse(&target, error),
            }
        }
        Ok(targets)
    }

    async fn change(mut self, settings: &Settings, targets: Vec<Target>) -> anyhow::Result<ExitCode> {
        let dry_run = self.arguments.dry_run;
        let mut waiter = Waiter::new(self.session.clone(), settings, self.direction);
        for mut target in targets {
            if !dry_run {
                waiter.note_slices_before(target.namespace()).await;
            }
            match target.change(self.direction, dry_run).await {
                Err(error) => self.refuse(&target, error),
                Ok(done) if dry_run => self.tally.say(&format!("{target}: {done}"))?,
                Ok(done) => {
                    if let Err(error) = target.disown_fields().await {
                        self.tally.warn(&format!(
                            "{target}: a server-side apply of its selector may conflict: {error:#}"
                        ));
                    }
                    waiter.add(&target, done);
                }
            }
        }
        waiter.wait(&mut self.tally).await?;
        Ok(self.tally.exit_code())
    }
}
