//! Kubernetes' protobuf encoding, for just the fields that we use.
//!
//! A body is `k8s\0` and an envelope that names the kind and holds the object. A watch is a series of frames: a
//! four-byte length, then an event whose object has the envelope again.

mod decode;
mod encode;
#[cfg(feature = "bin")]
mod encode_endpoints;
mod format;
mod messages;
mod page;
#[cfg(test)]
mod tests;
mod writer;

use bytes::Bytes;
use endpointslice_core::reconciler::{Kind, Object};
use prost::Message;
use tokio_util::codec::LengthDelimitedCodec;

pub use encode::{delete_options, slice as encode_slice};
#[cfg(feature = "bin")]
pub use encode_endpoints::endpoints as encode_endpoints;
pub use format::{Error, MAX_OBJECT_BYTES, MEDIA_TYPE};
use format::{MAGIC, kind_name};
use messages::{Envelope, Versioned, WatchEvent};
pub use page::{PageDecoder, PagePart};

/// An error that the API server reports.
#[derive(Clone, Debug, Default)]
pub struct Status {
    pub code: u16,
    pub message: String,
    pub causes: Vec<String>,
    /// It came as a Status object, and not as a proxy's text.
    pub is_from_server: bool,
}

/// One event of a watch. The object is `None` if it is a slice of an address type that we do not know.
#[derive(Debug)]
pub enum Event {
    Put(u64, Option<Object>),
    Delete(u64, Option<Object>),
    Bookmark(u64),
    Error(Status),
}

/// Cuts a watch's bytes into frames.
pub fn frame_codec() -> LengthDelimitedCodec {
    LengthDelimitedCodec::builder().max_frame_length(MAX_OBJECT_BYTES).new_codec()
}

fn unwrap_envelope(body: &Bytes, expected: &str) -> Result<Bytes, Error> {
    if !body.starts_with(MAGIC) {
        return Err(Error::NotProtobuf);
    }
    let envelope = Envelope::decode(body.slice(MAGIC.len()..))?;
    let kind = envelope.type_meta.unwrap_or_default().kind;
    if kind != expected {
        return Err(Error::WrongKind { expected: expected.into(), found: decode::text(&kind).into() });
    }
    envelope.raw.ok_or(Error::Lacks("object"))
}

/// Decodes the answer to a get, a create or an update.
pub fn object(kind: Kind, body: &Bytes) -> Result<Option<Object>, Error> {
    Ok(decode::object(kind, unwrap_envelope(body, kind_name(kind))?)?.1)
}

/// Decodes the body of an error.
pub fn status(body: &Bytes) -> Result<Status, Error> {
    let status = messages::Status::decode(unwrap_envelope(body, "Status")?)?;
    let causes = status.details.unwrap_or_default().causes;
    Ok(Status {
        is_from_server: true,
        code: status.code.try_into().unwrap_or_default(),
        message: decode::text(&status.message).into(),
        causes: causes.iter().map(|cause| decode::text(&cause.reason).into()).collect(),
    })
}

impl Event {
    pub fn decode(kind: Kind, frame: Bytes) -> Result<Self, Error> {
        let event = WatchEvent::decode(frame)?;
        let body = event.object.unwrap_or_default().raw;
        let raw = || unwrap_envelope(&body, kind_name(kind));
        match &event.change[..] {
            b"ADDED" | b"MODIFIED" => {
                decode::object(kind, raw()?).map(|(version, object)| Self::Put(version, object))
            }
            b"DELETED" => decode::object(kind, raw()?).map(|(version, object)| Self::Delete(version, object)),
            b"BOOKMARK" => {
                let meta = Versioned::decode(raw()?)?.metadata.unwrap_or_default();
                decode::version(&meta.resource_version).map(Self::Bookmark)
            }
            b"ERROR" => status(&body).map(Self::Error),
            _ => Err(Error::Lacks("event type")),
        }
    }
}
