//! Finds the Pods that a selector may match, so that many Services cost no more each than a few.

use std::collections::HashMap;
use std::ops::Range;

use endpointslice_core::Name;
use endpointslice_core::cluster::{Pod, Selector};

/// For each label's key and value, the places of the Pods that have it, in order.
pub struct PodIndex(HashMap<Name, HashMap<Name, Vec<usize>>>);

impl PodIndex {
    pub fn new(pods: &[Pod]) -> Self {
        let mut index = HashMap::<Name, HashMap<Name, Vec<usize>>>::new();
        for (at, pod) in pods.iter().enumerate() {
            for (key, value) in pod.labels.iter() {
                index.entry(key.clone()).or_default().entry(value.clone()).or_default().push(at);
            }
        }
        Self(index)
    }

    fn having(&self, key: &str, value: &str, within: &Range<usize>) -> &[usize] {
        let all = self.0.get(key).and_then(|values| values.get(value)).map_or(&[][..], Vec::as_slice);
        &all[all.partition_point(|at| *at < within.start)..all.partition_point(|at| *at < within.end)]
    }

    /// The places that meet the selector's rarest requirement, in order.
    pub fn candidates(&self, selector: &Selector, within: Range<usize>) -> Vec<usize> {
        let by_requirement = selector.requirements().filter_map(|requirement| {
            let values = requirement.values()?.into_iter();
            Some(Vec::from_iter(values.map(|value| self.having(requirement.key(), value, &within))))
        });
        let Some(rarest) = by_requirement.min_by_key(|lists| lists.iter().map(|it| it.len()).sum::<usize>())
        else {
            return within.collect();
        };
        let mut places = rarest.concat();
        places.sort_unstable();
        places.dedup();
        places
    }
}
