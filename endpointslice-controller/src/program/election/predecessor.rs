//! How far the last holder had read, so that the next need not list again.

use std::collections::BTreeMap;

use endpointslice_core::reconciler::Kind;
use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;

use crate::driver::{Predecessor, Versions};
use crate::program::formats::lease::{REACHED, holder};

fn term(lease: &Lease) -> Option<u64> {
    lease.spec.as_ref()?.lease_transitions?.try_into().ok()
}

pub fn set_reached(lease: &mut Lease, versions: Versions) {
    let each = Kind::ALL.iter().map(|&resource| (resource.name(), versions[resource as usize]));
    let note: serde_json::Value = each.chain(term(lease).map(|term| ("term", term))).collect();
    lease.annotations_mut().insert(REACHED.into(), note.to_string());
}

/// What the Lease says of its last holder.
pub fn predecessor(lease: &Lease) -> Predecessor {
    let reached = || {
        let note: BTreeMap<String, u64> = serde_json::from_str(lease.annotations().get(REACHED)?).ok()?;
        let mut versions = Versions::default();
        for &resource in Kind::ALL {
            versions[resource as usize] = *note.get(resource.name())?;
        }
        (holder(lease).is_none() && note.get("term").copied() == term(lease)).then_some(versions)
    };
    reached().map_or(Predecessor::Unknown, Predecessor::Reached)
}
