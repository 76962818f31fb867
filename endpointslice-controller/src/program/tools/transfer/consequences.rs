//! What Services lose by going back to kube-controller-manager, which knows no bound and no drain.

use std::sync::Arc;

use endpointslice_core::cluster::Service;
use endpointslice_core::reconciler::Config;

use super::target::Target;
use crate::program::connect::Session;
use crate::program::tools::inspect::proxy;
use crate::program::tools::inspect::senders::AllSenders;
use crate::program::tools::source::{Snapshot, Writes, key_of, live};
use crate::program::tools::terminal::{self, count};

/// What cannot be read goes untold, since nothing may stand in the way of a release.
pub async fn tell(session: &Arc<Session>, config: &Config, targets: &[Target]) {
    for targets in targets.chunk_by(|a, b| a.namespace() == b.namespace()) {
        let Ok(mut snapshot) = live::read_over(session, Some(targets[0].namespace().into())).await else {
            continue;
        };
        snapshot
            .services
            .retain(|it| it.is_annotated() && targets.iter().any(|target| it.name == target.name()));
        snapshot.upstreams = snapshot.services.iter().map(key_of).collect();
        let Ok((writes, _)) = snapshot.preview(config) else { continue };
        let senders = AllSenders::new(&snapshot);
        for service in &snapshot.services {
            for text in [overload(&snapshot, service, &writes, &senders), drain(&snapshot, service)]
                .into_iter()
                .flatten()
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

fn drain(snapshot: &Snapshot, service: &Service) -> Option<String> {
    let pods = snapshot.pods_of(service).into_iter().filter(|pod| snapshot.is_on_drained_node(pod)).count();
    (pods > 0 && service.is_drainable()).then(|| {
        format!(
            "the drain no longer covers it, so traffic returns to {} on drained Nodes",
            count(pods, "Pod")
        )
    })
}
