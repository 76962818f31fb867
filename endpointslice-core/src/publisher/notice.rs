//! What the publisher reports, as data.

use std::time::Duration;

use super::id::SetRef;
use crate::model::{AddressType, Name, NoHints, Rejected};

/// Something about a set that is worth an event, a log line or a metric.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    /// The set.
    pub set: SetRef,
    /// What happened.
    pub finding: Finding,
}

/// What a [`Notice`] says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Finding {
    /// [`Hints::Auto`](crate::Hints::Auto) or [`Hints::Bounded`](crate::Hints::Bounded) now gives this family hints.
    HintsEnabled(AddressType),
    /// [`Hints::Auto`](crate::Hints::Auto) or [`Hints::Bounded`](crate::Hints::Bounded) now gives this family no hints.
    HintsDisabled(AddressType, NoHints),
    /// The server stored the slice of this name otherwise than it was sent. It is said once for each set.
    WriteAltered(Name),
    /// The server refuses writes with this endpoint, so it is held back. It is said again after each retry.
    LeftOut(Rejected),
    /// The slice of this name was stored with other addresses, conditions or ports than were sent. It is said each time.
    TrafficAltered(Name),
    /// Someone else created or changed the slice of this name.
    ForeignEdit(Name),
    /// A write was accepted this long after the oldest change that it carries was given.
    Published(Duration),
    /// The writes for one closed batching window are done.
    Synced {
        /// The number of writes.
        writes: usize,
        /// The endpoints that entered a slice.
        added: usize,
        /// The endpoints that left a slice.
        removed: usize,
    },
    /// Its Service has no selector, so its slices stay as they are. Only a [reconciler](crate::reconciler) says this.
    SelectorRemoved,
}
