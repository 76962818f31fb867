//! The annotation by which proxies measure how long a change took to reach them.

use std::time::SystemTime;

use hashbrown::HashMap;

use crate::model::{Endpoint, Identity, Slice, Verb, Write};
use crate::packing::Packer;

/// The times of the changes that one write carries.
pub(super) type Taken = Vec<(Identity, SystemTime)>;

/// The times of the changes that no write has carried yet.
#[derive(Default)]
pub(super) struct Triggers(HashMap<Identity, SystemTime>);

impl Triggers {
    pub(super) fn add(&mut self, endpoint: Endpoint, time: SystemTime) {
        self.0.entry(Identity(endpoint)).or_insert(time);
    }

    pub(super) fn remove(&mut self, endpoint: &Endpoint) {
        self.0.remove(&Identity(endpoint.clone()));
    }

    pub(super) fn take_for(&mut self, write: &Write) -> Taken {
        let (before, after) = write.endpoints();
        let mut taken = Vec::new();
        for endpoint in after.iter().chain(before) {
            if self.0.is_empty() {
                break;
            }
            taken.extend(self.0.remove_entry(&Identity(endpoint.clone())));
        }
        taken
    }

    pub(super) fn put_back(&mut self, taken: Taken) {
        self.0.extend(taken);
    }
}

/// A new set's first slices have its owner's creation for their trigger time.
#[derive(Default)]
pub(super) struct FirstSlices {
    created: Option<SystemTime>,
    /// Whether they are being made. `None` until the first write.
    is_under_way: Option<bool>,
}

impl FirstSlices {
    pub(super) fn declare(&mut self, created: Option<SystemTime>, is_new_owner: bool) {
        self.created = created;
        if is_new_owner {
            self.is_under_way = None;
        }
    }

    pub(super) fn end(&mut self) {
        self.is_under_way = Some(false);
    }

    /// The trigger time of a write, if it is among the first.
    pub(super) fn time_of(&mut self, write: &Write, packer: &Packer) -> Option<SystemTime> {
        let is_first =
            write.verb != Verb::Update && self.is_under_way.unwrap_or_else(|| !packer.has_reusable());
        self.is_under_way = Some(is_first);
        if is_first { self.created } else { None }
    }
}

/// Leaves a slice as it is if others' annotations leave no room, since the server would refuse it.
pub(super) fn stamp(slice: &mut Slice, time: SystemTime) {
    if let Ok(time) = jiff::Timestamp::try_from(time) {
        let stamp = [(Slice::TRIGGER_TIME_ANNOTATION, time.to_string())].into_iter().collect();
        let stamped = slice.annotations.overlaid(&stamp);
        if stamped.bytes() <= Slice::MAX_ANNOTATION_BYTES {
            slice.annotations = stamped;
        }
    }
}
