//! The batching window.

use endpointslice_core::reconciler::Object;

use crate::objects::{labels, node, pod, service, unready, with};
use crate::world::{World, ms, outline};

#[test]
fn the_window_opens_with_the_first_change_and_later_ones_do_not_extend_it() {
    let mut world = World::web(3, 100, ms(1000));
    world.pod(unready(pod("web", 0)));
    assert_eq!(world.run_for(ms(900)), []);
    world.pod(pod("web", 3));
    assert_eq!(world.run_for(ms(99)), []);
    assert_eq!(outline(&world.run_for(ms(1))), ["update 4"]);
}

#[test]
fn under_unbroken_change_each_slice_is_written_once_a_period() {
    let mut world = World::web(20, 10, ms(1000));
    let mut writes = 0;
    for step in 0..1000 {
        world.pod(with(pod("web", step % 20), |pod| pod.uid = Some(step.to_string().as_str().into())));
        writes += world.run_for(ms(10)).len();
    }
    assert_eq!(writes, 2 * 10);
}

#[test]
fn a_change_during_a_write_opens_the_next_window() {
    for first in [unready(pod("web", 0)), pod("web", 2)] {
        let mut world = World::web(2, 2, ms(1000));
        world.pod(first.clone());
        world.now += ms(1000);
        let request = world.poll().unwrap();
        world.pod(if first.ready { pod("web", 3) } else { unready(pod("web", 1)) });
        let outcome = world.perform(&request);
        world.respond(request, outcome);
        assert_eq!(world.run_for(ms(999)), []);
        assert_eq!(outline(&world.run_for(ms(1))), ["update 2"]);
    }
}

#[test]
fn a_later_change_rides_along_on_a_write_that_still_waits() {
    let mut world = World::web(2, 100, ms(1000));
    world.pod(unready(pod("web", 0)));
    world.now += ms(1500);
    assert!(world.reconciler.poll_ready(world.now));
    world.remove(Object::Pod(pod("web", 1)));
    assert_eq!(outline(&world.run_for(ms(5000))), ["update 1"]);
}

#[test]
fn a_change_that_is_undone_within_the_window_costs_nothing() {
    let mut world = World::web(2, 100, ms(1000));
    world.pod(unready(pod("web", 0)));
    world.run_for(ms(500));
    world.pod(pod("web", 0));
    assert_eq!(world.run_for(ms(5000)), []);
}

#[test]
fn a_change_to_the_service_does_not_wait() {
    let mut world = World::web(2, 100, ms(1000));
    world.service(with(service("web"), |service| service.labels = labels([("team", "red")])));
    assert_eq!(outline(&world.settle()), ["update 2"]);
}

#[test]
fn a_node_change_that_needs_no_write_leaves_the_window_open() {
    let mut world = World::web(20, 100, ms(1000));
    world.node(node("second", "b"));
    world.service(with(service("web"), |service| service.auto_topology = true));
    world.settle();
    world.pod(unready(pod("web", 0)));
    world.node(with(node("second", "b"), |node| node.millicores += 1));
    assert_eq!(world.run_for(ms(999)), []);
    assert_eq!(world.run_for(ms(1)).len(), 1);
}
