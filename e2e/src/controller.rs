//! Runs our controller or upstream's.

use std::ffi::OsString;
use std::ops::Deref;
use std::path::PathBuf;

use anyhow::{Context, Result};
use http::{Request, StatusCode};
use kube::Client;
use kube::client::Body;
use serde_json::Value;

use crate::binary::running_as_test;
use crate::servers::{connect, feature_gates, get};
use crate::{ControlPlane, Metrics, Pki, Port, Process, controller_binary};

/// Whose controller to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Implementation {
    /// This workspace's binary.
    Ours,
    /// kube-controller-manager, with only its EndpointSlice controller on.
    Upstream,
}

/// Settings for a [`Controller`].
///
/// It runs as an administrator and without leader election. Ours logs JSON and serves its metrics on a free
/// port. In both programs a flag's last value wins, so [`Self::args`] can change any of that.
pub struct ControllerBuilder<'a> {
    plane: &'a ControlPlane,
    implementation: Implementation,
    program: Option<PathBuf>,
    kubeconfig: PathBuf,
    args: Vec<OsString>,
    upstream_metrics: bool,
    upstream_controllers: &'static str,
}

impl ControllerBuilder<'_> {
    /// Adds flags.
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Lifts the rate limit.
    pub fn unlimited(self) -> Self {
        self.args(["--kube-api-qps=-1"])
    }

    /// Connects with another kubeconfig.
    pub fn kubeconfig(mut self, path: impl Into<PathBuf>) -> Self {
        self.kubeconfig = path.into();
        self
    }

    /// Runs another build of the program.
    pub fn program(mut self, path: impl Into<PathBuf>) -> Self {
        self.program = Some(path.into());
        self
    }

    /// Has upstream serve `/metrics`, as ours always does.
    pub fn with_metrics(mut self) -> Self {
        self.upstream_metrics = true;
        self
    }

    /// Starts the process and waits until it has listed the cluster.
    pub async fn start(self) -> Result<Controller> {
        let controller = self.spawn()?;
        controller.wait_until_listed().await?;
        Ok(controller)
    }

    /// Starts the process.
    pub fn spawn(self) -> Result<Controller> {
        let program = match (self.program, self.implementation) {
            (Some(program), _) => program,
            (None, Implementation::Ours) => controller_binary()?,
            (None, Implementation::Upstream) => self.plane.assets().program("kube-controller-manager")?,
        };
        let pki = self.plane.pki().clone();
        let mut command = self.plane.sandbox().command(program);
        command.arg("--kubeconfig").arg(&self.kubeconfig).arg("--leader-elect=false");
        let mut upstream_port = None;
        let controllers = format!("--controllers={}", self.upstream_controllers);
        match self.implementation {
            Implementation::Ours => {
                command.args(["--logging-format=json", "--metrics-bind-address=127.0.0.1:0"])
            }
            Implementation::Upstream if self.upstream_metrics => command
                .args([&controllers, "--bind-address=127.0.0.1"])
                .arg(format!("--secure-port={}", upstream_port.insert(Port::reserve()?)))
                .arg(format!("--tls-cert-file={}", pki.server_cert.display()))
                .arg(format!("--tls-private-key-file={}", pki.server_key.display()))
                .arg("--authorization-always-allow-paths=/healthz,/metrics"),
            Implementation::Upstream => command.args([&controllers, "--secure-port=0"]),
        };
        command.args(feature_gates().filter(|_| self.implementation == Implementation::Upstream));
        let process = self.plane.sandbox().spawn(command.args(self.args))?;
        Ok(Controller { process, implementation: self.implementation, upstream_port, pki })
    }
}

/// A running controller. It is also a [`Process`], with a log, a pid and signals. Dropping it kills it.
#[derive(Debug)]
pub struct Controller {
    process: Process,
    implementation: Implementation,
    upstream_port: Option<Port>,
    pki: Pki,
}

