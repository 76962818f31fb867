//! A set of slices as users describe it, and the stateless plan for it.

mod error;
mod plan;
mod refusals;
mod scheme;
mod settings;

pub use error::SettingsError;
pub(crate) use error::check_max;
pub use plan::Plan;
pub use refusals::Refusals;
pub(crate) use scheme::Scheme;
pub use settings::{SliceSet, SliceSetBuilder};
