//! Topology hints: which kind a set of slices gets, and each zone's quota under `Auto`.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Endpoint, Name};

/// Where the hints of a set of slices come from. Only ready endpoints get computed hints.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Hints {
    /// Each endpoint keeps the hints that it was given, if any.
    #[default]
    AsGiven,
    /// No endpoint has hints.
    Off,
    /// Each endpoint is hinted for its own zone, as under `trafficDistribution: PreferSameZone`.
    SameZone,
    /// Each endpoint is hinted for its own zone and Node, as under `trafficDistribution: PreferSameNode`.
    SameNode,
    /// Endpoints are shared out among zones by CPU, as under `topology-mode: Auto`.
    Auto(Zones),
}

impl Hints {
    /// Under `Auto` this is the starting point, from which some endpoints are then lent to other zones.
    pub(crate) fn apply(&self, endpoint: Endpoint) -> Endpoint {
        let (zone, node) = match self {
            Self::AsGiven => return endpoint,
            Self::SameZone | Self::Auto(_) if endpoint.is_ready() => (endpoint.zone().cloned(), None),
            Self::SameNode if endpoint.is_ready() => (endpoint.zone().cloned(), endpoint.node().cloned()),
            _ => (None, None),
        };
        endpoint.with_hints(zone, node)
    }
}

/// Each zone's allocatable CPU, by which [`Hints::Auto`] shares out endpoints.
///
/// Collect it from `(zone, millicores)` pairs, or from [Nodes](crate::cluster::Node).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Zones {
    pub(crate) millicores: Arc<[(Name, u128)]>,
    /// A counted Node that lacks a zone or CPU.
    pub(crate) incomplete_node: Option<Name>,
}

/// How many ready endpoints a zone is due under [`Hints::Auto`].
#[derive(Clone, Debug, PartialEq)]
pub struct ZoneQuota {
    /// The zone.
    pub zone: Name,
    /// The fewest endpoints that keep it within 20% of an even load.
    pub minimum: usize,
    /// The number that lending aims for.
    pub target: f64,
    /// The most that leave every other zone its minimum.
    pub maximum: usize,
}

/// Why [`Hints::Auto`] gives no hints.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum NoHints {
    /// It is not asked for.
    #[error("the Service does not ask for topology-mode Auto")]
    NotRequested,
    /// This Ready worker Node lacks a zone label or allocatable CPU.
    #[error("Node {0} has no zone label or no allocatable CPU")]
    IncompleteNode(Name),
    /// The Ready worker Nodes are in fewer than two zones.
    #[error("the Ready worker Nodes are in fewer than two zones")]
    TooFewZones,
    /// There are too few ready endpoints to give each zone its minimum.
    #[error("there are too few ready endpoints to give each zone its share")]
    TooFewEndpoints,
    /// A ready endpoint has no zone.
    #[error("a ready endpoint has no zone")]
    EndpointWithoutZone,
}

impl Zones {
    /// Each zone and its part of all counted CPU, from 0 to 1, sorted by zone.
    pub fn shares(&self) -> impl Iterator<Item = (&Name, f64)> + Clone {
        let total: u128 = self.millicores.iter().map(|(_, cpu)| cpu).sum();
        self.millicores.iter().map(move |(zone, cpu)| (zone, *cpu as f64 / total as f64))
    }

    /// Each zone's quota of the ready ones among `endpoints`, which are of one address type, sorted by zone.
    ///
    /// # Errors
    /// The cause, if these endpoints get no hints.
    pub fn quotas<'a>(
        &self,
        endpoints: impl IntoIterator<Item = &'a Endpoint>,
    ) -> Result<Vec<ZoneQuota>, NoHints> {
        let ready = endpoints.into_iter().filter(|endpoint| endpoint.is_ready());
        let (count, zoneless) = ready.fold((0, false), |(count, zoneless), endpoint| {
            (count + 1, zoneless || endpoint.zone().is_none())
        });
        self.allocate(count, zoneless)
    }

    pub(crate) fn allocate(&self, ready: usize, any_zoneless: bool) -> Result<Vec<ZoneQuota>, NoHints> {
        if let Some(node) = &self.incomplete_node {
            return Err(NoHints::IncompleteNode(node.clone()));
        }
        if self.millicores.len() < 2 {
            return Err(NoHints::TooFewZones);
        }
        let quota = |(zone, share): (&Name, f64)| {
            let even = share * ready as f64;
            // In this order, so that it rounds as in kube-controller-manager.
            let minimum = (even * (1.0 / 1.2)).ceil();
            ZoneQuota { zone: zone.clone(), minimum: minimum as usize, target: even.max(minimum), maximum: 0 }
        };
        let mut quotas: Vec<ZoneQuota> = self.shares().map(quota).collect();
        let needed = quotas.iter().map(|quota| quota.minimum).sum::<usize>().max(quotas.len());
        let spare = ready.checked_sub(needed).ok_or(NoHints::TooFewEndpoints)?;
        if any_zoneless {
            return Err(NoHints::EndpointWithoutZone);
        }
        for quota in &mut quotas {
            quota.maximum = quota.minimum + spare;
        }
        Ok(quotas)
    }
}

impl<Z: Into<Name>> FromIterator<(Z, u64)> for Zones {
    fn from_iter<I: IntoIterator<Item = (Z, u64)>>(pairs: I) -> Self {
        let mut sums = BTreeMap::<Name, u128>::new();
        for (zone, millicores) in pairs.into_iter().filter(|(_, millicores)| *millicores > 0) {
            *sums.entry(zone.into()).or_default() += u128::from(millicores);
        }
        Self { millicores: Vec::from_iter(sums).into(), incomplete_node: None }
    }
}
