//! Small builders. Everything is in the namespace `shop`.

use std::net::Ipv4Addr;
use std::time::{Duration, SystemTime};

use endpointslice_core::Labels;
use endpointslice_core::cluster::{Node, Pod, Service, ServicePort, TargetPort};

pub fn labels<const N: usize>(pairs: [(&str, &str); N]) -> Labels {
    pairs.into_iter().collect()
}

pub fn time(seconds: u64) -> Option<SystemTime> {
    Some(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds))
}

pub fn node(name: &str, zone: &str) -> Node {
    let mut node = Node::new(name);
    (node.zone, node.ready, node.millicores) = (Some(zone.into()), true, 4000);
    node
}

/// It selects the Pods of the app with its name.
pub fn service(name: &str) -> Service {
    let mut service = Service::new("shop", name);
    (service.uid, service.selector) = (Some(format!("uid-{name}").as_str().into()), labels([("app", name)]));
    service.ports.push(ServicePort::new("http", TargetPort::Number(80)));
    service
}

/// A ready Pod on the Node `node`.
pub fn pod(app: &str, number: u32) -> Pod {
    let mut pod = Pod::new("shop", format!("{app}-{number}"));
    (pod.labels, pod.node, pod.ready) = (labels([("app", app)]), Some("node".into()), true);
    pod.ipv4 = Some(Ipv4Addr::from_bits(0x0a00_0001 + number));
    pod
}

/// `object`, after `edit`.
pub fn with<T>(mut object: T, edit: impl FnOnce(&mut T)) -> T {
    edit(&mut object);
    object
}

pub fn unready(pod: Pod) -> Pod {
    with(pod, |pod| pod.ready = false)
}

pub fn deleting(pod: Pod) -> Pod {
    with(pod, |pod| pod.deleting = true)
}

/// The Service, with these annotations under `endpointslice-controller/` and no other about zones.
pub fn with_zone_settings(mut service: Service, annotations: &[(&str, &str)]) -> Service {
    let auto_topology = service.auto_topology;
    service.set_topology(|key| {
        let name = key.strip_prefix("endpointslice-controller/")?;
        annotations.iter().find(|(given, _)| *given == name).map(|(_, value)| *value)
    });
    service.auto_topology = auto_topology;
    service
}

/// A ready Pod on the Node that is named for its zone.
pub fn pod_in(zone: &str, app: &str, number: u32) -> Pod {
    with(pod(app, number), |pod| pod.node = Some(zone.into()))
}
