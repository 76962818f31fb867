//! When each Service's Endpoints object is visited. It does no I/O and reads no clock.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use endpointslice_core::Name;

/// Changes that withdraw nothing share one write in this time.
const SPACING: Duration = Duration::from_secs(1);
/// After a change of hands, checks come at doubling intervals: a kube-controller-manager whose cache lags may write the
/// object, or mirror it, once more.
const FIRST_CHECK: Duration = Duration::from_secs(1);
const LONGEST_CHECK: Duration = Duration::from_secs(600);
/// The watch does not tell when someone else's object goes.
const LONGEST_CHECK_UNWATCHED: Duration = Duration::from_secs(60);
/// Under the rate limit, a change goes behind the withdrawals that come this much later.
const HANDICAP: Duration = Duration::from_secs(5);
const FIRST_RETRY: Duration = Duration::from_millis(20);
const LONGEST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY_IF_REFUSED: Duration = Duration::from_secs(30);

/// A Service's namespace and name.
pub type Key = (Name, Name);

/// Why a visit is due, the most pressing first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    Withdrawal,
    Change,
    /// To read the object, and look for mirrors.
    Check,
}

impl Need {
    const ALL: [Self; 3] = [Self::Withdrawal, Self::Change, Self::Check];
}

/// How a visit ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Written,
    Unchanged,
    /// The object is someone else's, or must wait for the slices.
    LeftAlone,
    Failed,
    Refused,
}

#[derive(Clone, Copy)]
struct Change {
    need: Need,
    since: Instant,
    /// Until then it waits for a slice to be written first.
    slices_by: Option<Instant>,
}

struct Entry {
    change: Option<Change>,
    check_at: Instant,
    check_interval: Duration,
    last_write: Option<Instant>,
    failures: u32,
    retry_at: Option<Instant>,
    is_visited: bool,
}

impl Entry {
    /// When its next visit for a change is due, and its next check.
    fn deadlines(&self) -> Vec<(Need, Instant)> {
        if self.is_visited {
            return Vec::new();
        }
        let mut deadlines = vec![(Need::Check, self.check_at)];
        if let Some(Change { need, since, slices_by }) = self.change {
            let spaced = match self.last_write {
                Some(last) if need == Need::Change => since.max(last + SPACING),
                _ => since,
            };
            deadlines.push((need, spaced.max(slices_by.unwrap_or(since))));
        }
        for (_, at) in &mut deadlines {
            *at = self.retry_at.unwrap_or(*at).max(*at);
        }
        deadlines
    }

    fn add(&mut self, new: Change) {
        self.change = Some(match self.change {
            Some(old) if old.need <= new.need => old,
            _ => new,
        });
    }
}

pub struct Agenda {
    /// How long a change waits for its slice.
    patience: Duration,
    entries: HashMap<Key, Entry>,
    queues: [BTreeSet<(Instant, Key)>; Need::ALL.len()],
}

impl Agenda {
    pub fn new(batch_period: Duration) -> Self {
        Self {
            patience: batch_period.saturating_add(SPACING),
            entries: HashMap::new(),
            queues: Default::default(),
        }
    }

    /// Changes an entry, if there is one, and keeps the queues in step.
    fn edit(&mut self, key: &Key, edit: impl FnOnce(&mut Entry)) {
        let Some(entry) = self.entries.get_mut(key) else { return };
        for (need, at) in entry.deadlines() {
            self.queues[need as usize].remove(&(at, key.clone()));
        }
        edit(entry);
        for (need, at) in entry.deadlines() {
            self.queues[need as usize].insert((at, key.clone()));
        }
    }

    pub fn note_service_changed(&mut self, key: &Key, now: Instant) {
        // A new selector or port may take every address away.
        let withdraws = self.entries.contains_key(key);
        self.entries.entry(key.clone()).or_insert(Entry {
            change: None,
            check_at: now,
            check_interval: FIRST_CHECK,
            last_write: None,
            failures: 0,
            retry_at: None,
            is_visited: false,
        });
        let check_at = now + self.patience;
        self.edit(key, |entry| {
            entry.check_at = check_at;
            entry.check_interval = FIRST_CHECK;
            entry.retry_at = None;
        });
        self.note_endpoints_changed(key, withdraws, now);
    }

