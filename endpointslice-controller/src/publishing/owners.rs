//! The sets that were stopped because their owners are gone. The garbage collector would delete each new slice.

use std::collections::VecDeque;

use endpointslice_core::Uid;
use endpointslice_core::publisher::SetId;

/// How many are remembered. The handle of an older one says that its set was removed.
const REMEMBERED: usize = 4096;

/// Each with its owner, unless that may be back.
#[derive(Default)]
pub struct Owners(VecDeque<(SetId, Option<Uid>)>);

impl Owners {
    pub fn note_gone(&mut self, set: SetId, owner: Uid) {
        if self.0.len() == REMEMBERED {
            self.0.pop_front();
        }
        self.0.push_back((set, Some(owner)));
    }

    pub fn has_stopped(&self, set: SetId) -> bool {
        self.0.iter().any(|(stopped, _)| *stopped == set)
    }

    pub fn is_gone(&self, owner: &Uid) -> bool {
        self.0.iter().any(|(_, gone)| gone.as_ref() == Some(owner))
    }

    /// A restore of etcd brings deleted objects back.
    pub fn roll_back(&mut self) {
        for (_, owner) in &mut self.0 {
            *owner = None;
        }
    }
}
