//! The Pods that a selector was probably meant to match.

use std::collections::{HashMap, HashSet};

use endpointslice_core::cluster::{Pod, Requirement, Selector, Service};
use endpointslice_core::{Labels, Name};

use super::cause::{Cause, PodNote, Reason};
use crate::program::tools::source::Snapshot;

/// The most Pods that a cause here names.
const NAMED: usize = 20;
/// How many Pods are compared with selectors in all. Each with each would take quadratic time.
const COMPARISONS: usize = 100_000;
/// Each Service is compared with at least so many.
const LEAST_COMPARISONS: usize = 50;

fn is_typo(has: &str, wanted: &str) -> bool {
    let allowed = if wanted.len() > 4 { 2 } else { 1 };
    has.len().abs_diff(wanted.len()) <= allowed
        && strsim::damerau_levenshtein(&has.to_lowercase(), &wanted.to_lowercase()) <= allowed
}

fn only_unmet<'a>(selector: &'a Selector, labels: &Labels) -> Option<Requirement<'a>> {
    let mut unmet = selector.requirements().filter(|requirement| !requirement.matches(labels));
    let first = unmet.next()?;
    unmet.next().is_none().then_some(first)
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
    if selector.requirements().all(is_negative) {
        return None;
    }
    let has = labels.get(requirement.key())?;
    Some(format!("{}={has} fails the requirement {requirement}", requirement.key()))
}

/// The Pods that have not finished, by namespace.
pub struct Candidates<'a> {
    snapshot: &'a Snapshot,
    /// Those that no Service selects come first. Each has whether one does.
    by_namespace: HashMap<&'a Name, Vec<(bool, &'a Pod)>>,
    most: usize,
}

impl<'a> Candidates<'a> {
    /// `services` are all that there are, of which `asked` will be looked at.
    pub fn new(snapshot: &'a Snapshot, services: &[Service], asked: usize) -> Self {
        let selected = services.iter().flat_map(|service| snapshot.pods_of(service));
        let selected: HashSet<(&Name, &Name)> = selected.map(|pod| (&pod.namespace, &pod.name)).collect();
        let mut by_namespace = HashMap::<&Name, Vec<(bool, &Pod)>>::new();
        for pod in snapshot.pods.iter().filter(|pod| !pod.finished) {
            by_namespace
                .entry(&pod.namespace)
                .or_default()
                .push((selected.contains(&(&pod.namespace, &pod.name)), pod));
        }
        for pods in by_namespace.values_mut() {
            pods.sort_by_key(|(is_selected, _)| *is_selected);
        }
        Self { snapshot, by_namespace, most: (COMPARISONS / asked.max(1)).max(LEAST_COMPARISONS) }
    }

    /// Whether some of the Pods beside this Service are passed over.
    pub fn is_cut_short(&self, service: &Service) -> bool {
        self.by_namespace.get(&service.namespace).is_some_and(|pods| pods.len() > self.most)
    }

    pub fn causes(&self, service: &Service, matches_nothing: bool) -> Vec<Cause> {
        let (Some(selector), true) = (service.effective_selector(), service.selects_pods()) else {
            return Vec::new();
        };
        let pods = || self.by_namespace.get(&service.namespace).into_iter().flatten().take(self.most);
        let suspects = pods().filter(|(is_selected, _)| matches_nothing || !is_selected);
        let slips = suspects.filter_map(|(_, pod)| {
            Some(PodNote::new(&pod.name, slip(&selector, &pod.labels, matches_nothing)?))
        });
        let excluded =
            pods().filter_map(|(_, pod)| Some(PodNote::new(&pod.name, exclusion(&selector, &pod.labels)?)));
        let elsewhere =
            if matches_nothing { self.snapshot.pods_matching(None, &selector) } else { Vec::new() };
        let elsewhere = elsewhere.into_iter().filter(|pod| !pod.finished).map(|pod| PodNote {
            namespace: Some(pod.namespace.to_string()),
            ..PodNote::new(&pod.name, format!("in namespace {}", pod.namespace))
        });
        let found = [
            Cause::hint(
                Reason::NearMiss,
                "Pods nearly match the selector.",
                "If it is a typo, correct the Pods' label or the selector.",
            )
            .about(slips.take(NAMED).collect()),
            Cause::hint(
                Reason::PodsInOtherNamespace,
                "Pods in another namespace match the selector.",
                "A Service selects only in its own namespace, so move it or them.",
            )
            .about(elsewhere.take(NAMED).collect()),
            Cause::hint(Reason::PodExcluded, "The selector shuts Pods out.", "Nothing, if that is intended.")
                .about(excluded.take(NAMED).collect()),
        ];
        found.into_iter().flatten().collect()
    }
}
