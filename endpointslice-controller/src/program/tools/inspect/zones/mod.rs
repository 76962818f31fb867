//! `zones`: how much of each Service's traffic crosses zones and how hot its Pods run, now and under other hints.

mod advice;
mod comparison;
mod savings;
mod text;
mod traffic;

use std::process::ExitCode;

use anyhow::ensure;
use endpointslice_core::cluster::{Clients, Place, Service};
use endpointslice_core::{Endpoint, Name, Zones as NodeZones};
use serde::Serialize;

use super::senders::AllSenders;
use super::{Zones, proxy, subjects};
use crate::program::tools::drain::{self, Table};
use crate::program::tools::settings::Settings;
use crate::program::tools::source::{self, Snapshot, key_of, live};
use crate::program::tools::terminal::{self, Output, Report, count, some_of};
use advice::Adviser;
use comparison::{Comparison, DrainPreview, Outcome};
use savings::{Row, Total};

const DEFAULT_BOUND: &str = "20%";

#[derive(Serialize)]
struct Document<'a> {
    services: Vec<Row<'a>>,
    total: Total,
    #[serde(flatten)]
    drains: Table,
    notes: Vec<String>,
}

pub async fn run(settings: &Settings, arguments: &Zones) -> anyhow::Result<ExitCode> {
    let bytes = arguments.traffic.as_deref().map(traffic::read).transpose()?;
    let mut snapshot = source::read(settings, &arguments.source).await?;
    subjects::keep_services(&mut snapshot, &arguments.names, &arguments.source)?;
    ensure!(
        !snapshot.nodes_unknown && !snapshot.nodes.is_empty(),
        "this needs the Nodes, and has none: dump them too, or get permission to list them"
    );
    live::add_pods(&mut snapshot, arguments.client_namespace.iter().map(Name::from).collect()).await?;
    ensure!(
        arguments.drain.is_empty() || !snapshot.pods.is_empty(),
        "--drain needs the Pods, and there are none"
    );
    let places: Vec<Place> = arguments
        .drain
        .iter()
        .map(|name| drain::find_place(&snapshot, name))
        .collect::<anyhow::Result<_>>()?;
    let foresight = drain::foresee(&mut snapshot, settings, &places, false)?;
    let mut writes = foresight.writes.clone();
    if !snapshot.slices_unknown && arguments.drain.is_empty() {
        writes.retain(|(namespace, name), _| snapshot.is_foreseen(namespace, name));
    }
    let node_zones: NodeZones = snapshot.nodes.values().collect();
    let all_senders = AllSenders::new(&snapshot);
    let mut notes = snapshot.notes.clone();
    let mut rows = Vec::new();
    let mut adviser = Adviser::default();
    for service in snapshot.services.iter().filter(|it| !it.headless && !it.internal_local) {
        let slices = snapshot.slices_after(service, &writes);
        let mut routes = proxy::ready_endpoints(&proxy::routes(service, &slices));
        routes.retain(|ready| ready.iter().any(|endpoint| endpoint.zone().is_some()));
        let clients = clients_of(service, arguments);
        let senders = all_senders.of(clients.as_ref());
        if let (Some(Clients { namespace, selector }), 0) = (&clients, senders.clients) {
            notes.push(format!(
                "no ready Pod in {namespace} is known to match {selector}, so the demand is unknown"
            ));
        }
        if routes.is_empty() || !senders.is_known() {
            continue;
        }
        let name = format!("{}/{}", service.namespace, service.name);
        if let Some(Err(error)) = service.zone_settings() {
            notes.push(format!("{name}: {error}, so its annotations about zones do not count"));
        }
        if routes.iter().any(|ready| ready.len() != routes[0].len()) {
            notes
                .push(format!("{name}: its ports or families have different Pods, and this shows the worst"));
        }
        let bound = match arguments.max_zone_overload.or(service.max_zone_overload()) {
            Some(bound) => bound,
            None => DEFAULT_BOUND.parse()?,
        };
        let unbounded = senders.why_unbounded(bound, slices.iter());
        let compare = |ready: &Vec<Endpoint>| {
            Comparison::new(service, ready, &senders, &node_zones, bound, unbounded.as_ref())
        };
        let comparisons: Vec<_> = routes.iter().map(compare).collect::<anyhow::Result<_>>()?;
        let worst =
            comparisons.into_iter().zip(&routes).max_by(|a, b| a.0.badness().total_cmp(&b.0.badness()));
        let Some((mut comparison, ready)) = worst else { continue };
        comparison.drain =
            (!places.is_empty()).then(|| DrainPreview::new(&foresight.diversions(service), &places));
        let under = |bound| Outcome::under(bound, service, ready, &senders).ok();
        let advice = adviser.advise(
            service,
            clients.as_ref(),
            &comparison,
            bound,
            arguments.max_zone_overload.is_none().then_some(&under),
        );
        let weight = bytes
            .as_ref()
            .map_or(ready.len() as f64, |bytes| bytes.get(&key_of(service)).copied().unwrap_or_default());
        rows.push(Row { comparison, advice, weight });
    }
    rows.sort_by(|a, b| {
        b.saving().total_cmp(&a.saving()).then(b.comparison.badness().total_cmp(&a.comparison.badness()))
    });
    notes.sort();
    notes.dedup();
    notes.extend(caveats(&rows, &snapshot, bytes.is_some()));

    let total = Total::new(&rows, bytes.is_some(), arguments.price_per_gb);
    let drains =
        if places.is_empty() { Table::default() } else { Table::new(&snapshot, &foresight, Some(&places)) };
    print(&Document { services: rows, total, drains, notes }, arguments)?;
    Ok(ExitCode::SUCCESS)
}

