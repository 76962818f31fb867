//! Waits until the Services that have changed hands are in order, and says what became of each.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use endpointslice_core::cluster::Service;
use endpointslice_core::{Name, Reason, Write};
use tokio::time::Instant;

use super::edit::Direction;
use super::tally::Tally;
use super::target::Target;
use crate::api::Api;
use crate::program::connect::Session;
use crate::program::formats::differences::Differences;
use crate::program::formats::endpoints_object::{self, Owner, is_mirror};
use crate::program::tools::settings::Settings;
use crate::program::tools::source::{Foresight, Snapshot, Whose, live, writes_of};
use crate::program::tools::terminal::count;

/// It starts anew whenever a Service comes in order, since many take their turns under a rate limit.
const PATIENCE: Duration = Duration::from_secs(30);
/// An Endpoints object that upstream has not taken back by then is taken to stay so, as where that controller is off.
const ENDPOINTS_PATIENCE: Duration = Duration::from_secs(5);
/// Each look lists the namespace, so the pause grows from this.
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

const UNDONE: &str = "someone has undone that since. If it is kept in Git, make the change there";

/// Slices by name and resourceVersion.
type Versions = BTreeSet<(Name, Option<u64>)>;

struct Pending {
    name: String,
    /// What was done to it.
    done: String,
    differences: Differences,
    /// `None` before the first.
    last_look: Option<std::time::Instant>,
    problem: &'static str,
}

