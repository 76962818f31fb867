//! Changes a cluster as its users and its kubelets would.

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::{self as core, Event, Node, Pod, Service};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use kube::api::{DeleteParams, ListParams, Patch, PatchParams, PostParams};
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, from_value, json};

use crate::builders::readiness;
use crate::{
    Implementation, NodeBuilder, PodBuilder, SERVICE_NAME_LABEL, ServiceBuilder, SliceWatcher, eventually,
    exact,
};

const CONCURRENT_REQUESTS: usize = 8;

/// The cluster's Nodes.
#[derive(Clone)]
pub struct Nodes(Api<Node>);

impl Nodes {
    pub(crate) fn new(client: Client) -> Self {
        Self(Api::all(client))
    }

    /// Creates a Node with its status.
    pub async fn create(&self, node: &NodeBuilder) -> Result<Node> {
        Ok(self.0.create(&PostParams::default(), &from_value(node.json().clone())?).await?)
    }

    /// Applies a merge patch to a Node.
    pub async fn patch(&self, name: &str, patch: Value) -> Result<Node> {
        Ok(self.0.patch(name, &PatchParams::default(), &Patch::Merge(patch)).await?)
    }

    /// Applies a merge patch to a Node's `status`.
    pub async fn patch_status(&self, name: &str, status: Value) -> Result<Node> {
        let patch = Patch::Merge(json!({"status": status}));
        Ok(self.0.patch_status(name, &PatchParams::default(), &patch).await?)
    }

    /// Deletes a Node.
    pub async fn delete(&self, name: &str) -> Result<()> {
        self.0.delete(name, &DeleteParams::default()).await?;
        Ok(())
    }
}

/// One namespace's Pods, Services and slices.
#[derive(Clone)]
pub struct Namespace {
    client: Client,
    name: String,
}

