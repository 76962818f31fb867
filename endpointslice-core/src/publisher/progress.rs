//! How far a set's changes have got.

use crate::model::Rejected;
use crate::packing::Tick;

/// Stands for all the changes that a publisher had been given at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Checkpoint(pub(super) Tick);

/// How far a set's changes have got.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Progress {
    /// Some are still to be written.
    Pending,
    /// The server has refused some, and nothing else is left to write. They will be tried again.
    Refused {
        /// The endpoints for which writes were refused.
        left_out: Vec<Rejected>,
        /// Whether all but those is stored.
        rest_is_stored: bool,
    },
    /// All are stored.
    Published(Status),
    /// The set has been removed, and its slices too if that was asked for.
    Removed,
}

/// What a set's slices hold.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Status {
    /// The number of endpoints.
    pub endpoints: usize,
    /// How many of them are ready.
    pub ready: usize,
    /// The number of slices.
    pub slices: usize,
}
