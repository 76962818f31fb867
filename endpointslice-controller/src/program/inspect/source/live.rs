//! Lists the objects from the API server.

use std::sync::Arc;

use anyhow::bail;

use super::{Scope, Snapshot};
use crate::api::{self, Api, Collection, Lister, Transport};
use crate::program::connect::{Pings, Session};
use crate::program::inspect::Settings;
use crate::wire::Resource;

pub async fn read(settings: &Settings, namespace: Option<&str>, scope: Scope) -> anyhow::Result<Snapshot> {
    let session = Session::new(&settings.connection, Pings::default(), None).await?;
    let namespace =
        (scope == Scope::One).then(|| namespace.map_or_else(|| session.default_namespace(), str::to_owned));
    read_over(&session, namespace).await
}

/// Reads one namespace, or all.
pub async fn read_over(session: &Arc<Session>, namespace: Option<String>) -> anyhow::Result<Snapshot> {
    let api = Api::new(session.clone());
    let place =
        namespace.as_ref().map_or("the cluster".into(), |namespace| format!("namespace {namespace:?}"));
    let mut snapshot = Snapshot { place, session: Some(session.clone()), ..Snapshot::default() };
    let mut may_list_nodes = true;
    for &kind in Resource::ALL {
        match list(&api, &Collection::new(kind, namespace.as_deref()), &mut snapshot).await {
            Ok(()) => {}
            Err(error) if error.code() == Some(403) && kind == Resource::Node => may_list_nodes = false,
            Err(error) if error.code() == Some(403) => {
                bail!(
                    "permission denied: this needs permission to list {} in {}: {error}",
                    kind.name(),
                    snapshot.place
                )
            }
            Err(error) => {
                let server = session.server().unwrap_or_default();
                bail!("{}: listing {} at {server}: {error}", session.advice(&error), kind.name())
            }
        }
    }
    if !may_list_nodes {
        snapshot.stand_in_for_nodes("you may not list Nodes");
    }
    Ok(snapshot)
}

async fn list(api: &Api, collection: &Collection, snapshot: &mut Snapshot) -> Result<(), api::Error> {
    let mut lister = Lister::new(api, collection);
    while let Some(object) = lister.next().await? {
        snapshot.add(object);
    }
    Ok(())
}
