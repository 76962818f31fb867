//! The custom resource. The API server checks it against the schema that is derived here.

use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Machines outside the cluster that stand behind a Service without a selector.
#[derive(Clone, Debug, CustomResource, Deserialize, Serialize, KubeSchema)]
#[kube(group = "example.com", version = "v1", kind = "MachinePool", namespaced, status = "MachinePoolStatus")]
#[kube(printcolumn = r#"{"name": "Service", "type": "string", "jsonPath": ".spec.service"}"#)]
#[kube(printcolumn = r#"{"name": "Endpoints", "type": "integer", "jsonPath": ".status.endpoints"}"#)]
#[kube(printcolumn = r#"{"name": "Ready", "type": "integer", "jsonPath": ".status.ready"}"#)]
pub struct MachinePoolSpec {
    /// The Service, in the same namespace. It cannot change, since the old one would keep its slices.
    #[schemars(pattern(r"^[a-z]([-a-z0-9]*[a-z0-9])?$"), length(max = 63))]
    #[x_kube(validation = Rule::new("self == oldSelf").message("the Service cannot change"))]
    pub service: String,
    /// The ports on which every machine listens.
    #[schemars(length(min = 1, max = 100))]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["name".into()]))]
    pub ports: Vec<MachinePort>,
    /// The machines.
    #[serde(default)]
    #[schemars(length(max = 5000))]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["address".into()]))]
    pub machines: Vec<Machine>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct MachinePort {
    /// The name of the Service's port. It is empty if that has none.
    #[serde(default)]
    #[schemars(pattern(r"^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$"), length(max = 63))]
    pub name: String,
    /// The TCP port on the machines.
    #[schemars(range(min = 1))]
    pub port: u16,
}

#[derive(Clone, Debug, Deserialize, Serialize, KubeSchema)]
pub struct Machine {
    /// An IPv4 or IPv6 address.
    #[schemars(length(max = 45))]
    #[x_kube(validation = Rule::new("isIP(self)").message("must be an IP address"))]
    pub address: String,
    /// The machine's zone.
    #[schemars(length(max = 63))]
    pub zone: Option<String>,
    /// A draining machine gets no new connections.
    #[serde(default)]
    pub draining: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct MachinePoolStatus {
    /// The generation of the spec that these figures are for.
    pub observed_generation: Option<i64>,
    /// The machines that are published.
    pub endpoints: usize,
    /// The published machines that get traffic.
    pub ready: usize,
    /// The EndpointSlices that hold them.
    pub slices: usize,
    /// The machines that cannot be published, and why.
    pub rejected: Vec<String>,
}
