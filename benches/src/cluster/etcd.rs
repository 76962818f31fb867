//! Writes straight to the race's own etcd, to set scenes. Nothing that is timed goes this way.
//!
//! A running Pod costs the API server two validated writes, which is minutes for 100,000 Pods. Put in its
//! storage, a Pod costs it one decode, and is served and watched like any other.

use anyhow::{Result, ensure};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use http_body_util::{BodyExt, Full};
use hyper_util::client::legacy::{Client, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;
use prost::Message;

/// Enough for etcd to commit writes in groups.
const IN_FLIGHT: usize = 64;

/// The shape of both `PutRequest` (key, value) and `DeleteRangeRequest` (key, end of range or nothing).
#[derive(Message)]
struct Pair {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(bytes = "vec", tag = "2")]
    second: Vec<u8>,
}

pub struct Etcd {
    client: Client<HttpConnector, Full<Bytes>>,
    url: String,
}

impl Etcd {
    pub fn new(url: &str) -> Self {
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        let client = Client::builder(TokioExecutor::new()).http2_only(true).build(connector);
        Self { client, url: format!("{url}/etcdserverpb.KV") }
    }

    /// One write for each key. A transaction would give all its objects one resourceVersion, and a watch
    /// that resumed from there would miss some.
    pub async fn put(&self, entries: impl IntoIterator<Item = (String, Vec<u8>)>) -> Result<()> {
        self.call_each("Put", entries).await
    }

    /// One write for each key, as [`Self::put`].
    pub async fn delete(&self, keys: impl IntoIterator<Item = String>) -> Result<()> {
        self.call_each("DeleteRange", keys.into_iter().map(|key| (key, Vec::new()))).await
    }

    /// One write for all keys, so only for when no contender is watching.
    pub async fn delete_prefix(&self, prefix: String) -> Result<()> {
        let end = [prefix.as_bytes(), &[u8::MAX]].concat();
        self.call("DeleteRange", Pair { key: prefix, second: end }).await
    }

    async fn call_each(
        &self,
        method: &str,
        pairs: impl IntoIterator<Item = (String, Vec<u8>)>,
    ) -> Result<()> {
        let calls = stream::iter(pairs).map(|(key, second)| self.call(method, Pair { key, second }));
        calls.buffer_unordered(IN_FLIGHT).try_collect().await
    }

    async fn call(&self, method: &str, pair: Pair) -> Result<()> {
        let message = pair.encode_to_vec();
        let uncompressed = [0];
        let body = [&uncompressed[..], &u32::try_from(message.len())?.to_be_bytes(), &message].concat();
        let request = http::Request::post(format!("{}/{method}", self.url))
            .header("content-type", "application/grpc")
            .header("te", "trailers")
            .body(body.into())?;
        let (head, body) = self.client.request(request).await?.into_parts();
        let body = body.collect().await?;
        let outcome = body.trailers().unwrap_or(&head.headers);
        ensure!(
            outcome.get("grpc-status").is_some_and(|code| code == "0"),
            "etcd refused a write: {outcome:?}"
        );
        Ok(())
    }
}
