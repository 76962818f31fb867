//! One set: its packer, what its source wants of it, and while it is busy, its work.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use super::flights::{Flight, Job, SentWrite};
use super::reads::{Attempt, Read};
use super::recovery::REFUSAL;
use super::reported::Reported;
use super::rewrites;
use super::triggers::{self, FirstSlices};
use super::work::Work;
use crate::model::{Edit, Hints, Labels, Name, Priority, Slice, Uid, Verb, Write};
use crate::packing::{Alteration, Creates, Handle, Namer, Packer, Rules, Tick};
use crate::publisher::cache::{CacheEvent, SliceCache, SliceKey, key_of};
use crate::publisher::clock::Clock;
use crate::publisher::id::{SetId, SetKey, SetRef};
use crate::publisher::notice::{Finding, Notice};
use crate::publisher::progress::{Progress, Status};
use crate::publisher::request::{Action, Outcome, Request};
use crate::publisher::schedule::Wishes;
use crate::publisher::size;
use crate::publisher::timers::Timer;

/// Longer than the minute after which the API server gives up on a create that we no longer wait for.
const REMOVAL_LINGER: Duration = Duration::from_secs(90);

/// What the source wants of a set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    /// Nothing: its slices are only cached.
    Undeclared,
    /// Its slices stay as they are, and the source has said why.
    Watching,
    /// Its slices stay as they are, which is worth a notice.
    Frozen,
    Publishing,
    /// It gets no creates, as when its owner is on the way out.
    Ending,
    /// Its slices are deleted, and then it is undeclared.
    Removing,
}

pub(crate) struct SetState {
    id: SetId,
    identity: Labels,
    mode: Mode,
    packer: Packer,
    namer: Namer,
    /// Changes from before this count as made then: nobody could have written them earlier.
    served_since: Tick,
    /// When its last request was made. The default stands for never.
    last_request: Tick,
    first_slices: FirstSlices,
    reported: Reported,
    /// `None` at rest, which is most of the time.
    work: Option<Box<Work>>,
}

impl SetState {
    pub(crate) fn new(id: SetId, key: SetKey, namer: Namer) -> Self {
        Self {
            id,
            identity: key.identity,
            mode: Mode::Undeclared,
            packer: Packer::new(Rules::bare(key.namespace, key.service)),
            namer,
            served_since: Tick::default(),
            last_request: Tick::default(),
            first_slices: FirstSlices::default(),
            reported: Reported::default(),
            work: None,
        }
    }

    pub(crate) fn id(&self) -> SetId {
        self.id
    }

    pub(crate) fn set_id(&mut self, id: SetId) {
        self.id = id;
    }

    pub(crate) fn key(&self) -> SetKey {
        let Rules { namespace, service, .. } = self.packer.rules();
        SetKey { namespace: namespace.clone(), service: service.clone(), identity: self.identity.clone() }
    }

    pub(crate) fn reference(&self) -> SetRef {
        let SetKey { namespace, service, identity } = self.key();
        let owner = self.packer.rules().owner.as_ref().map(|owner| owner.uid.clone());
        SetRef { id: self.id, namespace, service, identity, owner }
    }

    pub(crate) fn mode(&self) -> Mode {
        self.mode
    }

    pub(crate) fn packer(&self) -> &Packer {
        &self.packer
    }

    /// Whether we write its slices.
    pub(crate) fn is_served(&self) -> bool {
        matches!(self.mode, Mode::Publishing | Mode::Ending | Mode::Removing)
    }

    pub(crate) fn serve_from(&mut self, tick: Tick) {
        self.served_since = tick;
    }

    fn notice(&self, finding: Finding) -> Notice {
        Notice { set: self.reference(), finding }
    }

    // Changes from the source

    /// Changes the rules and retracts every endpoint.
    pub(crate) fn declare(&mut self, rules: Rules, mode: Mode, created: Option<SystemTime>, clock: &Clock) {
        if !self.is_served() {
            self.served_since = clock.tick();
            // Our view may still hide an alteration from when it was last served.
            for kind in Alteration::ALL {
                if !self.packer.altered(kind).is_empty() {
                    rewrites::arm(kind, &mut self.work.get_or_insert_default().timers, clock);
                }
            }
        }
        let is_new_owner = self.mode == Mode::Undeclared || rules.owner != self.packer.rules().owner;
        if is_new_owner {
            self.reported = Reported::default();
        }
        self.first_slices.declare(created, is_new_owner);
        self.note_redating(clock.tick());
        self.mode = mode;
        self.packer.reset(rules, clock.tick());
        // The change may be the cure for whatever was refused.
        if let Some(work) = &mut self.work {
            work.recovery.forget_refusals(&mut self.packer, &mut work.timers);
        }
        self.linger(clock);
    }

