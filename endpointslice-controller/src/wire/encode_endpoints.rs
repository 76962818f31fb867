//! The body of a write to an Endpoints object. Protobuf costs the API server a part of what JSON would.

use bytes::Bytes;
use k8s_openapi::api::core::v1::{EndpointAddress, EndpointPort, EndpointSubset};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::writer::Writer;

pub fn endpoints(meta: &ObjectMeta, subsets: &[EndpointSubset]) -> Bytes {
    Writer::envelope("v1", "Endpoints", 0, |out| {
        out.nested(1, |out| metadata(out, meta));
        for subset in subsets {
            out.nested(2, |out| {
                for (tag, addresses) in [(1, &subset.addresses), (2, &subset.not_ready_addresses)] {
                    for item in addresses.iter().flatten() {
                        out.nested(tag, |out| address(out, item));
                    }
                }
                for item in subset.ports.iter().flatten() {
                    out.nested(3, |out| port(out, item));
                }
            });
        }
    })
}

fn metadata(out: &mut Writer, meta: &ObjectMeta) {
    out.optional(1, meta.name.as_ref());
    out.optional(3, meta.namespace.as_ref());
    out.optional(5, meta.uid.as_ref());
    out.optional(6, meta.resource_version.as_ref());
    out.pairs(11, meta.labels.iter().flatten());
    out.pairs(12, meta.annotations.iter().flatten());
    for owner in meta.owner_references.iter().flatten() {
        out.nested(13, |out| {
            out.text(1, &owner.kind);
            out.text(3, &owner.name);
            out.text(4, &owner.uid);
            out.text(5, &owner.api_version);
            out.number(6, owner.controller);
            out.number(7, owner.block_owner_deletion);
        });
    }
    for finalizer in meta.finalizers.iter().flatten() {
        out.text(14, finalizer);
    }
}

fn address(out: &mut Writer, address: &EndpointAddress) {
    out.text(1, &address.ip);
    if let Some(target) = &address.target_ref {
        out.nested(2, |out| {
            out.optional(1, target.kind.as_ref());
            out.optional(2, target.namespace.as_ref());
            out.optional(3, target.name.as_ref());
            out.optional(4, target.uid.as_ref());
        });
    }
    out.optional(3, address.hostname.as_ref());
    out.optional(4, address.node_name.as_ref());
}

fn port(out: &mut Writer, port: &EndpointPort) {
    out.optional(1, port.name.as_ref());
    out.number(2, u16::try_from(port.port).ok());
    out.optional(3, port.protocol.as_ref());
    out.optional(4, port.app_protocol.as_ref());
}
