use k8s_openapi::api::core::v1 as api;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::{ConversionError, invalid, labels, lookup, name, namespace, optional, protocol, text, time, uid};
use crate::cluster::{Node, Pod, Service, ServicePort, TargetPort};
use crate::model::Port;

fn number(port: i32) -> Result<u16, ConversionError> {
    port.try_into().map_err(|_| invalid("a port's number", port))
}

impl TryFrom<&api::Pod> for Pod {
    type Error = ConversionError;

    fn try_from(object: &api::Pod) -> Result<Self, ConversionError> {
        let meta = &object.metadata;
        let mut pod = Self::new(namespace(meta), name(meta)?);
        (pod.uid, pod.labels) = (uid(&meta.uid), labels(&meta.labels));
        pod.deleting = meta.deletion_timestamp.is_some();
        if let Some(spec) = &object.spec {
            pod.node = optional(&spec.node_name);
            (pod.hostname, pod.subdomain) = (optional(&spec.hostname), optional(&spec.subdomain));
            let sidecars =
                spec.init_containers.iter().flatten().filter(|init| text(&init.restart_policy) == "Always");
            let ports =
                spec.containers.iter().chain(sidecars).flat_map(|container| container.ports.iter().flatten());
            let convert = |port: &api::ContainerPort| {
                Ok(Port::new(text(&port.name), number(port.container_port)?)
                    .with_protocol(protocol(&port.protocol)?))
            };
            pod.set_ports(ports.map(convert).collect::<Result<Vec<Port>, ConversionError>>()?);
        }
        if let Some(status) = &object.status {
            pod.finished = matches!(text(&status.phase), "Succeeded" | "Failed");
            status.pod_ips.iter().flatten().for_each(|address| pod.add_address(&address.ip));
            pod.add_address(text(&status.pod_ip));
            if let Some(ready) =
                status.conditions.iter().flatten().find(|condition| condition.type_ == "Ready")
            {
                (pod.ready, pod.ready_changed) = (ready.status == "True", time(&ready.last_transition_time));
            }
        }
        Ok(pod)
    }
}

impl TryFrom<&api::Service> for Service {
    type Error = ConversionError;

    fn try_from(object: &api::Service) -> Result<Self, ConversionError> {
        let meta = &object.metadata;
        let mut service = Self::new(namespace(meta), name(meta)?);
        (service.uid, service.labels) = (uid(&meta.uid), labels(&meta.labels));
        (service.created, service.deleting) =
            (time(&meta.creation_timestamp), meta.deletion_timestamp.is_some());
        service.set_topology(lookup(&meta.annotations));
        let Some(spec) = &object.spec else { return Ok(service) };
        service.selector = labels(&spec.selector);
        service.external_name = text(&spec.type_) == "ExternalName";
        service.set_addressing(text(&spec.cluster_ip), spec.ip_families.iter().flatten().map(String::as_str));
        service.publish_not_ready = spec.publish_not_ready_addresses.unwrap_or(false);
        service.traffic_distribution = optional(&spec.traffic_distribution);
        for port in spec.ports.iter().flatten() {
            let target = match &port.target_port {
                Some(IntOrString::String(name)) if !name.is_empty() => TargetPort::Named(name.into()),
                Some(IntOrString::Int(target)) if *target != 0 => TargetPort::Number(number(*target)?),
                _ => TargetPort::Number(number(port.port)?),
            };
            let (protocol, app_protocol) = (protocol(&port.protocol)?, optional(&port.app_protocol));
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
        if let Some(status) = &object.status {
            let ready = status.conditions.iter().flatten().find(|condition| condition.type_ == "Ready");
            node.ready = ready.is_some_and(|ready| ready.status == "True");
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
