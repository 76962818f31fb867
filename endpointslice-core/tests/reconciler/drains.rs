//! Drains, by a taint or by the list.

use std::time::Duration;

use endpointslice_core::cluster::{Drain, Node, Place, Service};
use endpointslice_core::reconciler::{Config, Finding, Object, Problem, Reach};
use endpointslice_core::traffic::{DrainList, DrainOrder, Shortfall};
use endpointslice_core::zones::Traffic;
use endpointslice_core::{AddressType, Conditions, Endpoint};
use fastrand::Rng;

use crate::objects::{deleting, node, pod_in, service, time, unready, with, with_zone_settings};
use crate::simulation::for_each_seed;
use crate::world::{World, ms};

/// Each zone with its number of Pods, which are numbered in that order.
pub fn spread(service: Service, config: Config, zones: &[(&str, u32)]) -> World {
    let mut world = World::new(config);
    let mut numbers = 0..;
    for &(zone, pods) in zones {
        world.node(node(zone, &zone[..1]));
        numbers.by_ref().take(pods as usize).for_each(|number| world.pod(pod_in(zone, "web", number)));
    }
    world.service(service);
    world.run_for(ms(1000));
    world
}

/// Zones from the oldest on. One with a `!` is forced.
pub fn list(zones: &[&str]) -> DrainList {
    let order = |(zone, age): (&&str, u64)| DrainOrder {
        place: Place::Zone(zone.trim_end_matches('!').into()),
        since: time(age),
        is_forced: zone.ends_with('!'),
    };
    DrainList { orders: zones.iter().zip(0..).map(order).collect(), is_incomplete: false }
}

fn reaches(world: &World) -> Vec<Reach> {
    let report = world.reconciler.report(&(&service("web")).into()).unwrap();
    report.diversions.iter().map(|it| it.reach).collect()
}

fn refused(remaining: usize, total: usize, are_published: bool) -> Reach {
    Reach::Refused(Shortfall { remaining, total, are_published })
}

/// Two Pods on each of the Nodes `a1`, `a2`, `b` and `c`.
fn world(service: Service) -> World {
    spread(service, Config::default(), &[("a1", 2), ("a2", 2), ("b", 2), ("c", 2)])
}

fn tainted(name: &str, drain: Drain) -> Node {
    with(node(name, &name[..1]), |node| node.drain = Some(drain))
}

/// The numbers of the drained Pods.
pub fn drained(world: &mut World) -> Vec<u32> {
    world.run_for(ms(300));
    let endpoints = world.endpoints().into_iter().filter(|it| it.conditions() == Conditions::DRAINING);
    let mut numbers: Vec<u32> = endpoints.map(|it| it.target().unwrap().name[4..].parse().unwrap()).collect();
    numbers.sort();
    numbers
}

#[test]
fn a_taint_drains_its_node_or_its_zone_with_later_nodes_until_it_is_removed() {
    let mut world = world(service("web"));
    world.node(tainted("a1", Drain::Node));
    assert_eq!(drained(&mut world), [0, 1]);
    world.node(tainted("a1", Drain::Zone));
    assert_eq!(drained(&mut world), [0, 1, 2, 3]);
    world.node(node("a3", "a"));
    world.pod(pod_in("b", "web", 8));
    world.pod(pod_in("a3", "web", 9));
    assert_eq!(drained(&mut world), [0, 1, 2, 3, 9]);
    assert_eq!(world.reconciler.figures(world.now).drained_nodes, 3);
    world.restart();
    assert_eq!(world.settle(), []);
    world.node(node("a1", "a"));
    assert_eq!(drained(&mut world), [0; 0]);
}

#[test]
fn a_drain_starts_at_half_holds_to_a_third_and_resumes_after_thirty_calm_seconds() {
    let mut world = world(service("web"));
    world.drain(list(&["a"]));
    assert_eq!(drained(&mut world).len(), 4);
    world.pod(unready(pod_in("c", "web", 7)));
    world.pod(unready(pod_in("c", "web", 6)));
    assert_eq!(drained(&mut world).len(), 4);
    world.restart();
    assert_eq!(world.run_for(ms(1000)), []);

    world.pod(unready(pod_in("b", "web", 5)));
    assert_eq!(drained(&mut world).len(), 0);
    assert_eq!(world.reconciler.figures(world.now).count(Problem::DrainRefused), 1);
    [("b", 5), ("c", 6), ("c", 7)]
        .into_iter()
        .for_each(|(zone, number)| world.pod(pod_in(zone, "web", number)));
    world.run_for(ms(29_000));
    assert_eq!(drained(&mut world).len(), 0);
    world.run_for(ms(1000));
    assert_eq!(drained(&mut world).len(), 4);
    world.findings.retain(|it| !matches!(it, Finding::Slices(_)));
    assert!(matches!(world.findings[..], [Finding::DrainRefused(..), Finding::DrainResumed(_)]));
}

