//! Which controller serves a Service. That matters only under a bound or a drain, which kube-controller-manager ignores.

use std::collections::BTreeSet;

use endpointslice_core::reconciler::Config;

use crate::program::tools::source::{Key, Snapshot, key_of};

/// Sets `snapshot.upstreams`, by whose rules each Service's slices fit better. Returns those that fit both alike.
///
/// `is_beside` if we were told that this controller serves only annotated Services.
pub fn tell_apart(
    snapshot: &mut Snapshot,
    config: &Config,
    is_beside: bool,
) -> anyhow::Result<BTreeSet<Key>> {
    let has_drain = snapshot.nodes.values().any(|node| node.drain.is_some());
    let either = snapshot
        .services
        .iter()
        .filter(|it| !it.is_annotated() && (has_drain || it.zone_settings().is_some()));
    let either: BTreeSet<Key> = either.map(key_of).collect();
    if is_beside || either.is_empty() {
        snapshot.upstreams = either;
        return Ok(BTreeSet::new());
    }
    let as_ours = snapshot.preview(config)?.0;
    snapshot.upstreams.clone_from(&either);
    let as_upstreams = snapshot.preview(config)?.0;
    let mut undecided = BTreeSet::new();
    for key in either {
        let [ours, upstreams] = [&as_ours, &as_upstreams].map(|all| {
            all.get(&key).map_or(0, |writes| writes.iter().map(|it| it.changes().len().max(1)).sum())
        });
        let is_foreseen = snapshot.is_foreseen(&key.0, &key.1);
        if ours <= upstreams || is_foreseen {
            snapshot.upstreams.remove(&key);
        }
        if ours == upstreams || is_foreseen {
            undecided.insert(key);
        }
    }
    Ok(undecided)
}
