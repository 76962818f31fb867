#![doc = include_str!("../README.md")]

mod arena;
pub mod cluster;
mod hints;
#[cfg(feature = "k8s-openapi")]
mod k8s;
mod model;
mod plan;
pub mod reconciler;
mod set;
mod slices;
mod sorted_set;
mod tally;
mod write;

pub use hints::{Hints, NoHints, ZoneQuota, Zones};
#[cfg(feature = "k8s-openapi")]
pub use k8s::ConversionError;
pub use model::{
    Address, AddressType, Conditions, Endpoint, Labels, Name, OwnerReference, Port, Ports, Protocol, Refusal,
    Slice, Target, Uid,
};
pub use plan::{Plan, Rejected};
pub use set::{SettingsError, SliceSet, SliceSetBuilder};
pub use write::{Change, Reason, Verb, Write};
