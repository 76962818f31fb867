//! The program's own connection to the API server: its credentials, its TLS, and their renewal.

mod connection;
pub mod credentials;
mod http;
mod kubeconfig;
mod proxy;
mod secret;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use ::http::{Response, StatusCode};
use futures::future::BoxFuture;
use kube::client::Body;
use tokio::sync::Notify;

use crate::admission;
use crate::api::{self, Call, Error, Transport};
pub use connection::{Connection, Lookup};
use credentials::{Credentials, Trouble};
pub use http::Pings;

/// After this long of nothing but 401 we exit, so that a restart reads everything anew.
const UNAUTHORIZED_PATIENCE: Duration = Duration::from_secs(30);

/// Hears of every call, and of its status if it got an answer.
pub trait Observer: Send + Sync {
    fn count_request(&self, call: &Call, status: Option<StatusCode>);
}

/// One connection to the API server.
pub struct Session {
    credentials: Arc<Credentials>,
    pings: Pings,
    server: String,
    observer: Option<Arc<dyn Observer>>,
    state: Mutex<State>,
    rejected: Notify,
}

struct State {
    client: kube::Client,
    /// What the client was made from.
    config: Arc<kube::Config>,
    unauthorized_since: Option<Instant>,
}

impl Session {
    /// Reads the credentials. It does not connect yet.
    pub async fn new(
        connection: &Connection,
        pings: Pings,
        observer: Option<Arc<dyn Observer>>,
    ) -> anyhow::Result<Arc<Self>> {
        Self::with(Credentials::read(connection).await?, pings, observer).await
    }

    /// Another connection with the same credentials.
    pub async fn another(&self, pings: Pings) -> anyhow::Result<Arc<Self>> {
        Self::with(self.credentials.clone(), pings, self.observer.clone()).await
    }

    async fn with(
        credentials: Arc<Credentials>,
        pings: Pings,
        observer: Option<Arc<dyn Observer>>,
    ) -> anyhow::Result<Arc<Self>> {
        let config = credentials.current(None).await;
        let server = config.cluster_url.to_string();
        let state =
            Mutex::new(State { client: http::client(&config, pings)?, config, unauthorized_since: None });
        Ok(Arc::new(Self { credentials, pings, server, observer, state, rejected: Notify::new() }))
    }

    /// The context's namespace.
    pub fn default_namespace(&self) -> String {
        self.state().client.default_namespace().to_owned()
    }

    /// Ends, with the reason to exit, once the server has rejected our credentials for too long.
    pub async fn rejected_for_good(&self) -> anyhow::Error {
        self.rejected.notified().await;
        anyhow::anyhow!(
            "the API server has answered 401 Unauthorized for {UNAUTHORIZED_PATIENCE:?}: renew the token or the certificate"
        )
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes up the current credentials. Returns whether they are new.
    async fn refresh(&self, trouble: Option<Trouble>) -> bool {
        let config = self.credentials.current(trouble).await;
        let mut state = self.state();
        if Arc::ptr_eq(&config, &state.config) {
            return false;
        }
        match http::client(&config, self.pings) {
            Ok(client) => state.client = client,
            Err(error) => tracing::warn!(error = format!("{error:#}"), "cannot use the new credentials"),
        }
        state.config = config;
        true
    }

    /// Also returns whether our credentials were rejected.
    async fn send_once(&self, call: &Call) -> Result<(Response<Body>, bool), Error> {
        let client = self.state().client.clone();
        let result = match self.credentials.request_timeout() {
            Some(limit) => api::within(limit, call.send_with(&client)).await,
            None => call.send_with(&client).await,
        };
        let status = result.as_ref().ok().map(Response::status);
        if let Some(observer) = &self.observer {
            observer.count_request(call, status);
        }
        let earlier = self.state().unauthorized_since;
        if status != Some(StatusCode::UNAUTHORIZED) {
            self.state().unauthorized_since = None;
            return Ok((result?, false));
        }
        let (head, body) = result?.into_parts();
        let body = api::read(body).await?;
        let is_rejected = !admission::is_denial(&String::from_utf8_lossy(&body));
        let since = is_rejected.then(|| earlier.unwrap_or_else(Instant::now));
        self.state().unauthorized_since = since;
        if since.is_some_and(|since| since.elapsed() >= UNAUTHORIZED_PATIENCE) {
            self.rejected.notify_one();
        }
        Ok((Response::from_parts(head, body.into()), is_rejected))
    }
}

impl Transport for Session {
    /// Nothing is retried but a first 401.
    fn send<'a>(&'a self, call: &'a Call) -> BoxFuture<'a, Result<Response<Body>, Error>> {
        Box::pin(async {
            self.refresh(None).await;
            let mut result = self.send_once(call).await;
            match result {
                Ok((_, true)) if self.refresh(Some(Trouble::Unauthorized)).await => {
                    result = self.send_once(call).await
                }
                Ok(_) => {}
                Err(_) => _ = self.refresh(Some(Trouble::Unreachable)).await,
            }
            Ok(result?.0)
        })
    }

    fn server(&self) -> Option<&str> {
        Some(&self.server)
    }

    fn advice(&self, error: &Error) -> &'static str {
        match error {
            Error::Transport(_) => {
                "cannot reach the API server: check that it runs, and its address and certificate in the kubeconfig, --master and --tls-server-name"
            }
            _ if error.is_permission_denied() => {
                "permission denied: grant this user the rules in config/chart/templates/rbac.yaml"
            }
            _ => error.advice(),
        }
    }
}
