use endpointslice_core::{ConversionError, Name, Verb};

/// Why slices could not be brought up to date. The writes made so far were safe, so just try again later.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The slices could not be listed.
    #[error("cannot list the EndpointSlices")]
    List(#[source] Box<kube::Error>),
    /// A write failed.
    #[error("cannot {verb} EndpointSlice {slice}")]
    #[non_exhaustive]
    Write {
        /// The kind of write.
        verb: Verb,
        /// The slice's name.
        slice: Name,
        /// The API server's answer, or the lack of one.
        source: Box<kube::Error>,
    },
    /// A stored slice could not be read.
    #[error("cannot read a stored EndpointSlice")]
    Unreadable(#[from] ConversionError),
}
