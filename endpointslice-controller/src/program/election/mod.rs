//! Leader election on a Lease, by client-go's protocol.
//!
//! No two machines' clocks are compared: a Lease expires one lease duration after *we* last saw it change. A leader
//! may write until the renew deadline, counted from when it sent its last accepted renewal.
//!
//! A leader that cannot serve steps down only for a standby that can, since half a service is better than none.

mod client;
mod elector;
mod predecessor;
mod settings;
mod thread;

pub use elector::Elector;
pub use settings::Election;
pub use thread::ElectionThread;
