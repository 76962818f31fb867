//! Make before break: no stored state costs a client an endpoint that the cluster had already replaced.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv6Addr;

use endpointslice_core::cluster::{Drain, Pod, Service, ServicePort, TargetPort};
use endpointslice_core::reconciler::{Config, Object, ServiceRef};
use endpointslice_core::{Address, AddressType, Change, Endpoint, Port, Ports, Verb, Write};
use fastrand::Rng;

use crate::model;
use crate::objects::{deleting, labels, node, pod, pod_in, service, unready, with, with_zone_settings};
use crate::simulation::for_each_seed;
use crate::world::{World, ms, outline, write_of};

const NODES: [&str; 4] = ["a1", "a2", "b", "c"];

type Ready = BTreeMap<Address, (Endpoint, Ports)>;

/// The kinds of client that an endpoint serves.
fn clients(service: &Service, (endpoint, ports): &(Endpoint, Ports)) -> Vec<String> {
    let mut places = vec![String::new()];
    // Hints that are shared out are known only once they are stored.
    if !service.follows_zones() {
        places.extend(endpoint.for_zones().iter().map(|zone| format!("zone {zone}")));
    }
    if service.internal_local || service.external_local {
        places.extend(endpoint.node().map(|node| format!("node {node}")));
    }
    let family = endpoint.address().address_type();
    let of_port =
        |port: &Port| Vec::from_iter(places.iter().map(|it| format!("{family} {} {it}", port.name)));
    ports.iter().flat_map(of_port).collect()
}

fn ready_of(all: impl Iterator<Item = (Endpoint, Ports)>) -> Ready {
    all.filter(|(endpoint, _)| endpoint.is_ready()).map(|it| (it.0.address().clone(), it)).collect()
}

fn published(world: &World) -> Ready {
    let slices = world.server.slices();
    ready_of(slices.flat_map(|slice| slice.endpoints.iter().map(|it| (it.clone(), slice.ports.clone()))))
}

/// Knows when each endpoint last turned ready or stopped being so, and holds every write to that order.
#[derive(Default)]
struct Referee {
    step: usize,
    wanted: Ready,
    changed: BTreeMap<Address, usize>,
    /// For each failed Pod that is still ready, the writes in a row that have withdrawn no failed one.
    passed_over: BTreeMap<Address, usize>,
}

impl Referee {
    fn note(&mut self, world: &mut World, service: &Service) {
        self.step += 1;
        // Each version of the Endpoints object is made from this, so it must be a state that the cluster had.
        world.reconciler.poll_ready(world.now);
        let reference = ServiceRef::from(service);
        let (_, endpoints) = world.reconciler.endpoints(&reference).unwrap();
        let wanted = ready_of(endpoints.map(|(endpoint, ports)| (endpoint.clone(), ports.clone())));
        let all = service.families.iter().flat_map(|&family| model::wanted(&world.server, service, family));
        assert!(model::has_diversions(&world.server) || ready_of(all).keys().eq(wanted.keys()));
        for address in wanted.keys().chain(self.wanted.keys()) {
            if wanted.contains_key(address) != self.wanted.contains_key(address) {
                self.changed.insert(address.clone(), self.step);
            }
        }
        self.wanted = wanted;
    }

