//! Talking to the API server.

mod call;
mod client;
mod error;
#[cfg(feature = "bin")]
mod json;
mod list;
mod owner;
mod paths;
mod retry_log;
mod watch;

#[cfg(feature = "bin")]
pub use call::PROGRAM_NAME;
pub use call::{Call, Verb};
pub use client::Api;
#[cfg(feature = "bin")]
pub use client::{Transport, read, within};
pub use error::Error;
#[cfg(feature = "bin")]
pub use json::{JsonCollection, WithMetadata};
pub use list::{Lister, current_version};
pub use owner::{OwnerLookup, OwnerState};
pub use paths::Collection;
#[cfg(feature = "bin")]
pub use paths::is_object_name;
pub use retry_log::RetryLog;
pub use watch::Watch;
