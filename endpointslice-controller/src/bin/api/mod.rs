//! Talking to the API server.

pub mod credentials;
mod error;
mod list;
mod paths;
mod transport;
mod watch;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::{Method, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Limited};
use kube::client::Body;
use tokio::sync::Notify;

use crate::cli::Connection;
use crate::observe::Metrics;
use crate::wire;
pub use error::{Complaints, Error};
pub use list::Lister;
pub use paths::{Collection, resource};
pub use transport::Pings;
pub use watch::Watch;

/// A little over the 30 s that an admission webhook may take.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(35);
/// After this long of nothing but 401 we exit, so that a restart reads everything anew.
const UNAUTHORIZED_PATIENCE: Duration = Duration::from_secs(30);
const RELOAD_INTERVAL: Duration = Duration::from_secs(1);

/// One connection to the API server. Clones share it.
#[derive(Clone)]
pub struct Api(Arc<Shared>);

struct Shared {
    connection: Connection,
    pings: Pings,
    server: String,
    metrics: Option<Arc<Metrics>>,
    session: Mutex<Session>,
    rejected: Notify,
    memo: wire::Memo,
}

struct Session {
    client: kube::Client,
    reloaded: Option<Instant>,
    unauthorized_since: Option<Instant>,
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
    fn name_and_method(self) -> (&'static str, Method) {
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
    verb: Verb,
    resource: &'static str,
    path: String,
    media_type: &'static str,
    body: Bytes,
}

impl Call {
    pub fn protobuf(verb: Verb, resource: &'static str, path: String) -> Self {
        Self { verb, resource, path, media_type: wire::MEDIA_TYPE, body: Bytes::new() }
    }

    pub fn json(verb: Verb, resource: &'static str, path: String) -> Self {
        Self { media_type: "application/json", ..Self::protobuf(verb, resource, path) }
    }

    pub fn with_body(self, body: impl Into<Bytes>) -> Self {
        Self { body: body.into(), ..self }
    }

    fn request(&self) -> Result<Request<Body>, Error> {
        let content_type =
            if self.verb == Verb::Patch { "application/merge-patch+json" } else { self.media_type };
        Request::builder()
            .method(self.verb.name_and_method().1)
            .uri(&self.path)
            .header(header::USER_AGENT, concat!("endpointslice-controller/", env!("CARGO_PKG_VERSION")))
            .header(header::ACCEPT, self.media_type)
            .header(header::CONTENT_TYPE, content_type)
            .body(self.body.clone().into())
            .map_err(|error| Error::transport(&error))
    }
}

impl Api {
    /// Reads the credentials. It does not connect yet.
    pub async fn new(
        connection: &Connection,
        pings: Pings,
        metrics: Option<Arc<Metrics>>,
    ) -> anyhow::Result<Self> {
        let config = credentials::load(connection).await?;
        let session =
            Session { client: transport::client(&config, pings)?, reloaded: None, unauthorized_since: None };
        Ok(Self(Arc::new(Shared {
            connection: connection.clone(),
            pings,
            server: config.cluster_url.to_string(),
            metrics,
            session: Mutex::new(session),
            rejected: Notify::new(),
            memo: wire::Memo::default(),
        })))
    }

    pub fn server(&self) -> &str {
        &self.0.server
    }

    /// The slices that were lately written over this connection.
    pub fn memo(&self) -> &wire::Memo {
        &self.0.memo
    }

    /// The context's namespace.
    pub fn default_namespace(&self) -> String {
        self.session().client.default_namespace().to_owned()
    }

    /// Ends, with the reason to exit, once the server has rejected our credentials for too long.
    pub async fn rejected_for_good(&self) -> anyhow::Error {
        self.0.rejected.notified().await;
        anyhow::anyhow!(
            "the API server has answered 401 Unauthorized for {UNAUTHORIZED_PATIENCE:?}: renew the token or the certificate"
        )
    }

    fn session(&self) -> MutexGuard<'_, Session> {
        self.0.session.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes a call whose answer is one object.
    pub async fn fetch(&self, call: &Call) -> Result<Bytes, Error> {
        within(ANSWER_TIMEOUT, async { read(self.open(call).await?, wire::MAX_OBJECT_BYTES).await }).await
    }

    /// Makes a call, and returns the unread body of a successful answer. Nothing is retried but a first 401.
    pub async fn open(&self, call: &Call) -> Result<Body, Error> {
        let mut response = self.send(call).await?;
        if response.status() == StatusCode::UNAUTHORIZED && self.reload_credentials().await {
            response = self.send(call).await?;
        }
        let (head, body) = response.into_parts();
        if head.status.is_success() {
            return Ok(body);
        }
        Err(Error::from_answer(&head, &read(body, wire::MAX_OBJECT_BYTES).await?))
    }

    async fn send(&self, call: &Call) -> Result<Response<Body>, Error> {
        let client = self.session().client.clone();
        let result = client.send(call.request()?).await;
        let status = result.as_ref().ok().map(Response::status);
        if let Some(metrics) = &self.0.metrics {
            metrics.count_request(call.verb.name_and_method().0, call.resource, status);
        }
        let since = &mut self.session().unauthorized_since;
        *since = (status == Some(StatusCode::UNAUTHORIZED)).then(|| since.unwrap_or_else(Instant::now));
        if since.is_some_and(|since| since.elapsed() >= UNAUTHORIZED_PATIENCE) {
            self.0.rejected.notify_one();
        }
        result.map_err(|error| Error::transport(&error))
    }

    /// Returns whether it is worth trying again.
    async fn reload_credentials(&self) -> bool {
        if self.session().reloaded.is_some_and(|at| at.elapsed() < RELOAD_INTERVAL) {
            return false;
        }
        self.session().reloaded = Some(Instant::now());
        match credentials::load(&self.0.connection)
            .await
            .and_then(|config| transport::client(&config, self.0.pings))
        {
            Ok(client) => self.session().client = client,
            Err(error) => tracing::warn!(error = format!("{error:#}"), "cannot read the credentials again"),
        }
        true
    }
}

/// Each chunk is freed once it is copied, so a page of a list is never in memory twice.
async fn read(body: Body, limit: usize) -> Result<Bytes, Error> {
    let (mut body, mut bytes) = (Limited::new(body, limit), Vec::new());
    while let Some(frame) = body.frame().await {
        bytes.extend_from_slice(
            &frame.map_err(|error| Error::transport(&*error))?.into_data().unwrap_or_default(),
        );
    }
    Ok(bytes.into())
}

/// Gives up on `call` after `limit`.
pub async fn within<T>(limit: Duration, call: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    tokio::time::timeout(limit, call)
        .await
        .map_err(|_| Error::Transport(format!("no answer within {limit:.1?}")))?
}
