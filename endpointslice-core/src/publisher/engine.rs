//! Joins the parts: it files slices under sets, and takes requests out and their outcomes back in.

use std::collections::VecDeque;
use std::time::{Duration, Instant, SystemTime};

use super::cache::{CacheEvent, Ownership, SliceCache, SliceKey, Update, key_of};
use super::clock::Clock;
use super::config::Config;
use super::id::{SetId, SetIndex, SetKey, SetRef};
use super::notice::Notice;
use super::progress::{Checkpoint, Progress};
use super::quotas::FullQuotas;
use super::request::{FreeWorkers, Outcome, Request};
use super::schedule::Schedule;
use super::set::{Flight, Job, Mode, SentWrite, SetState};
use super::sets::Sets;
use super::size;
use super::step::Step;
use crate::collections::ListGeneration;
use crate::model::{Edit, Hints, Interner, Labels, Name, Priority, Slice, Verb, Write};
use crate::packing::{Alteration, Namer, Packer, Rules, Tick, scramble};
use crate::set::Scheme;
use crate::zones::Searches;

/// Repairs of other people's edits wait at least this long, so that two writers cannot spin.
const REPAIR_DELAY: Duration = Duration::from_secs(1);

/// When a change to a set's endpoints is due.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum When {
    /// At once, along with all that wait.
    Now,
    /// After the batch period, or as pacing says if there is none.
    Delayed,
}

/// The publisher as the crate's own sources see it: nothing is validated, and time is given apart from changes.
pub(crate) struct Engine {
    config: Config,
    scheme: Scheme,
    clock: Clock,
    cache: SliceCache,
    sets: Sets,
    schedule: Schedule,
    step: Step,
    full_quotas: FullQuotas,
    searches: Searches,
    notices: VecDeque<Notice>,
    interner: Interner,
    awaits_source: bool,
    /// The state behind slice names and jitter.
    random: u64,
}

impl Engine {
    pub(crate) fn new(config: Config, scheme: Scheme, now: Instant) -> Self {
        Self {
            random: config.seed,
            config,
            scheme,
            clock: Clock::new(now),
            cache: SliceCache::default(),
            sets: Sets::default(),
            schedule: Schedule::default(),
            step: Step::new(now),
            full_quotas: FullQuotas::default(),
            searches: Searches::shared(),
            notices: VecDeque::new(),
            interner: Interner::default(),
            awaits_source: false,
        }
    }

    /// Call this before each input.
    pub(crate) fn advance(&mut self, now: Instant) {
        self.clock.advance(now);
        self.step.advance(now);
    }

    pub(crate) fn interner(&mut self) -> &mut Interner {
        &mut self.interner
    }

    fn next_random(&mut self) -> u64 {
        self.random = scramble(self.random);
        self.random
    }

    /// Slices may arrive before their set is declared, and outlast it.
    fn index_for(&mut self, mut key: SetKey) -> SetIndex {
        self.sets.find(&key).unwrap_or_else(|| {
            self.interner.share(&mut key.namespace);
            self.interner.share(&mut key.service);
            let namer = Namer::new(self.next_random());
            self.sets.insert(key, namer)
        })
    }

    // Changes from the source

    /// Gives a set its rules and retracts every endpoint. That is due at once, along with the endpoints given next.
    pub(crate) fn declare(
        &mut self,
        rules: Rules,
        identity: Labels,
        mode: Mode,
        created: Option<SystemTime>,
    ) -> SetId {
        let index = self.index_for(SetKey::new(&rules, identity));
        if matches!(self.sets[index].mode(), Mode::Undeclared | Mode::Removing) {
            self.sets.renew(index);
        }
        self.redeclare(index, rules, mode, created);
        self.sets[index].id()
    }

    /// Leaves a set's slices as they are.
    pub(crate) fn undeclare(&mut self, id: SetId) {
        let SetKey { namespace, service, .. } = self.sets[id.index].key();
        self.redeclare(id.index, Rules::bare(namespace, service), Mode::Undeclared, None);
    }

    /// Deletes a set's slices.
    pub(super) fn remove(&mut self, id: SetId) {
        self.redeclare(id.index, self.packer(id).rules().without_placeholders(), Mode::Removing, None);
    }

    fn redeclare(&mut self, index: SetIndex, rules: Rules, mode: Mode, created: Option<SystemTime>) {
        let rules = self.completed(rules);
        self.interner.note_dropped();
        let set = self.sets.edit(index);
        set.declare(rules, mode, created, &self.clock);
        set.due_after(Duration::ZERO, &self.clock);
        set.try_again(Alteration::Other, &self.clock);
    }

