//! The annotation from which kube-proxy measures how long a change took.

use endpointslice_core::Write;
use endpointslice_core::reconciler::{Object, Outcome};

use crate::objects::{pod, service, time, unready, with};
use crate::world::{World, ms};

fn stamps(writes: Vec<Write>) -> Vec<String> {
    let stamp = |write: &Write| {
        write.slice.annotations.get("endpoints.kubernetes.io/last-change-trigger-time").cloned()
    };
    writes.iter().map(|write| stamp(write).unwrap_or("none".into()).to_string()).collect()
}

fn fail(world: &mut World, number: u32, seconds: u64) {
    world.pod(with(unready(pod("web", number)), |pod| pod.ready_changed = time(seconds)));
}

#[test]
fn a_services_first_slices_carry_its_creation_time() {
    let mut world = World::web(0, 1, ms(0));
    (0..2).for_each(|number| world.pod(pod("api", number)));
    world.service(with(service("api"), |service| service.created = time(60)));
    assert_eq!(stamps(world.settle()), ["1970-01-01T00:01:00Z"; 2]);
    world.restart();
    world.pod(pod("api", 2));
    assert_eq!(stamps(world.settle()), ["none"]);
}

#[test]
fn each_write_carries_the_earliest_of_its_own_transitions() {
    let mut world = World::web(5, 2, ms(0));
    [(0, 9), (1, 7), (2, 8)].into_iter().for_each(|(number, seconds)| fail(&mut world, number, seconds));
    assert_eq!(stamps(world.settle()), ["1970-01-01T00:00:07Z", "1970-01-01T00:00:08Z"]);
}

#[test]
fn a_write_without_a_transition_removes_it_and_it_causes_no_write() {
    let mut world = World::web(3, 100, ms(0));
    fail(&mut world, 0, 7);
    world.settle();
    fail(&mut world, 0, 8);
    assert_eq!(world.settle(), []);
    world.remove(Object::Pod(pod("web", 1)));
    assert_eq!(stamps(world.settle()), ["none"]);
}

#[test]
fn a_retry_carries_it_again() {
    let mut world = World::web(2, 100, ms(0));
    fail(&mut world, 0, 7);
    let request = world.poll().unwrap();
    world.respond(request, Outcome::Failed);
    assert_eq!(stamps(world.run_for(ms(100))), ["1970-01-01T00:00:07Z"]);
}

#[test]
fn a_transition_that_was_undone_is_not_carried_later() {
    let mut world = World::web(2, 100, ms(1000));
    fail(&mut world, 0, 7);
    world.pod(pod("web", 0));
    world.run_for(ms(5000));
    fail(&mut world, 1, 9);
    assert_eq!(stamps(world.run_for(ms(1000))), ["1970-01-01T00:00:09Z"]);
}
