//! Finds what in a cluster reads or writes a Service's `spec.selector`, and would go wrong without it.

mod finder;
mod rules;
mod subject;

pub use finder::{Finder, Reader};
