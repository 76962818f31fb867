use std::net::IpAddr;

use endpointslice_core::Protocol;
use k8s_openapi::api::core::v1::{Container, ContainerStateTerminated, ContainerStatus, Pod};

/// Why a Pod is not ready, and where it listens.
#[derive(Default)]
pub struct PodDetails {
    pub phase: String,
    /// The reason that it gives for its state, such as an eviction.
    pub stated: Option<String>,
    pub host_network: bool,
    /// Its address is a word, as in a support bundle.
    pub is_redacted: bool,
    /// The kind of its controller, such as `Job`.
    pub owner_kind: String,
    /// The scheduler's reason for finding no Node.
    pub unscheduled: Option<String>,
    /// Each with the reason that it gives.
    pub unready_containers: Vec<String>,
    /// How many of its containers run, and how many wait or have ended, as far as its status says.
    pub running: usize,
    pub stopped: usize,
    pub closed_gates: Vec<String>,
    pub ports: Vec<(i32, Protocol)>,
}

fn described(status: &ContainerStatus) -> String {
    let state = status.state.clone().unwrap_or_default();
    let ending = |it: ContainerStateTerminated| match it.reason {
        Some(reason) if reason != "Error" => reason,
        _ => format!("exit code {}", it.exit_code),
    };
    let now = state.waiting.and_then(|it| it.reason).or(state.terminated.map(ending));
    let before = status.last_state.clone().and_then(|state| state.terminated);
    let reasons: Vec<String> =
        now.into_iter().chain(before.map(|it| format!("last ended with {}", ending(it)))).collect();
    if reasons.is_empty() { status.name.clone() } else { format!("{} ({})", status.name, reasons.join(", ")) }
}

impl From<Pod> for PodDetails {
    fn from(pod: Pod) -> Self {
        let owner = pod.metadata.owner_references.into_iter().flatten().next();
        let spec = pod.spec.unwrap_or_default();
        let status = pod.status.unwrap_or_default();
        let condition = |kind: &str| status.conditions.iter().flatten().find(|it| it.type_ == kind);
        let gates = spec.readiness_gates.into_iter().flatten().map(|gate| gate.condition_type);
        let is_sidecar = |it: &&Container| it.restart_policy.as_deref() == Some("Always");
        let ports = spec.containers.iter().chain(spec.init_containers.iter().flatten().filter(is_sidecar));
        let ports = ports.flat_map(|container| container.ports.iter().flatten());
        let statuses =
            [&status.init_container_statuses, &status.container_statuses].into_iter().flatten().flatten();
        let main = status.container_statuses.as_deref().unwrap_or_default();
        let states = main.iter().filter_map(|status| status.state.as_ref());
        let stopped = states.filter(|state| state.waiting.is_some() || state.terminated.is_some()).count();
        let ready = condition("Ready")
            .filter(|it| it.status != "True" && it.reason.as_deref() != Some("ContainersNotReady"));
        let stated = |reason: &Option<String>, message: &Option<String>| {
            let parts = Vec::from_iter(
                [reason, message]
                    .into_iter()
                    .flatten()
                    .map(|part| part.trim())
                    .filter(|part| !part.is_empty()),
            );
            (!parts.is_empty()).then(|| parts.join(": "))
        };
        Self {
            stated: stated(&status.reason, &status.message)
                .or_else(|| stated(&ready?.reason, &ready?.message)),
            host_network: spec.host_network == Some(true),
            is_redacted: status
                .pod_ip
                .as_ref()
                .is_some_and(|ip| !ip.is_empty() && ip.parse::<IpAddr>().is_err()),
            running: spec.containers.len().saturating_sub(stopped),
            stopped,
            owner_kind: owner.map(|owner| owner.kind).unwrap_or_default(),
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
