//! The slices whose state a failed write has left in doubt. A status code proves nothing, so they are read.

use super::retries::Backoff;
use crate::model::{Name, Verb, Write};
use crate::packing::{Handle, Tick};

/// What is kept of a write that did not go through.
#[derive(Clone, Copy)]
pub(super) struct Attempt {
    /// `None` for a create.
    pub(super) handle: Option<Handle>,
    pub(super) version: Option<u64>,
    /// The oldest change that it carried.
    pub(super) since: Tick,
    pub(super) sent: Tick,
    pub(super) was_retry: bool,
    pub(super) has_smaller_part: bool,
    pub(super) withdraws: bool,
    /// How it rests, if it was refused.
    pub(super) backoff: Backoff,
}

/// A slice to read before planning on.
pub(crate) struct Read {
    pub(super) name: Name,
    /// The age of the write.
    pub(super) since: Tick,
    /// It counts as refused, if the read shows that nothing stood in its way.
    pub(super) suspect: Option<Attempt>,
}

#[derive(Default)]
pub(super) struct Reads {
    pending: Vec<Read>,
    /// It needs no read if it is repeated, since under the same name it either succeeds or conflicts.
    lost_create: Option<Read>,
    /// The slice whose write may have gone through unanswered. A change to it is not held against others.
    unanswered: Option<Name>,
}

impl Reads {
    pub(super) fn add(&mut self, read: Read) {
        self.lost_create.take_if(|lost| lost.name == read.name);
        self.pending.retain(|other| other.name != read.name);
        self.pending.push(read);
    }

    pub(super) fn note_unanswered(&mut self, write: &Write, since: Tick) {
        let read = Read { name: write.slice.name.clone(), since, suspect: None };
        self.unanswered = Some(read.name.clone());
        if write.verb != Verb::Create {
            self.add(read);
        } else if self.lost_create.is_none() {
            self.lost_create = Some(read);
        }
    }

    /// The server has shown us this slice. Returns whether that may be our own write.
    pub(super) fn note_seen(&mut self, name: &Name) -> bool {
        self.lost_create.take_if(|lost| lost.name == *name);
        self.unanswered.take_if(|unanswered| unanswered == name).is_some()
    }

    /// No create is left to make.
    pub(super) fn add_lost_create(&mut self) {
        self.pending.extend(self.lost_create.take());
    }

    pub(super) fn has_pending(&self) -> bool {
        !self.pending.is_empty()
    }

    pub(super) fn take(&mut self) -> Option<Read> {
        self.pending.pop()
    }

    pub(super) fn since(&self) -> Option<Tick> {
        self.pending.iter().chain(&self.lost_create).map(|read| read.since).min()
    }
}
