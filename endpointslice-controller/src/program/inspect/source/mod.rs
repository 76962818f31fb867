//! The objects to look at, from the live cluster or from files.

mod apply;
pub mod details;
mod documents;
mod files;
pub mod live;
mod objects;
mod snapshot;
mod tree;

use anyhow::ensure;

use crate::api::is_object_name;
use crate::program::inspect::{Settings, Source};
pub use snapshot::{Scope, Snapshot, service_name};

pub async fn read(settings: &Settings, source: &Source, scope: Scope) -> anyhow::Result<Snapshot> {
    let namespace = if scope == Scope::One { source.namespace.as_deref() } else { None };
    if let Some(namespace) = namespace {
        ensure!(is_object_name(namespace), "{namespace:?} cannot be the name of a namespace");
    }
    let mut snapshot = if source.files.is_empty() {
        live::read(settings, namespace, scope).await?
    } else {
        files::read(settings, source, namespace).await?
    };
    snapshot.sort();
    Ok(snapshot)
}
