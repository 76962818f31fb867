//! Causes that lie with a Node or a zone. Several Services share one, and it is said once.

use std::collections::{BTreeMap, BTreeSet};

use endpointslice_core::Name;
use endpointslice_core::cluster::{Node, Place};
use serde::Serialize;

use super::cause::{Cause, Reason, Severity, Verdict};
use crate::program::tools::source::Snapshot;

/// The zones of several Nodes, none of which is up.
pub struct Outages(Option<BTreeSet<Name>>);

fn is_down(node: &Node) -> bool {
    !node.ready || node.is_dead()
}

impl Outages {
    pub fn new(snapshot: &Snapshot) -> Self {
        let mut zones = BTreeMap::<&Name, Vec<&Node>>::new();
        for node in snapshot.nodes.values() {
            node.zone.iter().for_each(|zone| zones.entry(zone).or_default().push(node));
        }
        zones.retain(|_, nodes| nodes.len() > 1 && nodes.iter().all(|node| is_down(node)));
        Self((!snapshot.nodes_unknown).then(|| zones.into_keys().cloned().collect()))
    }

    /// The largest place around a Node that is down, if the Node is.
    pub fn around(&self, node: &Node) -> Option<Place> {
        let zones = self.0.as_ref().filter(|_| is_down(node))?;
        Some(
            node.zone
                .clone()
                .filter(|zone| zones.contains(zone))
                .map_or(Place::Node(node.name.clone()), Place::Zone),
        )
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Shared<'a> {
    pub place: &'a str,
    pub reason: Reason,
    pub severity: Severity,
    pub message: &'a str,
    pub advice: &'a str,
    pub services: Vec<String>,
    /// Those of them that get no traffic through at all.
    pub not_serving: Vec<String>,
}

/// Takes each Service's name, verdict and causes. The gravest come first, and then the widest.
pub fn find<'a>(services: impl Iterator<Item = (String, Verdict, &'a [Cause])>) -> Vec<Shared<'a>> {
    let mut all = BTreeMap::<(&str, &str), Shared<'a>>::new();
    for (name, verdict, causes) in services {
        for Cause { place, reason, severity, message, advice, .. } in causes {
            let Some(place) = place else { continue };
            let new = || Shared {
                place,
                reason: *reason,
                severity: *severity,
                message,
                advice,
                services: Vec::new(),
                not_serving: Vec::new(),
            };
            let shared = all.entry((place, message)).or_insert_with(new);
            shared.services.push(name.clone());
            shared.not_serving.extend((verdict == Verdict::NotServing).then(|| name.clone()));
        }
    }
    let mut all = Vec::from_iter(all.into_values().filter(|it| it.services.len() > 1));
    all.sort_by_key(|it| (it.severity, std::cmp::Reverse(it.services.len())));
    all
}