    pub fn note_endpoints_changed(&mut self, key: &Key, withdraws: bool, now: Instant) {
        let need = if withdraws { Need::Withdrawal } else { Need::Change };
        let change = Change { need, since: now, slices_by: Some(now + self.patience) };
        self.edit(key, |entry| {
            entry.add(change);
            // What goes may be what was refused.
            if withdraws {
                entry.retry_at = None;
            }
        });
    }

    /// A slice has been written, or none needs to be. That is a change too, as when a refusal has left a Pod out.
    pub fn note_slices_written(&mut self, key: &Key, now: Instant) {
        self.edit(key, |entry| {
            entry
                .change
                .get_or_insert(Change { need: Need::Change, since: now, slices_by: None })
                .slices_by = None;
        });
    }

    /// The object may not be as we left it. The wait keeps two writers from spinning.
    pub fn note_doubt(&mut self, key: &Key, now: Instant) {
        self.edit(key, |entry| {
            entry.check_at = entry.check_at.min(now + FIRST_CHECK);
            entry.check_interval = FIRST_CHECK;
        });
    }

    /// We may have missed an edit, but have no sign of one.
    pub fn note_gap(&mut self, key: &Key, now: Instant) {
        self.edit(key, |entry| entry.check_at = entry.check_at.min(now + FIRST_CHECK));
    }

    /// The most pressing visit that is due, among the namespaces that `has_room`.
    pub fn next(&self, now: Instant, has_room: impl Fn(&Name) -> bool) -> Option<(Key, Need)> {
        let head = |need: Need, handicap: Duration| {
            let mut due = self.queues[need as usize].iter().take_while(|(at, _)| *at <= now);
            let (at, key) = due.find(|(_, (namespace, _))| has_room(namespace))?;
            Some((*at + handicap, need, key))
        };
        let change =
            head(Need::Withdrawal, Duration::ZERO).into_iter().chain(head(Need::Change, HANDICAP)).min();
        let (_, need, key) = change.or_else(|| head(Need::Check, Duration::ZERO))?;
        Some((key.clone(), need))
    }

    /// When the next visit that is not due yet will be.
    pub fn deadline(&self, now: Instant) -> Option<Instant> {
        let later = (now + Duration::from_nanos(1), Key::default());
        self.queues.iter().filter_map(|queue| Some(queue.range(later.clone()..).next()?.0)).min()
    }

    /// Says whether the visit is a check. Any is once one is due, since a busy Service would otherwise never have one.
    pub fn start(&mut self, key: &Key, now: Instant) -> bool {
        let mut is_check = false;
        self.edit(key, |entry| {
            entry.is_visited = true;
            entry.change = None;
            is_check = entry.check_at <= now;
            if is_check {
                entry.check_at = now + entry.check_interval;
                entry.check_interval = (entry.check_interval * 2).min(LONGEST_CHECK);
            }
        });
        is_check
    }

    pub fn end(&mut self, key: &Key, need: Need, ending: Ending, now: Instant) {
        self.edit(key, |entry| {
            entry.is_visited = false;
            let longest_retry = match ending {
                Ending::Failed => LONGEST_RETRY,
                Ending::Refused => LONGEST_RETRY_IF_REFUSED,
                Ending::Written | Ending::Unchanged | Ending::LeftAlone => Duration::ZERO,
            };
            entry.retry_at =
                Some(now + FIRST_RETRY.saturating_mul(1 << entry.failures.min(16)).min(longest_retry));
            entry.failures = if longest_retry.is_zero() { 0 } else { entry.failures.saturating_add(1) };
            match ending {
                Ending::Written => entry.last_write = Some(now),
                Ending::Unchanged => {}
                Ending::LeftAlone => entry.check_at = entry.check_at.min(now + LONGEST_CHECK_UNWATCHED),
                Ending::Failed if need != Need::Check => {
                    entry.add(Change { need, since: now, slices_by: None })
                }
                Ending::Failed | Ending::Refused => entry.check_at = now,
            }
        });
    }