impl Namespace {
    pub(crate) async fn create(client: Client, name: &str) -> Result<Self> {
        let namespace: core::Namespace = from_value(json!({"metadata": {"name": name}}))?;
        Api::all(client.clone()).create(&PostParams::default(), &namespace).await?;
        Ok(Self { client, name: name.to_owned() })
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The Nodes of its cluster.
    pub fn nodes(&self) -> Nodes {
        Nodes::new(self.client.clone())
    }

    /// The API of any namespaced kind.
    pub fn api<K>(&self) -> Api<K>
    where
        K: kube::Resource<Scope = k8s_openapi::NamespaceResourceScope, DynamicType = ()>,
    {
        Api::namespaced(self.client.clone(), &self.name)
    }

    /// Creates a Pod, then reports its status.
    pub async fn create_pod(&self, pod: &PodBuilder) -> Result<Pod> {
        self.api::<Pod>().create(&PostParams::default(), &from_value(pod.json().clone())?).await?;
        self.patch_pod_status(pod.name(), pod.json()["status"].clone()).await
    }

    /// Creates many Pods, a few at a time.
    pub async fn create_pods(&self, pods: impl IntoIterator<Item = PodBuilder>) -> Result<()> {
        let create = |pod| async move { self.create_pod(&pod).await.map(drop) };
        stream::iter(pods).map(Ok).try_for_each_concurrent(CONCURRENT_REQUESTS, create).await
    }

    /// Applies a merge patch to a Pod.
    pub async fn patch_pod(&self, name: &str, patch: Value) -> Result<Pod> {
        Ok(self.api().patch(name, &PatchParams::default(), &Patch::Merge(patch)).await?)
    }

    /// Applies a merge patch to a Pod's `status`.
    pub async fn patch_pod_status(&self, name: &str, status: Value) -> Result<Pod> {
        let patch = Patch::Merge(json!({"status": status}));
        Ok(self.api().patch_status(name, &PatchParams::default(), &patch).await?)
    }

    /// Sets a Pod's Ready condition.
    pub async fn set_ready(&self, name: &str, ready: bool) -> Result<Pod> {
        self.patch_pod_status(name, readiness(ready)["status"].take()).await
    }

    /// Starts a graceful deletion. With no kubelet, the Pod stays terminating until [`Self::delete_pod`].
    pub async fn terminate_pod(&self, name: &str) -> Result<()> {
        self.api::<Pod>().delete(name, &DeleteParams::default().grace_period(3600)).await?;
        Ok(())
    }

    /// Removes a Pod at once.
    pub async fn delete_pod(&self, name: &str) -> Result<()> {
        self.api::<Pod>().delete(name, &DeleteParams::default().grace_period(0)).await?;
        Ok(())
    }

    /// Creates a Service.
    pub async fn create_service(&self, service: &ServiceBuilder) -> Result<Service> {
        Ok(self.api().create(&PostParams::default(), &from_value(service.json().clone())?).await?)
    }

    /// Applies a merge patch to a Service.
    pub async fn patch_service(&self, name: &str, patch: Value) -> Result<Service> {
        Ok(self.api().patch(name, &PatchParams::default(), &Patch::Merge(patch)).await?)
    }

    /// Deletes a Service. No garbage collector runs, so its slices stay.
    pub async fn delete_service(&self, name: &str) -> Result<()> {
        self.api::<Service>().delete(name, &DeleteParams::default()).await?;
        Ok(())
    }

    /// Applies a merge patch to a slice.
    pub async fn patch_slice(&self, name: &str, patch: Value) -> Result<EndpointSlice> {
        Ok(self.api().patch(name, &PatchParams::default(), &Patch::Merge(patch)).await?)
    }

    /// Deletes a slice.
    pub async fn delete_slice(&self, name: &str) -> Result<()> {
        self.api::<EndpointSlice>().delete(name, &DeleteParams::default()).await?;
        Ok(())
    }

    /// The slices labelled with a Service's name, whoever manages them, in order of name.
    pub async fn slices(&self, service: &str) -> Result<Vec<EndpointSlice>> {
        let of_service = ListParams::default().labels(&format!("{SERVICE_NAME_LABEL}={service}"));
        Ok(self.api().list(&of_service).await?.items)
    }

    /// Waits until a Service's slices meet a condition, and returns them.
    pub async fn wait_for_slices(
        &self,
        service: &str,
        condition: impl Fn(&[EndpointSlice]) -> bool,
    ) -> Result<Vec<EndpointSlice>> {
        eventually(&format!("the slices of {}/{service}", self.name), || async {
            let slices = self.slices(service).await?;
            ensure!(condition(&slices), "they are {}", json!(slices));
            Ok(slices)
        })
        .await
    }

    /// Waits for an Event with this reason on a Service.
    pub async fn wait_for_event(&self, service: &str, reason: &str) -> Result<Event> {
        let wanted = ListParams::default().fields(&format!("involvedObject.name={service},reason={reason}"));
        eventually(&format!("a {reason} event on {}/{service}", self.name), || async {
            self.api::<Event>().list(&wanted).await?.items.pop().context("there is none")
        })
        .await
    }

    /// Waits until a Service's Endpoints object is kept by this controller, or is gone, and no mirror of it is left.
    pub async fn wait_for_endpoints(&self, service: &str, keeper: Option<Implementation>) -> Result<()> {
        eventually(&format!("Endpoints {service} to be kept by {keeper:?}"), || async {
            let found =
                self.api::<core::Endpoints>().get_opt(service).await?.map(|endpoints| {
                    match endpoints.labels().get("endpoints.kubernetes.io/managed-by") {
                        Some(value) if value == "endpointslice-controller" => Implementation::Ours,
                        _ => Implementation::Upstream,
                    }
                });
            ensure!(found == keeper, "it is kept by {found:?}");
            ensure!(!self.slices(service).await?.iter().any(exact::is_mirror), "a mirror is left");
            Ok(())
        })
        .await
    }

    /// Waits until a Service's Endpoints object has this many ready addresses.
    pub async fn wait_for_ready_addresses(&self, service: &str, count: usize) -> Result<core::Endpoints> {
        eventually(&format!("{count} ready addresses in Endpoints {service}"), || async {
            let endpoints = self.api::<core::Endpoints>().get(service).await?;
            let ready = endpoints
                .subsets
                .iter()
                .flatten()
                .flat_map(|subset| subset.addresses.iter().flatten())
                .count();
            ensure!(ready == count, "there are {ready}");
            Ok(endpoints)
        })
        .await
    }

    /// Gives the namespace a quota of `count` slices, all used, and waits until that applies.
    pub async fn fill_slice_quota(&self, count: u32) -> Result<()> {
        let quotas = self.api::<core::ResourceQuota>();
        let all = json!({"count/endpointslices.discovery.k8s.io": count.to_string()});
        let quota = from_value(json!({"metadata": {"name": "slices"}, "spec": {"hard": all}}))?;
        quotas.create(&PostParams::default(), &quota).await?;
        let full = Patch::Merge(json!({"status": {"hard": all, "used": all}}));
        quotas.patch_status("slices", &PatchParams::default(), &full).await?;
        self.wait_until_refused("any", "192.0.2.1").await
    }

    /// Waits until a slice of this Service with this address is refused. Admission works from caches.
    pub async fn wait_until_refused(&self, service: &str, address: &str) -> Result<()> {
        let slice: EndpointSlice = from_value(json!({
            "metadata": {"name": "trial", "labels": {SERVICE_NAME_LABEL: service}},
            "addressType": "IPv4",
            "endpoints": [{"addresses": [address]}],
        }))?;
        let trial = PostParams { dry_run: true, ..PostParams::default() };
        eventually("creates to be refused", || async {
            ensure!(self.api().create(&trial, &slice).await.is_err(), "one was accepted");
            Ok(())
        })
        .await
    }

    /// Waits until a Service's slices have a Pod as ready, or no longer.
    pub async fn wait_for_traffic(&self, service: &str, pod: &str, gets_traffic: bool) -> Result<()> {
        let is_ready = |slice: &EndpointSlice| exact::find([slice], pod).is_some_and(exact::is_ready);
        self.wait_for_slices(service, |slices| slices.iter().any(is_ready) == gets_traffic).await.map(drop)
    }

    /// Runs [`exact::check`] on this namespace, once.
    pub async fn check_exact(&self, max_endpoints: usize) -> Result<()> {
        exact::check(&self.client, Some(&self.name), max_endpoints).await
    }

    /// Waits until the slices are exact, with the default maximum of 100 endpoints in each.
    pub async fn wait_until_exact(&self) -> Result<()> {
        self.wait_until_exact_with(100).await
    }

    /// Waits until the slices are exact, with another maximum.
    pub async fn wait_until_exact_with(&self, max_endpoints: usize) -> Result<()> {
        eventually(&format!("exact slices in {}", self.name), || self.check_exact(max_endpoints)).await
    }

    /// Starts recording the writes to this namespace's slices.
    pub async fn watch_slices(&self) -> Result<SliceWatcher> {
        SliceWatcher::start(self.api()).await
    }
}
