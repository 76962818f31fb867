//! The three ways in: plain HTTP, HTTPS behind the API server's authentication, and a Unix socket for probes.

use std::future::ready;
use std::net::SocketAddr;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use futures::stream::poll_fn;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::net::{TcpListener, UnixListener};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use super::delegation::{Delegation, Guard};
use super::server::{Access, Query, Routes, serve};
use crate::api::Api;

const BIND_INTERVAL: Duration = Duration::from_secs(1);
const CERTIFICATE_LIFE: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub struct Listeners {
    /// The addresses to try in turn, if any.
    pub plain: Vec<SocketAddr>,
    /// Whether callers without a token see the metrics that name Services.
    pub shows_names_to_all: bool,
    pub secure: Option<Secure>,
    pub probe_socket: Option<PathBuf>,
}

#[derive(Clone, Debug)]
pub struct Secure {
    pub addresses: Vec<SocketAddr>,
    /// The certificate and its key. Without them it signs one of its own.
    pub files: Option<(PathBuf, PathBuf)>,
    pub delegation: Delegation,
}

impl Listeners {
    /// None of the tasks ends by itself.
    pub async fn spawn<C: From<Query> + Send + 'static>(
        &self,
        routes: Routes<C>,
        api: &Api,
        tasks: &mut JoinSet<()>,
    ) -> anyhow::Result<()> {
        let routes = Arc::new(routes);
        let shows_names_to_all = self.shows_names_to_all;
        if !self.plain.is_empty() {
            let listener = TcpListener::bind(&self.plain[..]).await.with_context(|| {
                format!(
                    "cannot listen on {:?} (set --metrics-bind-address to a free port, or to 0)",
                    self.plain
                )
            })?;
            tracing::info!(address = %listener.local_addr()?, "serving metrics and health");
            let incoming = poll_fn(move |cx| {
                listener
                    .poll_accept(cx)
                    .map_ok(|(stream, peer)| (ready(Ok(stream)), Some(peer.ip())))
                    .map(Some)
            });
            tasks.spawn(serve(incoming, routes.clone(), Access { guard: None, shows_names_to_all }));
        }
        if let Some(path) = &self.probe_socket {
            let listener =
                bind_socket(path).with_context(|| format!("cannot listen on the --probe-socket {path:?}"))?;
            let incoming = poll_fn(move |cx| {
                listener.poll_accept(cx).map_ok(|(stream, _)| (ready(Ok(stream)), None)).map(Some)
            });
            // Whoever reaches the socket is inside the Pod.
            tasks.spawn(serve(incoming, routes.clone(), Access { guard: None, shows_names_to_all: true }));
        }
        if let Some(secure) = self.secure.clone() {
            let tls = secure.acceptor()?;
            let guard = Guard::new(&secure.delegation, api).await?;
            tasks.spawn(secure.serve(tls, routes, Access { guard: Some(guard), shows_names_to_all }));
        }
        Ok(())
    }
}

/// A restarted container finds its last run's socket. Any other kind of file stays.
fn bind_socket(path: &Path) -> std::io::Result<UnixListener> {
    if path.symlink_metadata().is_ok_and(|file| file.file_type().is_socket()) {
        std::fs::remove_file(path)?;
    }
    UnixListener::bind(path)
}

impl Secure {
    fn acceptor(&self) -> anyhow::Result<TlsAcceptor> {
        let (chain, key) = match &self.files {
            Some((chain, key)) => (
                CertificateDer::pem_file_iter(chain)
                    .and_then(Iterator::collect)
                    .with_context(|| format!("cannot read the --tls-cert-file {chain:?}"))?,
                PrivateKeyDer::from_pem_file(key)
                    .with_context(|| format!("cannot read the --tls-private-key-file {key:?}"))?,
            ),
            None => {
                let made = rcgen::generate_simple_self_signed(["localhost".into()])?;
                (vec![made.cert.der().clone()], PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into()))
            }
        };
        #[expect(
            deprecated,
            reason = "ring has no post-quantum algorithms, but is what the client side uses too"
        )]
        let builder = ServerConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let config =
            builder.with_safe_default_protocol_versions()?.with_no_client_auth().with_single_cert(chain, key);
        Ok(Arc::new(
            config.context("--tls-cert-file and --tls-private-key-file are no certificate with its key")?,
        )
        .into())
    }

    /// In a rollout on the host's network, the old Pod has the port until the new one is ready.
    async fn bind(&self) -> TcpListener {
        let mut has_warned = false;
        loop {
            match TcpListener::bind(&self.addresses[..]).await {
                Ok(listener) => return listener,
                Err(error) if !has_warned => {
                    tracing::warn!(error = error.to_string(), "cannot listen on --secure-port yet; retrying")
                }
                Err(_) => {}
            }
            has_warned = true;
            tokio::time::sleep(BIND_INTERVAL).await;
        }
    }

    async fn serve<C: From<Query> + Send + 'static>(
        self,
        mut tls: TlsAcceptor,
        routes: Arc<Routes<C>>,
        access: Access,
    ) {
        let listener = self.bind().await;
        let mut loaded = Instant::now();
        tracing::info!(address = listener.local_addr().ok().map(|it| it.to_string()), "serving HTTPS");
        let incoming = poll_fn(move |cx| {
            let accepted = listener.poll_accept(cx).map_ok(|(stream, peer)| {
                if self.files.is_some() && loaded.elapsed() >= CERTIFICATE_LIFE {
                    loaded = Instant::now();
                    match self.acceptor() {
                        Ok(renewed) => tls = renewed,
                        Err(error) => {
                            tracing::warn!(error = format!("{error:#}"), "keeping the old certificate")
                        }
                    }
                }
                (tls.accept(stream), Some(peer.ip()))
            });
            accepted.map(Some)
        });
        serve(incoming, routes, access).await;
    }
}
