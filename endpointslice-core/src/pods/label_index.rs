//! Which Services select a Pod, and which Pods a Service selects, without a scan.
//!
//! Pods that no selector can tell apart form a group, and selectors are matched against groups. So a label that is
//! each Pod's own costs no group unless a selector names its key. A selector is filed under one of its requirements,
//! the one with the fewest others, so a label that every Service shares costs nothing.
//!
//! A selector takes a bounded number of entries here, however many keys and values it has.

use hashbrown::HashMap;

use super::ids::{GroupId, PodId, Selecting};
use crate::cluster::{ClientsId, Operator, Requirement, Selector, ServiceId};
use crate::collections::{Arena, SortedSet};
use crate::model::{Interner, Labels, Name};

/// A requirement with more values is filed under its key alone.
const MOST_VALUES: usize = 4;
/// A selector with more requirements names every key of its namespace at once.
const MOST_KEYS: usize = 16;

pub(super) type Groups = Arena<Group, Labels>;

/// A namespace, and perhaps a label key in it, and perhaps that key's value.
type Anchor = (Name, Option<Name>, Option<Name>);

/// A namespace, and a label key in it or else all of them.
type NamedKey = (Name, Option<Name>);

pub(super) struct Group {
    namespace: Name,
    /// Its Pods' labels, with empty values for the keys that no selector names.
    pub(super) labels: Labels,
    pub(super) pods: SortedSet<PodId>,
    selected_by: SortedSet<Selecting, 2>,
}

impl Group {
    /// In order.
    pub(super) fn services(&self) -> SortedSet<ServiceId> {
        let mut services = SortedSet::default();
        for selecting in self.selected_by.iter() {
            if let Selecting::Service(id) = selecting {
                services.insert(*id);
            }
        }
        services
    }

    /// The client selectors that match its Pods.
    pub(super) fn clients(&self) -> impl Iterator<Item = ClientsId> {
        self.selected_by.iter().filter_map(|selecting| match selecting {
            Selecting::Clients(id) => Some(*id),
            Selecting::Service(_) => None,
        })
    }
}

#[derive(Default)]
struct Bucket {
    groups: SortedSet<GroupId>,
    selectors: SortedSet<Selecting, 2>,
}

#[derive(Default)]
pub(super) struct LabelIndex {
    pub(super) groups: Groups,
    by_labels: HashMap<(Name, Labels), GroupId>,
    buckets: HashMap<Anchor, Bucket>,
    /// The keys whose values groups hold, by namespace, and how many requirements name each. One that none names any
    /// more stays as long as a Pod has it, so that editing a Service regroups nothing.
    named_keys: HashMap<NamedKey, usize>,
}

/// The anchors of which a group that meets `requirement` has one.
fn anchors(namespace: &Name, requirement: Requirement<'_>) -> Vec<Anchor> {
    let under_key =
        |value: Option<&str>| (namespace.clone(), Some(requirement.key().into()), value.map(Name::from));
    match requirement.operator() {
        Operator::In(values) if values.iter().nth(MOST_VALUES).is_none() => {
            values.iter().map(Some).map(under_key).collect()
        }
        Operator::In(_) | Operator::Exists | Operator::GreaterThan(_) | Operator::LessThan(_) => {
            vec![under_key(None)]
        }
        Operator::NotIn(_) | Operator::DoesNotExist => vec![(namespace.clone(), None, None)],
    }
}

fn keys_named_by(namespace: &Name, selector: &Selector) -> Vec<NamedKey> {
    if selector.requirements().nth(MOST_KEYS).is_some() {
        return vec![(namespace.clone(), None)];
    }
    selector.requirements().map(|requirement| (namespace.clone(), Some(requirement.key().into()))).collect()
}

impl LabelIndex {
    fn is_named(&self, namespace: &Name, key: &Name) -> bool {
        self.named_keys.contains_key(&(namespace.clone(), Some(key.clone())))
            || self.named_keys.contains_key(&(namespace.clone(), None))
    }

    fn anchors_of(&self, namespace: &Name, labels: &Labels) -> Vec<Anchor> {
        let mut all = vec![(namespace.clone(), None, None)];
        for (key, value) in labels.iter() {
            all.push((namespace.clone(), Some(key.clone()), None));
            all.extend(
                self.is_named(namespace, key)
                    .then(|| (namespace.clone(), Some(key.clone()), Some(value.clone()))),
            );
        }
        all
    }

    /// The group for these labels, made if need be. `selects` says whether a selector matches them.
    pub(super) fn group(
        &mut self,
        namespace: &Name,
        labels: &Labels,
        interner: &mut Interner,
        selects: impl Fn(Selecting) -> bool,
    ) -> GroupId {
        let shown = |(key, value): (&Name, &Name)| {
            (key.clone(), if self.is_named(namespace, key) { value.clone() } else { Name::default() })
        };
        let key = (namespace.clone(), labels.iter().map(shown).collect());
        if let Some(&id) = self.by_labels.get(&key) {
            return id;
        }
        let labels = interner.labels(&key.1);
        let id = self.groups.insert(Group {
            namespace: namespace.clone(),
            labels: labels.clone(),
            pods: SortedSet::default(),
            selected_by: SortedSet::default(),
        });
        for anchor in self.anchors_of(namespace, &labels) {
            let bucket = self.buckets.entry(anchor).or_default();
            bucket.groups.insert(id);
            for &selecting in bucket.selectors.iter().filter(|&&selecting| selects(selecting)) {
                self.groups[id].selected_by.insert(selecting);
            }
        }
        self.by_labels.insert((key.0, labels), id);
        id
    }

