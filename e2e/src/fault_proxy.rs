//! A loopback proxy in front of the API server, for the faults that the real one cannot be made to show.
//!
//! It speaks HTTP/1.1 and HTTP/2 over TLS as the API server does, and passes the caller's token on.

use std::convert::Infallible;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use bytes::Bytes;
use http::{Method, Request, Response, StatusCode, Uri, header};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Either, Full, StreamBody};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use serde_json::json;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use crate::pki::crypto;
use crate::{ADMIN_TOKEN, ControlPlane, eventually};

/// A request that reached the proxy.
#[derive(Clone, Debug)]
pub struct Call {
    /// When it arrived.
    pub at: Instant,
    /// Its method.
    pub method: Method,
    /// Its path and query.
    pub uri: Uri,
}

impl Call {
    /// Whether its path names `resource`, such as `pods`.
    pub fn concerns(&self, resource: &str) -> bool {
        self.uri.path().split('/').any(|segment| segment == resource)
    }

    /// Whether it creates, updates or deletes an EndpointSlice.
    pub fn writes_slice(&self) -> bool {
        self.method != Method::GET && self.concerns("endpointslices")
    }

    /// Whether it opens a watch.
    pub fn is_watch(&self) -> bool {
        self.uri.query().is_some_and(|query| query.contains("watch="))
    }
}

/// What to do with a request.
#[derive(Clone, Copy, Debug)]
pub enum Treatment {
    /// Pass it on, and its answer back.
    Forward,
    /// Answer 200 with this body.
    Reply(&'static str),
    /// Answer with this status and a text body, as a load balancer would.
    Refuse(StatusCode),
    /// Answer 429 with this many seconds as `Retry-After`.
    Throttle(u64),
    /// Let the server carry it out, then reset the stream.
    LoseAnswer,
    /// Keep it back until [`FaultProxy::heal`], then pass it on.
    Hold,
    /// Pass it on, and its answer back this much later.
    Delay(Duration),
    /// Answer 200 and then send nothing, as a watch that has fallen behind does.
    Stall,
}

/// What became of the connections that were open at the time.
#[derive(Clone, Copy)]
enum Breakage {
    Closed,
    Silent,
}

type Rule = Box<dyn FnMut(&Call) -> Treatment + Send>;

struct Shared {
    server: Uri,
    client: Client<HttpsConnector<HttpConnector>, Incoming>,
    rule: Mutex<Option<Rule>>,
    calls: Mutex<Vec<Call>>,
    breakage: watch::Sender<Breakage>,
    healed: watch::Sender<()>,
}

/// The running proxy. Dropping it closes its port and its connections.
pub struct FaultProxy {
    kubeconfig: PathBuf,
    shared: Arc<Shared>,
    _listener: JoinSet<()>,
}

impl FaultProxy {
    /// Starts a proxy that forwards everything.
    pub async fn start(plane: &ControlPlane) -> Result<Self> {
        let pki = plane.pki();
        let mut tls = pki.server_tls()?;
        tls.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];

        let shared = Arc::new(Shared {
            server: plane.url().parse()?,
            client: Client::builder(TokioExecutor::new()).http2_only(true).build(connector(&pki.ca_cert)?),
            rule: Mutex::default(),
            calls: Mutex::default(),
            breakage: watch::Sender::new(Breakage::Closed),
            healed: watch::Sender::new(()),
        });
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = socket.local_addr()?;
        let kubeconfig = plane.write_kubeconfig(
            &format!("proxy-{}", address.port()),
            &format!("https://{address}"),
            json!({"token": ADMIN_TOKEN}),
        )?;
        let mut listener = JoinSet::new();
        listener.spawn(Arc::clone(&shared).accept(socket, TlsAcceptor::from(Arc::new(tls))));
        Ok(Self { kubeconfig, shared, _listener: listener })
    }

    /// An administrator's kubeconfig that leads through the proxy.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// Lets `rule` decide about each request from now on, and starts a new record of [`Self::calls`].
    pub fn treat(&self, rule: impl FnMut(&Call) -> Treatment + Send + 'static) {
        self.shared.calls.lock().unwrap().clear();
        *self.shared.rule.lock().unwrap() = Some(Box::new(rule));
    }

    /// Forwards every request again, the held ones included.
    pub fn heal(&self) {
        *self.shared.rule.lock().unwrap() = None;
        self.shared.healed.send_replace(());
    }

    /// Closes the open connections. New ones are accepted.
    pub fn close_connections(&self) {
        self.shared.breakage.send_replace(Breakage::Closed);
    }

