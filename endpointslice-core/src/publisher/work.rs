//! The state of a set with something to do. It is several independent things, so it is no single enum.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::doubts::{Doubt, Doubts};
use super::offers::Offers;
use super::pacer::Pacer;
use super::progress::Redated;
use super::request::{Action, Lane};
use super::retry::Retry;
use super::schedule::{Line, Place};
use super::set_state::SetIndex;
use super::shared::Shared;
use super::triggers::{Taken, Triggers};
use crate::model::{Uid, Verb};
use crate::packing::{Receipt, Tick, Urgency};

/// How often a request in flight is checked for having been dropped.
const DROP_CHECK: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Work {
    /// Only [`Schedule::move_to`](super::schedule::Schedule::move_to) changes it.
    turn: Turn,
    /// Its place among the retries. It keeps that through its other turns, or a busy set would never retry.
    seat: Option<Place>,
    /// A create that is still in flight, and that withdrawals no longer wait for.
    overtaken: Option<Box<InFlight>>,
    pub(super) pacer: Pacer,
    pub(super) retry: Retry,
    pub(super) doubts: Doubts,
    pub(super) offers: Offers,
    pub(super) triggers: Triggers,
    /// The oldest change that is not yet written.
    pub(super) waiting_since: Option<Tick>,
    pub(super) last_change: Tick,
    pub(super) redated: Option<Redated>,
    pub(super) sync: Option<SyncTotals>,
    /// A set that is being removed lasts until then, for slices that the watch has yet to show.
    pub(super) keep_until: Option<Instant>,
}

#[derive(Default)]
pub(super) enum Turn {
    #[default]
    Idle,
    /// A write or a read is due.
    Queued(Place),
    InFlight(Box<InFlight>),
    /// After a failure, a conflict or a 429.
    Paused {
        until: Instant,
    },
}

pub(super) struct InFlight {
    pub(super) action: Arc<Action>,
    pub(super) purpose: Purpose,
    pub(super) lane: Lane,
    pub(super) sent: Tick,
    /// The first change that it does not carry.
    pub(super) first_unsent: Option<Tick>,
    /// When to see whether the caller has dropped the request.
    pub(super) check_at: Instant,
    /// From then on a withdrawal need not wait for it.
    yields_at: Option<Instant>,
}

pub(super) enum Purpose {
    Write { receipt: Receipt, triggers: Taken, horizon: Tick },
    Read { uid: Option<Uid>, doubt: Doubt },
}

/// A sync under way.
pub(super) struct SyncTotals {
    /// It ends when no change up to this one is left.
    pub(super) horizon: Tick,
    pub(super) writes: usize,
    pub(super) added: usize,
    pub(super) removed: usize,
}

impl InFlight {
    /// Returns whether its caller has dropped it. If not, the next check is set.
    fn check(&mut self, shared: &Shared) -> bool {
        self.check_at = shared.clock.after(DROP_CHECK);
        Arc::strong_count(&self.action) == 1
    }

    fn since(&self) -> Tick {
        match &self.purpose {
            Purpose::Write { receipt, .. } => receipt.since,
            Purpose::Read { doubt, .. } => doubt.since,
        }
    }
}

impl Work {
    pub(super) fn note_change(&mut self, tick: Tick) {
        self.last_change = tick;
        let current = if let Turn::InFlight(request) = &mut self.turn { Some(request) } else { None };
        for request in current.into_iter().chain(&mut self.overtaken) {
            request.first_unsent.get_or_insert(tick);
        }
    }

    /// Takes the places that it is owed. `due` is the most pressing write that is due.
    pub(super) fn queue(&mut self, set: SetIndex, due: Option<Urgency>, shared: &mut Shared) {
        if due == Some(Urgency::Withdrawal) {
            self.overtake(set, shared);
        }
        let line = due.map(Line::from).or(self.doubts.wants_read().then_some(Line::Ordinary));
        let is_free = matches!(self.turn, Turn::Idle | Turn::Queued(_));
        let is_demoted = self.retry.withdrawals_refused;
        match line.filter(|_| !is_demoted) {
            _ if !is_free => {}
            Some(line) => shared.schedule.enqueue(set, &mut self.turn, line, shared.clock.tick()),
            None => drop(shared.schedule.move_to(set, &mut self.turn, Turn::Idle)),
        }
        let wants_seat = self.retry.has_due() || (is_demoted && line.is_some());
        let kept = self.seat.take().inspect(|&seat| shared.schedule.leave(seat));
        if wants_seat {
            let (now, handicap) = (shared.clock.tick(), self.retry.handicap());
            let seat = kept.unwrap_or_else(|| shared.schedule.place(Line::Retry, now, handicap));
            // A retry would put what was refused into the withdrawal's write.
            if is_free && (is_demoted || line != Some(Line::Withdrawal)) {
                shared.schedule.join(seat, set);
            }
            self.seat = Some(seat);
        }
    }

