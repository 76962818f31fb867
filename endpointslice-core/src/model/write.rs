//! One write to the API server, and what it changes.

use std::fmt;

use hashbrown::HashMap;

use super::{Endpoint, Slice, differing, loses_traffic};

/// One create, update or delete of a slice.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Write {
    /// What to do.
    pub verb: Verb,
    /// The slice to send or to delete. Pass its UID and resourceVersion as preconditions, where it has them.
    pub slice: Slice,
    /// What an update replaces.
    pub previous: Option<Slice>,
    /// The main cause.
    pub reason: Reason,
}

/// The three kinds of write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Verb {
    /// `POST` the slice.
    Create,
    /// `PUT` the slice.
    Update,
    /// `DELETE` the slice.
    Delete,
}

/// Why a slice is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reason {
    /// It does not belong to the present owner, so it is replaced.
    WrongOwner,
    /// Endpoints move because their ports changed.
    Ports,
    /// Endpoints move because a slice is over the maximum.
    Oversized,
    /// Endpoints came, went or changed.
    Endpoints,
    /// It holds an endpoint that is already published.
    Duplicate,
    /// Slices are merged, so that there are fewer.
    Packing,
    /// Its hints are out of date.
    Hints,
    /// Its labels or annotations are out of date.
    Metadata,
    /// None of its endpoints are left.
    Unneeded,
    /// It shows that there are no endpoints.
    Placeholder,
}

/// What a write does to one endpoint of its slice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Change<'a> {
    /// It enters the slice.
    Added(&'a Endpoint),
    /// It leaves the slice.
    Removed(&'a Endpoint),
    /// It stays, and turns from the first into the second.
    Changed(&'a Endpoint, &'a Endpoint),
}

impl Write {
    /// The endpoints that are added, changed and removed.
    pub fn changes(&self) -> Vec<Change<'_>> {
        let (before, after) = self.endpoints();
        let (old, new) = differing(before, after);
        let before = &before[old];
        let after = &after[new];
        let mut unmatched: HashMap<_, usize> =
            before.iter().enumerate().map(|(at, endpoint)| (endpoint.identity(), at)).collect();
        let mut changes = Vec::new();
        for endpoint in after {
            match unmatched.remove(&endpoint.identity()).map(|at| &before[at]) {
                None => changes.push(Change::Added(endpoint)),
                Some(old) if old != endpoint => changes.push(Change::Changed(old, endpoint)),
                Some(_) => {}
            }
        }
        let mut removed: Vec<usize> = unmatched.into_values().collect();
        removed.sort_unstable();
        changes.extend(removed.into_iter().map(|at| Change::Removed(&before[at])));
        changes
    }

    /// The part of a refused write that is worth sending alone, or `None` if it has no smaller part.
    ///
    /// Of an update, that is its withdrawals, or if it has none, all but its labels and annotations. Of a delete, it
    /// is an update that empties the slice.
    pub fn narrowed(&self) -> Option<Self> {
        if self.verb == Verb::Delete && !self.slice.endpoints.is_empty() {
            let slice = Slice { endpoints: Vec::new(), ..self.slice.clone() };
            let previous = Some(self.slice.clone());
            return Some(Self { verb: Verb::Update, slice, previous, reason: self.reason });
        }
        let previous = self.previous.as_ref()?;
        let slice = &self.slice;
        let untimed = |slice: &Slice| slice.annotations.without(Slice::TRIGGER_TIME_ANNOTATION);
        let keeps_metadata = previous.labels == slice.labels && untimed(previous) == untimed(slice);
        let next: HashMap<_, _> = slice.endpoints.iter().map(|new| (new.identity(), new)).collect();
        let staying = previous.endpoints.iter().filter_map(|old| Some((old, *next.get(&old.identity())?)));
        let withdrawn: Vec<Endpoint> =
            staying.map(|(old, new)| if loses_traffic(old, Some(new)) { new } else { old }.clone()).collect();
        let (ports, endpoints) = if withdrawn == previous.endpoints {
            (slice.ports.clone(), slice.endpoints.clone())
        } else {
            (previous.ports.clone(), withdrawn)
        };
        let holds = |slice: &Slice| (&slice.ports, &slice.endpoints) == (&ports, &endpoints);
        if holds(previous) || (holds(slice) && keeps_metadata) {
            return None;
        }
        let labels = previous.labels.clone();
        let annotations = previous.annotations.clone();
        let slice = Slice { labels, annotations, ports, endpoints, ..slice.clone() };
        Some(Self { verb: self.verb, slice, previous: Some(previous.clone()), reason: Reason::Endpoints })
    }

    /// Whether it takes traffic from an endpoint.
    pub(crate) fn withdraws(&self) -> bool {
        self.changes().iter().any(|change| match change {
            Change::Added(_) => false,
            Change::Removed(old) => loses_traffic(old, None),
            Change::Changed(old, new) => loses_traffic(old, Some(new)),
        })
    }

    /// Whether it makes an endpoint ready that its slice did not have so.
    pub(crate) fn adds_ready(&self) -> bool {
        self.changes().iter().any(|change| match change {
            Change::Added(new) => new.is_ready(),
            Change::Removed(_) => false,
            Change::Changed(old, new) => new.is_ready() && !old.is_ready(),
        })
    }

    /// What the slice holds before and after.
    pub(crate) fn endpoints(&self) -> (&[Endpoint], &[Endpoint]) {
        match self.verb {
            Verb::Delete => (&self.slice.endpoints, &[]),
            _ => (self.previous.as_ref().map_or(&[], |slice| &slice.endpoints), &self.slice.endpoints),
        }
    }
}

impl Verb {
    /// `create`, `update` or `delete`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Update => "update",
            Self::Delete => "delete",
        }
    }
}

impl fmt::Display for Verb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::WrongOwner => "a slice has the wrong owner",
            Self::Ports => "ports changed",
            Self::Oversized => "a slice is over the maximum size",
            Self::Endpoints => "endpoints changed",
            Self::Duplicate => "an endpoint is published twice",
            Self::Packing => "slices are packed fully",
            Self::Hints => "hints changed",
            Self::Metadata => "labels or annotations changed",
            Self::Unneeded => "the slice is no longer needed",
            Self::Placeholder => "there are no endpoints",
        })
    }
}
