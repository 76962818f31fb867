use crate::collections::SortedSet;
use crate::model::{AddressType, Hints, Labels, Name, OwnerReference, Slice};
use crate::zones::Searches;

/// What all of one owner's slices must look like.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Rules {
    pub(crate) namespace: Name,
    pub(crate) service: Name,
    /// Exactly these.
    pub(crate) labels: Labels,
    /// At least these.
    pub(crate) annotations: Labels,
    pub(crate) owner: Option<OwnerReference>,
    pub(crate) max: usize,
    /// The size up to which slices take new endpoints, if that is less than `max`.
    pub(crate) small: Option<usize>,
    /// The source asks for as few slices as can be, even if endpoints must move for that.
    pub(crate) asks_for_packing: bool,
    /// A quota calls for the same.
    pub(crate) is_quota_full: bool,
    /// Older additions go before a withdrawal even where that takes another write, which a stateless plan must not.
    pub(crate) makes_before_break: bool,
    pub(crate) hints: Hints,
    pub(crate) searches: Searches,
    /// The families that keep one empty slice when they have no endpoints.
    pub(crate) placeholders: SortedSet<AddressType>,
    /// Some traffic may go only to endpoints on its own Node.
    pub(crate) is_node_local: bool,
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            namespace: Name::default(),
            service: Name::default(),
            labels: Labels::default(),
            annotations: Labels::default(),
            owner: None,
            max: 100,
            small: None,
            asks_for_packing: false,
            is_quota_full: false,
            makes_before_break: false,
            hints: Hints::default(),
            searches: Searches::default(),
            placeholders: SortedSet::default(),
            is_node_local: false,
        }
    }
}

impl Rules {
    pub(crate) fn bare(namespace: Name, service: Name) -> Self {
        Self { namespace, service, ..Self::default() }
    }

    /// The size up to which slices take new endpoints.
    pub(super) fn fill(&self) -> usize {
        if self.packs_fully() { self.max } else { self.small.unwrap_or(self.max) }
    }

    pub(super) fn packs_fully(&self) -> bool {
        self.asks_for_packing || self.is_quota_full
    }

    pub(crate) fn without_placeholders(&self) -> Self {
        Self { placeholders: SortedSet::default(), ..self.clone() }
    }

    /// False for a previous owner's slice, which the garbage collector may take at any moment.
    pub(crate) fn may_reuse(&self, slice: &Slice) -> bool {
        self.owner.as_ref().is_none_or(|ours| slice.owners.iter().any(|owner| owner.uid == ours.uid))
    }

    pub(super) fn metadata_is_current(&self, slice: &Slice) -> bool {
        slice.labels == self.labels && slice.annotations.includes(&self.annotations)
    }

    /// Other people's annotations, finalizers and owners stay.
    pub(super) fn update_metadata(&self, slice: &mut Slice) {
        slice.labels = self.labels.clone();
        slice.annotations = slice.annotations.overlaid(&self.annotations);
    }

    pub(super) fn new_slice(&self, address_type: AddressType) -> Slice {
        let mut slice = Slice::new(&self.namespace, Name::default(), address_type);
        slice.generate_name = Some(format!("{}-", self.service).into());
        slice.owners.extend(self.owner.clone());
        slice
    }
}
