//! Finds out whether what a watch has told us still adds up to what the server has.
//!
//! A watch can resume in another history, as after an etcd restore, and nothing in it says so. So the kind is listed
//! now and then beside the watch, which goes on meanwhile. The list must equal a state that the watch passes through.

use std::collections::HashSet;
use std::num::NonZeroU32;
use std::time::Duration;

use endpointslice_core::reconciler::Object;
use governor::clock::Clock;
use governor::{Quota, RateLimiter};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::inventory::{Fingerprint, Inventory};
use crate::api::{Api, Collection, Lister, RetryLog};

/// The longest time between two audits, unless a flag says otherwise.
pub const AUDIT_PERIOD: Duration = Duration::from_secs(3600);
/// A watch that is behind the list and silent for this long is not waited for.
const LAG: Duration = Duration::from_secs(10);
/// Lets a watch catch up after a break, and spreads the lists of several replicas.
const PAUSE: std::ops::Range<u64> = 1000..3000;
/// A proxy may cut every watch short, so audits for that cause come this often at most, after the first few.
const DOUBTS_PER_HOUR: NonZeroU32 = NonZeroU32::new(6).unwrap();
const DOUBT_BURST: NonZeroU32 = NonZeroU32::new(3).unwrap();
const RETRY: Duration = Duration::from_secs(30);

#[derive(Default)]
struct State {
    inventory: Inventory,
    version: u64,
    is_watching: bool,
    /// A watch has ended otherwise than at the time that we asked for.
    is_in_doubt: bool,
    /// The fingerprints since an audit began. A new list calls that audit off.
    trail: Option<HashSet<Fingerprint>>,
}

/// What one watcher has passed on. Clones share it.
#[derive(Clone, Default)]
pub struct Ledger(watch::Sender<State>);

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Agrees,
    /// The watch has yet to bring what the list has. Nothing that we know is shown to be wrong.
    Behind,
    /// The server's history is another than the one that we have followed.
    Diverged,
    Unknown,
}

struct Listed {
    fingerprint: Fingerprint,
    version: u64,
    /// A list of its own kind would not mend that, since the cache of slices trusts versions that it knows.
    contradicts: bool,
}

impl Ledger {
    pub fn start_list(&self) {
        self.0.send_replace(State::default());
    }

    pub fn put(&self, object: &Object) {
        self.edit(|inventory| inventory.put(object));
    }

    pub fn remove(&self, object: &Object) {
        self.edit(|inventory| inventory.remove(object));
    }

    /// The auditor is woken only during an audit.
    fn edit(&self, edit: impl FnOnce(&mut Inventory)) {
        self.0.send_if_modified(|state| {
            edit(&mut state.inventory);
            state.trail.as_mut().is_some_and(|trail| trail.insert(state.inventory.fingerprint()))
        });
    }

    /// Call this after the change that the version brought.
    pub fn reach(&self, version: u64) {
        self.0.send_if_modified(|state| {
            state.version = version;
            state.trail.is_some()
        });
    }

    pub fn note_watch_up(&self) {
        self.0.send_modify(|state| state.is_watching = true);
    }

    pub fn note_break(&self) {
        self.0.send_modify(|state| (state.is_watching, state.is_in_doubt) = (false, true));
    }

    async fn wait_for(&self, condition: impl FnMut(&State) -> bool) {
        self.0.subscribe().wait_for(condition).await.ok();
    }

    fn start_audit(&self) {
        self.0.send_modify(|state| {
            state.is_in_doubt = false;
            state.trail = Some(HashSet::from([state.inventory.fingerprint()]));
        });
    }

    fn end_audit(&self) {
        self.0.send_modify(|state| state.trail = None);
    }

    /// Whether a listed slice is at a version that the watch has passed, and yet is not as the watch has it.
    fn is_contradicted_by(&self, object: &Object) -> bool {
        let state = self.0.borrow();
        let Object::Slice(slice) = object else { return false };
        slice.resource_version.is_some_and(|version| version <= state.version) && !state.inventory.has(object)
    }

    /// Compares with a list that was asked for after the audit's start.
    async fn judge(&self, Listed { fingerprint: listed, version, contradicts }: Listed) -> Verdict {
        let is_settled = |state: &State| state.trail.as_ref().is_none_or(|trail| trail.contains(&listed));
        loop {
            let reached = self.0.borrow().version;
            let moves_on = self.wait_for(|state| is_settled(state) || state.version != reached);
            if reached >= version || timeout(LAG, moves_on).await.is_err() || is_settled(&self.0.borrow()) {
                break;
            }
        }
        let state = self.0.borrow();
        if is_settled(&state) {
            Verdict::Agrees
        } else if !state.is_watching {
            Verdict::Unknown
        } else if state.version < version && !contradicts {
            Verdict::Behind
        } else {
            Verdict::Diverged
        }
    }
}

