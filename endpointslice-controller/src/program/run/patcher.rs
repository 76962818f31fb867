//! Sends the patches of steered slices, once a dry run has shown that they will hold.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use endpointslice_core::steering::{PatchOutcome, is_marked};
use endpointslice_core::{Name, Write};
use tokio::sync::mpsc;

use super::command::Command;
use crate::api::{Api, Error, RetryLog};
use crate::program::formats::steering;

/// For how long one dry run speaks for its namespace. An uninstall counts on this being short.
const FRESH: Duration = Duration::from_secs(1);

pub async fn run(api: Api, mut patches: mpsc::UnboundedReceiver<Write>, commands: mpsc::Sender<Command>) {
    let mut checked = HashMap::new();
    let mut retry_log = RetryLog::default();
    while let Some(patch) = patches.recv().await {
        let outcome = match send(&api, &patch, &mut checked).await {
            Ok(outcome) => outcome,
            Err(error) if steering::is_stale(&error) => PatchOutcome::Stale,
            Err(error) => {
                retry_log.report(&api, "endpointslices", &error);
                PatchOutcome::Failed
            }
        };
        commands.send(Command::Patched(Box::new(patch), outcome)).await.ok();
    }
    // The driver has finished, and the process is ending.
    std::future::pending().await
}

async fn send(api: &Api, patch: &Write, checked: &mut HashMap<Name, Instant>) -> Result<PatchOutcome, Error> {
    checked.retain(|_, at| at.elapsed() < FRESH);
    // To restore a slice needs no policy.
    if is_marked(&patch.slice) && !checked.contains_key(&patch.slice.namespace) {
        if !steering::policy_acts(api, &patch.slice).await? {
            return Ok(PatchOutcome::NoPolicy);
        }
        checked.insert(patch.slice.namespace.clone(), Instant::now());
    }
    steering::send(api, patch).await.map(|()| PatchOutcome::Stored)
}
