use std::collections::BTreeMap;
use std::sync::Arc;

use super::Name;

/// How a Service's traffic is divided among the zones that it comes from.
///
/// Collect it from `(zone, weight)` pairs. Name every zone that has a Node, if need be with a weight of 0, since some
/// proxies give a zone that no endpoint is hinted for no endpoint at all.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Demand(Arc<[(Name, u128)]>);

impl Demand {
    pub(crate) fn from_sums(sums: BTreeMap<Name, u128>) -> Self {
        Self(Vec::from_iter(sums).into())
    }

    /// Each zone and its part of the traffic, from 0 to 1, sorted by zone.
    pub fn shares(&self) -> impl Iterator<Item = (&Name, f64)> + Clone {
        let total: u128 = self.0.iter().map(|(_, weight)| weight).sum();
        self.0.iter().map(move |(zone, weight)| (zone, *weight as f64 / total.max(1) as f64))
    }

    /// Whether no zone sends anything.
    pub fn is_zero(&self) -> bool {
        self.0.iter().all(|(_, weight)| *weight == 0)
    }

    /// The same zones, weighted by how many `clients` each has.
    #[must_use]
    pub fn with_clients<'a>(&self, clients: impl IntoIterator<Item = (&'a Name, u64)>) -> Self {
        let counts = clients.into_iter().map(|(zone, count)| (zone.clone(), count));
        self.0.iter().map(|(zone, _)| (zone.clone(), 0)).chain(counts).collect()
    }
}

impl<Z: Into<Name>> FromIterator<(Z, u64)> for Demand {
    fn from_iter<I: IntoIterator<Item = (Z, u64)>>(pairs: I) -> Self {
        let mut sums = BTreeMap::<Name, u128>::new();
        for (zone, weight) in pairs {
            *sums.entry(zone.into()).or_default() += u128::from(weight);
        }
        Self::from_sums(sums)
    }
}
