use std::fmt;

use super::Node;
use crate::model::{Endpoint, Name};

/// A zone or a Node, as a drain names it. It displays as `zone NAME` or `Node NAME`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Place {
    /// Every Node with this zone label.
    Zone(Name),
    /// The Node of this name.
    Node(Name),
}

impl Place {
    /// An endpoint's Node and its zone.
    pub(crate) fn of(endpoint: &Endpoint) -> [Option<Self>; 2] {
        [endpoint.node().cloned().map(Self::Node), endpoint.zone().cloned().map(Self::Zone)]
    }

    /// The name of the zone or the Node.
    pub fn name(&self) -> &Name {
        let (Self::Zone(name) | Self::Node(name)) = self;
        name
    }

    /// Whether the endpoint is on this Node, or in this zone.
    pub fn has(&self, endpoint: &Endpoint) -> bool {
        match self {
            Self::Zone(zone) => endpoint.zone() == Some(zone),
            Self::Node(name) => endpoint.node() == Some(name),
        }
    }

    /// Whether the Node is this place, or lies in it.
    pub fn holds(&self, node: &Node) -> bool {
        match self {
            Self::Zone(zone) => node.zone.as_ref() == Some(zone),
            Self::Node(name) => node.name == *name,
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Zone(name) => write!(f, "zone {name}"),
            Self::Node(name) => write!(f, "Node {name}"),
        }
    }
}
