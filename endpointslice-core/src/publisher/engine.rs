//! Joins the parts: it files slices under sets, and takes requests out and their outcomes back in.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use super::cache::{CacheEvent, Ownership, SliceCache, SliceKey, Update, key_of};
use super::clock::Clock;
use super::config::{Config, SetKey};
use super::doubts::Attempt;
use super::list::ListGeneration;
use super::notice::{Notice, SetId, SetRef};
use super::progress::{Checkpoint, Progress};
use super::request::{Action, Outcome, Request, Room};
use super::schedule::{Line, Schedule};
use super::set_state::{Mode, SetIndex, SetState};
use super::sets::Sets;
use super::shared::Shared;
use super::size;
use super::work::{InFlight, Purpose};
use crate::model::{Endpoint, Interner, Labels, Ports, Slice, Verb, Write, Zones};
use crate::packing::{Alteration, Namer, Packer, Rules, Tick, scramble};
use crate::set::{Scheme, SettingsError};

/// Repairs of other people's edits wait at least this long, so that two writers cannot spin.
const REPAIR_DELAY: Duration = Duration::from_secs(1);

/// The publisher as the crate's own sources see it: nothing is validated, and time is given apart from changes.
pub(crate) struct Engine {
    config: Config,
    scheme: Scheme,
    cache: SliceCache,
    sets: Sets,
    shared: Shared,
    interner: Interner,
    /// The source has not listed everything yet.
    held: bool,
    /// The state behind slice names and jitter.
    random: u64,
}

impl Engine {
    pub(crate) fn new(config: Config, now: Instant) -> Result<Self, SettingsError> {
        Ok(Self {
            scheme: config.scheme()?,
            random: config.seed,
            cache: SliceCache::default(),
            sets: Sets::default(),
            shared: Shared {
                clock: Clock::new(now),
                schedule: Schedule::default(),
                notices: VecDeque::new(),
                overtake_after: config.overtake_after,
            },
            config,
            interner: Interner::default(),
            held: false,
        })
    }

    /// Call this before each input.
    pub(crate) fn advance(&mut self, now: Instant) {
        self.shared.clock.advance(now);
    }

    fn tick(&self) -> Tick {
        self.shared.clock.tick()
    }

    pub(crate) fn checkpoint(&self) -> Checkpoint {
        Checkpoint(self.tick())
    }

    pub(super) fn scheme(&self) -> &Scheme {
        &self.scheme
    }

    pub(super) fn get(&self, id: SetId) -> Option<&SetState> {
        self.sets.get(id)
    }

    pub(crate) fn packer(&self, id: SetId) -> &Packer {
        self.sets[id.index].packer()
    }

    pub(crate) fn interner(&mut self) -> &mut Interner {
        &mut self.interner
    }

    fn next_random(&mut self) -> u64 {
        self.random = scramble(self.random);
        self.random
    }

    /// Slices may arrive before their set is declared, and outlast it. [`Self::declare`] must follow.
    pub(crate) fn set_for(&mut self, rules: &Rules, identity: Labels) -> SetId {
        let key = SetKey { namespace: rules.namespace.clone(), service: rules.service.clone(), identity };
        let index = self.index_for(key);
        self.sets[index].id()
    }

    pub(super) fn renew(&mut self, id: SetId) -> SetId {
        self.sets.renew(id.index)
    }

    fn index_for(&mut self, mut key: SetKey) -> SetIndex {
        self.sets.find(&key).unwrap_or_else(|| {
            self.interner.share(&mut key.namespace);
            self.interner.share(&mut key.service);
            let namer = Namer::new(self.next_random());
            self.sets.insert(key, namer)
        })
    }

    /// Changes a set's rules and retracts every endpoint. That is due at once, along with the endpoints given next.
    pub(crate) fn declare(&mut self, id: SetId, rules: Rules, mode: Mode, created: Option<SystemTime>) {
        let rules = self.sized(rules);
        self.sets.edit(id.index).declare(rules, mode, created, &mut self.shared);
        self.interner.note_dropped();
        self.make_due(id);
        self.note_owner_changed(id);
    }

    /// The rules, with the size of new slices.
    pub(super) fn sized(&self, rules: Rules) -> Rules {
        let small =
            if self.config.small_slices { size::small(rules.max, self.config.request_rate) } else { None };
        Rules { small, ..rules }
    }

