//! The labels by which a slice is found to be in a set.

use super::error::{SettingsError, require};
use crate::model::{Labels, Name, Slice, syntax};

/// Lists a slice's identity label keys, so that a set with fewer of them does not take it for its own.
pub(super) const IDENTITY_ANNOTATION: &str = "endpointslice-core/identity-labels";

/// A managed-by value and label keys, which any number of sets may share.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Scheme {
    managed_by: Name,
    service_label: Name,
    /// Sorted.
    identity_keys: Vec<Name>,
    /// The value of [`IDENTITY_ANNOTATION`].
    pub(super) annotation: Option<Name>,
    /// It takes a slice whatever identity labels that lists, as kube-controller-manager would.
    takes_all: bool,
}

impl Scheme {
    pub(crate) fn new(
        managed_by: &Name,
        service_label: &Name,
        identity_keys: &[Name],
    ) -> Result<Self, SettingsError> {
        require(!managed_by.is_empty() && syntax::is_label_value(managed_by), || {
            SettingsError::ManagedBy(managed_by.clone())
        })?;
        let mut identity_keys = identity_keys.to_vec();
        identity_keys.sort();
        let keys = [&identity_keys[..], &[service_label.clone(), Slice::MANAGED_BY_LABEL.into()]].concat();
        for (at, key) in keys.iter().enumerate() {
            require(syntax::is_qualified_name(key), || SettingsError::Key(key.clone()))?;
            require(!keys[..at].contains(key), || SettingsError::ReservedKey(key.clone()))?;
        }
        let annotation = Name::non_empty(&identity_keys.join(","));
        Ok(Self {
            managed_by: managed_by.clone(),
            service_label: service_label.clone(),
            identity_keys,
            annotation,
            takes_all: false,
        })
    }

    pub(crate) fn taking_all(self) -> Self {
        Self { takes_all: true, ..self }
    }

    /// The Service and the identity labels of the set that `slice` is in, if it is in one.
    pub(crate) fn set_of(&self, slice: &Slice) -> Option<(Name, Labels)> {
        let listed = if self.takes_all { None } else { slice.annotations.get(IDENTITY_ANNOTATION) };
        if slice.labels.get(Slice::MANAGED_BY_LABEL) != Some(&self.managed_by)
            || listed.is_some_and(|listed| Some(listed) != self.annotation.as_ref())
        {
            return None;
        }
        Some((slice.labels.get(&self.service_label)?.clone(), self.identity(&slice.labels)?))
    }

    /// The values of its identity keys, if `labels` has them all.
    pub(super) fn identity(&self, labels: &Labels) -> Option<Labels> {
        self.identity_keys.iter().map(|key| Some((key, labels.get(key)?))).collect()
    }
}
