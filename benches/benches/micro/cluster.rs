//! A reconciler whose writes are accepted at once.

use std::net::Ipv4Addr;
use std::time::Instant;

use endpointslice_core::cluster::{Node, Pod, Service, ServicePort, TargetPort, ZoneSettings};
use endpointslice_core::reconciler::{Action, Config, Kind, Object, Outcome, Reconciler};
use endpointslice_core::{Labels, Slice, Verb};

const NODES: u32 = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hinting {
    Off,
    SameZone,
    Auto,
    Bounded,
}

pub struct Cluster {
    reconciler: Reconciler,
    now: Instant,
    version: u64,
    pub last_written: Option<Slice>,
}

fn labels(app: u32) -> Labels {
    [("app", format!("app-{app}")), ("part-of", "bench".into())].into_iter().collect()
}

pub fn node(number: u32) -> Node {
    let mut node = Node::new(format!("node-{number}"));
    (node.zone, node.ready, node.millicores) = (Some(format!("zone-{}", number % 3).into()), true, 4000);
    node
}

pub fn service(app: u32, hinting: Hinting) -> Service {
    let mut service = Service::new("bench", format!("app-{app}"));
    service.selector = labels(app);
    match hinting {
        Hinting::Auto => service.auto_topology = true,
        Hinting::Bounded => {
            service.set_annotations([(ZoneSettings::MAX_OVERLOAD_ANNOTATION, "20%")].into_iter())
        }
        Hinting::Off | Hinting::SameZone => {}
    }
    service.traffic_distribution = (hinting == Hinting::SameZone).then(|| "PreferSameZone".into());
    service.ports.push(ServicePort::new("http", TargetPort::Number(8080)));
    service
}

pub fn pod(app: u32, number: u32) -> Pod {
    let mut pod = Pod::new("bench", format!("app-{app}-7c9d8f6b5-{number:05x}"));
    pod.uid = Some(format!("{app:08x}-0000-4000-8000-{number:012x}").as_str().into());
    (pod.labels, pod.node, pod.ready) = (labels(app), Some(format!("node-{}", number % NODES).into()), true);
    pod.ipv4 = Some(Ipv4Addr::from_bits(0x0a00_0001 + app * 1_000 + number));
    pod
}

impl Cluster {
    /// With all slices written.
    pub fn new(services: u32, pods_each: u32, hinting: Hinting) -> Self {
        Self::with_max(services, pods_each, hinting, 100)
    }

    pub fn with_max(services: u32, pods_each: u32, hinting: Hinting, max_endpoints: usize) -> Self {
        let (now, mut config) = (Instant::now(), Config::default());
        // Each change is then one write, of a full slice.
        config.passive_change_delay = std::time::Duration::ZERO;
        config.small_slices = false;
        config.max_endpoints = max_endpoints;
        let mut reconciler = Reconciler::new(config, now).unwrap();
        Kind::ALL.iter().for_each(|&kind| reconciler.handle_list_start(kind));
        (0..NODES)
            .map(|number| Object::Node(node(number)))
            .chain((0..services).map(|app| Object::Service(service(app, hinting))))
            .chain(
                (0..services).flat_map(|app| (0..pods_each).map(move |number| Object::Pod(pod(app, number)))),
            )
            .for_each(|object| reconciler.handle_put(now, object));
        Kind::ALL.iter().for_each(|&kind| reconciler.handle_list_end(now, kind, 1));
        let mut cluster = Self { reconciler, now, version: 1, last_written: None };
        cluster.write_all();
        cluster
    }

    /// Returns the number of writes that the change cost.
    pub fn apply(&mut self, object: Object) -> usize {
        self.reconciler.handle_put(self.now, object);
        self.write_all()
    }

    fn write_all(&mut self) -> usize {
        let mut writes = 0;
        while let Some(request) = self.reconciler.poll_request(self.now) {
            let Action::Write(write) = request.action() else { unreachable!("no write fails") };
            (writes, self.version) = (writes + 1, self.version + 1);
            let mut stored = write.slice.clone();
            stored.resource_version = Some(self.version);
            self.last_written.get_or_insert_with(|| stored.clone());
            let outcome =
                if write.verb == Verb::Delete { Outcome::Deleted } else { Outcome::Stored(stored.into()) };
            self.reconciler.handle_response(self.now, request, outcome);
        }
        while self.reconciler.poll_notice().is_some() {}
        writes
    }
}
