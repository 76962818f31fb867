//! Whose an Endpoints object is. A label can be copied, so what counts is who wrote it.

use endpointslice_core::Slice;
use endpointslice_core::cluster::Service;
use k8s_openapi::api::core::v1::Endpoints;
use k8s_openapi::api::discovery::v1::EndpointSlice;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ManagedFieldsEntry, ObjectMeta};
use kube::ResourceExt;

use crate::api::{Api, Error, JsonCollection, PROGRAM_NAME, Verb, WithMetadata};

pub const MANAGED_BY_LABEL: &str = "endpoints.kubernetes.io/managed-by";
pub const OUR_VALUE: &str = "endpointslice-controller";
/// The Endpoints controller sets the label from Kubernetes 1.33.
const UPSTREAMS_VALUE: &str = "endpoint-controller";
pub const SKIP_MIRROR_LABEL: &str = "endpointslice.kubernetes.io/skip-mirror";
/// kube-controller-manager's field manager is the name of its program, which some distributions change.
const UPSTREAMS_NAMES: [&str; 5] = ["kube-controller-manager", "k3s", "kubelite", "hyperkube", "microshift"];

const SUBSETS_FIELD: &str = "/f:subsets";
const LABEL_FIELD: &str = "/f:metadata/f:labels/f:endpoints.kubernetes.io~1managed-by";

pub const FOREIGN: &str = "An Endpoints object of this name was written by neither kube-controller-manager nor us, so it is left alone. Until you delete it, it does not follow the Pods, and its addresses get traffic beside them";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    Us,
    /// The Endpoints controller.
    Upstream,
    Foreign,
}

pub const MIRRORING_CONTROLLER: &str = "endpointslicemirroring-controller.k8s.io";

pub fn is_mirror(slice: &Slice) -> bool {
    slice.labels.get(Slice::MANAGED_BY_LABEL).is_some_and(|manager| *manager == MIRRORING_CONTROLLER)
}

/// Whether the mirroring controller copies it into a slice, while its Service has no `spec.selector`.
pub fn is_mirrored(meta: &ObjectMeta) -> bool {
    meta.labels.as_ref().and_then(|labels| labels.get(SKIP_MIRROR_LABEL)).is_none_or(|value| value != "true")
}

pub async fn read(api: &Api, namespace: &str, name: &str) -> Result<Option<(Owner, Endpoints)>, Error> {
    let call = JsonCollection::of::<Endpoints>(Some(namespace)).call_on(Verb::Get, name);
    let Some(endpoints) = api.fetch_json::<Endpoints>(&call).await? else { return Ok(None) };
    let label = endpoints.labels().get(MANAGED_BY_LABEL).map(String::as_str);
    let manager_of = |field: &str| manager_of(&endpoints.metadata, field);
    let author = manager_of(SUBSETS_FIELD).or_else(|| manager_of(LABEL_FIELD)).or_else(|| manager_of(""));
    let owner = match (label, author) {
        (Some(OUR_VALUE), None | Some(PROGRAM_NAME)) => Owner::Us,
        // Someone has edited the addresses of ours.
        (Some(OUR_VALUE), _) if manager_of(LABEL_FIELD) == Some(PROGRAM_NAME) => Owner::Us,
        // Upstream has taken it back, and has changed only the labels so far.
        (Some(UPSTREAMS_VALUE) | None, Some(PROGRAM_NAME)) => Owner::Upstream,
        (Some(UPSTREAMS_VALUE), None) => Owner::Upstream,
        // Before it had the label, upstream's object for a Service without Pods or labels had no field to own.
        (None, None) if endpoints.subsets.is_none() => Owner::Upstream,
        (Some(UPSTREAMS_VALUE) | None, Some(author)) if is_upstream(api, namespace, name, author).await? => {
            Owner::Upstream
        }
        _ => Owner::Foreign,
    };
    Ok(Some((owner, endpoints)))
}

/// Whether a Service has no selector of either kind, and an Endpoints object of ours.
pub async fn shows_lost_annotation(api: &Api, service: &Service) -> bool {
    service.selector.is_empty()
        && !service.is_annotated()
        && !service.external_name
        && matches!(read(api, &service.namespace, &service.name).await, Ok(Some((Owner::Us, _))))
}

fn manager_of<'a>(meta: &'a ObjectMeta, field: &str) -> Option<&'a str> {
    let has_field = |entry: &&ManagedFieldsEntry| {
        entry.fields_v1.as_ref().is_some_and(|it| it.0.pointer(field).is_some())
    };
    meta.managed_fields.iter().flatten().find(has_field)?.manager.as_deref()
}

/// Under an unknown name, it is known by having made the Service's slices too.
async fn is_upstream(api: &Api, namespace: &str, service: &str, manager: &str) -> Result<bool, Error> {
    if UPSTREAMS_NAMES.contains(&manager) {
        return Ok(true);
    }
    // A person who copies all of a namespace's objects has made the slices too.
    if manager.starts_with("kubectl") {
        return Ok(false);
    }
    let selector = format!(
        "{}={service},{}=endpointslice-controller.k8s.io",
        Slice::SERVICE_NAME_LABEL,
        Slice::MANAGED_BY_LABEL
    );
    let slices = JsonCollection::of::<EndpointSlice>(Some(namespace));
    let slices: Vec<WithMetadata> = slices.list(api, &[("labelSelector", &selector)]).await?;
    Ok(slices.iter().any(|slice| manager_of(&slice.metadata, "/f:addressType") == Some(manager)))
}
