//! What an EndpointSlice is made of, in compact and cheaply cloned types.

mod address;
mod demand;
mod effect;
mod endpoint;
mod hints;
mod interner;
mod labels;
mod max_overload;
mod name;
mod ports;
mod priority;
mod rejection;
mod slice;
pub(crate) mod syntax;
mod uid;
mod write;

pub(crate) use address::parse_ip;
pub use address::{Address, AddressType};
pub use demand::Demand;
pub use effect::Effect;
pub(crate) use effect::{keeps_traffic, loses_readiness, loses_traffic};
pub use endpoint::{Conditions, Endpoint, Target};
pub(crate) use endpoint::{Identity, differing};
pub use hints::{Hints, NoHints, ZoneQuota, Zones};
pub(crate) use interner::Interner;
pub use labels::Labels;
pub use max_overload::{MaxOverload, MaxOverloadError};
pub use name::Name;
pub(crate) use ports::PortNames;
pub use ports::{Port, Ports, Protocol};
pub use priority::Priority;
pub use rejection::{Rejected, RejectionReason};
pub use slice::{OwnerReference, Slice};
pub use uid::Uid;
pub use write::{Change, Reason, Verb, Write};
