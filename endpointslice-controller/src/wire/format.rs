//! The constants of the encoding, and what can be wrong with it.

use endpointslice_core::reconciler::Kind;

/// The media type of this encoding.
pub const MEDIA_TYPE: &str = "application/vnd.kubernetes.protobuf";
/// The largest object or watch frame. The API server takes requests of up to 3 MiB, and etcd at most 10 MiB.
pub const MAX_OBJECT_BYTES: usize = 16 << 20;

pub(super) const MAGIC: &[u8] = b"k8s\0";

/// Bytes that are not what the API server would send.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it is not in Kubernetes' protobuf encoding")]
    NotProtobuf,
    #[error("{0}")]
    Protobuf(#[from] prost::DecodeError),
    #[error("it holds {found:?} in place of {expected}")]
    WrongKind { expected: String, found: String },
    #[error("it has no valid {0}")]
    Lacks(&'static str),
    #[error("it holds an object over the limit of {} MiB", MAX_OBJECT_BYTES >> 20)]
    TooLarge,
    #[error(transparent)]
    Read(#[from] std::io::Error),
}

/// The name that an envelope gives.
pub fn kind_name(kind: Kind) -> &'static str {
    match kind {
        Kind::Node => "Node",
        Kind::Service => "Service",
        Kind::Pod => "Pod",
        Kind::Slice => "EndpointSlice",
    }
}