enum Look {
    /// With a word on the Endpoints object.
    Settled(&'static str),
    Waiting(&'static str),
    Stuck(&'static str),
}

pub struct Waiter<'a> {
    session: Arc<Session>,
    settings: &'a Settings,
    direction: Direction,
    /// By namespace. `None` if they cannot be read, which must not stand in the way of a release.
    slices_before: BTreeMap<String, Option<Versions>>,
    pending: BTreeMap<String, Vec<Pending>>,
    settled: BTreeMap<String, BTreeSet<String>>,
}

impl<'a> Waiter<'a> {
    pub fn new(session: Arc<Session>, settings: &'a Settings, direction: Direction) -> Self {
        Self {
            session,
            settings,
            direction,
            slices_before: BTreeMap::new(),
            pending: BTreeMap::new(),
            settled: BTreeMap::new(),
        }
    }

    pub async fn note_slices_before(&mut self, namespace: &str) {
        if !self.slices_before.contains_key(namespace) {
            let snapshot = live::read_over(&self.session, Some(namespace.into())).await.ok();
            let versions =
                snapshot.map(|it| it.slices.into_iter().map(|it| (it.name, it.resource_version)).collect());
            self.slices_before.insert(namespace.into(), versions);
        }
    }

    pub fn add(&mut self, target: &Target, done: String) {
        let pending = Pending {
            name: target.name().into(),
            done,
            differences: Differences::default(),
            last_look: None,
            problem: "",
        };
        self.pending.entry(target.namespace().into()).or_default().push(pending);
    }

    pub async fn wait(mut self, tally: &mut Tally) -> anyhow::Result<()> {
        let mut last_progress = Instant::now();
        let mut pause = FIRST_PAUSE;
        while !self.pending.is_empty() && last_progress.elapsed() < PATIENCE {
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
            let is_late = last_progress.elapsed() >= ENDPOINTS_PATIENCE;
            for (namespace, mut services) in std::mem::take(&mut self.pending) {
                let waited_for = services.len();
                if let Err(error) = self.look_at(&namespace, &mut services, is_late, tally).await {
                    let problem = format!("what followed cannot be checked: {error:#}");
                    give_up(&namespace, &services, &problem, tally)?;
                    continue;
                }
                if services.len() < waited_for {
                    last_progress = Instant::now();
                }
                if !services.is_empty() {
                    self.pending.insert(namespace, services);
                }
            }
        }
        for (namespace, services) in &self.pending {
            for service in services {
                let problem =
                    format!("after {PATIENCE:?}, {}: see kubectl describe service", service.problem);
                give_up(namespace, [service], &problem, tally)?;
            }
        }
        self.look_for_undoing(tally).await
    }

    /// One that came in order early may have been changed back while we waited for the rest.
    async fn look_for_undoing(&self, tally: &mut Tally) -> anyhow::Result<()> {
        let api = Api::new(self.session.clone());
        for (namespace, names) in &self.settled {
            for target in Target::list(&api, Some(namespace), None).await? {
                if names.contains(target.name())
                    && !matches!(self.direction.edit(&target.service()?), Ok(None))
                {
                    tally.warn(&format!("{target}: {UNDONE}"));
                }
            }
        }
        Ok(())
    }

    /// Reports those that need no more waiting, and takes them out.
    async fn look_at(
        &mut self,
        namespace: &str,
        services: &mut Vec<Pending>,
        is_late: bool,
        tally: &mut Tally,
    ) -> anyhow::Result<()> {
        let api = Api::new(self.session.clone());
        let mut objects = BTreeMap::new();
        for Pending { name, .. } in services.iter() {
            let found = endpoints_object::read(&api, namespace, name).await?;
            objects.insert(
                name.clone(),
                found.map(|(owner, it)| (owner, endpoints_object::is_mirrored(&it.metadata))),
            );
        }
        let mut snapshot = live::read_installed(&self.session, self.settings, Some(namespace.into())).await?;
        snapshot.services.retain(|service| objects.contains_key(service.name.as_str()));
        let writes = Foresight::new(&snapshot, self.settings, Whose::Either)?.writes;
        for mut pending in std::mem::take(services) {
            let Some(service) = snapshot.services.iter().find(|it| it.name == pending.name.as_str()) else {
                give_up(namespace, [&pending], "it has been deleted", tally)?;
                continue;
            };
            let is_right = pending.note_writes(writes_of(service, &writes));
            match self.judge(&snapshot, service, objects[&pending.name], is_late) {
                Look::Stuck(problem) => give_up(namespace, [&pending], problem, tally)?,
                _ if !is_right => services.push(Pending { problem: "its slices are out of date", ..pending }),
                Look::Waiting(problem) => services.push(Pending { problem, ..pending }),
                Look::Settled(endpoints) => {
                    let Pending { name, done, .. } = pending;
                    tally.say(&format!(
                        "{namespace}/{name}: {done} {} {endpoints}",
                        self.slices_word(&snapshot, service)
                    ))?;
                    self.settled.entry(namespace.into()).or_default().insert(name);
                }
            }
        }
        Ok(())
    }

    /// `object` is the Endpoints object's owner, and whether it is mirrored.
    fn judge(
        &self,
        snapshot: &Snapshot,
        service: &Service,
        object: Option<(Owner, bool)>,
        is_late: bool,
    ) -> Look {
        if !matches!(self.direction.edit(service), Ok(None)) {
            return Look::Stuck(UNDONE);
        }
        let has_mirror =
            snapshot.slices_of(service).iter().any(|slice| is_mirror(slice) && !slice.endpoints.is_empty());
        let word = match (self.direction, object) {
            (Direction::Adopt, Some((Owner::Foreign, _))) => return Look::Stuck(endpoints_object::FOREIGN),
            (Direction::Adopt, None | Some((Owner::Us, false))) if service.declines_endpoints_object => {
                "It keeps no Endpoints object."
            }
            (Direction::Adopt, Some((Owner::Us, false))) => "The controller keeps its Endpoints object.",
            (Direction::Adopt, _) => {
                return Look::Waiting("the controller has not taken over its Endpoints object");
            }
            (Direction::Release, None | Some((Owner::Us, _))) if !is_late => {
                return Look::Waiting("it has no Endpoints object");
            }
            (Direction::Release, None | Some((Owner::Us, _))) => {
                "Nothing keeps an Endpoints object for it. If something should, check that kube-controller-manager runs."
            }
            (Direction::Release, Some(_)) => "kube-controller-manager keeps its Endpoints object.",
        };
        if has_mirror { Look::Waiting("a mirrored slice is still there") } else { Look::Settled(word) }
    }

    fn slices_word(&self, snapshot: &Snapshot, service: &Service) -> String {
        let own = snapshot.slices_of(service).iter().filter(|slice| !is_mirror(slice));
        let after: Versions = own.map(|slice| (slice.name.clone(), slice.resource_version)).collect();
        let slices = count(after.len(), "slice");
        let before = self.slices_before.get(service.namespace.as_str()).and_then(Option::as_ref);
        match before.map(|before| after.difference(before).count()) {
            Some(0) => format!("It has {slices}, up to date, and none was rewritten."),
            Some(changed) => format!("It has {slices}, up to date. {changed} changed meanwhile."),
            None => format!("It has {slices}, up to date."),
        }
    }
}

impl Pending {
    /// Takes the writes that its slices need now. Returns whether nothing has stayed wrong since the last look.
    fn note_writes(&mut self, writes: &[Write]) -> bool {
        // The running controller may well have another maximum slice size, and may lend other endpoints to a zone.
        let needed = writes.iter().filter(|write| !matches!(write.reason, Reason::Oversized | Reason::Hints));
        let now = std::time::Instant::now();
        self.differences.note(now, needed);
        self.differences.since(self.last_look.replace(now).unwrap_or(now)).is_empty()
    }
}

fn give_up<'a>(
    namespace: &str,
    services: impl IntoIterator<Item = &'a Pending>,
    problem: &str,
    tally: &mut Tally,
) -> std::io::Result<()> {
    for Pending { name, done, .. } in services {
        tally.say(&format!("{namespace}/{name}: {done}"))?;
        tally.warn(&format!("{namespace}/{name}: {problem}"));
    }
    Ok(())
}
