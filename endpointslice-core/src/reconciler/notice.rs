//! What the reconciler reports, as data.

use std::fmt;

use crate::cluster::Service;
use crate::model::{Name, Rejected, Uid};
use crate::pods::Finding;
use crate::publisher::{self, SetRef};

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
