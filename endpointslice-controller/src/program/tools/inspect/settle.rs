//! Tells a difference that lasts from one that the controller is about to put right.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::program::formats::differences::Differences;
use crate::program::tools::settings::Settings;
use crate::program::tools::source::{Foresight, Key, Snapshot, Whose, Writes, key_of, live};

/// A Pod that flaps shows the same difference by chance now and then, but not this often in a row.
const LOOKS: u32 = 10;
/// Each read of a large cluster may take longer than the whole settling time.
const FEWEST_LOOKS: u32 = 2;

/// Keeps the writes of the Services in which one and the same difference is seen throughout `time`.
pub async fn lasting(
    snapshot: &Snapshot,
    mut writes: Writes,
    (settings, whose): (&Settings, Whose),
    time: Duration,
) -> anyhow::Result<Writes> {
    let (Some(session), false) = (&snapshot.session, time.is_zero()) else { return Ok(writes) };
    let started = Instant::now();
    let mut open = BTreeMap::<Key, Differences>::new();
    for (key, writes) in &writes {
        open.entry(key.clone()).or_default().note(started, writes);
    }
    for look in 1.. {
        let Some((((first, _), _), ((last, _), _))) = open.first_key_value().zip(open.last_key_value())
        else {
            break;
        };
        let namespace = (first == last).then(|| first.to_string());
        tokio::time::sleep(time / LOOKS).await;
        let is_last = look >= FEWEST_LOOKS && started.elapsed() >= time;
        let mut later = live::read_over(session, namespace).await?;
        later.services.retain(|it| open.contains_key(&key_of(it)));
        later.installation.clone_from(&snapshot.installation);
        let needed = Foresight::new(&later, settings, whose)?.writes;
        open.retain(|key, differences| {
            differences.note(Instant::now(), needed.get(key).into_iter().flatten());
            !differences.since(started).is_empty()
        });
        if is_last {
            break;
        }
    }
    writes.retain(|key, _| open.contains_key(key));
    Ok(writes)
}
