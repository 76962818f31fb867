//! Watches for changes to our Endpoints objects. It asks for metadata alone, so our own writes come back small.

use std::time::Duration;

use futures::TryStreamExt;
use k8s_openapi::api::core::v1::Endpoints;
use tokio::sync::mpsc;

use super::agenda::Key;
use crate::api::{Api, Error, JsonCollection, RetryLog};
use crate::program::formats::endpoints_object::{MANAGED_BY_LABEL, OUR_VALUE};

const PAUSE: Duration = Duration::from_secs(2);

pub enum Edit {
    /// An object has been written or deleted, at this resourceVersion.
    Seen(Key, u64),
    /// The watch has started anew, and may have missed some.
    Missed,
}

pub async fn watch(api: Api, edits: mpsc::UnboundedSender<Edit>) {
    let mut version = String::new();
    let mut retry_log = RetryLog::default();
    loop {
        match follow(&api, &mut version, &edits).await {
            Ok(()) => retry_log.resolve("endpoints"),
            Err(error) => {
                retry_log.report(&api, "endpoints", &error);
                if !matches!(error, Error::Transport(_)) {
                    version.clear();
                }
            }
        }
        tokio::time::sleep(PAUSE).await;
    }
}

/// Follows one watch from `version`, or from the start if that is empty.
async fn follow(api: &Api, version: &mut String, edits: &mpsc::UnboundedSender<Edit>) -> Result<(), Error> {
    let selector = format!("{MANAGED_BY_LABEL}={OUR_VALUE}");
    let mut events = JsonCollection::of::<Endpoints>(None)
        .watch_metadata(api, ("labelSelector", &selector), version)
        .await?;
    if version.is_empty() {
        edits.send(Edit::Missed).ok();
    }
    while let Some(event) = events.try_next().await? {
        if event.kind == "ERROR" {
            version.clear();
            break;
        }
        let meta = event.object.metadata;
        *version = meta.resource_version.unwrap_or_default();
        if let (Some(namespace), Some(name), Ok(version)) = (meta.namespace, meta.name, version.parse()) {
            edits.send(Edit::Seen((namespace.into(), name.into()), version)).ok();
        }
    }
    Ok(())
}
