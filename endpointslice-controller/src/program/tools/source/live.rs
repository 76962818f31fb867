//! Lists the objects from the API server.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use endpointslice_core::Name;
use endpointslice_core::reconciler::Kind;
use k8s_openapi::api::core::v1::Namespace;

use super::{Installation, Snapshot, key_of};
use crate::api::{self, Api, Collection, JsonCollection, Lister, Transport, Verb, is_object_name};
use crate::program::connect::{Pings, Session};
use crate::program::formats::endpoints_object;
use crate::program::tools::settings::Settings;
use crate::program::tools::source::Source;

pub async fn read(settings: &Settings, source: &Source) -> anyhow::Result<Snapshot> {
    let session = Session::new(&settings.connection, Pings::default(), None).await?;
    if source.all_namespaces {
        return read_installed(&session, settings, None).await;
    }
    let namespace = source.namespace.clone().unwrap_or_else(|| session.default_namespace());
    let snapshot = read_installed(&session, settings, Some(namespace.clone())).await?;
    if snapshot.services.is_empty() {
        expect_namespace(&Api::new(session), &namespace).await?;
    }
    Ok(snapshot)
}

/// A list in a namespace that does not exist is merely empty. Whoever may not look gets the benefit of the doubt.
pub async fn expect_namespace(api: &Api, name: &str) -> anyhow::Result<()> {
    let answer = api.fetch(&JsonCollection::of::<Namespace>(None).call_on(Verb::Get, name)).await;
    ensure!(!answer.is_err_and(|error| error.code() == Some(404)), "there is no namespace {name:?}");
    Ok(())
}

/// Adds the Pods of more namespaces, where a Service's clients are.
pub async fn add_pods(snapshot: &mut Snapshot, namespaces: BTreeSet<Name>) -> anyhow::Result<()> {
    if let (Some(session), Some(own)) = (snapshot.session.clone(), snapshot.namespace.clone()) {
        let api = Api::new(session);
        for namespace in namespaces.into_iter().filter(|namespace| *namespace != own) {
            ensure!(is_object_name(&namespace), "{namespace:?} cannot be the name of a namespace");
            match list(&api, &Collection::new(Kind::Pod, Some(&namespace)), snapshot).await {
                Err(error) if error.code() == Some(403) => {
                    snapshot.do_without_clients(namespace, "you may not list its Pods")
                }
                result => result.with_context(|| format!("listing Pods in namespace {namespace:?}"))?,
            }
        }
        snapshot.sort();
    }
    Ok(())
}

pub async fn read_nodes(api: &Api) -> anyhow::Result<Snapshot> {
    let mut snapshot = Snapshot::default();
    list(api, &Collection::new(Kind::Node, None), &mut snapshot).await.context("cannot list Nodes")?;
    Ok(snapshot)
}

/// As [`read_over`], with what there is of a running controller.
pub async fn read_installed(
    session: &Arc<Session>,
    settings: &Settings,
    namespace: Option<String>,
) -> anyhow::Result<Snapshot> {
    let mut snapshot = read_over(session, namespace).await?;
    snapshot.installation =
        Installation::read(&Api::new(session.clone()), &settings.reconciler.managed_by, None).await;
    Ok(snapshot)
}

/// Reads one namespace, or all.
pub async fn read_over(session: &Arc<Session>, namespace: Option<String>) -> anyhow::Result<Snapshot> {
    let api = Api::new(session.clone());
    let mut snapshot = Snapshot::default();
    snapshot.session = Some(session.clone());
    snapshot.namespace = namespace.as_ref().map(Name::from);
    let mut may_list_nodes = true;
    for &kind in Kind::ALL {
        match list(&api, &Collection::new(kind, namespace.as_deref()), &mut snapshot).await {
            Ok(()) => {}
            Err(error) if error.code() == Some(403) && kind == Kind::Node => may_list_nodes = false,
            Err(error) if error.code() == Some(403) => {
                bail!(
                    "permission denied: this needs permission to list {} in {}: {error}",
                    kind.name(),
                    snapshot.place()
                )
            }
            Err(error) => {
                let server = session.server().unwrap_or_default();
                bail!("{}: listing {} at {server}: {error}", session.advice(&error), kind.name())
            }
        }
    }
    snapshot.sort();
    for service in snapshot.services.iter().filter(|service| !service.selects_pods()) {
        // A controller that went by a selector has made the Service its slices' owner.
        let has_own_slice =
            snapshot.slices_of(service).iter().flat_map(|slice| &slice.owners).any(|it| it.kind == "Service");
        if has_own_slice && endpoints_object::shows_lost_annotation(&api, service).await {
            snapshot.lost.insert(key_of(service));
        }
    }
    let client_namespaces = snapshot.client_namespaces();
    add_pods(&mut snapshot, client_namespaces).await?;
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
