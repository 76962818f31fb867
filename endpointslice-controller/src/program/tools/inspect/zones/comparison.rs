//! One Service's traffic under each kind of hints. The field names are in the JSON, so they never change.

use std::collections::{BTreeMap, HashSet};
use std::net::Ipv6Addr;

use endpointslice_core::cluster::{Place, Service};
use endpointslice_core::reconciler::{Diverted, Reach};
use endpointslice_core::zones::{self, MaxOverload};
use endpointslice_core::{Endpoint, Hints, Name, NoHints, Ports, Slice, SliceSet, Zones};
use serde::Serialize;

use crate::program::tools::inspect::senders::Senders;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Comparison<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
    /// 0 if demand is taken from Node CPU.
    pub client_pods: u64,
    pub zones: Vec<Zone>,
    pub now: Outcome,
    pub no_hints: Outcome,
    pub auto: Outcome,
    pub prefer_same_zone: Outcome,
    pub bounded: Outcome,
    pub max_zone_overload: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drain: Option<DrainPreview>,
}

#[derive(Default, Serialize)]
pub struct Zone {
    /// Empty for the Pods that are in none.
    pub zone: String,
    pub pods: usize,
    pub demand: f64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    pub crossing: f64,
    pub overload: f64,
    pub hottest_pod: String,
    /// Why this kind gives no hints here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub off: Option<String>,
}

impl Outcome {
    /// `hinted` stand for `ready`, in the same order.
    fn new(ready: &[Endpoint], hinted: &[Endpoint], senders: &Senders) -> Self {
        let traffic = senders.traffic(hinted);
        let hottest = ready.iter().zip(&traffic.loads).max_by(|a, b| a.1.total_cmp(b.1));
        let hottest_pod = hottest.map(|(endpoint, _)| name_of(endpoint)).unwrap_or_default();
        Self {
            crossing: rounded(traffic.crossing),
            overload: rounded(traffic.overload),
            hottest_pod,
            off: None,
        }
    }

    pub fn under(
        bound: MaxOverload,
        service: &Service,
        ready: &[Endpoint],
        senders: &Senders,
    ) -> Result<Self, NoHints> {
        let mut hinted = stand_ins(ready);
        zones::assign_for(&senders.demand(), bound, service.external_local, &mut hinted)?;
        Ok(Self::new(ready, &hinted, senders))
    }
}

/// What becomes of the ready Pods on the drained Nodes.
#[derive(Serialize)]
pub struct DrainPreview {
    pub drained: usize,
    pub kept: usize,
}

impl DrainPreview {
    pub fn new(diversions: &[Diverted], places: &[Place]) -> Self {
        let mut drained = HashSet::new();
        let mut kept = HashSet::new();
        for it in diversions.iter().filter(|it| places.contains(&it.diversion.place)) {
            if matches!(it.reach, Reach::Moved | Reach::Moving) { &mut drained } else { &mut kept }
                .extend(&it.pods);
        }
        Self { drained: drained.len(), kept: kept.difference(&drained).count() }
    }
}

impl<'a> Comparison<'a> {
    /// `ready` are the endpoints that get its traffic, with the hints that they have.
    pub fn new(
        service: &'a Service,
        ready: &[Endpoint],
        senders: &Senders,
        node_zones: &Zones,
        bound: MaxOverload,
        unbounded: Option<&NoHints>,
    ) -> anyhow::Result<Self> {
        let outcome = |hinted: &[Endpoint], off: Option<String>| Outcome {
            off,
            ..Outcome::new(ready, hinted, senders)
        };
        let bare = stand_ins(ready);
        let no_auto = node_zones.quotas(&bare).err();
        Ok(Self {
            namespace: &service.namespace,
            name: &service.name,
            client_pods: senders.clients,
            zones: by_zone(ready, senders),
            now: outcome(ready, None),
            no_hints: outcome(&bare, None),
            auto: match no_auto {
                Some(why) => outcome(&bare, Some(why.to_string())),
                None => outcome(&hinted(&bare, Hints::Auto(node_zones.clone()))?, None),
            },
            prefer_same_zone: outcome(
                &Vec::from_iter(bare.iter().map(|it| it.clone().with_zone_hints(it.zone()))),
                None,
            ),
            bounded: match unbounded {
                Some(why) => outcome(&bare, Some(why.to_string())),
                None => Outcome::under(bound, service, ready, senders)?,
            },
            max_zone_overload: bound.to_string(),
            drain: None,
        })
    }

    pub fn badness(&self) -> f64 {
        self.now.crossing + self.now.overload
    }
}

fn name_of(endpoint: &Endpoint) -> String {
    endpoint.target().map_or_else(|| endpoint.address().to_string(), |target| target.name.to_string())
}

pub fn rounded(fraction: f64) -> f64 {
    (fraction * 10_000.0).round() / 10_000.0
}

/// Endpoints with nothing but a zone, and addresses that sort in the same order.
fn stand_ins(ready: &[Endpoint]) -> Vec<Endpoint> {
    let bare = |(number, endpoint): (u128, &Endpoint)| {
        endpoint
            .zone()
            .into_iter()
            .fold(Endpoint::new(Ipv6Addr::from_bits(0xfd << 120 | number)), Endpoint::with_zone)
    };
    (0..).zip(ready).map(bare).collect()
}

/// The endpoints, in the same order, as a first plan would hint them.
fn hinted(bare: &[Endpoint], hints: Hints) -> anyhow::Result<Vec<Endpoint>> {
    let set = SliceSet::builder("any", "any", "any").hints(hints).build()?;
    let plan = set.plan(bare.iter().map(|endpoint| (endpoint.clone(), Ports::default())), []);
    let slices: BTreeMap<Name, Slice> =
        plan.writes.into_iter().map(|it| (it.slice.name.clone(), it.slice)).collect();
    let mut endpoints: Vec<Endpoint> = slices.into_values().flat_map(|slice| slice.endpoints).collect();
    endpoints.sort_by(|a, b| a.address().cmp(b.address()));
    Ok(endpoints)
}

fn by_zone(ready: &[Endpoint], senders: &Senders) -> Vec<Zone> {
    let mut zones = BTreeMap::<String, Zone>::new();
    for (zone, share) in senders.demand().shares() {
        zones.entry(zone.to_string()).or_default().demand = rounded(share);
    }
    for endpoint in ready {
        zones.entry(endpoint.zone().map(Name::to_string).unwrap_or_default()).or_default().pods += 1;
    }
    zones.into_iter().map(|(zone, figures)| Zone { zone, ..figures }).collect()
}