    /// A source's rules, with those that the publisher adds.
    fn completed(&self, rules: Rules) -> Rules {
        let small =
            if self.config.small_slices { size::small(rules.max, self.config.request_rate) } else { None };
        let is_quota_full = self.full_quotas.contains(&rules.namespace);
        Rules { small, is_quota_full, makes_before_break: true, searches: self.searches.clone(), ..rules }
    }

    /// Changes a set's endpoints. `trigger` is when that came about. Returns whether anything changed.
    pub(crate) fn apply(
        &mut self,
        id: SetId,
        edits: impl IntoIterator<Item = Edit>,
        trigger: Option<SystemTime>,
        when: When,
    ) -> bool {
        self.apply_as_of(self.checkpoint(), id, edits, trigger, when)
    }

    /// The same, for edits that follow from a change at `date`.
    pub(crate) fn apply_as_of(
        &mut self,
        date: Checkpoint,
        id: SetId,
        edits: impl IntoIterator<Item = Edit>,
        trigger: Option<SystemTime>,
        when: When,
    ) -> bool {
        let mut changed = false;
        for mut edit in edits {
            if let Edit::Put(_, ports, _) = &mut edit {
                self.interner.share_ports(ports);
            }
            changed |= self.sets.edit_unmarked(id.index).edit(edit, trigger, date.0);
        }
        match when {
            _ if !changed => {}
            When::Now => self.due_after(id.index, Duration::ZERO),
            When::Delayed => self.delay(id.index),
        }
        changed
    }

    /// Gives a set its zones or its demand, when it has just been declared or is about to be served.
    pub(crate) fn set_hints(&mut self, id: SetId, hints: Hints) {
        self.sets.edit_unmarked(id.index).set_hints(hints, self.clock.tick());
    }

    /// Gives it others later on.
    pub(crate) fn shift_hints(&mut self, id: SetId, hints: Hints) {
        // Shares that call for no write must not cut a batching window short.
        if self.sets.edit(id.index).shift_hints(hints, self.clock.tick()) {
            self.due_after(id.index, Duration::ZERO);
        }
    }

    fn set_quota_full(&mut self, namespace: &Name, is_full: bool) {
        for index in self.sets.indexes() {
            let set = self.sets.edit_unmarked(index);
            if set.packer().rules().namespace == *namespace {
                set.set_quota_full(is_full, self.clock.tick());
                set.due_after(Duration::ZERO, &self.clock);
                self.review_in_time(index);
            }
        }
    }

    /// A set that has a place in the schedule must be up to date when its turn comes. The others can wait.
    fn review_in_time(&mut self, index: SetIndex) {
        if self.schedule.is_booked(index) {
            self.sets.edit(index);
        } else {
            self.sets.postpone(index);
        }
    }

    /// The set's owner has changed in some way, which is how people ask for another try.
    pub(crate) fn note_owner_changed(&mut self, id: SetId) {
        self.sets.edit(id.index).try_again(Alteration::Other, &self.clock);
    }

    /// Has a change wait for the batch period, or if there is none, as pacing says.
    fn delay(&mut self, index: SetIndex) {
        self.interner.note_dropped();
        if self.config.batch_period.is_zero() && self.is_synced() {
            self.sets.edit(index).pace(self.config.passive_change_delay, &self.clock);
        } else {
            self.due_after(index, self.config.batch_period);
        }
        self.sets.edit(index).try_again(Alteration::Traffic, &self.clock);
    }

    fn due_after(&mut self, index: SetIndex, wait: Duration) {
        let wait = if self.is_synced() { wait } else { Duration::ZERO };
        self.sets.edit(index).due_after(wait, &self.clock);
    }

    pub(super) fn flush(&mut self) {
        for index in self.sets.indexes() {
            self.due_after(index, Duration::ZERO);
        }
    }

    /// No request comes while the source has not listed everything.
    pub(crate) fn await_source(&mut self, is_listing: bool) {
        let was_synced = self.is_synced();
        self.awaits_source = is_listing;
        self.start_serving(was_synced);
    }

    fn start_serving(&mut self, was_synced: bool) {
        if self.is_synced() && !was_synced {
            for index in self.sets.indexes() {
                let set = self.sets.edit_unmarked(index);
                set.serve_from(self.clock.tick());
                set.due_after(Duration::ZERO, &self.clock);
            }
            for index in self.sets.take_dirty().into_iter().chain(self.sets.indexes()) {
                self.review_in_time(index);
            }
        }
    }

    // Work over many sets

