//! Steering, against a model of kube-controller-manager and one of the admission policy.

use endpointslice_core::cluster::{Drain, Service};
use endpointslice_core::reconciler::{Config, Finding, Object, Problem, Services};
use endpointslice_core::steering::{ANNOTATION, Halt, PatchOutcome};
use endpointslice_core::{AddressType, Conditions, OwnerReference, Slice, Write};
use fastrand::Rng;

use crate::drains::list;
use crate::model;
use crate::objects::{deleting, labels, node, pod_in, service, unready, with, with_zone_settings};
use crate::simulation::for_each_seed;
use crate::steering_policy::admit;
use crate::world::{World, ms};

struct Cluster {
    world: World,
    max: usize,
    has_policy: bool,
    /// The policy answers a dry run, and then lets upstream undo everything.
    is_deceived: bool,
    is_running: bool,
    patches: Vec<Write>,
}

fn bounded() -> Service {
    with_zone_settings(service("web"), &[("max-zone-overload", "20%")])
}

impl Cluster {
    /// Pods 0 to 8 lie in the zones a, b and c in turn.
    fn new(services: impl IntoIterator<Item = Service>, max: usize) -> Self {
        let mut world =
            World::new(with(Config::default(), |it| (it.services, it.steers) = (Services::Annotated, true)));
        ["a", "b", "c"].into_iter().for_each(|zone| world.node(node(zone, zone)));
        (0..9).for_each(|number| world.pod(pod(number)));
        services.into_iter().for_each(|service| world.service(service));
        let mut cluster =
            Self { world, max, has_policy: true, is_deceived: false, is_running: true, patches: Vec::new() };
        cluster.run(2);
        cluster
    }

    /// Upstream's sync: each endpoint stays in its slice, and a new one goes in the first with room.
    fn sync(&mut self, service: &Service) {
        let server = &mut self.world.server;
        let mut wanted = model::wanted(server, service, AddressType::Ipv4);
        let own =
            server.slices().filter(|it| it.labels.get(Slice::SERVICE_NAME_LABEL) == Some(&service.name));
        let mut slices = Vec::from_iter(own.map(|old| (old.clone(), old.clone())));
        for (_, new) in &mut slices {
            let take = |old: &endpointslice_core::Endpoint| {
                Some(wanted.remove(wanted.iter().position(|it| it.0.target() == old.target())?).0)
            };
            new.endpoints = new.endpoints.iter().filter_map(take).collect();
        }
        for (endpoint, ports) in wanted {
            if slices.iter().all(|(_, new)| new.endpoints.len() == self.max) {
                let mut slice = Slice::new(
                    &service.namespace,
                    format!("{}-{}-{}", service.name, server.version, slices.len()),
                    AddressType::Ipv4,
                );
                slice.labels = labels([
                    (Slice::SERVICE_NAME_LABEL, &service.name),
                    (Slice::MANAGED_BY_LABEL, &self.world.config.managed_by),
                ]);
                slice.owners.push(OwnerReference::new(
                    "v1",
                    "Service",
                    &service.name,
                    service.uid.clone().unwrap(),
                ));
                slice.ports = ports;
                slices.push((slice.clone(), slice));
            }
            slices
                .iter_mut()
                .find(|(_, new)| new.endpoints.len() < self.max)
                .unwrap()
                .1
                .endpoints
                .push(endpoint);
        }
        for (old, new) in slices {
            let new = if self.has_policy && !self.is_deceived { admit(&old, new) } else { new };
            if new.endpoints.is_empty() {
                server.remove(&Object::Slice(new));
            } else if new != old {
                server.put(Object::Slice(new));
            }
        }
    }

    /// Lets seconds pass. Returns how many writes of slices were stored.
    fn run(&mut self, seconds: usize) -> usize {
        let before = self.world.server.logs[3].len();
        for step in 0..10 * seconds {
            for service in Vec::from_iter(self.world.server.services().filter(|_| step % 10 == 0).cloned()) {
                self.sync(&service);
            }
            assert_eq!(self.world.run_for(ms(100)), []);
            while self.is_running
                && let Some(patch) = self.world.reconciler.poll_patch(self.world.now)
            {
                let is_current = self.world.server.slices().any(|it| Some(it) == patch.previous.as_ref());
                let outcome = match patch.slice.annotations.get(ANNOTATION) {
                    Some(_) if !self.has_policy => PatchOutcome::NoPolicy,
                    _ if !is_current => PatchOutcome::Stale,
                    _ => {
                        self.world.put(Object::Slice(patch.slice.clone()));
                        self.patches.push(patch.clone());
                        PatchOutcome::Stored
                    }
                };
                self.world.reconciler.handle_patch(self.world.now, &patch, outcome);
            }
        }
        self.world.server.logs[3].len() - before
    }

    fn count(&self, conditions: Conditions) -> usize {
        self.world.endpoints().iter().filter(|it| it.conditions() == conditions).count()
    }

    fn is_restored(&self) -> bool {
        self.world.slices().iter().all(|it| it.annotations.get(ANNOTATION).is_none())
            && self
                .world
                .endpoints()
                .iter()
                .all(|it| it.for_zones().is_empty() && it.conditions() != Conditions::DRAINING)
    }
}

fn pod(number: u32) -> endpointslice_core::cluster::Pod {
    pod_in(["a", "b", "c"][number as usize % 3], "web", number)
}