    /// The set's owner has changed in some way, which is how people ask for another try.
    pub(crate) fn note_owner_changed(&mut self, id: SetId) {
        self.sets.edit(id.index).try_again(Alteration::Other, &mut self.shared);
    }

    pub(crate) fn undeclare(&mut self, id: SetId) {
        let SetKey { namespace, service, .. } = self.sets[id.index].key();
        self.declare(id, Rules::bare(namespace, service), Mode::Undeclared, None);
    }

    /// Returns whether that changed anything. If so, [`Self::batch`] or [`Self::make_due`] must follow.
    pub(crate) fn desire(
        &mut self,
        id: SetId,
        endpoint: Endpoint,
        mut ports: Ports,
        trigger: Option<SystemTime>,
    ) -> bool {
        self.interner.share_ports(&mut ports);
        self.sets.edit_unmarked(id.index).desire(endpoint, ports, trigger, self.shared.clock.tick())
    }

    /// As for [`Self::desire`].
    pub(crate) fn retract(&mut self, id: SetId, endpoint: &Endpoint, trigger: Option<SystemTime>) -> bool {
        self.sets.edit_unmarked(id.index).retract(endpoint, trigger, self.shared.clock.tick())
    }

    pub(crate) fn set_zones(&mut self, id: SetId, zones: &Zones) {
        // Shares that call for no write must not cut a batching window short.
        if self.sets.edit(id.index).packer_mut().set_zones(zones, self.shared.clock.tick()) {
            self.make_due(id);
        }
    }

    /// Notes a change that waits for the batch period, or is paced if there is none.
    pub(crate) fn batch(&mut self, id: SetId) {
        self.interner.note_dropped();
        let Config { batch_period, passive_change_delay, .. } = self.config;
        if batch_period.is_zero() && self.is_synced() {
            self.sets.edit(id.index).pace(passive_change_delay, &mut self.shared);
        } else {
            self.make_due_after(id.index, batch_period);
        }
        self.sets.edit(id.index).try_again(Alteration::Traffic, &mut self.shared);
    }

    /// Notes a change that is due at once, along with all that wait.
    pub(crate) fn make_due(&mut self, id: SetId) {
        self.make_due_after(id.index, Duration::ZERO);
    }

    fn make_due_after(&mut self, index: SetIndex, wait: Duration) {
        let wait = if self.is_synced() { wait } else { Duration::ZERO };
        self.sets.edit(index).make_due(wait, &mut self.shared);
    }

    fn schedule_repair(&mut self, index: SetIndex) {
        if !self.sets[index].is_served() {
            return self.make_due_after(index, Duration::ZERO);
        }
        // kube-controller-manager waits exactly the same. Were we to act with it, each could drop the copy of a
        // duplicate that the other keeps.
        let offset = Duration::from_millis(100 + self.next_random() % 200);
        self.make_due_after(index, self.config.batch_period.max(REPAIR_DELAY).saturating_add(offset));
    }

    pub(crate) fn is_synced(&self) -> bool {
        self.cache.is_complete() && !self.held
    }

    /// While it is held, no request comes.
    pub(crate) fn hold(&mut self, held: bool) {
        let was_synced = self.is_synced();
        self.held = held;
        self.start_serving(was_synced);
    }

    fn start_serving(&mut self, was_synced: bool) {
        if self.is_synced() && !was_synced {
            for index in self.sets.indexes() {
                self.sets.edit(index).serve_from(self.shared.clock.tick());
                self.make_due_after(index, Duration::ZERO);
            }
        }
    }

    pub(crate) fn start_list(&mut self) {
        self.cache.start_list();
    }

    pub(crate) fn end_list(&mut self, version: u64) {
        let was_synced = self.is_synced();
        self.cache.end_list(version).into_iter().for_each(|(key, event)| self.apply(&key, event));
        self.start_serving(was_synced);
    }

    pub(crate) fn roll_back(&mut self) {
        self.cache.roll_back();
    }

    pub(crate) fn put_slice(&mut self, slice: Slice) {
        let (key, event) = (key_of(&slice), self.cache.put_event(slice));
        self.apply(&key, event);
    }

