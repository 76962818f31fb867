//! What the reconciler reports, as data.

use std::fmt;

use crate::cluster::{Misspelling, SelectorError, Service, Unpublished, ZoneSettingsError};
use crate::model::{Name, Rejected, Uid};
use crate::publisher::{self, SetRef};
use crate::steering::Halt;
use crate::traffic::{Diversion, Shortfall};

/// Names a Service. It displays as `namespace/name`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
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
pub struct Notice {
    /// The Service.
    pub service: ServiceRef,
    /// What happened.
    pub finding: Finding,
}

/// What a [`Notice`] says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Finding {
    /// The Pod of this name has an address but cannot be published.
    PodLeftOut(Name, Unpublished),
    /// `spec.trafficDistribution` has this unknown value, which gives no hints.
    UnknownTrafficDistribution(Name),
    /// The selector in its annotation has this fault, so it is [frozen](super::Standing::Frozen).
    InvalidSelector(SelectorError),
    /// It has lost its selector annotation and has no `spec.selector`, so it is [frozen](super::Standing::Frozen).
    AnnotationLost,
    /// It has an annotation that is nearly one of ours.
    MisspeltAnnotation(Misspelling),
    /// It has `spec.selector`, so the selector in its annotation is ignored.
    AnnotationOverruled,
    /// Its annotations about zones have this fault, so it gets no bounded hints.
    InvalidZoneSettings(ZoneSettingsError),
    /// It does not follow this diversion, or does so no more, because too few endpoints would remain.
    DrainRefused(Diversion, Shortfall),
    /// It follows one that it had refused.
    DrainResumed(Diversion),
    /// It should be [steered](crate::steering), and is not for now.
    NotSteered(Halt),
    /// It is steered, and has [too many slices](crate::steering::MOST_SLICES_UNDER_A_BOUND) for its bound.
    TooLargeForABound,
    /// Something about its slices. An endpoint that is left out comes as [`Finding::PodLeftOut`].
    Slices(publisher::Finding),
}

impl fmt::Display for ServiceRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

impl From<&SetRef> for ServiceRef {
    fn from(set: &SetRef) -> Self {
        Self { namespace: set.namespace.clone(), name: set.service.clone(), uid: set.owner.clone() }
    }
}

impl From<&Service> for ServiceRef {
    fn from(service: &Service) -> Self {
        Self { namespace: service.namespace.clone(), name: service.name.clone(), uid: service.uid.clone() }
    }
}

impl From<publisher::Notice> for Notice {
    fn from(notice: publisher::Notice) -> Self {
        let finding = match notice.finding {
            publisher::Finding::LeftOut(Rejected { endpoint, reason }) => {
                let pod = endpoint.target().map(|target| target.name.clone());
                Finding::PodLeftOut(pod.unwrap_or_default(), reason.into())
            }
            other => Finding::Slices(other),
        };
        Self { service: (&notice.set).into(), finding }
    }
}
