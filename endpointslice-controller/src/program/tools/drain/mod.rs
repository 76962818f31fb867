//! `drain` and `undrain` edit the list of drains, and wait for the slices. `drained` says how far all have got.

mod arguments;
mod list;
mod place;
mod table;

use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{bail, ensure};
use endpointslice_core::cluster::Place;
use endpointslice_core::reconciler::Services;
use endpointslice_core::{Change, Conditions, Write};
use k8s_openapi::jiff::Timestamp;
use serde::Serialize;

use super::settings::Settings;
use super::source::{Foresight, Installation, Snapshot, Whose, live};
use super::terminal::{self, Output, Report, Tone, count};
use crate::api::{Api, is_object_name};
use crate::program::connect::{Pings, Session};
use crate::program::formats::drains::{Drains, Entry};
pub use arguments::{Drain, Drained, Undrain};
pub use place::find_place;
pub use table::Table;

/// It starts anew with any progress. It is longer than the half minute for which a Service may wait to resume a drain.
const PATIENCE: Duration = Duration::from_secs(40);
const PAUSE: Duration = Duration::from_millis(250);

#[derive(Serialize)]
struct Document {
    #[serde(flatten)]
    table: Table,
    notes: Vec<String>,
}

struct Run<'a> {
    settings: &'a Settings,
    arguments: &'a Drained,
    session: Arc<Session>,
    api: Api,
}

/// What would follow if these places were drained too.
pub fn foresee(
    snapshot: &mut Snapshot,
    settings: &Settings,
    places: &[Place],
    force: bool,
) -> anyhow::Result<Foresight> {
    if places.is_empty() {
        return Foresight::new(snapshot, settings, Whose::Either);
    }
    let now = Timestamp::now();
    let drains =
        snapshot.installation.drains.get_or_insert_with(|| Drains::unreadable("it is not known".into()));
    drains.entries.retain(|_, entry| !entry.has_ended(now));
    for place in places {
        drains.entries.entry(place.clone()).or_default().force |= force;
    }
    let mut settings = settings.clone();
    if !settings.names_services && snapshot.installation.serving().is_none() {
        settings.names_services = true;
        let note = if snapshot.installation.is_absent() {
            settings.reconciler.services = Services::Annotated;
            "no controller holds a Lease. --services=all shows what one would do in kube-controller-manager's place"
        } else {
            "no Lease says which Services the controller serves, so this takes it to serve all"
        };
        snapshot.notes.push(note.into());
    }
    Foresight::new(snapshot, &settings, Whose::Either)
}

pub async fn drain(settings: &Settings, arguments: &Drain) -> anyhow::Result<ExitCode> {
    let run = Run::new(settings, &arguments.common).await?;
    let (place, installation) = run.find(&arguments.place).await?;
    if arguments.dry_run {
        let mut snapshot = run.read().await?;
        let foresight = foresee(&mut snapshot, settings, std::slice::from_ref(&place), arguments.force)?;
        return run.print(&snapshot, &foresight, Some(&[place]), true).map(|()| ExitCode::SUCCESS);
    }
    let now = Timestamp::from_second(Timestamp::now().as_second())?;
    let until =
        arguments.length.map(|length| now.checked_add(length + Duration::from_secs(1))).transpose()?;
    let by = list::who_am_i(&run.api).await;
    list::edit(&run.api, &run.namespace(&installation)?, &place, false, |old| {
        let old = old.unwrap_or(Entry { since: Some(now), by: by.clone(), ..Entry::default() });
        Some(Entry { force: old.force || arguments.force, until: until.or(old.until), ..old })
    })
    .await?;
    terminal::remark("note", &format!("{place} is on the list of drains"));
    run.wait(&place).await
}

pub async fn undrain(settings: &Settings, arguments: &Undrain) -> anyhow::Result<ExitCode> {
    let run = Run::new(settings, &arguments.common).await?;
    let (place, installation) = run.find(&arguments.place).await?;
    list::edit(&run.api, &run.namespace(&installation)?, &place, arguments.dry_run, |_| None).await?;
    if arguments.dry_run {
        terminal::remark(
            "note",
            &format!(
                "{place} would be taken off the list of drains, and traffic would return to the Services that have moved"
            ),
        );
        let snapshot = run.read().await?;
        return run
            .print(&snapshot, &run.foresee(&snapshot)?, Some(&[place]), false)
            .map(|()| ExitCode::SUCCESS);
    }
    terminal::remark("note", &format!("{place} is off the list of drains"));
    run.wait(&place).await
}

pub async fn drained(settings: &Settings, arguments: &Drained) -> anyhow::Result<ExitCode> {
    let run = Run::new(settings, arguments).await?;
    let snapshot = run.read().await?;
    run.print(&snapshot, &run.foresee(&snapshot)?, None, false).map(|()| ExitCode::SUCCESS)
}

