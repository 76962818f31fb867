//! Random changes to a cluster, by its users and by meddlers. Few names, so that they collide often.

use std::net::{Ipv4Addr, Ipv6Addr};

use endpointslice_core::cluster::{Drain, Node, Pod, Service, ServicePort, TargetPort};
use endpointslice_core::reconciler::{Config, Object, Outcome};
use endpointslice_core::{AddressType, Endpoint, Labels, Name, Port, Slice, Verb};
use fastrand::Rng;

use crate::model::{ANNOTATIONS, named_port};
use crate::objects::with_zone_settings;
use crate::server::Server;

const SERVICES: [&str; 3] = ["web", "api", "db"];
const NODES: [&str; 4] = ["n0", "n1", "n2", "n3"];

fn pick(rng: &mut Rng, names: &[&str]) -> Name {
    names[rng.usize(..names.len())].into()
}

fn one_in(rng: &mut Rng, count: u8) -> bool {
    rng.u8(..count) == 0
}

fn namespace(rng: &mut Rng) -> &'static str {
    if one_in(rng, 10) { "other" } else { "shop" }
}

fn selector(rng: &mut Rng) -> Vec<(&'static str, Name)> {
    let tier = one_in(rng, 3).then(|| ("tier", pick(rng, &["", "x"])));
    [("app", pick(rng, &["a", "a", "a", "b"]))].into_iter().chain(tier).collect()
}

pub fn change(server: &mut Server, rng: &mut Rng) {
    match rng.u8(..20) {
        0..11 => change_pod(server, rng),
        11..14 => change_service(server, rng),
        14..16 => change_node(server, rng),
        16..19 => meddle(server, rng),
        _ => server.collect_garbage(),
    }
}

pub fn populate(server: &mut Server, rng: &mut Rng) {
    (0..6).for_each(|_| change_node(server, rng));
    (0..rng.u8(..25)).for_each(|_| change_pod(server, rng));
    (0..3).for_each(|_| change_service(server, rng));
}

fn change_pod(server: &mut Server, rng: &mut Rng) {
    let blank = Pod::new(namespace(rng), format!("p{}", rng.u8(..14)));
    let known =
        server.pods().find(|pod| (&pod.namespace, &pod.name) == (&blank.namespace, &blank.name)).cloned();
    if known.is_some() && one_in(rng, 6) {
        return server.remove(&Object::Pod(blank));
    }
    let edits = if known.is_some() { vec![rng.u8(..10)] } else { (0..8).collect() };
    let mut pod = known.unwrap_or(blank);
    for edit in edits {
        match edit {
            0 => {
                let port = (!one_in(rng, 4)).then(|| ("port", pick(rng, &["8080", "8080", "9090"])));
                pod.labels = selector(rng).into_iter().chain(port).collect();
                pod.set_ports(named_port(&pod).map(|number| Port::new("web", number)));
            }
            1 => pod.node = Some(pick(rng, &NODES)),
            2 => {
                pod.ipv4 = (!one_in(rng, 10))
                    .then(|| Ipv4Addr::new(if one_in(rng, 20) { 127 } else { 10 }, 0, 0, rng.u8(1..30)))
            }
            3 => pod.ipv6 = rng.bool().then(|| Ipv6Addr::new(0xfd00, 0, 0, 0, 0, 0, 0, rng.u16(1..30))),
            4 => pod.uid = Some(rng.u32(..).to_string().as_str().into()),
            5 => {
                (pod.hostname, pod.subdomain) =
                    (rng.bool().then(|| pick(rng, &["h", "i"])), Some(pick(rng, &SERVICES)))
            }
            6 => (pod.deleting, pod.finished) = (one_in(rng, 6), one_in(rng, 10)),
            _ => (pod.ready, pod.ready_changed) = (!one_in(rng, 4), crate::objects::time(rng.u64(..1000))),
        }
    }
    server.put(Object::Pod(pod));
}

