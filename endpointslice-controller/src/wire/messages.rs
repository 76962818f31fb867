//! The fields that we read, with Kubernetes' tags. All others are skipped undecoded.
//!
//! Strings are declared as bytes. That borrows them from the frame, and the API server does not check them for UTF-8:
//! one stray byte in one annotation must not fail the list of a whole cluster.

use bytes::Bytes;
use prost::Message;

/// runtime.Unknown.
#[derive(Message)]
pub struct Envelope {
    #[prost(message, optional, tag = "1")]
    pub type_meta: Option<TypeMeta>,
    #[prost(bytes = "bytes", optional, tag = "2")]
    pub raw: Option<Bytes>,
}

#[derive(Message)]
pub struct TypeMeta {
    #[prost(bytes = "bytes", tag = "2")]
    pub kind: Bytes,
}

#[derive(Message)]
pub struct WatchEvent {
    #[prost(bytes = "bytes", tag = "1")]
    pub change: Bytes,
    #[prost(message, optional, tag = "2")]
    pub object: Option<RawExtension>,
}

#[derive(Message)]
pub struct RawExtension {
    #[prost(bytes = "bytes", tag = "1")]
    pub raw: Bytes,
}

#[derive(Message)]
pub struct ListMeta {
    #[prost(bytes = "bytes", tag = "2")]
    pub resource_version: Bytes,
    #[prost(bytes = "bytes", tag = "3")]
    pub next: Bytes,
}

/// Any object, as far as a bookmark fills it in.
#[derive(Message)]
pub struct Versioned {
    #[prost(message, optional, tag = "1")]
    pub metadata: Option<ObjectMeta>,
}

#[derive(Message)]
pub struct ObjectMeta {
    #[prost(bytes = "bytes", tag = "1")]
    pub name: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    pub generate_name: Bytes,
    #[prost(bytes = "bytes", tag = "3")]
    pub namespace: Bytes,
    #[prost(bytes = "bytes", tag = "5")]
    pub uid: Bytes,
    #[prost(bytes = "bytes", tag = "6")]
    pub resource_version: Bytes,
    #[prost(message, optional, tag = "8")]
    pub created: Option<Time>,
    #[prost(message, optional, tag = "9")]
    pub deleted: Option<Time>,
    #[prost(message, repeated, tag = "11")]
    pub labels: Vec<Pair>,
    #[prost(message, repeated, tag = "12")]
    pub annotations: Vec<Pair>,
    #[prost(message, repeated, tag = "13")]
    pub owners: Vec<OwnerReference>,
    #[prost(bytes = "bytes", repeated, tag = "14")]
    pub finalizers: Vec<Bytes>,
}

/// An entry of a map.
#[derive(Message)]
pub struct Pair {
    #[prost(bytes = "bytes", tag = "1")]
    pub key: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    pub value: Bytes,
}

#[derive(Message)]
pub struct Time {
    #[prost(int64, optional, tag = "1")]
    pub seconds: Option<i64>,
}

#[derive(Message)]
pub struct OwnerReference {
    #[prost(bytes = "bytes", tag = "1")]
    pub kind: Bytes,
    #[prost(bytes = "bytes", tag = "3")]
    pub name: Bytes,
    #[prost(bytes = "bytes", tag = "4")]
    pub uid: Bytes,
    #[prost(bytes = "bytes", tag = "5")]
    pub api_version: Bytes,
    #[prost(bool, optional, tag = "6")]
    pub controller: Option<bool>,
    #[prost(bool, optional, tag = "7")]
    pub block_owner_deletion: Option<bool>,
}

#[derive(Message)]
pub struct Status {
    #[prost(bytes = "bytes", tag = "3")]
    pub message: Bytes,
    #[prost(message, optional, tag = "5")]
    pub details: Option<StatusDetails>,
    #[prost(int32, tag = "6")]
    pub code: i32,
}

#[derive(Message)]
pub struct StatusDetails {
    #[prost(message, repeated, tag = "4")]
    pub causes: Vec<StatusCause>,
}

#[derive(Message)]
pub struct StatusCause {
    #[prost(bytes = "bytes", tag = "1")]
    pub reason: Bytes,
}

