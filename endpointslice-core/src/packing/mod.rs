//! The packing algorithm: one owner's desired endpoints and stored slices in, the next write out.
//!
//! A [`Packer`] has one `Family` for each address type, and a family has three parts:
//!
//! 1. `contents` holds what is wanted and what is stored.
//! 2. `backlog` holds what is left to write, and says when that is due. It has a `diff` for each wrong slice.
//! 3. `choice` reads those two, ranks the writes that keep the plan minimal, and builds the best.
//!
//! A change marks only the slices that hold its endpoint, so it costs about the size of a slice. A change to the rules
//! looks at every slice once.

mod alteration;
mod backlog;
mod choice;
mod clients;
mod contents;
mod diff;
mod families;
mod family;
mod held;
mod naming;
mod packer;
mod rules;
mod survivors;
#[cfg(test)]
mod tests;
mod tick;
mod waits;

pub(crate) use alteration::Alteration;
pub(crate) use backlog::Creates;
pub(crate) use choice::Receipt;
pub(crate) use contents::{Handle, Writable};
pub(crate) use naming::{Namer, scramble};
pub(crate) use packer::Packer;
pub(crate) use rules::Rules;
pub(crate) use tick::Tick;
