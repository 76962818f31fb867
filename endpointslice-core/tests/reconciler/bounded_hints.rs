//! Zone hints with a bound, over time: few changes, no late withdrawal, and what proxies see between writes.

use std::time::Duration;

use endpointslice_core::cluster::{Pod, Service};
use endpointslice_core::reconciler::{Config, Finding, Object, Reconciler};
use endpointslice_core::zones::{Demand, Traffic};
use endpointslice_core::{Change, Write};
use fastrand::Rng;

use crate::objects::{deleting, node, pod_in, service, unready, with, with_zone_settings};
use crate::world::{World, ms};

const ZONES: [&str; 3] = ["a", "b", "c"];
const BOUND: (&str, &str) = ("max-zone-overload", "20%");
const WITHIN: f64 = 0.2 + 1e-9;

/// The Service, with Pods in these zones, all written, on the program's defaults.
fn world(service: Service, homes: &[&str]) -> World {
    let mut world = World::new(Config::default());
    for zone in ZONES {
        world.node(node(zone, zone));
    }
    for (number, zone) in (0..).zip(homes) {
        world.pod(pod_in(zone, "web", number));
    }
    world.service(service);
    world.run_for(ms(1000));
    world
}

fn bounded() -> Service {
    with_zone_settings(service("web"), &[BOUND])
}

fn traffic_from(world: &World, weights: [u64; 3]) -> Traffic {
    Traffic::expect(&ZONES.into_iter().zip(weights).collect::<Demand>(), &world.endpoints())
}

fn traffic(world: &World) -> Traffic {
    traffic_from(world, [1, 1, 1])
}

fn hint_changes(writes: &[Write]) -> usize {
    let changes = writes.iter().flat_map(Write::changes);
    changes.filter(|it| matches!(it, Change::Changed(old, new) if old.is_ready() && new.is_ready())).count()
}

/// Replaces Pods one by one, into zones drawn from `odds`. Returns the other endpoints' hint changes for each Pod event.
fn roll(pods: u32, replaced: u32, odds: &[&str], seed: u64) -> f64 {
    let mut rng = Rng::with_seed(seed);
    let homes: Vec<&str> = (0..pods + replaced).map(|_| odds[rng.usize(..odds.len())]).collect();
    let pod = |number: u32| pod_in(homes[number as usize], "web", number);
    let mut world = world(bounded(), &homes[..pods as usize]);
    let mut old = Vec::from_iter(0..pods);
    rng.shuffle(&mut old);
    let mut changes = 0;
    for (new, old) in (pods..pods + replaced).zip(old) {
        world.pod(pod(new));
        changes += hint_changes(&world.run_for(ms(300)));
        world.pod(deleting(pod(old)));
        let first = world.step().flatten().expect("the withdrawal waits");
        assert!(
            first.slice.endpoints.iter().any(|it| it.conditions().terminating),
            "the withdrawal is not first"
        );
        changes += hint_changes(&[vec![first], world.run_for(ms(300))].concat());
        assert!(traffic(&world).overload <= WITHIN);
        world.remove(Object::Pod(pod(old)));
        changes += hint_changes(&world.settle());
    }
    world.restart();
    assert_eq!(world.run_for(ms(5000)), []);
    changes as f64 / f64::from(2 * replaced)
}

#[test]
fn a_rollout_changes_few_hints_and_delays_no_withdrawal() {
    for odds in
        [&ZONES[..], &["a", "b", "b", "b", "b", "b", "c", "c", "c", "c"], &["a", "a", "a", "a", "b", "c"]]
    {
        for (pods, seeds, most) in [(100, 8, 0.3), (1000, 1, 0.15)] {
            let changes =
                (0..seeds).map(|seed| roll(pods, pods.min(400), odds, seed)).sum::<f64>() / seeds as f64;
            println!("{pods} Pods in {odds:?}: {changes:.3} hint changes for each event");
            assert!(changes <= most, "{changes} for each event among {pods} Pods in {odds:?}");
        }
    }
}

#[test]
fn a_service_in_one_slice_keeps_the_bound_in_every_write() {
    let mut rng = Rng::with_seed(1);
    let mut world = world(bounded(), &["a"; 12]);
    for _ in 0..500 {
        let pod = pod_in(ZONES[rng.usize(..3)], "web", rng.u32(..12));
        world.pod(if rng.u8(..3) == 0 { unready(pod) } else { pod });
        world.now += ms(300);
        let writes = world.settle();
        assert!(writes.len() <= 1 && traffic(&world).overload <= WITHIN, "{writes:#?}");
        assert!(world.endpoints().iter().all(|it| it.is_ready() != it.for_zones().is_empty()));
    }
}

