//! A model of the chart's admission policy. A test in `e2e` holds it to the real one.

use endpointslice_core::steering::ANNOTATION;
use endpointslice_core::{Conditions, Endpoint, Name, Slice};

/// What is stored when kube-controller-manager updates `old` to `new`.
pub fn admit(old: &Slice, mut new: Slice) -> Slice {
    let Some(marks) = old.annotations.get(ANNOTATION) else { return new };
    let has = |word: &str| marks.split(' ').any(|it| it == word);
    let names = |kind: &str, name: Option<&Name>| name.is_some_and(|name| has(&format!("{kind}={name}")));
    let is_dead = |it: &Endpoint| names("dead", it.node());
    let is_drained = |it: &Endpoint| names("zone", it.zone()) || names("node", it.node());
    let mut live = new.endpoints.iter().filter(|it| it.is_ready() && !is_dead(it));
    let withdraws = !has("keep=1") || live.clone().next().is_some();
    let drains = !has("keep=1") || live.any(|it| !is_drained(it));

    new.annotations = old.annotations.clone();
    for endpoint in &mut new.endpoints {
        let Conditions { ready, serving, .. } = endpoint.conditions();
        if has("hints") {
            let kept = old.endpoints.iter().find(|it| {
                it.target() == endpoint.target() && (it.is_ready() || it.conditions().terminating)
            });
            let zones = kept.map_or(Vec::from_iter(endpoint.zone().cloned()), |it| it.for_zones().to_vec());
            *endpoint = endpoint.clone().without_hints().with_zone_hints(zones.into_iter().filter(|_| ready));
        }
        if is_dead(endpoint) {
            if withdraws && (ready || serving) {
                *endpoint =
                    endpoint.clone().with_conditions(Conditions { serving: false, ..Conditions::DRAINING });
            }
        } else if ready && drains && is_drained(endpoint) {
            *endpoint = endpoint.clone().with_conditions(Conditions::DRAINING);
        }
    }
    new
}
