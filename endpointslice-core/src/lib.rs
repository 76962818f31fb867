#![doc = include_str!("../README.md")]

pub mod cluster;
mod collections;
#[cfg(feature = "k8s-openapi")]
mod k8s;
mod model;
mod packing;
mod pods;
pub mod publisher;
pub mod reconciler;
mod set;
pub mod steering;
pub mod traffic;
pub mod zones;

#[cfg(feature = "k8s-openapi")]
pub use k8s::ConversionError;
pub use model::{
    Address, AddressType, Change, Conditions, Effect, Endpoint, Hints, Labels, Name, NoHints, OwnerReference,
    Port, Ports, Priority, Protocol, Reason, Rejected, RejectionReason, Slice, Target, Uid, Verb, Write,
    ZoneQuota, Zones,
};
pub use set::{Plan, Refusals, SettingsError, SliceSet, SliceSetBuilder};
