//! New endpoints go in small slices, and no published one moves for that. They give way where slices are scarce.

use endpointslice_core::Verb;
use endpointslice_core::cluster::TargetPort;
use endpointslice_core::reconciler::{Config, Object};
use fastrand::Rng;

use crate::objects::{node, pod, pod_in, service, unready, with, with_zone_settings};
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
    for (rate, size) in
        [(0.5, 100), (20.0, 100), (50.0, 40), (100.0, 20), (f64::INFINITY, 12), (f64::NAN, 100)]
    {
        assert_eq!(largest(&under(200, |it| it.request_rate = rate)), size, "{rate}");
    }
    for (max, size) in [(4, 4), (30, 10), (500, 62)] {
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
    world.pod(unready(pod("web", 50)));
    assert_eq!(outline(&world.settle()), ["update 49", "create 1"]);
}

#[test]
fn the_room_above_the_small_size_is_used_when_a_create_is_refused() {
    let mut world = under(24, |_| {});
    world.server.refuses = vec![Verb::Create];
    (24..200).for_each(|number| world.pod(pod("web", number)));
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
    assert_eq!((world.settle().len(), sizes(&world)), (4, vec![11, 12, 50, 100]));
}

#[test]
fn a_small_write_counts_for_a_part_of_a_full_one() {
    for (small_slices, pods, size) in [(true, 3, 0.125), (false, 49, 0.5)] {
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
        world.settle();
        world.pod(pod("web", new));
        world.settle();
        let slices = sizes(&world).len();
        assert!(slices <= 29 && (new != 239 || slices == 20), "{slices} slices at Pod {new}");
    }
}

/// Makes the writes that are due. After each, all that was ready at first still is, with the same hints.
fn settle_without_loss(world: &mut World) -> usize {
    let first = world.endpoints();
    let mut writes = 0;
    while world.step().is_some() {
        let now = world.endpoints();
        assert!(first.iter().all(|endpoint| now.contains(endpoint)));
        writes += 1;
    }
    writes
}

#[test]
fn under_a_full_quota_a_namespace_is_packed_so_that_every_service_has_a_slice() {
    let mut world = under(100, |_| {});
    world.server.quota = Some(9);
    world.pod(pod("api", 100));
    world.service(service("api"));
    settle_without_loss(&mut world);
    world.run_for(ms(1000));
    assert_eq!(sizes(&world), [1, 100]);

    (101..130).for_each(|number| world.pod(pod("api", number)));
    world.run_for(ms(601_000));
    (130..135).for_each(|number| world.pod(pod("api", number)));
    world.settle();
    assert_eq!(sizes(&world), [5, 30, 100]);
}

#[test]
fn a_refusal_that_is_no_quota_moves_no_endpoint() {
    let mut world = under(100, |_| {});
    world.server.refuses = vec![Verb::Create];
    world.service(service("api"));
    world.run_for(ms(60_000));
    assert_eq!(sizes(&world), [4, 12, 12, 12, 12, 12, 12, 12, 12]);
}

#[test]
fn packing_on_request_leaves_the_fewest_slices_and_every_hint_as_it_was() {
    for by_flag in [false, true] {
        let mut world = under(0, |_| {});
        let web = with_zone_settings(service("web"), &[("max-zone-overload", "20%")]);
        world.remove(Object::Node(node("node", "a")));
        ["a", "b", "c"].into_iter().for_each(|zone| world.node(node(zone, zone)));
        (0..250)
            .for_each(|number| world.pod(pod_in(["a", "b", "b", "c"][number as usize % 4], "web", number)));
        world.service(web.clone());
        world.run_for(ms(60_000));
        assert_eq!(sizes(&world).len(), 21);
        if by_flag {
            world.config.pack_slices = true;
            world.restart();
        } else {
            world.service(with(web, |it| it.packs_slices = true));
        }
        let writes = settle_without_loss(&mut world);
        assert_eq!(sizes(&world), [50, 100, 100]);
        assert!(writes <= 23, "{writes}");
    }
}
