//! One set: its packing, its mode, and its way from a change to a request and back.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use smallvec::SmallVec;

use super::cache::{SliceCache, key_of};
use super::config::SetKey;
use super::failure::Failure;
use super::notice::{Finding, Notice, SetId, SetRef};
use super::progress::{Progress, Redated, Status};
use super::reported::Reported;
use super::request::{Action, Request};
use super::retry::Item;
use super::schedule::Line;
use super::shared::Shared;
use super::work::{InFlight, Purpose, SyncTotals, Work};
use super::{size, triggers};
use crate::collections::Id;
use crate::model::{Change, Effect, Endpoint, Labels, Ports, Slice, Verb, Write};
use crate::packing::{Alteration, Creates, Handle, Namer, Packer, Rules, Tick, Writable};

/// Longer than the minute after which the API server gives up on a create that we no longer wait for.
const REMOVAL_LINGER: Duration = Duration::from_secs(90);

pub(super) type SetIndex = Id<SetState>;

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
    /// Its owner is on the way out, so it gets no creates.
    Ending,
    /// Its slices are deleted, and then it is undeclared.
    Removing,
}

pub(super) struct SetState {
    id: SetId,
    identity: Labels,
    mode: Mode,
    packer: Packer,
    namer: Namer,
    /// Changes from before this count as made then: nobody could have written them earlier.
    served_since: Tick,
    /// When its last request was made. The default stands for never.
    last_request: Tick,
    /// The trigger time of its first slices.
    created: Option<SystemTime>,
    /// Whether its first slices are being made. `None` until the first write.
    brand_new: Option<bool>,
    reported: Reported,
    dirty: bool,
    /// `None` at rest, which is most of the time.
    work: Option<Box<Work>>,
}

impl SetState {
    pub(super) fn new(id: SetId, key: SetKey, namer: Namer) -> Self {
        let packer = Packer::new(Rules::bare(key.namespace, key.service));
        Self {
            id,
            identity: key.identity,
            mode: Mode::Undeclared,
            packer,
            namer,
            served_since: Tick::default(),
            last_request: Tick::default(),
            created: None,
            brand_new: None,
            reported: Reported::default(),
            dirty: false,
            work: None,
        }
    }

    pub(super) fn id(&self) -> SetId {
        self.id
    }

    pub(super) fn set_generation(&mut self, generation: u32) {
        self.id.generation = generation;
    }

    pub(super) fn key(&self) -> SetKey {
        let Rules { namespace, service, .. } = self.packer.rules();
        SetKey { namespace: namespace.clone(), service: service.clone(), identity: self.identity.clone() }
    }

    pub(super) fn reference(&self) -> SetRef {
        let Rules { namespace, service, owner, .. } = self.packer.rules();
        let owner = owner.as_ref().map(|owner| owner.uid.clone());
        let (namespace, service) = (namespace.clone(), service.clone());
        SetRef { id: self.id, namespace, service, identity: self.identity.clone(), owner }
    }

    pub(super) fn mode(&self) -> Mode {
        self.mode
    }

    pub(super) fn packer(&self) -> &Packer {
        &self.packer
    }

    pub(super) fn packer_mut(&mut self) -> &mut Packer {
        &mut self.packer
    }

    fn work(&self) -> Option<&Work> {
        self.work.as_deref()
    }

    /// Whether we write its slices.
    pub(super) fn is_served(&self) -> bool {
        !matches!(self.mode, Mode::Undeclared | Mode::Watching | Mode::Frozen)
    }

    pub(super) fn serve_from(&mut self, tick: Tick) {
        self.served_since = tick;
    }

    /// Nothing waits for the creates in a namespace that is going.
    pub(super) fn waiting_since(&self) -> Option<Tick> {
        let work = self.work().filter(|work| !work.retry.lacks_namespace)?;
        Some(work.waiting_since?.max(self.served_since))
    }

    fn creates(&self) -> Creates {
        match self.work() {
            Some(work) if work.is_creating() => Creates::InFlight,
            Some(work) if work.retry.creates_refused() => Creates::Blocked,
            _ if self.mode == Mode::Ending => Creates::Blocked,
            _ => Creates::Allowed,
        }
    }

