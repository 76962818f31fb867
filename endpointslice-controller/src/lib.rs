#![cfg_attr(feature = "runtime", doc = include_str!("../README.md"))]
#![cfg_attr(
    not(feature = "runtime"),
    doc = "Keeps EndpointSlices for kube users. See also the feature `runtime`."
)]
// The handle needs only part of what these rooms offer the program.
#![cfg_attr(not(feature = "bin"), allow(dead_code))]

mod admission;
#[cfg(feature = "runtime")]
mod api;
#[cfg(feature = "runtime")]
mod driver;
mod error;
#[cfg(feature = "bin")]
mod program;
#[cfg(feature = "runtime")]
mod publishing;
mod sync;
#[cfg(feature = "runtime")]
mod wire;

pub use endpointslice_core::publisher::{Cleanup, Config, SetRef, Status};
pub use endpointslice_core::{
    AddressType, Conditions, Endpoint, Hints, OwnerReference, Port, Ports, Protocol, Rejected,
    RejectionReason, SettingsError, Slice, SliceSet, SliceSetBuilder, Target, Verb,
};
pub use error::Error;
#[cfg(feature = "bin")]
#[doc(hidden)]
pub use program::run;
#[cfg(feature = "runtime")]
pub use publishing::{
    Driver, Event, EventKind, Figures, Health, Memory, Publishing, PublishingBuilder, SetHandle,
};
pub use sync::{OwnedBy, Report, remove_slices, sync_slices};
pub use {endpointslice_core, k8s_openapi, kube};

/// The codec, for this workspace's benchmarks. It may change in any release.
#[cfg(feature = "__benchmarks")]
#[doc(hidden)]
pub mod __benchmarks {
    pub use crate::wire::{encode_slice, object};
}
