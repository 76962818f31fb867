//! For how long a Service's slices have been out of date, and why.

use std::time::{Duration, SystemTime};

use endpointslice_core::cluster::Service;
use endpointslice_core::{Change, Endpoint, Reason as Why, Write};
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::cause::{Cause, PodNote, Reason};
use super::lookups::Leases;
use crate::program::formats::lease;
use crate::program::tools::source::Snapshot;
use crate::program::tools::source::details::Warning;
use crate::program::tools::terminal::count;

/// What is known of the present. Files know nothing of it.
#[derive(Default)]
pub struct Present {
    pub now: Option<SystemTime>,
    /// How long the differences were seen to last.
    pub settle_time: Duration,
    pub leases: Option<Leases>,
}

fn span(duration: Duration) -> String {
    format!("{:#}", SignedDuration::from_secs(duration.as_secs().try_into().unwrap_or(i64::MAX)))
}

fn stamp(time: SystemTime) -> String {
    Timestamp::try_from(time).map(|time| time.to_string()).unwrap_or_default()
}

impl Present {
    fn age(&self, time: SystemTime) -> Option<Duration> {
        self.now.map(|now| now.duration_since(time).unwrap_or_default())
    }

    fn when(&self, time: SystemTime) -> String {
        self.age(time).map_or_else(|| format!("at {}", stamp(time)), |age| format!("{} ago", span(age)))
    }

    fn how_long(&self, start: Option<Start>) -> String {
        match (start, self.now) {
            (Some(Start::At(time)), None) => format!(", since {}", stamp(time)),
            (Some(Start::At(time)), Some(_)) => format!(", for {}", span(self.age(time).unwrap_or_default())),
            (Some(Start::NoSoonerThan(time)), None) => format!(", since {} at the earliest", stamp(time)),
            (Some(Start::NoSoonerThan(time)), Some(_)) => {
                format!(", for up to {}", span(self.age(time).unwrap_or_default().max(self.settle_time)))
            }
            (None, Some(_)) if self.settle_time.as_secs() > 0 => {
                format!(", for at least {}", span(self.settle_time))
            }
            (None, _) => String::new(),
        }
    }

    /// `None` if it has a leader.
    fn vacancy(&self, lease: &Lease) -> Option<String> {
        let name = lease::name(lease);
        let spec = lease.spec.clone().unwrap_or_default();
        let (Some(renewed), Some(_)) = (spec.renew_time, lease::holder(lease)) else {
            return Some(format!("Nobody holds the Lease {name}."));
        };
        let lasts =
            Duration::from_secs(spec.lease_duration_seconds.unwrap_or_default().unsigned_abs().into());
        (self.age(renewed.0.into())? > lasts)
            .then(|| format!("The Lease {name} was last renewed {}.", self.when(renewed.0.into())))
    }

    /// Some distributions run kube-controller-manager without a Lease, so only one that has lapsed is proof.
    fn is_unserved(&self, service: &Service) -> bool {
        let Some(Leases { ours, upstreams }) = self.leases.as_ref().filter(|_| service.selects_pods()) else {
            return false;
        };
        let have_lapsed = |leases: &[Lease]| leases.iter().all(|lease| self.vacancy(lease).is_some());
        have_lapsed(ours) && (service.is_annotated() || (!upstreams.is_empty() && have_lapsed(upstreams)))
    }

    /// A Lease of ours does not say whether it serves all Services, so upstream's may be the one that counts.
    fn no_leader(&self, service: &Service) -> Vec<Cause> {
        let Some(Leases { ours, upstreams }) = &self.leases else { return Vec::new() };
        let upstreams = if service.is_annotated() { &[][..] } else { upstreams };
        if ours.is_empty() && upstreams.is_empty() {
            let advice = "Start one, unless it runs without leader election.";
            return vec![Cause::problem(
                Reason::NoLeader,
                "No controller that would serve it holds a Lease.",
                advice,
            )];
        }
        let vacant = |(leases, program): (&[Lease], &str)| {
            let vacancies: Vec<String> =
                leases.iter().map(|lease| self.vacancy(lease)).collect::<Option<_>>()?;
            let advice = format!("If {program} serves this Service, look at its Pods and their logs.");
            (!leases.is_empty()).then(|| Cause::problem(Reason::NoLeader, vacancies.join(" "), advice))
        };
        [(&ours[..], "endpointslice-controller"), (upstreams, "kube-controller-manager")]
            .into_iter()
            .filter_map(vacant)
            .collect()
    }
}

