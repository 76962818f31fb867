//! How do another controller's slices come to say what `traffic` has decided?
//!
//! kube-controller-manager goes on writing them. We patch only conditions and hints, and leave an [annotation](ANNOTATION)
//! by which an admission policy carries that over into each of its writes.

mod marks;
mod plan;
mod queue;

pub(crate) use marks::Mark;
pub use marks::{ANNOTATION, is_marked};
pub use plan::MOST_SLICES_UNDER_A_BOUND;
pub(crate) use plan::{Goal, Rank, patches, unmarking};
pub use queue::{Halt, PatchOutcome};
pub(crate) use queue::{Key, Queue};
