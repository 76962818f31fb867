use std::collections::BTreeSet;

use anyhow::bail;
use endpointslice_core::cluster::Place;

use crate::program::tools::source::Snapshot;

/// The zone or the Node that an argument names: one that exists, or one that the list of drains has.
pub fn find_place(snapshot: &Snapshot, argument: &str) -> anyhow::Result<Place> {
    let mut known =
        BTreeSet::from_iter(snapshot.installation.drains.iter().flat_map(|it| it.entries.keys().cloned()));
    for node in snapshot.nodes.values() {
        known.extend(node.zone.clone().map(Place::Zone).into_iter().chain([Place::Node(node.name.clone())]));
    }
    let name = match argument.split_once('/') {
        Some(("node" | "nodes" | "no", name)) => {
            known.retain(|place| matches!(place, Place::Node(_)));
            name
        }
        Some(("zone", name)) => {
            known.retain(|place| matches!(place, Place::Zone(_)));
            name
        }
        _ => argument,
    };
    match known.into_iter().min_by_key(|place| strsim::damerau_levenshtein(place.name(), name)) {
        Some(place) if *place.name() == name => Ok(place),
        Some(Place::Zone(nearest)) => {
            bail!("{argument:?} is neither a zone nor a Node; did you mean {nearest}?")
        }
        Some(Place::Node(nearest)) => {
            bail!("{argument:?} is neither a zone nor a Node; did you mean node/{nearest}?")
        }
        None => bail!("{argument:?} is neither a zone nor a Node"),
    }
}
