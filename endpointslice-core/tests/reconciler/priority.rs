//! Whose turn it is.

use endpointslice_core::Slice;
use endpointslice_core::reconciler::Object;

use crate::objects::{labels, pod, service, unready, with};
use crate::world::{World, ms, outline};

fn world_with(names: &[&str], pods: u32) -> World {
    let mut world = World::web(0, 1, ms(0));
    for name in names {
        (0..pods).for_each(|number| world.pod(pod(name, number)));
        world.service(service(name));
    }
    world.settle();
    world
}

fn relabel(world: &mut World, name: &str) {
    world.service(with(service(name), |service| service.labels = labels([("team", "red")])));
}

fn turns(world: &mut World) -> String {
    world
        .settle()
        .iter()
        .map(|write| write.slice.labels.get(Slice::SERVICE_NAME_LABEL).unwrap().to_string())
        .collect()
}

#[test]
fn services_take_turns_write_by_write_oldest_first() {
    let mut world = world_with(&["a", "b", "c"], 2);
    ["b", "c", "a"].into_iter().for_each(|name| relabel(&mut world, name));
    assert_eq!(turns(&mut world), "bcabca");
}

#[test]
fn withdrawals_go_first_and_then_additions_and_then_labels() {
    let mut world = world_with(&["a", "b", "c", "x", "y"], 1);
    ["a", "b", "c"].into_iter().for_each(|name| relabel(&mut world, name));
    world.pod(unready(pod("x", 0)));
    world.remove(Object::Pod(pod("y", 0)));
    world.pod(pod("web", 0));
    assert_eq!(turns(&mut world), "xywebabc");
}

#[test]
fn a_flood_of_withdrawals_starves_neither_additions_nor_labels() {
    let mut world = world_with(&["a", "b", "x"], 20);
    relabel(&mut world, "a");
    world.pod(pod("b", 20));
    (0..20).for_each(|number| world.pod(unready(pod("x", number))));
    assert!(turns(&mut world).starts_with("xxxbxxxxxxxxxxxax"));
}

#[test]
fn a_withdrawal_goes_before_its_own_services_other_writes() {
    let mut world = world_with(&["a"], 5);
    relabel(&mut world, "a");
    world.pod(unready(pod("a", 3)));
    assert!(!world.settle()[0].slice.endpoints[0].is_ready());
}

#[test]
fn the_write_that_a_withdrawal_waits_for_is_urgent_too() {
    let mut world = world_with(&["a", "x"], 1);
    relabel(&mut world, "a");
    world.pod(unready(pod("x", 0)));
    world.pod(pod("x", 1));
    assert_eq!(outline(&world.settle())[0], "create 1");
}

#[test]
fn a_service_has_one_request_in_flight_and_it_carries_the_newest_state() {
    let mut world = World::web(4, 2, ms(0));
    world.pod(unready(pod("web", 0)));
    world.pod(unready(pod("web", 2)));
    assert!(world.reconciler.poll_ready(world.now));
    world.pod(unready(pod("web", 1)));
    let request = world.poll().unwrap();
    assert_eq!(crate::world::write_of(&request).changes().len(), 2);
    assert!(world.poll().is_none());
}

#[test]
fn unbroken_change_to_one_slice_does_not_starve_the_services_others() {
    // Withdrawals are urgent. Recoveries are not, but an update ranks before a create.
    for ready in [false, true] {
        let mut world = World::web(20, 20, ms(0));
        let flip = |world: &mut World, number: u32, ready: bool| {
            world.pod(with(pod("web", number), |pod| pod.ready = ready))
        };
        (0..10).for_each(|number| flip(&mut world, number, !ready));
        world.settle();
        world.pod(pod("web", 20));
        let writes: Vec<_> = (0..3)
            .filter_map(|number| {
                flip(&mut world, number, ready);
                world.step()?
            })
            .collect();
        assert_eq!(outline(&writes), ["update 20", "create 1", "update 20"]);
    }
}
