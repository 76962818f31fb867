//! Compact containers that iterate in the same order on every run.

mod arena;
mod list;
mod queue;
mod sorted_set;
mod tally;

pub(crate) use arena::{Arena, Id};
pub(crate) use list::{List, ListGeneration};
pub(crate) use queue::Queue;
pub(crate) use sorted_set::SortedSet;
pub(crate) use tally::Tally;
