//! Every reason to take traffic off an endpoint: its signs on a Node, how far it goes, and what must remain.

use std::fmt;

use super::floor::Floor;
use crate::cluster::{Drain, Node, Place};
use crate::model::{Cause, Conditions, Endpoint, Name};

/// Why traffic should leave a place. Where several cover an endpoint, the first counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Reason {
    /// Kubernetes has given the Node up.
    Dead,
    /// The Node has stopped answering our probes.
    Silent,
    /// The Node is about to go, and its Pods still work.
    Leaving,
    /// An operator asks for it, by the list or by a taint.
    Drain,
    /// The same, however few endpoints remain.
    ForcedDrain,
    /// The stored slices show a drain, and the list that would explain it cannot be read.
    StoredDrain,
}

impl Reason {
    /// What its endpoints are published as.
    ///
    /// Hints could not do this, since some proxies ignore them. A dead endpoint is terminating too, since some load
    /// balancers otherwise go by its Pod.
    pub fn conditions(self) -> Conditions {
        if self.withdraws() {
            Conditions { ready: false, serving: false, terminating: true }
        } else {
            Conditions::DRAINING
        }
    }

    /// Whether its endpoints cannot answer, and so are not even a last resort.
    pub fn withdraws(self) -> bool {
        matches!(self, Self::Dead | Self::Silent)
    }

    /// Whether an operator has asked for it.
    pub fn is_drain(self) -> bool {
        matches!(self, Self::Drain | Self::ForcedDrain | Self::StoredDrain)
    }

    /// What must remain for it to start. `None` if it only goes on where it has started.
    pub(super) fn start_floor(self) -> Option<Floor> {
        match self {
            Self::Dead | Self::ForcedDrain => Some(Floor::One),
            Self::Silent | Self::Leaving | Self::Drain => Some(Floor::Half),
            Self::StoredDrain => None,
        }
    }

    /// What must remain for it to go on. The gap to the start lets a rollout pass without turning it over.
    pub(super) fn hold_floor(self) -> Floor {
        match self {
            Self::Dead | Self::ForcedDrain | Self::StoredDrain => Floor::One,
            Self::Silent => Floor::Half,
            Self::Leaving | Self::Drain => Floor::Third,
        }
    }

    /// Whether the endpoints are surely no capacity, so that no floor counts them.
    pub(super) fn is_certain(self) -> bool {
        self == Self::Dead
    }

    /// It decides how pressing the writes are.
    pub(super) fn cause(self) -> Cause {
        if self.withdraws() { Cause::Failure } else { Cause::Drain }
    }

    /// Whether it changes an endpoint that is in its place.
    pub(super) fn concerns(self, endpoint: &Endpoint) -> bool {
        self.withdraws() || endpoint.is_ready()
    }
}

/// A reason, and the place that it is about. It displays as a clause, such as `zone a is drained`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Diversion {
    /// Where.
    pub place: Place,
    /// Why.
    pub reason: Reason,
}

impl Diversion {
    /// Those that a Node object calls for. A taint with one of the `leaving` keys says that it is about to go.
    pub(super) fn of_node(node: &Node, leaving: &[Name]) -> Vec<Self> {
        let own = |reason: Reason| Self { place: Place::Node(node.name.clone()), reason };
        let mut all = Vec::new();
        if node.is_dead() {
            all.push(own(Reason::Dead));
        }
        if node.shutting_down || node.taints.iter().any(|key| leaving.contains(key)) {
            all.push(own(Reason::Leaving));
        }
        match (node.drain, &node.zone) {
            (Some(Drain::Zone), Some(zone)) => {
                all.push(Self { place: Place::Zone(zone.clone()), reason: Reason::Drain })
            }
            (Some(_), _) => all.push(own(Reason::Drain)),
            (None, _) => {}
        }
        all
    }
}

impl fmt::Display for Diversion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = match self.reason {
            Reason::Dead => "is dead",
            Reason::Silent => "does not answer",
            Reason::Leaving => "is leaving",
            Reason::Drain | Reason::StoredDrain => "is drained",
            Reason::ForcedDrain => "is drained by force",
        };
        write!(f, "{} {state}", self.place)
    }
}
