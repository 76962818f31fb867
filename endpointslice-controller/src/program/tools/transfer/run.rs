use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{anyhow, ensure};

use super::arguments::Transfer;
use super::edit::Direction;
use super::tally::Tally;
use super::target::{LOST, Target};
use super::wait::Waiter;
use super::{consequences, pack};
use crate::api::Api;
use crate::program::connect::{Pings, Session};
use crate::program::tools::inspect::subjects::Subjects;
use crate::program::tools::settings::Settings;

/// One run of `adopt` or `release`. A Service that is refused holds up no other.
pub struct Run<'a> {
    session: Arc<Session>,
    api: Api,
    arguments: &'a Transfer,
    direction: Direction,
    tally: Tally,
}

impl<'a> Run<'a> {
    pub async fn new(
        settings: &Settings,
        arguments: &'a Transfer,
        direction: Direction,
    ) -> anyhow::Result<Self> {
        let session = Session::new(&settings.connection, Pings::default(), None).await?;
        Ok(Self { api: Api::new(session.clone()), session, arguments, direction, tally: Tally::default() })
    }

    pub fn api(&self) -> &Api {
        &self.api
    }

    pub fn has_failed(&self) -> bool {
        self.tally.has_failed()
    }

    pub fn refuse(&mut self, target: &Target, error: anyhow::Error) {
        self.tally.fail(&error.context(format!("cannot {} {target}", self.direction.verb())));
    }

    /// The Services that were asked for, and whose selectors can move.
    pub async fn targets(&mut self) -> anyhow::Result<Vec<Target>> {
        let Transfer { services: names, scope, .. } = self.arguments;
        let namespace = scope.namespace(&self.session)?;
        let mut found = Vec::<Target>::new();
        if names.is_empty() {
            found = Target::list(&self.api, namespace.as_deref(), scope.selector.as_deref()).await?;
            ensure!(!found.is_empty(), "no Service matches");
        }
        for name in Subjects::parse(names)?.only_services()? {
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
                _ if target.has_lost_annotation().await => self.refuse(&target, anyhow!(LOST)),
                _ if names.is_empty() && selects_nothing => {
                    self.tally.say(&format!("{target}: skipped, since it selects no Pods."))?
                }
                Ok(_) => targets.push(target),
                Err(error) => self.refuse(&target, error),
            }
        }
        Ok(targets)
    }

    pub async fn change(mut self, settings: &Settings, mut targets: Vec<Target>) -> anyhow::Result<ExitCode> {
        let dry_run = self.arguments.dry_run;
        if self.direction == Direction::Release {
            consequences::tell(&self.session, settings, &targets).await;
            if !dry_run {
                pack::pack(&self.api, &settings.reconciler, &mut targets).await;
            }
        }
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
