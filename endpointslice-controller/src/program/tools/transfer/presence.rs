//! Whether a controller that serves annotated Services is running. Its Lease tells.

use std::time::Duration;

use anyhow::{Context, ensure};
use k8s_openapi::api::coordination::v1::Lease;
use tokio::time::Instant;

use crate::api::Api;
use crate::program::formats::lease;

const POLL: Duration = Duration::from_millis(200);
const NONE: &str = "no controller is running that would serve it, so its slices would stop changing. Deploy config/beside first, or pass --force if it runs without leader election";

/// Says whose Lease is renewed.
pub async fn find(api: &Api, managed_by: &str) -> anyhow::Result<String> {
    let lease = renewed(api, managed_by, None).await?.context(NONE)?;
    let name = lease::name(&lease);
    ensure!(
        lease::hand_over(&lease).is_none(),
        "the controller that holds the Lease {name} cannot serve at present: see its log"
    );
    Ok(format!("a controller is running, and holds the Lease {name}"))
}

/// Waits to see a Lease renewed, since its clock and ours may differ. One of the name `except` does not count.
pub async fn renewed(api: &Api, managed_by: &str, except: Option<&str>) -> anyhow::Result<Option<Lease>> {
    let counts = |lease: &Lease| except != Some(&lease::name(lease));
    let first = Vec::from_iter(held(api, managed_by).await?.into_iter().filter(counts));
    let started = Instant::now();
    let longest =
        first.iter().filter_map(|lease| lease.spec.as_ref()?.lease_duration_seconds?.try_into().ok()).max();
    while started.elapsed() < Duration::from_secs(longest.unwrap_or_default()) {
        tokio::time::sleep(POLL).await;
        let is_renewed = |lease: &Lease| counts(lease) && first.iter().all(|old| old.spec != lease.spec);
        if let Some(lease) = held(api, managed_by).await?.into_iter().find(is_renewed) {
            return Ok(Some(lease));
        }
    }
    Ok(None)
}

/// False only if it is plain at first sight that none is.
pub async fn may_be_running(api: &Api, managed_by: &str) -> bool {
    !held(api, managed_by).await.is_ok_and(|leases| leases.is_empty())
}

async fn held(api: &Api, managed_by: &str) -> anyhow::Result<Vec<Lease>> {
    let leases = lease::list(api, managed_by).await;
    let leases =
        leases.context("cannot list Leases to see whether a controller is running (--force skips this)")?;
    Ok(leases.into_iter().filter(lease::is_announced).collect())
}