    /// Returns whether that changed anything. `trigger` is when the change came about.
    pub(crate) fn edit(&mut self, edit: Edit, trigger: Option<SystemTime>, tick: Tick) -> bool {
        let (changed, endpoint) = match edit {
            Edit::Put(endpoint, ports, cause) => {
                (self.packer.desire(endpoint.clone(), ports, cause, tick), endpoint)
            }
            Edit::Remove(endpoint, cause) => {
                if let (None, Some(work)) = (trigger, &mut self.work) {
                    work.triggers.remove(&endpoint);
                }
                (self.packer.retract(&endpoint, cause, tick), endpoint)
            }
        };
        if changed && let Some(time) = trigger {
            self.work.get_or_insert_default().triggers.add(endpoint, time);
        }
        changed
    }

    pub(crate) fn set_hints(&mut self, hints: Hints, tick: Tick) {
        self.packer.set_hints(hints, tick);
    }

    /// Returns whether that may call for a write.
    pub(crate) fn shift_hints(&mut self, hints: Hints, tick: Tick) -> bool {
        self.packer.shift_hints(hints, tick)
    }

    pub(crate) fn set_quota_full(&mut self, is_full: bool, tick: Tick) {
        self.packer.set_quota_full(is_full, tick);
    }

    /// Notes a change that is due after `wait`, or when an open window closes, if that is sooner.
    pub(crate) fn due_after(&mut self, wait: Duration, clock: &Clock) {
        if let Some(work) = &mut self.work {
            work.note_change(clock.tick());
        }
        if !wait.is_zero() {
            return self.work.get_or_insert_default().timers.set_by(Timer::Window, clock.after(wait));
        }
        self.packer.make_due(clock.tick());
        if let Some(work) = &mut self.work {
            work.timers.set(Timer::Window, None);
        }
    }

    /// Notes a change that waits if it is passive, and the set has made a request within `passive_delay`.
    pub(crate) fn pace(&mut self, passive_delay: Duration, clock: &Clock) {
        let wrote_lately =
            self.last_request != Tick::default() && clock.age(self.last_request) < passive_delay;
        let is_busy = wrote_lately || self.packer.is_paced();
        if !is_busy || passive_delay.is_zero() {
            return self.due_after(Duration::ZERO, clock);
        }
        if let Some(work) = &mut self.work {
            work.note_change(clock.tick());
        }
        self.packer.pace(clock.tick(), passive_delay);
    }

    /// The source has changed, so what kept the slices from being stored as sent may have changed too.
    pub(crate) fn try_again(&mut self, least: Alteration, clock: &Clock) {
        if let Some(work) = &mut self.work {
            work.recovery.try_again(least, &mut work.timers, clock);
        }
    }

    fn linger(&mut self, clock: &Clock) {
        if self.mode == Mode::Removing {
            self.work.get_or_insert_default().timers.set(Timer::Removal, Some(clock.after(REMOVAL_LINGER)));
        }
    }

    // Changes from the server

    /// Takes in a version of a slice that no response gave us. Says so if someone else wrote it.
    pub(crate) fn observe(
        &mut self,
        old: Option<Handle>,
        slice: Slice,
        tick: Tick,
        is_synced: bool,
    ) -> (Handle, Option<Notice>) {
        let is_own = self.work.as_mut().is_some_and(|work| work.recovery.note_seen(&slice.name));
        let is_same = old.and_then(|old| self.packer.slice(old)).is_some_and(|old| old.routes_like(&slice));
        let is_foreign =
            is_synced && !is_own && !is_same && !matches!(self.mode, Mode::Undeclared | Mode::Watching);
        let notice = is_foreign.then(|| self.notice(Finding::ForeignEdit(slice.name.clone())));
        if is_synced && !is_own {
            self.note_tampered(slice.name.clone());
        }
        if old.is_some() {
            self.note_redating(tick);
        }
        (self.packer.observe(old, slice, tick), notice)
    }