    pub(super) fn remove_pod(&mut self, id: GroupId, pod: PodId) {
        self.groups[id].pods.remove(pod);
        if self.groups[id].pods.is_empty() {
            self.remove_group(id);
        }
    }

    fn remove_group(&mut self, id: GroupId) -> Group {
        let group = self.groups.remove(id);
        self.edit_buckets(self.anchors_of(&group.namespace, &group.labels), |bucket| {
            bucket.groups.remove(id)
        });
        for key in group.labels.iter().map(|(key, _)| Some(key.clone())).chain([None]) {
            self.forget_if_unused((group.namespace.clone(), key));
        }
        self.by_labels.remove(&(group.namespace.clone(), group.labels.clone()));
        group
    }

    /// Notes the keys that a selector names. Returns the groups that this dissolves, whose Pods need new ones.
    pub(super) fn name_keys(&mut self, namespace: &Name, selector: &Selector) -> Vec<Group> {
        let mut dissolved = Vec::new();
        for named in keys_named_by(namespace, selector) {
            if !self.named_keys.contains_key(&named) {
                let groups = self.groups_with(&named).to_vec();
                dissolved.extend(groups.into_iter().rev().map(|id| self.remove_group(id)));
            }
            *self.named_keys.entry(named).or_default() += 1;
        }
        dissolved
    }

    fn groups_with(&self, (namespace, key): &NamedKey) -> &[GroupId] {
        self.groups_at(&(namespace.clone(), key.clone(), None))
    }

    fn forget_if_unused(&mut self, named: NamedKey) {
        if self.named_keys.get(&named) == Some(&0) && self.groups_with(&named).is_empty() {
            self.named_keys.remove(&named);
        }
    }

    /// Files a selector whose keys have been named, and returns the Pods that it selects.
    pub(super) fn add_selector(
        &mut self,
        selecting: Selecting,
        namespace: &Name,
        selector: &Selector,
    ) -> Vec<PodId> {
        let crowding = |anchors: &Vec<Anchor>| {
            let buckets = anchors.iter().filter_map(|anchor| self.buckets.get(anchor));
            let (selectors, groups) = buckets
                .fold((0, 0), |sum, bucket| (sum.0 + bucket.selectors.len(), sum.1 + bucket.groups.len()));
            (anchors.iter().map(|(_, key, value)| (key.is_none(), value.is_none())).max(), selectors, groups)
        };
        let choices = selector.requirements().map(|requirement| anchors(namespace, requirement));
        for anchor in choices.min_by_key(crowding).unwrap_or_default() {
            self.buckets.entry(anchor).or_default().selectors.insert(selecting);
        }
        let mut pods = Vec::new();
        for id in self.selected(namespace, selector) {
            self.groups[id].selected_by.insert(selecting);
            pods.extend_from_slice(&self.groups[id].pods);
        }
        pods
    }

    pub(super) fn remove_selector(&mut self, selecting: Selecting, namespace: &Name, selector: &Selector) {
        for id in self.selected(namespace, selector) {
            self.groups[id].selected_by.remove(selecting);
        }
        for requirement in selector.requirements() {
            self.edit_buckets(anchors(namespace, requirement), |bucket| bucket.selectors.remove(selecting));
        }
        for named in keys_named_by(namespace, selector) {
            self.named_keys.entry(named.clone()).and_modify(|count| *count -= 1);
            self.forget_if_unused(named);
        }
    }

    pub(super) fn pods_selected_by(&self, namespace: &Name, selector: &Selector) -> Vec<PodId> {
        self.selected(namespace, selector).into_iter().flat_map(|id| self.groups[id].pods.to_vec()).collect()
    }

    fn groups_at(&self, anchor: &Anchor) -> &[GroupId] {
        self.buckets.get(anchor).map_or(&[], |bucket| &bucket.groups)
    }

    fn selected(&self, namespace: &Name, selector: &Selector) -> Vec<GroupId> {
        let choices = selector.requirements().map(|requirement| anchors(namespace, requirement));
        let size =
            |anchors: &Vec<Anchor>| anchors.iter().map(|anchor| self.groups_at(anchor).len()).sum::<usize>();
        let fewest = choices.min_by_key(size).unwrap_or_default();
        let candidates = fewest.iter().flat_map(|anchor| self.groups_at(anchor)).copied();
        candidates.filter(|&id| selector.matches(&self.groups[id].labels)).collect()
    }

    fn edit_buckets(&mut self, anchors: Vec<Anchor>, edit: impl Fn(&mut Bucket)) {
        for anchor in anchors {
            let Some(bucket) = self.buckets.get_mut(&anchor) else { continue };
            edit(bucket);
            if bucket.groups.is_empty() && bucket.selectors.is_empty() {
                self.buckets.remove(&anchor);
            }
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.groups.is_empty()
            && self.by_labels.is_empty()
            && self.buckets.is_empty()
            && self.named_keys.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_selector_takes_no_more_entries_than_a_short_one() {
        let words: Vec<String> = (0..2000).map(|number| format!("w{number}")).collect();
        for text in [format!("k in ({})", words.join(",")), words.join(","), words.join("=,")] {
            let mut index = LabelIndex::default();
            let selector = text.parse().unwrap();
            index.name_keys(&"shop".into(), &selector);
            index.add_selector(
                Selecting::Service(Arena::<(), _>::default().next_id()),
                &"shop".into(),
                &selector,
            );
            assert_eq!((index.buckets.len(), index.named_keys.len()), (1, 1));
        }
    }
}
