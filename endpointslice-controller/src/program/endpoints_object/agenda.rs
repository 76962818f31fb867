//! When each Service's Endpoints object is visited. It does no I/O and reads no clock.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::{Duration, Instant};

use endpointslice_core::{Name, Priority};

/// Passive changes share one write in this time.
const SPACING: Duration = Duration::from_secs(1);
/// After a change of hands, checks come at doubling intervals: a kube-controller-manager whose cache lags may write the
/// object, or mirror it, once more.
const FIRST_CHECK: Duration = Duration::from_secs(1);
const LONGEST_CHECK: Duration = Duration::from_secs(600);
/// The watch does not tell when someone else's object goes.
const LONGEST_CHECK_UNWATCHED: Duration = Duration::from_secs(60);
/// So that nothing starves, one visit in this many is for the oldest change, whatever its priority.
const TURN_OF_THE_OLDEST: u64 = 8;
const FIRST_RETRY: Duration = Duration::from_millis(20);
const LONGEST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY_IF_REFUSED: Duration = Duration::from_secs(30);

/// A Service's namespace and name.
pub type Key = (Name, Name);

/// Why a visit is due, the most pressing first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    Change(Priority),
    /// To read the object, and look for mirrors.
    Check,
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
                Some(last) if need == Need::Change(Priority::Passive) => since.max(last + SPACING),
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
    queues: BTreeMap<Need, BTreeSet<(Instant, Key)>>,
    visits: u64,
}

impl Agenda {
    pub fn new(batch_period: Duration) -> Self {
        Self {
            patience: batch_period.saturating_add(SPACING),
            entries: HashMap::new(),
            queues: BTreeMap::new(),
            visits: 0,
        }
    }

    /// Changes an entry, if there is one, and keeps the queues in step.
    fn edit(&mut self, key: &Key, edit: impl FnOnce(&mut Entry)) {
        let Some(entry) = self.entries.get_mut(key) else { return };
        for (need, at) in entry.deadlines() {
            self.queues.entry(need).or_default().remove(&(at, key.clone()));
        }
        edit(entry);
        for (need, at) in entry.deadlines() {
            self.queues.entry(need).or_default().insert((at, key.clone()));
        }
    }

    pub fn note_service_changed(&mut self, key: &Key, now: Instant) {
        // A new selector or port may take every address away.
        let priority = if self.entries.contains_key(key) { Priority::Withdrawal } else { Priority::Addition };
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
        self.note_endpoints_changed(key, priority, now);
    }

    pub fn note_endpoints_changed(&mut self, key: &Key, priority: Priority, now: Instant) {
        let change =
            Change { need: Need::Change(priority), since: now, slices_by: Some(now + self.patience) };
        self.edit(key, |entry| {
            entry.add(change);
            // What goes may be what was refused.
            if priority.withdraws() {
                entry.retry_at = None;
            }
        });
    }