    /// Notes that someone else has made, changed or deleted a slice.
    pub(crate) fn note_tampered(&mut self, slice: Name) {
        if self.is_served() {
            self.work.get_or_insert_default().waiting.note_tampered(slice);
        }
    }

    pub(crate) fn forget(&mut self, handle: Handle, tick: Tick) {
        self.note_redating(tick);
        self.packer.forget(handle, tick);
    }

    /// Call this before a step that may give the changes that wait a later tick.
    fn note_redating(&mut self, to: Tick) {
        if let Some(oldest) = self.packer.changed_since()
            && (self.work.is_some() || self.is_served())
        {
            self.work.get_or_insert_default().waiting.note_redating(oldest, to);
        }
    }

    // Between inputs and outputs

    /// Acts on the deadlines that have come. Returns the requests that their caller has dropped.
    pub(crate) fn expire(&mut self, clock: &Clock) -> Vec<Flight> {
        match &mut self.work {
            Some(work) => work.expire(&mut self.packer, clock),
            None => Vec::new(),
        }
    }

    /// Works out what is left to do.
    pub(crate) fn review(&mut self, clock: &Clock, notices: &mut VecDeque<Notice>) -> Wishes {
        self.packer.advance(clock.tick());
        self.packer.refresh();
        let is_served = self.is_served();
        let backlog = if is_served { self.packer.backlog() } else { None };
        let mut findings = self.reported.changes(&self.packer, self.mode == Mode::Frozen, is_served);
        let waiting_since = Tick::earliest(backlog.map(|it| it.since), self.packer.held_since());
        let mut wishes = Wishes::default();
        if waiting_since.is_some() || self.work.is_some() {
            let work = self.work.get_or_insert_default();
            if waiting_since.is_none() {
                work.recovery.forget_refusals(&mut self.packer, &mut work.timers);
            }
            if !is_served {
                work.recovery.abandon(&mut work.timers);
            } else if backlog.is_none() {
                work.recovery.note_nothing_to_write();
            }
            findings.extend(work.waiting.update(waiting_since, backlog.and_then(|it| it.due_since)));
            let deferred_until = backlog.and_then(|it| it.deferred_until);
            work.timers.set(Timer::Deferral, deferred_until.map(|tick| clock.instant(tick)));
            if work.is_done() {
                self.work = None;
            } else {
                wishes = work.wishes(backlog.and_then(|it| it.priority), clock.now());
            }
        }
        if is_served && backlog.is_none() {
            self.first_slices.end();
        }
        notices.extend(findings.into_iter().map(|finding| self.notice(finding)));
        if self.mode == Mode::Removing && self.work.is_none() {
            self.mode = Mode::Undeclared;
        }
        wishes
    }

    pub(crate) fn is_worth_keeping(&self) -> bool {
        self.mode != Mode::Undeclared || self.work.is_some() || self.packer.slice_count() > 0
    }

    pub(crate) fn next_deadline(&self) -> Option<Instant> {
        self.work.as_ref()?.next_deadline()
    }

    // Requests

    /// Lets the next refused or altered item be written again. Returns whether any was due.
    pub(crate) fn release_next(&mut self, tick: Tick) -> bool {
        let Some(work) = &mut self.work else { return false };
        work.recovery.release_next(&mut self.packer, &work.timers, tick)
    }

    /// Takes the set's turn at this priority. It may find that nothing can be done.
    pub(crate) fn next_request(
        &mut self,
        priority: Priority,
        overtake_after: Option<Duration>,
        cache: &mut SliceCache,
        clock: &Clock,
    ) -> Option<Request> {
        self.packer.advance(clock.tick());
        let Some(job) = self.next_read(cache).or_else(|| self.next_write(priority, cache, clock.tick()))
        else {
            // Only creates are left. If they will never be made, no change is waiting for them.
            if let (Mode::Ending, Some(work)) = (self.mode, &mut self.work) {
                work.waiting.give_up();
            }
            return None;
        };
        self.last_request = clock.tick();
        let request = self.request_for(&job, priority, clock);
        let work = self.work.get_or_insert_default();
        let grace = match &job {
            Job::Write(sent) if !work.flights.is_empty() || sent.write.verb == Verb::Delete => None,
            Job::Write(_) if request.withdraws() => None,
            Job::Write(sent) if sent.is_retry => overtake_after.and(Some(Duration::ZERO)),
            Job::Write(_) => overtake_after,
            Job::Read(..) => None,
        };
        work.flights.start(job, request.token.clone(), grace, clock);
        // The withdrawal that is due now will cause no further review.
        if priority.withdraws() {
            work.timers.set(Timer::Overtake, grace.map(|grace| clock.after(grace)));
        }
        Some(request)
    }

