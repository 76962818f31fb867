//! Runs a state machine of the core against the API server.
//!
//! ```text
//! watchers ─▶ Input ─▶ ┌──────────────┐ ─▶ a free worker, a token ─▶ Request ─▶ worker
//! commands ──────────▶ │ control loop │                                            │
//! leadership ────────▶ └──────────────┘ ◀───────────────── Done ◀──────────────────┘
//! ```

mod audit;
mod builder;
mod catch_up;
mod control_loop;
mod fitness;
mod handle;
mod inventory;
mod lanes;
mod leadership;
mod machine;
mod rate_limit;
mod sets;
mod watcher;
mod worker;

pub use builder::{Driver, PublishingBuilder};
pub use handle::{Publishing, SetHandle};
#[cfg(feature = "bin")]
pub use {
    control_loop::{ControlLoop, Settings},
    fitness::Fitness,
    leadership::{Leadership, Predecessor, Versions},
    machine::Machine,
    rate_limit::{RateLimit, Tokens, Unit},
    watcher::Input,
    worker::Done,
};