    /// A slice has been written, or none needs to be. That is a change too, as when a refusal has left a Pod out.
    pub fn note_slices_written(&mut self, key: &Key, now: Instant) {
        self.edit(key, |entry| {
            entry
                .change
                .get_or_insert(Change { need: Need::Change(Priority::Passive), since: now, slices_by: None })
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
        let mut heads = self.queues.iter().filter_map(|(&need, queue)| {
            let mut due = queue.iter().take_while(|(at, _)| *at <= now);
            let (at, key) = due.find(|(_, (namespace, _))| has_room(namespace))?;
            Some((*at, need, key))
        });
        let (_, need, key) = if self.visits % TURN_OF_THE_OLDEST == TURN_OF_THE_OLDEST - 1 {
            heads.min_by_key(|&(at, need, _)| (need == Need::Check, at))?
        } else {
            heads.next()?
        };
        Some((key.clone(), need))
    }

    /// When the next visit that is not due yet will be.
    pub fn deadline(&self, now: Instant) -> Option<Instant> {
        let later = (now + Duration::from_nanos(1), Key::default());
        self.queues.values().filter_map(|queue| Some(queue.range(later.clone()..).next()?.0)).min()
    }

    /// Says whether the visit is a check. Any is once one is due, since a busy Service would otherwise never have one.
    pub fn start(&mut self, key: &Key, now: Instant) -> bool {
        self.visits += 1;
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
    use super::Priority::{Addition, Drain, Passive, Withdrawal};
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
                agenda.end(&key(name), Need::Change(Addition), Ending::Written, start);
            }
            Self { agenda, start }
        }

        fn at(&self, millis: u64) -> Instant {
            self.start + Duration::from_millis(millis)
        }

        fn change(&mut self, name: &str, priority: Priority, millis: u64) {
            self.agenda.note_endpoints_changed(&key(name), priority, self.at(millis));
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
    fn only_a_busy_services_passive_changes_wait() {
        for (priority, changed, due) in
            [(Passive, 100, 1000), (Passive, 1500, 1500), (Addition, 100, 100), (Withdrawal, 100, 100)]
        {
            let mut run = Run::new(&["web"]);
            run.change("web", priority, changed);
            assert_eq!((run.due(due - 1), run.due(due)), (None, Some("web".into())));
        }
    }

    #[test]
    fn a_change_lets_its_slice_go_first_but_does_not_wait_for_ever() {
        let mut run = Run::new(&["web"]);
        run.agenda.note_endpoints_changed(&key("web"), Withdrawal, run.at(5000));
        assert_eq!((run.due(5999), run.agenda.deadline(run.at(5999))), (None, Some(run.at(6000))));
    }

    #[test]
    fn real_changes_go_before_older_drains_and_starve_none() {
        let mut run = Run::new(&["web", "db", "mail"]);
        run.change("db", Drain, 2000);
        run.change("mail", Addition, 50_000);
        run.change("web", Withdrawal, 60_000);
        let mut visited = Vec::new();
        for _ in 0..5 {
            let (key, need) = run.agenda.next(run.at(60_000), |_| true).unwrap();
            run.agenda.start(&key, run.at(60_000));
            run.agenda.end(&key, need, Ending::Written, run.at(60_000));
            run.change("mail", Addition, 60_000);
            visited.push(key.1.to_string());
        }
        assert_eq!(visited, ["web", "mail", "mail", "mail", "db"]);
    }

    #[test]
    fn no_check_holds_up_a_change() {
        let mut run = Run::new(&["web", "db"]);
        run.agenda.note_gap(&key("db"), run.start);
        run.change("web", Passive, 100_000);
        assert_eq!(run.due(100_000).as_deref(), Some("web"));
    }

    #[test]
    fn a_withdrawal_waits_for_neither_a_refusal_nor_the_spacing() {
        let mut run = Run::new(&["web", "db"]);
        for _ in 0..20 {
            run.agenda.end(&key("web"), Need::Change(Addition), Ending::Refused, run.start);
        }
        run.agenda.note_service_changed(&key("db"), run.at(100));
        run.agenda.note_slices_written(&key("db"), run.at(100));
        assert_eq!(run.due(100).as_deref(), Some("db"));
        run.change("web", Withdrawal, 50);
        assert_eq!(run.due(50).as_deref(), Some("web"));
    }

    #[test]
    fn a_failed_withdrawal_is_tried_again_and_a_removed_service_leaves_nothing() {
        let mut run = Run::new(&["web"]);
        run.change("web", Withdrawal, 100);
        run.agenda.edit(&key("web"), |entry| entry.check_at = run.start);
        assert!(run.agenda.start(&key("web"), run.at(100)));
        assert_eq!(run.due(5000), None);
        run.agenda.end(&key("web"), Need::Change(Withdrawal), Ending::Failed, run.at(200));
        assert_eq!(run.agenda.next(run.at(220), |_| true), Some((key("web"), Need::Change(Withdrawal))));
        run.agenda.remove(&key("web"));
        assert!(run.agenda.queues.values().all(BTreeSet::is_empty));
    }
}
