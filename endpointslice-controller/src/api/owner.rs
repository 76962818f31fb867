//! Whether the garbage collector has cause to delete an owner's slices.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use endpointslice_core::{OwnerReference, Uid};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResourceList;
use kube::core::{DynamicObject, ObjectList, ObjectMeta};
use tokio::sync::Mutex;

use super::call::{Call, Verb};
use super::client::{Api, within};
use super::error::Error;
use super::paths::{collection_path, escape};

/// A large set's slices are deleted together, and one look will do for their creates.
const FRESH: Duration = Duration::from_secs(1);
/// A repair waits no longer than this for the look.
const PATIENCE: Duration = Duration::from_secs(2);
/// Where an owner cannot be read, its deleted slices are put back for this long, and then not for the pause. That
/// keeps a fight with the garbage collector slow.
const BURST: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_secs(30);
const RESOURCE: &str = "owners";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OwnerState {
    Live,
    /// It is deleted, or its deletion has reached its dependents.
    Gone,
    /// We may not read it, or got no answer.
    Unknown,
    /// As `Unknown`, and its slices keep being deleted.
    Doubtful,
}

/// Reads owners of any kind. Clones share the last answer.
#[derive(Clone, Default)]
pub struct OwnerLookup {
    last: Arc<Mutex<Option<(Uid, Instant, OwnerState)>>>,
    /// When each owner that cannot be read began its burst.
    bursts: Arc<Mutex<HashMap<Uid, Instant>>>,
}

impl OwnerLookup {
    pub async fn state(&self, api: &Api, namespace: &str, owner: &OwnerReference) -> OwnerState {
        let state = self.look(api, namespace, owner).await;
        if state != OwnerState::Unknown {
            return state;
        }
        let mut bursts = self.bursts.lock().await;
        bursts.retain(|_, began| began.elapsed() < BURST + PAUSE);
        if bursts.entry(owner.uid.clone()).or_insert_with(Instant::now).elapsed() < BURST {
            state
        } else {
            OwnerState::Doubtful
        }
    }

    async fn look(&self, api: &Api, namespace: &str, owner: &OwnerReference) -> OwnerState {
        if let Some((uid, at, state)) = &*self.last.lock().await
            && *uid == owner.uid
            && at.elapsed() < FRESH
        {
            return *state;
        }
        let state = within(PATIENCE, read_state(api, namespace, owner)).await.unwrap_or_else(|error| {
            tracing::debug!(kind = %owner.kind, name = %owner.name, error = error.to_string(), "cannot read an owner");
            OwnerState::Unknown
        });
        *self.last.lock().await = Some((owner.uid.clone(), Instant::now(), state));
        state
    }
}

async fn read_state(api: &Api, namespace: &str, owner: &OwnerReference) -> Result<OwnerState, Error> {
    let Some(collection) = find_collection(api, namespace, owner).await? else {
        return Ok(OwnerState::Unknown);
    };
    let Some(found) = read(api, &collection, &escape(&owner.name)).await? else {
        return Ok(OwnerState::Gone);
    };
    let is_same = found.uid.as_ref().is_some_and(|uid| Uid::from(uid) == owner.uid);
    let releases_dependents = found.deletion_timestamp.is_some()
        && found.finalizers.iter().flatten().any(|name| name == "foregroundDeletion" || name == "orphan");
    Ok(if is_same && !releases_dependents { OwnerState::Live } else { OwnerState::Gone })
}

/// A reference names a kind, and a URL needs its resource.
async fn find_collection(
    api: &Api,
    namespace: &str,
    owner: &OwnerReference,
) -> Result<Option<String>, Error> {
    let (root, version) = match owner.api_version.split_once('/') {
        Some((group, version)) => ("apis", format!("{}/{}", escape(group), escape(version))),
        None => ("api", escape(&owner.api_version)),
    };
    let call = Call::json(Verb::Get, RESOURCE, format!("/{root}/{version}"));
    let served: APIResourceList = api.fetch_json(&call).await?.unwrap_or_default();
    let resource = served.resources.iter().find(|it| *owner.kind == *it.kind && !it.name.contains('/'));
    Ok(resource.map(|it| collection_path(&version, &it.name, it.namespaced.then_some(namespace))))
}

async fn read(api: &Api, collection: &str, name: &str) -> Result<Option<ObjectMeta>, Error> {
    match api.fetch(&Call::json(Verb::Get, RESOURCE, format!("{collection}/{name}")).metadata_only()).await {
        Ok(body) => Ok(Some(serde_json::from_slice::<DynamicObject>(&body)?.metadata)),
        Err(Error::Status { status, .. }) if status.code == 404 && status.is_from_server => Ok(None),
        // Many operators may list and watch their kind, and not get it.
        Err(error) if error.is_permission_denied() => {
            let path = format!("{collection}?fieldSelector=metadata.name%3D{name}");
            let body = api.fetch(&Call::json(Verb::List, RESOURCE, path)).await?;
            let list: ObjectList<DynamicObject> = serde_json::from_slice(&body)?;
            Ok(list.items.into_iter().next().map(|object| object.metadata))
        }
        Err(error) => Err(error),
    }
}
