//! What an EndpointSlice is made of, in compact and cheaply cloned types.

mod address;
mod endpoint;
mod labels;
mod name;
mod ports;
mod refusal;
mod slice;
pub(crate) mod syntax;
mod uid;

pub(crate) use address::parse_ip;
pub use address::{Address, AddressType};
pub use endpoint::{Conditions, Endpoint, Target};
pub(crate) use endpoint::{Identity, differing};
pub use labels::Labels;
pub use name::Name;
pub use ports::{Port, Ports, Protocol};
pub use refusal::Refusal;
pub use slice::{OwnerReference, Slice};
pub use uid::Uid;
