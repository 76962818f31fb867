//! New endpoints go in small slices, and no published one moves for that.

use endpointslice_core::Verb;
use endpointslice_core::cluster::TargetPort;
use endpointslice_core::reconciler::{Config, Object};
use fastrand::Rng;

use crate::objects::{pod, service, with};
use crate::world::{World, ms, outline, plain};

fn under(pods: u32, edit: impl FnOnce(&mut Config)) -> World {
    World::web_under(pods, with(with(plain(), |it| it.request_rate = f64::INFINITY), edit))
}

fn sizes(world: &World) -> Vec<usize> {
    with(Vec::from_iter(world.server.slices().map(|slice| slice.endpoints.len())), |sizes| sizes.sort())
}

fn largest(world: &World) -> usize {
    sizes(world).pop().unwrap()
}

#[test]
fn slices_are_as_small_as_the_rate_limit_can_pay_for() {
    for (rate, size) in [(0.5, 100), (20.0, 100), (50.0, 40), (f64::INFINITY, 20), (f64::NAN, 100)] {
        assert_eq!(largest(&under(200, |it| it.request_rate = rate)), size, "{rate}");
    }
    for (max, size) in [(4, 4), (30, 10), (500, 100)] {
        assert_eq!(largest(&under(200, |it| it.max_endpoints = max)), size, "{max}");
    }
    assert_eq!(largest(&under(200, |it| it.small_slices = false)), 100);
}

#[test]
fn a_take_over_rewrites_nothing_and_new_endpoints_stay_out_of_its_full_slices() {
    let mut world = under(50, |it| it.small_slices = false);
    world.config.small_slices = true;
    world.restart();
    assert_eq!(world.run_for(ms(60_000)), []);
    world.remove(Object::Pod(pod("web", 0)));
    world.pod(pod("web", 50));
    assert_eq!(outline(&world.settle()), ["update 49", "create 1"]);
}

#[test]
fn the_room_above_the_small_size_is_used_when_a_create_is_refused() {
    let mut world = under(40, |_| {});
    world.server.refuses = vec![Verb::Create];
    (40..200).for_each(|number| world.pod(pod("web", number)));
    world.settle();
    assert_eq!(sizes(&world), [100, 100]);
}

#[test]
fn a_change_of_port_rewrites_slices_of_any_size_in_place() {
    let mut world = under(150, |it| it.small_slices = false);
    world.config.small_slices = true;
    world.restart();
    (150..173).for_each(|number| world.pod(pod("web", number)));
    world.settle();
    world.service(with(service("web"), |it| it.ports[0].target = TargetPort::Number(81)));
    assert_eq!((world.settle().len(), sizes(&world)), (4, vec![3, 20, 50, 100]));
}

#[test]
fn a_small_write_counts_for_a_part_of_a_full_one() {
    for (small_slices, pods, size) in [(true, 3, 0.2), (false, 49, 0.5)] {
        let mut world = under(pods, |it| it.small_slices = small_slices);
        world.pod(pod("web", pods));
        assert_eq!(world.poll().unwrap().size(), size);
    }
}

#[test]
fn old_slices_shrink_in_a_rolling_update_but_never_grow_many() {
    let (mut world, mut rng, mut pods) = (under(200, |_| {}), Rng::with_seed(0), Vec::from_iter(0..200));
    for new in 200..2000 {
        world.remove(Object::Pod(pod("web", std::mem::replace(&mut pods[rng.usize(..200)], new))));
        world.pod(pod("web", new));
        world.settle();
        let slices = sizes(&world).len();
        assert!(slices <= 17 && (new != 239 || slices == 12), "{slices} slices at Pod {new}");
    }
}
