//! Edits the list of drains.

use anyhow::{Context, bail};
use endpointslice_core::cluster::Place;
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::jiff::Timestamp;

use crate::api::{Api, JsonCollection, Verb};
use crate::program::formats::drains::{self, Drains, Entry};

/// Several people may be at it in an outage.
const TRIES: usize = 10;

/// Sets or removes one entry, and drops those that have ended. `change` gets the entry that is in force.
pub async fn edit(
    api: &Api,
    namespace: &str,
    place: &Place,
    dry_run: bool,
    change: impl Fn(Option<Entry>) -> Option<Entry>,
) -> anyhow::Result<()> {
    let maps = JsonCollection::of::<ConfigMap>(Some(namespace));
    let failed = || format!("cannot change the ConfigMap {namespace}/{}", drains::NAME);
    for _ in 0..TRIES {
        let stored = drains::fetch(api, namespace).await.with_context(failed)?;
        let call = if stored.is_some() {
            maps.call_on(Verb::Update, drains::NAME)
        } else {
            maps.call(Verb::Create, &[])
        };
        let Drains { entries, .. } = Drains::of(stored.as_ref());
        let mut map = stored.unwrap_or_default();
        map.metadata.name = Some(drains::NAME.into());
        let data = map.data.get_or_insert_default();
        let version = data.entry(drains::VERSION_KEY.into()).or_insert_with(|| drains::VERSION.into());
        if version.trim() != drains::VERSION {
            bail!("{}: its version is {version:?}, and this release writes {}", failed(), drains::VERSION);
        }
        let now = Timestamp::now();
        for (ended, _) in entries.iter().filter(|(_, entry)| entry.has_ended(now)) {
            data.remove(&drains::key_of(ended));
        }
        match change(entries.get(place).filter(|entry| !entry.has_ended(now)).cloned()) {
            Some(entry) => data.insert(drains::key_of(place), serde_saphyr::to_string(&entry)?),
            None => data.remove(&drains::key_of(place)),
        };
        let call = call.with_body(serde_json::to_vec(&map)?);
        match api.fetch(&if dry_run { call.dry_run() } else { call }).await {
            Err(error) if error.code() == Some(409) => {}
            result => return result.map(drop).with_context(failed),
        }
    }
    bail!("{}: others keep changing it", failed())
}

/// The name by which the API server knows the caller.
pub async fn who_am_i(api: &Api) -> Option<String> {
    let call = JsonCollection::of::<SelfSubjectReview>(None).call(Verb::Create, &[]);
    let review: SelfSubjectReview = api
        .fetch_json(&call.with_body(serde_json::to_vec(&SelfSubjectReview::default()).ok()?))
        .await
        .ok()??;
    review.status?.user_info?.username
}
