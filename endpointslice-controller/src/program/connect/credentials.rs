//! Finds the server and the credentials.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig};
use tokio::sync::Mutex;

use super::secret::Secret;
use super::{Connection, kubeconfig, proxy};

/// How soon after one try the files are read again.
const RETRY_INTERVAL: Duration = Duration::from_secs(1);
/// As that, while the server cannot be reached, which mostly has other causes.
const UNREACHABLE_INTERVAL: Duration = Duration::from_secs(5);

/// What a process's connections share, so that an exec plugin runs once for all.
pub struct Credentials {
    connection: Connection,
    state: Arc<Mutex<State>>,
}

struct State {
    config: Arc<Config>,
    secret: Secret,
    expires: Option<Instant>,
    tried: Option<Instant>,
}

/// A cause to read the credentials again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Trouble {
    Unauthorized,
    /// The server's CA may have been replaced.
    Unreachable,
}

impl Credentials {
    pub async fn read(connection: &Connection) -> anyhow::Result<Arc<Self>> {
        let mut config = load(connection).await?;
        let (secret, expires) = fetch(&config).await?;
        secret.apply(&mut config.auth_info);
        let state = Mutex::new(State { config: Arc::new(config), secret, expires, tried: None });
        Ok(Arc::new(Self { connection: connection.clone(), state: Arc::new(state) }))
    }

    pub fn request_timeout(&self) -> Option<Duration> {
        self.connection.request_timeout
    }

    /// The settings to connect with. It is the same `Arc` for as long as a connection may be kept.
    pub async fn current(self: &Arc<Self>, trouble: Option<Trouble>) -> Arc<Config> {
        let mut state = self.state.clone().lock_owned().await;
        let has_expired = state.expires.is_some_and(|at| at <= Instant::now());
        let interval =
            if trouble == Some(Trouble::Unreachable) { UNREACHABLE_INTERVAL } else { RETRY_INTERVAL };
        let config = state.config.clone();
        let credentials = self.clone();
        if !(has_expired || trouble.is_some()) || state.tried.is_some_and(|at| at.elapsed() < interval) {
            return config;
        }
        // In a task, so that a caller's time limit does not throw away what a slow plugin brings.
        let renewal = tokio::spawn(async move {
            if let Err(error) = credentials.renew(&mut state, has_expired, trouble).await {
                tracing::warn!(error = format!("{error:#}"), "cannot read the credentials again");
            }
            state.tried = Some(Instant::now());
            state.config.clone()
        });
        renewal.await.unwrap_or(config)
    }

    async fn renew(
        &self,
        state: &mut State,
        has_expired: bool,
        trouble: Option<Trouble>,
    ) -> anyhow::Result<()> {
        let mut config = load(&self.connection).await?;
        let before = state.secret.clone();
        if has_expired || trouble == Some(Trouble::Unauthorized) {
            (state.secret, state.expires) = fetch(&config).await?;
        }
        if trouble.is_some() || state.secret != before {
            state.secret.apply(&mut config.auth_info);
            state.config = Arc::new(config);
        }
        Ok(())
    }
}

async fn fetch(config: &Config) -> anyhow::Result<(Secret, Option<Instant>)> {
    let user = config.auth_info.clone();
    tokio::task::spawn_blocking(move || Secret::fetch(&user)).await?
}

pub async fn load(connection: &Connection) -> anyhow::Result<Config> {
    let mut own_proxy = None;
    let mut config = match kubeconfig::find(connection)? {
        Some(kubeconfig) => {
            check_context(&kubeconfig, connection)?;
            own_proxy = proxy_url(&kubeconfig, connection);
            let options =
                KubeConfigOptions { context: connection.context.clone(), ..KubeConfigOptions::default() };
            let config = Config::from_custom_kubeconfig(kubeconfig, &options).await;
            config.context("cannot use the kubeconfig (name a context with --context, or another file with --kubeconfig)")?
        }
        None if std::env::var_os("KUBERNETES_SERVICE_HOST").is_some() => Config::incluster().context(
            "cannot read the Pod's credentials (mount its ServiceAccount token, or pass --kubeconfig)",
        )?,
        None => match &connection.master {
            Some(url) => Config::new(url.clone()),
            None => bail!(
                "found no kubeconfig, and this is not a Pod: pass --kubeconfig, set KUBECONFIG to a file that exists, or create ~/.kube/config"
            ),
        },
    };
    config.cluster_url = connection.master.clone().unwrap_or(config.cluster_url);
    config.tls_server_name = connection.tls_server_name.clone().or(config.tls_server_name);
    if let Some((user, groups)) = connection.impersonated.clone() {
        config.auth_info.impersonate = Some(user);
        config.auth_info.impersonate_groups = Some(groups);
    }
    config.proxy_url = match own_proxy {
        Some(url) => Some(url.parse().context("the kubeconfig's proxy-url is no URL")?),
        None => proxy::from_environment(&config.cluster_url, |name| std::env::var(name).ok())?,
    };
    Ok(config)
}

fn check_context(kubeconfig: &Kubeconfig, connection: &Connection) -> anyhow::Result<()> {
    let names: Vec<&String> = kubeconfig.contexts.iter().map(|context| &context.name).collect();
    match connection.context.as_ref().or(kubeconfig.current_context.as_ref()) {
        Some(name) if names.contains(&name) => Ok(()),
        Some(name) => bail!("the kubeconfig has no context {name:?}: pass --context with one of {names:?}"),
        None => bail!("the kubeconfig has no current context: pass --context with one of {names:?}"),
    }
}

fn proxy_url(kubeconfig: &Kubeconfig, connection: &Connection) -> Option<String> {
    let name = connection.context.as_ref().or(kubeconfig.current_context.as_ref())?;
    let context = kubeconfig.contexts.iter().find(|context| context.name == *name)?.context.as_ref()?;
    let cluster =
        kubeconfig.clusters.iter().find(|cluster| cluster.name == context.cluster)?.cluster.as_ref()?;
    cluster.proxy_url.clone()
}
