//! Why a Service's hints are on or off, with each zone's numbers.

use std::collections::BTreeSet;

use endpointslice_core::cluster::Service;
use endpointslice_core::{AddressType, Endpoint, Hints, Name, Slice, ZoneQuota, Zones};

use super::service::Evidence;
use crate::program::tools::terminal::{Report, Tone};

pub fn show(report: &mut Report, evidence: &Evidence<'_>, service: &Service, live: &[&Slice]) {
    let Evidence { snapshot, foresight, .. } = evidence;
    let Some(decided) = foresight.report(service) else { return };
    if !service.follows_zones() && service.traffic_distribution.is_none() {
        return;
    }
    report.section("Topology hints");
    let zones: Zones = snapshot.nodes.values().collect();
    let hints = if snapshot.knows_demand_of(service) { decided.hints } else { service.hints(&zones) };
    let distribution = service.traffic_distribution.as_deref();
    match (&hints, distribution) {
        (Hints::Off, _) if matches!(service.zone_settings(), Some(Err(_))) => {
            return report.line(Tone::Notable, "  Off, until its annotations about zones are corrected.");
        }
        (Hints::Off, Some(value)) => {
            return report.line(Tone::Notable, format!("  Off: trafficDistribution {value:?} is unknown."));
        }
        (Hints::Off, None) => {
            return report.line(Tone::Notable, "  Off: kube-controller-manager knows no bound.");
        }
        (Hints::Auto(_), _) if snapshot.nodes_unknown => {
            return report.line(Tone::Notable, "  Topology-mode Auto cannot be checked without the Nodes.");
        }
        (Hints::Bounded(..), _) if !snapshot.knows_demand_of(service) => {
            return report
                .line(Tone::Notable, "  The bound cannot be checked without the Nodes and the client Pods.");
        }
        (Hints::Auto(_), Some(value)) => {
            report.line(Tone::Plain, format!("  Topology-mode Auto overrules trafficDistribution {value}."))
        }
        _ => {}
    }
    let endpoints = foresight.endpoints(service);
    for &family in &service.families {
        let is_counted = |it: &&Endpoint| it.is_ready() && it.address().address_type() == family;
        let ready: Vec<&Endpoint> =
            endpoints.iter().map(|(endpoint, _)| *endpoint).filter(is_counted).collect();
        let (tone, state, quotas) = match (&hints, zones.quotas(ready.iter().copied())) {
            (Hints::Auto(_), Ok(quotas)) => (Tone::Good, "on, by topology-mode Auto".into(), quotas),
            (Hints::Auto(_), Err(why)) => {
                (Tone::Bad, format!("off despite topology-mode Auto, because {why}"), Vec::new())
            }
            (Hints::Bounded(_, bound), _) => match decided.unhinted.iter().find(|(own, _)| *own == family) {
                None => (Tone::Good, format!("on, with a bound of {bound}"), Vec::new()),
                Some((_, why)) => (Tone::Bad, format!("off despite the bound, because {why}"), Vec::new()),
            },
            _ if !snapshot.nodes_unknown && ready.iter().any(|endpoint| endpoint.zone().is_none()) => {
                let state = "zone hints have no effect, because kube-proxy uses them only if every ready endpoint has a zone";
                (Tone::Bad, state.into(), Vec::new())
            }
            _ => (
                Tone::Good,
                format!("on, by trafficDistribution {}", distribution.unwrap_or_default()),
                Vec::new(),
            ),
        };
        report.line(tone, format!("  {family}: {state}."));
        let table = Table {
            ready: &ready,
            live,
            family,
            quotas: &quotas,
            zones: matches!(hints, Hints::Auto(_)).then_some(&zones),
        };
        table.show(report);
    }
}

struct Table<'a> {
    ready: &'a [&'a Endpoint],
    live: &'a [&'a Slice],
    family: AddressType,
    quotas: &'a [ZoneQuota],
    /// Under `Auto`.
    zones: Option<&'a Zones>,
}

impl Table<'_> {
    fn show(&self, report: &mut Report) {
        let counted = self.zones.into_iter().flat_map(Zones::shares);
        let names: BTreeSet<Option<&Name>> = self
            .ready
            .iter()
            .map(|endpoint| endpoint.zone())
            .chain(counted.clone().map(|(zone, _)| Some(zone)))
            .collect();
        let published = self
            .live
            .iter()
            .filter(|slice| slice.address_type == self.family)
            .flat_map(|slice| &slice.endpoints);
        for zone in names {
            let ready = self.ready.iter().filter(|endpoint| endpoint.zone() == zone).count();
            let Some(zone) = zone else {
                report.line(Tone::Notable, format!("    no zone: {ready} ready"));
                continue;
            };
            let hinted = published
                .clone()
                .filter(|endpoint| endpoint.is_ready() && endpoint.for_zones().contains(zone))
                .count();
            let mut line = format!("    zone {zone}: {ready} ready, {hinted} hinted");
            if let Some((_, share)) = counted.clone().find(|(name, _)| *name == zone) {
                line += &format!(", {:.0}% of the CPU", share * 100.0);
            }
            if let Some(quota) = self.quotas.iter().find(|quota| quota.zone == *zone) {
                line += &format!(", due {} to {}", quota.minimum, quota.maximum);
            }
            report.line(Tone::Plain, line);
        }
    }
}