impl Controller {
    /// Prepares our controller.
    pub fn ours(plane: &ControlPlane) -> ControllerBuilder<'_> {
        Self::builder(plane, Implementation::Ours)
    }

    /// Prepares upstream's controller.
    pub fn upstream(plane: &ControlPlane) -> ControllerBuilder<'_> {
        Self::builder(plane, Implementation::Upstream)
    }

    /// Prepares kube-controller-manager with every controller on that touches slices or Endpoints.
    pub fn complete_upstream(plane: &ControlPlane) -> ControllerBuilder<'_> {
        Self::upstream(plane).args(["--controllers=endpoint,endpointslicemirroring,garbagecollector"])
    }

    /// Prepares kube-controller-manager with only its Endpoints controller on.
    pub fn endpoints_only(plane: &ControlPlane) -> ControllerBuilder<'_> {
        Self::only(plane, "endpoint")
    }

    /// Prepares kube-controller-manager with only these of its controllers on.
    pub fn only<'a>(plane: &'a ControlPlane, controllers: &'static str) -> ControllerBuilder<'a> {
        ControllerBuilder { upstream_controllers: controllers, ..Self::upstream(plane) }
    }

    /// Prepares either.
    pub fn builder(plane: &ControlPlane, implementation: Implementation) -> ControllerBuilder<'_> {
        let kubeconfig = plane.kubeconfig().to_owned();
        let program = None;
        let args = Vec::new();
        let upstream_metrics = false;
        ControllerBuilder {
            plane,
            implementation,
            program,
            kubeconfig,
            args,
            upstream_metrics,
            upstream_controllers: "endpointslice",
        }
    }

    /// Takes charge of our binary after the caller started it in a way of its own.
    pub fn adopt(plane: &ControlPlane, process: Process) -> Self {
        Self { process, implementation: Implementation::Ours, upstream_port: None, pki: plane.pki().clone() }
    }

    /// Waits until it has listed the cluster.
    pub async fn wait_until_listed(&self) -> Result<()> {
        let line = match self.implementation {
            Implementation::Ours => "caches are complete",
            Implementation::Upstream => "Caches are synced",
        };
        self.wait_for_line(line).await.map(drop)
    }

    /// Our JSON log records whose message starts with `message`.
    pub fn records(&self, message: &str) -> Vec<Value> {
        let records =
            self.lines_with(message).into_iter().flat_map(|line| serde_json::from_str::<Value>(&line));
        records
            .filter(|record| record["message"].as_str().is_some_and(|text| text.starts_with(message)))
            .collect()
    }

    /// Scrapes `/metrics`.
    pub async fn metrics(&self) -> Result<Metrics> {
        Metrics::parse(get(&self.http_client().await?, "/metrics").await?)
    }

    /// The status of a GET of, say, `/readyz`.
    pub async fn probe(&self, path: &str) -> Result<StatusCode> {
        Ok(self.http_client().await?.send(Request::get(path).body(Body::empty())?).await?.status())
    }

    async fn http_client(&self) -> Result<Client> {
        let url = match self.implementation {
            Implementation::Ours => {
                let line = self.wait_for_line("serving metrics and health").await?;
                let (_, field) = line.split_once("address").context("the log line has no address")?;
                let port = field.split([':', '"', ' ', '=']).find_map(|part| part.parse::<u16>().ok());
                format!("http://127.0.0.1:{}", port.context("the address has no port")?)
            }
            Implementation::Upstream => {
                let port = self.upstream_port.as_ref().context("upstream was started without metrics")?;
                format!("https://127.0.0.1:{port}")
            }
        };
        connect(&url, &self.pki, None)
    }
}

impl Deref for Controller {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl Drop for Controller {
    fn drop(&mut self) {
        // The test runner shows this only if the test fails.
        if running_as_test() {
            eprintln!("{}", self.log_tail());
        }
    }
}
