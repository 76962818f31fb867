//! The calls that the publisher asks for, and how they end.

use std::sync::Arc;
use std::time::Duration;

use smallvec::SmallVec;

use super::id::SetRef;
use crate::model::{Effect, Name, Priority, Rejected, Slice, Write};

/// One call to the API server. Its set gets no other until it is back in
/// [`Publisher::handle_response`](super::Publisher::handle_response), but see
/// [`Config::overtake_after`](super::Config::overtake_after).
///
/// One that is dropped counts as [`Outcome::Failed`] within a second.
#[derive(Debug)]
#[must_use]
pub struct Request {
    pub(super) set: SetRef,
    pub(super) action: Action,
    /// Shared with the set, which so knows its own request, and learns when that is dropped.
    pub(super) token: Arc<()>,
    pub(super) lane: Lane,
    pub(super) waited: Duration,
    pub(super) delays: SmallVec<[(Effect, Duration); 3]>,
    pub(super) size: f64,
    pub(super) replaces_owner: bool,
    pub(super) is_repair: bool,
}

/// The kind of work that a request is, for a caller that keeps workers or tokens apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lane {
    /// Its set has an endpoint to take traffic from.
    Withdrawal,
    /// Any other change.
    Ordinary,
    /// The server has refused or altered it before, and will likely do so again.
    Retry,
}

impl Lane {
    const ALL: &[Self] = &[Self::Withdrawal, Self::Ordinary, Self::Retry];

    pub(super) fn of(priority: Priority) -> Self {
        match priority {
            Priority::Failure | Priority::Withdrawal => Self::Withdrawal,
            Priority::Addition | Priority::Drain | Priority::Hints | Priority::Passive => Self::Ordinary,
            Priority::Retry => Self::Retry,
        }
    }
}

/// The work for which a caller has a free worker. The default is all.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct FreeWorkers {
    closed: [bool; Lane::ALL.len()],
    passed_over: Vec<(Lane, Name)>,
}

impl FreeWorkers {
    /// Leaves out a lane.
    pub fn without(mut self, lane: Lane) -> Self {
        self.closed[lane as usize] = true;
        self
    }

    /// Leaves out one namespace's sets in a lane. Each poll then takes time in proportion to those that wait there.
    pub fn without_namespace(mut self, lane: Lane, namespace: impl Into<Name>) -> Self {
        self.passed_over.push((lane, namespace.into()));
        self
    }

    pub(super) fn is_open(&self, lane: Lane) -> bool {
        !self.closed[lane as usize]
    }

    pub(super) fn admits(&self, lane: Lane, namespace: &Name) -> bool {
        !self.passed_over.iter().any(|(other, name)| *other == lane && name == namespace)
    }
}

/// What a request asks for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Make this write.
    Write(Arc<Write>),
    /// Get the slice of this name, in the Service's namespace.
    Read(Name),
}

/// How a request ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The slice, as the server answered a create, an update or a read.
    Stored(Box<Slice>),
    /// The delete was accepted.
    Deleted,
    /// Status 404. After an update or a delete, a read must confirm it.
    NotFound,
    /// Status 409: the name is taken, or a precondition failed.
    Conflict,
    /// Status 403 with the cause `NamespaceTerminating`.
    NamespaceTerminating,
    /// The server will not do this one thing, as under an admission policy. Other writes go on.
    Refused,
    /// As `Refused`, and a quota is the cause. The sets of that namespace are then packed fully, to make room.
    QuotaExceeded,
    /// The server asks for a pause of this length, and did nothing. A webhook's denial with status 429 is `Refused`.
    Throttled(Duration),
    /// No answer, or one that leaves open whether a write was made.
    Failed,
    /// As `Refused`, and the write would go through without these of its endpoints, as dry runs can show.
    RefusedEndpoints(Vec<Rejected>),
}

impl Request {
    pub(super) fn new(set: SetRef, action: Action, priority: Priority) -> Self {
        Self {
            set,
            action,
            token: Arc::new(()),
            lane: Lane::of(priority),
            waited: Duration::ZERO,
            delays: SmallVec::new(),
            size: 1.0,
            replaces_owner: false,
            is_repair: false,
        }
    }

    /// The set for which it is made.
    pub fn set(&self) -> &SetRef {
        &self.set
    }

    /// What to do.
    pub fn action(&self) -> &Action {
        &self.action
    }

    /// Whether it touches the slice of a previous owner. If your cache of owners is stale, that may be the newer one.
    ///
    /// With a [reconciler](crate::reconciler), first read the Service, and answer [`Outcome::Failed`] unless its UID is
    /// that of the set's owner.
    pub fn replaces_owner(&self) -> bool {
        self.replaces_owner
    }

    /// Whether it undoes someone else's edit or deletion of a slice.
    ///
    /// That may be the garbage collector's. So if the set has an owner, check first that it still exists.
    pub fn is_repair(&self) -> bool {
        self.is_repair
    }

    /// The lane from which it came.
    #[doc(hidden)]
    pub fn lane(&self) -> Lane {
        self.lane
    }

    /// Whether it takes traffic from an endpoint, otherwise than for a drain.
    pub fn withdraws(&self) -> bool {
        self.delays().any(|(effect, _)| effect == Effect::Withdraws)
    }

    /// How long the set waited for this turn.
    pub fn waited(&self) -> Duration {
        self.waited
    }

    /// The size of its slice as a part of a full one's, up to 1, for a rate limit that counts by size. A read is 1.
    pub fn size(&self) -> f64 {
        self.size
    }

    /// For each effect among its changes to endpoints, how long the oldest had waited when the request was made.
    pub fn delays(&self) -> impl Iterator<Item = (Effect, Duration)> {
        self.delays.iter().copied()
    }
}
