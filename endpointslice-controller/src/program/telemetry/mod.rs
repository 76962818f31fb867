//! What the controller tells its operators: logs, events, metrics and health.

mod by_service;
mod connections;
mod delegation;
mod events;
mod listeners;
mod logging;
mod metrics;
mod probe;
mod reporter;
mod server;
mod summary;

pub use delegation::Delegation;
pub use events::{Events, Reason};
pub use listeners::{Listeners, Secure};
pub use logging::{LogFormat, start as start_logging};
pub use metrics::Metrics;
pub use probe::{Probe, probe};
pub use reporter::Reporter;
pub use server::{Query, Routes};
