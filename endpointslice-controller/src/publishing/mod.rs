//! The handle by which a kube user publishes endpoints of their own.
//!
//! ```text
//! Publishing, SetHandle ─▶ Command ─▶ Sets ─▶ Driver, for a cluster
//!                            ◀─ reply ─┤  └─▶ Memory, for a unit test
//!                                      └─▶ waiters, clean-ups, owners, events
//! ```

mod builder;
mod cleanups;
mod command;
mod driver;
mod events;
mod gate;
mod handle;
mod health;
mod memory;
mod owners;
mod sets;
mod waiters;

pub use builder::PublishingBuilder;
pub use driver::Driver;
pub use events::{Event, EventKind, Figures};
pub use handle::{Publishing, SetHandle};
pub use health::Health;
pub use memory::Memory;
