//! Topology hints: which kind a set of slices gets, and each zone's quota under `Auto`.

use super::{Demand, Endpoint, MaxOverload, Name};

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
    /// As little traffic as possible crosses zones, with no endpoint above this overload. See [`crate::zones`].
    Bounded(Demand, MaxOverload),
}

impl Hints {
    /// Whether an endpoint's hints depend on the other endpoints.
    pub(crate) fn are_shared_out(&self) -> bool {
        matches!(self, Self::Auto(_) | Self::Bounded(..))
    }

    /// Where hints are shared out, this is only the starting point.
    pub(crate) fn apply(&self, endpoint: Endpoint) -> Endpoint {
        let (zone, node) = match self {
            Self::AsGiven => return endpoint,
            Self::SameZone | Self::Auto(_) | Self::Bounded(..) if endpoint.is_ready() => {
                (endpoint.zone().cloned(), None)
            }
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
    pub(crate) millicores: Demand,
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

/// Why [`Hints::Auto`] or [`Hints::Bounded`] gives no hints.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum NoHints {
    /// It is not asked for.
    #[error("the Service asks for neither topology-mode Auto nor a bound on zone overload")]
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
    /// There are more zones than one endpoint can be hinted for.
    #[error("the Nodes are in more than eight zones, which is the most that one endpoint can be hinted for")]
    TooManyZones,
    /// No zone sends any traffic.
    #[error(
        "the demand is unknown: no ready Pod matches the client selector, or no Ready worker Node has CPU"
    )]
    NoDemand,
    /// Some endpoints lack a port that others have, and are too few to keep the bound on every port.
    #[error("some Pods lack a port that others have, and no hints would keep the bound on every port")]
    MixedPorts,
}

impl Zones {
    /// Each zone and its part of all counted CPU, from 0 to 1, sorted by zone.
    pub fn shares(&self) -> impl Iterator<Item = (&Name, f64)> + Clone {
        self.millicores.shares().filter(|(_, share)| *share > 0.0)
    }

    /// The demand, if each zone's clients send in proportion to its CPU. It names the zones without counted CPU too.
    pub fn demand(&self) -> &Demand {
        &self.millicores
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
        if self.shares().count() < 2 {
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
        Self { millicores: pairs.into_iter().collect(), incomplete_node: None }
    }
}
