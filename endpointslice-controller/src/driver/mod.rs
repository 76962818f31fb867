//! Runs a state machine of the core against the API server.
//!
//! ```text
//! watchers ─▶ Input ─▶ ┌──────────────┐ ─▶ a free worker, a token ─▶ Request ─▶ worker
//! commands ──────────▶ │ control loop │                                            │
//! leadership ────────▶ └──────────────┘ ◀───────────────── Done ◀──────────────────┘
//! ```

mod audit;
mod catch_up;
mod control_loop;
mod fitness;
mod inventory;
mod lanes;
mod leadership;
mod machine;
mod rate_limit;
mod watcher;
mod worker;

pub use audit::AUDIT_PERIOD;
pub use control_loop::{ControlLoop, Settings};
pub use fitness::Fitness;
pub use leadership::{Leadership, Predecessor};
pub use machine::Machine;
pub use rate_limit::{RateLimit, Unit};
pub use watcher::Input;
pub use worker::{Done, OwnerCheck};
#[cfg(feature = "bin")]
pub use {leadership::Versions, rate_limit::Tokens};
