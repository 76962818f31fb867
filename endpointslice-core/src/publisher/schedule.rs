//! Which set has the next turn, and when to wake. There is one queue of waiting sets for each priority.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use super::id::SetIndex;
use super::request::{FreeWorkers, Lane};
use crate::model::{Name, Priority};
use crate::packing::Tick;

/// How many turns in a row may go to more pressing lines while a set waits in this one.
fn patience(priority: Priority) -> u32 {
    match priority {
        Priority::Failure => u32::MAX,
        Priority::Withdrawal => 1,
        Priority::Addition => 3,
        Priority::Drain => 7,
        Priority::Hints | Priority::Passive | Priority::Retry => 15,
    }
}

/// What a set asks of the schedule.
#[derive(Default)]
pub(super) struct Wishes {
    /// The priority of its next write or read.
    pub(super) turn: Option<Priority>,
    pub(super) retry: Option<RetryWish>,
    pub(super) deadline: Option<Instant>,
}

/// A place among the retries. The set keeps it through its other turns, or a busy set would never retry.
#[derive(Clone, Copy)]
pub(super) struct RetryWish {
    /// Those who come within this time go before it.
    pub(super) handicap: Duration,
    /// Whether it could take the turn now.
    pub(super) is_ready: bool,
}

#[derive(Clone, Copy)]
struct Place {
    priority: Priority,
    since: Tick,
    key: (Tick, u64),
}

/// What one set has been granted.
#[derive(Clone, Copy, Default)]
struct Booking {
    turn: Option<Place>,
    retry: Option<Place>,
    deadline: Option<Instant>,
}

#[derive(Default)]
pub(super) struct Schedule {
    bookings: BTreeMap<SetIndex, Booking>,
    queues: [BTreeMap<(Tick, u64), SetIndex>; Priority::ALL.len()],
    /// For each priority, the turns that have gone to more pressing ones while it waited.
    passed_over: [u32; Priority::ALL.len()],
    last_number: u64,
    deadlines: BTreeSet<(Instant, SetIndex)>,
}

impl Schedule {
    /// Gives a set what it wishes for. It keeps the places that it has and still wants.
    pub(super) fn update(&mut self, set: SetIndex, wishes: Wishes, now: Tick) {
        let old = self.cancel(set);
        let turn = match (wishes.turn, old.turn) {
            (Some(priority), Some(place)) if place.priority == priority => Some(place),
            (Some(priority), Some(place)) => {
                Some(Place { since: place.since, ..self.new_place(priority, now, Duration::ZERO) })
            }
            (Some(priority), None) => Some(self.new_place(priority, now, Duration::ZERO)),
            (None, _) => None,
        };
        let retry = wishes
            .retry
            .map(|wish| old.retry.unwrap_or_else(|| self.new_place(Priority::Retry, now, wish.handicap)));
        let may_retry = wishes.retry.is_some_and(|wish| wish.is_ready);
        self.book(set, Booking { turn, retry, deadline: wishes.deadline }, may_retry);
    }

    /// Notes that a set makes a request in its turn at this priority. Returns since when it had waited.
    pub(super) fn start(
        &mut self,
        set: SetIndex,
        priority: Priority,
        deadline: Option<Instant>,
    ) -> Option<Tick> {
        let old = self.cancel(set);
        let retry = if priority == Priority::Retry { None } else { old.retry };
        self.book(set, Booking { turn: None, retry, deadline }, false);
        self.passed_over[priority as usize] = 0;
        for (waiting, passed) in self.queues.iter().zip(&mut self.passed_over).skip(priority as usize + 1) {
            *passed = if waiting.is_empty() { 0 } else { passed.saturating_add(1) };
        }
        Some(old.turn.or(old.retry)?.since)
    }

    /// Notes that a set had nothing to do in its turn at this priority.
    pub(super) fn pass(&mut self, set: SetIndex, priority: Priority) {
        let retries = &self.queues[Priority::Retry as usize];
        let retry = self.bookings.get(&set).and_then(|booking| booking.retry);
        let may_retry = retry.is_some_and(|place| retries.contains_key(&place.key));
        let old = self.cancel(set);
        let retry = if priority == Priority::Retry { None } else { old.retry };
        self.book(set, Booking { turn: None, retry, ..old }, may_retry);
    }

    fn new_place(&mut self, priority: Priority, now: Tick, handicap: Duration) -> Place {
        self.last_number += 1;
        Place { priority, since: now, key: (now.after(handicap), self.last_number) }
    }

    fn cancel(&mut self, set: SetIndex) -> Booking {
        let booking = self.bookings.remove(&set).unwrap_or_default();
        for place in booking.turn.into_iter().chain(booking.retry) {
            self.queues[place.priority as usize].remove(&place.key);
        }
        if let Some(deadline) = booking.deadline {
            self.deadlines.remove(&(deadline, set));
        }
        booking
    }

    fn book(&mut self, set: SetIndex, booking: Booking, may_retry: bool) {
        let retry = if may_retry { booking.retry } else { None };
        for place in booking.turn.into_iter().chain(retry) {
            self.queues[place.priority as usize].insert(place.key, set);
        }
        if let Some(deadline) = booking.deadline {
            self.deadlines.insert((deadline, set));
        }
        if booking.turn.is_some() || booking.retry.is_some() || booking.deadline.is_some() {
            self.bookings.insert(set, booking);
        }
    }

    /// The head of a queue that has run out of patience, or else of the most pressing one.
    pub(super) fn first<'a>(
        &self,
        free: &FreeWorkers,
        namespace: impl Fn(SetIndex) -> &'a Name,
    ) -> Option<(SetIndex, Priority)> {
        let open = Priority::ALL.into_iter().filter(|&priority| free.is_open(Lane::of(priority)));
        let head = |priority: Priority| {
            self.queues[priority as usize]
                .values()
                .copied()
                .find(|&set| free.admits(Lane::of(priority), namespace(set)))
        };
        let mut heads = open.filter_map(|priority| Some((head(priority)?, priority)));
        let is_owed =
            |&(_, priority): &(SetIndex, Priority)| self.passed_over[priority as usize] >= patience(priority);
        heads.clone().rfind(is_owed).or_else(|| heads.next())
    }

    pub(super) fn is_booked(&self, set: SetIndex) -> bool {
        self.bookings.contains_key(&set)
    }

    /// Whether a set waits for a turn, other than for a retry.
    pub(super) fn is_queued(&self, set: SetIndex) -> bool {
        self.bookings.get(&set).is_some_and(|booking| booking.turn.is_some())
    }

    /// How many do.
    pub(super) fn queued(&self) -> usize {
        self.queues[..Priority::Retry as usize].iter().map(BTreeMap::len).sum()
    }

    pub(super) fn next_deadline(&self) -> Option<Instant> {
        Some(self.deadlines.first()?.0)
    }

    /// The sets whose deadlines have come, the earliest first.
    pub(super) fn expired(&self, now: Instant) -> impl Iterator<Item = SetIndex> {
        self.deadlines.iter().take_while(move |(deadline, _)| *deadline <= now).map(|&(_, set)| set)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.bookings.is_empty() && self.deadlines.is_empty() && self.queues.iter().all(BTreeMap::is_empty)
    }
}