    fn next_read(&mut self, cache: &SliceCache) -> Option<Job> {
        let read = self.work.as_mut()?.recovery.take_read()?;
        let uid = cache.uid(&self.key_of_read(&read));
        Some(Job::Read(read, uid))
    }

    pub(crate) fn key_of_read(&self, read: &Read) -> SliceKey {
        (self.packer.rules().namespace.clone(), read.name.clone())
    }

    fn next_write(&mut self, priority: Priority, cache: &mut SliceCache, now: Tick) -> Option<Job> {
        let (mut write, receipt) = self.packer.next(self.creates())?;
        if write.verb == Verb::Create {
            let Rules { namespace, service, .. } = self.packer.rules();
            write.slice.name = self.namer.propose(service, |name| cache.is_taken(namespace, name));
        }
        let triggers = self.work.get_or_insert_default().triggers.take_for(&write);
        let oldest_trigger = triggers.iter().map(|&(_, time)| time).min();
        if let Some(time) = self.first_slices.time_of(&write, &self.packer).or(oldest_trigger) {
            triggers::stamp(&mut write.slice, time);
        }
        cache.defer_events(key_of(&write.slice));
        Some(Job::Write(SentWrite {
            write: Arc::new(write),
            receipt,
            triggers,
            horizon: self.packer.horizon(),
            sent: now,
            is_retry: priority == Priority::Retry,
            first_unsent: None,
        }))
    }

    fn creates(&self) -> Creates {
        if let Some(receipt) = self.work.as_ref().and_then(|work| work.flights.overtaken()) {
            return Creates::InFlight(receipt.handle);
        }
        match &self.work {
            Some(work) if work.recovery.creates_refused() => Creates::Blocked,
            _ if self.mode == Mode::Ending => Creates::Blocked,
            _ => Creates::Allowed,
        }
    }

    fn request_for(&self, job: &Job, priority: Priority, clock: &Clock) -> Request {
        let SentWrite { write, receipt, .. } = match job {
            Job::Read(read, _) => {
                return Request::new(self.reference(), Action::Read(read.name.clone()), priority);
            }
            Job::Write(sent) => sent,
        };
        Request {
            delays: receipt.carried.iter().map(|(effect, since)| (effect, self.age(since, clock))).collect(),
            size: size::relative(write.slice.endpoints.len(), self.packer.rules().max),
            replaces_owner: !self.packer.rules().may_reuse(&write.slice),
            is_repair: self.work.as_ref().is_some_and(|work| work.waiting.is_repair(write)),
            ..Request::new(self.reference(), Action::Write(write.clone()), priority)
        }
    }

    fn age(&self, change: Tick, clock: &Clock) -> Duration {
        clock.age(change.max(self.served_since))
    }

    // Responses

    /// Ends a request, if it is this set's.
    pub(crate) fn end_flight(&mut self, request: Request) -> Option<Flight> {
        self.work.as_mut()?.flights.end(&request.token)
    }

    pub(crate) fn read_ended(
        &mut self,
        read: Read,
        uid: Option<Uid>,
        outcome: Outcome,
        clock: &Clock,
    ) -> Option<CacheEvent> {
        let work = self.work.get_or_insert_default();
        work.recovery.read_ended(read, uid, outcome, &mut self.packer, &mut work.timers, clock)
    }

    pub(crate) fn write_failed(
        &mut self,
        sent: SentWrite,
        outcome: &Outcome,
        clock: &Clock,
        notices: &mut VecDeque<Notice>,
    ) {
        let attempt = Attempt {
            handle: sent.receipt.handle,
            version: sent.write.slice.resource_version,
            since: sent.receipt.since,
            sent: sent.sent,
            was_retry: sent.is_retry,
            has_smaller_part: sent.write.narrowed().is_some(),
            withdraws: sent.write.withdraws(),
            backoff: REFUSAL,
        };
        let work = self.work.get_or_insert_default();
        work.triggers.put_back(sent.triggers);
        let held = work.recovery.write_failed(
            &sent.write,
            attempt,
            outcome,
            &mut self.packer,
            &mut work.timers,
            clock,
        );
        work.drop_needless_pause();
        notices.extend(held.into_iter().map(|rejected| self.notice(Finding::LeftOut(rejected))));
        match outcome {
            Outcome::Conflict if sent.write.verb == Verb::Create => self.namer.advance(),
            Outcome::Failed => self.linger(clock),
            _ => {}
        }
    }

