//! A protobuf client over HTTP/2, so that driving the race takes little from those who run it.

use std::time::Instant;

use anyhow::{Context, Result, bail};
use bytes::{Buf, Bytes, BytesMut};
use e2e::{ADMIN_TOKEN, ControlPlane};
use http::{HeaderValue, Method, Request};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::{Client, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;
use k8s_pb::apimachinery::pkg::apis::meta::v1::{ListMeta, ObjectMeta, Status, WatchEvent};
use k8s_pb::{Metadata, Resource};
use kube::client::ConfigExt;
use kube::config::Kubeconfig;
use prost::Message;

use crate::pod::NAMESPACE;
use crate::protobuf::{decode, encode};

const PROTOBUF: &str = "application/vnd.kubernetes.protobuf";

pub trait Object: Metadata<Ty = ObjectMeta> + Message + Default {
    fn name(&self) -> &str {
        self.metadata().map_or("", ObjectMeta::name)
    }

    fn namespace(&self) -> &str {
        self.metadata().map_or("", ObjectMeta::namespace)
    }
}

impl<K: Metadata<Ty = ObjectMeta> + Message + Default> Object for K {}

/// Any kind's list, with its items still encoded.
#[derive(Message)]
struct Page {
    #[prost(message, required, tag = "1")]
    metadata: ListMeta,
    #[prost(bytes = "bytes", repeated, tag = "2")]
    items: Vec<Bytes>,
}

/// Clones share one connection.
#[derive(Clone)]
pub struct Api {
    client: Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
    server: String,
    authorization: HeaderValue,
}

impl Api {
    pub async fn connect(plane: &ControlPlane) -> Result<Self> {
        let kubeconfig = Kubeconfig::read_from(plane.kubeconfig())?;
        let config = kube::Config::from_custom_kubeconfig(kubeconfig, &Default::default()).await?;
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        let tls = HttpsConnectorBuilder::new().with_tls_config(config.rustls_client_config()?);
        let connector = tls.https_only().enable_http2().wrap_connector(tcp);
        Ok(Self {
            client: Client::builder(TokioExecutor::new()).http2_only(true).build(connector),
            server: plane.url(),
            authorization: format!("Bearer {ADMIN_TOKEN}").try_into()?,
        })
    }

    pub async fn create<K: Object>(&self, object: &K) -> Result<K> {
        decode(&self.call(Method::POST, &collection::<K>(object.namespace()), encode(object)).await?)
    }

    /// `manager` is the name under which `managedFields` records the write.
    pub async fn update<K: Object>(&self, object: &K, manager: &str) -> Result<K> {
        let path =
            format!("{}/{}?fieldManager={manager}", collection::<K>(object.namespace()), object.name());
        decode(&self.call(Method::PUT, &path, encode(object)).await?)
    }

    pub async fn update_status<K: Object>(&self, object: &K) -> Result<()> {
        let path =
            format!("{}/{}/status?fieldManager=kubelet", collection::<K>(object.namespace()), object.name());
        self.call(Method::PUT, &path, encode(object)).await.map(drop)
    }

    pub async fn delete<K: Object>(&self, name: &str, grace_seconds: u32) -> Result<()> {
        let path = format!("{}/{name}?gracePeriodSeconds={grace_seconds}", collection::<K>(NAMESPACE));
        self.call(Method::DELETE, &path, Vec::new()).await.map(drop)
    }

    /// Reads from the server's watch cache, which may lag behind etcd.
    pub async fn cached<K: Object>(&self, namespace: &str, name: &str) -> Result<K> {
        decode(&self.get(&format!("{}/{name}?resourceVersion=0", collection::<K>(namespace))).await?)
    }

    /// All objects of a kind, and the version from which to watch them.
    pub async fn list<K: Object>(&self) -> Result<(Vec<K>, String)> {
        let page: Page = decode(&self.get(&ours::<K>()).await?)?;
        let items = page.items.into_iter().map(K::decode).collect::<Result<_, _>>()?;
        Ok((items, page.metadata.resource_version().into()))
    }

    /// The version from which a watch brings only what is yet to happen.
    pub async fn version<K: Object>(&self) -> Result<String> {
        let page: Page = decode(&self.get(&format!("{}?limit=1", collection::<K>(""))).await?)?;
        Ok(page.metadata.resource_version().into())
    }

    pub async fn watch<K: Object>(&self, version: &str) -> Result<Watch> {
        let path = format!("{}&watch=true&resourceVersion={version}", ours::<K>());
        let body = self.send(Method::GET, &path, Vec::new()).await?;
        Ok(Watch { body, buffer: BytesMut::new(), received: Instant::now() })
    }

    /// One collection costs the server as much as hundreds of writes, so each scenario starts just after one.
    pub async fn collect_garbage(&self) -> Result<()> {
        self.get("/debug/pprof/heap?gc=1").await.map(drop)
    }

    async fn get(&self, path: &str) -> Result<Bytes> {
        self.call(Method::GET, path, Vec::new()).await
    }

    async fn call(&self, method: Method, path: &str, body: Vec<u8>) -> Result<Bytes> {
        Ok(self.send(method, path, body).await?.collect().await?.to_bytes())
    }

    async fn send(&self, method: Method, path: &str, body: Vec<u8>) -> Result<Incoming> {
        let request = Request::builder()
            .method(&method)
            .uri(format!("{}{path}", self.server))
            .header("authorization", &self.authorization)
            .header("accept", PROTOBUF)
            .header("content-type", PROTOBUF)
            // The server names a field manager after this, and the race creates Pods in that one's place.
            .header("user-agent", "kube-controller-manager/race");
        let response = self.client.request(request.body(body.into())?).await;
        let (head, body) = response.with_context(|| format!("{method} {path}"))?.into_parts();
        if head.status.is_success() {
            return Ok(body);
        }
        let body = body.collect().await?.to_bytes();
        let status = decode::<Status>(&body).ok().and_then(|status| status.message);
        bail!(
            "{method} {path}: {}: {}",
            head.status,
            status.unwrap_or_else(|| String::from_utf8_lossy(&body).into())
        )
    }
}

/// An empty namespace stands for all.
fn collection<K: Resource>(namespace: &str) -> String {
    let root = if K::GROUP.is_empty() { "api" } else { "apis" };
    if namespace.is_empty() || K::KIND == "Node" {
        format!("/{root}/{}/{}", K::API_VERSION, K::URL_PATH_SEGMENT)
    } else {
        format!("/{root}/{}/namespaces/{namespace}/{}", K::API_VERSION, K::URL_PATH_SEGMENT)
    }
}

/// All but the API server's own objects.
fn ours<K: Resource>() -> String {
    format!("{}?fieldSelector=metadata.namespace!%3Ddefault", collection::<K>(""))
}

pub struct Watch {
    body: Incoming,
    buffer: BytesMut,
    received: Instant,
}

pub struct Event<K> {
    pub object: K,
    pub deleted: bool,
    /// Its size on the wire, below TLS and HTTP.
    pub bytes: usize,
    /// When its last byte was read, before any decoding.
    pub received: Instant,
}

impl Watch {
    /// The end of the watch is an error.
    pub async fn next<K: Object>(&mut self) -> Result<Event<K>> {
        self.fill(4).await?;
        let length = self.buffer.get_u32() as usize;
        self.fill(length).await?;
        let event = WatchEvent::decode(self.buffer.split_to(length))?;
        let raw = event.object.as_ref().context("a watch event has no object")?.raw();
        match event.r#type() {
            "ERROR" => bail!("the watch failed: {}", decode::<Status>(raw)?.message()),
            kind => Ok(Event {
                object: decode(raw)?,
                deleted: kind == "DELETED",
                bytes: 4 + length,
                received: self.received,
            }),
        }
    }

    async fn fill(&mut self, length: usize) -> Result<()> {
        while self.buffer.len() < length {
            let frame = self.body.frame().await.context("the watch ended")??;
            self.received = Instant::now();
            self.buffer.extend_from_slice(&frame.into_data().unwrap_or_default());
        }
        Ok(())
    }
}
