//! The Pods that a selector was probably meant to match.

use endpointslice_core::Labels;
use endpointslice_core::cluster::{Pod, Requirement, Selector, Service};

use super::cause::{Cause, PodNote, Reason};
use crate::program::inspect::source::Snapshot;

fn is_typo(has: &str, wanted: &str) -> bool {
    let allowed = if wanted.len() > 4 { 2 } else { 1 };
    has.len().abs_diff(wanted.len()) <= allowed
        && strsim::damerau_levenshtein(&has.to_lowercase(), &wanted.to_lowercase()) <= allowed
}

fn only_unmet<'a>(selector: &'a Selector, labels: &Labels) -> Option<Requirement<'a>> {
    let mut unmet = selector.requirements().filter(|requirement| !requirement.matches(labels));
    unmet.next().filter(|_| unmet.next().is_none())
}

/// How `labels` miss the selector, if that looks like a slip. A selector that matches nothing gets the benefit of the doubt.
pub fn slip(selector: &Selector, labels: &Labels, matches_nothing: bool) -> Option<String> {
    let requirement = only_unmet(selector, labels)?;
    let key = requirement.key();
    let wanted = requirement.value()?;
    let meets_others = matches_nothing && selector.requirements().nth(1).is_some();
    let (has_key, has) = if let Some(has) = labels.get(key) {
        // Versions and shards differ by a digit on purpose.
        let is_numbered =
            has.chars().filter(|c| !c.is_ascii_digit()).eq(wanted.chars().filter(|c| !c.is_ascii_digit()));
        (meets_others || (is_typo(has, wanted) && (matches_nothing || !is_numbered))).then_some((key, has))?
    } else {
        let mut same_value = labels.iter().filter(|(_, value)| **value == wanted);
        match same_value.find(|(other, _)| matches_nothing || is_typo(other, key)) {
            Some((other, value)) => (other.as_str(), value),
            None => return meets_others.then(|| format!("no label {key}={wanted}")),
        }
    };
    Some(format!("{has_key}={has} in place of {key}={wanted}"))
}

/// The requirement that shuts out a Pod which the others would take, such as `!quarantined`.
fn exclusion(selector: &Selector, labels: &Labels) -> Option<String> {
    let is_negative = |requirement: Requirement<'_>| requirement.matches(&Labels::default());
    let requirement = only_unmet(selector, labels).filter(|it| is_negative(*it))?;
    let has = labels.get(requirement.key()).filter(|_| !selector.requirements().all(is_negative))?;
    Some(format!("{}={has} fails the requirement {requirement}", requirement.key()))
}

/// `services` are all that the namespace has.
pub fn causes(
    snapshot: &Snapshot,
    service: &Service,
    services: &[Service],
    matches_nothing: bool,
) -> Vec<Cause> {
    let Some(selector) = service.effective_selector().filter(|_| service.selects_pods()) else {
        return Vec::new();
    };
    let pods = || snapshot.pods_in(&service.namespace).iter().filter(|pod| !pod.finished);
    let has_service = |pod: &Pod| {
        services
            .iter()
            .any(|it| it.namespace == pod.namespace && it.selects_pods() && it.matches(&pod.labels))
    };
    let slips = pods().filter_map(|pod| {
        let slip =
            slip(&selector, &pod.labels, matches_nothing).filter(|_| matches_nothing || !has_service(pod))?;
        Some(PodNote::new(&pod.name, slip))
    });
    let excluded = pods().filter_map(|pod| Some(PodNote::new(&pod.name, exclusion(&selector, &pod.labels)?)));
    let elsewhere = snapshot.pods.iter().chain(&snapshot.pods_elsewhere).take_while(|_| matches_nothing);
    let elsewhere =
        elsewhere.filter(|pod| !pod.finished && selector.matches(&pod.labels)).map(|pod| PodNote {
            namespace: Some(pod.namespace.to_string()),
            ..PodNote::new(&pod.name, format!("in namespace {}", pod.namespace))
        });
    let found = [
        Cause::hint(
            Reason::NearMiss,
            "Pods nearly match the selector.",
            "If it is a typo, correct the Pods' label or the selector.",
        )
        .about(slips.collect()),
        Cause::hint(
            Reason::PodsInOtherNamespace,
            "Pods in another namespace match the selector.",
            "A Service selects only in its own namespace, so move it or them.",
        )
        .about(elsewhere.collect()),
        Cause::hint(Reason::PodExcluded, "The selector shuts Pods out.", "Nothing, if that is intended.")
            .about(excluded.collect()),
    ];
    found.into_iter().flatten().collect()
}
