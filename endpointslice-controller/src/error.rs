use endpointslice_core::publisher::{OtherPorts, SetRef};
use endpointslice_core::{ConversionError, Name, Rejected, SettingsError, Verb};

/// Why slices could not be brought up to date. The writes made so far were safe.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The slices could not be listed.
    #[error("cannot list the EndpointSlices")]
    List(#[source] Box<kube::Error>),
    /// A write failed.
    #[error("cannot {verb} EndpointSlice {slice}{}", naming(left_out))]
    #[non_exhaustive]
    Write {
        /// The kind of write.
        verb: Verb,
        /// The slice's name.
        slice: Name,
        /// The API server's answer, or the lack of one.
        source: Box<kube::Error>,
        /// The endpoints for which it was refused, if dry runs could tell.
        left_out: Vec<Rejected>,
    },
    /// A stored slice could not be read.
    #[error("cannot read a stored EndpointSlice")]
    Unreadable(#[from] ConversionError),
    /// A setting of the publisher cannot work, or a set does not fit it.
    #[error(transparent)]
    Settings(#[from] SettingsError),
    /// The publisher was given no workers.
    #[error("the number of workers must be above zero")]
    NoWorkers,
    /// The publisher's rate limit or its burst is zero or less.
    #[error("the rate limit and its burst must be above zero")]
    InvalidRateLimit,
    /// The publisher keeps to this namespace, and the set is in another.
    #[error("the publisher keeps to the namespace {0:?}, and the set is in another")]
    OtherNamespace(Name),
    /// An endpoint cannot be published.
    #[error(transparent)]
    Rejected(#[from] Rejected),
    /// A `put` would have dropped ports of an endpoint with no target.
    #[error(transparent)]
    OtherPorts(#[from] OtherPorts),
    /// The set is no longer written, since the garbage collector would delete its slices.
    #[error(
        "the set's owner is gone, so its slices would be deleted again: declare the set with a live owner"
    )]
    OwnerGone,
    /// Only the leader may remove undeclared sets.
    #[error(
        "this process is a standby: once it is elected, declare its sets, and only then remove the others"
    )]
    Standby,
    /// The handle's set has been removed.
    #[error("the set has been removed")]
    SetRemoved,
    /// The publisher's driver has ended, or was dropped.
    #[error("the publisher's driver has stopped")]
    Stopped,
    /// The driver ended before the changes to these sets were stored.
    #[error("the driver stopped before it had stored the changes to {}", list(.0.iter()))]
    Unfinished(Vec<SetRef>),
    /// The leader flag has stayed true since before the API server was out of reach. Start the election and a driver anew.
    #[error(
        "the leader flag has not been set since the API server was out of reach, so another process may lead"
    )]
    StaleLeaderFlag,
    /// One of the driver's tasks panicked or was cancelled, for this cause.
    #[error("the publisher's driver has crashed: {0}")]
    Crashed(String),
}

fn naming(left_out: &[Rejected]) -> String {
    if left_out.is_empty() {
        return String::new();
    }
    format!(", so it leaves out {}", list(left_out.iter().map(|rejected| &rejected.endpoint)))
}

fn list(items: impl Iterator<Item = impl ToString>) -> String {
    items.map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
