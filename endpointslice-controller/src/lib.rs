#![doc = include_str!("../README.md")]

mod error;
mod owner;
mod sync;

pub use endpointslice_core;
pub use error::Error;
pub use owner::OwnedBy;
pub use sync::{Report, remove_slices, sync_slices};
