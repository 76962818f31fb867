//! Finds, by dry runs of ever smaller parts, the endpoints for which a write was refused.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use endpointslice_core::{Change, Endpoint, Rejected, Slice, Verb, Write};

use super::messages::{is_refusal, is_webhook_failure};

/// The set's other writes wait meanwhile. So after this long, the culprits that are known will do for now.
const PATIENCE: Duration = Duration::from_secs(2);

/// How a dry run ended.
pub enum DryRun {
    Accepted,
    Refused(String),
    Unknown,
}

impl DryRun {
    pub fn failed(code: u16, message: String) -> Self {
        let is_verdict = is_refusal(code, &message) && !is_webhook_failure(&message);
        if is_verdict { Self::Refused(message) } else { Self::Unknown }
    }
}

/// `message` is that of the refusal. There are no culprits if it is about something else, or nothing is certain.
pub async fn find_culprits<F: Future<Output = DryRun>>(
    write: &Write,
    message: &str,
    mut dry_run: impl FnMut(Slice) -> F,
) -> Vec<Rejected> {
    let is_about_all = is_webhook_failure(message) || message.contains("exceeded quota");
    if write.verb == Verb::Delete || write.slice.endpoints.is_empty() || is_about_all {
        return Vec::new();
    }
    let mut try_with = |endpoints: &[&Endpoint]| {
        let mut slice = write.slice.clone();
        slice.endpoints = endpoints.iter().copied().cloned().collect();
        dry_run(slice)
    };
    if !matches!(try_with(&[]).await, DryRun::Accepted) {
        return Vec::new();
    }
    let started = Instant::now();
    let mut culprits = Vec::new();
    let mut parts = unchanged_and_changed(write);
    while let Some(mut part) = parts.pop()
        && (culprits.is_empty() || started.elapsed() < PATIENCE)
    {
        match (try_with(&part).await, &part[..]) {
            (DryRun::Accepted, _) => {}
            (DryRun::Refused(message), &[endpoint]) => {
                culprits.push(Rejected::denied(endpoint.clone(), message))
            }
            (DryRun::Refused(_), _) => parts.extend([part.split_off(part.len() / 2), part]),
            (DryRun::Unknown, _) => break,
        }
    }
    // A policy against everything may have come in meanwhile.
    if !culprits.is_empty() && !matches!(try_with(&[]).await, DryRun::Accepted) {
        culprits.clear();
    }
    culprits
}

fn unchanged_and_changed(write: &Write) -> Vec<Vec<&Endpoint>> {
    let arriving =
        |change| if let Change::Added(new) | Change::Changed(_, new) = change { Some(new) } else { None };
    let changed: HashSet<&Endpoint> = write.changes().into_iter().filter_map(arriving).collect();
    let parts = write.slice.endpoints.iter().partition::<Vec<_>, _>(|endpoint| !changed.contains(endpoint));
    [parts.0, parts.1].into_iter().filter(|part| !part.is_empty()).collect()
}
