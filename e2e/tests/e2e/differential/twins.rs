//! Two clusters that differ only in their controller.

use std::ops::Deref;

use anyhow::{Context, Result, ensure};
use e2e::{
    Barrier, ControlPlane, Controller, Implementation, Namespace, NodeBuilder, PodBuilder, ServiceBuilder,
    eventually, exact,
};
use futures::future::{LocalBoxFuture, try_join};
use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::Service;
use k8s_openapi::api::discovery::v1::EndpointSlice;
use kube::ResourceExt;
use serde_json::json;

use super::view::view;

/// Enough to overlap the seconds for which controllers hold back a repair or a retry.
const CONCURRENT_STORIES: usize = 6;

pub type Script = for<'a> fn(&'a Story) -> LocalBoxFuture<'a, Result<()>>;

/// Pairs each story with its name.
macro_rules! stories {
    ($($story:path),* $(,)?) => {
        &[$((stringify!($story), (|story| Box::pin($story(story))) as $crate::differential::twins::Script)),*]
    };
}
pub(super) use stories;

pub struct Cluster {
    pub controller: Controller,
    pub plane: ControlPlane,
    implementation: Implementation,
}

impl Cluster {
    async fn start(implementation: Implementation, args: &[String]) -> Result<Self> {
        let plane = ControlPlane::start().await?;
        let controller = builder(&plane, implementation).args(args).start().await?;
        Ok(Self { controller, plane, implementation })
    }

    /// Kills the controller and starts it again with these flags.
    pub async fn restart(&mut self, args: &[&str]) -> Result<()> {
        self.controller.stop(e2e::Signal::KILL).await?;
        self.controller = builder(&self.plane, self.implementation).args(args).start().await?;
        Ok(())
    }

    async fn side(&self, namespace: &str, max_endpoints: usize) -> Result<Side> {
        Ok(Side {
            namespace: self.plane.namespace(namespace).await?,
            barrier: Barrier::new(&self.plane, &format!("barrier-{namespace}")).await?,
            minor_version: self.plane.minor_version().await?,
            implementation: self.implementation,
            max_endpoints,
        })
    }
}

pub struct Twins {
    pub upstream: Cluster,
    pub ours: Cluster,
    max_endpoints: usize,
}

impl Twins {
    pub async fn start(max_endpoints: usize) -> Result<Self> {
        let args = [format!("--max-endpoints-per-slice={max_endpoints}")];
        let start = |implementation| Cluster::start(implementation, &args);
        let (upstream, ours) = try_join(start(Implementation::Upstream), start(Implementation::Ours)).await?;
        Ok(Self { upstream, ours, max_endpoints })
    }

    pub async fn create_nodes(&self, nodes: &[NodeBuilder]) -> Result<()> {
        for node in nodes {
            try_join(self.upstream.plane.nodes().create(node), self.ours.plane.nodes().create(node)).await?;
        }
        Ok(())
    }

    /// Opens a namespace in both clusters.
    pub async fn story(&self, namespace: &str) -> Result<Story> {
        let max = self.max_endpoints;
        let (upstream, ours) =
            try_join(self.upstream.side(namespace, max), self.ours.side(namespace, max)).await?;
        Ok(Story { upstream, ours })
    }

    /// Plays stories side by side, each in its own namespace, and reports all that fail.
    pub async fn play(&self, scripts: &[(&str, Script)]) -> Result<()> {
        report(scripts.iter().map(async |(name, script)| {
            let namespace = name.rsplit(':').next().unwrap_or(name).replace('_', "-");
            let namespace = namespace[..namespace.len().min(50)].trim_matches([' ', '-']);
            script(&self.story(namespace).await?).await.with_context(|| format!("story {name}"))
        }))
        .await
    }
}

/// Runs a few stories at a time, to the end, and fails if any did.
pub async fn report(stories: impl Iterator<Item = impl Future<Output = Result<()>>>) -> Result<()> {
    let results: Vec<_> = stream::iter(stories).buffer_unordered(CONCURRENT_STORIES).collect().await;
    let failures: Vec<_> =
        results.into_iter().filter_map(Result::err).map(|error| format!("{error:#}")).collect();
    ensure!(failures.is_empty(), "{}", failures.join("\n\n"));
    Ok(())
}

/// A story's namespace in one of the clusters.
pub struct Side {
    namespace: Namespace,
    pub barrier: Barrier,
    pub minor_version: u32,
    implementation: Implementation,
    max_endpoints: usize,
}

impl Deref for Side {
    type Target = Namespace;

    fn deref(&self) -> &Namespace {
        &self.namespace
    }
}

