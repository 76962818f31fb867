//! `zones`: how much of each Service's traffic crosses zones and how hot its Pods run, now and under other hints.

mod comparison;
mod text;

use std::process::ExitCode;

use anyhow::ensure;
use endpointslice_core::cluster::{Clients, Place, Service};
use endpointslice_core::{Endpoint, Name, Zones as NodeZones};
use serde::Serialize;

use super::senders::AllSenders;
use super::{Zones, proxy, subjects};
use crate::program::tools::drain::{self, Table};
use crate::program::tools::settings::Settings;
use crate::program::tools::source::{self, Snapshot, live};
use crate::program::tools::terminal::{self, Output, count};
use comparison::{Comparison, DrainPreview};

const DEFAULT_BOUND: &str = "20%";

#[derive(Serialize)]
struct Document<'a> {
    services: Vec<Comparison<'a>>,
    #[serde(flatten)]
    drains: Table,
    notes: Vec<String>,
}

pub async fn run(settings: &Settings, arguments: &Zones) -> anyhow::Result<ExitCode> {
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
    let mut document =
        Document { services: Vec::new(), drains: Table::default(), notes: snapshot.notes.clone() };
    for service in snapshot.services.iter().filter(|it| !it.headless && !it.internal_local) {
        let slices = snapshot.slices_after(service, &writes);
        let mut routes = proxy::ready_endpoints(&proxy::routes(service, &slices));
        routes.retain(|ready| ready.iter().any(|endpoint| endpoint.zone().is_some()));
        let clients = clients_of(service, arguments);
        let senders = all_senders.of(clients.as_ref());
        if let (Some(Clients { namespace, selector }), 0) = (clients, senders.clients) {
            document.notes.push(format!(
                "no ready Pod in {namespace} is known to match {selector}, so the demand is unknown"
            ));
        }
        if routes.is_empty() || !senders.is_known() {
            continue;
        }
        let name = format!("{}/{}", service.namespace, service.name);
        if let Some(Err(error)) = service.zone_settings() {
            document.notes.push(format!("{name}: {error}, so its annotations about zones do not count"));
        }
        if routes.iter().any(|ready| ready.len() != routes[0].len()) {
            document
                .notes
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
        if let Some(mut worst) = comparisons.into_iter().max_by(|a, b| a.badness().total_cmp(&b.badness())) {
            worst.drain = (!arguments.drain.is_empty())
                .then(|| DrainPreview::new(&foresight.diversions(service), &places));
            document.services.push(worst);
        }
    }
    document.services.sort_by(|a, b| b.badness().total_cmp(&a.badness()));
    document.notes.sort();
    document.notes.dedup();
    add_notes(&mut document, &snapshot);
    if !places.is_empty() {
        document.drains = Table::new(&snapshot, &foresight, Some(&places));
    }
    match arguments.output {
        Output::Text => {
            let mut report = text::report(&document.services);
            document.drains.show(&mut report, true);
            report.notes(&document.notes);
            report.print()?;
        }
        format => terminal::print_document(&document, format)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn clients_of(service: &Service, arguments: &Zones) -> Option<Clients> {
    let Some(selector) = arguments.client_selector.clone() else { return service.clients().cloned() };
    let namespace = arguments.client_namespace.as_ref().map_or(service.namespace.clone(), Name::from);
    Some(Clients { namespace, selector })
}

fn add_notes(document: &mut Document<'_>, snapshot: &Snapshot) {
    let left_out = snapshot.services.len() - document.services.len();
    if left_out > 0 {
        let services = count(left_out, "Service");
        document.notes.push(format!(
            "left out: {services} with no cluster IP, no ready endpoint in a zone, no known demand, or internalTrafficPolicy Local"
        ));
    }
    if snapshot.slices_unknown {
        document.notes.push(
            "the files hold no EndpointSlices, so this goes by those that the controller would write".into(),
        );
    }
    document
        .notes
        .push("these are expected new connections under kube-proxy's rule, not measured bytes".into());
}
