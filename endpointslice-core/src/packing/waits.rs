//! The changes that wait for one write, by what they do to traffic.

use super::Tick;
use crate::model::{Effect, Endpoint};

/// An [`Effect`], as far as one slice can tell it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    Withdraws,
    Adds,
    /// A draining endpoint stops. Proxies use it only if none is ready.
    EndsDrain,
    Passive,
}

impl Class {
    const ALL: [Self; 4] = [Self::Withdraws, Self::Adds, Self::EndsDrain, Self::Passive];

    /// The class of a change to a published endpoint. `new` is `None` if it goes.
    pub(super) fn of(old: &Endpoint, new: Option<&Endpoint>) -> Self {
        let (was, is) = (old.conditions(), new.map(Endpoint::conditions));
        let (ready, serving) = is.map_or((false, false), |is| (is.ready, is.serving));
        let starts_to_end = is.is_some_and(|is| is.terminating && !was.terminating);
        // Under publishNotReadyAddresses all are ready, and some proxies read the other conditions.
        if was.ready && (!ready || starts_to_end || (was.serving && !serving)) {
            Self::Withdraws
        } else if was.serving && !serving {
            if was.terminating { Self::EndsDrain } else { Self::Withdraws }
        } else if ready || serving || new.is_some_and(|new| new.target() != old.target()) {
            Self::Adds
        } else {
            Self::Passive
        }
    }

    pub(super) fn of_arrival(endpoint: &Endpoint) -> Self {
        if endpoint.is_ready() || endpoint.conditions().serving { Self::Adds } else { Self::Passive }
    }

    fn effect(self) -> Effect {
        match self {
            Self::Withdraws => Effect::Withdraws,
            Self::Adds => Effect::Adds,
            // It waits only while others are ready, so all of its waiting is passive.
            Self::EndsDrain | Self::Passive => Effect::Passive,
        }
    }

    /// What a second of its waiting counts for, when writes compete for the rate limit.
    fn weight(self) -> u128 {
        match self {
            Self::Withdraws => 64,
            Self::Adds => 16,
            Self::EndsDrain | Self::Passive => 1,
        }
    }
}

/// For each class, how many changes wait and since when the oldest does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Waits {
    counts: [u32; Class::ALL.len()],
    since: [Tick; Class::ALL.len()],
    /// Something waits to see one of them, whatever its class.
    pub(super) is_awaited: bool,
}

impl Waits {
    pub(super) fn add(&mut self, class: Class, tick: Tick) {
        self.since[class as usize] = self.since(class).map_or(tick, |since| since.min(tick));
        self.counts[class as usize] += 1;
    }

    pub(super) fn remove(&mut self, class: Class) {
        self.counts[class as usize] = self.counts[class as usize].saturating_sub(1);
    }

    pub(super) fn since(&self, class: Class) -> Option<Tick> {
        (self.counts[class as usize] > 0).then_some(self.since[class as usize])
    }

    /// Has the classes that `older` had too date from then.
    pub(super) fn inherit(&mut self, older: &Self) {
        for (class, since) in Class::ALL.into_iter().filter_map(|class| Some((class, older.since(class)?))) {
            self.since[class as usize] = self.since[class as usize].min(since);
        }
        self.is_awaited |= older.is_awaited;
    }

    pub(super) fn restamp(&mut self, tick: Tick) {
        self.since.fill(tick);
    }

    /// The waiting that a write of them would end.
    pub(super) fn waiting(&self, now: Tick) -> u128 {
        let of = |class: Class| {
            let age = now.0.saturating_sub(self.since[class as usize].0);
            class.weight() * u128::from(self.counts[class as usize]) * u128::from(age)
        };
        Class::ALL.into_iter().map(of).sum()
    }
}

/// The oldest change of each effect that a write carries.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Carried([Option<Tick>; 3]);

impl Carried {
    pub(super) fn add(&mut self, class: Class, waits: &Waits) {
        let oldest = &mut self.0[class.effect() as usize];
        *oldest = oldest.iter().copied().chain(waits.since(class)).min();
    }

    pub(super) fn add_all(&mut self, waits: &Waits) {
        Class::ALL.into_iter().for_each(|class| self.add(class, waits));
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Effect, Tick)> {
        let all = [Effect::Withdraws, Effect::Adds, Effect::Passive].into_iter().zip(self.0);
        all.filter_map(|(effect, since)| Some((effect, since?)))
    }
}
