use std::time::SystemTime;

use endpointslice_core::steering::PatchOutcome;
use endpointslice_core::traffic::{Answer, DrainList, Probes};
use endpointslice_core::{Name, Write};
use tokio::sync::oneshot;

use crate::program::endpoints_object::Ask;
use crate::program::telemetry::Query;

/// What the program's other tasks ask of it.
pub enum Command {
    Query(Query),
    Keeper(Ask),
    Drains(DrainList),
    NextProbes(oneshot::Sender<Probes>),
    Answers(Vec<(Name, Answer)>),
    /// When a Node last renewed its Lease.
    NodeLease(Name, SystemTime),
    Patched(Box<Write>, PatchOutcome),
}

impl From<Query> for Command {
    fn from(query: Query) -> Self {
        Self::Query(query)
    }
}

impl From<Ask> for Command {
    fn from(ask: Ask) -> Self {
        Self::Keeper(ask)
    }
}