#[derive(Message)]
pub struct Pod {
    #[prost(message, optional, tag = "1")]
    pub metadata: Option<ObjectMeta>,
    #[prost(message, optional, tag = "2")]
    pub spec: Option<PodSpec>,
    #[prost(message, optional, tag = "3")]
    pub status: Option<PodStatus>,
}

#[derive(Message)]
pub struct PodSpec {
    #[prost(message, repeated, tag = "2")]
    pub containers: Vec<Container>,
    #[prost(bytes = "bytes", tag = "10")]
    pub node_name: Bytes,
    #[prost(bytes = "bytes", tag = "16")]
    pub hostname: Bytes,
    #[prost(bytes = "bytes", tag = "17")]
    pub subdomain: Bytes,
    #[prost(message, repeated, tag = "20")]
    pub init_containers: Vec<Container>,
}

#[derive(Message)]
pub struct Container {
    #[prost(message, repeated, tag = "6")]
    pub ports: Vec<ContainerPort>,
    #[prost(bytes = "bytes", tag = "24")]
    pub restart_policy: Bytes,
}

#[derive(Message)]
pub struct ContainerPort {
    #[prost(bytes = "bytes", tag = "1")]
    pub name: Bytes,
    #[prost(int32, tag = "3")]
    pub number: i32,
    #[prost(bytes = "bytes", tag = "4")]
    pub protocol: Bytes,
}

#[derive(Message)]
pub struct PodStatus {
    #[prost(bytes = "bytes", tag = "1")]
    pub phase: Bytes,
    #[prost(message, repeated, tag = "2")]
    pub conditions: Vec<PodCondition>,
    #[prost(bytes = "bytes", tag = "6")]
    pub pod_ip: Bytes,
    #[prost(message, repeated, tag = "12")]
    pub pod_ips: Vec<Text>,
}

#[derive(Message)]
pub struct PodCondition {
    #[prost(bytes = "bytes", tag = "1")]
    pub kind: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    pub status: Bytes,
    #[prost(message, optional, tag = "4")]
    pub changed: Option<Time>,
}

/// A message of one string: a Pod IP, a quantity or a hint.
#[derive(Message)]
pub struct Text {
    #[prost(bytes = "bytes", tag = "1")]
    pub text: Bytes,
}

#[derive(Message)]
pub struct Service {
    #[prost(message, optional, tag = "1")]
    pub metadata: Option<ObjectMeta>,
    #[prost(message, optional, tag = "2")]
    pub spec: Option<ServiceSpec>,
}

#[derive(Message)]
pub struct ServiceSpec {
    #[prost(message, repeated, tag = "1")]
    pub ports: Vec<ServicePort>,
    #[prost(message, repeated, tag = "2")]
    pub selector: Vec<Pair>,
    #[prost(bytes = "bytes", tag = "3")]
    pub cluster_ip: Bytes,
    #[prost(bytes = "bytes", tag = "4")]
    pub kind: Bytes,
    #[prost(bytes = "bytes", tag = "11")]
    pub external_traffic_policy: Bytes,
    #[prost(bool, optional, tag = "13")]
    pub publish_not_ready: Option<bool>,
    #[prost(bytes = "bytes", repeated, tag = "19")]
    pub ip_families: Vec<Bytes>,
    #[prost(bytes = "bytes", tag = "22")]
    pub internal_traffic_policy: Bytes,
    #[prost(bytes = "bytes", tag = "23")]
    pub traffic_distribution: Bytes,
}

#[derive(Message)]
pub struct ServicePort {
    #[prost(bytes = "bytes", tag = "1")]
    pub name: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    pub protocol: Bytes,
    #[prost(int32, tag = "3")]
    pub port: i32,
    #[prost(message, optional, tag = "4")]
    pub target: Option<IntOrString>,
    #[prost(bytes = "bytes", tag = "6")]
    pub app_protocol: Bytes,
}

#[derive(Message)]
pub struct IntOrString {
    #[prost(int32, tag = "2")]
    pub number: i32,
    #[prost(bytes = "bytes", tag = "3")]
    pub name: Bytes,
}

