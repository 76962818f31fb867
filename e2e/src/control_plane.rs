//! A real etcd and kube-apiserver.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use http::Request;
use kube::{Client, Config};
use serde_json::{Value, json};

use crate::{Assets, Metrics, Namespace, Nodes, Pki, Port, Process, Sandbox};

/// The bearer token of a member of `system:masters`.
pub const ADMIN_TOKEN: &str = "admin-token";

/// Settings for a [`ControlPlane`].
#[derive(Clone, Debug, Default)]
pub struct ControlPlaneBuilder {
    api_server_args: Vec<String>,
    etcd_args: Vec<String>,
    token_lines: String,
}

impl ControlPlaneBuilder {
    /// Adds a flag for kube-apiserver, after the standard ones.
    pub fn api_server_arg(mut self, arg: impl Into<String>) -> Self {
        self.api_server_args.push(arg.into());
        self
    }

    /// Adds a flag for etcd, after the standard ones.
    pub fn etcd_arg(mut self, arg: impl Into<String>) -> Self {
        self.etcd_args.push(arg.into());
        self
    }

    /// Turns on an admission plugin.
    pub fn admission_plugin(self, name: &str) -> Self {
        self.api_server_arg(format!("--enable-admission-plugins={name}"))
    }

    /// Adds a user with a bearer token.
    pub fn user(mut self, name: &str, token: &str, groups: &[&str]) -> Self {
        self.token_lines += &format!("{token},{name},{name},\"{}\"\n", groups.join(","));
        self
    }

    /// Starts both servers and waits until the API server is ready.
    pub async fn start(self) -> Result<ControlPlane> {
        let assets = Assets::get()?;
        let sandbox = Sandbox::new()?;
        let settings = self.user("admin", ADMIN_TOKEN, &["system:masters"]);
        let pki = Pki::generate(&sandbox)?;
        let api_port = Port::reserve()?;
        let mut plane = ControlPlane {
            api_server: None,
            etcd: None,
            client: connect(&format!("https://127.0.0.1:{api_port}"), &pki, Some(ADMIN_TOKEN))?,
            kubeconfig: PathBuf::new(),
            token_file: sandbox.write("tokens.csv", &settings.token_lines)?,
            etcd_port: Port::reserve()?,
            etcd_peer_port: Port::reserve()?,
            api_port,
            settings,
            assets,
            pki,
            sandbox,
        };
        plane.kubeconfig = plane.write_kubeconfig("admin", &plane.url(), json!({"token": ADMIN_TOKEN}))?;
        plane.start_etcd().await?;
        plane.start_api_server().await?;
        Ok(plane)
    }
}

/// etcd and kube-apiserver on loopback, with RBAC and both address families. Dropping it removes all.
pub struct ControlPlane {
    api_server: Option<Process>,
    etcd: Option<Process>,
    client: Client,
    kubeconfig: PathBuf,
    token_file: PathBuf,
    api_port: Port,
    etcd_port: Port,
    etcd_peer_port: Port,
    settings: ControlPlaneBuilder,
    assets: Assets,
    pki: Pki,
    sandbox: Sandbox,
}

impl ControlPlane {
    /// Starts one with the standard settings.
    pub async fn start() -> Result<Self> {
        Self::builder().start().await
    }

    /// The standard settings, to add to.
    pub fn builder() -> ControlPlaneBuilder {
        ControlPlaneBuilder::default()
    }

    /// Starts etcd on its ports, with whatever is in [`Self::etcd_data_dir`].
    pub async fn start_etcd(&mut self) -> Result<()> {
        self.stop_etcd();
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
        let client = connect(&url, &self.pki, None)?;
        etcd.wait_until("be healthy", || get(&client, "/health")).await?;
        self.etcd = Some(etcd);
        Ok(())
    }

    /// Starts the API server on its port, in place of a running one, and waits until it is ready.
    pub async fn start_api_server(&mut self) -> Result<()> {
        self.stop_api_server();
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
        let server = self.sandbox.spawn(&mut command)?;
        server.wait_until("be ready", || get(&self.client, "/readyz")).await?;
        // It claims the first cluster IP. Until then the allocator may refuse other Services.
        let first_service = "/api/v1/namespaces/default/services/kubernetes";
        server.wait_until("create its own Service", || get(&self.client, first_service)).await?;
        self.api_server = Some(server);
        Ok(())
    }

