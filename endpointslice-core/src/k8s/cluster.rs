use k8s_openapi::api::core::v1 as api;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::{ConversionError, invalid, labels, lookup, name, namespace, optional, protocol, text, time, uid};
use crate::cluster::{Node, Pod, Service, ServicePort, TargetPort};
use crate::model::Port;

fn number(port: i32) -> Result<u16, ConversionError> {
    port.try_into().map_err(|_| invalid("a port's number", port))
}

fn ports(container: &api::Container) -> Result<Vec<Port>, ConversionError> {
    let convert = |port: &api::ContainerPort| {
        Ok(Port::new(text(&port.name), number(port.container_port)?).with_protocol(protocol(&port.protocol)?))
    };
    container.ports.iter().flatten().map(convert).collect()
}

impl TryFrom<&api::Pod> for Pod {
    type Error = ConversionError;

    fn try_from(object: &api::Pod) -> Result<Self, ConversionError> {
        let meta = &object.metadata;
        let mut pod = Self::new(namespace(meta), name(meta)?);
        pod.uid = uid(&meta.uid);
        pod.labels = labels(&meta.labels);
        pod.deleting = meta.deletion_timestamp.is_some();
        if let Some(spec) = &object.spec {
            pod.node = optional(&spec.node_name);
            pod.hostname = optional(&spec.hostname);
            pod.subdomain = optional(&spec.subdomain);
            let sidecars =
                spec.init_containers.iter().flatten().filter(|init| text(&init.restart_policy) == "Always");
            pod.set_ports(
                spec.containers.iter().chain(sidecars).map(ports).collect::<Result<Vec<_>, _>>()?.concat(),
            );
        }
        if let Some(status) = &object.status {
            pod.set_phase(text(&status.phase));
            for address in status.pod_ips.iter().flatten() {
                pod.add_address(&address.ip);
            }
            pod.add_address(text(&status.pod_ip));
            let conditions = status.conditions.iter().flatten();
            pod.set_conditions(
                conditions.map(|it| (&*it.type_, &*it.status, time(&it.last_transition_time))),
            );
        }
        Ok(pod)
    }
}

impl TryFrom<&api::Service> for Service {
    type Error = ConversionError;

    fn try_from(object: &api::Service) -> Result<Self, ConversionError> {
        let meta = &object.metadata;
        let mut service = Self::new(namespace(meta), name(meta)?);
        service.uid = uid(&meta.uid);
        service.labels = labels(&meta.labels);
        service.created = time(&meta.creation_timestamp);
        service.deleting = meta.deletion_timestamp.is_some();
        service.selector = object.spec.as_ref().map(|spec| labels(&spec.selector)).unwrap_or_default();
        service.set_annotations(
            meta.annotations.iter().flatten().map(|(key, value)| (key.as_str(), value.as_str())),
        );
        let Some(spec) = &object.spec else { return Ok(service) };
        service.set_type(text(&spec.type_));
        service.set_addressing(text(&spec.cluster_ip), spec.ip_families.iter().flatten().map(String::as_str));
        service
            .set_traffic_policies(text(&spec.internal_traffic_policy), text(&spec.external_traffic_policy));
        service.publish_not_ready = spec.publish_not_ready_addresses.unwrap_or(false);
        service.traffic_distribution = optional(&spec.traffic_distribution);
        for port in spec.ports.iter().flatten() {
            let (target, named) = match &port.target_port {
                Some(IntOrString::String(name)) => (0, name.as_str()),
                Some(IntOrString::Int(target)) => (*target, ""),
                None => (0, ""),
            };
            let target = TargetPort::from_api(number(port.port)?, number(target)?, named);
            let protocol = protocol(&port.protocol)?;
            let app_protocol = optional(&port.app_protocol);
            service.ports.push(ServicePort { name: text(&port.name).into(), protocol, app_protocol, target });
        }
        Ok(service)
    }
}

impl TryFrom<&api::Node> for Node {
    type Error = ConversionError;

    fn try_from(object: &api::Node) -> Result<Self, ConversionError> {
        let mut node = Self::new(name(&object.metadata)?);
        node.set_labels(lookup(&object.metadata.labels));
        let taints = object.spec.iter().flat_map(|spec| spec.taints.iter().flatten());
        node.set_taints(taints.map(|taint| (taint.key.as_str(), text(&taint.value))));
        if let Some(status) = &object.status {
            node.set_conditions(
                status.conditions.iter().flatten().map(|it| (&*it.type_, &*it.status, text(&it.message))),
            );
            let addresses = status.addresses.iter().flatten().map(|it| (&*it.type_, &*it.address));
            node.set_addresses(addresses, lookup(&object.metadata.labels)("type"));
            node.set_cpu(
                status
                    .allocatable
                    .as_ref()
                    .and_then(|resources| resources.get("cpu"))
                    .map_or("", |cpu| &cpu.0),
            );
        }
        Ok(node)
    }
}