    pub(crate) fn delete_slice(&mut self, slice: &Slice) {
        let event = self.cache.delete_event(slice);
        self.apply(&key_of(slice), event);
    }

    fn apply(&mut self, key: &SliceKey, event: CacheEvent) {
        self.interner.note_dropped();
        match self.cache.apply(key, event) {
            Some(Update::Put { slice, since, listed }) => {
                self.file(slice, since.unwrap_or(self.tick()), listed)
            }
            Some(Update::Gone { set, handle, since }) => {
                self.sets.edit(set).forget(handle, since.unwrap_or(self.shared.clock.tick()));
                if since.is_none() {
                    self.schedule_repair(set);
                }
            }
            None => {}
        }
    }

    /// Files someone else's version of a slice under its set, if it has one.
    fn file(&mut self, mut slice: Slice, since: Tick, listed: Option<ListGeneration>) {
        self.compact(&mut slice);
        let (key, version) = (key_of(&slice), (slice.uid.clone(), slice.resource_version));
        let set = self.scheme.set_of(&slice).filter(|_| !slice.deleting).map(|(service, identity)| {
            self.index_for(SetKey { namespace: slice.namespace.clone(), service, identity })
        });
        let old = match self.cache.ownership(&key) {
            Some(Ownership::Ours(former, handle)) if Some(former) == set => Some(handle),
            Some(Ownership::Ours(former, handle)) => {
                self.sets.edit(former).forget(handle, since);
                self.schedule_repair(former);
                None
            }
            // The watch will never report the end of a slice that was never ours.
            None if set.is_none() => return,
            _ => None,
        };
        let ownership = match set {
            Some(index) => {
                let (handle, finding) = self.sets.edit(index).observe(old, slice, since);
                if let Some(finding) = finding.filter(|_| self.is_synced()) {
                    self.shared.notices.push_back(Notice { set: self.sets[index].reference(), finding });
                }
                self.schedule_repair(index);
                Ownership::Ours(index, handle)
            }
            None if slice.deleting => Ownership::Deleted,
            None => Ownership::Foreign,
        };
        self.cache.record(key, version, ownership, listed);
    }

    /// Shares what slices have in common, and drops the annotation that every write replaces.
    fn compact(&mut self, slice: &mut Slice) {
        self.interner.share_slice(slice);
        if self.config.is_built_in {
            slice.annotations = slice.annotations.without(Slice::TRIGGER_TIME_ANNOTATION);
        }
    }

    /// The step between inputs and outputs, in which deadlines lapse and changed sets are queued.
    pub(crate) fn settle(&mut self, now: Instant) {
        self.advance(now);
        if !self.is_synced() {
            return;
        }
        while let Some(index) = self.shared.schedule.pop_expired(self.shared.clock.now()) {
            if self.sets.contains(index) {
                for dropped in self.sets.edit(index).expire(&mut self.shared) {
                    self.finish(index, dropped, Outcome::Failed);
                }
            }
        }
        self.sets.review(&mut self.shared);
        self.interner.sweep(false);
    }

    fn first(&self, room: &Room) -> Option<(SetIndex, Line)> {
        self.shared.schedule.first(room, |set| &self.sets[set].packer().rules().namespace)
    }

    /// Settle first, here and in what follows.
    pub(crate) fn is_ready(&self, room: &Room) -> bool {
        self.is_synced() && self.first(room).is_some()
    }

    pub(crate) fn next_request(&mut self, room: &Room) -> Option<Request> {
        while let Some((index, line)) = self.first(room).filter(|_| self.is_synced()) {
            let set = self.sets.edit_unmarked(index);
            let has_released = line == Line::Retry && set.release_next(self.shared.clock.tick());
            let request = set.next_request(line, &mut self.cache, &mut self.shared);
            if request.is_some() {
                return request;
            }
            if has_released {
                self.sets.edit(index);
                self.sets.review(&mut self.shared);
            }
        }
        None
    }

    pub(crate) fn take_response(&mut self, request: Request, outcome: Outcome) {
        let index = request.set.id.index;
        if self.sets.contains(index)
            && let Some(in_flight) = self.sets.edit(index).end_turn(request, &mut self.shared)
        {
            self.finish(index, *in_flight, outcome);
        }
    }