impl<'a> Run<'a> {
    async fn new(settings: &'a Settings, arguments: &'a Drained) -> anyhow::Result<Self> {
        if let Some(namespace) = &arguments.controller_namespace {
            ensure!(is_object_name(namespace), "{namespace:?} cannot be the name of a namespace");
        }
        let session = Session::new(&settings.connection, Pings::default(), None).await?;
        Ok(Self { settings, arguments, api: Api::new(session.clone()), session })
    }

    async fn installation(&self) -> Installation {
        Installation::read(
            &self.api,
            &self.settings.reconciler.managed_by,
            self.arguments.controller_namespace.as_deref(),
        )
        .await
    }

    /// It lists only the Nodes, since in an outage an edit of the list must not wait for all Pods.
    async fn find(&self, argument: &str) -> anyhow::Result<(Place, Installation)> {
        let mut snapshot = live::read_nodes(&self.api).await?;
        snapshot.installation = self.installation().await;
        Ok((find_place(&snapshot, argument)?, snapshot.installation))
    }

    fn namespace(&self, installation: &Installation) -> anyhow::Result<String> {
        match (&self.arguments.controller_namespace, &installation.namespaces()[..]) {
            (Some(namespace), _) | (None, [namespace]) => Ok(namespace.clone()),
            (None, []) if installation.is_absent() => bail!(
                "no controller has a Lease, so nothing would follow the list. If one runs without leader election, pass --controller-namespace"
            ),
            (None, []) => bail!("cannot list Leases to find the controller: pass --controller-namespace"),
            (None, several) => {
                bail!("controllers run in {}: choose one with --controller-namespace", several.join(" and "))
            }
        }
    }

    async fn read(&self) -> anyhow::Result<Snapshot> {
        let mut snapshot = live::read_over(&self.session, None).await?;
        snapshot.installation = self.installation().await;
        Ok(snapshot)
    }

    /// Whoever names a namespace says that a controller runs there.
    fn foresee(&self, snapshot: &Snapshot) -> anyhow::Result<Foresight> {
        let is_vouched_for =
            self.arguments.controller_namespace.is_some() && snapshot.installation.serving().is_none();
        let settings = Settings {
            names_services: self.settings.names_services || is_vouched_for,
            ..self.settings.clone()
        };
        Foresight::new(snapshot, &settings, Whose::Either)
    }

    /// Waits until no endpoint of a place is still to be drained or restored.
    async fn wait(&self, place: &Place) -> anyhow::Result<ExitCode> {
        let is_due = |write: &Write| {
            write.changes().iter().any(|change| match change {
                Change::Changed(old, new) if place.has(new) => {
                    old.is_ready() != new.is_ready()
                        && [old, new].iter().any(|it| it.conditions() == Conditions::DRAINING)
                }
                _ => false,
            })
        };
        let mut least = usize::MAX;
        let mut last_progress = Instant::now();
        let mut pause = PAUSE;
        loop {
            tokio::time::sleep(pause).await;
            let started = Instant::now();
            let snapshot = self.read().await?;
            let foresight = self.foresee(&snapshot)?;
            // Each look lists the cluster, so it takes at most half of the time.
            pause = PAUSE.max(started.elapsed());
            let left = foresight.writes.values().filter(|writes| writes.iter().any(is_due)).count();
            if left == 0 || (left >= least && last_progress.elapsed() > PATIENCE) {
                self.print(&snapshot, &foresight, Some(std::slice::from_ref(place)), false)?;
                if left > 0 {
                    terminal::remark(
                        "warning",
                        &format!(
                            "{} have not followed: see the controller's log and their events",
                            count(left, "Service")
                        ),
                    );
                }
                return Ok(ExitCode::from(u8::from(left > 0)));
            }
            if left < least {
                (least, last_progress) = (left, Instant::now());
                terminal::remark("waiting", &format!("{} to go", count(left, "Service")));
            }
        }
    }

    fn print(
        &self,
        snapshot: &Snapshot,
        foresight: &Foresight,
        places: Option<&[Place]>,
        is_preview: bool,
    ) -> anyhow::Result<()> {
        let mut notes = snapshot.notes.clone();
        match &snapshot.installation.drains {
            Some(drains) if !is_preview => notes.extend(
                drains.faults.iter().map(|it| format!("no drain ends while the list cannot be read: {it}")),
            ),
            Some(_) => {}
            None => {
                notes.push("no Lease shows where the list of drains is: pass --controller-namespace".into())
            }
        }
        let table = Table::new(snapshot, foresight, places);
        if self.arguments.output != Output::Text {
            return terminal::print_document(&Document { table, notes }, self.arguments.output);
        }
        let mut report = Report::new();
        match places {
            _ if !table.is_empty() => table.show(&mut report, is_preview),
            Some([place]) => report.line(Tone::Good, format!("{place} is not drained.")),
            _ => report.line(Tone::Good, "Nothing is drained."),
        }
        report.notes(&notes);
        Ok(report.print()?)
    }
}
