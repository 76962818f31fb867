use crate::model::{Name, Slice};

/// A setting that cannot work.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SettingsError {
    /// The namespace is no DNS label.
    #[error("the namespace {0:?} is not a lower-case DNS label")]
    Namespace(Name),
    /// The Service's name is no DNS label.
    #[error("the Service name {0:?} is not a lower-case DNS label")]
    ServiceName(Name),
    /// The managed-by value is empty, or no label value.
    #[error(
        "the managed-by value {0:?} must be 1 to 63 letters, digits, '-', '_' or '.', such as \"mesh.example.com\""
    )]
    ManagedBy(Name),
    /// A label or annotation key is malformed.
    #[error("the key {0:?} is not a name with an optional domain prefix")]
    Key(Name),
    /// A label value is malformed.
    #[error("the label value {0:?} must be up to 63 letters, digits, '-', '_' or '.'")]
    LabelValue(Name),
    /// A key that tells the set's slices apart is given twice, or again as an extra label or annotation.
    #[error("the key {0:?} already identifies the set")]
    ReservedKey(Name),
    /// The annotations are too large.
    #[error("the annotations take more than {} bytes", Slice::MAX_ANNOTATION_BYTES)]
    AnnotationsTooLarge,
    /// The maximum slice size is out of range.
    #[error("the maximum number of endpoints per slice must be 1 to {max}, not {0}", max = Slice::MAX_ENDPOINTS)]
    MaxEndpoints(usize),
    /// The owner lacks this field.
    #[error("the owner has no {0}; use an object that was read from the API server")]
    IncompleteOwner(&'static str),
    /// The owner is in this other namespace.
    #[error("the owner is in another namespace, {0:?}, so the garbage collector would delete the slices")]
    OwnerNamespace(Name),
    /// The set does not fit the publisher to which it was given.
    #[error(
        "the set's managed-by value, Service label and identity label keys must be those of the publisher's Config"
    )]
    OtherPublisher,
    /// The set was not given one value for each of these identity labels.
    #[error("a set needs one value for each of the publisher's identity labels, which are {0:?}")]
    IdentityValues(Vec<Name>),
}

pub(super) fn require(holds: bool, error: impl FnOnce() -> SettingsError) -> Result<(), SettingsError> {
    if holds { Ok(()) } else { Err(error()) }
}

pub(crate) fn check_max(max: usize) -> Result<(), SettingsError> {
    require((1..=Slice::MAX_ENDPOINTS).contains(&max), || SettingsError::MaxEndpoints(max))
}
