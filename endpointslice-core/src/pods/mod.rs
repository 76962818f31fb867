//! Which Pods does each Service select?
//!
//! ```text
//! Node ──by node──▶ Pod ──by label──▶ Service ──▶ Change
//! ```

mod change;
mod clients;
mod ids;
mod label_index;
mod label_values;
mod nodes;
mod selection;
mod services;
mod store;

pub(crate) use change::{Change, Selected};
pub(crate) use selection::Selection;
pub(crate) use services::compact;