    /// Restarts the API server under a new authority, whose files replace the old. Earlier clients stop working.
    pub async fn replace_authority(&mut self) -> Result<()> {
        self.stop_api_server();
        self.pki = Pki::generate(&self.sandbox)?;
        self.client = connect(&self.url(), &self.pki, Some(ADMIN_TOKEN))?;
        self.start_api_server().await
    }

    /// Kills etcd.
    pub fn stop_etcd(&mut self) {
        self.etcd = None;
    }

    /// Kills the API server.
    pub fn stop_api_server(&mut self) {
        self.api_server = None;
    }

    /// The running etcd.
    pub fn etcd(&self) -> Result<&Process> {
        self.etcd.as_ref().context("etcd is stopped")
    }

    /// The running API server.
    pub fn api_server(&self) -> Result<&Process> {
        self.api_server.as_ref().context("the API server is stopped")
    }

    /// Where etcd keeps its data.
    pub fn etcd_data_dir(&self) -> PathBuf {
        self.sandbox.path().join("etcd")
    }

    /// Where etcd serves clients.
    pub fn etcd_url(&self) -> String {
        format!("http://127.0.0.1:{}", self.etcd_port)
    }

    /// The peer address of etcd's one member, `default`.
    pub fn etcd_peer_url(&self) -> String {
        format!("http://127.0.0.1:{}", self.etcd_peer_port)
    }

    /// The API server's port on 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.api_port.number()
    }

    /// The API server's address.
    pub fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.api_port)
    }

    /// The server's minor version: 34 for 1.34.3.
    pub async fn minor_version(&self) -> Result<u32> {
        Ok(self.client.apiserver_version().await?.minor.trim_end_matches('+').parse()?)
    }

    /// An administrator's client.
    pub fn client(&self) -> Client {
        self.client.clone()
    }

    /// An administrator's kubeconfig.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// Writes `<name>.kubeconfig`, which trusts our authority. `user` is, say, `{"token": "secret"}`.
    pub fn write_kubeconfig(&self, name: &str, server: &str, user: Value) -> Result<PathBuf> {
        let cluster = json!({"server": server, "certificate-authority": self.pki.ca_cert});
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "e2e", "cluster": cluster}],
            "users": [{"name": name, "user": user}],
            "contexts": [{"name": "e2e", "context": {"cluster": "e2e", "user": name}}],
            "current-context": "e2e",
        });
        self.sandbox.write(&format!("{name}.kubeconfig"), format!("{kubeconfig:#}"))
    }

    /// Runs kubectl as an administrator and returns what it printed.
    pub async fn kubectl(&self, args: &[&str]) -> Result<String> {
        self.run(&self.assets.program("kubectl")?, args).await
    }

    /// Runs helm in the same way.
    pub async fn helm(&self, args: &[&str]) -> Result<String> {
        self.run(&self.assets.helm()?, args).await
    }

    /// Runs one of our subcommands in the same way.
    pub async fn subcommand(&self, args: &[&str]) -> Result<String> {
        self.run(&crate::controller_binary()?, args).await
    }

    async fn run(&self, program: &Path, args: &[&str]) -> Result<String> {
        let process = self
            .sandbox
            .spawn(self.sandbox.command(program).env("KUBECONFIG", &self.kubeconfig).args(args))?;
        anyhow::ensure!(process.wait().await?.success(), "{program:?} {args:?} failed:\n{}", process.log());
        Ok(process.log())
    }

    /// The programs that it runs on.
    pub fn assets(&self) -> &Assets {
        &self.assets
    }

    /// Its keys and certificates.
    pub fn pki(&self) -> &Pki {
        &self.pki
    }

    /// Its folder and process group, for files and programs that should go when it does.
    pub fn sandbox(&self) -> &Sandbox {
        &self.sandbox
    }

    /// The cluster's Nodes.
    pub fn nodes(&self) -> Nodes {
        Nodes::new(self.client())
    }

    /// Creates a namespace.
    pub async fn namespace(&self, name: &str) -> Result<Namespace> {
        Namespace::create(self.client(), name).await
    }

    /// The API server's own metrics.
    pub async fn metrics(&self) -> Result<Metrics> {
        Metrics::parse(get(&self.client, "/metrics").await?)
    }

    /// How many requests to write a slice the API server has answered since it started. Unlike a watch,
    /// this also counts those that were refused or changed nothing.
    pub async fn slice_write_requests(&self) -> Result<u64> {
        let metrics = self.metrics().await?;
        let count =
            |verb| metrics.sum("apiserver_request_total", &[("resource", "endpointslices"), ("verb", verb)]);
        Ok(["POST", "PUT", "PATCH", "DELETE"].map(count).iter().sum::<f64>() as u64)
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