    fn finish(&mut self, index: SetIndex, in_flight: InFlight, outcome: Outcome) {
        let set = self.sets.edit(index);
        let (key, events) = match (Arc::unwrap_or_clone(in_flight.action), in_flight.purpose) {
            (Action::Read(name), Purpose::Read { uid, doubt }) => {
                let is_stale = matches!(&outcome, Outcome::Stored(slice) if self.cache.has_watched(slice));
                let event = set.failure(&mut self.shared).of_read(uid, doubt, outcome);
                ((set.key().namespace, name), Vec::from_iter(event.filter(|_| !is_stale)))
            }
            (Action::Write(write), Purpose::Write { receipt, triggers, horizon }) => {
                let key = key_of(&write.slice);
                let mut events = self.cache.take_deferred(&key);
                let first_unsent = in_flight.first_unsent.filter(|_| !receipt.is_partial);
                let rest_since = first_unsent.unwrap_or(receipt.since);
                match (write.verb, outcome) {
                    (Verb::Create | Verb::Update, Outcome::Stored(stored)) => {
                        set.count_write(&write, receipt.since, horizon, &mut self.shared);
                        let (mut view, alteration) = set.view_of(write.slice, *stored, &mut self.shared);
                        self.compact(&mut view);
                        let (key, version) = (key_of(&view), (view.uid.clone(), view.resource_version));
                        let packer = self.sets.edit(index).packer_mut();
                        let handle = packer.accept(&receipt, view, rest_since);
                        alteration.into_iter().for_each(|kind| packer.note_altered(handle, kind, horizon));
                        self.cache.record(key, version, Ownership::Ours(index, handle), None);
                    }
                    (Verb::Delete, Outcome::Deleted | Outcome::Stored(_)) => {
                        set.count_write(&write, receipt.since, horizon, &mut self.shared);
                        events.insert(0, CacheEvent::Missing(write.slice.uid, rest_since));
                    }
                    (_, outcome) => {
                        let attempt = Attempt::new(&write, &receipt, in_flight.sent);
                        let failure = set.failure(&mut self.shared);
                        failure.work.triggers.put_back(triggers);
                        for finding in
                            failure.of_write(&write, attempt, (receipt.since, in_flight.lane), &outcome)
                        {
                            set.notify(finding, &mut self.shared);
                        }
                        if outcome == Outcome::Failed {
                            set.linger(&mut self.shared);
                        }
                    }
                }
                (key, events)
            }
            (Action::Read(_), Purpose::Write { .. }) | (Action::Write(_), Purpose::Read { .. }) => return,
        };
        events.into_iter().for_each(|event| self.apply(&key, event));
    }

    pub(crate) fn progress(&self, id: SetId, checkpoint: Checkpoint) -> Progress {
        match self.sets.get(id) {
            _ if !self.is_synced() => Progress::Pending,
            Some(set) => set.progress(checkpoint.0),
            None => Progress::Removed,
        }
    }

    pub(crate) fn next_deadline(&self) -> Option<Instant> {
        self.shared.schedule.next_deadline().filter(|_| self.is_synced())
    }

    pub(crate) fn next_notice(&mut self) -> Option<Notice> {
        self.shared.notices.pop_front()
    }

    pub(crate) fn queued(&self) -> usize {
        self.shared.schedule.queued()
    }

    /// The age of the oldest change that is not yet written.
    pub(crate) fn oldest_waiting(&self) -> Duration {
        let oldest = self.sets.iter().filter_map(SetState::waiting_since).min();
        oldest.map_or(Duration::ZERO, |since| self.shared.clock.age(since))
    }

    pub(crate) fn preview(&self) -> Vec<(SetRef, Vec<Write>)> {
        let sets = self.sets.iter().filter(|_| self.is_synced());
        let previews =
            sets.map(|set| (set, set.preview(&self.cache))).filter(|(_, writes)| !writes.is_empty());
        let mut previews: Vec<_> = previews.map(|(set, writes)| (set.reference(), writes)).collect();
        previews.sort_by(|(a, _), (b, _)| (&a.namespace, &a.service).cmp(&(&b.namespace, &b.service)));
        previews
    }

    pub(crate) fn has_no_sets(&self) -> bool {
        self.sets.is_empty()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.has_no_sets()
            && self.cache.is_empty()
            && self.first(&Room::default()).is_none()
            && self.interner.is_empty()
    }
}
