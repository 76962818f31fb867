//! What `explain` reads from a live cluster beyond the four kinds. None of it is needed, so a failure is only a note.

use std::collections::BTreeSet;

use endpointslice_core::Name;
use endpointslice_core::cluster;
use k8s_openapi::Resource;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{Event, Pod, Service};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::api::{self, Api, JsonCollection, Verb};
use crate::program::formats::lease;
use crate::program::tools::selector_readers::Finder;
use crate::program::tools::source::details::{Policy, Workload};
use crate::program::tools::source::{Key, Snapshot};

/// Each look in all namespaces is a list of its own.
const MOST_LOOKS_ELSEWHERE: usize = 20;
const UNFILTERED: (&str, &str) = ("labelSelector", "");

fn key(metadata: &ObjectMeta) -> Key {
    [&metadata.namespace, &metadata.name].map(|it| Name::from(it.as_deref().unwrap_or_default())).into()
}

pub struct Leases {
    pub ours: Vec<Lease>,
    pub upstreams: Vec<Lease>,
}

pub struct Lookups<'a> {
    pub api: Api,
    pub snapshot: &'a mut Snapshot,
}

impl Lookups<'_> {
    async fn list<K: Resource + DeserializeOwned>(
        api: &Api,
        namespace: Option<&Name>,
        filter: (&str, &str),
        take: impl FnMut(K),
    ) -> Result<(), api::Error> {
        JsonCollection::of::<K>(namespace.map(Name::as_str)).for_each(api, &[filter], take).await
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

    /// Reads all that the Services call for. They are all in `namespace`, if that is given.
    pub async fn details(&mut self, namespace: Option<&Name>, pod_selector: &str) {
        let take = |pod: Pod| drop(self.snapshot.details.pods.insert(key(&pod.metadata), pod.into()));
        let result = Self::list(&self.api, namespace, ("labelSelector", pod_selector), take).await;
        self.note(result, "Pods", "their containers, readiness gates and declared ports");

        let take = |it: Service| drop(self.snapshot.details.services.insert(key(&it.metadata), it.into()));
        let result = Self::list(&self.api, namespace, UNFILTERED, take).await;
        self.note(result, "Services", "their load balancers and external names");

        let take = |event: Event| self.snapshot.details.warnings.add(event);
        let result = Self::list(&self.api, namespace, ("fieldSelector", "type!=Normal"), take).await;
        self.note(result, "Events", "why writes, probes, load balancers or new Pods fail");

        self.policies(namespace).await;
        self.workloads(namespace).await;
        self.pods_elsewhere().await;
        self.selector_readers().await;
    }

    async fn policies(&mut self, namespace: Option<&Name>) {
        if self.snapshot.services.iter().any(|service| service.selects_pods() && !service.ports.is_empty()) {
            let take = |policy: NetworkPolicy| self.snapshot.details.policies.extend(Policy::all_of(policy));
            let result = Self::list(&self.api, namespace, UNFILTERED, take).await;
            self.note(result, "NetworkPolicies", "whether they allow the Pods' ports");
        }
    }

    fn unmatched(&self) -> impl Iterator<Item = &cluster::Service> {
        self.snapshot.services.iter().filter(|it| it.selects_pods() && self.snapshot.pods_of(it).is_empty())
    }

    async fn workloads(&mut self, namespace: Option<&Name>) {
        let may_lack_pods =
            self.unmatched().next().is_some() || self.snapshot.details.warnings.has("FailedCreate");
        let has_headless = self.snapshot.services.iter().any(|service| service.headless);
        for (kind, resource) in Workload::KINDS {
            if may_lack_pods || (has_headless && kind == "StatefulSet") {
                let take =
                    |object: Value| self.snapshot.details.workloads.extend(Workload::of(kind, &object));
                let collection = JsonCollection::new("apps/v1", resource, namespace.map(Name::as_str));
                let result = collection.for_each(&self.api, &[], take).await;
                self.note(result, &format!("{kind}s"), "whether they can create their Pods");
            }
        }
    }

    async fn pods_elsewhere(&mut self) {
        if self.snapshot.namespace.is_none() {
            return;
        }
        let selectors = self.unmatched().filter_map(cluster::Service::effective_selector);
        for selector in Vec::from_iter(selectors.take(MOST_LOOKS_ELSEWHERE)) {
            let take = |pod: Pod| {
                if pod.metadata.namespace.as_deref() != self.snapshot.namespace.as_deref() {
                    self.snapshot.pods.extend(cluster::Pod::try_from(&pod));
                }
            };
            let result = Self::list(&self.api, None, ("labelSelector", &selector.to_string()), take).await;
            if !self.note(result, "Pods in other namespaces", "whether the selector matches there") {
                break;
            }
        }
        self.snapshot.sort();
    }

    /// For the annotated Services.
    async fn selector_readers(&mut self) {
        let mut finder = Finder::new(self.api.clone());
        let mut unchecked = BTreeSet::new();
        for service in self.snapshot.services.iter().filter(|it| it.is_annotated() && it.selects_pods()) {
            let call =
                JsonCollection::of::<Service>(Some(&service.namespace)).call_on(Verb::Get, &service.name);
            let found = match self.api.fetch_json::<Service>(&call).await {
                Ok(Some(whole)) => finder.find(&whole).await,
                Ok(None) => Vec::new(),
                Err(error) => vec![Err(anyhow::anyhow!("getting Services failed ({error})"))],
            };
            for reader in found {
                let key = (service.namespace.clone(), service.name.clone());
                match reader {
                    Ok(reader) => self.snapshot.details.selector_readers.entry(key).or_default().push(reader),
                    Err(error) => drop(unchecked.insert(format!("{error:#}"))),
                }
            }
        }
        let note =
            |cause: String| format!("{cause}. Not checked: whether something there depends on spec.selector");
        self.snapshot.notes.extend(unchecked.into_iter().map(note));
    }

    /// A failure is worth a note only if they `are_needed`.
    pub async fn leases(&mut self, managed_by: &str, are_needed: bool) -> Option<Leases> {
        let mut ours = Vec::new();
        let mut upstreams = Vec::new();
        let result = async {
            ours = lease::list(&self.api, managed_by).await?;
            let name = ("fieldSelector", "metadata.name=kube-controller-manager");
            Self::list(&self.api, Some(&"kube-system".into()), name, |lease| upstreams.push(lease)).await
        };
        let result = result.await;
        ((are_needed || result.is_ok()) && self.note(result, "Leases", "whether a controller leads"))
            .then_some(Leases { ours, upstreams })
    }
}
