//! Writes that the server stores otherwise than we send them, as under a mutating webhook.

use hashbrown::HashSet;

use super::rules::Rules;
use crate::model::{Address, Conditions, Labels, Slice};

/// How a stored slice differs from what was sent. The graver kind comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Alteration {
    /// In its addresses, conditions or ports.
    Traffic,
    Other,
}

impl Alteration {
    pub(crate) const ALL: [Self; 2] = [Self::Traffic, Self::Other];

    /// The view to keep of a slice that we wrote, and how the stored one differs from it.
    ///
    /// The view has what we sent, so that a webhook cannot make us write in a loop.
    pub(crate) fn view_of(sent: Slice, stored: Slice, rules: &Rules) -> (Slice, Option<Self>) {
        let keeps_owners = sent.owners.iter().all(|ours| stored.owners.iter().any(|it| it.uid == ours.uid));
        let our_annotations: Labels = rules
            .annotations
            .iter()
            .filter(|(key, value)| sent.annotations.get(key) == Some(value))
            .collect();
        let alteration =
            if keeps_owners && sent.routes_like(&stored) && stored.annotations.includes(&our_annotations) {
                None
            } else if sent.ports == stored.ports && routes(&sent) == routes(&stored) {
                Some(Self::Other)
            } else {
                Some(Self::Traffic)
            };
        let Slice { uid, resource_version, annotations, finalizers, owners, .. } = stored;
        let owners = if keeps_owners { owners } else { sent.owners.clone() };
        let annotations = annotations.overlaid(&our_annotations);
        (Slice { uid, resource_version, annotations, finalizers, owners, ..sent }, alteration)
    }
}

fn routes(slice: &Slice) -> HashSet<(&Address, Conditions)> {
    slice.endpoints.iter().map(|endpoint| (endpoint.address(), endpoint.conditions())).collect()
}