    pub(super) fn notify(&self, finding: Finding, shared: &mut Shared) {
        shared.notices.push_back(Notice { set: self.reference(), finding });
    }

    /// Changes the rules and retracts every endpoint.
    pub(super) fn declare(
        &mut self,
        rules: Rules,
        mode: Mode,
        created: Option<SystemTime>,
        shared: &mut Shared,
    ) {
        if !self.is_served() {
            self.served_since = shared.clock.tick();
            // Our view may still hide an alteration from when it was last served.
            for kind in Alteration::ALL {
                if !self.packer.altered(kind).is_empty() {
                    self.arm_offers(kind, shared);
                }
            }
        }
        if self.mode == Mode::Undeclared || rules.owner != self.packer.rules().owner {
            (self.brand_new, self.reported) = (None, Reported::default());
        }
        self.note_redating(shared.clock.tick());
        (self.mode, self.created) = (mode, created);
        self.packer.reset(rules, shared.clock.tick());
        // The change may be the cure for whatever was refused.
        self.forget_refusals();
        self.linger(shared);
    }

    /// Call this before a step that may give the changes that wait a later tick.
    fn note_redating(&mut self, to: Tick) {
        let oldest = self.packer.changed_since();
        if let Some((work, oldest)) = self.work.as_mut().zip(oldest) {
            work.redated = Some(Redated { from: work.redated.map_or(oldest, |it| it.from.min(oldest)), to });
        } else if let Some(from) = oldest.filter(|_| self.is_served()) {
            self.work.insert(Box::default()).redated = Some(Redated { from, to });
        }
    }

    pub(super) fn linger(&mut self, shared: &mut Shared) {
        if self.mode == Mode::Removing {
            let until = shared.clock.after(REMOVAL_LINGER);
            self.work.get_or_insert_default().keep_until = Some(until);
            shared.schedule.wake_at(until, self.id.index);
        }
    }

    fn arm_offers(&mut self, kind: Alteration, shared: &mut Shared) {
        let round = self.work.get_or_insert_default().offers.arm(kind, &shared.clock);
        shared.schedule.wake_at(round, self.id.index);
    }

    fn forget_refusals(&mut self) {
        if self.work.as_mut().is_some_and(|work| work.retry.forget_refusals()) {
            self.packer.forget_refusals();
        }
    }

    /// The source has changed, so what kept the slices from being stored as sent may have changed too.
    pub(super) fn try_again(&mut self, least: Alteration, shared: &mut Shared) {
        let Some(work) = &mut self.work else { return };
        if work.retry.lacks_namespace {
            work.retry.end_rest();
        }
        if let Some(at) = work.offers.hasten(least, &shared.clock) {
            shared.schedule.wake_at(at, self.id.index);
        }
    }

    /// Returns whether that changed anything. `trigger` is when the change came about.
    pub(super) fn desire(
        &mut self,
        endpoint: Endpoint,
        ports: Ports,
        trigger: Option<SystemTime>,
        tick: Tick,
    ) -> bool {
        let changed = self.packer.desire(endpoint.clone(), ports, tick);
        if let Some(time) = trigger.filter(|_| changed) {
            self.work.get_or_insert_default().triggers.add(endpoint, time);
        }
        changed
    }

    /// Returns whether it was desired. The write has `trigger` for its time, or none.
    pub(super) fn retract(&mut self, endpoint: &Endpoint, trigger: Option<SystemTime>, tick: Tick) -> bool {
        let changed = self.packer.retract(endpoint, tick);
        match (trigger, &mut self.work) {
            (Some(time), work) if changed => {
                work.get_or_insert_default().triggers.add(endpoint.clone(), time)
            }
            (None, Some(work)) => work.triggers.remove(endpoint),
            _ => {}
        }
        changed
    }

    /// Notes a change that is due after `wait`, or when an open window closes, if that is sooner.
    pub(super) fn make_due(&mut self, wait: Duration, shared: &mut Shared) {
        let tick = shared.clock.tick();
        self.work.iter_mut().for_each(|work| work.note_change(tick));
        if wait.is_zero() {
            self.packer.make_due(tick);
            self.work.iter_mut().for_each(|work| work.pacer.close());
            return;
        }
        let deadline = shared.clock.after(wait);
        if self.work.get_or_insert_default().pacer.close_by(deadline) {
            shared.schedule.wake_at(deadline, self.id.index);
        }
    }

