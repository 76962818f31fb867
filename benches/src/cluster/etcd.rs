//! Writes straight to the race's own etcd, to set scenes. Nothing that is timed goes this way.
//!
//! A running Pod costs the API server two validated writes, which is minutes for 100,000 Pods. Put in its
//! storage, a Pod costs it one decode, and is served and watched like any other.

use anyhow::{Result, ensure};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper_util::client::legacy::{Client, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;
use prost::Message;

/// Under etcd's default limit of 128 operations in a transaction.
pub const BATCH: usize = 100;

/// The shape of both `PutRequest` (key, value) and `DeleteRangeRequest` (key, end of range).
#[derive(Message)]
struct Pair {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(bytes = "vec", tag = "2")]
    second: Vec<u8>,
}

#[derive(Message)]
pub struct Operation {
    #[prost(message, optional, tag = "2")]
    put: Option<Pair>,
    #[prost(message, optional, tag = "3")]
    delete_range: Option<Pair>,
}

impl Operation {
    pub fn put(key: String, value: Vec<u8>) -> Self {
        Self { put: Some(Pair { key, second: value }), delete_range: None }
    }

    pub fn delete_prefix(prefix: String) -> Self {
        let second = [prefix.as_bytes(), &[u8::MAX]].concat();
        Self { put: None, delete_range: Some(Pair { key: prefix, second }) }
    }
}

#[derive(Message)]
struct Transaction {
    #[prost(message, repeated, tag = "2")]
    success: Vec<Operation>,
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
        Self { client, url: format!("{url}/etcdserverpb.KV/Txn") }
    }

    /// Applies at most [`BATCH`] operations, in one gRPC call.
    pub async fn apply(&self, operations: impl IntoIterator<Item = Operation>) -> Result<()> {
        let message = Transaction { success: operations.into_iter().collect() }.encode_to_vec();
        let uncompressed = [0];
        let body = [&uncompressed[..], &u32::try_from(message.len())?.to_be_bytes(), &message].concat();
        let request = http::Request::post(&self.url)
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
