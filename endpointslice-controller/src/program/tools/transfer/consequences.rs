//! What Services lose by going back to kube-controller-manager, which knows no bound and no drain.

use std::sync::Arc;

use endpointslice_core::cluster::Service;
use endpointslice_core::reconciler::{Reach, Services};

use super::target::Target;
use crate::program::connect::Session;
use crate::program::formats::drains::Drains;
use crate::program::tools::inspect::proxy;
use crate::program::tools::inspect::senders::AllSenders;
use crate::program::tools::settings::Settings;
use crate::program::tools::source::{Foresight, Snapshot, Whose, Writes, live};
use crate::program::tools::terminal::{self, count};

/// What cannot be read goes untold, since nothing may stand in the way of a release.
pub async fn tell(session: &Arc<Session>, settings: &Settings, targets: &[Target]) {
    for targets in targets.chunk_by(|a, b| a.namespace() == b.namespace()) {
        let Ok(mut snapshot) =
            live::read_installed(session, settings, Some(targets[0].namespace().into())).await
        else {
            continue;
        };
        snapshot
            .services
            .retain(|it| it.is_annotated() && targets.iter().any(|target| it.name == target.name()));
        let adopted = snapshot.services.clone();
        for service in &mut snapshot.services {
            let auto_topology = service.auto_topology;
            service.set_topology(|_| None);
            service.auto_topology = auto_topology;
        }
        let Ok(unbounded) = Foresight::new(&snapshot, settings, Whose::Either) else { continue };
        if snapshot.installation.serving().is_some()
            && (unbounded.config.services == Services::All || unbounded.config.steers)
        {
            return;
        }
        // Its next hints are shared out among all its Pods, drained ones too.
        snapshot.installation.drains = Some(Drains::default());
        snapshot.nodes.values_mut().for_each(|node| node.drain = None);
        let Ok(undrained) = Foresight::new(&snapshot, settings, Whose::Either) else { continue };
        let senders = AllSenders::new(&snapshot);
        for service in &adopted {
            for text in overload(&snapshot, service, &undrained.writes, &senders)
                .into_iter()
                .chain(diversions(&unbounded, service))
            {
                terminal::remark("warning", &format!("{}/{}: {text}", service.namespace, service.name));
            }
        }
    }
}

fn overload(
    snapshot: &Snapshot,
    service: &Service,
    writes: &Writes,
    senders: &AllSenders<'_>,
) -> Option<String> {
    let bound = service.max_zone_overload()?;
    let slices = snapshot.slices_after(service, writes);
    let routes = proxy::ready_endpoints(&proxy::routes(service, &slices));
    let overload =
        routes.iter().map(|ready| senders.of(service.clients()).traffic(ready).overload).fold(0.0, f64::max);
    let setting = if service.auto_topology { "topology-mode Auto" } else { "trafficDistribution" };
    (overload > bound.fraction() + 1e-6).then(|| {
        format!(
            "its hints will follow its {setting}, which takes the hottest Pod to {:+.0}%, above its bound of {bound}. Remove that setting to spread the traffic evenly",
            100.0 * overload
        )
    })
}

fn diversions(foresight: &Foresight, service: &Service) -> impl Iterator<Item = String> {
    let followed = foresight
        .diversions(service)
        .into_iter()
        .filter(|it| matches!(it.reach, Reach::Moved | Reach::Moving));
    followed.map(|it| {
        format!(
            "{}, but that no longer covers it, so traffic returns to {}",
            it.diversion,
            count(it.pods.len(), "Pod")
        )
    })
}
