//! The publisher as its users see it. It validates what it is given, and leaves the rest to the engine.

use std::time::Instant;

use hashbrown::HashSet;

use super::config::Config;
use super::engine::{Engine, When};
use super::id::{SetId, SetRef};
use super::notice::Notice;
use super::progress::{Checkpoint, Progress};
use super::request::{FreeWorkers, Outcome, Request};
use super::set::Mode;
use crate::model::{Cause, Edit, Endpoint, Identity, Ports, Rejected, RejectionReason, Slice};
use crate::set::{SettingsError, SliceSet};

/// What a list or a watch of EndpointSlices says.
#[derive(Clone, Debug, PartialEq, Eq)]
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
pub enum Cleanup {
    /// They are deleted.
    Delete,
    /// They stay as they are, for the garbage collector or for another process.
    Keep,
}

/// A set that has been declared.
#[derive(Clone, Debug, PartialEq, Eq)]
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
    /// It may be a second backend on one address, or a change of ports. Nothing was changed.
    #[error(transparent)]
    OtherPorts(#[from] OtherPorts),
}

/// An endpoint with no target was put without a port that the set has for its address.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[error(
    "{endpoint} already has {ports}, which this would drop: give each backend on one address a target of its own with \
     `Endpoint::with_target`, or call `change_ports` to replace the ports"
)]
pub struct OtherPorts {
    /// The endpoint, as it was given.
    pub endpoint: Endpoint,
    /// The ports that the set has for it.
    pub ports: Ports,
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
        let scheme = config.scheme()?;
        Ok(Self(Engine::new(config, scheme, now)))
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
        let identity = set.identity_under(engine.scheme())?;
        let (id, when) = match engine.find_publishing(&set.rules, identity.clone()) {
            Some(id) => (id, When::Delayed),
            None => (engine.declare(set.rules.clone(), identity, Mode::Publishing, None), When::Now),
        };
        let wanted = engine.packer(id).wanted().map(|(endpoint, _)| endpoint);
        let held = engine.packer(id).held().map(|rejected| &rejected.endpoint);
        let mut left: HashSet<Identity> = wanted.chain(held).cloned().map(Identity).collect();
        let mut edits = Vec::new();
        let rejected = set.admit(endpoints, |endpoint, ports| {
            left.remove(&Identity(endpoint.clone()));
            edits.push(Edit::Put(endpoint, ports, Cause::Ordinary));
        });
        edits.extend(left.into_iter().map(|Identity(endpoint)| Edit::Remove(endpoint, Cause::Ordinary)));
        engine.apply(id, edits, None, when);
        Ok(Declared { id, rejected })
    }

    /// Adds an endpoint, or replaces [the same backend](Endpoint).
    ///
    /// # Errors
    /// If the endpoint has no target and would lose a port, since it may be another backend on the same address. Otherwise
    /// as for [`change_ports`](Self::change_ports).
    pub fn put_endpoint(
        &mut self,
        now: Instant,
        id: SetId,
        endpoint: Endpoint,
        ports: Ports,
    ) -> Result<(), PutError> {
        if self.0.is_publishing(id)
            && endpoint.target().is_none()
            && let Some(known) = self.0.packer(id).ports_of(&endpoint.clone().regular())
            && !ports.keeps_all_of(known)
        {
            return Err(OtherPorts { endpoint, ports: known.clone() }.into());
        }
        self.change_ports(now, id, endpoint, ports)
    }

    /// As [`put_endpoint`](Self::put_endpoint), and the backend may lose ports.
    ///
    /// # Errors
    /// If the set has been removed, or the API server would refuse the endpoint. An earlier version of it is then
    /// withdrawn, since it no longer says what is true.
    pub fn change_ports(
        &mut self,
        now: Instant,
        id: SetId,
        endpoint: Endpoint,
        ports: Ports,
    ) -> Result<(), PutError> {
        self.0.advance(now);
        if !self.0.is_publishing(id) {
            return Err(PutError::SetRemoved);
        }
        let endpoint = self.0.packer(id).rules().hints.apply(endpoint.regular());
        if let Err(reason) = RejectionReason::check(&endpoint, &ports) {
            self.remove_endpoint(now, id, &endpoint);
            return Err(Rejected { endpoint, reason }.into());
        }
        self.0.apply(id, [Edit::Put(endpoint, ports, Cause::Ordinary)], None, When::Delayed);
        Ok(())
    }

    /// Removes [the same backend](Endpoint) as `endpoint`, if the set has it.
    pub fn remove_endpoint(&mut self, now: Instant, id: SetId, endpoint: &Endpoint) {
        self.0.advance(now);
        if self.0.is_publishing(id) {
            self.0.apply(id, [Edit::Remove(endpoint.clone(), Cause::Ordinary)], None, When::Delayed);
        }
    }

    /// Ends a set. To delete the slices of one from before a restart, first declare it with no endpoints.
    pub fn remove_set(&mut self, now: Instant, id: SetId, slices: Cleanup) {
        self.0.advance(now);
        if !self.0.is_publishing(id) {
            return;
        }
        match slices {
            Cleanup::Delete => self.0.remove(id),
            Cleanup::Keep => self.0.undeclare(id),
        }
    }

    /// Deletes the slices of every set that is not declared, and returns those sets. Call it once the slices
    /// [are listed](Self::is_synced), and all sets that should stay are declared.
    pub fn remove_undeclared(&mut self, now: Instant) -> Vec<SetRef> {
        let mut removed = Vec::new();
        for found in self.0.undeclared() {
            // Labels from which no set can be built are not of our writing.
            if let Ok(set) =
                self.0.config().builder_for(&found.namespace, &found.service, found.identity.iter()).build()
                && let Ok(Declared { id, .. }) = self.put_set(now, &set, [])
            {
                self.0.remove(id);
                removed.push(SetRef { id, ..found });
            }
        }
        removed
    }

    /// Makes every change that waits for the batch period or for pacing due now, as before a shutdown.
    pub fn flush(&mut self, now: Instant) {
        self.0.advance(now);
        self.0.flush();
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
        self.poll_ready_in(now, &FreeWorkers::default())
    }

    /// As [`poll_ready`](Self::poll_ready), for the work that a worker is free for.
    #[doc(hidden)]
    pub fn poll_ready_in(&mut self, now: Instant, free: &FreeWorkers) -> bool {
        self.settle(now);
        self.0.is_ready(free)
    }

    /// The most pressing request, decided at this moment. There may be none even after `poll_ready` said yes.
    pub fn poll_request(&mut self, now: Instant) -> Option<Request> {
        self.poll_request_in(now, &FreeWorkers::default())
    }

    /// As [`poll_request`](Self::poll_request), among the work that a worker is free for.
    #[doc(hidden)]
    pub fn poll_request_in(&mut self, now: Instant, free: &FreeWorkers) -> Option<Request> {
        self.settle(now);
        self.0.next_request(free)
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

    /// How far each set has got with all its changes, among the sets that are declared or being deleted.
    pub fn poll_all_progress(&mut self, now: Instant) -> impl Iterator<Item = (SetId, Progress)> {
        self.settle(now);
        let engine = &self.0;
        engine.served().map(|id| (id, engine.progress(id, engine.checkpoint())))
    }

    /// The names of a set that is declared or being deleted.
    pub fn describe(&self, id: SetId) -> Option<SetRef> {
        self.0.describe(id)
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
