//! What a policy against published addresses may cost: an invariant of every simulated write, and runs that press on it.

use std::net::Ipv6Addr;

use endpointslice_core::cluster::{Pod, Service, ServicePort, TargetPort};
use endpointslice_core::reconciler::{Action, Config, Object, Request};
use endpointslice_core::{Address, AddressType, Endpoint, Port, Slice, Verb};
use fastrand::Rng;

use crate::model;
use crate::objects::{deleting, labels, node, pod, service, unready, with};
use crate::server::Server;
use crate::simulation::for_each_seed;
use crate::world::{World, ms};

fn is_same(a: &Endpoint, b: &Endpoint) -> bool {
    let pod = |endpoint: &Endpoint| endpoint.target().map(|target| target.name.clone());
    (a.address(), a.hostname(), pod(a)) == (b.address(), b.hostname(), pod(b))
}

fn has_ready(slice: &Slice, endpoint: &Endpoint) -> bool {
    slice.endpoints.iter().any(|copy| copy.is_ready() && is_same(copy, endpoint))
}

/// Panics if the request drops a healthy endpoint for no withdrawal, or leaves some client with less than half.
///
/// The reconciler must know all that the server has.
pub fn check(server: &Server, config: &Config, request: &Request) {
    let Action::Write(write) = request.action() else { return };
    let Some(service) = server.services().find(|it| it.uid == request.set().owner) else { return };
    // Which endpoints a diversion takes depends on the past. `drains.rs` holds those to their floors.
    if model::has_diversions(server) {
        return;
    }
    let family = write.slice.address_type;
    let mut healthy = model::wanted(server, service, family);
    healthy.retain(|(endpoint, _)| endpoint.is_ready());
    let (before, written) = match write.verb {
        Verb::Create => return,
        Verb::Update => (write.previous.as_ref().unwrap(), Some(&write.slice)),
        Verb::Delete => (&write.slice, None),
    };
    let others = server.slices().filter(|slice| {
        (&slice.namespace, slice.address_type, slice.deleting) == (&service.namespace, family, false)
            && slice.name != write.slice.name
            && slice.labels.get(Slice::SERVICE_NAME_LABEL) == Some(&service.name)
            && slice.labels.get(Slice::MANAGED_BY_LABEL) == Some(&config.managed_by)
    });
    let after: Vec<&Slice> = others.chain(written).collect();
    let is_listed =
        |slice: &Slice, endpoint: &Endpoint| slice.endpoints.iter().any(|it| is_same(it, endpoint));
    for (dropped, ports) in &healthy {
        if !has_ready(before, dropped) || after.iter().any(|slice| is_listed(slice, dropped)) {
            continue;
        }
        let is_dead = |copy: &Endpoint| copy.is_ready() && !healthy.iter().any(|(it, _)| is_same(it, copy));
        assert!(before.endpoints.iter().any(is_dead), "{dropped} is dropped for no withdrawal");
        for port in ports.iter() {
            for is_local in [false, service.internal_local || service.external_local] {
                let usable = healthy.iter().filter(|(other, ports)| {
                    ports.iter().any(|it| it.name == port.name)
                        && (!is_local || other.node() == dropped.node())
                });
                let survivors = usable.clone().filter(|(other, ports)| {
                    let wanted = ports.iter().find(|it| it.name == port.name).unwrap();
                    after.iter().any(|slice| has_ready(slice, other) && slice.ports.contains(wanted))
                });
                let (left, all) = (survivors.count(), usable.count());
                assert!(2 * left >= all, "without {dropped}, a client of {port} has {left} of {all}");
            }
        }
    }
}

fn web(number: u32) -> Pod {
    pod("web", number)
}

fn address(number: u32) -> Address {
    web(number).ipv4.unwrap().into()
}

fn relabelled(service: Service, edit: u32) -> Service {
    with(service, |service| service.labels = labels([("edit", &edit.to_string())]))
}

fn ready(world: &World) -> usize {
    world.endpoints().iter().filter(|endpoint| endpoint.is_ready()).count()
}

#[test]
fn edits_and_restarts_under_a_policy_against_every_address_drop_nothing() {
    let mut world = World::web(36, 6, ms(0));
    world.server.forbids = (0..36).map(address).collect();
    for edit in 0..3 {
        world.service(relabelled(service("web"), edit));
        world.run_for(ms(60_000));
        world.restart();
        world.run_for(ms(60_000));
        assert_eq!(ready(&world), 36);
    }
}