    fn check(&mut self, world: &World, service: &Service, before: &Ready, write: &Write) {
        let after = published(world);
        let has_failed = |endpoint: &Endpoint| {
            !world.server.pods().any(|pod| pod.name == endpoint.target().unwrap().name && pod.ready)
        };
        let gone = Vec::from_iter(before.values().filter(|it| !after.contains_key(it.0.address())));
        let count = |ready: &Ready, client: &String| {
            ready.values().filter(|it| clients(service, it).contains(client)).count()
        };
        for client in BTreeSet::from_iter(gone.iter().flat_map(|it| clients(service, it))) {
            let lost = count(before, &client).saturating_sub(count(&after, &client));
            let serves = |it: &&(Endpoint, Ports)| clients(service, it).contains(&client);
            let (failed, leaving): (Vec<_>, Vec<_>) =
                gone.iter().copied().filter(serves).partition(|it| has_failed(&it.0));
            let last_left = leaving.iter().map(|it| self.changed[it.0.address()]).max();
            let waiting = self.wanted.values().filter(|it| !after.contains_key(it.0.address()));
            for (endpoint, ports) in waiting.filter(serves) {
                let is_older = Some(self.changed[endpoint.address()]) <= last_left;
                assert!(
                    lost <= failed.len() || !is_older,
                    "{client} loses {leaving:?} before {endpoint} comes"
                );
                let is_unplaced = !world.endpoints().iter().any(|it| it.address() == endpoint.address());
                let has_room = write.slice.ports == *ports
                    && (write.verb == Verb::Delete
                        || write.slice.endpoints.len() < world.config.max_endpoints);
                assert!(lost == 0 || !is_unplaced || !has_room, "{client} could have had {endpoint}");
            }
        }

        let is_served = write.changes().iter().any(|change| match change {
            Change::Removed(old) | Change::Changed(old, _) => old.conditions().serving && has_failed(old),
            Change::Added(_) => false,
        });
        let count =
            |address: &Address| if is_served { 0 } else { self.passed_over.get(address).unwrap_or(&0) + 1 };
        let waiting = after.iter().filter(|(_, it)| has_failed(&it.0));
        self.passed_over = waiting.map(|(address, _)| (address.clone(), count(address))).collect();
        // Each family may first get one ready endpoint, and a change that was passed over gets one turn.
        assert!(
            self.passed_over.values().all(|&writes| writes <= 1 + service.families.len()),
            "a failed Pod waits"
        );
    }
}

fn random_service(rng: &mut Rng) -> Service {
    let mut web = service("web");
    match rng.u8(..6) {
        0 => web.traffic_distribution = Some("PreferClose".into()),
        1 => web.external_local = true,
        2 => web = with_zone_settings(web, &[("max-zone-overload", "20%")]),
        3 => web.families = vec![AddressType::Ipv4, AddressType::Ipv6],
        4 => web.ports.push(ServicePort::new("named", TargetPort::Named("web".into()))),
        _ => {}
    }
    web
}

fn random_pod(rng: &mut Rng, number: u32) -> Pod {
    let mut pod = pod_in(NODES[rng.usize(..NODES.len())], "web", number);
    let app = ["web", "web", "next"][rng.usize(..3)];
    pod.labels = labels([("app", app)]);
    pod.ipv6 = Some(Ipv6Addr::from_bits((0xfd00 << 112) + 1 + u128::from(number)));
    pod.ready = rng.bool();
    if rng.bool() {
        pod.labels = labels([("app", app), ("port", "8080")]);
        pod.set_ports([Port::new("web", 8080)]);
    }
    pod
}

fn change(world: &mut World, web: &mut Service, rng: &mut Rng, pods: u32) {
    let fresh = random_pod(rng, world.server.version as u32);
    let known = rng.choice(Vec::from_iter(world.server.pods().cloned()));
    let is_published =
        |pod: &Pod| published(world).values().any(|(it, _)| it.target().unwrap().name == pod.name);
    let other = |app: &str| if app == "web" { "next" } else { "web" };
    match (known, rng.u8(..40)) {
        (_, 0) => {
            web.selector = labels([("app", other(web.selector.get("app").unwrap()))]);
            world.service(web.clone());
        }
        (_, 1) => world.node(with(node("c", "c"), |it| it.drain = rng.bool().then_some(Drain::Zone))),
        // The controller hears no more of a Pod that the Service has let go, so it cannot know that it fails.
        (Some(pod), _) if !web.matches(&pod.labels) && is_published(&pod) => {}
        (Some(pod), 2..5) => {
            let app = other(pod.labels.get("app").unwrap());
            world.pod(with(pod, |it| {
                it.labels = it.labels.iter().chain([(&"app".into(), &app.into())]).collect()
            }));
        }
        (Some(pod), 5..8) => world.pod(unready(pod)),
        (Some(pod), 8..24) if pod.deleting => world.remove(Object::Pod(pod)),
        (Some(pod), 8..30) if !pod.ready => world.pod(with(pod, |it| it.ready = true)),
        (Some(pod), _) if world.server.pods().count() > pods as usize => world.pod(deleting(pod)),
        _ => world.pod(fresh),
    }
}

