use std::time::SystemTime;

use super::reason::{Diversion, Reason};
use crate::cluster::Place;

/// The drains that operators have asked for, apart from taints. The default is empty and complete.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DrainList {
    /// Those that could be read.
    pub orders: Vec<DrainOrder>,
    /// Whether there may be others. No drain ends until the list is whole again.
    pub is_incomplete: bool,
}

/// One entry of a [`DrainList`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DrainOrder {
    /// What to drain.
    pub place: Place,
    /// When it was asked for. Where not all drains can apply, the older ones do.
    pub since: Option<SystemTime>,
    /// Whether one remaining endpoint is enough.
    pub is_forced: bool,
}

impl DrainList {
    /// A list that has not been read.
    pub fn unknown() -> Self {
        Self { orders: Vec::new(), is_incomplete: true }
    }
}

impl DrainOrder {
    /// What it calls for.
    pub fn diversion(&self) -> Diversion {
        Diversion {
            place: self.place.clone(),
            reason: if self.is_forced { Reason::ForcedDrain } else { Reason::Drain },
        }
    }
}
