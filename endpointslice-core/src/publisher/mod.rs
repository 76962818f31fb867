//! Keeps many sets of slices right over time, whatever their endpoints come from.
//!
//! ```text
//! sets and endpoints ──────────────────────▶ each set's packing ─▶ pacer ─▶ schedule ─▶ Request
//! slice events ─▶ cache ─▶ observed slices ──┘                               ▲            │
//!                   ▲                                                      retry ◀─── Outcome
//!                   └─────────────────────────────────────────────────────────────────────┘
//! ```

mod cache;
mod clock;
mod config;
mod doubts;
mod engine;
mod failure;
mod list;
mod notice;
mod offers;
mod pacer;
mod progress;
mod reported;
mod request;
mod retry;
mod schedule;
mod set_state;
mod sets;
mod shared;
mod size;
mod triggers;
mod work;

use std::time::Instant;

use hashbrown::HashSet;

use crate::model::{Endpoint, Identity, Ports, Refusal, Rejected, Slice, Write};
use crate::packing::Rules;
use crate::set::{SettingsError, SliceSet};
pub use config::Config;
pub(crate) use engine::Engine;
pub(crate) use list::{List, ListGeneration};
pub use notice::{Finding, Notice, SetId, SetRef};
pub use progress::{Checkpoint, Progress, Status};
pub use request::{Action, Lane, Outcome, Request, Room};
pub(crate) use set_state::Mode;

/// What a list or a watch of EndpointSlices says.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SliceEvent {
    /// A consistent list is about to be asked for, or has to start over.
    ListStart,
    /// A slice was listed, added or modified.
    Put(Slice),
    /// A slice was deleted, or left the watch's label selector.
    Delete(Slice),
    /// The last item of a list at this resourceVersion has come.
    ListEnd(u64),
    /// The server's state has gone back in time. No request comes until the slices are listed again.
    Rollback,
}

/// What becomes of a removed set's slices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cleanup {
    /// They are deleted.
    Delete,
    /// They stay as they are, for the garbage collector or for another process.
    Keep,
}

/// A set that has been declared.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Declared {
    /// Its id.
    pub id: SetId,
    /// The endpoints that were left out, because the API server would refuse them.
    pub rejected: Vec<Rejected>,
}

/// Why an endpoint was not taken.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PutError {
    /// Its set has been removed.
    #[error("the set has been removed")]
    SetRemoved,
    /// The API server would refuse it.
    #[error(transparent)]
    Rejected(#[from] Rejected),
}

/// Gets the endpoints of many sets written, at a cost that follows each change and not the size of its set.
///
/// Drive it like this, with a `now` that never goes back:
///
/// 1. List and then watch the slices that have your managed-by label, and pass all that to
///    [`handle_event`](Self::handle_event). No request comes before the first list has ended.
/// 2. At any time, declare each set with all its endpoints through [`put_set`](Self::put_set), and then pass on
///    single changes. A set that is not declared is never written, so a restart withdraws nothing.
/// 3. After any input, call [`poll_ready`](Self::poll_ready). If it says yes, wait for a worker and for your rate
///    limit, and only then call [`poll_request`](Self::poll_request), so that the write carries the newest state.
///    Give the request back to [`handle_response`](Self::handle_response).
/// 4. Drain [`poll_notice`](Self::poll_notice), and poll again no later than [`poll_timeout`](Self::poll_timeout).
///
/// ```
/// use std::time::Instant;
///
/// use endpointslice_core::publisher::{Action, Config, Publisher, SliceEvent};
/// use endpointslice_core::{Endpoint, Port, Ports, SliceSet, Verb};
///
/// let now = Instant::now();
/// let mut publisher = Publisher::new(Config::new("machines.example.com"), now)?;
/// publisher.handle_event(now, SliceEvent::ListStart);
/// publisher.handle_event(now, SliceEvent::ListEnd(1));
///
/// let set = SliceSet::builder("shop", "database", "machines.example.com").build()?;
/// publisher.put_set(now, &set, [(Endpoint::new("192.0.2.1"), Ports::from([Port::new("sql", 5432)]))])?;
/// let request = publisher.poll_request(now).unwrap();
/// assert!(matches!(request.action(), Action::Write(write) if write.verb == Verb::Create));
/// # Ok::<(), endpointslice_core::SettingsError>(())
/// ```
pub struct Publisher(Engine);

impl Publisher {
    /// A publisher that has seen nothing yet.
    ///
    /// # Errors
    /// If the managed-by value or a label key is invalid.
    pub fn new(config: Config, now: Instant) -> Result<Self, SettingsError> {
        Engine::new(config, now).map(Self)
    }

    /// Declares a set with all its endpoints.
    ///
    /// Called again, it gives the same id, and only the differences count as changes. A new set and new settings are
    /// written without waiting for the batch period.
    ///
    /// # Errors
    /// If the set's managed-by value or label keys are not those of the [`Config`].
    pub fn put_set(
        &mut self,
        now: Instant,
        set: &SliceSet,
        endpoints: impl IntoIterator<Item = (Endpoint, Ports)>,
    ) -> Result<Declared, SettingsError> {
        let engine = &mut self.0;
        engine.advance(now);
        let mut id = engine.set_for(&set.rules, engine.scheme().identity_of(set)?);
        let is_declared = engine.get(id).is_some_and(|state| state.mode() == Mode::Publishing);
        if !is_declared {
            id = engine.renew(id);
        }
        let is_same = is_declared && *engine.packer(id).rules() == engine.sized(set.rules.clone());
        if !is_same {
            engine.declare(id, set.rules.clone(), Mode::Publishing, None);
        }
        let mut left: HashSet<Identity> = engine
            .packer(id)
            .wanted()
            .map(|it| it.0)
            .chain(engine.packer(id).held().map(|it| &it.endpoint))
            .cloned()
            .map(Identity)
            .collect();
        let mut changed = false;
        let rejected = set.admit(endpoints, |endpoint, ports| {
            left.remove(&Identity(endpoint.clone()));
            changed |= engine.desire(id, endpoint, ports, None);
        });
        for Identity(endpoint) in left {
            changed |= engine.retract(id, &endpoint, None);
        }
        if is_same && changed {
            engine.batch(id);
        }
        Ok(Declared { id, rejected })
    }

