use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::TryStreamExt;
use futures::future::BoxFuture;
use http::Response;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use k8s_openapi::serde::de::DeserializeOwned;
use kube::client::Body;
use tokio::io::AsyncRead;
use tokio_util::codec::{Decoder, FramedRead};
use tokio_util::io::StreamReader;

use super::call::Call;
use super::error::Error;
use crate::wire;

/// A little over the 30 s that an admission webhook may take.
pub(super) const ANSWER_TIMEOUT: Duration = Duration::from_secs(35);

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
}

impl Api {
    pub fn new(transport: Arc<dyn Transport>) -> Self {
        Self { transport }
    }

    pub fn server(&self) -> Option<&str> {
        self.transport.server()
    }

    /// The kind of trouble, and its cure.
    pub fn advice(&self, error: &Error) -> &'static str {
        self.transport.advice(error)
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
pub(super) fn frames<D: Decoder>(
    body: Body,
    codec: D,
) -> FramedRead<impl AsyncRead + Send + Unpin + use<D>, D> {
    FramedRead::new(StreamReader::new(body.into_data_stream().map_err(std::io::Error::other)), codec)
}

/// Gives up on `call` after `limit`.
pub async fn within<T>(limit: Duration, call: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    tokio::time::timeout(limit, call)
        .await
        .map_err(|_| Error::Transport(format!("no answer within {limit:.1?}")))?
}