    /// Notes a change that waits as long as its effect on traffic allows, unless the set has been quiet for as long.
    pub(super) fn pace(&mut self, passive_delay: Duration, shared: &mut Shared) {
        let is_busy =
            self.last_request != Tick::default() && shared.clock.age(self.last_request) < passive_delay;
        if !(is_busy || self.packer.is_paced()) || passive_delay.is_zero() || self.packer.lacks_first_ready()
        {
            return self.make_due(Duration::ZERO, shared);
        }
        let tick = shared.clock.tick();
        self.work.iter_mut().for_each(|work| work.note_change(tick));
        self.packer.pace(tick, passive_delay);
    }

    /// Takes in someone else's version of a slice.
    pub(super) fn observe(
        &mut self,
        old: Option<Handle>,
        slice: Slice,
        tick: Tick,
    ) -> (Handle, Option<Finding>) {
        let is_own = self.work.as_mut().is_some_and(|work| work.doubts.note_seen(&slice.name));
        let is_same = old.and_then(|old| self.packer.slice(old)).is_some_and(|old| old.routes_like(&slice));
        let is_news = !is_own && !is_same && !matches!(self.mode, Mode::Undeclared | Mode::Watching);
        let finding = is_news.then(|| Finding::ForeignEdit(slice.name.clone()));
        if old.is_some() {
            self.note_redating(tick);
        }
        (self.packer.observe(old, slice, tick), finding)
    }

    pub(super) fn forget(&mut self, handle: Handle, tick: Tick) {
        self.note_redating(tick);
        self.packer.forget(handle, tick);
    }

    /// Acts on the deadlines that have come. Returns the requests that their caller has dropped.
    pub(super) fn expire(&mut self, shared: &mut Shared) -> Vec<InFlight> {
        let Some(work) = &mut self.work else { return Vec::new() };
        if work.pacer.expire(shared.clock.now()) {
            self.packer.make_due(shared.clock.tick());
        }
        for kind in Alteration::ALL {
            let altered = work.offers.expire(kind, &shared.clock).then(|| self.packer.altered(kind));
            if let Some(handles) = altered.filter(|handles| !handles.is_empty()) {
                work.retry.offer(handles);
                shared.schedule.wake_at(work.offers.arm(kind, &shared.clock), self.id.index);
            }
        }
        work.expire(self.id.index, shared)
    }

    /// Returns whether it was not marked for review yet.
    pub(super) fn mark_dirty(&mut self) -> bool {
        !std::mem::replace(&mut self.dirty, true)
    }

    /// Works out what is left to do, and queues for it. Returns whether the set is still worth keeping.
    pub(super) fn review(&mut self, shared: &mut Shared) -> bool {
        self.dirty = false;
        self.packer.advance(shared.clock.tick());
        self.packer.refresh();
        let backlog = self.packer.backlog().filter(|_| self.is_served());
        let mut findings = self.reported.news(&self.packer, self.mode == Mode::Frozen, self.is_served());
        let waiting_since = backlog.map(|it| it.since).into_iter().chain(self.packer.held_since()).min();
        if waiting_since.is_some() || self.work.is_some() {
            if waiting_since.is_none() {
                self.forget_refusals();
            }
            let (is_served, index) = (self.is_served(), self.id.index);
            let work = self.work.get_or_insert_default();
            work.waiting_since = waiting_since;
            work.redated.take_if(|redated| waiting_since.is_none_or(|since| since > redated.to));
            if !is_served {
                (work.doubts, work.offers, work.retry) = Default::default();
            } else if backlog.is_none() {
                work.doubts.read_lost_create();
            }
            let deferred_until =
                backlog.and_then(|it| it.deferred_until).map(|tick| shared.clock.instant(tick));
            work.pacer
                .defer_until(deferred_until)
                .into_iter()
                .for_each(|at| shared.schedule.wake_at(at, index));
            work.queue(index, backlog.and_then(|backlog| backlog.urgency), shared);
            let due_since = backlog.and_then(|backlog| backlog.due_since);
            let is_over = |sync: &mut SyncTotals| due_since.is_none_or(|since| since > sync.horizon);
            if let Some(SyncTotals { writes, added, removed, .. }) = work.sync.take_if(is_over) {
                findings.push(Finding::Synced { writes, added, removed });
            }
            self.work.take_if(|work| work.is_done());
        }
        if self.is_served() && backlog.is_none() {
            self.brand_new = Some(false);
        }
        findings.into_iter().for_each(|finding| self.notify(finding, shared));
        if self.mode == Mode::Removing && self.work.is_none() {
            self.mode = Mode::Undeclared;
        }
        self.mode != Mode::Undeclared || self.work.is_some() || self.packer.slice_count() > 0
    }

