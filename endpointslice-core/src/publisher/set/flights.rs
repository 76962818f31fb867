//! A set's requests in flight. That is one, or two once a withdrawal has overtaken a slow write that withdraws nothing.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::reads::Read;
use super::triggers::Taken;
use crate::model::{Priority, Uid, Write};
use crate::packing::{Receipt, Tick};
use crate::publisher::clock::Clock;

/// How often a request in flight is checked for having been dropped.
const DROP_CHECK: Duration = Duration::from_secs(1);

/// An endpoint that still serves waits this many times as long as one that has failed, since a write that is only slow
/// may have its replacement.
const PATIENCE_WHILE_SERVING: u32 = 10;

/// What is needed to take in a request's outcome.
pub(crate) enum Job {
    Write(SentWrite),
    /// With the slice's UID, as the cache had it.
    Read(Read, Option<Uid>),
}

pub(crate) struct SentWrite {
    pub(crate) write: Arc<Write>,
    pub(super) receipt: Receipt,
    pub(super) triggers: Taken,
    /// The last change that was due.
    pub(super) horizon: Tick,
    pub(super) sent: Tick,
    pub(super) is_retry: bool,
    /// The first change that came after it was sent.
    pub(super) first_unsent: Option<Tick>,
}

impl SentWrite {
    /// The age of what it leaves undone.
    pub(crate) fn rest_since(&self) -> Tick {
        Tick::earliest(self.receipt.left_since, self.first_unsent).unwrap_or(self.receipt.since)
    }
}

/// Whether the set's next request waits for this one.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Hold {
    Blocks,
    /// It was sent then, and a failure waits this long for it.
    Yields(Instant, Duration),
    Overtaken,
}

pub(crate) struct Flight {
    pub(crate) job: Job,
    /// Shared with the request.
    token: Arc<()>,
    hold: Hold,
    /// When to see whether the caller has dropped the request.
    check_at: Instant,
}

/// The newest first.
#[derive(Default)]
pub(super) struct Flights(Vec<Flight>);

impl Flights {
    /// A withdrawal may overtake it after `grace`.
    pub(super) fn start(&mut self, job: Job, token: Arc<()>, grace: Option<Duration>, clock: &Clock) {
        let hold = grace.map_or(Hold::Blocks, |grace| Hold::Yields(clock.now(), grace));
        self.0.reserve_exact(1);
        self.0.insert(0, Flight { job, token, hold, check_at: clock.after(DROP_CHECK) });
    }

    /// Ends the request with this token, if it is one of these.
    pub(super) fn end(&mut self, token: &Arc<()>) -> Option<Flight> {
        let at = self.0.iter().position(|flight| Arc::ptr_eq(&flight.token, token))?;
        Some(self.0.remove(at))
    }

    /// Ends the requests that their caller has dropped.
    pub(super) fn take_dropped(&mut self, clock: &Clock) -> Vec<Flight> {
        let is_dropped = |flight: &mut Flight| {
            if flight.check_at > clock.now() {
                return false;
            }
            flight.check_at = clock.after(DROP_CHECK);
            Arc::strong_count(&flight.token) == 1
        };
        self.0.extract_if(.., is_dropped).collect()
    }

    /// Lets a withdrawal of this priority go past the write in flight. If that is allowed only later, says when.
    pub(super) fn overtake(&mut self, priority: Priority, now: Instant) -> Option<Instant> {
        let flight = self.0.first_mut().filter(|_| priority.withdraws())?;
        let Hold::Yields(sent, grace) = flight.hold else { return None };
        let times = if priority == Priority::Failure { 1 } else { PATIENCE_WHILE_SERVING };
        let yields_at = sent.checked_add(grace.saturating_mul(times))?;
        if yields_at > now {
            return Some(yields_at);
        }
        flight.hold = Hold::Overtaken;
        None
    }

    pub(super) fn note_change(&mut self, tick: Tick) {
        for flight in &mut self.0 {
            if let Job::Write(sent) = &mut flight.job {
                sent.first_unsent.get_or_insert(tick);
            }
        }
    }

    /// Whether the next request has to wait.
    pub(super) fn blocks(&self) -> bool {
        self.0.iter().any(|flight| flight.hold != Hold::Overtaken)
    }

    pub(super) fn overtaken(&self) -> Option<&Receipt> {
        match &self.0.iter().find(|flight| flight.hold == Hold::Overtaken)?.job {
            Job::Write(sent) => Some(&sent.receipt),
            Job::Read(..) => None,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn next_check(&self) -> Option<Instant> {
        self.0.iter().map(|flight| flight.check_at).min()
    }

    /// The oldest change that one of them concerns.
    pub(super) fn since(&self) -> Option<Tick> {
        let since = |flight: &Flight| match &flight.job {
            Job::Write(sent) => sent.receipt.since,
            Job::Read(read, _) => read.since,
        };
        self.0.iter().map(since).min()
    }
}