    pub fn remove(&mut self, key: &Key) {
        self.edit(key, |entry| entry.is_visited = true);
        self.entries.remove(key);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Run {
        agenda: Agenda,
        start: Instant,
    }

    impl Run {
        /// Each Service has been written at the start, and has no check coming.
        fn new(names: &[&str]) -> Self {
            let mut agenda = Agenda::new(Duration::ZERO);
            let start = Instant::now();
            for name in names {
                agenda.note_service_changed(&key(name), start);
                agenda.edit(&key(name), |entry| entry.check_at = start + LONGEST_CHECK);
                agenda.start(&key(name), start);
                agenda.end(&key(name), Need::Change, Ending::Written, start);
            }
            Self { agenda, start }
        }

        fn at(&self, millis: u64) -> Instant {
            self.start + Duration::from_millis(millis)
        }

        fn change(&mut self, name: &str, withdraws: bool, millis: u64) {
            self.agenda.note_endpoints_changed(&key(name), withdraws, self.at(millis));
            self.agenda.note_slices_written(&key(name), self.at(millis));
        }

        fn due(&self, millis: u64) -> Option<String> {
            self.agenda.next(self.at(millis), |_| true).map(|((_, name), _)| name.to_string())
        }
    }

    fn key(name: &str) -> Key {
        ("shop".into(), name.into())
    }

    #[test]
    fn only_a_busy_services_additions_wait() {
        for (withdraws, changed, due) in [(false, 100, 1000), (true, 100, 100), (false, 1500, 1500)] {
            let mut run = Run::new(&["web"]);
            run.change("web", withdraws, changed);
            assert_eq!((run.due(due - 1), run.due(due)), (None, Some("web".into())));
        }
    }

    #[test]
    fn a_change_lets_its_slice_go_first_but_does_not_wait_for_ever() {
        let mut run = Run::new(&["web"]);
        run.agenda.note_endpoints_changed(&key("web"), true, run.at(5000));
        assert_eq!((run.due(5999), run.agenda.deadline(run.at(5999))), (None, Some(run.at(6000))));
    }

    #[test]
    fn withdrawals_go_first_and_starve_nothing() {
        for (withdrawn, first) in [(3000, "db"), (9000, "web")] {
            let mut run = Run::new(&["web", "db"]);
            run.change("web", false, 2000);
            run.change("db", true, withdrawn);
            assert_eq!(run.due(withdrawn).as_deref(), Some(first));
        }
    }

    #[test]
    fn no_check_holds_up_a_change() {
        let mut run = Run::new(&["web", "db"]);
        run.agenda.note_gap(&key("db"), run.start);
        run.change("web", false, 100_000);
        assert_eq!(run.due(100_000).as_deref(), Some("web"));
    }

    #[test]
    fn a_withdrawal_waits_for_neither_a_refusal_nor_the_spacing() {
        let mut run = Run::new(&["web", "db"]);
        for _ in 0..20 {
            run.agenda.end(&key("web"), Need::Change, Ending::Refused, run.start);
        }
        run.agenda.note_service_changed(&key("db"), run.at(100));
        run.agenda.note_slices_written(&key("db"), run.at(100));
        assert_eq!(run.due(100).as_deref(), Some("db"));
        run.change("web", true, 50);
        assert_eq!(run.due(50).as_deref(), Some("web"));
    }

    #[test]
    fn a_failed_withdrawal_is_tried_again_and_a_removed_service_leaves_nothing() {
        let mut run = Run::new(&["web"]);
        run.change("web", true, 100);
        run.agenda.edit(&key("web"), |entry| entry.check_at = run.start);
        assert!(run.agenda.start(&key("web"), run.at(100)));
        assert_eq!(run.due(5000), None);
        run.agenda.end(&key("web"), Need::Withdrawal, Ending::Failed, run.at(200));
        assert_eq!(run.agenda.next(run.at(220), |_| true), Some((key("web"), Need::Withdrawal)));
        run.agenda.remove(&key("web"));
        assert!(run.agenda.queues.iter().all(BTreeSet::is_empty));
    }
}
