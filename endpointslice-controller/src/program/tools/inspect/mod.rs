//! The read-only subcommands. They fill the controller's own reconciler and ask what it would do.

mod arguments;
mod explain;
mod plan;
pub mod proxy;
pub mod senders;
mod settle;
pub mod subjects;
mod zones;

pub use arguments::{Explain, Plan, Zones};
pub use explain::run as explain;
pub use plan::run as plan;
pub use zones::run as zones;