impl Side {
    /// Creates Pods and, once the controller knows them all, their Service.
    pub async fn deploy(
        &self,
        service: ServiceBuilder,
        pods: impl IntoIterator<Item = PodBuilder>,
    ) -> Result<()> {
        self.create_pods(pods).await?;
        self.barrier.pass().await?;
        self.create_service(&service).await?;
        Ok(())
    }

    pub async fn set_spec(&self, service: &str, fields: serde_json::Value) -> Result<()> {
        self.patch_service(service, json!({"spec": fields})).await.map(drop)
    }

    pub async fn annotate(&self, service: &str, key: &str, value: Option<&str>) -> Result<()> {
        self.patch_service(service, json!({"metadata": {"annotations": {key: value}}})).await.map(drop)
    }

    pub async fn only_slice(&self, service: &str) -> Result<EndpointSlice> {
        let mut slices = self.slices(service).await?;
        ensure!(slices.len() == 1, "{service} has {} slices", slices.len());
        Ok(slices.remove(0))
    }

    pub async fn all_slices(&self) -> Result<Vec<EndpointSlice>> {
        Ok(self.api().list(&Default::default()).await?.items)
    }

    pub async fn exact(&self) -> Result<()> {
        self.wait_until_exact_with(self.max_endpoints).await
    }

    /// Waits for a condition after a change that upstream overlooks until the Service next changes, and
    /// meanwhile keeps touching upstream's Services. Ours gets no such help.
    pub async fn prod_upstream_until(&self, condition: impl AsyncFn() -> Result<()>) -> Result<()> {
        eventually("the change to reach the slices", || async {
            if self.implementation == Implementation::Upstream {
                for service in self.api::<Service>().list(&Default::default()).await? {
                    self.annotate(&service.name_any(), "prod", Some(&fastrand::u64(..).to_string())).await?;
                }
            }
            condition().await
        })
        .await
    }
}

/// One namespace in both clusters.
pub struct Story {
    pub upstream: Side,
    pub ours: Side,
}

impl Story {
    /// Does or checks something in both clusters.
    pub async fn both<T>(&self, act: impl AsyncFn(&Side) -> Result<T>) -> Result<()> {
        let upstream = async { act(&self.upstream).await.context("on upstream") };
        let ours = async { act(&self.ours).await.context("on ours") };
        try_join(upstream, ours).await.map(drop)
    }

    /// Acts in both clusters, and requires the same slices in both.
    ///
    /// Two controllers that have not reacted yet also agree. So each must first pass a barrier and reach
    /// what the independent check expects, which in turn holds that check to upstream's behaviour.
    pub async fn step<T>(&self, what: &str, act: impl AsyncFn(&Side) -> Result<T>) -> Result<()> {
        self.inexact_step(what, async |side| {
            act(side).await?;
            side.exact().await
        })
        .await
    }

    /// A last step, on a rule that upstream lacked in 1.31. Before 1.34 only the independent check judges it.
    pub async fn step_on_recent_rule<T>(
        &self,
        what: &str,
        act: impl AsyncFn(&Side) -> Result<T>,
    ) -> Result<()> {
        if self.upstream.minor_version >= 34 {
            return self.step(what, act).await;
        }
        act(&self.ours).await?;
        self.ours.barrier.pass().await?;
        self.ours.exact().await.with_context(|| format!("step {what:?}"))
    }

    /// A step whose right outcome is not exact slices. The action itself waits for the controller's reaction.
    pub async fn inexact_step<T>(&self, what: &str, act: impl AsyncFn(&Side) -> Result<T>) -> Result<()> {
        let step = async {
            self.both(async |side| {
                act(side).await?;
                side.barrier.pass().await
            })
            .await?;
            eventually("the same slices", || self.compare()).await
        };
        step.await.with_context(|| format!("step {what:?}"))
    }

    /// Fails, with the differences, unless both clusters have the same slices now.
    pub async fn compare(&self) -> Result<()> {
        let (upstream, ours) = try_join(self.upstream.all_slices(), self.ours.all_slices()).await?;
        let differences =
            exact::differences([("only upstream", &view(&upstream)), ("only ours", &view(&ours))]);
        ensure!(differences.is_empty(), "they differ:\n{}", differences.join("\n"));
        Ok(())
    }
}

/// Pacing stays on, but short, since each step of a story waits for it.
fn builder(plane: &ControlPlane, implementation: Implementation) -> e2e::ControllerBuilder<'_> {
    let pacing = (implementation == Implementation::Ours).then_some("--passive-change-delay=100ms");
    Controller::builder(plane, implementation).unlimited().args(pacing)
}