#[test]
fn a_floor_counts_only_what_a_quota_has_let_in() {
    let mut world = spread(
        service("web"),
        with(Config::default(), |it| it.small_slices = false),
        &[("a", 100), ("b", 0)],
    );
    world.server.quota = Some(1);
    (100..200).for_each(|number| world.pod(pod_in("b", "web", number)));
    world.drain(list(&["a!"]));
    assert_eq!((drained(&mut world).len(), reaches(&world)), (0, vec![refused(0, 100, true)]));
    world.server.quota = None;
    world.run_for(ms(120_000));
    assert_eq!((drained(&mut world).len(), reaches(&world)), (100, vec![Reach::Moved]));
}

#[test]
fn a_drain_that_is_too_much_is_refused_alone_unless_it_is_forced() {
    let mut world = spread(service("web"), Config::default(), &[("a", 2), ("b", 10), ("c", 6)]);
    world.drain(list(&["c", "b"]));
    assert_eq!((drained(&mut world).len(), reaches(&world)), (6, vec![refused(2, 18, false), Reach::Moved]));
    world.drain(list(&["c", "b!"]));
    assert_eq!(drained(&mut world).len(), 16);
    world.restart();
    assert_eq!(world.run_for(ms(1000)), []);
    world.drain(list(&["c", "b!", "a!"]));
    assert_eq!(drained(&mut world).len(), 16);
}

#[test]
fn a_replacement_outside_the_drained_zone_ends_no_drain() {
    let mut world =
        spread(service("web"), with(Config::default(), |it| it.max_endpoints = 1), &[("a", 1), ("b", 1)]);
    world.drain(list(&["a"]));
    assert_eq!(drained(&mut world), [0]);
    world.pod(pod_in("b", "web", 2));
    world.pod(deleting(pod_in("b", "web", 1)));
    assert_eq!(world.run_for(ms(1000)).len(), 2);
    assert_eq!(drained(&mut world), [0, 1]);
}

#[test]
fn stored_drains_stay_while_the_list_cannot_be_read_and_no_withdrawal_waits() {
    let mut world = world(service("web"));
    world.drain(list(&["a"]));
    assert_eq!(drained(&mut world).len(), 4);
    world.drain(DrainList::unknown());
    assert_eq!(world.run_for(ms(1000)), []);
    world.restart();
    assert_eq!(world.run_for(ms(1000)), []);
    world.pod(unready(pod_in("c", "web", 7)));
    assert_eq!((world.settle().len(), drained(&mut world).len()), (1, 4));
    world.drain(list(&[]));
    assert_eq!(drained(&mut world).len(), 0);
}

#[test]
fn each_start_and_end_is_announced_once_even_if_the_last_tainted_node_is_deleted() {
    let mut world = world(service("web"));
    let announced = |world: &mut World| {
        let all = std::iter::from_fn(|| world.reconciler.poll_announcement());
        Vec::from_iter(all.map(|it| (it.diversion.to_string(), it.has_begun)))
    };
    world.node(tainted("a1", Drain::Zone));
    world.node(tainted("a2", Drain::Zone));
    assert_eq!(announced(&mut world), [("zone a is drained".into(), true)]);
    world.remove(Object::Node(node("a1", "a")));
    assert_eq!(announced(&mut world), []);
    world.remove(Object::Node(node("a2", "a")));
    assert_eq!(announced(&mut world), [("zone a is drained".into(), false)]);
}

