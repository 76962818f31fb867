//! Keeps sets from fighting the garbage collector, which deletes each slice of an owner that is gone.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use endpointslice_core::publisher::SetId;
use endpointslice_core::{Name, Slice, Uid};

use crate::api::OwnerState;

/// An owner that cannot be read counts as gone once this many slices that we put back were deleted again in a row.
const ROUNDS: u32 = 3;
/// Each within this time. The collector deletes 20 objects a second, so it needs that long for a large set.
const ROUND_LIMIT: Duration = Duration::from_secs(30);
/// How many stopped sets are remembered. The handle of an older one says that its set was removed.
const REMEMBERED: usize = 4096;

/// An owner whose slices someone has deleted.
struct Suspect {
    /// The slice that was put back first in this round, until it is deleted again.
    put_back: Option<Name>,
    round_began: Instant,
    rounds: u32,
}

struct Stopped {
    set: SetId,
    /// Its owner, if the server has said that it is gone.
    certainly_gone: Option<Uid>,
}

#[derive(Default)]
pub struct Owners {
    suspects: HashMap<Uid, Suspect>,
    next_sweep: Option<Instant>,
    stopped: VecDeque<Stopped>,
}

impl Owners {
    /// Call this before the create is sent, since the watch may report the slice's end before the answer comes.
    pub fn note_putting_back(&mut self, now: Instant, slice: &Slice) {
        let Some(owner) = slice.owners.first() else { return };
        if self.next_sweep.is_none_or(|at| at <= now) {
            self.suspects.retain(|_, suspect| now - suspect.round_began < ROUND_LIMIT);
            self.next_sweep = Some(now + ROUND_LIMIT);
        }
        let rounds = match self.suspects.get(&owner.uid) {
            Some(suspect) if now - suspect.round_began >= ROUND_LIMIT => 0,
            Some(Suspect { put_back: Some(_), .. }) => return,
            Some(suspect) => suspect.rounds,
            None => 0,
        };
        let suspect = Suspect { put_back: Some(slice.name.clone()), round_began: now, rounds };
        self.suspects.insert(owner.uid.clone(), suspect);
    }

    pub fn note_deleted(&mut self, slice: &Slice) {
        if let Some(suspect) = slice.owners.first().and_then(|owner| self.suspects.get_mut(&owner.uid))
            && suspect.put_back.as_ref() == Some(&slice.name)
        {
            suspect.put_back = None;
            suspect.rounds += 1;
        }
    }

    /// Takes what a look at a set's owner found. Returns whether the set must stop.
    pub fn judge(&mut self, set: SetId, owner: &Uid, state: OwnerState) -> bool {
        let certainly_gone = match state {
            OwnerState::Gone => Some(owner.clone()),
            OwnerState::Unknown if self.suspects.get(owner).is_some_and(|it| it.rounds >= ROUNDS) => None,
            OwnerState::Unknown => return false,
            OwnerState::Live => {
                self.suspects.remove(owner);
                return false;
            }
        };
        if self.stopped.len() == REMEMBERED {
            self.stopped.pop_front();
        }
        self.stopped.push_back(Stopped { set, certainly_gone });
        true
    }

    pub fn has_stopped(&self, set: SetId) -> bool {
        self.stopped.iter().any(|stopped| stopped.set == set)
    }

    pub fn is_gone(&self, owner: &Uid) -> bool {
        self.stopped.iter().any(|stopped| stopped.certainly_gone.as_ref() == Some(owner))
    }

    /// A restore of etcd brings deleted objects back.
    pub fn roll_back(&mut self) {
        for stopped in &mut self.stopped {
            stopped.certainly_gone = None;
        }
    }
}

#[cfg(test)]
mod tests {
    use endpointslice_core::publisher::{Config, Publisher};
    use endpointslice_core::{AddressType, OwnerReference, SliceSet};

    use super::*;

    /// How many slices are put back before the set stops, if each is deleted `gap` later. It tries 20.
    fn creates_until_stopped(gap: Duration, state: OwnerState) -> Option<u32> {
        let start = Instant::now();
        let mut publisher = Publisher::new(Config::new("test"), start).unwrap();
        let set = publisher
            .put_set(start, &SliceSet::builder("shop", "web", "test").build().unwrap(), [])
            .unwrap()
            .id;
        let owner = OwnerReference::new("v1", "Service", "web", "uid");
        let mut owners = Owners::default();
        (1..=20).find(|round| {
            let mut slice = Slice::new("shop", format!("web-{round}"), AddressType::Ipv4);
            slice.owners.push(owner.clone());
            owners.note_putting_back(start + gap * *round, &slice);
            let stops = owners.judge(set, &owner.uid, state);
            owners.note_deleted(&slice);
            stops
        })
    }

    #[test]
    fn only_quick_deletions_stop_a_set_and_only_if_its_owner_cannot_be_read() {
        assert_eq!(creates_until_stopped(Duration::from_secs(1), OwnerState::Unknown), Some(ROUNDS + 1));
        assert_eq!(creates_until_stopped(ROUND_LIMIT, OwnerState::Unknown), None);
        assert_eq!(creates_until_stopped(Duration::from_secs(1), OwnerState::Live), None);
    }
}
