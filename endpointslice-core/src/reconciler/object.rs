//! What the reconciler is told about.

use crate::cluster::{Node, Pod, Service};
use crate::model::Slice;

/// The four watched kinds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// Nodes.
    Node,
    /// Services.
    Service,
    /// Pods.
    Pod,
    /// EndpointSlices.
    Slice,
}

impl Kind {
    /// Every kind to list and watch. Listed in this order, stored endpoints share their memory with desired ones.
    pub const ALL: &[Self] = &[Self::Node, Self::Service, Self::Pod, Self::Slice];

    /// Its name in URLs and in RBAC, such as `pods`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Node => "nodes",
            Self::Service => "services",
            Self::Pod => "pods",
            Self::Slice => "endpointslices",
        }
    }
}

/// An object of one of the four watched kinds.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Object {
    /// A Pod.
    Pod(Pod),
    /// A Service.
    Service(Service),
    /// A Node.
    Node(Node),
    /// An EndpointSlice.
    Slice(Slice),
}