/// Audits one kind for ever, and calls `on_difference` whenever its watch is behind or has diverged.
pub async fn run<F: Future<Output = ()>>(
    api: Api,
    collection: Collection,
    ledger: Ledger,
    period: Duration,
    on_difference: impl Fn(Verdict) -> F,
) {
    let doubts = RateLimiter::direct(Quota::per_hour(DOUBTS_PER_HOUR).allow_burst(DOUBT_BURST));
    let resource = collection.kind.name();
    let mut retry_log = RetryLog::default();
    let mut wait = period;
    loop {
        let due = Instant::now() + wait.mul_f64(0.9 + fastrand::f64() / 10.0);
        let after_break = async {
            ledger.wait_for(|state| state.is_in_doubt && state.is_watching).await;
            while let Err(not_until) = doubts.check() {
                sleep(not_until.wait_time_from(doubts.clock().now())).await;
            }
            sleep(Duration::from_millis(fastrand::u64(PAUSE))).await;
        };
        timeout_at(due, after_break).await.ok();
        ledger.wait_for(|state| state.is_watching).await;
        ledger.start_audit();
        let verdict = match take_inventory(&api, &collection, &ledger).await {
            Ok(listed) => ledger.judge(listed).await,
            Err(error) => {
                retry_log.report(&api, resource, &error);
                Verdict::Unknown
            }
        };
        ledger.end_audit();
        tracing::debug!(resource, ?verdict, "audited the cache");
        wait = if verdict == Verdict::Unknown { RETRY.min(period) } else { period };
        match verdict {
            Verdict::Agrees | Verdict::Unknown => continue,
            Verdict::Behind => tracing::info!(resource, "the watch is behind; listing its kind again"),
            Verdict::Diverged => tracing::warn!(
                resource,
                "the cache differs from the API server, as after an etcd restore; listing everything again"
            ),
        }
        on_difference(verdict).await;
    }
}

async fn take_inventory(
    api: &Api,
    collection: &Collection,
    ledger: &Ledger,
) -> Result<Listed, crate::api::Error> {
    let mut lister = Lister::new(api, collection);
    let mut inventory = Inventory::default();
    let mut contradicts = false;
    while let Some(object) = lister.next().await? {
        contradicts |= ledger.is_contradicted_by(&object);
        inventory.put(&object);
        // Withdrawals share this thread.
        tokio::task::coop::consume_budget().await;
    }
    Ok(Listed {
        fingerprint: inventory.fingerprint(),
        version: lister.version.unwrap_or_default(),
        contradicts,
    })
}

#[cfg(test)]
mod tests {
    use endpointslice_core::cluster::Pod;

    use super::*;

    fn pod(ready: bool) -> Object {
        let mut pod = Pod::new("shop", "web-0");
        pod.ready = ready;
        Object::Pod(pod)
    }

    /// A list at version 9.
    fn listed(object: &Object) -> Listed {
        let mut inventory = Inventory::default();
        inventory.put(object);
        Listed { fingerprint: inventory.fingerprint(), version: 9, contradicts: false }
    }

    fn under_audit() -> Ledger {
        let ledger = Ledger::default();
        ledger.put(&pod(true));
        ledger.note_watch_up();
        ledger.start_audit();
        ledger
    }

    #[tokio::test(start_paused = true)]
    async fn a_watch_may_be_ahead_of_the_list_or_behind_it() {
        let ledger = under_audit();
        let catch_up = async {
            sleep(LAG / 2).await;
            ledger.put(&pod(false));
            ledger.remove(&pod(false));
        };
        assert_eq!(tokio::join!(ledger.judge(listed(&pod(false))), catch_up).0, Verdict::Agrees);
        assert_eq!(ledger.judge(listed(&pod(true))).await, Verdict::Agrees);
    }

    #[tokio::test(start_paused = true)]
    async fn a_missing_change_is_a_divergence_only_if_the_watch_has_gone_past_it() {
        let ledger = under_audit();
        assert_eq!(ledger.judge(listed(&pod(false))).await, Verdict::Behind);
        assert_eq!(
            ledger.judge(Listed { contradicts: true, ..listed(&pod(false)) }).await,
            Verdict::Diverged
        );
        ledger.reach(9);
        assert_eq!(ledger.judge(listed(&pod(false))).await, Verdict::Diverged);
        ledger.note_break();
        assert_eq!(ledger.judge(listed(&pod(false))).await, Verdict::Unknown);
    }
}