#[test]
fn a_drain_and_a_bound_hold_with_at_most_two_writes_for_each_change_and_end_without_steer() {
    let mut cluster = Cluster::new([bounded()], 100);
    cluster.world.node(with(node("a", "a"), |it| it.drain = Some(Drain::Zone)));
    assert_eq!((cluster.run(2), cluster.count(Conditions::DRAINING), cluster.run(100)), (1, 3, 0));
    for change in [unready(pod(1)), pod(1), pod(9), pod(10), unready(pod(0)), pod(0)] {
        cluster.world.pod(change);
        assert!(cluster.run(3) <= 2);
        model::check(&cluster.world.server, &cluster.world.config);
    }
    cluster.world.restart();
    assert_eq!(cluster.run(3), 0);
    cluster.world.config.steers = false;
    cluster.world.restart();
    assert_eq!((cluster.run(3), cluster.is_restored()), (1, true));
}

#[test]
fn with_nobody_running_a_drain_holds_but_spares_the_last_ready_endpoints() {
    let mut cluster = Cluster::new([service("web")], 100);
    assert_eq!(cluster.patches, []);
    cluster.world.drain(list(&["a"]));
    cluster.run(2);
    cluster.is_running = false;
    [1, 2, 4, 5, 7].into_iter().for_each(|number| cluster.world.pod(unready(pod(number))));
    assert_eq!((cluster.run(2), cluster.count(Conditions::DRAINING)), (1, 3));
    cluster.world.pod(unready(pod(8)));
    assert_eq!((cluster.run(2), cluster.count(Conditions::READY)), (1, 3));
}

#[test]
fn dead_nodes_go_first_at_ten_patches_a_second_and_some_services_are_left_alone() {
    let named = |name: &str| with(service(name), |it| it.selector = labels([("app", "web")]));
    let many = (0..50).map(|number| named(&format!("s{number}")));
    let mut cluster = Cluster::new(
        many.chain([with(named("declines"), |it| it.declines_steering = true), service("z")]),
        100,
    );
    cluster.world.node(node("b2", "b"));
    cluster.world.pod(pod_in("b2", "z", 20));
    cluster.world.pod(pod_in("c", "z", 21));
    cluster.world.drain(list(&["a"]));
    cluster.run(2);
    let so_far = cluster.patches.len();
    assert!((20..=25).contains(&so_far), "{so_far}");
    cluster.world.node(with(node("b2", "b"), |it| it.unreachable = true));
    cluster.run(5);
    assert!(cluster.patches[so_far].slice.name.starts_with("z-") && cluster.patches.len() == 51);
}

#[test]
fn it_stops_and_says_so_without_the_policy_in_a_fight_and_for_a_large_bounded_service() {
    let expect = |cluster: &mut Cluster, finding: Finding| {
        cluster.run(100);
        let told = cluster.world.findings.iter().filter(|it| **it == finding).count();
        assert_eq!((told, cluster.is_restored(), cluster.run(100)), (1, true, 0), "{finding:?}");
        assert_eq!(cluster.world.reconciler.figures(cluster.world.now).count(Problem::NotSteered), 1);
    };
    let mut cluster = Cluster::new([service("web")], 100);
    cluster.has_policy = false;
    cluster.world.drain(list(&["a"]));
    expect(&mut cluster, Finding::NotSteered(Halt::NoPolicy));
    cluster.has_policy = true;
    assert_eq!((cluster.run(12), cluster.count(Conditions::DRAINING)), (1, 3));
    cluster.is_deceived = true;
    expect(&mut cluster, Finding::NotSteered(Halt::Fight));
    expect(&mut Cluster::new([bounded()], 1), Finding::TooLargeForABound);
}

fn follows_every_change(seed: u64) {
    if !seed.is_multiple_of(10) {
        return;
    }
    let mut rng = Rng::with_seed(seed);
    let mut cluster =
        Cluster::new([if rng.bool() { bounded() } else { service("web") }], [4, 5, 100][rng.usize(..3)]);
    for _ in 0..30 {
        let (number, zone) = (rng.u32(..12), ["a", "b", "c"][rng.usize(..3)]);
        match rng.u8(..10) {
            0..3 => cluster.world.pod(pod(number)),
            3 => cluster.world.pod(unready(pod(number))),
            4 => {
                cluster.world.pod(deleting(pod(number)));
                cluster.run(1);
                cluster.world.remove(Object::Pod(pod(number)));
            }
            5..8 => cluster.world.node(with(node(zone, zone), |it| {
                (it.unreachable, it.shutting_down) = (rng.u8(..4) == 0, rng.u8(..3) == 0)
            })),
            8 => cluster.world.restart(),
            _ => {}
        }
        cluster.run(rng.usize(1..3));
        let has_ready_pod = cluster.world.server.pods().any(|it| it.ready);
        assert_eq!(cluster.count(Conditions::READY) > 0, has_ready_pod);
    }
    cluster.run(70);
    assert!(!cluster.world.findings.iter().any(|it| matches!(it, Finding::NotSteered(_))));
    assert_eq!(cluster.run(5), 0);
    // An unready endpoint on a dead Node needs no patch, so the model of our own slices holds only for ready Pods.
    for pod in Vec::from_iter(cluster.world.server.pods().cloned()) {
        cluster.world.pod(with(pod, |it| it.ready = true));
    }
    cluster.run(70);
    model::check(&cluster.world.server, &cluster.world.config);
    cluster.world.server.all().into_iter().for_each(|object| cluster.world.remove(object));
    cluster.run(70);
    let World { mut reconciler, now, .. } = cluster.world;
    drop((cluster.patches, cluster.world.server, cluster.world.findings));
    assert!(!reconciler.poll_ready(now) && reconciler.is_empty());
}

#[test]
fn every_steered_run_comes_to_what_our_own_slices_would_hold() {
    for_each_seed(follows_every_change);
}
