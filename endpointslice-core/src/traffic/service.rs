//! Which diversions one Service follows, and so what its endpoints are published as.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use hashbrown::{HashMap, HashSet};

use super::census::Census;
use super::floor::Shortfall;
use super::places::Places;
use super::reason::{Diversion, Reason};
use crate::model::{Cause, Edit, Endpoint, Identity, Ports};
use crate::packing::Packer;

/// A diversion that its floor has ended resumes once enough have remained for this long.
const CALM: Duration = Duration::from_secs(30);

#[derive(Clone, Copy)]
enum Status {
    Applied,
    Refused(Shortfall),
    /// With since when enough have remained again.
    Ended(Shortfall, Option<Instant>),
}

impl Status {
    fn shortfall(self) -> Option<Shortfall> {
        match self {
            Self::Applied => None,
            Self::Refused(shortfall) | Self::Ended(shortfall, _) => Some(shortfall),
        }
    }
}

struct Entry {
    /// As its Pod is.
    endpoint: Endpoint,
    ports: Ports,
    reason: Option<Reason>,
}

impl Entry {
    fn diverted(&self, reason: Reason) -> Edit {
        Edit::Put(
            self.endpoint.clone().with_conditions(reason.conditions()),
            self.ports.clone(),
            reason.cause(),
        )
    }
}

/// What follows for a Service from a look at all its endpoints.
pub(crate) struct Ruling {
    pub(crate) edits: Vec<Edit>,
    /// The diversions that are newly refused, or with `None` are followed after all.
    pub(crate) news: Vec<(Diversion, Option<Shortfall>)>,
}

pub(crate) struct DivertedService {
    entries: HashMap<Identity, Entry>,
    statuses: BTreeMap<Diversion, Status>,
}

impl DivertedService {
    /// For a Service none of whose endpoints is diverted yet.
    pub(super) fn new(packer: &Packer) -> Self {
        let entry = |(endpoint, ports): (&Endpoint, &Ports)| {
            (
                Identity(endpoint.clone()),
                Entry { endpoint: endpoint.clone(), ports: ports.clone(), reason: None },
            )
        };
        Self {
            entries: packer.wanted().chain(packer.held_versions()).map(entry).collect(),
            statuses: BTreeMap::new(),
        }
    }

    /// Takes note of an edit, and returns it as the last ruling has it.
    pub(super) fn pass(&mut self, edit: Edit, places: &Places) -> Edit {
        let identity = Identity(edit.endpoint().clone());
        let Edit::Put(endpoint, ports, _) = &edit else {
            self.entries.remove(&identity);
            return edit;
        };
        let reason = reason_for(endpoint, &self.statuses, places);
        let entry = Entry { endpoint: endpoint.clone(), ports: ports.clone(), reason };
        let edit = reason.map_or(edit, |reason| entry.diverted(reason));
        self.entries.insert(identity, entry);
        edit
    }

    /// `is_stuck` if the server refuses writes, so that the slices may not come to hold what is wanted.
    pub(super) fn rule(&mut self, now: Instant, places: &Places, packer: &Packer, is_stuck: bool) -> Ruling {
        let statuses = self.judge(now, places, self.census(places, packer, is_stuck));
        let mut news = Vec::new();
        for (diversion, status) in &statuses {
            let was_refused = self.statuses.get(diversion).and_then(|it| it.shortfall()).is_some();
            if was_refused != status.shortfall().is_some() {
                news.push((diversion.clone(), status.shortfall()));
            }
        }
        self.statuses = statuses;

        let mut edits = Vec::new();
        for entry in self.entries.values_mut() {
            let reason = reason_for(&entry.endpoint, &self.statuses, places);
            let old = std::mem::replace(&mut entry.reason, reason);
            if old.map(Reason::conditions) == reason.map(Reason::conditions) {
                continue;
            }
            // An end that the floor forces is as pressing as any addition.
            let is_called_off = places.covering(&entry.endpoint).next().is_none();
            let cause = if is_called_off { Cause::Drain } else { Cause::Ordinary };
            edits.push(match reason {
                Some(reason) => entry.diverted(reason),
                None if entry.endpoint.is_ready() => {
                    Edit::Put(entry.endpoint.clone(), entry.ports.clone(), cause)
                }
                None => Edit::Put(entry.endpoint.clone(), entry.ports.clone(), Cause::Ordinary),
            });
        }
        edits.sort_by(|a, b| a.endpoint().identity().cmp(&b.endpoint().identity()));
        Ruling { edits, news }
    }

