//! The race's Services and Nodes.

use k8s_pb::api::core::v1::ObjectReference;
use k8s_pb::api::core::v1::{
    ContainerImage, Node, NodeCondition, NodeSpec, NodeStatus, Service, ServicePort, ServiceSpec,
};
use k8s_pb::api::discovery::v1::{Endpoint, EndpointPort, EndpointSlice};
use k8s_pb::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};

use crate::pod::{PORT_NAME, Replica, named_port, quantities, some, strings, time};

pub const ZONES: [&str; 3] = ["zone-a", "zone-b", "zone-c"];

/// Whether a Service asks for topology hints.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Topology {
    Off,
    Auto,
}

/// Selects the Pods of the app of its name. All selectors share a label, as those of one Helm release do.
pub fn service(namespace: &str, name: &str, topology: Topology) -> Service {
    let annotations = match topology {
        Topology::Off => strings([]),
        Topology::Auto => strings([("service.kubernetes.io/topology-mode", "Auto")]),
    };
    let port = ServicePort {
        name: some(PORT_NAME),
        port: Some(80),
        target_port: Some(named_port()),
        ..Default::default()
    };
    let selector = strings([("app", name), ("part-of", "shop")]);
    Service {
        metadata: Some(ObjectMeta {
            name: some(name),
            namespace: some(namespace),
            labels: selector.clone(),
            annotations,
            ..Default::default()
        }),
        spec: Some(ServiceSpec { ports: vec![port], selector, ..Default::default() }),
        status: None,
    }
}

/// Just enough for a controller to adopt it, and to fill in the rest in place.
pub fn slice(service: &Service, pods: &[Replica]) -> EndpointSlice {
    let meta = service.metadata.clone().unwrap_or_default();
    let endpoint = |pod: &Replica| Endpoint {
        addresses: vec![pod.address.to_string()],
        target_ref: Some(ObjectReference {
            namespace: some(&pod.namespace),
            name: some(&pod.name),
            ..Default::default()
        }),
        ..Default::default()
    };
    let owner = OwnerReference {
        api_version: some("v1"),
        kind: some("Service"),
        name: meta.name.clone(),
        uid: meta.uid.clone(),
        controller: Some(true),
        block_owner_deletion: Some(true),
    };
    EndpointSlice {
        metadata: Some(ObjectMeta {
            generate_name: Some(format!("{}-", meta.name())),
            namespace: meta.namespace.clone(),
            labels: strings([(e2e::SERVICE_NAME_LABEL, meta.name()), (e2e::MANAGED_BY_LABEL, e2e::MANAGER)]),
            owner_references: vec![owner],
            ..Default::default()
        }),
        address_type: some("IPv4"),
        ports: vec![EndpointPort {
            name: some(PORT_NAME),
            port: pods.first().map(|pod| pod.port.into()),
            ..Default::default()
        }],
        endpoints: pods.iter().map(endpoint).collect(),
    }
}

/// What sets one Node apart from the others.
#[derive(Clone, Debug)]
pub struct Machine {
    pub name: String,
    pub zone: &'static str,
    pub ready: bool,
    pub cordoned: bool,
    pub heartbeats: u32,
}

impl Machine {
    pub fn new(name: String, zone: &'static str) -> Self {
        Self { name, zone, ready: true, cordoned: false, heartbeats: 0 }
    }

    pub fn node(&self) -> Node {
        let condition = |(kind, holds): (&str, bool)| NodeCondition {
            r#type: some(kind),
            status: some(if holds { "True" } else { "False" }),
            last_heartbeat_time: time(1_750_000_000 + i64::from(self.heartbeats)),
            ..Default::default()
        };
        let conditions = [
            ("MemoryPressure", false),
            ("DiskPressure", false),
            ("PIDPressure", false),
            ("Ready", self.ready),
        ];
        let image = |n| ContainerImage {
            names: vec![
                format!("images.example/shop/{n}@sha256:{n:064x}"),
                format!("images.example/shop/{n}:1"),
            ],
            size_bytes: Some(80_000_000),
        };
        let resources = quantities([("cpu", "16"), ("memory", "64Gi"), ("pods", "110")]);
        Node {
            metadata: Some(ObjectMeta {
                name: some(&self.name),
                labels: strings([
                    ("kubernetes.io/hostname", &self.name),
                    ("topology.kubernetes.io/zone", self.zone),
                ]),
                ..Default::default()
            }),
            spec: Some(NodeSpec { unschedulable: Some(self.cordoned), ..Default::default() }),
            status: Some(NodeStatus {
                capacity: resources.clone(),
                allocatable: resources,
                conditions: conditions.map(condition).into(),
                images: (0..20).map(image).collect(),
                ..Default::default()
            }),
        }
    }
}
