//! How long a change waits, by what it does to traffic.

use std::time::Duration;

use endpointslice_core::cluster::{Pod, Service, TargetPort};
use endpointslice_core::reconciler::{Config, Object};
use endpointslice_core::{Effect, Port, Slice, Verb};

use crate::objects::{deleting, labels, pod, service, unready, with};
use crate::world::{PASSIVE_DELAY, World, ms, outline, plain, write_of};

fn web(number: u32) -> Pod {
    pod("web", number)
}

/// The time until the next write, which is then made.
fn wait(world: &mut World) -> Duration {
    let start = world.now;
    while world.settle().is_empty() {
        world.now = world.reconciler.poll_timeout().expect("a write");
    }
    // The clock counts inputs too, as nanoseconds.
    ms((world.now - start).as_millis() as u64)
}

fn wait_for(world: &mut World, pod: Pod) -> Duration {
    world.pod(pod);
    wait(world)
}

/// The wait of each step in the life of a Pod, beside two ready ones.
fn life(edit: impl FnOnce(&mut Service), new: Pod) -> [Duration; 5] {
    let mut world = World::paced(2, 100);
    world.service(with(service("web"), edit));
    world.settle();
    let steps = [unready(new.clone()), new.clone(), deleting(new.clone()), deleting(unready(new.clone()))];
    let [comes, ready, drains, stops] = steps.map(|pod| wait_for(&mut world, pod));
    world.remove(Object::Pod(new));
    [comes, ready, drains, stops, wait(&mut world)]
}

const NONE: Duration = Duration::ZERO;

#[test]
fn in_a_busy_service_only_passive_changes_wait() {
    assert_eq!(life(|_| {}, web(2)), [PASSIVE_DELAY, NONE, NONE, NONE, PASSIVE_DELAY]);
}

#[test]
fn nothing_is_passive_where_unready_addresses_are_published() {
    let waits = life(|service| service.publish_not_ready = true, web(2));
    assert_eq!(waits, [NONE; 5]);
}

#[test]
fn a_change_to_a_new_endpoint_does_not_restart_its_wait() {
    let mut world = World::paced(2, 100);
    world.pod(unready(web(2)));
    world.run_for(PASSIVE_DELAY - ms(50));
    assert_eq!(wait_for(&mut world, with(unready(web(2)), |pod| pod.uid = Some("other".into()))), ms(50));
}

#[test]
fn a_refused_endpoint_is_retried_apart_from_withdrawals() {
    let mut world = World::paced(4, 3);
    world.server.forbids.push(web(9).ipv4.unwrap().into());
    // A deferred change to the other slice keeps the set paced.
    world.pod(unready(web(1)));
    world.settle();
    world.pod(deleting(unready(web(1))));
    world.pod(unready(web(9)));
    world.pod(web(8));
    world.run_for(ms(400));
    world.pod(unready(web(3)));
    assert_eq!(outline(&world.settle()), ["update 2"]);
}

#[test]
fn an_addition_that_is_stuck_behind_a_refusal_delays_no_other() {
    // The second has a backlog long enough for an index.
    for stuck in [1, 70] {
        let mut world = World::paced(3, 1);
        world.service(with(service("web"), |it| it.ports[0].target = TargetPort::Named("http".into())));
        let on_port =
            |number: u32, port: u16| with(web(number), |it| it.set_ports([Port::new("http", port)]));
        (0..3).for_each(|number| world.pod(with(on_port(number, 80), |it| it.ready = number > 0)));
        world.run_for(ms(5000));
        world.server.refuses = vec![Verb::Create];
        (0..stuck).for_each(|number| world.pod(on_port(100 + number, 1000 + number as u16)));
        world.run_for(ms(100_000));
        world.pod(unready(on_port(1, 80)));
        world.settle();
        world.pod(on_port(0, 80));
        let writes = world.settle();
        assert!(writes.iter().any(|write| write.verb == Verb::Update), "{stuck}: {:?}", outline(&writes));
    }
}

#[test]
fn a_quiet_service_is_written_at_once() {
    let mut world = World::paced(2, 100);
    for change in [unready(web(2)), web(2)] {
        world.run_for(PASSIVE_DELAY + ms(1));
        assert_eq!(wait_for(&mut world, change), NONE);
    }
}

#[test]
fn a_withdrawal_takes_along_all_that_waits_for_its_slice() {
    let mut world = World::paced(2, 100);
    world.pod(unready(web(2)));
    world.run_for(ms(100));
    world.pod(web(3));
    world.now += ms(100);
    world.pod(deleting(web(0)));
    let request = world.poll().unwrap();
    assert_eq!(write_of(&request).changes().len(), 3);
    let delays: Vec<_> =
        request.delays().map(|(effect, delay)| (effect, delay.as_micros().div_ceil(1000))).collect();
    assert_eq!(delays, [(Effect::Withdraws, 0), (Effect::Adds, 100), (Effect::Passive, 200)]);
}

#[test]
fn later_changes_extend_no_wait_and_a_flap_costs_nothing() {
    let mut world = World::paced(2, 100);
    world.pod(unready(web(2)));
    world.run_for(ms(1900));
    assert_eq!(wait_for(&mut world, unready(web(3))), ms(100));
    world.pod(unready(web(4)));
    world.run_for(ms(100));
    world.remove(Object::Pod(web(4)));
    assert_eq!(world.run_for(ms(5000)), []);
}

#[test]
fn a_change_to_the_service_ends_all_waiting() {
    let mut world = World::paced(2, 100);
    world.pod(unready(web(2)));
    world.service(with(service("web"), |service| service.labels = labels([("team", "red")])));
    assert_eq!(outline(&world.settle()), ["update 3"]);
}

#[test]
fn a_batch_period_alone_times_the_writes() {
    let both = |it: &mut Config| (it.batch_period, it.passive_change_delay) = (ms(500), PASSIVE_DELAY);
    let mut world = World::web_under(2, with(plain(), both));
    let steps = [unready(web(2)), web(2), deleting(web(2))];
    assert_eq!(steps.map(|pod| wait_for(&mut world, pod)), [ms(500); 3]);
}

#[test]
fn a_foreign_edit_is_not_repaired_sooner_for_pacing() {
    let mut world = World::paced(2, 100);
    world.put(Object::Slice(with(world.slices().remove(0), |slice| drop(slice.endpoints.pop()))));
    assert!(wait(&mut world) > ms(1000));
}

#[test]
fn the_write_that_ends_the_most_waiting_goes_first() {
    let mut world = World::paced(30, 10);
    world.pod(unready(web(0)));
    world.reconciler.poll_ready(world.now);
    world.now += ms(100);
    (10..15).for_each(|number| world.pod(unready(web(number))));
    world.reconciler.poll_ready(world.now);
    world.now += ms(100);
    let sizes: Vec<_> = world.settle().iter().map(|write| write.changes().len()).collect();
    assert_eq!(sizes, [5, 1]);
}

#[test]
fn among_services_passive_changes_yield_to_additions() {
    let mut world = World::paced(1, 100);
    world.pod(pod("api", 0));
    world.service(service("api"));
    world.settle();
    world.pod(unready(web(1)));
    world.reconciler.poll_ready(world.now);
    world.now += ms(1900);
    world.pod(pod("api", 1));
    for _ in 0..3 {
        world.reconciler.poll_ready(world.now);
        world.now += ms(200);
    }
    assert_eq!(
        write_of(&world.poll().unwrap()).slice.labels.get(Slice::SERVICE_NAME_LABEL).unwrap().as_str(),
        "api"
    );
}