    /// Whether this step has time for another set.
    pub(crate) fn has_time(&self) -> bool {
        self.step.has_time()
    }

    pub(crate) fn spend_time_on(&mut self, id: SetId) {
        self.step.spend_on(self.sets[id.index].packer());
    }

    /// Has this step do all that is left, for a caller who needs the whole picture.
    pub(crate) fn lift_time_limit(&mut self) {
        self.step.lift_limit();
    }

    pub(crate) fn next_step(&self) -> Instant {
        self.step.next_at()
    }

    // Changes from the server

    pub(crate) fn start_list(&mut self) {
        self.cache.start_list();
    }

    pub(crate) fn end_list(&mut self, version: u64) {
        let was_synced = self.is_synced();
        for (key, event) in self.cache.end_list(version) {
            self.take_event(&key, event);
        }
        self.start_serving(was_synced);
    }

    pub(crate) fn roll_back(&mut self) {
        self.cache.roll_back();
    }

    pub(crate) fn put_slice(&mut self, slice: Slice) {
        let key = key_of(&slice);
        let event = self.cache.put_event(slice);
        self.take_event(&key, event);
    }

    pub(crate) fn delete_slice(&mut self, slice: &Slice) {
        let event = self.cache.delete_event(slice);
        self.take_event(&key_of(slice), event);
    }

    fn take_event(&mut self, key: &SliceKey, event: CacheEvent) {
        self.interner.note_dropped();
        match self.cache.apply(key, event) {
            Some(Update::Put { slice, since, listed }) => {
                self.file(slice, since.unwrap_or(self.clock.tick()), listed)
            }
            Some(Update::Gone { set, handle, since: Some(since) }) => {
                self.sets.edit(set).forget(handle, since)
            }
            Some(Update::Gone { set, handle, since: None }) => {
                self.sets.edit(set).forget(handle, self.clock.tick());
                self.sets.edit(set).note_tampered(key.1.clone());
                self.schedule_repair(set);
            }
            None => {}
        }
    }

    /// Files someone else's version of a slice under its set, if it has one.
    fn file(&mut self, mut slice: Slice, since: Tick, listed: Option<ListGeneration>) {
        compact(&mut slice, &mut self.interner, &self.config);
        let key = key_of(&slice);
        let version = (slice.uid.clone(), slice.resource_version);
        let set = match self.scheme.set_of(&slice) {
            Some((service, identity)) if !slice.deleting => {
                Some(self.index_for(SetKey { namespace: slice.namespace.clone(), service, identity }))
            }
            _ => None,
        };
        let old = match self.cache.ownership(&key) {
            Some(Ownership::Ours(former, handle)) if Some(former) == set => Some(handle),
            Some(Ownership::Ours(former, handle)) => {
                self.sets.edit(former).forget(handle, since);
                self.sets.edit(former).note_tampered(slice.name.clone());
                self.schedule_repair(former);
                None
            }
            // The watch will never report the end of a slice that was never ours.
            None if set.is_none() => return,
            _ => None,
        };
        let ownership = match set {
            Some(index) => {
                let is_synced = self.is_synced();
                let (handle, notice) = self.sets.edit(index).observe(old, slice, since, is_synced);
                self.notices.extend(notice);
                self.schedule_repair(index);
                Ownership::Ours(index, handle)
            }
            None if slice.deleting => Ownership::Deleted,
            None => Ownership::Foreign,
        };
        self.cache.record(key, version, ownership, listed);
    }

    fn schedule_repair(&mut self, index: SetIndex) {
        if !self.sets[index].is_served() {
            return self.due_after(index, Duration::ZERO);
        }
        // kube-controller-manager waits exactly the same. Were we to act with it, each could drop the copy of a
        // duplicate that the other keeps.
        let offset = Duration::from_millis(100 + self.next_random() % 200);
        self.due_after(index, self.config.batch_period.max(REPAIR_DELAY).saturating_add(offset));
    }

    // Requests and responses

    /// The step between inputs and outputs, in which deadlines lapse and changed sets are queued.
    pub(crate) fn settle(&mut self, now: Instant) {
        self.advance(now);
        if !self.is_synced() {
            return;
        }
        for namespace in self.full_quotas.expire(self.clock.now()) {
            self.set_quota_full(&namespace, false);
        }
        while self.step.has_time()
            && let Some(index) = self.sets.pop_postponed()
        {
            self.step.spend_on(self.sets.edit(index).packer());
        }
        for index in self.schedule.expired(self.clock.now()) {
            self.sets.edit(index);
        }
        // That takes in the sets whose deadlines the schedule has yet to hear of.
        for at in 0..self.sets.dirty().len() {
            let index = self.sets.dirty()[at];
            for dropped in self.sets.edit(index).expire(&self.clock) {
                self.finish(index, dropped, Outcome::Failed);
            }
        }
        self.review();
        self.interner.sweep(false);
    }

