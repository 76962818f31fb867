//! What `explain` reads from a live cluster beyond the four kinds. None of it is needed, so a failure is only a note.

use endpointslice_core::Name;
use endpointslice_core::cluster::{self, Selector};
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{Event, Pod};
use k8s_openapi::{List, ListableResource};
use serde::de::DeserializeOwned;

use crate::api::{self, Api, Call, Verb};
use crate::program::election::notes;
use crate::program::inspect::source::Snapshot;
use crate::program::inspect::source::details::WriteFailure;

/// Pods in JSON are large, and an answer has a size limit.
const PAGE: &str = "100";

pub struct Leases {
    pub ours: Vec<Lease>,
    pub upstreams: Vec<Lease>,
}

pub struct Lookups<'a> {
    pub api: Api,
    pub snapshot: &'a mut Snapshot,
}

impl Lookups<'_> {
    /// `namespace` has been checked, or comes from the server.
    async fn list<K: ListableResource + DeserializeOwned>(
        api: &Api,
        namespace: Option<&Name>,
        filter: (&str, &str),
        mut take: impl FnMut(K),
    ) -> Result<(), api::Error> {
        let root = if K::GROUP.is_empty() { "api" } else { "apis" };
        let scope = namespace.map(|namespace| format!("/namespaces/{namespace}")).unwrap_or_default();
        let mut token = String::new();
        loop {
            let parameters = [filter, ("limit", PAGE), ("continue", &token)];
            let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(parameters).finish();
            let path = format!("/{root}/{}{scope}/{}?{query}", K::API_VERSION, K::URL_PATH_SEGMENT);
            let Some(page) =
                api.fetch_json::<List<K>>(&Call::json(Verb::List, K::URL_PATH_SEGMENT, path)).await?
            else {
                return Ok(());
            };
            page.items.into_iter().for_each(&mut take);
            token = page.metadata.continue_.unwrap_or_default();
            if token.is_empty() {
                return Ok(());
            }
        }
    }

    /// Returns whether it went well.
    fn note(&mut self, result: Result<(), api::Error>, objects: &str, unchecked: &str) -> bool {
        let Err(error) = result else { return true };
        let cause = if error.code() == Some(403) {
            format!("you may not list {objects}")
        } else {
            format!("listing {objects} failed ({error})")
        };
        self.snapshot.notes.push(format!("{cause}. Not checked: {unchecked}"));
        false
    }

    pub async fn pod_details(&mut self, namespace: Option<&Name>, selector: &str) {
        let take = |pod: Pod| {
            let [namespace, name] = [&pod.metadata.namespace, &pod.metadata.name]
                .map(|it| Name::from(it.as_deref().unwrap_or_default()));
            self.snapshot.pod_details.insert((namespace, name), pod.into());
        };
        let result = Self::list(&self.api, namespace, ("labelSelector", selector), take).await;
        self.note(result, "Pods", "their containers, readiness gates and declared ports");
    }

    /// Returns whether it could look.
    pub async fn pods_elsewhere(&mut self, selector: &Selector) -> bool {
        let take = |pod: Pod| self.snapshot.pods_elsewhere.extend(cluster::Pod::try_from(&pod));
        let result = Self::list(&self.api, None, ("labelSelector", &selector.to_string()), take).await;
        self.note(result, "Pods in other namespaces", "whether the selector matches there")
    }

    pub async fn write_failures(&mut self, namespace: Option<&Name>) {
        let take = |event: Event| self.snapshot.write_failures.extend(WriteFailure::of(event));
        let result =
            Self::list(&self.api, namespace, ("fieldSelector", "involvedObject.kind=Service"), take).await;
        self.note(result, "Events", "whether writes are refused");
    }

    pub async fn leases(&mut self, managed_by: &str) -> Option<Leases> {
        let (mut ours, mut upstreams) = (Vec::new(), Vec::new());
        let result = async {
            let label = format!("{}={managed_by}", notes::MANAGED_BY);
            Self::list(&self.api, None, ("labelSelector", &label), |lease| ours.push(lease)).await?;
            let name = ("fieldSelector", "metadata.name=kube-controller-manager");
            Self::list(&self.api, Some(&"kube-system".into()), name, |lease| upstreams.push(lease)).await
        };
        let result = result.await;
        self.note(result, "Leases", "whether a controller leads").then_some(Leases { ours, upstreams })
    }
}