#[test]
fn withdrawals_go_through_until_half_of_the_healthy_are_left() {
    let mut world = World::web(36, 6, ms(0));
    world.server.forbids = (0..36).map(address).collect();
    let mut counts = Vec::new();
    for slice in world.slices() {
        let name = &slice.endpoints[0].target().unwrap().name;
        world.pod(unready((0..36).map(web).find(|pod| pod.name == *name).unwrap()));
        world.run_for(ms(60_000));
        world.restart();
        counts.push(ready(&world));
    }
    assert_eq!(counts, [30, 24, 18, 18, 18, 18]);
}

#[test]
fn nothing_is_dropped_for_a_withdrawal_that_is_called_off() {
    let mut world = World::web(4, 100, ms(0));
    world.server.forbids = vec![address(3)];
    world.pod(unready(web(0)));
    world.step();
    world.pod(web(0));
    world.run_for(ms(1000));
    assert_eq!(ready(&world), 4);
}

#[test]
fn draining_endpoints_are_not_dropped_for_an_edit() {
    let mut world = World::web(2, 100, ms(0));
    (0..2).for_each(|number| world.pod(deleting(web(number))));
    world.settle();
    world.server.forbids = (0..2).map(address).collect();
    world.service(relabelled(service("web"), 0));
    world.run_for(ms(1000));
    assert_eq!(world.endpoints().len(), 2);
}

#[test]
fn a_zone_that_follows_its_hints_keeps_half_too() {
    for are_hints_still_wanted in [true, false] {
        let mut world = World::web(8, 100, ms(0));
        world.node(node("far", "b"));
        (8..12).for_each(|number| world.pod(with(web(number), |pod| pod.node = Some("far".into()))));
        world.service(with(service("web"), |it| it.traffic_distribution = Some("PreferClose".into())));
        world.settle();
        world.server.forbids = (8..11).map(address).collect();
        if !are_hints_still_wanted {
            world.service(service("web"));
        }
        world.pod(unready(web(0)));
        world.run_for(ms(1000));
        assert_eq!(ready(&world), 12);
    }
}

fn random_pod(rng: &mut Rng, number: u32) -> Pod {
    let mut pod = web(number);
    pod.node = Some(["node", "far"][number as usize % 2].into());
    pod.ipv6 = Some(Ipv6Addr::new(0xfd00, 0, 0, 0, 0, 0, 0, number as u16 + 1));
    if number.is_multiple_of(3) {
        pod.labels = labels([("app", "web"), ("port", "81")]);
        pod.set_ports([Port::new("admin", 81)]);
    }
    (pod.ready, pod.deleting) = (rng.u8(..5) > 0, rng.u8(..10) == 0);
    pod
}

fn random_service(rng: &mut Rng) -> Service {
    let mut service = service("web");
    if rng.bool() {
        service.families.push(AddressType::Ipv6);
    }
    if rng.bool() {
        service.ports.push(ServicePort::new("admin", TargetPort::Named("admin".into())));
    }
    (service.internal_local, service.publish_not_ready) = (rng.u8(..4) == 0, rng.u8(..6) == 0);
    service
}

/// `World::step` checks each write.
fn run(seed: u64) {
    const PODS: u32 = 18;
    let mut rng = Rng::with_seed(seed);
    let mut world = World::web(0, rng.usize(2..10), ms(0));
    let mut service = random_service(&mut rng);
    world.node(node("far", "b"));
    world.service(service.clone());
    (0..PODS).for_each(|number| world.pod(random_pod(&mut rng, number)));
    world.settle();
    let share = rng.f32();
    world.server.forbids = (0..PODS).filter(|_| rng.f32() < share).map(address).collect();
    for edit in 0..40 {
        let number = rng.u32(..PODS);
        match rng.u8(..20) {
            0..8 => world.pod(random_pod(&mut rng, number)),
            8..10 => world.remove(Object::Pod(web(number))),
            10..13 => world.service(relabelled(service.clone(), edit)),
            13 => {
                service = random_service(&mut rng);
                world.service(service.clone());
            }
            14..16 => {
                world.config.max_endpoints = rng.usize(2..10);
                world.restart();
            }
            _ => drop(world.run_for(ms(rng.u64(..400)))),
        }
        for _ in 0..rng.u8(..4) {
            world.step();
        }
    }
    world.server.admit_all();
    world.run_for(ms(120_000));
    model::check(&world.server, &world.config);
}

#[test]
fn every_client_keeps_half_over_any_edits_retries_and_restarts() {
    for_each_seed(run);
}
