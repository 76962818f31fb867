//! From protobuf messages to the core's types.

use std::borrow::Cow;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use endpointslice_core::cluster::{Node, Pod, Service, ServicePort, TargetPort};
use endpointslice_core::reconciler::{Kind, Object};
use endpointslice_core::{
    AddressType, Conditions, Endpoint, Labels, Name, OwnerReference, Port, Protocol, Slice, Target, Uid,
};
use prost::Message;

use super::format::Error;
use super::messages as m;

pub fn text(bytes: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(bytes)
}

/// Text that is only compared with the API's fixed words.
fn word(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).unwrap_or_default()
}

fn name(bytes: &[u8]) -> Name {
    text(bytes).as_ref().into()
}

fn optional(bytes: &[u8]) -> Option<Name> {
    Name::non_empty(&text(bytes))
}

fn uid(bytes: &[u8]) -> Option<Uid> {
    Uid::non_empty(&text(bytes))
}

fn labels(pairs: &[m::Pair]) -> Labels {
    pairs.iter().map(|pair| (name(&pair.key), name(&pair.value))).collect()
}

fn lookup<'a>(pairs: &'a [m::Pair]) -> impl Fn(&str) -> Option<&'a str> {
    |key| pairs.iter().find(|pair| pair.key == key).map(|pair| word(&pair.value))
}

fn time(time: Option<&m::Time>) -> Option<SystemTime> {
    SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(time?.seconds?.try_into().ok()?))
}

pub fn version(bytes: &[u8]) -> Result<u64, Error> {
    text(bytes).parse().map_err(|_| Error::Lacks("resourceVersion"))
}

/// Metadata with the name and the version that every stored object has.
fn stored(meta: Option<m::ObjectMeta>) -> Result<(m::ObjectMeta, u64), Error> {
    let meta = meta.filter(|meta| !meta.name.is_empty()).ok_or(Error::Lacks("name"))?;
    let version = version(&meta.resource_version)?;
    Ok((meta, version))
}

/// An object and its resourceVersion.
pub fn object(kind: Kind, raw: Bytes) -> Result<(u64, Option<Object>), Error> {
    match kind {
        Kind::Pod => {
            let m::Pod { metadata, spec, status } = Message::decode(raw)?;
            let (meta, version) = stored(metadata)?;
            // The server always sends both. Without them a healthy Pod would read as having no address.
            let (spec, status) = spec.zip(status).ok_or(Error::Lacks("spec and status"))?;
            Ok((version, Some(Object::Pod(pod(&meta, &spec, &status)))))
        }
        Kind::Service => {
            let m::Service { metadata, spec } = Message::decode(raw)?;
            let (meta, version) = stored(metadata)?;
            Ok((version, Some(Object::Service(service(&meta, &spec.ok_or(Error::Lacks("spec"))?)))))
        }
        Kind::Node => {
            let m::Node { metadata, spec, status } = Message::decode(raw)?;
            let (meta, version) = stored(metadata)?;
            Ok((
                version,
                Some(Object::Node(node(
                    &meta,
                    &spec.unwrap_or_default(),
                    &status.ok_or(Error::Lacks("status"))?,
                ))),
            ))
        }
        Kind::Slice => {
            let mut message = m::EndpointSlice::decode(raw)?;
            let (meta, version) = stored(message.metadata.take())?;
            if message.address_type.is_empty() {
                return Err(Error::Lacks("addressType"));
            }
            Ok((version, slice(&meta, version, &message).map(Object::Slice)))
        }
    }
}

fn pod(meta: &m::ObjectMeta, spec: &m::PodSpec, status: &m::PodStatus) -> Pod {
    let mut pod = Pod::new(name(&meta.namespace), name(&meta.name));
    pod.uid = uid(&meta.uid);
    pod.labels = labels(&meta.labels);
    pod.deleting = meta.deleted.is_some();
    pod.node = optional(&spec.node_name);
    pod.hostname = optional(&spec.hostname);
    pod.subdomain = optional(&spec.subdomain);
    let sidecars = spec.init_containers.iter().filter(|init| init.restart_policy == "Always");
    pod.set_ports(spec.containers.iter().chain(sidecars).flat_map(ports));
    pod.set_phase(word(&status.phase));
    for address in status.pod_ips.iter().map(|ip| &ip.text).chain([&status.pod_ip]) {
        pod.add_address(&text(address));
    }
    pod.set_conditions(
        status.conditions.iter().map(|it| (word(&it.kind), word(&it.status), time(it.changed.as_ref()))),
    );
    pod
}

fn ports(container: &m::Container) -> impl Iterator<Item = Port> {
    container.ports.iter().filter_map(|port| {
        let protocol = Protocol::parse(word(&port.protocol))?;
        Some(Port::new(name(&port.name), u16::try_from(port.number).ok()?).with_protocol(protocol))
    })
}