#[derive(Message)]
pub struct Node {
    #[prost(message, optional, tag = "1")]
    pub metadata: Option<ObjectMeta>,
    #[prost(message, optional, tag = "2")]
    pub spec: Option<NodeSpec>,
    #[prost(message, optional, tag = "3")]
    pub status: Option<NodeStatus>,
}

#[derive(Message)]
pub struct NodeSpec {
    /// A taint's key and value have the same numbers as a map entry's.
    #[prost(message, repeated, tag = "5")]
    pub taints: Vec<Pair>,
}

#[derive(Message)]
pub struct NodeStatus {
    #[prost(message, repeated, tag = "2")]
    pub allocatable: Vec<Resource>,
    #[prost(message, repeated, tag = "4")]
    pub conditions: Vec<NodeCondition>,
    /// An address's type and text have the same numbers as a map entry's key and value.
    #[prost(message, repeated, tag = "5")]
    pub addresses: Vec<Pair>,
}

#[derive(Message)]
pub struct Resource {
    #[prost(bytes = "bytes", tag = "1")]
    pub name: Bytes,
    #[prost(message, optional, tag = "2")]
    pub quantity: Option<Text>,
}

#[derive(Message)]
pub struct NodeCondition {
    #[prost(bytes = "bytes", tag = "1")]
    pub kind: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    pub status: Bytes,
    #[prost(bytes = "bytes", tag = "6")]
    pub message: Bytes,
}

#[derive(Message)]
pub struct EndpointSlice {
    #[prost(message, optional, tag = "1")]
    pub metadata: Option<ObjectMeta>,
    #[prost(message, repeated, tag = "2")]
    pub endpoints: Vec<Endpoint>,
    #[prost(message, repeated, tag = "3")]
    pub ports: Vec<EndpointPort>,
    #[prost(bytes = "bytes", tag = "4")]
    pub address_type: Bytes,
}

#[derive(Message)]
pub struct Endpoint {
    #[prost(bytes = "bytes", repeated, tag = "1")]
    pub addresses: Vec<Bytes>,
    #[prost(message, optional, tag = "2")]
    pub conditions: Option<EndpointConditions>,
    #[prost(bytes = "bytes", optional, tag = "3")]
    pub hostname: Option<Bytes>,
    #[prost(message, optional, tag = "4")]
    pub target: Option<ObjectReference>,
    #[prost(bytes = "bytes", optional, tag = "6")]
    pub node_name: Option<Bytes>,
    #[prost(bytes = "bytes", optional, tag = "7")]
    pub zone: Option<Bytes>,
    #[prost(message, optional, tag = "8")]
    pub hints: Option<EndpointHints>,
}

#[derive(Message)]
pub struct EndpointConditions {
    #[prost(bool, optional, tag = "1")]
    pub ready: Option<bool>,
    #[prost(bool, optional, tag = "2")]
    pub serving: Option<bool>,
    #[prost(bool, optional, tag = "3")]
    pub terminating: Option<bool>,
}

#[derive(Message)]
pub struct EndpointHints {
    #[prost(message, repeated, tag = "1")]
    pub for_zones: Vec<Text>,
    #[prost(message, repeated, tag = "2")]
    pub for_nodes: Vec<Text>,
}

#[derive(Message)]
pub struct EndpointPort {
    #[prost(bytes = "bytes", optional, tag = "1")]
    pub name: Option<Bytes>,
    #[prost(bytes = "bytes", optional, tag = "2")]
    pub protocol: Option<Bytes>,
    #[prost(int32, optional, tag = "3")]
    pub number: Option<i32>,
    #[prost(bytes = "bytes", optional, tag = "4")]
    pub app_protocol: Option<Bytes>,
}

#[derive(Message)]
pub struct ObjectReference {
    #[prost(bytes = "bytes", tag = "1")]
    pub kind: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    pub namespace: Bytes,
    #[prost(bytes = "bytes", tag = "3")]
    pub name: Bytes,
    #[prost(bytes = "bytes", tag = "4")]
    pub uid: Bytes,
    #[prost(bytes = "bytes", tag = "5")]
    pub api_version: Bytes,
}
