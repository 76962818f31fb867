//! Packs slices fully, where there should be as few as can be.
//!
//! Endpoints are copied into a fuller slice. The rule for duplicates then takes them out of the emptier ones, so none is
//! ever missing.

use std::collections::BTreeMap;

use super::entries::Entries;
use super::slices::{SliceId, Slices};
use crate::model::Ports;
use crate::packing::rules::Rules;

/// A slice to fill up, and enough slices to do that from, the emptiest first.
#[derive(Clone, Debug)]
pub(crate) struct Merger {
    pub(crate) target: SliceId,
    pub(crate) sources: Vec<SliceId>,
}

impl Merger {
    /// Looks among the slices that need no other write. The last merger must be through.
    pub(crate) fn find(
        entries: &Entries,
        slices: &Slices,
        rules: &Rules,
        is_right: impl Fn(SliceId) -> bool,
    ) -> Option<Self> {
        if !rules.packs_fully() || entries.has_duplicates() {
            return None;
        }
        let mut with_room = BTreeMap::<&Ports, Vec<(usize, SliceId)>>::new();
        for (id, stored) in slices.iter() {
            let size = stored.slice.endpoints.len();
            if (1..rules.max).contains(&size) && is_right(id) && !stored.is_refused() {
                with_room.entry(&stored.slice.ports).or_default().push((size, id));
            }
        }
        let has_too_many = |slices: &Vec<(usize, SliceId)>| {
            slices.len() > slices.iter().map(|(size, _)| size).sum::<usize>().div_ceil(rules.max)
        };
        let mut slices = with_room.into_values().find(has_too_many)?;
        slices.sort();
        let (_, target) = slices.pop()?;
        Some(Self { target, sources: slices.into_iter().take(rules.max).map(|(_, id)| id).collect() })
    }
}
