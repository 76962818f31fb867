//! List, plan and write, until the plan goes through.

mod owner;
mod report;
mod run;

use endpointslice_core::{Endpoint, Ports, SliceSet};
use kube::Client;

use crate::Error;
pub use owner::OwnedBy;
pub use report::Report;
use run::converge;

/// Brings the slices of `set` to hold exactly the `desired` endpoints, in the fewest writes and a safe order.
///
/// It reads the slices from the API server, not from a cache, and new slices get names that follow from the set.
/// So it is safe to call again at once, from two tasks, or after an answer was lost.
///
/// It needs permission to list, create, update and delete EndpointSlices in the set's namespace.
///
/// # Errors
/// The first call that fails. A conflict with another writer is first met by planning again, several times. After a
/// refusal, all that can still be written is, withdrawals first. That leaves out only the
/// endpoints that an admission policy forbids, which dry runs find and the error names.
pub async fn sync_slices(
    client: &Client,
    set: &SliceSet,
    desired: impl IntoIterator<Item = (Endpoint, Ports)>,
) -> Result<Report, Error> {
    let desired: Vec<_> = desired.into_iter().collect();
    converge(client, set, |refusals, existing| set.plan_around(refusals, desired.iter().cloned(), existing))
        .await
}

/// Deletes all the slices of `set`, as a finalizer would.
///
/// # Errors
/// As for [`sync_slices`].
pub async fn remove_slices(client: &Client, set: &SliceSet) -> Result<Report, Error> {
    converge(client, set, |refusals, existing| set.plan_removal(refusals, existing)).await
}
