//! The annotations by which a Service asks for zone hints with a bound.

use super::annotations;
use super::{Misspelling, Pod, Selector, SelectorError};
use crate::model::{MaxOverload, MaxOverloadError, Name, syntax};

/// What a Service's annotations say about zones.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ZoneSettings {
    /// From [`Self::MAX_OVERLOAD_ANNOTATION`].
    pub max_overload: Option<MaxOverload>,
    /// From the other two.
    pub clients: Option<Clients>,
}

/// The Pods that call a Service.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Clients {
    /// Their namespace.
    pub namespace: Name,
    /// What their labels match.
    pub selector: Selector,
}

/// A fault in the annotations of [`ZoneSettings`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum ZoneSettingsError {
    /// The bound is faulty.
    #[error("the annotation {key} is faulty: {0}", key = ZoneSettings::MAX_OVERLOAD_ANNOTATION)]
    MaxOverload(MaxOverloadError),
    /// The clients' selector does not parse.
    #[error("the annotation {key} is faulty: {0}", key = ZoneSettings::CLIENT_SELECTOR_ANNOTATION)]
    ClientSelector(SelectorError),
    /// The clients' namespace is no namespace's name, or comes without a selector.
    #[error(
        "the annotation {} must name one namespace, and needs {} beside it",
        ZoneSettings::CLIENT_NAMESPACE_ANNOTATION,
        ZoneSettings::CLIENT_SELECTOR_ANNOTATION
    )]
    ClientNamespace,
    /// The operator does not allow clients in this namespace.
    #[error("its clients are in the namespace {0}, which the controller's --client-namespaces does not list")]
    ForbiddenNamespace(Name),
    /// The key of one of the annotations is misspelt.
    #[error(transparent)]
    Misspelt(Misspelling),
}

impl ZoneSettingsError {
    pub(super) fn is_about_clients(&self) -> bool {
        match self {
            Self::MaxOverload(_) => false,
            Self::Misspelt(it) => it.meant != ZoneSettings::MAX_OVERLOAD_ANNOTATION,
            Self::ClientSelector(_) | Self::ClientNamespace | Self::ForbiddenNamespace(_) => true,
        }
    }
}

impl ZoneSettings {
    /// The annotation that holds the bound, such as `20%`.
    pub const MAX_OVERLOAD_ANNOTATION: &str = annotations::MAX_ZONE_OVERLOAD;
    /// The annotation that selects the Pods which call the Service.
    pub const CLIENT_SELECTOR_ANNOTATION: &str = annotations::CLIENT_SELECTOR;
    /// The annotation that names their namespace, if that is not the Service's.
    pub const CLIENT_NAMESPACE_ANNOTATION: &str = annotations::CLIENT_NAMESPACE;

    /// `None` if a Service in `namespace` has none of the annotations, which `annotation` looks up by key.
    pub(super) fn read<'a>(
        namespace: &Name,
        annotation: impl Fn(&str) -> Option<&'a str>,
    ) -> Result<Option<Self>, ZoneSettingsError> {
        let bound = annotation(Self::MAX_OVERLOAD_ANNOTATION).map(str::parse).transpose();
        let max_overload = bound.map_err(ZoneSettingsError::MaxOverload)?;
        let selector = annotation(Self::CLIENT_SELECTOR_ANNOTATION).map(str::parse).transpose();
        let selector = selector.map_err(ZoneSettingsError::ClientSelector)?;
        let clients = match (selector, annotation(Self::CLIENT_NAMESPACE_ANNOTATION).map(str::trim)) {
            (None, None) if max_overload.is_none() => return Ok(None),
            (None, None) => None,
            (Some(selector), None) => Some(Clients { namespace: namespace.clone(), selector }),
            (Some(selector), Some(other)) if syntax::is_dns_label(other) => {
                Some(Clients { namespace: other.into(), selector })
            }
            (_, Some(_)) => return Err(ZoneSettingsError::ClientNamespace),
        };
        Ok(Some(Self { max_overload, clients }))
    }
}

impl Clients {
    /// Whether a Pod that the selector matches counts towards its zone's demand.
    pub fn counts(pod: &Pod) -> bool {
        pod.ready && !pod.deleting && !pod.finished
    }
}
