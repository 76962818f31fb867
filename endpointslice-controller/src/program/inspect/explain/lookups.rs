//! What `explain` reads from a live cluster beyond the four kinds. None of it is needed, so a failure is only a note.

use std::collections::BTreeSet;

use endpointslice_core::Name;
use endpointslice_core::cluster::{self, Selector};
use k8s_openapi::Resource;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{Event, Pod, Service};
use serde::de::DeserializeOwned;

use crate::api::{self, Api, JsonCollection, Verb};
use crate::program::election::notes;
use crate::program::inspect::source::Snapshot;
use crate::program::inspect::source::details::WriteFailure;
use crate::program::selector_readers::Finder;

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

    /// For the annotated Services.
    pub async fn selector_readers(&mut self) {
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
                    Ok(reader) => self.snapshot.selector_readers.entry(key).or_default().push(reader),
                    Err(error) => drop(unchecked.insert(format!("{error:#}"))),
                }
            }
        }
        let note =
            |cause: String| format!("{cause}. Not checked: whether something there depends on spec.selector");
        self.snapshot.notes.extend(unchecked.into_iter().map(note));
    }

    pub async fn leases(&mut self, managed_by: &str) -> Option<Leases> {
        let mut ours = Vec::new();
        let mut upstreams = Vec::new();
        let result = async {
            ours = notes::list(&self.api, managed_by).await?;
            let name = ("fieldSelector", "metadata.name=kube-controller-manager");
            Self::list(&self.api, Some(&"kube-system".into()), name, |lease| upstreams.push(lease)).await
        };
        let result = result.await;
        self.note(result, "Leases", "whether a controller leads").then_some(Leases { ours, upstreams })
    }
}
