//! Lists the objects from the API server.

use anyhow::bail;
use endpointslice_core::reconciler::Kind;

use super::{Scope, Snapshot};
use crate::api::{self, Api, Collection, Lister, Pings, resource};
use crate::cli::Settings;

pub async fn read(settings: &Settings, namespace: Option<&str>, scope: Scope) -> anyhow::Result<Snapshot> {
    let api = Api::new(&settings.connection, Pings::default(), None).await?;
    let namespace =
        (scope == Scope::One).then(|| namespace.map_or_else(|| api.default_namespace(), str::to_owned));
    let place =
        namespace.as_ref().map_or("the cluster".into(), |namespace| format!("namespace {namespace:?}"));
    let mut snapshot = Snapshot { place, ..Snapshot::default() };
    let mut may_list_nodes = true;
    for &kind in Kind::ALL {
        match list(&api, &Collection::new(kind, namespace.as_deref()), &mut snapshot).await {
            Ok(()) => {}
            Err(error) if error.code() == Some(403) && kind == Kind::Node => may_list_nodes = false,
            Err(error) if error.code() == Some(403) => {
                bail!(
                    "permission denied: this needs leave to list {} in {}: {error}",
                    resource(kind),
                    snapshot.place
                )
            }
            Err(error) => {
                bail!("{}: listing {} at {}: {error}", error.advice(), resource(kind), api.server())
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
    while let Some(page) = lister.page().await? {
        for object in page.into_objects() {
            snapshot.add(object?);
        }
    }
    Ok(())
}
