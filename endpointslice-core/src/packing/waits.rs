//! The changes that wait for one write, by their priority.

use super::tick::Tick;
use crate::model::{Effect, Priority};

/// For each priority, how many changes wait and since when the oldest does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Waits {
    counts: [u32; Priority::ALL.len()],
    since: [Tick; Priority::ALL.len()],
}

/// What a second of a change's waiting counts for, when writes compete for the rate limit.
fn weight(priority: Priority) -> u128 {
    match priority {
        Priority::Failure | Priority::Withdrawal => 64,
        Priority::Addition => 32,
        Priority::Drain => 4,
        Priority::Hints => 2,
        Priority::Passive | Priority::Retry => 1,
    }
}

impl Waits {
    pub(super) fn add(&mut self, priority: Priority, tick: Tick) {
        self.since[priority as usize] = self.since(priority).map_or(tick, |since| since.min(tick));
        self.counts[priority as usize] += 1;
    }

    pub(super) fn remove(&mut self, priority: Priority) {
        self.counts[priority as usize] = self.counts[priority as usize].saturating_sub(1);
    }

    pub(super) fn since(&self, priority: Priority) -> Option<Tick> {
        (self.counts[priority as usize] > 0).then_some(self.since[priority as usize])
    }

    /// The most pressing among them. A write that changes no endpoint counts as one for hints.
    pub(super) fn priority(&self) -> Priority {
        Priority::ALL.into_iter().find(|&priority| self.since(priority).is_some()).unwrap_or(Priority::Hints)
    }

    /// Has the priorities that `older` had too date from then.
    pub(super) fn inherit(&mut self, older: &Self) {
        for priority in Priority::ALL {
            if let Some(since) = older.since(priority) {
                self.since[priority as usize] = self.since[priority as usize].min(since);
            }
        }
    }

    pub(super) fn restamp(&mut self, tick: Tick) {
        self.since.fill(tick);
    }

    /// The waiting that a write of them would end.
    pub(super) fn waiting(&self, now: Tick) -> u128 {
        let of = |priority: Priority| {
            let age = now.0.saturating_sub(self.since[priority as usize].0);
            weight(priority) * u128::from(self.counts[priority as usize]) * u128::from(age)
        };
        Priority::ALL.into_iter().map(of).sum()
    }
}

/// The oldest change of each effect that a write carries.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Carried([Option<Tick>; Effect::ALL.len()]);

impl Carried {
    pub(super) fn add(&mut self, priority: Priority, waits: &Waits) {
        if let Some(effect) = priority.effect() {
            self.0[effect as usize] = Tick::earliest(self.0[effect as usize], waits.since(priority));
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Effect, Tick)> {
        Effect::ALL.into_iter().zip(self.0).filter_map(|(effect, since)| Some((effect, since?)))
    }
}