    pub(crate) fn write_succeeded(
        &mut self,
        sent: &SentWrite,
        clock: &Clock,
        notices: &mut VecDeque<Notice>,
    ) {
        let work = self.work.get_or_insert_default();
        work.recovery.write_succeeded(&sent.write);
        work.waiting.count_write(&sent.write, sent.horizon);
        if sent.write.verb == Verb::Create {
            self.namer.advance();
        }
        notices.push_back(self.notice(Finding::Published(self.age(sent.receipt.since, clock))));
    }

    /// Takes in the slice that a create or an update stored, after `compact` has made it smaller.
    pub(crate) fn accept(
        &mut self,
        sent: SentWrite,
        stored: Slice,
        compact: impl FnOnce(&mut Slice),
        clock: &Clock,
        notices: &mut VecDeque<Notice>,
    ) -> Handle {
        let rest_since = sent.rest_since();
        let name = sent.write.slice.name.clone();
        let (mut view, alteration) =
            Alteration::view_of(Arc::unwrap_or_clone(sent.write).slice, stored, self.packer.rules());
        compact(&mut view);
        let handle = self.packer.accept(&sent.receipt, view, rest_since);
        if let Some(kind) = alteration {
            self.packer.note_altered(handle, kind, sent.horizon);
            rewrites::arm(kind, &mut self.work.get_or_insert_default().timers, clock);
            if kind == Alteration::Traffic {
                notices.push_back(self.notice(Finding::TrafficAltered(name.clone())));
            }
            if self.reported.first_altered_write() {
                notices.push_back(self.notice(Finding::WriteAltered(name)));
            }
        }
        handle
    }

    // Questions

    pub(crate) fn is_stuck(&self) -> bool {
        self.mode == Mode::Ending
            || self.packer.held_since().is_some()
            || self.work.as_ref().is_some_and(|work| work.recovery.has_refusals())
    }

    /// The oldest change that is not yet written. Nothing waits for the creates in a namespace that is going.
    pub(crate) fn waiting_since(&self) -> Option<Tick> {
        let work = self.work.as_ref().filter(|work| !work.recovery.lacks_namespace())?;
        Some(work.waiting.since()?.max(self.served_since))
    }

    /// How far the changes up to `checkpoint` have got.
    pub(crate) fn progress(&self, checkpoint: Tick, is_queued: bool) -> Progress {
        if let Some(work) = &self.work {
            let checkpoint = work.waiting.follow(checkpoint.max(self.served_since));
            let counts = |since: Option<Tick>| since.is_some_and(|since| since <= checkpoint);
            let backlog = if self.is_served() { self.packer.backlog() } else { None };
            let is_unwritten = counts(backlog.map(|it| it.since)) || counts(work.in_doubt_since());
            let is_moving = is_queued || !work.is_idle() || counts(backlog.and_then(|it| it.deferred_since));
            let is_stuck = !is_moving && (work.recovery.has_refusals() || self.mode == Mode::Ending);
            if is_unwritten && !is_stuck {
                return Progress::Pending;
            }
            if is_unwritten || counts(self.packer.held_since()) {
                let left_out = self.packer.held().cloned().collect();
                return Progress::Refused { left_out, rest_is_stored: !is_unwritten };
            }
        }
        if matches!(self.mode, Mode::Undeclared | Mode::Removing) {
            return Progress::Removed;
        }
        Progress::Published(Status {
            endpoints: self.packer.published_count(),
            ready: self.packer.published_ready_count(),
            slices: self.packer.slice_count(),
        })
    }

    /// Every write that is needed now, batched or not, and refused or not.
    pub(crate) fn preview(&self, cache: &SliceCache) -> Vec<Write> {
        if !self.is_served() || (self.packer.backlog().is_none() && self.packer.held_since().is_none()) {
            return Vec::new();
        }
        let mut packer = self.packer.clone();
        packer.forget_refusals();
        let creates = if self.creates() == Creates::Blocked { Creates::Blocked } else { Creates::Allowed };
        packer.drain(creates, self.namer, |name| cache.is_taken(&self.packer.rules().namespace, name))
    }
}
