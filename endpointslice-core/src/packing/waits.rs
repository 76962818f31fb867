//! The changes that wait for one write, by what they do to traffic.

use super::tick::Tick;
use crate::model::Effect;

/// For each effect, how many changes wait and since when the oldest does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Waits {
    counts: [u32; Effect::ALL.len()],
    since: [Tick; Effect::ALL.len()],
}

/// What a second of a change's waiting counts for, when writes compete for the rate limit.
fn weight(effect: Effect) -> u128 {
    match effect {
        Effect::Withdraws => 64,
        Effect::Adds => 16,
        Effect::Passive => 1,
    }
}

impl Waits {
    pub(super) fn add(&mut self, effect: Effect, tick: Tick) {
        self.since[effect as usize] = self.since(effect).map_or(tick, |since| since.min(tick));
        self.counts[effect as usize] += 1;
    }

    pub(super) fn remove(&mut self, effect: Effect) {
        self.counts[effect as usize] = self.counts[effect as usize].saturating_sub(1);
    }

    pub(super) fn since(&self, effect: Effect) -> Option<Tick> {
        (self.counts[effect as usize] > 0).then_some(self.since[effect as usize])
    }

    /// The most pressing among them. A write that changes no endpoint counts as an addition.
    pub(super) fn effect(&self) -> Effect {
        Effect::ALL.into_iter().find(|&effect| self.since(effect).is_some()).unwrap_or(Effect::Adds)
    }

    /// Has the effects that `older` had too date from then.
    pub(super) fn inherit(&mut self, older: &Self) {
        for effect in Effect::ALL {
            if let Some(since) = older.since(effect) {
                self.since[effect as usize] = self.since[effect as usize].min(since);
            }
        }
    }

    pub(super) fn restamp(&mut self, tick: Tick) {
        self.since.fill(tick);
    }

    /// The waiting that a write of them would end.
    pub(super) fn waiting(&self, now: Tick) -> u128 {
        let of = |effect: Effect| {
            let age = now.0.saturating_sub(self.since[effect as usize].0);
            weight(effect) * u128::from(self.counts[effect as usize]) * u128::from(age)
        };
        Effect::ALL.into_iter().map(of).sum()
    }
}

/// The oldest change of each effect that a write carries.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Carried([Option<Tick>; Effect::ALL.len()]);

impl Carried {
    pub(super) fn add(&mut self, effect: Effect, waits: &Waits) {
        self.0[effect as usize] = Tick::earliest(self.0[effect as usize], waits.since(effect));
    }

    pub(super) fn add_all(&mut self, waits: &Waits) {
        for effect in Effect::ALL {
            self.add(effect, waits);
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Effect, Tick)> {
        Effect::ALL.into_iter().zip(self.0).filter_map(|(effect, since)| Some((effect, since?)))
    }
}
