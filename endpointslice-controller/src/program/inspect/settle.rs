//! Tells a difference that lasts from one that the controller is about to put right.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use endpointslice_core::Name;
use endpointslice_core::reconciler::{Config, ServiceRef};

use super::describe::differences;
use super::source::{Snapshot, Writes, live};

/// A Pod that flaps shows the same difference by chance now and then, but not this often in a row.
const LOOKS: u32 = 10;
/// Each read of a large cluster may take longer than the whole settling time.
const FEWEST_LOOKS: u32 = 2;

type Differences = BTreeMap<(Name, Name), BTreeSet<String>>;

pub fn key(service: &ServiceRef) -> (Name, Name) {
    (service.namespace.clone(), service.name.clone())
}

pub fn differences_of(writes: &Writes) -> Differences {
    writes
        .iter()
        .map(|(service, writes)| (key(service), writes.iter().flat_map(differences).collect()))
        .collect()
}

/// Keeps the writes of the Services in which one and the same difference is seen throughout `time`.
pub async fn lasting(
    snapshot: &Snapshot,
    mut writes: Writes,
    config: &Config,
    time: Duration,
) -> anyhow::Result<Writes> {
    let (Some(session), false) = (&snapshot.session, time.is_zero()) else { return Ok(writes) };
    let started = Instant::now();
    let mut open = differences_of(&writes);
    for look in 1.. {
        let Some((((first, _), _), ((last, _), _))) = open.first_key_value().zip(open.last_key_value())
        else {
            break;
        };
        let namespace = (first == last).then(|| first.to_string());
        tokio::time::sleep(time / LOOKS).await;
        let is_last = look >= FEWEST_LOOKS && started.elapsed() >= time;
        let mut later = live::read_over(session, namespace).await?;
        later.services.retain(|it| open.contains_key(&(it.namespace.clone(), it.name.clone())));
        later.upstreams.clone_from(&snapshot.upstreams);
        let now = differences_of(&later.preview(config)?.0);
        open.retain(|service, lines| {
            lines.retain(|line| now.get(service).is_some_and(|now| now.contains(line)));
            !lines.is_empty()
        });
        if is_last {
            break;
        }
    }
    writes.retain(|(service, _)| open.contains_key(&key(service)));
    Ok(writes)
}
