//! Talking to the API server.

mod error;
#[cfg(feature = "bin")]
mod json;
mod list;
mod paths;
mod watch;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::TryStreamExt;
use futures::future::BoxFuture;
use http::{Method, Request, Response, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use k8s_openapi::serde::de::DeserializeOwned;
use kube::client::Body;
use tokio::io::AsyncRead;
use tokio_util::codec::{Decoder, FramedRead};
use tokio_util::io::StreamReader;

use crate::wire::{self, DecodeCache};
pub use error::{Error, RetryLog};
#[cfg(feature = "bin")]
pub use json::{JsonCollection, WithMetadata};
pub use list::Lister;
pub use paths::Collection;
#[cfg(feature = "bin")]
pub use paths::is_object_name;
pub use watch::Watch;

const JSON: &str = "application/json";
/// The server takes the name of our field manager from this.
pub const PROGRAM_NAME: &str = "endpointslice-controller";
/// A little over the 30 s that an admission webhook may take.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(35);

/// What carries the calls.
pub trait Transport: Send + Sync {
    fn send<'a>(&'a self, call: &'a Call) -> BoxFuture<'a, Result<Response<Body>, Error>>;

    fn server(&self) -> Option<&str> {
        None
    }

    /// The kind of trouble, and its cure.
    fn advice(&self, error: &Error) -> &'static str {
        error.advice()
    }
}

impl Transport for kube::Client {
    fn send<'a>(&'a self, call: &'a Call) -> BoxFuture<'a, Result<Response<Body>, Error>> {
        Box::pin(call.send_with(self))
    }
}

/// The API server, over one transport. Clones share it.
#[derive(Clone)]
pub struct Api {
    transport: Arc<dyn Transport>,
    decode_cache: DecodeCache,
}

/// What a call does, as RBAC and our metrics name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Get,
    List,
    Watch,
    Create,
    Update,
    Patch,
    Delete,
}

impl Verb {
    pub fn name_and_method(self) -> (&'static str, Method) {
        match self {
            Self::Get => ("get", Method::GET),
            Self::List => ("list", Method::GET),
            Self::Watch => ("watch", Method::GET),
            Self::Create => ("create", Method::POST),
            Self::Update => ("update", Method::PUT),
            Self::Patch => ("patch", Method::PATCH),
            Self::Delete => ("delete", Method::DELETE),
        }
    }
}

/// One HTTP request.
pub struct Call {
    pub verb: Verb,
    pub resource: &'static str,
    path: String,
    media_type: &'static str,
    accept: &'static str,
    body: Bytes,
}

impl Call {
    pub fn protobuf(verb: Verb, resource: &'static str, path: String) -> Self {
        Self {
            verb,
            resource,
            path,
            media_type: wire::MEDIA_TYPE,
            accept: wire::MEDIA_TYPE,
            body: Bytes::new(),
        }
    }

    pub fn json(verb: Verb, resource: &'static str, path: String) -> Self {
        Self { media_type: JSON, accept: JSON, ..Self::protobuf(verb, resource, path) }
    }

    pub fn with_body(self, body: impl Into<Bytes>) -> Self {
        Self { body: body.into(), ..self }
    }

    /// Sends a body in protobuf, whatever the encoding of the answer.
    pub fn with_protobuf(self, body: Bytes) -> Self {
        Self { body, media_type: wire::MEDIA_TYPE, ..self }
    }

    /// Has the server answer with an object's metadata alone, in JSON.
    pub fn metadata_only(self) -> Self {
        Self { accept: "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1", ..self }
    }

    /// Has the server check the call and store nothing. It must have no query yet.
    pub fn dry_run(self) -> Self {
        Self { path: self.path + "?dryRun=All", ..self }
    }

    pub async fn send_with(&self, client: &kube::Client) -> Result<Response<Body>, Error> {
        client.send(self.request()?).await.map_err(|error| Error::transport(&error))
    }

    fn request(&self) -> Result<Request<Body>, Error> {
        let content_type =
            if self.verb == Verb::Patch { "application/merge-patch+json" } else { self.media_type };
        Request::builder()
            .method(self.verb.name_and_method().1)
            .uri(&self.path)
            .header(header::USER_AGENT, format!("{PROGRAM_NAME}/{}", env!("CARGO_PKG_VERSION")))
            .header(header::ACCEPT, self.accept)
            .header(header::CONTENT_TYPE, content_type)
            .body(self.body.clone().into())
            .map_err(|error| Error::transport(&error))
    }
}

impl Api {
    pub fn new(transport: Arc<dyn Transport>) -> Self {
        Self { transport, decode_cache: DecodeCache::default() }
    }

    /// The kind of trouble, and its cure.
    pub fn advice(&self, error: &Error) -> &'static str {
        self.transport.advice(error)
    }

    /// The slices that were lately written over this transport.
    pub fn decode_cache(&self) -> &DecodeCache {
        &self.decode_cache
    }

    /// Makes a call whose answer is one object.
    pub async fn fetch(&self, call: &Call) -> Result<Bytes, Error> {
        within(ANSWER_TIMEOUT, async { read(self.open(call).await?).await }).await
    }

    /// As [`Self::fetch`], for an object in JSON that may not exist.
    pub async fn fetch_json<T: DeserializeOwned>(&self, call: &Call) -> Result<Option<T>, Error> {
        match self.fetch(call).await {
            Err(error) if error.code() == Some(404) => Ok(None),
            answer => Ok(Some(serde_json::from_slice(&answer?)?)),
        }
    }

    /// Makes a call, and returns the unread body of a successful answer.
    pub async fn open(&self, call: &Call) -> Result<Body, Error> {
        let (head, body) = self.transport.send(call).await?.into_parts();
        if head.status.is_success() {
            return Ok(body);
        }
        Err(Error::from_answer(&head, &read(body).await?))
    }
}

pub async fn read(body: Body) -> Result<Bytes, Error> {
    match Limited::new(body, wire::MAX_OBJECT_BYTES).collect().await {
        Ok(whole) => Ok(whole.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => Err(wire::Error::TooLarge.into()),
        Err(error) => Err(Error::transport(&*error)),
    }
}

/// Cuts a body into frames as it comes.
fn frames<D: Decoder>(body: Body, codec: D) -> FramedRead<impl AsyncRead + Send + Unpin + use<D>, D> {
    FramedRead::new(StreamReader::new(body.into_data_stream().map_err(std::io::Error::other)), codec)
}

/// Gives up on `call` after `limit`.
pub async fn within<T>(limit: Duration, call: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    tokio::time::timeout(limit, call)
        .await
        .map_err(|_| Error::Transport(format!("no answer within {limit:.1?}")))?
}
