//! From the core's slices to request bodies.
//!
//! Fields are written straight into one buffer, since building messages first costs eight allocations an endpoint.

use bytes::Bytes;
use endpointslice_core::{Endpoint, Port, Slice};

use super::writer::Writer;

const API_VERSION: &str = "discovery.k8s.io/v1";
/// A little over the usual size of an endpoint, and of all the rest.
const ENDPOINT_BYTES: usize = 192;
const OTHER_BYTES: usize = 768;

/// The body of a create or an update.
pub fn slice(slice: &Slice, strip_managed_fields: bool) -> Bytes {
    Writer::envelope(
        API_VERSION,
        "EndpointSlice",
        OTHER_BYTES + slice.endpoints.len() * ENDPOINT_BYTES,
        |out| {
            out.nested(1, |out| metadata(out, slice, strip_managed_fields));

            for item in &slice.endpoints {
                out.nested(2, |out| endpoint(out, item));
            }
            for item in slice.ports.iter() {
                out.nested(3, |out| port(out, item));
            }
            out.text(4, slice.address_type.as_str());
        },
    )
}

fn metadata(out: &mut Writer, slice: &Slice, strip_managed_fields: bool) {
    out.text(1, &slice.name);
    out.optional(2, slice.generate_name.as_ref());
    out.text(3, &slice.namespace);
    out.shown(5, slice.uid.as_ref());
    out.shown(6, slice.resource_version);
    out.pairs(11, slice.labels.iter());
    out.pairs(12, slice.annotations.iter());
    for owner in &slice.owners {
        out.nested(13, |out| {
            out.text(1, &owner.kind);
            out.text(3, &owner.name);
            out.shown(4, Some(&owner.uid));
            out.text(5, &owner.api_version);
            out.number(6, owner.controller);
            out.number(7, owner.block_owner_deletion);
        });
    }
    for finalizer in &slice.finalizers {
        out.text(14, finalizer);
    }
    // One empty entry tells the server to stop tracking managedFields.
    if strip_managed_fields {
        out.text(17, "");
    }
}

fn endpoint(out: &mut Writer, endpoint: &Endpoint) {
    out.shown(1, Some(endpoint.address()));
    out.nested(2, |out| {
        let conditions = endpoint.conditions();
        out.number(1, Some(conditions.ready));
        out.number(2, Some(conditions.serving));
        out.number(3, Some(conditions.terminating));
    });
    out.optional(3, endpoint.hostname());
    if let Some(target) = endpoint.target() {
        out.nested(4, |out| {
            out.text(1, &target.kind);
            out.text(2, target.namespace.as_deref().unwrap_or_default());
            out.text(3, &target.name);
            out.shown(4, target.uid.as_ref());
            out.text(5, target.api_version.as_deref().unwrap_or_default());
        });
    }
    out.optional(6, endpoint.node());
    out.optional(7, endpoint.zone());
    if !endpoint.for_zones().is_empty() || !endpoint.for_nodes().is_empty() {
        out.nested(8, |out| {
            for zone in endpoint.for_zones().iter() {
                out.nested(1, |hint| hint.text(1, zone));
            }
            for node in endpoint.for_nodes().iter() {
                out.nested(2, |hint| hint.text(1, node));
            }
        });
    }
}

fn port(out: &mut Writer, port: &Port) {
    out.text(1, &port.name);
    out.text(2, port.protocol.as_str());
    out.number(3, port.number);
    out.optional(4, port.app_protocol.as_ref());
}

/// The body of a delete that takes effect only on this very version of the slice.
pub fn delete_options(slice: &Slice) -> Bytes {
    Writer::envelope(API_VERSION, "DeleteOptions", OTHER_BYTES, |out| {
        out.nested(2, |preconditions| {
            preconditions.shown(1, slice.uid.as_ref());
            preconditions.shown(2, slice.resource_version);
        });
    })
}
