//! Asks the API server what a server-side apply of manifests would store. That needs no model of ours.

use std::collections::BTreeSet;

use anyhow::{Context, ensure};
use endpointslice_core::cluster;
use k8s_openapi::api::core::v1::Service;

use super::apply::Given;
use super::arguments::Source;
use super::details::ServiceDetails;
use super::{Snapshot, key_of, live};
use crate::api::{Api, JsonCollection, Verb, is_object_name};
use crate::program::connect::{Pings, Session};
use crate::program::tools::settings::Settings;

/// The cluster, with only these Services, each as it would be.
pub async fn read(settings: &Settings, source: &Source, manifests: Vec<Given>) -> anyhow::Result<Snapshot> {
    let session = Session::new(&settings.connection, Pings::default(), None).await?;
    let api = Api::new(session.clone());
    let mut applied = Vec::new();
    for Given { object, origin } in manifests {
        let [namespace, name] =
            ["namespace", "name"].map(|field| object["metadata"][field].as_str().unwrap_or_default());
        ensure!(
            is_object_name(namespace) && is_object_name(name),
            "{origin}: it needs a valid name and namespace"
        );
        let call = JsonCollection::of::<Service>(Some(namespace)).call_on(Verb::Patch, name).dry_run();
        let call = call
            .with_parameter("fieldManager", &source.field_manager)
            .with_parameter("fieldValidation", "Strict");
        let call = call.with_parameter("force", &source.force_conflicts.to_string()).with_apply(&object);
        let answer = api
            .fetch(&call)
            .await
            .with_context(|| format!("{origin}: a dry run of kubectl apply --server-side fails"))?;
        let whole: Service = serde_json::from_slice(&answer)?;
        applied.push((
            cluster::Service::try_from(&whole)?,
            ServiceDetails { is_foreseen: true, ..whole.into() },
        ));
    }
    let namespaces = BTreeSet::from_iter(applied.iter().map(|(service, _)| service.namespace.to_string()));
    let only = namespaces.first().filter(|_| namespaces.len() == 1).cloned();
    let mut snapshot = live::read_installed(&session, settings, only).await?;
    snapshot.services.clear();
    for (service, details) in applied {
        snapshot.details.services.insert(key_of(&service), details);
        snapshot.services.push(service);
    }
    let clients = snapshot.client_namespaces();
    live::add_pods(&mut snapshot, clients).await?;
    snapshot.sort();
    // A second look at the cluster would find the Services as they are.
    snapshot.session = None;
    Ok(snapshot)
}
