//! The objects to look at, from the live cluster or from files.

mod apply;
mod arguments;
pub mod details;
mod documents;
mod files;
mod foresight;
mod installation;
pub mod live;
mod objects;
mod pod_index;
mod redacted;
mod server_side;
mod snapshot;
pub mod text;
mod tree;
mod trim;

use anyhow::ensure;

use crate::api::is_object_name;
use crate::program::tools::settings::Settings;
pub use arguments::Source;
pub use foresight::{Foresight, Whose};
pub use installation::Installation;
pub use snapshot::{Key, Snapshot, Writes, key_of, writes_of};

pub async fn read(settings: &Settings, source: &Source) -> anyhow::Result<Snapshot> {
    let namespace = if source.all_namespaces { None } else { source.namespace.as_deref() };
    if let Some(namespace) = namespace {
        ensure!(is_object_name(namespace), "{namespace:?} cannot be the name of a namespace");
    }
    if source.files.is_empty() {
        live::read(settings, source).await
    } else {
        files::read(settings, source, namespace).await
    }
}
