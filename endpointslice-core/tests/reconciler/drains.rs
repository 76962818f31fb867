//! Taints that move traffic off a Node or a zone.

use endpointslice_core::Conditions;
use endpointslice_core::cluster::{Drain, Node, Service};
use endpointslice_core::reconciler::{Config, Finding, Problem};

use crate::objects::{node, pod_in, service, unready, with};
use crate::world::{World, ms};

/// Two Pods on each of the Nodes `a1`, `a2`, `b` and `c`.
fn world(service: Service) -> World {
    let mut world = World::new(Config::default());
    for (number, name) in (0..).zip(["a1", "a2", "b", "c"]) {
        world.node(node(name, &name[..1]));
        world.pod(pod_in(name, "web", 2 * number));
        world.pod(pod_in(name, "web", 2 * number + 1));
    }
    world.service(service);
    world.settle();
    world
}

fn tainted(name: &str, drain: Drain) -> Node {
    with(node(name, &name[..1]), |node| node.drain = Some(drain))
}

/// The numbers of the drained Pods.
fn drained(world: &mut World) -> Vec<u32> {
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
fn a_service_that_would_lose_more_than_half_keeps_all_and_is_told_once() {
    let mut world = world(service("web"));
    world.node(tainted("a1", Drain::Zone));
    assert_eq!(drained(&mut world).len(), 4);
    world.pod(unready(pod_in("c", "web", 7)));
    assert_eq!(drained(&mut world).len(), 0);
    world.pod(unready(pod_in("c", "web", 6)));
    assert_eq!(drained(&mut world).len(), 0);
    assert_eq!(world.findings.iter().filter(|it| **it == Finding::DrainRefused).count(), 1);
    assert_eq!(world.reconciler.figures(world.now).count(Problem::DrainRefused), 1);
    world.pod(pod_in("c", "web", 6));
    world.pod(pod_in("c", "web", 7));
    assert_eq!(drained(&mut world).len(), 4);
}

#[test]
fn services_whose_clients_need_every_pod_are_left_alone() {
    let headless = with(service("web"), |it| it.headless = true);
    for service in [headless, with(service("web"), |it| it.publish_not_ready = true)] {
        let mut world = world(service);
        world.node(tainted("b", Drain::Zone));
        assert_eq!(world.run_for(ms(300)), []);
    }
}