/// When the slices fell behind.
#[derive(Clone, Copy)]
enum Start {
    At(SystemTime),
    NoSoonerThan(SystemTime),
}

impl Start {
    /// A change of readiness has a time. Of a new endpoint we know only that it is no older than its Pod's readiness.
    fn of(snapshot: &Snapshot, service: &Service, changes: &[Change<'_>]) -> Option<Self> {
        let changed =
            |endpoint: &Endpoint| snapshot.pod(&service.namespace, &endpoint.target()?.name)?.ready_changed;
        let flipped = changes.iter().filter_map(|change| match change {
            Change::Changed(old, new) if old.conditions().serving != new.conditions().serving => changed(new),
            _ => None,
        });
        let added = changes.iter().filter_map(|change| match change {
            Change::Added(new) => changed(new).max(service.created),
            _ => None,
        });
        flipped.min().map(Self::At).or_else(|| added.min().map(Self::NoSoonerThan))
    }

    fn is_after(self, other: SystemTime) -> bool {
        let (Self::At(time) | Self::NoSoonerThan(time)) = self;
        time > other
    }
}

fn note(change: &Change<'_>) -> Option<PodNote> {
    let state = |endpoint: &Endpoint| if endpoint.is_ready() { "ready" } else { "not ready" };
    let (endpoint, detail) = match *change {
        Change::Added(new) => (new, format!("{}, but in no slice yet", state(new))),
        Change::Removed(old) => {
            (old, format!("it should be gone, but the slices still show it as {}", state(old)))
        }
        Change::Changed(old, new) if old.is_ready() != new.is_ready() => {
            (new, format!("{}, but the slices still show it as {}", state(new), state(old)))
        }
        Change::Changed(_, new) => (new, "its endpoint is out of date".into()),
    };
    Some(PodNote::new(&endpoint.target()?.name, detail))
}

/// A Pod that moves between slices is published, though with the wrong ports or owner.
fn pod_notes(writes: &[Write]) -> Vec<PodNote> {
    let mut notes = Vec::new();
    for write in writes {
        let changes = write.changes();
        let moves = matches!(write.reason, Why::Ports | Why::WrongOwner | Why::Oversized | Why::Duplicate);
        notes.extend(
            changes.iter().filter(|change| !moves || matches!(change, Change::Changed(..))).filter_map(note),
        );
        if let Some(old) = write.previous.as_ref().filter(|old| old.ports != write.slice.ports) {
            let kept = write
                .slice
                .endpoints
                .iter()
                .filter(|it| old.endpoints.contains(it))
                .filter_map(Endpoint::target);
            notes.extend(kept.map(|pod| {
                PodNote::new(
                    &pod.name,
                    format!("published with {} in place of {}", old.ports, write.slice.ports),
                )
            }));
        }
    }
    notes.dedup();
    notes
}

pub fn causes(snapshot: &Snapshot, service: &Service, writes: &[Write], present: &Present) -> Vec<Cause> {
    if writes.is_empty() {
        return if present.is_unserved(service) { present.no_leader(service) } else { Vec::new() };
    }
    let changes: Vec<Change<'_>> = writes.iter().flat_map(Write::changes).collect();
    let start = Start::of(snapshot, service, &changes);
    let is_cause = |it: &Warning| {
        it.is_write_failure() && !start.zip(it.last_seen).is_some_and(|(start, seen)| start.is_after(seen))
    };
    let failure = snapshot.details.warnings.latest(
        ["Service", &service.namespace, &service.name],
        service.uid.as_ref(),
        is_cause,
    );
    let failure = failure.map(|it| {
        let when = it.last_seen.map(|time| format!(", last {}", present.when(time))).unwrap_or_default();
        Cause::problem(
            Reason::WritesFailing,
            format!("Writes have failed{when}: {}", it.message),
            "If this names a quota, raise it. If it names a policy or a webhook, exempt the controller.",
        )
    });
    let why: Vec<Cause> = failure.into_iter().chain(present.no_leader(service)).collect();
    let message =
        format!("The slices are out of date by {}{}.", count(writes.len(), "write"), present.how_long(start));
    let advice = if why.is_empty() {
        "Check that an EndpointSlice controller is on and keeps up, in its log and its metrics."
    } else {
        "Remove the cause, which follows."
    };
    [Cause { pods: pod_notes(writes), ..Cause::problem(Reason::SlicesOutOfDate, message, advice) }]
        .into_iter()
        .chain(why)
        .collect()
}