    /// Lets refused items go, one by one, until there is a write to make. Returns whether it has let any go.
    pub(super) fn release_next(&mut self, tick: Tick) -> bool {
        let mut has_released = false;
        while let Some(work) = self.work.as_mut().filter(|work| !work.doubts.wants_read())
            && let Some(item) = work.retry.take_due()
        {
            has_released = true;
            match item {
                Item::HeldEndpoints => self.packer.release_held(),
                Item::Slice(handle) => self.packer.set_writable(handle, Writable::Whole),
                Item::Creates => {}
                Item::Offer(handle) if !self.packer.rewrite(handle, work.offers.cause(), tick) => {
                    continue;
                }
                // In an open window, it goes with the changes that wait.
                Item::Offer(_) if work.pacer.is_open() => {}
                Item::Offer(_) => self.packer.make_due(tick),
            }
            self.packer.refresh();
            break;
        }
        has_released
    }

    /// Takes the set's turn. It may find that nothing can be done.
    pub(super) fn next_request(
        &mut self,
        line: Line,
        cache: &mut SliceCache,
        shared: &mut Shared,
    ) -> Option<Request> {
        self.packer.advance(shared.clock.tick());
        let next = self.next_read(cache).or_else(|| self.next_write(cache));
        let work = self.work.get_or_insert_default();
        let Some((action, purpose)) = next else {
            // Only creates are left. If they will never be made, no change is waiting for them.
            if self.mode == Mode::Ending {
                work.waiting_since = None;
            }
            work.pass(self.id.index, line, shared);
            return None;
        };
        let replaces_owner =
            matches!(&action, Action::Write(write) if !self.packer.rules().may_reuse(&write.slice));
        let age = |(effect, since): (Effect, Tick)| (effect, shared.clock.age(since.max(self.served_since)));
        let delays = match &purpose {
            Purpose::Write { receipt, .. } => receipt.carried.iter().map(age).collect(),
            Purpose::Read { .. } => SmallVec::new(),
        };
        let size = match &action {
            Action::Write(write) => size::relative(write.slice.endpoints.len(), self.packer.rules().max),
            Action::Read(_) => 1.0,
        };
        self.last_request = shared.clock.tick();
        let action = Arc::new(action);
        let waited = work.start(self.id.index, line, (action.clone(), purpose), shared);
        Some(Request {
            set: self.reference(),
            action,
            lane: line.lane(),
            waited,
            delays,
            size,
            replaces_owner,
        })
    }

    fn next_read(&mut self, cache: &SliceCache) -> Option<(Action, Purpose)> {
        let doubt = self.work.as_mut()?.doubts.take_read()?;
        let uid = cache.uid(&(self.packer.rules().namespace.clone(), doubt.name.clone()));
        Some((Action::Read(doubt.name.clone()), Purpose::Read { uid, doubt }))
    }

    fn next_write(&mut self, cache: &mut SliceCache) -> Option<(Action, Purpose)> {
        let (mut write, receipt) = self.packer.next(self.creates())?;
        if write.verb == Verb::Create {
            let Rules { namespace, service, .. } = self.packer.rules();
            write.slice.name = self.namer.propose(service, |name| cache.is_taken(namespace, name));
        }
        let triggers = self.work.get_or_insert_default().triggers.take_for(&write);
        let brand_new = self.brand_new.get_or_insert_with(|| !self.packer.has_reusable());
        *brand_new &= write.verb != Verb::Update;
        if let Some(time) =
            self.created.filter(|_| *brand_new).or(triggers.iter().map(|&(_, time)| time).min())
        {
            triggers::stamp(&mut write.slice, time);
        }
        cache.defer_events(key_of(&write.slice));
        Some((
            Action::Write(Box::new(write)),
            Purpose::Write { receipt, triggers, horizon: self.packer.horizon() },
        ))
    }