#[test]
fn when_a_zone_loses_its_pods_no_write_overloads_the_others() {
    let by_zone: Vec<&str> = (0..300).map(|number| ZONES[number / 100]).collect();
    let mixed: Vec<&str> = (0..300).map(|number| ZONES[number % 3]).collect();
    for (homes, lost) in [(&by_zone, 100), (&mixed, 100), (&mixed, 50)] {
        let mut world = world(bounded(), homes);
        let in_a = (0..).zip(homes).filter(|(_, zone)| **zone == "a");
        let dead: Vec<Pod> = in_a.take(lost).map(|(number, _)| unready(pod_in("a", "web", number))).collect();
        for pod in &dead {
            world.pod(pod.clone());
        }
        for _ in 0..3 {
            while world.step().is_some() {
                let endpoints = world.endpoints();
                let ready = endpoints.iter().filter(|it| it.is_ready()).count() as f64;
                for (endpoint, load) in endpoints.iter().zip(traffic(&world).loads) {
                    let is_dead = dead.iter().any(|pod| pod.name == endpoint.target().unwrap().name);
                    assert!(
                        is_dead || load * ready <= 1.3 + 1e-9,
                        "{endpoint} has {} times its share",
                        load * ready
                    );
                }
            }
            world.now += ms(300);
        }
        let after = traffic(&world);
        assert!(after.overload <= WITHIN && after.crossing < 0.36, "{after:?}");
    }
}

#[test]
fn a_standby_that_saw_every_step_takes_over_with_no_write() {
    let mut rng = Rng::with_seed(2);
    let mut world = world(bounded(), &["a", "b", "b", "b", "c", "c"].repeat(10));
    let mut standby = (Reconciler::new(world.config.clone(), world.now).unwrap(), [0; 4]);
    let swap = |world: &mut World, standby: &mut (Reconciler, [usize; 4])| {
        std::mem::swap(&mut world.reconciler, &mut standby.0);
        std::mem::swap(&mut world.cursors, &mut standby.1);
    };
    swap(&mut world, &mut standby);
    world.restart();
    for _ in 0..60 {
        for _ in 0..rng.u8(1..20) {
            world.pod(pod_in(ZONES[rng.usize(..3)], "web", rng.u32(..60)));
        }
        world.run_for(ms(2000));
        swap(&mut world, &mut standby);
        for kind in 0..4 {
            while world.deliver(kind) {
                world.reconciler.poll_ready(world.now);
            }
        }
        assert_eq!(world.run_for(Duration::from_secs(5)), []);
    }
}

#[test]
fn demand_follows_the_ready_client_pods_of_a_listed_namespace_and_without_them_is_unknown() {
    let settings = [BOUND, ("client-selector", "app=gateway"), ("client-namespace", "edge")];
    let mut world = world(with_zone_settings(service("web"), &settings), &ZONES.repeat(4));
    assert!(format!("{:?}", world.findings).contains("ForbiddenNamespace"));
    world.config.client_namespaces = Some(vec!["edge".into()]);
    world.restart();
    let gateway =
        |zone: &str, number: u32| with(pod_in(zone, "gateway", number), |it| it.namespace = "edge".into());
    let expect = |world: &mut World, weights: [u64; 3], crossing: f64| {
        world.run_for(ms(61_000));
        let traffic = traffic_from(world, weights);
        assert!(traffic.overload <= WITHIN && (traffic.crossing - crossing).abs() < 1e-9, "{traffic:?}");
    };
    world.pod(pod_in("c", "gateway", 100));
    expect(&mut world, [1, 1, 1], 2.0 / 3.0);
    assert!(format!("{:?}", world.findings).contains("HintsDisabled(Ipv4, NoDemand)"));
    world.pod(gateway("a", 101));
    world.pod(unready(gateway("b", 102)));
    expect(&mut world, [1, 0, 0], 0.6);
    world.pod(gateway("b", 102));
    expect(&mut world, [1, 1, 0], 0.2);
    world.pod(deleting(gateway("a", 101)));
    world.remove(Object::Pod(gateway("b", 102)));
    expect(&mut world, [1, 1, 1], 2.0 / 3.0);
}

#[test]
fn the_bound_wins_over_other_hints_and_a_faulty_one_is_reported_and_ignored() {
    let close = with(service("web"), |it| it.traffic_distribution = Some("PreferSameNode".into()));
    let mut world = world(with_zone_settings(close.clone(), &[BOUND]), &["a", "b", "b", "b", "c", "c"]);
    assert!(
        traffic(&world).overload <= WITHIN && world.endpoints().iter().all(|it| it.for_nodes().is_empty())
    );
    // A fault that hides the demand leaves no hints that could be trusted.
    for (faulty, overload) in [
        (&[("max-zone-overload", "2%")][..], 1.0),
        (&[BOUND, ("client-selector", "app in (")], 0.0),
        (&[BOUND, ("client-namespace", "edge")], 0.0),
    ] {
        world.findings.clear();
        world.service(with_zone_settings(close.clone(), faulty));
        world.settle();
        assert!((traffic(&world).overload - overload).abs() < 1e-9);
        assert!(world.findings.iter().any(|it| matches!(it, Finding::InvalidZoneSettings(_))), "{faulty:?}");
    }
}

#[test]
fn under_a_local_policy_every_endpoint_keeps_its_own_zone_and_the_bound_holds() {
    for counts in [[1, 4, 3], [0, 5, 1], [10, 200, 90]] {
        let homes: Vec<&str> =
            ZONES.into_iter().zip(counts).flat_map(|(zone, count)| vec![zone; count]).collect();
        let world = world(with(bounded(), |it| it.external_local = true), &homes);
        assert!(world.endpoints().iter().all(|it| it.for_zones().contains(it.zone().unwrap())));
        let traffic = traffic(&world);
        assert!(traffic.overload <= WITHIN && traffic.crossing < 0.6, "{counts:?}: {traffic:?}");
    }
}