fn service(meta: &m::ObjectMeta, spec: &m::ServiceSpec) -> Service {
    let mut service = Service::new(name(&meta.namespace), name(&meta.name));
    service.uid = uid(&meta.uid);
    service.labels = labels(&meta.labels);
    service.created = time(meta.created.as_ref());
    service.deleting = meta.deleted.is_some();
    service.selector = labels(&spec.selector);
    service.set_annotations(meta.annotations.iter().map(|pair| (word(&pair.key), word(&pair.value))));
    service.set_type(word(&spec.kind));
    service.set_addressing(word(&spec.cluster_ip), spec.ip_families.iter().map(|family| word(family)));
    service.set_traffic_policies(word(&spec.internal_traffic_policy), word(&spec.external_traffic_policy));
    service.publish_not_ready = spec.publish_not_ready.unwrap_or(false);
    service.traffic_distribution = optional(&spec.traffic_distribution);
    service.ports = spec.ports.iter().filter_map(service_port).collect();
    service
}

fn service_port(port: &m::ServicePort) -> Option<ServicePort> {
    let (number, named) = port.target.as_ref().map_or((0, ""), |target| (target.number, word(&target.name)));
    let target = TargetPort::from_api(port.port.try_into().ok()?, number.try_into().ok()?, named);
    let mut converted = ServicePort::new(name(&port.name), target);
    converted.protocol = Protocol::parse(&text(&port.protocol))?;
    converted.app_protocol = optional(&port.app_protocol);
    Some(converted)
}

fn node(meta: &m::ObjectMeta, spec: &m::NodeSpec, status: &m::NodeStatus) -> Node {
    let mut node = Node::new(name(&meta.name));
    node.set_labels(lookup(&meta.labels));
    node.set_taints(spec.taints.iter().map(|taint| (word(&taint.key), word(&taint.value))));
    node.set_conditions(
        status.conditions.iter().map(|it| (word(&it.kind), word(&it.status), word(&it.message))),
    );
    node.set_addresses(
        status.addresses.iter().map(|it| (word(&it.key), word(&it.value))),
        lookup(&meta.labels)("type"),
    );
    if let Some(cpu) = status
        .allocatable
        .iter()
        .find(|resource| resource.name == "cpu")
        .and_then(|cpu| cpu.quantity.as_ref())
    {
        node.set_cpu(&text(&cpu.text));
    }
    node
}

fn slice(meta: &m::ObjectMeta, version: u64, message: &m::EndpointSlice) -> Option<Slice> {
    let address_type = AddressType::parse(&text(&message.address_type))?;
    let mut slice = Slice::new(name(&meta.namespace), name(&meta.name), address_type);
    slice.ports = message.ports.iter().filter_map(slice_port).collect();
    slice.endpoints = message.endpoints.iter().map(|item| endpoint(address_type, item)).collect();
    slice.generate_name = optional(&meta.generate_name);
    slice.uid = uid(&meta.uid);
    slice.resource_version = Some(version);
    slice.labels = labels(&meta.labels);
    slice.annotations = labels(&meta.annotations);
    slice.finalizers = meta.finalizers.iter().map(|finalizer| name(finalizer)).collect();
    slice.deleting = meta.deleted.is_some();
    for owner in &meta.owners {
        let mut reference = OwnerReference::new(
            name(&owner.api_version),
            name(&owner.kind),
            name(&owner.name),
            &*text(&owner.uid),
        );
        reference.controller = owner.controller;
        reference.block_owner_deletion = owner.block_owner_deletion;
        slice.owners.push(reference);
    }
    Some(slice)
}

fn slice_port(port: &m::EndpointPort) -> Option<Port> {
    let mut converted = Port::from_stored(name(port.name.as_deref().unwrap_or_default()), port.number);
    converted.protocol = Protocol::parse(&text(port.protocol.as_deref().unwrap_or_default()))?;
    converted.app_protocol = port.app_protocol.as_deref().and_then(optional);
    Some(converted)
}

fn endpoint(address_type: AddressType, item: &m::Endpoint) -> Endpoint {
    let addresses: Vec<Cow<'_, str>> = item.addresses.iter().map(|address| text(address)).collect();
    let mut endpoint = Endpoint::from_stored(address_type, &addresses);
    if let Some(conditions) = &item.conditions {
        endpoint = endpoint.with_conditions(Conditions::from_api(
            conditions.ready,
            conditions.serving,
            conditions.terminating,
        ));
    }
    if let Some(hostname) = &item.hostname {
        endpoint = endpoint.with_hostname(name(hostname));
    }
    if let Some(node) = &item.node_name {
        endpoint = endpoint.with_node(name(node));
    }
    if let Some(zone) = &item.zone {
        endpoint = endpoint.with_zone(name(zone));
    }
    if let Some(reference) = &item.target {
        let mut target = Target::new(name(&reference.kind), name(&reference.name));
        target.namespace = optional(&reference.namespace);
        target.uid = uid(&reference.uid);
        target.api_version = optional(&reference.api_version);
        endpoint = endpoint.with_target(target);
    }
    let Some(hints) = &item.hints else { return endpoint };
    let hinted = |hint: &m::Text| name(&hint.text);
    endpoint
        .with_zone_hints(hints.for_zones.iter().map(hinted))
        .with_node_hints(hints.for_nodes.iter().map(hinted))
}
