//! What `explain` needs to know beyond what decides the slices.

mod pod;
mod policy;
mod service;
mod warning;
mod workload;

use std::collections::BTreeMap;

use endpointslice_core::Name;

use crate::program::tools::selector_readers::Reader;
pub use pod::PodDetails;
pub use policy::Policy;
pub use service::ServiceDetails;
pub use warning::{Warning, Warnings};
pub use workload::Workload;

/// The maps are by namespace and name.
#[derive(Default)]
pub struct Details {
    pub pods: BTreeMap<(Name, Name), PodDetails>,
    pub services: BTreeMap<(Name, Name), ServiceDetails>,
    pub warnings: Warnings,
    pub workloads: Vec<Workload>,
    pub policies: Vec<Policy>,
    /// Only from a live cluster.
    pub selector_readers: BTreeMap<(Name, Name), Vec<Reader>>,
}
