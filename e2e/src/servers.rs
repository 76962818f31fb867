//! The processes of a control plane. They may serve one test after another.

use std::path::PathBuf;

use anyhow::Result;
use http::Request;
use kube::{Client, Config};

use crate::{Assets, Pki, Port, Process, Sandbox, wipe};

/// The bearer token of a member of `system:masters`.
pub const ADMIN_TOKEN: &str = "admin-token";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Settings {
    pub(crate) api_server_args: Vec<String>,
    pub(crate) etcd_args: Vec<String>,
    pub(crate) token_lines: String,
}

pub(crate) struct Servers {
    pub(crate) api_server: Option<Process>,
    pub(crate) etcd: Option<Process>,
    pub(crate) api_port: Port,
    pub(crate) assets: Assets,
    pub(crate) pki: Pki,
    pub(crate) settings: Settings,
    token_file: PathBuf,
    etcd_port: Port,
    etcd_peer_port: Port,
    /// etcd's revision before any test. `None` once a server has been restarted.
    fresh_revision: Option<u64>,
    pub(crate) sandbox: Sandbox,
}

impl Servers {
    pub(crate) async fn start(settings: Settings) -> Result<Self> {
        let sandbox = Sandbox::new()?;
        let tokens = format!("{}{ADMIN_TOKEN},admin,admin,system:masters\n", settings.token_lines);
        let mut servers = Self {
            api_server: None,
            etcd: None,
            api_port: Port::reserve()?,
            assets: Assets::get()?,
            pki: Pki::generate(&sandbox)?,
            settings,
            token_file: sandbox.write("tokens.csv", tokens)?,
            etcd_port: Port::reserve()?,
            etcd_peer_port: Port::reserve()?,
            fresh_revision: None,
            sandbox,
        };
        servers.start_etcd().await?;
        servers.start_api_server().await?;
        servers.fresh_revision = Some(wipe::revision(&servers.etcd_client()?).await?);
        Ok(servers)
    }

    /// Returns whether they are as good as new.
    pub(crate) async fn wipe(&self) -> Result<bool> {
        let (Some(revision), Some(_), Some(_)) = (self.fresh_revision, &self.etcd, &self.api_server) else {
            return Ok(false);
        };
        if !wipe::back_to(&self.etcd_client()?, revision).await? {
            return Ok(false);
        }
        // A consistent list waits for the server's cache.
        let client = self.client()?;
        for kind in ["namespaces", "nodes", "pods", "services", "endpoints"] {
            get(&client, &format!("/api/v1/{kind}")).await?;
        }
        get(&client, "/apis/discovery.k8s.io/v1/endpointslices").await?;
        Ok(true)
    }

    /// Starts etcd on its ports, with whatever is in its data folder.
    pub(crate) async fn start_etcd(&mut self) -> Result<()> {
        self.etcd = None;
        self.fresh_revision = None;
        let url = self.etcd_url();
        let peer_url = self.etcd_peer_url();
        let mut command = self.sandbox.command(self.assets.program("etcd")?);
        command
            .arg(format!("--data-dir={}", self.etcd_data_dir().display()))
            .arg(format!("--listen-client-urls={url}"))
            .arg(format!("--advertise-client-urls={url}"))
            .arg(format!("--listen-peer-urls={peer_url}"))
            .arg(format!("--initial-advertise-peer-urls={peer_url}"))
            .arg(format!("--initial-cluster=default={peer_url}"))
            .args(&self.settings.etcd_args);
        let etcd = self.sandbox.spawn(&mut command)?;
        let client = self.etcd_client()?;
        etcd.wait_until("be healthy", || get(&client, "/health")).await?;
        self.etcd = Some(etcd);
        Ok(())
    }

    /// Starts the API server on its port, in place of a running one, and waits until it is ready.
    pub(crate) async fn start_api_server(&mut self) -> Result<()> {
        self.api_server = None;
        self.fresh_revision = None;
        let files = [
            ("tls-cert-file", &self.pki.server_cert),
            ("tls-private-key-file", &self.pki.server_key),
            ("client-ca-file", &self.pki.ca_cert),
            ("service-account-key-file", &self.pki.token_public_key),
            ("service-account-signing-key-file", &self.pki.token_signing_key),
            ("token-auth-file", &self.token_file),
        ];
        let mut command = self.sandbox.command(self.assets.program("kube-apiserver")?);
        command
            .args(files.map(|(flag, path)| format!("--{flag}={}", path.display())))
            .arg(format!("--etcd-servers={}", self.etcd_url()))
            .arg(format!("--secure-port={}", self.api_port))
            .args(["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1"])
            .args(["--endpoint-reconciler-type=none", "--authorization-mode=RBAC"])
            .args(["--service-account-issuer=local", "--disable-admission-plugins=ServiceAccount"])
            .arg("--service-cluster-ip-range=10.96.0.0/16,fd00:96::/112")
            .args(feature_gates())
            .args(&self.settings.api_server_args);
        let client = self.client()?;
        let server = self.sandbox.spawn(&mut command)?;
        server.wait_until("be ready", || get(&client, "/readyz")).await?;
        // It claims the first cluster IP. Until then the allocator may refuse other Services.
        let first_service = "/api/v1/namespaces/default/services/kubernetes";
        server.wait_until("create its own Service", || get(&client, first_service)).await?;
        self.api_server = Some(server);
        Ok(())
    }

    /// Writes a new authority's files over the old.
    pub(crate) fn replace_pki(&mut self) -> Result<()> {
        self.pki = Pki::generate(&self.sandbox)?;
        Ok(())
    }

    pub(crate) fn client(&self) -> Result<Client> {
        connect(&self.url(), &self.pki, Some(ADMIN_TOKEN))
    }

    fn etcd_client(&self) -> Result<Client> {
        connect(&self.etcd_url(), &self.pki, None)
    }

    pub(crate) fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.api_port)
    }

    pub(crate) fn etcd_data_dir(&self) -> PathBuf {
        self.sandbox.path().join("etcd")
    }

    pub(crate) fn etcd_url(&self) -> String {
        format!("http://127.0.0.1:{}", self.etcd_port)
    }

    fn etcd_peer_url(&self) -> String {
        format!("http://127.0.0.1:{}", self.etcd_peer_port)
    }
}

/// The flag that passes on `E2E_FEATURE_GATES`, with which to try a later version's defaults on this one.
pub(crate) fn feature_gates() -> Option<String> {
    crate::assets::setting("E2E_FEATURE_GATES").map(|gates| format!("--feature-gates={gates}"))
}

/// A client for one of our own servers, which takes nothing from the environment.
pub(crate) fn connect(url: &str, pki: &Pki, token: Option<&str>) -> Result<Client> {
    use rustls::pki_types::{CertificateDer, pem::PemObject};

    let mut config = Config::new(url.parse()?);
    config.root_cert = Some(vec![CertificateDer::from_pem_file(&pki.ca_cert)?.to_vec()]);
    // Only the API server takes a token. From a health endpoint, 503 is the answer and not a reason to retry.
    config.default_retry = token.is_some();
    config.auth_info.token = token.map(Into::into);
    Ok(Client::try_from(config)?)
}

pub(crate) async fn get(client: &Client, path: &str) -> Result<String> {
    Ok(client.request_text(Request::get(path).body(Vec::new())?).await?)
}
