//! The annotation on a steered slice: words with spaces between, such as `1 hints keep=1 zone=a`.

use std::collections::BTreeSet;

use crate::cluster::Place;
use crate::model::{Conditions, Endpoint, Name, Slice};
use crate::traffic::{Diversion, Reason};

/// The annotation that tells the admission policy what to keep up in a slice.
pub const ANNOTATION: &str = "endpointslice-controller/steered";
const VERSION: &str = "1";

/// The more severe sorts first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Mark {
    Dead(Name),
    Drained(Place),
}

impl Mark {
    pub(crate) fn of(diversion: &Diversion) -> Self {
        if diversion.reason.withdraws() {
            Self::Dead(diversion.place.name().clone())
        } else {
            Self::Drained(diversion.place.clone())
        }
    }

    /// Those that would cover an endpoint.
    pub(super) fn around(endpoint: &Endpoint) -> impl Iterator<Item = Self> {
        let drained = Place::of(endpoint).into_iter().flatten().map(Self::Drained);
        endpoint.node().cloned().map(Self::Dead).into_iter().chain(drained)
    }

    pub(crate) fn place(&self) -> Place {
        match self {
            Self::Dead(node) => Place::Node(node.clone()),
            Self::Drained(place) => place.clone(),
        }
    }

    pub(super) fn conditions(&self) -> Conditions {
        match self {
            Self::Dead(_) => Reason::Dead.conditions(),
            Self::Drained(_) => Reason::Drain.conditions(),
        }
    }
}

#[derive(Default)]
pub(super) struct Marks {
    pub(super) places: BTreeSet<Mark>,
    /// The hints are ours.
    pub(super) hints: bool,
    /// The policy must leave the slice a ready endpoint.
    pub(super) keeps_one: bool,
}

/// Whether a slice has the [annotation](ANNOTATION).
pub fn is_marked(slice: &Slice) -> bool {
    slice.annotations.get(ANNOTATION).is_some()
}

impl Marks {
    pub(super) fn of(slice: &Slice) -> Self {
        let mut marks = Self::default();
        for word in slice.annotations.get(ANNOTATION).into_iter().flat_map(|text| text.split(' ')) {
            marks.hints |= word == "hints";
            marks.keeps_one |= word == "keep=1";
            marks.places.extend(match word.split_once('=') {
                Some(("dead", node)) => Some(Mark::Dead(node.into())),
                Some(("node", node)) => Some(Mark::Drained(Place::Node(node.into()))),
                Some(("zone", zone)) => Some(Mark::Drained(Place::Zone(zone.into()))),
                _ => None,
            });
        }
        marks
    }

    pub(super) fn put_on(&self, slice: &mut Slice) {
        slice.annotations = slice.annotations.without(ANNOTATION);
        if self.places.is_empty() && !self.hints {
            return;
        }
        let mut words = vec![VERSION.to_owned()];
        words.extend(self.hints.then(|| "hints".into()));
        words.extend((self.keeps_one && !self.places.is_empty()).then(|| "keep=1".into()));
        words.extend(self.places.iter().map(|mark| match mark {
            Mark::Dead(node) => format!("dead={node}"),
            Mark::Drained(Place::Node(node)) => format!("node={node}"),
            Mark::Drained(Place::Zone(zone)) => format!("zone={zone}"),
        }));
        slice.annotations =
            slice.annotations.overlaid(&[(ANNOTATION, words.join(" "))].into_iter().collect());
    }
}
