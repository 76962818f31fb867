use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::api::discovery::v1 as api;
use k8s_openapi::apimachinery::pkg::apis::meta::v1 as meta;

use super::{ConversionError, invalid, labels, name, namespace, optional, protocol, text, uid};
use crate::model::{AddressType, Conditions, Endpoint, Labels, Name, OwnerReference, Port, Slice, Target};

/// `EndpointSlice::endpoints` is a `Vec` up to Kubernetes 1.35 and an `Option` of one after that.
trait EndpointsField: From<Vec<api::Endpoint>> {
    fn items(&self) -> &[api::Endpoint];
}

impl EndpointsField for Vec<api::Endpoint> {
    fn items(&self) -> &[api::Endpoint] {
        self
    }
}

impl EndpointsField for Option<Vec<api::Endpoint>> {
    fn items(&self) -> &[api::Endpoint] {
        self.as_deref().unwrap_or_default()
    }
}

fn endpoints_field<F: EndpointsField>(endpoints: Vec<api::Endpoint>) -> F {
    endpoints.into()
}

impl TryFrom<&api::EndpointSlice> for Slice {
    type Error = ConversionError;

    fn try_from(object: &api::EndpointSlice) -> Result<Self, ConversionError> {
        let meta = &object.metadata;
        let kind = &object.address_type;
        let address_type = AddressType::parse(kind).ok_or_else(|| invalid("addressType", kind))?;
        let version = |text: Name| text.parse().map_err(|_| invalid("metadata.resourceVersion", text));
        let port = |port: &api::EndpointPort| {
            let protocol = protocol(&port.protocol)?;
            let app_protocol = optional(&port.app_protocol);
            Ok(Port { protocol, app_protocol, ..Port::from_stored(text(&port.name), port.port) })
        };
        Ok(Self {
            namespace: namespace(meta),
            name: name(meta)?,
            generate_name: optional(&meta.generate_name),
            uid: uid(&meta.uid),
            resource_version: optional(&meta.resource_version).map(version).transpose()?,
            labels: labels(&meta.labels),
            annotations: labels(&meta.annotations),
            owners: meta.owner_references.iter().flatten().map(Into::into).collect(),
            finalizers: meta.finalizers.iter().flatten().map(Name::from).collect(),
            deleting: meta.deletion_timestamp.is_some(),
            address_type,
            ports: object.ports.iter().flatten().map(port).collect::<Result<_, ConversionError>>()?,
            endpoints: object
                .endpoints
                .items()
                .iter()
                .map(|item| stored_endpoint(address_type, item))
                .collect(),
        })
    }
}

fn stored_endpoint(address_type: AddressType, item: &api::Endpoint) -> Endpoint {
    let mut endpoint = Endpoint::from_stored(address_type, &item.addresses);
    if let Some(api::EndpointConditions { ready, serving, terminating }) = item.conditions {
        endpoint = endpoint.with_conditions(Conditions::from_api(ready, serving, terminating));
    }
    endpoint = item.hostname.iter().fold(endpoint, Endpoint::with_hostname);
    endpoint = item.node_name.iter().fold(endpoint, Endpoint::with_node);
    endpoint = item.zone.iter().fold(endpoint, Endpoint::with_zone);
    if let Some(target) = &item.target_ref {
        endpoint = endpoint.with_target(Target {
            api_version: optional(&target.api_version),
            namespace: optional(&target.namespace),
            uid: uid(&target.uid),
            ..Target::new(text(&target.kind), text(&target.name))
        });
    }
    let Some(hints) = &item.hints else { return endpoint };
    endpoint.with_hints(
        hints.for_zones.iter().flatten().map(|zone| Name::from(&zone.name)),
        hints.for_nodes.iter().flatten().map(|node| Name::from(&node.name)),
    )
}

impl From<&meta::OwnerReference> for OwnerReference {
    fn from(owner: &meta::OwnerReference) -> Self {
        Self {
            controller: owner.controller,
            block_owner_deletion: owner.block_owner_deletion,
            ..Self::new(&owner.api_version, &owner.kind, &owner.name, owner.uid.as_str())
        }
    }
}

fn string(value: Option<&impl ToString>) -> Option<String> {
    value.map(ToString::to_string)
}

fn list<T, U>(items: &[T], convert: impl Fn(&T) -> U) -> Option<Vec<U>> {
    (!items.is_empty()).then(|| items.iter().map(convert).collect())
}

fn map(pairs: &Labels) -> Option<BTreeMap<String, String>> {
    (!pairs.is_empty())
        .then(|| pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect())
}

impl From<&Slice> for api::EndpointSlice {
    fn from(slice: &Slice) -> Self {
        let metadata = meta::ObjectMeta {
            namespace: string(Some(&slice.namespace)),
            name: string(Some(&slice.name)),
            generate_name: string(slice.generate_name.as_ref()),
            uid: string(slice.uid.as_ref()),
            resource_version: string(slice.resource_version.as_ref()),
            labels: map(&slice.labels),
            annotations: map(&slice.annotations),
            finalizers: list(&slice.finalizers, Name::to_string),
            owner_references: list(&slice.owners, |owner| meta::OwnerReference {
                api_version: owner.api_version.to_string(),
                kind: owner.kind.to_string(),
                name: owner.name.to_string(),
                uid: owner.uid.to_string(),
                controller: owner.controller,
                block_owner_deletion: owner.block_owner_deletion,
            }),
            ..Default::default()
        };
        Self {
            metadata,
            address_type: slice.address_type.to_string(),
            endpoints: endpoints_field(slice.endpoints.iter().map(Into::into).collect()),
            ports: list(&slice.ports, |port| api::EndpointPort {
                name: string(Some(&port.name)),
                protocol: Some(port.protocol.as_str().into()),
                port: port.number.map(i32::from),
                app_protocol: string(port.app_protocol.as_ref()),
            }),
        }
    }
}

impl From<&Endpoint> for api::Endpoint {
    fn from(endpoint: &Endpoint) -> Self {
        let Conditions { ready, serving, terminating } = endpoint.conditions();
        let hints = api::EndpointHints {
            for_zones: list(endpoint.for_zones(), |zone| api::ForZone { name: zone.to_string() }),
            for_nodes: list(endpoint.for_nodes(), |node| api::ForNode { name: node.to_string() }),
        };
        Self {
            addresses: vec![endpoint.address().to_string()],
            conditions: Some(api::EndpointConditions {
                ready: Some(ready),
                serving: Some(serving),
                terminating: Some(terminating),
            }),
            hostname: string(endpoint.hostname()),
            node_name: string(endpoint.node()),
            zone: string(endpoint.zone()),
            target_ref: endpoint.target().map(|target| ObjectReference {
                api_version: string(target.api_version.as_ref()),
                kind: string(Some(&target.kind)),
                namespace: string(target.namespace.as_ref()),
                name: string(Some(&target.name)),
                uid: string(target.uid.as_ref()),
                ..Default::default()
            }),
            hints: Some(hints).filter(|hints| *hints != api::EndpointHints::default()),
            ..Default::default()
        }
    }
}
