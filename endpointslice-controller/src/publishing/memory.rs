//! A map in place of the API server, for users' unit tests.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use endpointslice_core::publisher::{Action, FreeWorkers, Outcome, Request};
use endpointslice_core::reconciler::{Kind, Object};
use endpointslice_core::{Name, Slice, Verb};

use super::command::Command;
use super::sets::Sets;
use crate::driver::{Done, Input, Machine};

/// The slices behind [`Publishing::in_memory`](crate::Publishing::in_memory). Clones share them.
#[derive(Clone)]
pub struct Memory(Arc<Mutex<Store>>);

struct Store {
    sets: Sets,
    slices: BTreeMap<(Name, Name), Slice>,
    version: u64,
}

impl Memory {
    pub(super) fn new(mut sets: Sets) -> Self {
        sets.handle_input(Instant::now(), Input::ListStarted(Kind::Slice));
        sets.handle_input(Instant::now(), Input::ListEnded(Kind::Slice, 1));
        sets.handle_leading(true);
        Self(Arc::new(Mutex::new(Store { sets, slices: BTreeMap::new(), version: 1 })))
    }

    /// The slices as they stand, by namespace and name. `EndpointSlice::from` gives k8s-openapi's form of one.
    pub fn slices(&self) -> Vec<Slice> {
        self.lock().slices.values().cloned().collect()
    }

    /// Takes a command, and makes all the writes that it calls for.
    pub(super) fn execute(&self, command: Command) {
        let mut store = self.lock();
        let now = Instant::now();
        store.sets.handle_command(now, command);
        while store.sets.poll_ready(now, &FreeWorkers::default()) {
            if let Some(request) = store.sets.poll_request(now, &FreeWorkers::default()) {
                store.perform(now, request);
            }
        }
        store.sets.answer_waiters(now);
        store.sets.flush(now);
    }

    /// One test's panic must not hide the slices from its other assertions.
    fn lock(&self) -> MutexGuard<'_, Store> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Store {
    fn perform(&mut self, now: Instant, request: Request) {
        // Reads follow only failures, and here nothing fails.
        let Action::Write(write) = request.action() else {
            return self.sets.handle_response(now, Done::new(request, Outcome::NotFound));
        };
        self.version += 1;
        let mut slice = Slice { resource_version: Some(self.version), ..write.slice.clone() };
        slice.uid.get_or_insert_with(|| format!("slice-{}", self.version).into());
        let key = (slice.namespace.clone(), slice.name.clone());
        let (outcome, event) = if write.verb == Verb::Delete {
            self.slices.remove(&key);
            (Outcome::Deleted, Input::Delete(Object::Slice(slice)))
        } else {
            self.slices.insert(key, slice.clone());
            (Outcome::Stored(Box::new(slice.clone())), Input::Put(Object::Slice(slice)))
        };
        self.sets.handle_response(now, Done::new(request, outcome));
        self.sets.handle_input(now, event);
    }
}

impl std::fmt::Debug for Memory {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Memory").field(&self.slices()).finish()
    }
}
