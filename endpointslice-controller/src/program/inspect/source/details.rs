//! What `explain` needs to know beyond what decides the slices.

use std::time::SystemTime;

use endpointslice_core::Protocol;
use k8s_openapi::api::core::v1::{Container, ContainerStatus, Event, Pod};

/// Why a Pod is not ready, and where it listens.
#[derive(Default)]
pub struct PodDetails {
    pub phase: String,
    /// The scheduler's reason for finding no Node.
    pub unscheduled: Option<String>,
    /// Each with the reason that it gives.
    pub unready_containers: Vec<String>,
    pub closed_gates: Vec<String>,
    pub ports: Vec<(i32, Protocol)>,
}

fn described(status: &ContainerStatus) -> String {
    let reason = status.state.as_ref().and_then(|state| {
        let waiting = state.waiting.as_ref().and_then(|it| it.reason.as_ref());
        waiting.or_else(|| state.terminated.as_ref()?.reason.as_ref())
    });
    reason.map_or_else(|| status.name.clone(), |reason| format!("{} ({reason})", status.name))
}

impl From<Pod> for PodDetails {
    fn from(pod: Pod) -> Self {
        let spec = pod.spec.unwrap_or_default();
        let status = pod.status.unwrap_or_default();
        let condition = |kind: &str| status.conditions.iter().flatten().find(|it| it.type_ == kind);
        let gates = spec.readiness_gates.into_iter().flatten().map(|gate| gate.condition_type);
        let is_sidecar = |it: &&Container| it.restart_policy.as_deref() == Some("Always");
        let ports = spec.containers.iter().chain(spec.init_containers.iter().flatten().filter(is_sidecar));
        let ports = ports.flat_map(|container| container.ports.iter().flatten());
        let statuses =
            [&status.init_container_statuses, &status.container_statuses].into_iter().flatten().flatten();
        Self {
            phase: status.phase.clone().unwrap_or_default(),
            unscheduled: condition("PodScheduled")
                .filter(|it| it.status == "False")
                .and_then(|it| it.message.clone()),
            unready_containers: statuses.filter(|status| !status.ready).map(described).collect(),
            closed_gates: gates.filter(|gate| condition(gate).is_none_or(|it| it.status != "True")).collect(),
            ports: ports
                .filter_map(|port| {
                    Some((
                        port.container_port,
                        Protocol::parse(port.protocol.as_deref().unwrap_or_default())?,
                    ))
                })
                .collect(),
        }
    }
}

/// An event in which either controller says that it could not write a Service's slices as it meant to.
pub struct WriteFailure {
    pub namespace: String,
    pub service: String,
    pub service_uid: Option<String>,
    pub message: String,
    pub last_seen: Option<SystemTime>,
}

impl WriteFailure {
    pub fn of(event: Event) -> Option<Self> {
        let is_failure =
            matches!(event.reason.as_deref()?, "FailedToUpdateEndpointSlices" | "EndpointSliceAltered");
        let about =
            Some(event.involved_object).filter(|it| is_failure && it.kind.as_deref() == Some("Service"))?;
        Some(Self {
            namespace: about.namespace?,
            service: about.name?,
            service_uid: about.uid,
            // Upstream reports each conflict, and gets past it at the next try.
            message: event.message.filter(|text| !text.contains("the object has been modified"))?,
            last_seen: event.last_timestamp.map(|time| time.0.into()),
        })
    }
}
