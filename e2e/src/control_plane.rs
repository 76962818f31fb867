//! A real etcd and kube-apiserver.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result};
use kube::Client;
use serde_json::{Value, json};

use crate::binary::running_as_test;
use crate::servers::{ADMIN_TOKEN, Servers, Settings, get};
use crate::{Assets, DRAIN_TAINT, Metrics, Namespace, Nodes, Pki, Process, Sandbox, ZONE_LABEL};

/// Servers that earlier tests of this process have left.
static POOL: Mutex<Vec<Servers>> = Mutex::new(Vec::new());

/// Settings for a [`ControlPlane`].
#[derive(Clone, Debug, Default)]
pub struct ControlPlaneBuilder(Settings);

impl ControlPlaneBuilder {
    /// Adds a flag for kube-apiserver, after the standard ones.
    pub fn api_server_arg(mut self, arg: impl Into<String>) -> Self {
        self.0.api_server_args.push(arg.into());
        self
    }

    /// Adds a flag for etcd, after the standard ones.
    pub fn etcd_arg(mut self, arg: impl Into<String>) -> Self {
        self.0.etcd_args.push(arg.into());
        self
    }

    /// Turns on an admission plugin.
    pub fn admission_plugin(self, name: &str) -> Self {
        self.api_server_arg(format!("--enable-admission-plugins={name}"))
    }

    /// Adds a user with a bearer token.
    pub fn user(mut self, name: &str, token: &str, groups: &[&str]) -> Self {
        self.0.token_lines += &format!("{token},{name},{name},\"{}\"\n", groups.join(","));
        self
    }

    /// Starts both servers and waits until the API server is ready. A test may get an earlier one's, wiped.
    pub async fn start(self) -> Result<ControlPlane> {
        while let Some(servers) = take_from_pool(&self.0) {
            if servers.wipe().await? {
                let mut plane = ControlPlane::new(servers)?;
                plane.earlier_metrics = Some(plane.metrics().await?);
                return Ok(plane);
            }
        }
        ControlPlane::new(Servers::start(self.0).await?)
    }
}

fn take_from_pool(settings: &Settings) -> Option<Servers> {
    let mut pool = POOL.lock().ok()?;
    let at = pool.iter().position(|servers| servers.settings == *settings)?;
    Some(pool.remove(at))
}

/// etcd and kube-apiserver on loopback, with RBAC and both address families. They end with this process at the latest.
pub struct ControlPlane {
    /// `None` only while it is dropped.
    servers: Option<Servers>,
    client: Client,
    kubeconfig: PathBuf,
    /// What earlier tests have left in the API server's counters.
    earlier_metrics: Option<Metrics>,
    sandbox: Sandbox,
}

impl Drop for ControlPlane {
    fn drop(&mut self) {
        // A process that is still running could write into the next test. Servers with special settings would only idle.
        if running_as_test()
            && self.servers().settings == Settings::default()
            && !self.sandbox.is_shared()
            && let Ok(mut pool) = POOL.lock()
        {
            pool.extend(self.servers.take());
        }
    }
}

impl ControlPlane {
    fn new(servers: Servers) -> Result<Self> {
        // Only in tests do the servers outlive this value.
        let sandbox = if running_as_test() { Sandbox::new()? } else { servers.sandbox.clone() };
        let mut plane = Self {
            client: servers.client()?,
            servers: Some(servers),
            kubeconfig: PathBuf::new(),
            earlier_metrics: None,
            sandbox,
        };
        plane.kubeconfig = plane.write_kubeconfig("admin", &plane.url(), json!({"token": ADMIN_TOKEN}))?;
        Ok(plane)
    }

    fn servers(&self) -> &Servers {
        self.servers.as_ref().expect("it has its servers until it is dropped")
    }

    fn servers_mut(&mut self) -> &mut Servers {
        self.servers.as_mut().expect("it has its servers until it is dropped")
    }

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
        self.servers_mut().start_etcd().await
    }

    /// Starts the API server on its port, in place of a running one, and waits until it is ready.
    pub async fn start_api_server(&mut self) -> Result<()> {
        self.earlier_metrics = None;
        self.servers_mut().start_api_server().await
    }

    /// Restarts the API server under a new authority, whose files replace the old. Earlier clients stop working.
    pub async fn replace_authority(&mut self) -> Result<()> {
        self.stop_api_server();
        self.servers_mut().replace_pki()?;
        self.client = self.servers().client()?;
        self.start_api_server().await
    }

    /// Kills etcd.
    pub fn stop_etcd(&mut self) {
        self.servers_mut().etcd = None;
    }

    /// Kills the API server.
    pub fn stop_api_server(&mut self) {
        self.servers_mut().api_server = None;
    }

    /// The running etcd.
    pub fn etcd(&self) -> Result<&Process> {
        self.servers().etcd.as_ref().context("etcd is stopped")
    }

    /// The running API server.
    pub fn api_server(&self) -> Result<&Process> {
        self.servers().api_server.as_ref().context("the API server is stopped")
    }

    /// Where etcd keeps its data.
    pub fn etcd_data_dir(&self) -> PathBuf {
        self.servers().etcd_data_dir()
    }

    /// Where etcd serves clients.
    pub fn etcd_url(&self) -> String {
        self.servers().etcd_url()
    }

    /// The API server's port on 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.servers().api_port.number()
    }

    /// The API server's address.
    pub fn url(&self) -> String {
        self.servers().url()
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
        let cluster = json!({"server": server, "certificate-authority": self.servers().pki.ca_cert});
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
        self.run(&self.servers().assets.program("kubectl")?, args).await
    }

    /// Drains a zone with the manual's command.
    pub async fn drain_zone(&self, zone: &str) -> Result<()> {
        let taint = format!("{DRAIN_TAINT}=zone:NoSchedule");
        self.kubectl(&["taint", "nodes", "-l", &format!("{ZONE_LABEL}={zone}"), &taint]).await.map(drop)
    }

    /// Ends that.
    pub async fn end_drain(&self, zone: &str) -> Result<()> {
        let removal = format!("{DRAIN_TAINT}-");
        self.kubectl(&["taint", "nodes", "-l", &format!("{ZONE_LABEL}={zone}"), &removal]).await.map(drop)
    }

    /// Runs helm in the same way.
    pub async fn helm(&self, args: &[&str]) -> Result<String> {
        self.run(&self.servers().assets.helm()?, args).await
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
        &self.servers().assets
    }

    /// Its keys and certificates.
    pub fn pki(&self) -> &Pki {
        &self.servers().pki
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

    /// The API server's own metrics. Counters count from when this value was made.
    pub async fn metrics(&self) -> Result<Metrics> {
        let metrics = Metrics::parse(get(&self.client, "/metrics").await?)?;
        Ok(match &self.earlier_metrics {
            Some(earlier) => metrics.since(earlier),
            None => metrics,
        })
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