#[test]
fn drained_endpoints_keep_their_hints_and_the_others_keep_the_bound() {
    let close = with(service("web"), |it| it.traffic_distribution = Some("PreferSameZone".into()));
    let auto = with(service("web"), |it| it.auto_topology = true);
    for web in [close, auto, with_zone_settings(service("web"), &[("max-zone-overload", "20%")])] {
        let mut world = spread(web.clone(), Config::default(), &[("a", 3), ("b", 3), ("c", 3)]);
        let hints = |world: &World| {
            let own = world.endpoints().into_iter().filter(|it| *it.zone().unwrap() == "a");
            Vec::from_iter(own.map(|it| it.for_zones().to_vec()))
        };
        let before = hints(&world);
        world.drain(list(&["a"]));
        assert!(drained(&mut world).len() == 3 && hints(&world) == before && !before[0].is_empty());
        let demand = [("a", 1), ("b", 1), ("c", 1)].into_iter().collect();
        assert!(Traffic::expect(&demand, &world.endpoints()).overload < 0.201);
        world.restart();
        assert_eq!(world.run_for(ms(1000)), []);
    }
}

/// Each step is one change, and then some writes. A write may take a family's last ready endpoint only for its Pod's sake.
fn leaves_no_client_with_nothing(seed: u64) {
    let mut rng = Rng::with_seed(seed);
    let web = with(service("web"), |it| {
        it.families = [AddressType::Ipv4, AddressType::Ipv6][..rng.usize(1..3)].into()
    });
    let mut world = spread(
        web,
        with(Config::default(), |it| it.max_endpoints = rng.usize(1..5)),
        &[("a", 0), ("b", 0), ("c", 0)],
    );
    for _ in 0..60 {
        let number = rng.u32(..9);
        let zone = ["a", "b", "c"][number as usize % 3];
        let pod = with(pod_in(zone, "web", number), |it| {
            it.ipv6 = (number < 6).then(|| format!("fd00::{}", number + 1).parse().unwrap())
        });
        match rng.u8(..20) {
            0..8 => world.pod(pod),
            8..11 => world.pod(unready(pod)),
            11 => world.remove(Object::Pod(pod)),
            12..16 => world.drain(list(&Vec::from_iter(["a", "b!", "c"].into_iter().filter(|_| rng.bool())))),
            16 => world.server.quota = rng.bool().then(|| rng.usize(1..5)),
            17 => world.restart(),
            _ => world.now += ms(rng.u64(..40_000)),
        }
        while rng.u8(..4) > 0 {
            let before = world.endpoints();
            if world.step().is_none() {
                break;
            }
            let is_sound = |it: &Endpoint| {
                world.server.pods().any(|pod| pod.ready && pod.name == it.target().unwrap().name)
            };
            for family in [AddressType::Ipv4, AddressType::Ipv6] {
                let is_ready = |it: &Endpoint| it.is_ready() && it.address().address_type() == family;
                let had_one = before.iter().any(|it| is_ready(it) && is_sound(it));
                assert!(!had_one || world.endpoints().iter().any(is_ready), "{before:#?}");
            }
        }
    }
}

#[test]
fn no_drain_leaves_a_client_with_nothing_in_any_stored_state() {
    for_each_seed(leaves_no_client_with_nothing);
}

#[test]
fn a_pod_that_flaps_turns_a_drain_at_most_once() {
    for (seed, (inside, outside)) in
        (0..).zip((1..7).flat_map(|inside| (1..=inside + 1).map(move |it| (inside, it))))
    {
        let mut rng = Rng::with_seed(seed);
        let mut world = spread(service("web"), Config::default(), &[("b", outside), ("a", inside)]);
        world.drain(list(&["a"]));
        let mut states = vec![drained(&mut world).len()];
        for round in 0..60 {
            world.pod(with(pod_in("b", "web", 0), |it| it.ready = round % 2 == 1));
            world.run_for(Duration::from_secs(rng.u64(1..10)));
            states.push(drained(&mut world).len());
        }
        states.dedup();
        assert!(states.len() <= 2, "{inside} inside and {outside} outside: {states:?}");
    }
}

#[test]
fn services_whose_clients_need_every_pod_are_left_alone() {
    let headless = with(service("web"), |it| it.headless = true);
    let local = with(service("web"), |it| it.internal_local = true);
    for service in [headless, local, with(service("web"), |it| it.publish_not_ready = true)] {
        let mut world = world(service);
        world.node(tainted("b", Drain::Zone));
        assert_eq!(world.run_for(ms(300)), []);
        assert!(matches!(reaches(&world)[..], [Reach::Exempt(_)]));
    }
}
