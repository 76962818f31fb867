use endpointslice_core::{Labels, Name};
use serde_json::Value;

/// An object that makes Pods.
pub struct Workload {
    pub kind: &'static str,
    pub namespace: Name,
    pub name: Name,
    /// Those of its Pods.
    pub labels: Labels,
    /// It has fewer Pods than it wants.
    pub lacks_pods: bool,
    pub is_scaled_to_zero: bool,
    /// It has no status, so it may not have been applied yet.
    pub is_manifest: bool,
    /// The message of its condition `ReplicaFailure`, which outlasts the event.
    pub failure: Option<String>,
    /// A StatefulSet's `serviceName`.
    pub service_name: Option<Name>,
}

impl Workload {
    /// Each kind under `apps/v1`, and its resource.
    pub const KINDS: [(&str, &str); 4] = [
        ("Deployment", "deployments"),
        ("ReplicaSet", "replicasets"),
        ("StatefulSet", "statefulsets"),
        ("DaemonSet", "daemonsets"),
    ];

    /// `None` for another kind.
    pub fn of(kind: &str, object: &Value) -> Option<Self> {
        let (kind, _) = Self::KINDS.into_iter().find(|(known, _)| *known == kind)?;
        let (spec, status) = (&object["spec"], &object["status"]);
        let labels = spec["template"]["metadata"]["labels"].as_object()?;
        let (has, wants) = match kind {
            "DaemonSet" => (&status["currentNumberScheduled"], status["desiredNumberScheduled"].as_u64()),
            _ => (&status["replicas"], spec["replicas"].as_u64()),
        };
        let mut conditions = status["conditions"].as_array().into_iter().flatten();
        let failure = conditions.find(|it| it["type"] == "ReplicaFailure" && it["status"] == "True");
        Some(Self {
            kind,
            namespace: object["metadata"]["namespace"].as_str()?.into(),
            name: object["metadata"]["name"].as_str()?.into(),
            labels: labels.iter().filter_map(|(key, value)| Some((key.as_str(), value.as_str()?))).collect(),
            is_scaled_to_zero: kind != "DaemonSet" && wants == Some(0),
            is_manifest: status.as_object().is_none_or(|fields| fields.is_empty())
                && object["metadata"]["uid"].is_null(),
            lacks_pods: has.as_u64().unwrap_or(0) < wants.unwrap_or(1),
            failure: failure.and_then(|it| it["message"].as_str()).map(str::to_owned),
            service_name: (kind == "StatefulSet")
                .then(|| spec["serviceName"].as_str().unwrap_or_default().into()),
        })
    }
}