    /// Ends the turn in which `request` was made, if that is this set's.
    pub(super) fn end_turn(&mut self, request: Request, shared: &mut Shared) -> Option<Box<InFlight>> {
        self.work.as_mut()?.end(self.id.index, &request.action, shared)
    }

    /// Counts a write that went through.
    pub(super) fn count_write(&mut self, write: &Write, since: Tick, horizon: Tick, shared: &mut Shared) {
        let work = self.work.get_or_insert_default();
        work.retry.note_success();
        work.doubts.clear_strikes();
        work.doubts.note_seen(&write.slice.name);
        work.retry.withdrawals_refused &= write.verb == Verb::Create;
        work.retry.lacks_namespace &= write.verb != Verb::Create;
        let sync = work.sync.get_or_insert(SyncTotals { horizon, writes: 0, added: 0, removed: 0 });
        sync.writes += 1;
        for change in write.changes() {
            sync.added += usize::from(matches!(change, Change::Added(_)));
            sync.removed += usize::from(matches!(change, Change::Removed(_)));
        }
        if write.verb == Verb::Create {
            self.namer.advance();
        }
        self.notify(Finding::Published(shared.clock.age(since.max(self.served_since))), shared);
    }

    /// The view to keep of a slice that we wrote: what we sent, so that a webhook cannot make us write in a loop.
    pub(super) fn view_of(
        &mut self,
        sent: Slice,
        stored: Slice,
        shared: &mut Shared,
    ) -> (Slice, Option<Alteration>) {
        let (sent, alteration) = Alteration::view_of(sent, stored, self.packer.rules());
        if let Some(kind) = alteration {
            self.arm_offers(kind, shared);
            if kind == Alteration::Traffic {
                self.notify(Finding::TrafficAltered(sent.name.clone()), shared);
            }
            if self.reported.first_altered_write() {
                self.notify(Finding::WriteAltered(sent.name.clone()), shared);
            }
        }
        (sent, alteration)
    }

    pub(super) fn failure<'a>(&'a mut self, shared: &'a mut Shared) -> Failure<'a> {
        let work = self.work.get_or_insert_default();
        Failure { set: self.id.index, work, packer: &mut self.packer, namer: &mut self.namer, shared }
    }

    /// How far the changes up to `checkpoint` have got.
    pub(super) fn progress(&self, checkpoint: Tick) -> Progress {
        let checkpoint = checkpoint.max(self.served_since);
        if let Some(work) = self.work() {
            let checkpoint = work.redated.map_or(checkpoint, |redated| redated.follow(checkpoint));
            let counts = |since: Option<Tick>| since.is_some_and(|since| since <= checkpoint);
            let backlog = self.packer.backlog().filter(|_| self.is_served());
            let is_unwritten = counts(backlog.map(|it| it.since)) || counts(work.in_doubt_since());
            let is_stuck = work.is_idle()
                && !counts(backlog.and_then(|it| it.deferred_since))
                && (work.retry.has_refusals() || self.mode == Mode::Ending);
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
        let (endpoints, ready) = (self.packer.published_count(), self.packer.published_ready_count());
        Progress::Published(Status { endpoints, ready, slices: self.packer.slice_count() })
    }

    /// Every write that is needed now, batched or not, and refused or not.
    pub(super) fn preview(&self, cache: &SliceCache) -> Vec<Write> {
        if !self.is_served() || (self.packer.backlog().is_none() && self.packer.held_since().is_none()) {
            return Vec::new();
        }
        let (mut packer, namespace) = (self.packer.clone(), &self.packer.rules().namespace);
        packer.forget_refusals();
        let creates = if self.creates() == Creates::Blocked { Creates::Blocked } else { Creates::Allowed };
        packer.drain(creates, self.namer, |name| cache.is_taken(namespace, name))
    }
}