fn run(seed: u64) {
    let mut rng = Rng::with_seed(seed);
    // A long backlog, which has an index of its own, needs more than 64 slices.
    let (pods, max) = match seed % 300 {
        0 => (200, 1),
        1..30 => (rng.u32(20..60), 40),
        _ => (rng.u32(2..14), rng.usize(1..6)),
    };
    let mut world = World::new(with(Config::default(), |it| it.max_endpoints = max));
    let mut web = random_service(&mut rng);
    NODES.into_iter().for_each(|name| world.node(node(name, &name[..1])));
    (0..pods).for_each(|number| world.pod(random_pod(&mut rng, 10_000 + number)));
    world.service(web.clone());
    world.settle();
    let (mut referee, rate) = (Referee::default(), rng.u8(1..8));
    referee.note(&mut world, &web);
    for _ in 0..60 {
        change(&mut world, &mut web, &mut rng, pods);
        referee.note(&mut world, &web);
        world.now += ms(rng.u64(1..100));
        // As under a rate limit, changes pile up between writes.
        while rng.u8(..10) < rate {
            referee.note(&mut world, &web);
            let before = published(&world);
            let Some(Some(write)) = world.step() else { break };
            referee.check(&world, &web, &before, &write);
        }
    }
    world.run_for(ms(70_000));
    model::check(&world.server, &world.config);
}

#[test]
fn no_write_breaks_what_the_cluster_had_made_good_first() {
    for_each_seed(run);
}

/// The fewest ready endpoints in any stored state, until nothing is left to write.
fn fewest_ready(world: &mut World) -> usize {
    let counts = std::iter::from_fn(|| world.step().map(|_| published(world).len()));
    counts.min().unwrap()
}

#[test]
fn a_surge_is_published_before_the_pods_that_it_replaces_are_withdrawn() {
    let mut world = World::web_under(40, Config::default());
    (40..50).for_each(|number| world.pod(unready(pod("web", number))));
    world.run_for(ms(300));
    (40..50).for_each(|number| world.pod(pod("web", number)));
    (0..40).step_by(4).for_each(|number| world.pod(deleting(pod("web", number))));
    assert_eq!(fewest_ready(&mut world), 40);
}

#[test]
fn full_slices_stay_full_when_the_selector_is_switched_even_across_a_restart() {
    for restarts in [false, true] {
        let mut world = World::web(500, 100, ms(0));
        world.config = Config::default();
        world.restart();
        (500..1000).for_each(|number| world.pod(pod("next", number)));
        world.service(with(service("web"), |it| it.selector = labels([("app", "next")])));
        if restarts {
            world.restart();
        }
        assert_eq!((fewest_ready(&mut world), world.slices().len()), (500, 5));
    }
}

/// Two full slices. Pod 2 in the second turns ready, and then Pod 0 in the first changes.
fn replaced(change: fn(Pod) -> Pod) -> World {
    let mut world = World::web_under(4, with(Config::default(), |it| it.max_endpoints = 2));
    world.pod(unready(pod("web", 2)));
    world.settle();
    world.pod(pod("web", 2));
    world.pod(change(pod("web", 0)));
    world
}

fn has_ready(world: &World, number: u32) -> bool {
    published(world).contains_key(&pod("web", number).ipv4.unwrap().into())
}

#[test]
fn a_failed_pod_waits_for_no_addition_and_takes_no_draining_neighbour_along() {
    let mut world = replaced(unready);
    world.pod(deleting(pod("web", 1)));
    world.step();
    assert_eq!([0, 1, 2].map(|number| has_ready(&world, number)), [false, true, false]);
    world.step();
    assert_eq!([0, 1, 2].map(|number| has_ready(&world, number)), [false, true, true]);
}

#[test]
fn an_addition_that_is_refused_holds_back_no_withdrawal() {
    let mut world = replaced(deleting);
    world.server.forbids.push(pod("web", 2).ipv4.unwrap().into());
    let writes = world.settle();
    assert!(!has_ready(&world, 0), "{:?}", outline(&writes));
}

#[test]
fn an_addition_that_hangs_is_overtaken_soonest_by_a_failure() {
    for (fails, wait) in [(true, 100), (false, 1000)] {
        let mut world = replaced(deleting);
        let hanging = world.poll().unwrap();
        assert!(write_of(&hanging).slice.endpoints.iter().all(Endpoint::is_ready));
        if fails {
            world.pod(deleting(unready(pod("web", 0))));
        }
        assert_eq!(world.run_for(ms(wait - 1)), []);
        world.run_for(ms(2));
        assert!(!has_ready(&world, 0));
    }
}