    /// Passes no more bytes on the open connections but keeps them open, like a firewall that forgot them.
    pub fn silence_connections(&self) {
        self.shared.breakage.send_replace(Breakage::Silent);
    }

    /// The recorded requests that meet a condition, oldest first.
    pub fn calls(&self, condition: impl Fn(&Call) -> bool) -> Vec<Call> {
        self.shared.calls.lock().unwrap().iter().filter(|call| condition(call)).cloned().collect()
    }

    /// Waits until `count` recorded requests meet a condition, and returns them.
    pub async fn wait_for_calls(&self, count: usize, condition: impl Fn(&Call) -> bool) -> Result<Vec<Call>> {
        eventually(&format!("{count} requests at the proxy"), || async {
            let calls = self.calls(&condition);
            ensure!(calls.len() >= count, "there are only {calls:?}");
            Ok(calls)
        })
        .await
    }
}

fn connector(ca: &Path) -> Result<HttpsConnector<HttpConnector>> {
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(ca)?)?;
    let tls = ClientConfig::builder_with_provider(crypto())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    Ok(HttpsConnectorBuilder::new().with_tls_config(tls).https_only().enable_http2().wrap_connector(tcp))
}

impl Shared {
    async fn accept(self: Arc<Self>, socket: TcpListener, acceptor: TlsAcceptor) {
        let mut connections = JoinSet::new();
        while let Ok((stream, _)) = socket.accept().await {
            connections.spawn(Arc::clone(&self).serve(stream, acceptor.clone()));
        }
    }

    async fn serve(self: Arc<Self>, stream: TcpStream, acceptor: TlsAcceptor) -> Result<()> {
        let mut breakage = self.breakage.subscribe();
        stream.set_nodelay(true)?;
        let stream = TokioIo::new(acceptor.accept(stream).await?);
        let service = service_fn(move |request| Arc::clone(&self).answer(request));
        let server = auto::Builder::new(TokioExecutor::new());
        let mut connection = std::pin::pin!(server.serve_connection(stream, service));
        tokio::select! {
            biased;
            changed = breakage.changed() => changed?,
            ended = &mut connection => return ended.map_err(anyhow::Error::from_boxed),
        }
        // A connection that is no longer polled moves no bytes, not even the answer to a ping.
        breakage.wait_for(|breakage| matches!(breakage, Breakage::Closed)).await?;
        Ok(())
    }

    async fn answer(
        self: Arc<Self>,
        request: Request<Incoming>,
    ) -> Result<Response<Either<Incoming, UnsyncBoxBody<Bytes, Infallible>>>> {
        let mut healed = self.healed.subscribe();
        let call = Call { at: Instant::now(), method: request.method().clone(), uri: request.uri().clone() };
        let treatment = self.rule.lock().unwrap().as_mut().map_or(Treatment::Forward, |rule| rule(&call));
        self.calls.lock().unwrap().push(call);

        let refusal = match treatment {
            Treatment::Forward => return Ok(self.forward(request).await?.map(Either::Left)),
            Treatment::Hold => {
                healed.changed().await?;
                return Ok(self.forward(request).await?.map(Either::Left));
            }
            Treatment::LoseAnswer => {
                self.forward(request).await?;
                bail!("the answer is lost on purpose");
            }
            Treatment::Reply(body) => {
                return Ok(Response::new(Either::Right(Full::from(body).boxed_unsync())));
            }
            Treatment::Delay(delay) => {
                let answer = self.forward(request).await?;
                tokio::time::sleep(delay).await;
                return Ok(answer.map(Either::Left));
            }
            Treatment::Stall => {
                return Ok(Response::new(Either::Right(
                    StreamBody::new(futures::stream::pending()).boxed_unsync(),
                )));
            }
            Treatment::Refuse(status) => Response::builder().status(status),
            Treatment::Throttle(seconds) => {
                Response::builder().status(StatusCode::TOO_MANY_REQUESTS).header(header::RETRY_AFTER, seconds)
            }
        };
        let body = Either::Right(Full::from("refused by the fault proxy").boxed_unsync());
        Ok(refusal.header(header::CONTENT_TYPE, "text/plain").body(body)?)
    }

    async fn forward(&self, mut request: Request<Incoming>) -> Result<Response<Incoming>> {
        let mut target = self.server.clone().into_parts();
        target.path_and_query = request.uri().path_and_query().cloned();
        *request.uri_mut() = Uri::from_parts(target)?;
        Ok(self.client.request(request).await?)
    }
}