    /// Adds an endpoint, or replaces [the same backend](Endpoint).
    ///
    /// # Errors
    /// If the set has been removed, or the API server would refuse the endpoint. An earlier version of it is then
    /// withdrawn, since it no longer says what is true.
    pub fn put_endpoint(
        &mut self,
        now: Instant,
        id: SetId,
        endpoint: Endpoint,
        ports: Ports,
    ) -> Result<(), PutError> {
        self.0.advance(now);
        let endpoint = self.rules(id).ok_or(PutError::SetRemoved)?.hints.apply(endpoint.regular());
        if let Err(reason) = Refusal::check(&endpoint, &ports) {
            self.remove_endpoint(now, id, &endpoint);
            return Err(Rejected { endpoint, reason }.into());
        }
        if self.0.desire(id, endpoint, ports, None) {
            self.0.batch(id);
        }
        Ok(())
    }

    /// Removes [the same backend](Endpoint) as `endpoint`, if the set has it.
    pub fn remove_endpoint(&mut self, now: Instant, id: SetId, endpoint: &Endpoint) {
        self.0.advance(now);
        if self.rules(id).is_some() && self.0.retract(id, endpoint, None) {
            self.0.batch(id);
        }
    }

    /// Ends a set. To delete the slices of one from before a restart, first declare it with no endpoints.
    pub fn remove_set(&mut self, now: Instant, id: SetId, slices: Cleanup) {
        self.0.advance(now);
        match (self.rules(id), slices) {
            (Some(rules), Cleanup::Delete) => {
                self.0.declare(id, rules.without_placeholders(), Mode::Removing, None)
            }
            (Some(_), Cleanup::Keep) => self.0.undeclare(id),
            (None, _) => {}
        }
    }

    /// The rules of a set that has not been removed.
    fn rules(&self, id: SetId) -> Option<&Rules> {
        self.0.get(id).filter(|set| set.mode() == Mode::Publishing).map(|set| set.packer().rules())
    }

    /// Takes what the list or the watch of slices says, in order.
    pub fn handle_event(&mut self, now: Instant, event: SliceEvent) {
        self.0.advance(now);
        match event {
            SliceEvent::ListStart => self.0.start_list(),
            SliceEvent::Put(slice) => self.0.put_slice(slice),
            SliceEvent::Delete(slice) => self.0.delete_slice(&slice),
            SliceEvent::ListEnd(version) => self.0.end_list(version),
            SliceEvent::Rollback => self.0.roll_back(),
        }
    }

    /// Takes the end of a request. One from another publisher is ignored.
    pub fn handle_response(&mut self, now: Instant, request: Request, outcome: Outcome) {
        self.0.advance(now);
        self.0.take_response(request, outcome);
    }

    /// Whether a set waits for its turn.
    pub fn poll_ready(&mut self, now: Instant) -> bool {
        self.poll_ready_in(now, &Room::default())
    }

    /// As [`poll_ready`](Self::poll_ready), for the work that there is room for.
    pub fn poll_ready_in(&mut self, now: Instant, room: &Room) -> bool {
        self.settle(now);
        self.0.is_ready(room)
    }

    /// The most pressing request, decided at this moment. There may be none even after `poll_ready` said yes.
    pub fn poll_request(&mut self, now: Instant) -> Option<Request> {
        self.poll_request_in(now, &Room::default())
    }

    /// As [`poll_request`](Self::poll_request), among the work that there is room for.
    pub fn poll_request_in(&mut self, now: Instant, room: &Room) -> Option<Request> {
        self.settle(now);
        self.0.next_request(room)
    }

    /// When to poll again, if no input comes before. There is always such a time while a request is out.
    pub fn poll_timeout(&self) -> Option<Instant> {
        self.0.next_deadline()
    }

    /// The next thing worth an event, a log line or a metric.
    pub fn poll_notice(&mut self) -> Option<Notice> {
        self.0.next_notice()
    }

    /// Stands for the changes given so far.
    pub fn checkpoint(&self) -> Checkpoint {
        self.0.checkpoint()
    }

    /// How far a set's changes up to `checkpoint` have got. Later changes do not hold that up.
    pub fn poll_progress(&mut self, now: Instant, id: SetId, checkpoint: Checkpoint) -> Progress {
        self.settle(now);
        self.0.progress(id, checkpoint)
    }

    /// Every write that is needed now, batched or not, by set in order of Service. It changes nothing.
    pub fn preview(&mut self, now: Instant) -> Vec<(SetRef, Vec<Write>)> {
        self.settle(now);
        self.0.preview()
    }

    /// Whether the slices have been listed in full.
    pub fn is_synced(&self) -> bool {
        self.0.is_synced()
    }

    /// Whether nothing is held for any set or slice, as after all have been removed. It is for tests of leaks.
    #[doc(hidden)]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn settle(&mut self, now: Instant) {
        self.0.settle(now);
        if self.0.has_no_sets() {
            self.0.interner().sweep(true);
        }
    }
}

impl std::fmt::Debug for Publisher {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Publisher").field("scheme", self.0.scheme()).finish_non_exhaustive()
    }
}
