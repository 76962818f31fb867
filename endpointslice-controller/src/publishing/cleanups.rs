//! When calls of `remove_undeclared` may go ahead.

use tokio::sync::watch;

use super::command::{Removal, Reply, answer};
use crate::Error;

#[derive(Default)]
pub struct Cleanups {
    /// The user's election.
    gate: Option<watch::Receiver<bool>>,
    is_writing: bool,
    waiting: Vec<Reply<Vec<Removal>>>,
}

impl Cleanups {
    pub fn new(gate: Option<watch::Receiver<bool>>) -> Self {
        Self { gate, ..Self::default() }
    }

    pub fn add(&mut self, reply: Reply<Vec<Removal>>) {
        self.waiting.push(reply);
    }

    /// A new leader writes only once it has listed the slices again.
    pub fn set_writing(&mut self, is_writing: bool) {
        self.is_writing = is_writing;
    }

    /// Those that may go ahead now. A standby's fail: by its election, the leader may have made sets that it never heard of.
    pub fn take_due(&mut self, is_synced: bool) -> Vec<Reply<Vec<Removal>>> {
        if self.gate.as_ref().is_some_and(|gate| !*gate.borrow() || gate.has_changed().is_err()) {
            self.fail_all(|| Error::Standby);
        }
        self.waiting.retain(|reply| !reply.is_closed());
        if self.is_writing && is_synced { std::mem::take(&mut self.waiting) } else { Vec::new() }
    }

    pub fn fail_all(&mut self, error: impl Fn() -> Error) {
        for reply in self.waiting.drain(..) {
            answer(reply, Err(error()));
        }
    }
}
