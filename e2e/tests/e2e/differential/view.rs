//! Slices without what is chance: names, UIDs, times, order, which slice holds an endpoint, and which
//! endpoint is lent to another zone.

use e2e::{SERVICE_NAME_LABEL, exact};
use k8s_openapi::api::discovery::v1::{Endpoint, EndpointSlice};
use kube::ResourceExt;
use serde_json::json;

pub const TRIGGER_TIME: &str = "endpoints.kubernetes.io/last-change-trigger-time";

/// One line for each endpoint or empty slice, with all that its slice says. Lines may repeat.
pub fn view(slices: &[EndpointSlice]) -> Vec<String> {
    let group =
        |slice: &EndpointSlice| (slice.labels().get(SERVICE_NAME_LABEL).cloned(), slice.address_type.clone());
    let mut lines = Vec::new();
    for slice in slices {
        let header = header(slice);
        if exact::endpoints(slice).is_empty() {
            lines.push(format!("no endpoints in {header}"));
        }
        let siblings: Vec<_> = slices.iter().filter(|other| group(other) == group(slice)).collect();
        let lends = siblings.iter().flat_map(|it| exact::endpoints(it)).any(is_lent);
        for mut endpoint in exact::endpoints(slice).iter().cloned() {
            if let Some(uid) = endpoint.target_ref.as_mut().and_then(|target| target.uid.as_mut()) {
                uid.clear();
            }
            // The hints get lines of their own, so that they are counted per zone. With several slices even
            // the counts depend on history.
            let zones = endpoint.hints.iter_mut().flat_map(|hints| hints.for_zones.iter_mut().flatten());
            for zone in zones.filter(|_| lends) {
                let name = std::mem::take(&mut zone.name);
                lines.extend((siblings.len() == 1).then(|| format!("a hint for zone {name} in {header}")));
            }
            lines.push(format!("{} in {header}", json!(endpoint)));
        }
    }
    lines
}

fn is_lent(endpoint: &Endpoint) -> bool {
    let mut zones = endpoint.hints.iter().flat_map(|hints| hints.for_zones.iter().flatten());
    zones.any(|zone| Some(&zone.name) != endpoint.zone.as_ref())
}

fn header(slice: &EndpointSlice) -> String {
    let mut metadata = slice.metadata.clone();
    let name_length = metadata.name.take().map(|name| name.len());
    let deleting = metadata.deletion_timestamp.take().is_some();
    metadata.uid = None;
    metadata.resource_version = None;
    metadata.generation = None;
    metadata.creation_timestamp = None;
    metadata.managed_fields = None;
    metadata.annotations.get_or_insert_default().remove(TRIGGER_TIME);
    metadata.owner_references.iter_mut().flatten().for_each(|owner| owner.uid.clear());
    let ports = exact::port_set(slice.ports.as_deref().unwrap_or_default());
    format!("{} {ports} {} name of {name_length:?}, deleting {deleting}", slice.address_type, json!(metadata))
}
