//! From the core's slices to request bodies.

use bytes::Bytes;
use endpointslice_core::{Endpoint, Labels, Name, Slice};
use prost::Message;

use super::{MAGIC, messages as m};

fn text(text: &str) -> Bytes {
    Bytes::copy_from_slice(text.as_bytes())
}

fn optional(name: Option<&Name>) -> Option<Bytes> {
    name.map(|name| text(name))
}

fn shown(value: Option<&impl ToString>) -> Option<Bytes> {
    value.map(|value| value.to_string().into())
}

fn pairs(labels: &Labels) -> Vec<m::Pair> {
    labels.iter().map(|(key, value)| m::Pair { key: text(key), value: text(value) }).collect()
}

fn envelope(kind: &'static str, message: &impl Message) -> Bytes {
    let type_meta = m::TypeMeta { api_version: "discovery.k8s.io/v1".into(), kind: kind.into() };
    let envelope = m::Envelope { type_meta: Some(type_meta), raw: Some(message.encode_to_vec().into()) };
    [MAGIC, &envelope.encode_to_vec()].concat().into()
}

/// The body of a create or an update. One empty `managedFields` entry tells the server to stop tracking them.
pub fn slice(slice: &Slice, strip_managed_fields: bool) -> Bytes {
    let owners = slice.owners.iter().map(|owner| m::OwnerReference {
        kind: text(&owner.kind),
        name: text(&owner.name),
        uid: owner.uid.to_string().into(),
        api_version: text(&owner.api_version),
        controller: owner.controller,
        block_owner_deletion: owner.block_owner_deletion,
    });
    let metadata = m::ObjectMeta {
        name: text(&slice.name),
        generate_name: optional(slice.generate_name.as_ref()).unwrap_or_default(),
        namespace: text(&slice.namespace),
        uid: shown(slice.uid.as_ref()).unwrap_or_default(),
        resource_version: shown(slice.resource_version.as_ref()).unwrap_or_default(),
        created: None,
        deleted: None,
        labels: pairs(&slice.labels),
        annotations: pairs(&slice.annotations),
        owners: owners.collect(),
        finalizers: slice.finalizers.iter().map(|finalizer| text(finalizer)).collect(),
        managed_fields: strip_managed_fields.then_some(m::Empty {}).into_iter().collect(),
    };
    let ports = slice.ports.iter().map(|port| m::EndpointPort {
        name: Some(text(&port.name)),
        protocol: Some(port.protocol.as_str().into()),
        number: port.number.map(i32::from),
        app_protocol: optional(port.app_protocol.as_ref()),
    });
    let message = m::EndpointSlice {
        metadata: Some(metadata),
        endpoints: slice.endpoints.iter().map(endpoint).collect(),
        ports: ports.collect(),
        address_type: slice.address_type.as_str().into(),
    };
    envelope("EndpointSlice", &message)
}

fn endpoint(endpoint: &Endpoint) -> m::Endpoint {
    let conditions = endpoint.conditions();
    let hints = |names: &[Name]| names.iter().map(|name| m::Text { text: text(name) }).collect();
    let is_hinted = !endpoint.for_zones().is_empty() || !endpoint.for_nodes().is_empty();
    m::Endpoint {
        addresses: vec![endpoint.address().to_string().into()],
        conditions: Some(m::EndpointConditions {
            ready: Some(conditions.ready),
            serving: Some(conditions.serving),
            terminating: Some(conditions.terminating),
        }),
        hostname: optional(endpoint.hostname()),
        target: endpoint.target().map(|target| m::ObjectReference {
            kind: text(&target.kind),
            namespace: optional(target.namespace.as_ref()).unwrap_or_default(),
            name: text(&target.name),
            uid: shown(target.uid.as_ref()).unwrap_or_default(),
            api_version: optional(target.api_version.as_ref()).unwrap_or_default(),
        }),
        node_name: optional(endpoint.node()),
        zone: optional(endpoint.zone()),
        hints: is_hinted.then(|| m::EndpointHints {
            for_zones: hints(endpoint.for_zones()),
            for_nodes: hints(endpoint.for_nodes()),
        }),
    }
}

/// The body of a delete that takes effect only on this very version of the slice.
pub fn delete_options(slice: &Slice) -> Bytes {
    let preconditions = m::Preconditions {
        uid: shown(slice.uid.as_ref()),
        resource_version: shown(slice.resource_version.as_ref()),
    };
    envelope("DeleteOptions", &m::DeleteOptions { preconditions: Some(preconditions) })
}
