//! Keeps many sets of slices right over time, whatever their endpoints come from.
//!
//! ```text
//! sets and endpoints ──────────────────────▶ each set's packing ─▶ schedule ─▶ Request
//! slice events ─▶ cache ─▶ observed slices ──┘      ▲                             │
//!                   ▲                            recovery ◀──────────────────  Outcome
//!                   └─────────────────────────────────────────────────────────────┘
//! ```

mod api;
mod cache;
mod clock;
mod config;
mod engine;
mod id;
mod notice;
mod progress;
mod quotas;
mod request;
mod schedule;
mod set;
mod sets;
mod size;
mod step;
mod timers;

pub use api::{Cleanup, Declared, OtherPorts, Publisher, PutError, SliceEvent};
pub use config::Config;
pub(crate) use engine::{Engine, When};
pub use id::{SetId, SetRef};
pub use notice::{Finding, Notice};
pub use progress::{Checkpoint, Progress, Status};
pub use request::{Action, Outcome, Request};
#[doc(hidden)]
pub use request::{FreeWorkers, Lane};
pub(crate) use set::Mode;