    fn review(&mut self) {
        for index in self.sets.take_dirty() {
            let wishes = self.sets.edit_unmarked(index).review(&self.clock, &mut self.notices);
            self.schedule.update(index, wishes, self.clock.tick());
            if !self.sets[index].is_worth_keeping() {
                self.sets.remove(index);
            }
        }
    }

    fn first(&self, free: &FreeWorkers) -> Option<(SetIndex, Priority)> {
        if !self.is_synced() {
            return None;
        }
        self.schedule.first(free, |set| &self.sets[set].packer().rules().namespace)
    }

    /// Settle first, here and in what follows.
    pub(crate) fn is_ready(&self, free: &FreeWorkers) -> bool {
        self.first(free).is_some()
    }

    pub(crate) fn next_request(&mut self, free: &FreeWorkers) -> Option<Request> {
        while let Some((index, priority)) = self.first(free) {
            let set = self.sets.edit_unmarked(index);
            let has_released = priority == Priority::Retry && set.release_next(self.clock.tick());
            if let Some(request) =
                set.next_request(priority, self.config.overtake_after, &mut self.cache, &self.clock)
            {
                let queued_since = self.schedule.start(index, priority, set.next_deadline());
                let waited = queued_since.map_or(Duration::ZERO, |since| self.clock.age(since));
                return Some(Request { waited, ..request });
            }
            self.schedule.pass(index, priority);
            if has_released {
                self.sets.edit(index);
                self.review();
            }
        }
        None
    }

    pub(crate) fn take_response(&mut self, request: Request, outcome: Outcome) {
        let index = request.set.id.index;
        if self.sets.contains(index)
            && let Some(flight) = self.sets.edit(index).end_flight(request)
        {
            self.finish(index, flight, outcome);
        }
    }

    fn finish(&mut self, index: SetIndex, flight: Flight, outcome: Outcome) {
        let (read, uid) = match flight.job {
            Job::Write(sent) => return self.finish_write(index, sent, outcome),
            Job::Read(read, uid) => (read, uid),
        };
        let is_stale = matches!(&outcome, Outcome::Stored(slice) if self.cache.has_watched(slice));
        let key = self.sets[index].key_of_read(&read);
        if let Some(event) = self.sets.edit(index).read_ended(read, uid, outcome, &self.clock)
            && !is_stale
        {
            self.take_event(&key, event);
        }
    }

    fn finish_write(&mut self, index: SetIndex, sent: SentWrite, outcome: Outcome) {
        let key = key_of(&sent.write.slice);
        let deferred = self.cache.take_deferred(&key);
        if outcome == Outcome::QuotaExceeded && self.full_quotas.note_refusal(&key.0, self.clock.now()) {
            self.set_quota_full(&key.0, true);
        }
        let set = self.sets.edit(index);
        match (sent.write.verb, outcome) {
            (Verb::Create | Verb::Update, Outcome::Stored(stored)) => {
                set.write_succeeded(&sent, &self.clock, &mut self.notices);
                let version = (stored.uid.clone(), stored.resource_version);
                let compact = |view: &mut Slice| compact(view, &mut self.interner, &self.config);
                let handle = set.accept(sent, *stored, compact, &self.clock, &mut self.notices);
                // The view's key shares its memory.
                let key = set.packer().slice(handle).map_or(key.clone(), key_of);
                self.cache.record(key, version, Ownership::Ours(index, handle), None);
            }
            (Verb::Delete, Outcome::Deleted | Outcome::Stored(_)) => {
                set.write_succeeded(&sent, &self.clock, &mut self.notices);
                self.take_event(&key, CacheEvent::Missing(sent.write.slice.uid.clone(), sent.rest_since()));
            }
            (_, outcome) => set.write_failed(sent, &outcome, &self.clock, &mut self.notices),
        }
        for event in deferred {
            self.take_event(&key, event);
        }
    }

    // Questions

    pub(crate) fn is_synced(&self) -> bool {
        self.cache.is_complete() && !self.awaits_source
    }

    pub(super) fn config(&self) -> &Config {
        &self.config
    }

    pub(super) fn served(&self) -> impl Iterator<Item = SetId> {
        self.sets.iter().filter(|set| set.is_served()).map(SetState::id)
    }

