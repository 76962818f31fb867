//! Drains and hints yield: they are worked out a step at a time, written last, and not rewritten for what passes.

use endpointslice_core::cluster::{Drain, Pod, Service};
use endpointslice_core::reconciler::{Config, Object};
use endpointslice_core::{Slice, Write};

use crate::model;
use crate::objects::{deleting, labels, node, pod, pod_in, service, unready, with, with_zone_settings};
use crate::world::{World, ms};

const ZONES: [&str; 3] = ["a", "b", "c"];

/// So many Services, each with the same twelve Pods, and the Service `other` with two of its own.
fn world(count: usize, edit: impl Fn(Service) -> Service) -> World {
    let mut world = World::new(Config::default());
    for (number, zone) in (0..).zip(ZONES) {
        world.node(node(zone, zone));
        world.pod(gateway(number, zone));
    }
    (0..12).for_each(|number| world.pod(pod_in(ZONES[number as usize % 3], "web", number)));
    (20..22).for_each(|number| world.pod(other(number)));
    world.service(service("other"));
    for number in 0..count {
        world
            .service(edit(with(service(&format!("s{number}")), |it| it.selector = labels([("app", "web")]))));
    }
    world.run_for(ms(60_000));
    world
}

fn other(number: u32) -> Pod {
    pod_in("b", "other", number)
}

fn gateway(number: u32, zone: &str) -> Pod {
    pod_in(zone, "gateway", 100 + number)
}

fn called_by_gateways(service: Service) -> Service {
    with_zone_settings(service, &[("max-zone-overload", "20%"), ("client-selector", "app=a")])
}

fn client(number: u32, zone: &str) -> Pod {
    with(gateway(number, zone), |it| it.labels = labels([("app", "a")]))
}

fn with_clients(count: usize) -> World {
    let mut world = world(count, called_by_gateways);
    (0..).zip(ZONES).for_each(|(number, zone)| world.pod(client(number, zone)));
    world.run_for(ms(60_000));
    world
}

fn is_of_other(write: &Write) -> bool {
    write.slice.labels.get(Slice::SERVICE_NAME_LABEL).is_some_and(|name| *name == "other")
}

#[test]
fn a_drain_of_many_services_is_taken_in_steps_and_gives_way_to_real_changes() {
    let mut world = world(300, |service| service);
    world.node(with(node("a", "a"), |it| it.drain = Some(Drain::Zone)));
    let mut queued = vec![world.reconciler.figures(world.now).queued];
    while queued.last() != Some(&300) && queued.len() < 300 {
        world.now = world.reconciler.poll_timeout().unwrap();
        queued.push(world.reconciler.figures(world.now).queued);
    }
    assert!(queued.len() > 2 && queued.last() == Some(&300), "{queued:?}");
    for change in [unready(other(20)), other(22), deleting(other(21))] {
        world.pod(change);
        assert!(is_of_other(&world.step().unwrap().unwrap()));
    }
    assert_eq!(world.settle().len(), 300);

    world.node(node("a", "a"));
    world.reconciler.poll_ready(world.now);
    world.pod(other(23));
    assert!(is_of_other(&world.step().unwrap().unwrap()));
}

#[test]
fn a_client_that_flaps_rewrites_nothing_and_one_that_stays_away_is_followed() {
    let mut world = with_clients(5);
    for ready in [false, true].repeat(8) {
        world.pod(with(client(0, "a"), |it| it.ready = ready));
        assert_eq!(world.run_for(ms(25_000)), []);
    }
    world.remove(Object::Pod(client(0, "a")));
    assert_eq!(world.run_for(ms(30_001 + 100)).len(), 5);
    model::check(&world.server, &world.config);
}

#[test]
fn a_zone_whose_share_more_than_doubles_gets_endpoints_at_once_and_keeps_them_when_it_flaps() {
    let mut world = with_clients(1);
    let mut writes = Vec::new();
    for ready in [false, true].repeat(4) {
        world.pod(with(client(0, "a"), |it| it.ready = ready));
        world.pod(with(client(1, "b"), |it| it.ready = ready));
        writes.push(world.run_for(ms(3000)).len());
    }
    assert_eq!(writes, [1, 0, 0, 0, 0, 0, 0, 0]);
    world.run_for(ms(60_000));
    model::check(&world.server, &world.config);
}

#[test]
fn while_nodes_keep_joining_hints_that_hold_stay_and_they_are_the_best_once_it_is_calm() {
    let mut world = world(5, |service| with_zone_settings(service, &[("max-zone-overload", "50%")]));
    for number in 0..90 {
        let zone = ZONES[number % 3];
        world.node(with(node(&format!("new-{number}"), zone), |it| it.millicores += 7 * number as u64));
        assert_eq!(world.run_for(ms(1000)), []);
    }
    (90..200).for_each(|number| world.node(node(&format!("new-{number}"), "a")));
    world.run_for(ms(61_000));
    model::check(&world.server, &world.config);
    world.restart();
    assert_eq!(world.run_for(ms(61_000)), []);
}

#[test]
fn a_new_zone_is_hinted_for_at_once() {
    let mut world = with_clients(1);
    world.node(node("d", "d"));
    world.run_for(ms(10));
    model::check(&world.server, &world.config);
}

#[test]
fn a_restart_reviews_many_services_in_steps_and_a_change_does_not_wait_for_that() {
    let mut world = world(300, |service| service);
    world.server.put(Object::Pod(unready(pod("web", 0))));
    world.restart();
    let queued = world.reconciler.figures(world.now).queued;
    assert!((1..300).contains(&queued), "{queued}");
    assert_eq!(world.run_for(ms(100)).len(), 300);
}
