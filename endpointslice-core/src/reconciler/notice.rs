//! What the reconciler reports, as data.

use std::fmt;
use std::time::Duration;

use crate::cluster::{SelectorError, Service, Unpublished};
use crate::model::{AddressType, Name, NoHints, Rejected, Uid};
use crate::pods::Warning;
use crate::publisher::{self, SetRef};

/// Names a Service. It displays as `namespace/name`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct ServiceRef {
    /// Its namespace.
    pub namespace: Name,
    /// Its name.
    pub name: Name,
    /// Its UID, unless it is gone.
    pub uid: Option<Uid>,
}

/// Something about a Service that is worth an event, a log line or a metric.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Notice {
    /// The Service.
    pub service: ServiceRef,
    /// What happened.
    pub finding: Finding,
}

/// What a [`Notice`] says.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Finding {
    /// The Pod of this name has an address but cannot be published.
    PodLeftOut(Name, Unpublished),
    /// Topology-mode `Auto` now gives this family hints.
    HintsEnabled(AddressType),
    /// Topology-mode `Auto` now gives this family no hints.
    HintsDisabled(AddressType, NoHints),
    /// The Service has no selector, so its slices stay as they are.
    SelectorRemoved,
    /// `spec.trafficDistribution` has this unknown value, which gives no hints.
    UnknownTrafficDistribution(Name),
    /// The server stored the slice of this name otherwise than it was sent. It is said once for each Service.
    WriteAltered(Name),
    /// Someone else created or changed the slice of this name.
    ForeignEdit(Name),
    /// A write was accepted this long after the oldest change that it carries was seen.
    Published(Duration),
    /// The writes for one closed batching window are done.
    #[non_exhaustive]
    Synced {
        /// The number of writes.
        writes: usize,
        /// The endpoints that entered a slice.
        added: usize,
        /// The endpoints that left a slice.
        removed: usize,
        /// Whether the Service asks for topology-mode `Auto`.
        auto_topology: bool,
        /// Its `spec.trafficDistribution`, if that decides its hints.
        traffic_distribution: Option<Name>,
    },
    /// The slice of this name was stored with other addresses, conditions or ports than were sent. It is said each time.
    TrafficAltered(Name),
    /// The selector in its annotation has this fault, so its slices stay as they are.
    InvalidSelector(SelectorError),
    /// It has `spec.selector`, so the selector in its annotation is ignored.
    AnnotationOverruled,
    /// Its annotation selects its Pods, and it is new or has changed. See
    /// [`Reconciler::poll_take_over`](super::Reconciler::poll_take_over).
    SelectsByAnnotation,
    /// Its annotation selects its Pods, and their endpoints have changed since this was last said.
    EndpointsChanged {
        /// Whether one that was ready no longer is.
        withdraws: bool,
    },
}

impl fmt::Display for ServiceRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

impl ServiceRef {
    pub(super) fn of(set: SetRef) -> Self {
        Self { namespace: set.namespace, name: set.service, uid: set.owner }
    }
}

impl Notice {
    pub(super) fn of_pods(service: &Service, warning: Warning) -> Self {
        let (namespace, name, uid) = (service.namespace.clone(), service.name.clone(), service.uid.clone());
        let finding = match warning {
            Warning::PodLeftOut(pod, why) => Finding::PodLeftOut(pod, why),
            Warning::InvalidSelector(error) => Finding::InvalidSelector(error),
            Warning::AnnotationOverruled => Finding::AnnotationOverruled,
            Warning::SelectsByAnnotation => Finding::SelectsByAnnotation,
            Warning::EndpointsChanged { withdraws } => Finding::EndpointsChanged { withdraws },
            Warning::UnknownTrafficDistribution(value) => Finding::UnknownTrafficDistribution(value),
        };
        Self { service: ServiceRef { namespace, name, uid }, finding }
    }

    pub(super) fn of_publisher(notice: publisher::Notice, service: Option<&Service>) -> Self {
        let finding = match notice.finding {
            publisher::Finding::HintsEnabled(family) => Finding::HintsEnabled(family),
            publisher::Finding::HintsDisabled(family, why) => Finding::HintsDisabled(family, why),
            publisher::Finding::WriteAltered(slice) => Finding::WriteAltered(slice),
            publisher::Finding::LeftOut(Rejected { endpoint, reason }) => {
                let pod = endpoint.target().map(|target| target.name.clone());
                Finding::PodLeftOut(pod.unwrap_or_default(), reason.into())
            }
            publisher::Finding::TrafficAltered(slice) => Finding::TrafficAltered(slice),
            publisher::Finding::ForeignEdit(slice) => Finding::ForeignEdit(slice),
            publisher::Finding::Published(latency) => Finding::Published(latency),
            publisher::Finding::Frozen => Finding::SelectorRemoved,
            publisher::Finding::Synced { writes, added, removed } => Finding::Synced {
                writes,
                added,
                removed,
                auto_topology: service.is_some_and(|service| service.auto_topology),
                traffic_distribution: service.and_then(Service::effective_distribution).cloned(),
            },
        };
        Self { service: ServiceRef::of(notice.set), finding }
    }
}