    pub(super) fn describe(&self, id: SetId) -> Option<SetRef> {
        self.sets.get(id).filter(|set| set.is_served()).map(SetState::reference)
    }

    /// The sets that have slices, and no source.
    pub(super) fn undeclared(&self) -> Vec<SetRef> {
        let found = self.sets.iter().filter(|set| !set.is_served() && set.packer().slice_count() > 0);
        found.map(SetState::reference).collect()
    }

    pub(super) fn scheme(&self) -> &Scheme {
        &self.scheme
    }

    pub(crate) fn packer(&self, id: SetId) -> &Packer {
        self.sets[id.index].packer()
    }

    /// That of a set without identity labels, declared or not.
    pub(crate) fn find_packer(&self, namespace: &Name, service: &Name) -> Option<&Packer> {
        let key =
            SetKey { namespace: namespace.clone(), service: service.clone(), identity: Labels::default() };
        Some(self.sets[self.sets.find(&key)?].packer())
    }

    /// Every set's, declared or not.
    pub(crate) fn packers(&self) -> impl Iterator<Item = &Packer> {
        self.sets.iter().map(SetState::packer)
    }

    /// Whether something keeps a set's new endpoints from being written.
    pub(crate) fn is_stuck(&self, id: SetId) -> bool {
        self.sets[id.index].is_stuck()
    }

    /// The rules of the sets that have changed since it last settled.
    pub(crate) fn changed_sets(&self) -> impl Iterator<Item = &Rules> {
        self.sets.dirty().iter().map(|&index| self.sets[index].packer().rules())
    }

    pub(super) fn is_publishing(&self, id: SetId) -> bool {
        self.sets.get(id).is_some_and(|set| set.mode() == Mode::Publishing)
    }

    /// The set that is being published under exactly these rules.
    pub(super) fn find_publishing(&self, rules: &Rules, identity: Labels) -> Option<SetId> {
        let set = &self.sets[self.sets.find(&SetKey::new(rules, identity))?];
        (set.mode() == Mode::Publishing && *set.packer().rules() == self.completed(rules.clone()))
            .then(|| set.id())
    }

    pub(crate) fn checkpoint(&self) -> Checkpoint {
        Checkpoint(self.clock.tick())
    }

    pub(crate) fn progress(&self, id: SetId, checkpoint: Checkpoint) -> Progress {
        if !self.is_synced() || self.sets.is_postponed(id.index) {
            return Progress::Pending;
        }
        match self.sets.get(id) {
            Some(set) => set.progress(checkpoint.0, self.schedule.is_queued(id.index)),
            None => Progress::Removed,
        }
    }

    pub(crate) fn next_deadline(&self) -> Option<Instant> {
        if !self.is_synced() {
            None
        } else if self.sets.dirty().is_empty() {
            let step = self.sets.has_postponed().then(|| self.next_step());
            [step, self.schedule.next_deadline(), self.full_quotas.next_deadline()]
                .into_iter()
                .flatten()
                .min()
        } else {
            Some(self.clock.now())
        }
    }

    pub(crate) fn next_notice(&mut self) -> Option<Notice> {
        self.notices.pop_front()
    }

    pub(crate) fn queued(&self) -> usize {
        self.schedule.queued()
    }

    /// The age of a set's oldest change that is not yet written.
    pub(crate) fn waiting(&self, id: SetId) -> Duration {
        self.sets[id.index].waiting_since().map_or(Duration::ZERO, |since| self.clock.age(since))
    }

    pub(crate) fn preview(&self) -> Vec<(SetRef, Vec<Write>)> {
        if !self.is_synced() {
            return Vec::new();
        }
        let previews = self.sets.iter().map(|set| (set.reference(), set.preview(&self.cache)));
        let mut previews: Vec<_> = previews.filter(|(_, writes)| !writes.is_empty()).collect();
        previews.sort_by(|(a, _), (b, _)| (&a.namespace, &a.service).cmp(&(&b.namespace, &b.service)));
        previews
    }

    pub(crate) fn has_no_sets(&self) -> bool {
        self.sets.is_empty()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.has_no_sets() && self.cache.is_empty() && self.schedule.is_empty() && self.interner.is_empty()
    }
}

/// Shares what slices have in common, and drops the annotation that every write replaces.
fn compact(slice: &mut Slice, interner: &mut Interner, config: &Config) {
    interner.share_slice(slice);
    if config.sets_trigger_times {
        slice.annotations = slice.annotations.without(Slice::TRIGGER_TIME_ANNOTATION);
    }
}