fn change_service(server: &mut Server, rng: &mut Rng) {
    let mut blank = Service::new(namespace(rng), pick(rng, &SERVICES));
    blank.uid = Some(rng.u64(..).to_string().as_str().into());
    let mut known = server
        .services()
        .find(|service| (&service.namespace, &service.name) == (&blank.namespace, &blank.name))
        .cloned();
    if known.is_some() && one_in(rng, 4) {
        server.remove(&Object::Service(blank.clone()));
        known = None;
        if rng.bool() {
            return;
        }
    }
    let edits = if known.is_some() { vec![rng.u8(..7)] } else { (0..7).collect() };
    let mut service = known.unwrap_or(blank);
    for edit in edits {
        match edit {
            0 => {
                service.selector =
                    if one_in(rng, 10) { Labels::default() } else { selector(rng).into_iter().collect() };
                let annotation = one_in(rng, 3).then(|| ANNOTATIONS.get(rng.usize(..=ANNOTATIONS.len())));
                service.set_selector_annotation(
                    annotation.map(|valid| valid.map_or("app in (", |(text, _)| text)),
                );
                if annotation.is_some() && !one_in(rng, 5) {
                    service.selector = Labels::default();
                }
            }
            1 => service.labels = [("team", pick(rng, &["red", "blue"]))].into_iter().collect(),
            2 => {
                let targets = [
                    ("fixed", TargetPort::Number(rng.u16(80..82))),
                    ("named", TargetPort::Named("web".into())),
                ];
                service.ports = targets
                    .into_iter()
                    .filter(|_| rng.bool())
                    .map(|(name, target)| ServicePort::new(name, target))
                    .collect();
            }
            3 => {
                service.families = [AddressType::Ipv4, AddressType::Ipv6]
                    [[0..1, 0..1, 0..2, 1..2][rng.usize(..4)].clone()]
                .to_vec()
            }
            4 => {
                service.traffic_distribution =
                    rng.bool().then(|| pick(rng, &["PreferClose", "PreferSameNode", "Unknown"]))
            }
            5 => {
                service.auto_topology = one_in(rng, 3);
                service.internal_local = one_in(rng, 4);
                let settings = [
                    ("max-zone-overload", ["20%", "5%", "50%", "1%"][rng.usize(..4)]),
                    ("client-selector", ANNOTATIONS[rng.usize(..ANNOTATIONS.len())].0),
                    ("client-namespace", "shop"),
                ];
                service = with_zone_settings(service, &settings[..[0, 0, 0, 1, 2, 3][rng.usize(..6)]]);
            }
            _ => {
                (service.publish_not_ready, service.external_name, service.deleting) =
                    (one_in(rng, 4), one_in(rng, 10), one_in(rng, 10))
            }
        }
    }
    server.put(Object::Service(service));
}

fn change_node(server: &mut Server, rng: &mut Rng) {
    let mut node = Node::new(pick(rng, &NODES));
    node.zone = (!one_in(rng, 15)).then(|| pick(rng, &["a", "a", "b", "b", "c"]));
    (node.ready, node.control_plane, node.millicores) =
        (!one_in(rng, 10), one_in(rng, 10), rng.u64(1..4) * 1000);
    node.drain = one_in(rng, 8).then(|| if rng.bool() { Drain::Zone } else { Drain::Node });
    (node.unreachable, node.shutting_down) = (one_in(rng, 16), one_in(rng, 20));
    if one_in(rng, 8) { server.remove(&Object::Node(node)) } else { server.put(Object::Node(node)) }
}

/// Admission policies and webhooks come and go. `addresses` are the first three bytes of those in use.
pub fn change_admission(server: &mut Server, rng: &mut Rng, [a, b, c]: [u8; 3]) {
    match rng.u8(..9) {
        0 | 1 => server.admit_all(),
        8 => server.quota = Some(rng.usize(..8)),
        2 => server.refuses = vec![[Verb::Create, Verb::Update, Verb::Delete][rng.usize(..3)]],
        3..6 => server.forbids.extend((0..3).map(|_| Ipv4Addr::new(a, b, c, rng.u8(1..30)).into())),
        6 => server.forces_ready = true,
        _ => {
            let throttled = Outcome::Throttled(std::time::Duration::from_secs(1));
            server.disguise = rng.choice([
                Outcome::NotFound,
                Outcome::Conflict,
                Outcome::Failed,
                Outcome::NamespaceTerminating,
                throttled,
            ]);
        }
    }
}

/// Someone else edits, copies or deletes a slice.
pub fn meddle(server: &mut Server, rng: &mut Rng) {
    let Some(mut slice) = rng.choice(server.slices().cloned().collect::<Vec<_>>()) else { return };
    let relabel = |slice: &mut Slice, key: &str, value: Name| {
        slice.labels = slice.labels.iter().chain([(&key.into(), &value)]).collect()
    };
    match rng.u8(..11) {
        0 if slice.deleting => return server.remove(&Object::Slice(slice)),
        0 | 1 => return server.delete_slice(slice),
        2 => drop(slice.endpoints.pop()),
        3 => slice.endpoints.extend(slice.endpoints.first().cloned()),
        4 => slice.endpoints.push(Endpoint::new(if slice.address_type == AddressType::Ipv4 {
            "192.0.2.1"
        } else {
            "2001:db8::1"
        })),
        5 => relabel(&mut slice, Slice::SERVICE_NAME_LABEL, pick(rng, &SERVICES)),
        6 => relabel(
            &mut slice,
            Slice::MANAGED_BY_LABEL,
            if rng.bool() { "another".into() } else { Config::default().managed_by },
        ),
        7 => slice.finalizers = vec!["example.com/hold".into()],
        8 => slice.owners.clear(),
        9 => slice.ports = [Port::new("odd", 1)].into(),
        _ => (slice.name, slice.uid, slice.deleting) = (format!("copy-{}", rng.u64(..)).into(), None, false),
    }
    server.put(Object::Slice(slice));
}
