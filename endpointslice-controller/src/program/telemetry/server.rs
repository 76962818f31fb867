//! Serves `/metrics`, `/healthz` and `/readyz`.

use std::convert::Infallible;
use std::io;
use std::net::IpAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::{Stream, StreamExt};
use http::{HeaderValue, Method, Request, Response, StatusCode, header};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{mpsc, oneshot};

use super::Metrics;
use super::connections::{Asked, Connections};
use super::delegation::Guard;

/// The driver is stuck if it does not answer within this.
const LOOP_PATIENCE: Duration = Duration::from_secs(5);
/// Several times the longest tokens in use.
const MAX_HEADER_BYTES: usize = 64 << 10;
const REQUEST_PATIENCE: Duration = Duration::from_secs(5);
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub type Readiness = Result<(), &'static str>;

/// A question to the driver. That it answers at all shows that it is alive.
pub struct Query {
    /// Asks it to bring the gauges up to date first.
    pub wants_figures: bool,
    /// Gets why it is not ready, if so.
    pub readiness: oneshot::Sender<Readiness>,
}

/// What the routes answer from. `C` is the driver's kind of command.
pub struct Routes<C> {
    pub metrics: Arc<Metrics>,
    pub driver: mpsc::Sender<C>,
}

/// Who may call a listener, and who sees the metrics that name Services.
pub(super) struct Access {
    pub guard: Option<Guard>,
    /// Otherwise only those do whom the guard has authenticated.
    pub shows_names_to_all: bool,
}

/// Serves the connections of a listener, each of which comes as its handshake and its peer's address.
pub(super) async fn serve<C, H, S>(
    incoming: impl Stream<Item = io::Result<(H, Option<IpAddr>)>>,
    routes: Arc<Routes<C>>,
    access: Access,
) where
    C: From<Query> + Send + 'static,
    H: Future<Output = io::Result<S>> + Send + 'static,
    S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
{
    let access = Arc::new(access);
    let mut connections = Connections::default();
    let mut incoming = pin!(incoming);
    loop {
        let Some(Ok((handshake, peer))) = incoming.next().await else {
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        let routes = routes.clone();
        let access = access.clone();
        let serve_one = |asked: Asked| async move {
            // A client that goes away is its own business.
            let Ok(Ok(stream)) = tokio::time::timeout(REQUEST_PATIENCE, handshake).await else { return };
            let service = hyper::service::service_fn(|request| {
                asked.set();
                respond(request, &routes, &access)
            });
            let mut http = http1::Builder::new();
            http.timer(TokioTimer::new()).header_read_timeout(REQUEST_PATIENCE).keep_alive(false);
            http.max_buf_size(MAX_HEADER_BYTES).serve_connection(TokioIo::new(stream), service).await.ok();
        };
        connections.add(peer, serve_one).await;
    }
}

async fn respond(
    request: Request<Incoming>,
    Routes { metrics, driver }: &Routes<impl From<Query>>,
    Access { guard, shows_names_to_all }: &Access,
) -> Result<Response<String>, Infallible> {
    let path = request.uri().path();
    let with_names = *shows_names_to_all || guard.as_ref().is_some_and(|guard| !guard.is_open(path));
    let (status, body) = if !matches!(path, "/metrics" | "/healthz" | "/readyz") {
        (StatusCode::NOT_FOUND, "try /metrics, /healthz or /readyz\n".into())
    } else if !matches!(*request.method(), Method::GET | Method::HEAD) {
        (StatusCode::METHOD_NOT_ALLOWED, "use GET\n".into())
    } else if let Some(guard) = guard
        && let Err((status, cause)) = guard.admit(path, request.headers()).await
    {
        (status, format!("{cause}\n"))
    } else {
        match (path, ask(driver, path == "/metrics").await) {
            // The counters are still worth having when the loop is stuck.
            ("/metrics", _) => metrics.render(with_names).map_or_else(
                |error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()),
                |text| (StatusCode::OK, text),
            ),
            (_, None) => (StatusCode::SERVICE_UNAVAILABLE, "the control loop does not answer\n".into()),
            ("/readyz", Some(Err(cause))) => (StatusCode::SERVICE_UNAVAILABLE, format!("{cause}\n")),
            _ => (StatusCode::OK, "ok\n".into()),
        }
    };
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(header::CONTENT_TYPE, HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8"));
    Ok(response)
}

/// `None` if the driver is stuck.
async fn ask(driver: &mpsc::Sender<impl From<Query>>, wants_figures: bool) -> Option<Readiness> {
    let (readiness, answer) = oneshot::channel();
    let exchange = async {
        driver.send(Query { wants_figures, readiness }.into()).await.ok()?;
        answer.await.ok()
    };
    tokio::time::timeout(LOOP_PATIENCE, exchange).await.ok()?
}

#[cfg(test)]
mod tests {
    #[tokio::test(start_paused = true)]
    async fn a_loop_that_does_not_answer_counts_as_stuck() {
        let (driver, mut queries) = tokio::sync::mpsc::channel(8);
        let answer_once =
            async { queries.recv().await.map(|query: super::Query| query.readiness.send(Ok(()))) };
        assert_eq!(tokio::join!(super::ask(&driver, false), answer_once).0, Some(Ok(())));
        assert_eq!(super::ask(&driver, false).await, None);
    }
}
