use std::collections::BTreeMap;

use crate::model::{Demand, Endpoint, Name};

/// Where new connections are expected to go, by kube-proxy's rule for zone hints.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Traffic {
    /// The part that leaves its zone, from 0 to 1.
    pub crossing: f64,
    /// How much more than an even share the hottest endpoint gets: 0.2 for 20%.
    pub overload: f64,
    /// Each endpoint's part, from 0 to 1, in the order in which they were given.
    pub loads: Vec<f64>,
}

impl Traffic {
    /// `endpoints` are those of one Service port and one address family. Only the ready ones get traffic.
    ///
    /// A zone uses those that are hinted for it. It uses all if there are none such, or if any has no zone hint.
    pub fn expect(demand: &Demand, endpoints: &[Endpoint]) -> Self {
        let ready: Vec<usize> = (0..endpoints.len()).filter(|&at| endpoints[at].is_ready()).collect();
        let mut hinted = BTreeMap::<&Name, Vec<usize>>::new();
        if ready.iter().all(|&at| !endpoints[at].for_zones().is_empty()) {
            for &at in &ready {
                for zone in endpoints[at].for_zones() {
                    hinted.entry(zone).or_default().push(at);
                }
            }
        }
        let mut traffic = Self { loads: vec![0.0; endpoints.len()], ..Self::default() };
        for (zone, share) in demand.shares() {
            let used = hinted.get(zone).unwrap_or(&ready);
            for &at in used {
                let part = share / used.len() as f64;
                traffic.loads[at] += part;
                if endpoints[at].zone() != Some(zone) {
                    traffic.crossing += part;
                }
            }
        }
        let hottest = traffic.loads.iter().copied().fold(0.0, f64::max);
        traffic.overload = (hottest * ready.len() as f64 - 1.0).max(0.0);
        traffic
    }
}
