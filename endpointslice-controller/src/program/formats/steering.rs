//! The patches of steered slices, as the chart's admission policy expects them.

use std::collections::BTreeMap;

use endpointslice_core::steering::ANNOTATION;
use endpointslice_core::{Slice, Write};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use serde_json::{Value, json};

use crate::api::{Api, Call, Error, JsonCollection, PROGRAM_NAME, Verb, WithMetadata};

fn call_on(slice: &Slice) -> Call {
    JsonCollection::of::<EndpointSlice>(Some(&slice.namespace))
        .call_on(Verb::Patch, &slice.name)
        .metadata_only()
}

/// A patch and no update, since our codec drops the fields that it does not know.
fn operations(Write { slice, previous, .. }: &Write) -> Value {
    let annotations =
        BTreeMap::from_iter(slice.annotations.iter().map(|(key, value)| (key.as_str(), value.as_str())));
    let mut all = vec![
        json!({"op": "replace", "path": "/metadata/resourceVersion", "value": slice.resource_version.unwrap_or_default().to_string()}),
        json!({"op": "add", "path": "/metadata/annotations", "value": annotations}),
    ];
    let old = previous.iter().flat_map(|previous| &previous.endpoints);
    let whole = EndpointSlice::from(slice).endpoints.into_iter().flatten();
    for (at, ((old, new), whole)) in
        old.zip(&slice.endpoints).zip(whole).enumerate().filter(|(_, ((old, new), _))| old != new)
    {
        let path = |field: &str| format!("/endpoints/{at}/{field}");
        // Our view of a slice leaves out an endpoint that it repeats, which would shift the others.
        all.push(json!({"op": "test", "path": path("addresses/0"), "value": whole.addresses.first()}));
        all.push(json!({"op": "add", "path": path("conditions"), "value": whole.conditions}));
        if (old.for_zones(), old.for_nodes()) != (new.for_zones(), new.for_nodes()) {
            all.push(json!({"op": "add", "path": path("hints"), "value": whole.hints}));
        }
    }
    all.into()
}

/// The policy lets a patch pass as it is if that names our field manager.
pub async fn send(api: &Api, patch: &Write) -> Result<(), Error> {
    let call = call_on(&patch.slice).with_parameter("fieldManager", PROGRAM_NAME);
    api.fetch(&call.with_json_patch(&operations(patch))).await.map(drop)
}

/// Whether an error says only that the slice has changed or gone. A failed `test` gives a bare 422.
pub fn is_stale(error: &Error) -> bool {
    matches!(error.code(), Some(404 | 409))
        || (error.code() == Some(422) && error.to_string().contains("rejected our request"))
}

/// Whether the policy acts on a slice. If so, it undoes this dry run's annotation.
pub async fn policy_acts(api: &Api, slice: &Slice) -> Result<bool, Error> {
    const PROBE: &str = "probe";
    let call = call_on(slice)
        .dry_run()
        .with_body(json!({"metadata": {"annotations": {ANNOTATION: PROBE}}}).to_string());
    let answer: WithMetadata = serde_json::from_slice(&api.fetch(&call).await?)?;
    Ok(answer.metadata.annotations.unwrap_or_default().get(ANNOTATION).is_none_or(|value| value != PROBE))
}