    fn census<'a>(&self, places: &'a Places, packer: &Packer, is_stuck: bool) -> Census<'a> {
        let is_ready = |copy: &Endpoint| {
            self.entries.get(&Identity(copy.clone())).is_some_and(|it| it.endpoint.is_ready())
        };
        // One that is on its way out stands in for its replacement, as long as that can be written.
        let counts = |copy: &Endpoint| (copy.is_ready() && !is_stuck) || is_ready(copy);
        let mut seen = HashSet::new();
        let copies =
            packer.slices().flat_map(|slice| slice.endpoints.iter().map(|copy| (copy, &slice.ports)));
        let stored = copies.filter(|&(copy, ports)| counts(copy) && seen.insert((copy.identity(), ports)));
        Census::new(places, self.entries.values().map(|it| (&it.endpoint, &it.ports)), stored)
    }

    fn judge(&self, now: Instant, places: &Places, mut census: Census<'_>) -> BTreeMap<Diversion, Status> {
        let mut order = Vec::new();
        for (diversion, age) in census.places().flat_map(|place| places.at(place)) {
            // The slices are all that a restart or a new leader has to go by.
            let is_held =
                matches!(self.statuses.get(&diversion), Some(Status::Applied)) || census.shows(&diversion);
            order.push((diversion, is_held, age));
        }
        order.sort_by_key(|(it, is_held, age)| {
            (!it.reason.is_certain(), !it.reason.withdraws(), !is_held, *age)
        });

        let mut statuses = BTreeMap::new();
        for (diversion, is_held, _) in order {
            let reason = diversion.reason;
            let Some(floor) = (if is_held { Some(reason.hold_floor()) } else { reason.start_floor() }) else {
                continue;
            };
            let shortfall = census.shortfall(&diversion, floor, is_held || reason.withdraws());
            let status = match (shortfall, self.statuses.get(&diversion)) {
                (None, Some(&Status::Ended(shortfall, since)))
                    if !is_held && now < since.unwrap_or(now) + CALM =>
                {
                    Status::Ended(shortfall, since.or(Some(now)))
                }
                (None, _) => Status::Applied,
                (Some(shortfall), Some(Status::Ended(..))) => Status::Ended(shortfall, None),
                (Some(shortfall), _) if is_held && !reason.is_certain() => Status::Ended(shortfall, None),
                (Some(shortfall), _) => Status::Refused(shortfall),
            };
            if matches!(status, Status::Applied) {
                census.take(&diversion.place);
            }
            statuses.insert(diversion, status);
        }
        statuses
    }

    /// When a diversion may resume.
    pub(super) fn deadline(&self) -> Option<Instant> {
        let resumes = |status: &Status| match status {
            Status::Ended(_, since) => Some((*since)? + CALM),
            Status::Applied | Status::Refused(_) => None,
        };
        self.statuses.values().filter_map(resumes).min()
    }

    /// Each diversion that has one of its endpoints, and why it is not followed, if it is not.
    pub(crate) fn diversions(&self) -> impl Iterator<Item = (&Diversion, Option<Shortfall>)> {
        self.statuses.iter().map(|(diversion, status)| (diversion, status.shortfall()))
    }

    /// The endpoints as their Pods are, in no fixed order.
    pub(crate) fn selected(&self) -> impl Iterator<Item = &Endpoint> {
        self.entries.values().map(|entry| &entry.endpoint)
    }

    /// Whether this backend is terminating only because of a diversion.
    pub(crate) fn diverts(&self, endpoint: &Endpoint) -> bool {
        self.entries
            .get(&Identity(endpoint.clone()))
            .is_some_and(|it| it.reason.is_some() && !it.endpoint.conditions().terminating)
    }
}

fn reason_for(
    endpoint: &Endpoint,
    statuses: &BTreeMap<Diversion, Status>,
    places: &Places,
) -> Option<Reason> {
    let applied = places.covering(endpoint).filter(|it| matches!(statuses.get(it), Some(Status::Applied)));
    applied.map(|it| it.reason).filter(|reason| reason.concerns(endpoint)).min()
}
