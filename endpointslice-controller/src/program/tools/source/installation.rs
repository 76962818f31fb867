//! What the cluster or the files show of a running controller.

use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;

use crate::api::Api;
use crate::program::formats::drains::{self, Drains};
use crate::program::formats::lease;
use crate::program::formats::serving::Serving;

#[derive(Clone, Default)]
pub struct Installation {
    /// Those with our label. `None` if they could not be listed.
    pub leases: Option<Vec<Lease>>,
    /// `None` if it is not known where the list is.
    pub drains: Option<Drains>,
}

impl Installation {
    /// `namespace` is that of the controller, if a person has named it. What cannot be read stays unknown.
    pub async fn read(api: &Api, managed_by: &str, namespace: Option<&str>) -> Self {
        let mut found = Self { leases: lease::list(api, managed_by).await.ok(), drains: None };
        if let (Some(leases), Some(_)) = (&mut found.leases, namespace) {
            leases.retain(|lease| lease.namespace().as_deref() == namespace);
        }
        if let Some(namespace) = namespace.map(str::to_owned).or_else(|| found.namespaces().pop()) {
            found.drains = Some(match drains::fetch(api, &namespace).await {
                Ok(map) => Drains::of(map.as_ref()),
                Err(error) => Drains::unreadable(error.to_string()),
            });
        }
        found
    }

    /// Those that are held, or all if none is. One that is left over from an earlier installation has no holder.
    fn current(&self) -> impl Iterator<Item = &Lease> {
        let all = self.leases.iter().flatten();
        let is_any_held = all.clone().any(lease::is_announced);
        all.filter(move |it| !is_any_held || lease::is_announced(it))
    }

    pub fn namespaces(&self) -> Vec<String> {
        let mut namespaces = Vec::from_iter(self.current().filter_map(Lease::namespace));
        namespaces.dedup();
        namespaces
    }

    pub fn serving(&self) -> Option<Serving> {
        self.current().filter_map(lease::serving).last()
    }

    pub fn is_absent(&self) -> bool {
        self.leases.as_ref().is_some_and(Vec::is_empty)
    }
}
