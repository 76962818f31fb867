//! Calls in JSON, on any kind.

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ListMeta, ObjectMeta};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio_util::codec::LinesCodec;

use super::client::{ANSWER_TIMEOUT, Api, frames, within};
use super::paths::{collection_path, escape};
use super::watch::IDLE_LIMIT;
use super::{Call, Error, Verb};
use crate::wire::MAX_OBJECT_BYTES;

/// Objects in JSON are large, and an answer has a size limit.
const PAGE: &str = "100";

/// The objects of one kind, in one namespace or in all.
pub struct JsonCollection {
    resource: &'static str,
    path: String,
}

#[derive(Deserialize)]
struct Page<T> {
    metadata: ListMeta,
    items: Option<Vec<T>>,
}

/// What a watch of metadata says. `kind` is `ADDED`, `MODIFIED`, `DELETED`, `BOOKMARK` or `ERROR`.
#[derive(Deserialize)]
pub struct MetadataEvent {
    #[serde(rename = "type")]
    pub kind: String,
    pub object: WithMetadata,
}

#[derive(Deserialize)]
pub struct WithMetadata {
    #[serde(default)]
    pub metadata: ObjectMeta,
}

impl JsonCollection {
    pub fn new(api_version: &str, resource: &'static str, namespace: Option<&str>) -> Self {
        Self { resource, path: collection_path(api_version, resource, namespace) }
    }

    pub fn of<K: k8s_openapi::Resource>(namespace: Option<&str>) -> Self {
        Self::new(K::API_VERSION, K::URL_PATH_SEGMENT, namespace)
    }

    /// A call on the collection itself.
    pub fn call(&self, verb: Verb, parameters: &[(&str, &str)]) -> Call {
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(parameters).finish();
        let path = if query.is_empty() { self.path.clone() } else { format!("{}?{query}", self.path) };
        Call::json(verb, self.resource, path)
    }

    /// A call on one of its objects.
    pub fn call_on(&self, verb: Verb, name: &str) -> Call {
        Call::json(verb, self.resource, format!("{}/{}", self.path, escape(name)))
    }

    /// Passes on the objects that meet the selectors, a page at a time.
    pub async fn for_each<T: DeserializeOwned>(
        &self,
        api: &Api,
        selectors: &[(&str, &str)],
        mut take: impl FnMut(T),
    ) -> Result<(), Error> {
        let mut token = String::new();
        loop {
            let call = self.call(Verb::List, &[selectors, &[("limit", PAGE), ("continue", &token)]].concat());
            let page: Page<T> = serde_json::from_slice(&api.fetch(&call).await?)?;
            page.items.into_iter().flatten().for_each(&mut take);
            token = page.metadata.continue_.unwrap_or_default();
            if token.is_empty() {
                return Ok(());
            }
        }
    }

    pub async fn list<T: DeserializeOwned>(
        &self,
        api: &Api,
        selectors: &[(&str, &str)],
    ) -> Result<Vec<T>, Error> {
        let mut all = Vec::new();
        self.for_each(api, selectors, |object| all.push(object)).await?;
        Ok(all)
    }

    /// Watches the metadata of the objects that a selector matches. An empty `version` starts with all that exist.
    pub async fn watch_metadata(
        &self,
        api: &Api,
        selector: (&str, &str),
        version: &str,
    ) -> Result<BoxStream<'static, Result<MetadataEvent, Error>>, Error> {
        let parameters =
            [("watch", "true"), ("allowWatchBookmarks", "true"), selector, ("resourceVersion", version)];
        let body =
            within(ANSWER_TIMEOUT, api.open(&self.call(Verb::Watch, &parameters).metadata_only())).await?;
        let lines = frames(body, LinesCodec::new_with_max_length(MAX_OBJECT_BYTES));
        let events =
            futures::stream::try_unfold(lines.map_err(|error| Error::transport(&error)), |mut lines| async {
                match within(IDLE_LIMIT, lines.try_next()).await? {
                    Some(line) => Ok(Some((serde_json::from_str(&line)?, lines))),
                    None => Ok(None),
                }
            });
        Ok(events.boxed())
    }
}
