//! Which set has the next turn, and when to wake.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use super::request::{Lane, Room};
use super::set_state::SetIndex;
use super::work::Turn;
use crate::model::Name;
use crate::packing::{Tick, Urgency};

/// The lines in which sets wait, the most pressing first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Line {
    Withdrawal,
    FirstReady,
    Ordinary,
    Passive,
    Retry,
}

/// A set's place in a line.
#[derive(Clone, Copy, Debug)]
pub(super) struct Place {
    pub(super) line: Line,
    pub(super) since: Tick,
    key: (Tick, u64),
}

#[derive(Default)]
pub(super) struct Schedule {
    lines: [BTreeMap<(Tick, u64), SetIndex>; Line::ALL.len()],
    /// For each line, the turns that have gone to more pressing ones while it waited.
    passed_over: [u32; Line::ALL.len()],
    last_number: u64,
    /// May hold deadlines that have lapsed. The set's own state decides.
    timers: BTreeSet<(Instant, SetIndex)>,
    /// When to see whether each request in flight was dropped.
    checks: BTreeSet<(Instant, SetIndex)>,
}

impl Line {
    const ALL: [Self; 5] = [Self::Withdrawal, Self::FirstReady, Self::Ordinary, Self::Passive, Self::Retry];

    pub(super) fn lane(self) -> Lane {
        match self {
            Self::Withdrawal => Lane::Withdrawal,
            Self::FirstReady | Self::Ordinary | Self::Passive => Lane::Ordinary,
            Self::Retry => Lane::Retry,
        }
    }

    /// How often in a row it may be passed over.
    fn patience(self) -> u32 {
        match self {
            Self::Withdrawal => u32::MAX,
            Self::FirstReady => 4,
            Self::Ordinary => 1,
            Self::Passive => 7,
            Self::Retry => 15,
        }
    }
}

impl From<Urgency> for Line {
    fn from(urgency: Urgency) -> Self {
        match urgency {
            Urgency::Withdrawal => Self::Withdrawal,
            Urgency::FirstReady => Self::FirstReady,
            Urgency::Ordinary => Self::Ordinary,
            Urgency::Passive => Self::Passive,
            Urgency::Retry => Self::Retry,
        }
    }
}

impl Schedule {
    /// Makes every move from one turn to the next. Returns the turn that ends.
    pub(super) fn move_to(&mut self, set: SetIndex, turn: &mut Turn, next: Turn) -> Turn {
        match turn {
            Turn::Queued(place) => self.leave(*place),
            // Or each write would cost its caller a wake-up for nothing.
            Turn::InFlight(request) => drop(self.checks.remove(&(request.check_at, set))),
            Turn::Idle | Turn::Paused { .. } => {}
        }
        match &next {
            Turn::Queued(place) => self.join(*place, set),
            Turn::InFlight(request) => drop(self.checks.insert((request.check_at, set))),
            Turn::Paused { until } => self.wake_at(*until, set),
            Turn::Idle => {}
        }
        std::mem::replace(turn, next)
    }

    /// The place of one who comes `now`. Those who come within `handicap` go before it.
    pub(super) fn place(&mut self, line: Line, now: Tick, handicap: Duration) -> Place {
        self.last_number += 1;
        Place { line, since: now, key: (Tick(now.0 + handicap.as_nanos() as u64), self.last_number) }
    }

    pub(super) fn join(&mut self, place: Place, set: SetIndex) {
        self.lines[place.line as usize].insert(place.key, set);
    }

    pub(super) fn leave(&mut self, place: Place) {
        self.lines[place.line as usize].remove(&place.key);
    }

    /// Puts a set in a line. It keeps its place if it is in that one already.
    pub(super) fn enqueue(&mut self, set: SetIndex, turn: &mut Turn, line: Line, now: Tick) {
        let since = match turn {
            Turn::Queued(place) if place.line == line => return,
            Turn::Queued(place) => place.since,
            _ => now,
        };
        let place = Place { since, ..self.place(line, now, Duration::ZERO) };
        self.move_to(set, turn, Turn::Queued(place));
    }

    /// The head of a line that has run out of patience, or else of the most pressing one.
    pub(super) fn first<'a>(
        &self,
        room: &Room,
        namespace: impl Fn(SetIndex) -> &'a Name,
    ) -> Option<(SetIndex, Line)> {
        let open = Line::ALL.into_iter().filter(|line| room.is_open(line.lane()));
        let head = |line: Line| {
            self.lines[line as usize].values().copied().find(|&set| room.admits(line.lane(), namespace(set)))
        };
        let mut heads = open.filter_map(|line| Some((head(line)?, line)));
        let is_owed = |&(_, line): &(SetIndex, Line)| self.passed_over[line as usize] >= line.patience();
        heads.clone().rfind(is_owed).or_else(|| heads.next())
    }

    pub(super) fn count_turn(&mut self, line: Line) {
        self.passed_over[line as usize] = 0;
        for (waiting, passed) in self.lines.iter().zip(&mut self.passed_over).skip(line as usize + 1) {
            *passed = if waiting.is_empty() { 0 } else { passed.saturating_add(1) };
        }
    }

    /// The sets that wait for a turn, other than for a retry.
    pub(super) fn queued(&self) -> usize {
        self.lines[..Line::Retry as usize].iter().map(BTreeMap::len).sum()
    }

    pub(super) fn wake_at(&mut self, deadline: Instant, set: SetIndex) {
        self.timers.insert((deadline, set));
    }

    pub(super) fn next_deadline(&self) -> Option<Instant> {
        self.timers.first().into_iter().chain(self.checks.first()).map(|&(deadline, _)| deadline).min()
    }

    /// A set with a deadline that has come.
    pub(super) fn pop_expired(&mut self, now: Instant) -> Option<SetIndex> {
        let has_come =
            |timers: &&mut BTreeSet<(Instant, SetIndex)>| timers.first().is_some_and(|&(at, _)| at <= now);
        [&mut self.timers, &mut self.checks].into_iter().find(has_come)?.pop_first().map(|(_, set)| set)
    }
}
