//! What our replicas tell each other, and the tools, in the Lease's metadata.
//!
//! An earlier release carries these along unread, so each names the term that it is about. None is needed for safety.

use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;

use super::serving::Serving;
use crate::api::{Api, Error, JsonCollection};

/// A label with the holder's `--controller-name`.
pub const MANAGED_BY: &str = "endpointslice-controller/managed-by";
/// The identity of a holder that serves annotated Services.
const ANNOUNCED_BY: &str = "endpointslice-controller/announced-by";
const SERVING: &str = "endpointslice-controller/serving";
/// `wanted` by a holder that cannot serve, and then `accepted` by a standby that can.
const HAND_OVER: &str = "endpointslice-controller/hand-over";
/// In a released Lease: its number of transitions, and the last resourceVersions that its holder knew.
pub const REACHED: &str = "endpointslice-controller/reached";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HandOver {
    Wanted,
    Accepted,
}

pub fn holder(lease: &Lease) -> Option<&str> {
    lease.spec.as_ref()?.holder_identity.as_deref().filter(|holder| !holder.is_empty())
}

pub fn name(lease: &Lease) -> String {
    format!("{}/{}", lease.namespace().unwrap_or_default(), lease.name_any())
}

pub fn announce(lease: &mut Lease, identity: &str, managed_by: &str, serving: &Serving) {
    let mut serving = serving.clone();
    serving.by = identity.into();
    lease.annotations_mut().insert(SERVING.into(), serde_json::json!(serving).to_string());
    lease.labels_mut().insert(MANAGED_BY.into(), managed_by.into());
    lease.annotations_mut().insert(ANNOUNCED_BY.into(), identity.into());
    lease.annotations_mut().remove(REACHED);
}

/// The flags of its last holder, unless that was an earlier release.
pub fn serving(lease: &Lease) -> Option<Serving> {
    let serving: Serving = serde_json::from_str(lease.annotations().get(SERVING)?).ok()?;
    (lease.annotations().get(ANNOUNCED_BY) == Some(&serving.by)).then_some(serving)
}

pub fn is_announced(lease: &Lease) -> bool {
    holder(lease).is_some() && holder(lease) == lease.annotations().get(ANNOUNCED_BY).map(String::as_str)
}

pub fn hand_over(lease: &Lease) -> Option<HandOver> {
    if !is_announced(lease) {
        return None;
    }
    match lease.annotations().get(HAND_OVER)?.as_str() {
        "wanted" => Some(HandOver::Wanted),
        "accepted" => Some(HandOver::Accepted),
        _ => None,
    }
}

pub fn set_hand_over(lease: &mut Lease, state: Option<HandOver>) {
    match state {
        Some(HandOver::Wanted) => lease.annotations_mut().insert(HAND_OVER.into(), "wanted".into()),
        Some(HandOver::Accepted) => lease.annotations_mut().insert(HAND_OVER.into(), "accepted".into()),
        None => lease.annotations_mut().remove(HAND_OVER),
    };
}

/// The Leases of the controllers that keep `managed_by`'s slices, in all namespaces.
pub async fn list(api: &Api, managed_by: &str) -> Result<Vec<Lease>, Error> {
    JsonCollection::of::<Lease>(None)
        .list(api, &[("labelSelector", &format!("{MANAGED_BY}={managed_by}"))])
        .await
}
