//! Tells admission's refusals from other errors, and finds the endpoints that one is about.

mod culprits;
mod messages;

pub use culprits::{DryRun, find_culprits};
#[cfg(feature = "runtime")]
pub use messages::is_quota_exceeded;
#[cfg(feature = "bin")]
pub use messages::is_webhook_failure;
pub use messages::{is_denial, is_refusal, is_unauthorized};
