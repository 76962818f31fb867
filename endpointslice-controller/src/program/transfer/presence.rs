//! Whether a controller that serves annotated Services is running. Its Lease tells.

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;
use tokio::time::Instant;

use crate::api::Api;
use crate::program::election::notes;

const POLL: Duration = Duration::from_millis(200);
const NONE: &str = "no controller is running that would serve it, so its slices would stop changing. Deploy config/beside first, or pass --force if it runs without leader election";

/// Waits to see a Lease renewed, since its clock and ours may differ. Says whose it is.
pub async fn find(api: &Api, managed_by: &str) -> anyhow::Result<String> {
    let first = held(api, managed_by).await?;
    let started = Instant::now();
    let longest =
        first.iter().filter_map(|lease| lease.spec.as_ref()?.lease_duration_seconds?.try_into().ok()).max();
    let limit = Duration::from_secs(longest.context(NONE)?);
    while started.elapsed() < limit {
        tokio::time::sleep(POLL).await;
        let is_renewed = |lease: &Lease| first.iter().all(|old| old.spec != lease.spec);
        if let Some(lease) = held(api, managed_by).await?.into_iter().find(is_renewed) {
            let name = format!("{}/{}", lease.namespace().unwrap_or_default(), lease.name_any());
            ensure!(
                notes::hand_over(&lease).is_none(),
                "the controller that holds the Lease {name} cannot serve at present: see its log"
            );
            return Ok(format!("a controller is running, and holds the Lease {name}"));
        }
    }
    bail!(NONE)
}

/// False only if it is plain at first sight that none is.
pub async fn may_be_running(api: &Api, managed_by: &str) -> bool {
    !held(api, managed_by).await.is_ok_and(|leases| leases.is_empty())
}

async fn held(api: &Api, managed_by: &str) -> anyhow::Result<Vec<Lease>> {
    let leases = notes::list(api, managed_by).await;
    let leases =
        leases.context("cannot list Leases to see whether a controller is running (--force skips this)")?;
    Ok(leases.into_iter().filter(notes::is_announced).collect())
}