    fn overtake(&mut self, set: SetIndex, shared: &mut Shared) {
        let Turn::InFlight(request) = &self.turn else { return };
        let Some(yields_at) = request.yields_at else { return };
        if yields_at > shared.clock.now() {
            return shared.schedule.wake_at(yields_at, set);
        }
        shared.schedule.wake_at(request.check_at, set);
        self.overtaken = self.end_flight(set, shared);
    }

    fn end_flight(&mut self, set: SetIndex, shared: &mut Shared) -> Option<Box<InFlight>> {
        match shared.schedule.move_to(set, &mut self.turn, Turn::Idle) {
            Turn::InFlight(request) => Some(request),
            _ => None,
        }
    }

    /// Gives up a turn in which there was nothing to do.
    pub(super) fn pass(&mut self, set: SetIndex, line: Line, shared: &mut Shared) {
        shared.schedule.move_to(set, &mut self.turn, Turn::Idle);
        self.seat.take_if(|_| line == Line::Retry).into_iter().for_each(|seat| shared.schedule.leave(seat));
    }

    /// Starts a request. Returns how long it waited.
    pub(super) fn start(
        &mut self,
        set: SetIndex,
        line: Line,
        (action, purpose): (Arc<Action>, Purpose),
        shared: &mut Shared,
    ) -> Duration {
        let is_create = matches!(&*action, Action::Write(write) if write.verb == Verb::Create);
        let grace = shared.overtake_after.map(|wait| if line == Line::Retry { Duration::ZERO } else { wait });
        let request = InFlight {
            action,
            purpose,
            lane: line.lane(),
            sent: shared.clock.tick(),
            first_unsent: None,
            check_at: shared.clock.after(DROP_CHECK),
            yields_at: grace.filter(|_| is_create).map(|grace| shared.clock.after(grace)),
        };
        self.seat.into_iter().for_each(|seat| shared.schedule.leave(seat));
        let seat = self.seat.take_if(|_| line == Line::Retry);
        let place = match shared.schedule.move_to(set, &mut self.turn, Turn::InFlight(Box::new(request))) {
            Turn::Queued(place) => Some(place),
            _ => seat,
        };
        shared.schedule.count_turn(line);
        place.map_or(Duration::ZERO, |place| shared.clock.age(place.since))
    }

    /// Ends the request for `action`, if that is this set's.
    pub(super) fn end(
        &mut self,
        set: SetIndex,
        action: &Arc<Action>,
        shared: &mut Shared,
    ) -> Option<Box<InFlight>> {
        match &self.turn {
            Turn::InFlight(ours) if Arc::ptr_eq(&ours.action, action) => self.end_flight(set, shared),
            _ => self.overtaken.take_if(|ours| Arc::ptr_eq(&ours.action, action)),
        }
    }

    pub(super) fn pause(&mut self, set: SetIndex, at_least: Duration, shared: &mut Shared) {
        let until = self.retry.pause(&shared.clock, at_least);
        // The request that failed may be one that was overtaken.
        if !matches!(self.turn, Turn::InFlight(_)) {
            shared.schedule.move_to(set, &mut self.turn, Turn::Paused { until });
        }
    }

    /// Acts on the deadlines of its turns. Returns the requests that their caller has dropped.
    pub(super) fn expire(&mut self, set: SetIndex, shared: &mut Shared) -> Vec<InFlight> {
        let (now, mut dropped) = (shared.clock.now(), Vec::new());
        self.keep_until.take_if(|until| *until <= now);
        self.retry.expire(now);
        let has_lapsed = match &self.turn {
            Turn::Paused { until } => *until <= now,
            Turn::InFlight(request) => request.check_at <= now,
            Turn::Idle | Turn::Queued(_) => false,
        };
        if has_lapsed && let Some(mut request) = self.end_flight(set, shared) {
            if request.check(shared) {
                dropped.push(*request);
            } else {
                shared.schedule.move_to(set, &mut self.turn, Turn::InFlight(request));
            }
        }
        if let Some(mut request) = self.overtaken.take_if(|request| request.check_at <= now) {
            if request.check(shared) {
                dropped.push(*request);
            } else {
                shared.schedule.wake_at(request.check_at, set);
                self.overtaken = Some(request);
            }
        }
        dropped
    }

    pub(super) fn is_creating(&self) -> bool {
        self.overtaken.is_some()
    }

    /// Whether it waits for nothing but a retry.
    pub(super) fn is_idle(&self) -> bool {
        matches!(self.turn, Turn::Idle) && !self.pacer.is_open() && !self.is_creating()
    }

    /// The oldest change whose write is under way, or has left its slice in doubt.
    pub(super) fn in_doubt_since(&self) -> Option<Tick> {
        let current = if let Turn::InFlight(request) = &self.turn { Some(request) } else { None };
        let in_flight = current.into_iter().chain(&self.overtaken).map(|request| request.since());
        in_flight.chain(self.doubts.since()).min()
    }

    pub(super) fn is_done(&self) -> bool {
        self.waiting_since.is_none()
            && self.in_doubt_since().is_none()
            && !self.pacer.is_open()
            && !self.offers.is_armed()
            && self.seat.is_none()
            && self.keep_until.is_none()
    }
}
