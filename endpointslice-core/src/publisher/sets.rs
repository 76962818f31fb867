//! All the sets, and which of them have changed.

use std::ops::Index;

use hashbrown::HashMap;

use super::id::{SetId, SetIndex, SetKey};
use super::set::SetState;
use crate::collections::{Arena, Queue};
use crate::packing::Namer;

struct Slot {
    set: SetState,
    is_dirty: bool,
}

#[derive(Default)]
pub(super) struct Sets {
    slots: Arena<Slot, SetKey>,
    by_key: HashMap<SetKey, SetIndex>,
    /// The sets to review before the next output, in order of their first change.
    dirty: Vec<SetIndex>,
    /// Those to review when there is time, unless they change first.
    postponed: Queue<SetIndex>,
    last_generation: u32,
}

impl Sets {
    pub(super) fn find(&self, key: &SetKey) -> Option<SetIndex> {
        self.by_key.get(key).copied()
    }

    pub(super) fn insert(&mut self, key: SetKey, namer: Namer) -> SetIndex {
        let id = self.new_id(self.slots.next_id());
        self.by_key.insert(key.clone(), id.index);
        self.slots.insert(Slot { set: SetState::new(id, key, namer), is_dirty: false })
    }

    pub(super) fn remove(&mut self, index: SetIndex) {
        self.by_key.remove(&self.slots.remove(index).set.key());
    }

    /// Gives a set a new id, so that the old one reaches it no more.
    pub(super) fn renew(&mut self, index: SetIndex) {
        let id = self.new_id(index);
        self.slots[index].set.set_id(id);
    }

    fn new_id(&mut self, index: SetIndex) -> SetId {
        self.last_generation = self.last_generation.wrapping_add(1);
        SetId { index, generation: self.last_generation }
    }

    pub(super) fn get(&self, id: SetId) -> Option<&SetState> {
        self.slots.get(id.index).map(|slot| &slot.set).filter(|set| set.id() == id)
    }

    pub(super) fn contains(&self, index: SetIndex) -> bool {
        self.slots.get(index).is_some()
    }

    /// The set, which will then be reviewed.
    pub(super) fn edit(&mut self, index: SetIndex) -> &mut SetState {
        let slot = &mut self.slots[index];
        if !slot.is_dirty {
            slot.is_dirty = true;
            self.dirty.push(index);
        }
        &mut slot.set
    }

    /// The set, for a step that calls for no review.
    pub(super) fn edit_unmarked(&mut self, index: SetIndex) -> &mut SetState {
        &mut self.slots[index].set
    }

    pub(super) fn dirty(&self) -> &[SetIndex] {
        &self.dirty
    }

    pub(super) fn take_dirty(&mut self) -> Vec<SetIndex> {
        for &index in &self.dirty {
            self.slots[index].is_dirty = false;
            self.postponed.remove(index);
        }
        std::mem::take(&mut self.dirty)
    }

    pub(super) fn postpone(&mut self, index: SetIndex) {
        self.postponed.push(index);
    }

    pub(super) fn pop_postponed(&mut self) -> Option<SetIndex> {
        self.postponed.pop()
    }

    pub(super) fn is_postponed(&self, index: SetIndex) -> bool {
        self.postponed.contains(index)
    }

    pub(super) fn has_postponed(&self) -> bool {
        !self.postponed.is_empty()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &SetState> {
        self.slots.iter().map(|(_, slot)| &slot.set)
    }

    pub(super) fn indexes(&self) -> Vec<SetIndex> {
        self.slots.ids()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.slots.is_empty() && self.by_key.is_empty()
    }
}

impl Index<SetIndex> for Sets {
    type Output = SetState;

    fn index(&self, index: SetIndex) -> &SetState {
        &self.slots[index].set
    }
}