fn print(document: &Document<'_>, arguments: &Zones) -> anyhow::Result<()> {
    if arguments.output != Output::Text {
        return terminal::print_document(document, arguments.output);
    }
    let mut report = Report::new();
    if arguments.names.is_empty() {
        text::table(&mut report, &document.services, &document.total);
    } else {
        text::details(&mut report, &document.services);
    }
    // Settings should not be chosen by the state of a drain.
    if arguments.drain.is_empty() {
        text::commands(&mut report, &document.services);
    }
    document.drains.show(&mut report, true);
    report.notes(&document.notes);
    Ok(report.print()?)
}

fn clients_of(service: &Service, arguments: &Zones) -> Option<Clients> {
    let Some(selector) = arguments.client_selector.clone() else { return service.clients().cloned() };
    let namespace = arguments.client_namespace.as_ref().map_or(service.namespace.clone(), Name::from);
    Some(Clients { namespace, selector })
}

fn caveats(rows: &[Row<'_>], snapshot: &Snapshot, has_bytes: bool) -> Vec<String> {
    let mut notes = Vec::new();
    let left_out = snapshot.services.len() - rows.len();
    if left_out > 0 {
        notes.push(format!("left out: {} with no cluster IP, no ready endpoint in a zone, no known demand, or internalTrafficPolicy Local", count(left_out, "Service")));
    }
    let idle = Vec::from_iter(
        rows.iter()
            .filter(|row| row.weight == 0.0)
            .map(|row| format!("{}/{}", row.comparison.namespace, row.comparison.name)),
    );
    if !idle.is_empty() {
        notes.push(format!("the traffic file has no bytes for {}", some_of(&idle)));
    }
    if snapshot.slices_unknown {
        notes.push(
            "the files hold no EndpointSlices, so this goes by those that the controller would write".into(),
        );
    }
    notes.push(if has_bytes {
"the parts that cross are those of new connections under kube-proxy's rule, and bytes are taken to follow them".into()
} else {
"these are expected new connections under kube-proxy's rule, not measured bytes".into()
});
    notes
}
