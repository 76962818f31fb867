//! Demand as bounded hints follow it. A client that flaps, or Nodes that keep joining, must not rewrite every Service.

use std::time::{Duration, Instant};

use crate::model::{Demand, Name};

/// A change counts once it has lasted this long.
const PATIENCE: Duration = Duration::from_secs(30);
/// A zone whose share grows by more than this factor would overload its Pods too much to wait.
const SHARP_RISE: f64 = 2.0;
const ROUNDING: f64 = 1e-9;

#[derive(Default)]
pub(super) struct DampedDemand {
    followed: Demand,
    actual: Demand,
    /// When `followed` next becomes `actual`.
    deadline: Option<Instant>,
    /// When the last change to `actual` will have lasted.
    calm_at: Option<Instant>,
    is_provisional: bool,
}

fn share_of(demand: &Demand, zone: &Name) -> Option<f64> {
    demand.shares().find(|(other, _)| *other == zone).map(|(_, share)| share)
}

fn has_same_shares(a: &Demand, b: &Demand) -> bool {
    a.shares().count() == b.shares().count()
        && a.shares().all(|(zone, share)| share_of(b, zone).is_some_and(|it| (it - share).abs() < ROUNDING))
}

/// Gives each zone the larger of its two shares, which does for a while whichever of them comes to last.
fn blend(a: &Demand, b: &Demand) -> Demand {
    let weight =
        |zone: &Name, share: f64| (share.max(share_of(b, zone).unwrap_or_default()) / ROUNDING) as u64;
    a.shares().map(|(zone, share)| (zone, weight(zone, share))).collect()
}

impl DampedDemand {
    pub(super) fn new(demand: Demand) -> Self {
        Self { followed: demand.clone(), actual: demand, ..Self::default() }
    }

    pub(super) fn followed(&self) -> &Demand {
        &self.followed
    }

    /// Whether the demand was still changing when it was last followed. Hints that keep the bound then stay as they are.
    pub(super) fn is_provisional(&self) -> bool {
        self.is_provisional
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    /// Takes the present demand. Returns whether hints must be looked at again.
    pub(super) fn update(&mut self, actual: Demand, now: Instant) -> bool {
        if !has_same_shares(&actual, &self.actual) {
            self.calm_at = Some(now + PATIENCE);
        }
        self.actual = actual;
        // Some proxies give a zone that no endpoint is hinted for no endpoint at all.
        let has_new_zone = self.actual.shares().any(|(zone, _)| share_of(&self.followed, zone).is_none());
        let is_unknown = self.followed.is_zero() && !has_same_shares(&self.actual, &self.followed);
        if has_new_zone || is_unknown {
            *self = Self::new(self.actual.clone());
            return true;
        }
        if self.deadline.is_some_and(|deadline| deadline <= now) {
            self.followed = self.actual.clone();
            self.deadline = self.calm_at.filter(|calm_at| *calm_at > now);
            self.is_provisional = self.deadline.is_some();
            return true;
        }
        if has_same_shares(&self.actual, &self.followed) {
            self.deadline = self.calm_at.filter(|_| self.is_provisional);
            return false;
        }
        let has_risen = |(zone, share): (&Name, f64)| {
            share > SHARP_RISE * share_of(&self.followed, zone).unwrap_or_default() + ROUNDING
        };
        if self.actual.shares().any(has_risen) {
            self.followed = blend(&self.followed, &self.actual);
            self.deadline = Some(now + PATIENCE);
            self.is_provisional = true;
            return true;
        }
        self.deadline.get_or_insert(now + PATIENCE);
        false
    }
}
