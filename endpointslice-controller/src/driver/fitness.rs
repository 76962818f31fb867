//! Whether this process is able to serve.

use endpointslice_core::reconciler::Kind;
use std::time::{Duration, Instant};

use super::leadership::Versions;
use super::watcher::{Input, Message};

/// Trouble counts once it has lasted this long, which a restart of the API server mostly does not.
const GRACE: Duration = Duration::from_secs(10);
/// Watches that open and fail by turns are still down, until they have stayed up this long.
const STEADY: Duration = Duration::from_secs(5);
/// Failed writes are retried at least twice in this time.
const FAILURE_MEMORY: Duration = Duration::from_secs(60);

/// What an election needs to know of the control loop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Fitness {
    /// The caches are complete and all watches are up.
    pub can_see: bool,
    /// That has been so at some time.
    pub has_seen: bool,
    /// That has not been so for a while.
    pub is_blind: bool,
    /// For a while no write has reached storage or admission.
    pub cannot_write: bool,
    /// It leads, or writes are still in flight from when it did.
    pub is_writing: bool,
    /// How far it had got when it stopped writing.
    pub reached: Option<Versions>,
}

/// What has gone wrong lately, from which the [`Fitness`] follows.
pub struct Troubles {
    sees_since: Option<Instant>,
    listing: [bool; Kind::ALL.len()],
    /// Since the trouble began.
    has_failed_list: bool,
    has_seen: bool,
    troubled_since: Option<Instant>,
    is_blind: bool,
    /// The first and the last of the writes that have failed in a row.
    failures: Option<(Instant, Instant)>,
}

impl Troubles {
    pub fn new(now: Instant) -> Self {
        Self {
            sees_since: None,
            listing: Default::default(),
            has_failed_list: false,
            has_seen: false,
            troubled_since: Some(now),
            is_blind: false,
            failures: None,
        }
    }

    /// A list that gets on is no trouble, however long it takes. Or each new leader's list would make it step down.
    pub fn note_input(&mut self, now: Instant, message: &Message) {
        let listing = &mut self.listing[message.resource as usize];
        match message.input {
            Input::ListStarted(_) => *listing = true,
            Input::WatchDown(..) => self.has_failed_list |= *listing,
            Input::Put(_) | Input::ListEnded(..) if *listing => {
                *listing = matches!(message.input, Input::Put(_));
                if !self.has_failed_list && !self.is_blind {
                    self.troubled_since = self.troubled_since.map(|_| now);
                }
            }
            _ => {}
        }
    }

    pub fn note_sight(&mut self, now: Instant, can_see: bool) {
        self.sees_since = can_see.then(|| self.sees_since.unwrap_or(now));
        if !can_see {
            self.has_failed_list &= self.troubled_since.is_some();
            self.troubled_since.get_or_insert(now);
        } else if !self.has_seen {
            self.has_seen = true;
            self.troubled_since = None;
            self.is_blind = false;
        }
    }

    pub fn note_write(&mut self, now: Instant, has_failed: bool) {
        self.failures = has_failed.then(|| (self.failures.map_or(now, |(first, _)| first), now));
    }

    /// Brings `fitness` up to date, and says when it may change by itself.
    pub fn judge(&mut self, now: Instant, fitness: &mut Fitness) -> Option<Instant> {
        let turning_point = match self.sees_since {
            Some(since) => self.troubled_since.map(|_| since + STEADY),
            None => self.troubled_since.map(|since| since + GRACE),
        };
        if turning_point.is_some_and(|at| at <= now) {
            self.is_blind = self.sees_since.is_none();
            if !self.is_blind {
                self.troubled_since = None;
            }
        }
        self.failures.take_if(|(_, last)| *last + FAILURE_MEMORY <= now);
        fitness.can_see = self.sees_since.is_some();
        fitness.has_seen = self.has_seen;
        fitness.is_blind = self.is_blind;
        fitness.cannot_write = self.failures.is_some_and(|(first, last)| last - first >= GRACE);
        let forgotten = self.failures.map(|(_, last)| last + FAILURE_MEMORY);
        turning_point.filter(|at| *at > now).into_iter().chain(forgotten).min()
    }
}

#[cfg(test)]
mod tests {
    use endpointslice_core::cluster::Pod;
    use endpointslice_core::reconciler::Object;

    use super::*;

    /// Whether it is blind after each second, given whether it can see in each.
    fn blindness(sight: &str) -> String {
        let start = Instant::now();
        let mut fitness = Fitness::default();
        let mut troubles = Troubles::new(start);
        let mut after = |(second, sight): (usize, char)| {
            let now = start + Duration::from_secs(second as u64);
            troubles.note_sight(now, sight == '+');
            troubles.judge(now, &mut fitness);
            if fitness.is_blind { 'B' } else { '.' }
        };
        sight.chars().enumerate().map(&mut after).collect()
    }

    #[test]
    fn a_long_list_is_no_blindness_unless_it_has_had_to_start_over() {
        for fails in [false, true] {
            let start = Instant::now();
            let mut fitness = Fitness::default();
            let mut troubles = Troubles::new(start);
            for second in 0..60 {
                let input = match second {
                    0 | 3 => Input::ListStarted(Kind::Pod),
                    2 if fails => Input::WatchDown(Kind::Pod, None),
                    _ => Input::Put(Object::Pod(Pod::default())),
                };
                let now = start + Duration::from_secs(second);
                troubles.note_input(now, &Message { resource: Kind::Pod, version: 0, input });
                troubles.judge(now, &mut fitness);
            }
            assert_eq!(fitness.is_blind, fails);
        }
    }

    #[test]
    fn watches_that_fail_by_turns_count_as_down_and_a_short_break_does_not() {
        assert_eq!(blindness("+-+-+-+-+-+-+-++++++"), "...........BBBBBBBB.");
        assert_eq!(blindness("+------++++++------+"), "....................");
        assert_eq!(blindness("------------+"), "..........BB.");
    }
}
