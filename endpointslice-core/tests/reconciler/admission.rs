//! Policies and webhooks: a refusal costs only what was refused, and no verdict outlives its cause.

use endpointslice_core::cluster::Unpublished;
use endpointslice_core::publisher::Finding as SlicesFinding;
use endpointslice_core::reconciler::{Finding, FreeWorkers, Lane, Object, Outcome};
use endpointslice_core::{Address, RejectionReason, Verb};

use crate::objects::{labels, pod, service, unready, with};
use crate::world::{World, ms, outline, write_of};

fn address(number: u32) -> Address {
    pod("web", number).ipv4.unwrap().into()
}

fn ready(world: &World) -> Vec<u32> {
    let endpoints = world.endpoints();
    (0..20)
        .filter(|&number| endpoints.iter().any(|it| it.is_ready() && *it.address() == address(number)))
        .collect()
}

#[test]
fn a_forbidden_address_holds_up_no_withdrawal_and_no_other_pod_and_is_named() {
    let mut world = World::web(3, 100, ms(0));
    world.server.forbids = vec![address(3)];
    [3, 4].into_iter().for_each(|number| world.pod(pod("web", number)));
    world.remove(Object::Pod(pod("web", 0)));
    assert_eq!(outline(&world.settle()), ["update 4", "update 2", "update 4", "update 3"]);
    assert_eq!(ready(&world), [1, 2, 4]);
    let denied = Unpublished::Refused(RejectionReason::Denied("forbidden".into()));
    assert!(world.findings.contains(&Finding::PodLeftOut("web-3".into(), denied)));

    world.pod(unready(pod("web", 1)));
    assert_eq!(outline(&world.settle()), ["update 3"]);
    world.run_for(ms(600_000));
    world.server.admit_all();
    world.run_for(ms(30_000));
    assert_eq!(ready(&world), [2, 3, 4]);
}

#[test]
fn an_address_that_is_forbidden_after_it_was_published_goes_with_the_next_withdrawal() {
    let mut world = World::web(4, 100, ms(0));
    world.server.forbids = vec![address(3)];
    world.remove(Object::Pod(pod("web", 0)));
    world.settle();
    assert_eq!(ready(&world), [1, 2]);
}

#[test]
fn a_forbidden_endpoint_with_a_change_of_its_own_holds_up_no_withdrawal() {
    let mut world = World::web(4, 100, ms(0));
    world.pod(unready(pod("web", 3)));
    world.settle();
    world.server.forbids = vec![address(3)];
    world.pod(pod("web", 3));
    world.remove(Object::Pod(pod("web", 0)));
    world.settle();
    assert_eq!(ready(&world), [1, 2]);
}

#[test]
fn an_overload_or_an_outage_of_writes_is_over_within_seconds() {
    for fault in [Outcome::Throttled(ms(1000)), Outcome::Failed] {
        let mut world = World::web(3, 100, ms(0));
        (world.server.refuses, world.server.disguise) = (vec![Verb::Update], Some(fault));
        world.pod(unready(pod("web", 0)));
        world.run_for(ms(300_000));
        world.server.admit_all();
        world.run_for(ms(2000));
        assert_eq!(ready(&world), [1, 2]);
    }
}

#[test]
fn a_policy_that_forbids_every_address_does_not_empty_the_service() {
    let mut world = World::web(4, 100, ms(0));
    world.server.forbids = (0..4).map(address).collect();
    world.pod(pod("web", 4));
    world.run_for(ms(60_000));
    assert_eq!(ready(&world), [0, 1, 2, 3, 4]);
}

#[test]
fn no_status_code_hides_a_refusal() {
    // The rounds of retries in ten minutes. A create that is not found looks like a missing namespace.
    for (disguise, rounds) in [(Outcome::Conflict, 20), (Outcome::NotFound, 120), (Outcome::Failed, 600)] {
        let mut world = World::web(3, 100, ms(0));
        (world.server.forbids, world.server.disguise) = (vec![address(3)], Some(disguise.clone()));
        world.pod(pod("web", 3));
        world.remove(Object::Pod(pod("web", 0)));
        world.run_for(ms(500));
        assert_eq!((ready(&world), world.slices().len()), (vec![1, 2], 1), "{disguise:?}");
        world.run_for(ms(600_000));
        assert!(world.run_for(ms(600_000)).len() <= 2 * rounds, "{disguise:?}");
    }
}

#[test]
fn a_slice_that_may_not_be_deleted_is_emptied() {
    let mut world = World::web(2, 1, ms(0));
    world.server.refuses = vec![Verb::Delete];
    world.remove(Object::Pod(pod("web", 0)));
    assert_eq!(outline(&world.settle()), ["delete 1", "update 0", "delete 0"]);
}

#[test]
fn refused_work_comes_back_only_in_the_retry_lane() {
    let mut world = World::web(2, 1, ms(0));
    world.server.refuses = vec![Verb::Create];
    (0..50).for_each(|number| world.service(service(&format!("stuck-{number}"))));
    world.settle();
    world.now += ms(1000);
    assert!(
        world.reconciler.poll_request_in(world.now, &FreeWorkers::default().without(Lane::Retry)).is_none()
    );
    world.pod(unready(pod("web", 0)));
    let elsewhere = FreeWorkers::default().without(Lane::Retry).without_namespace(Lane::Withdrawal, "shop");
    assert!(world.reconciler.poll_request_in(world.now, &elsewhere).is_none());
    assert_eq!([(); 2].map(|()| world.poll().unwrap().lane()), [Lane::Withdrawal, Lane::Retry]);
}

#[test]
fn a_set_whose_withdrawals_are_refused_keeps_to_the_retry_lane_until_one_goes_through() {
    let mut world = World::web(4, 100, ms(0));
    world.server.refuses = vec![Verb::Update];
    let mut lane_of = |number: u32, is_lifted: bool| {
        world.server.refuses.retain(|_| !is_lifted);
        world.pod(unready(pod("web", number)));
        let request = world.poll().unwrap();
        let (lane, outcome) = (request.lane(), world.perform(&request));
        world.respond(request, outcome);
        lane
    };
    let lanes = [lane_of(0, false), lane_of(1, true), lane_of(2, true)];
    assert_eq!(lanes, [Lane::Withdrawal, Lane::Retry, Lane::Withdrawal]);
}

#[test]
fn a_withdrawal_overtakes_a_create_that_hangs() {
    let mut world = World::web(2, 2, ms(0));
    world.config.overtake_after = Some(ms(100));
    world.restart();
    world.pod(pod("web", 2));
    let create = world.poll().unwrap();
    world.pod(unready(pod("web", 0)));
    assert_eq!(world.run_for(ms(99)), []);
    assert_eq!(outline(&world.run_for(ms(1))), ["update 2"]);
    assert_eq!((write_of(&create).verb, world.run_for(ms(9000))), (Verb::Create, vec![]));
    let outcome = world.perform(&create);
    world.respond(create, outcome);
    assert_eq!((world.run_for(ms(9000)), ready(&world)), (vec![], vec![1, 2]));
}

#[test]
fn a_withdrawal_overtakes_a_create_that_was_sent_for_its_sake() {
    let mut world = World::web(2, 2, ms(0));
    world.config.overtake_after = Some(ms(100));
    world.restart();
    // The slice has lost its owner, so it keeps its endpoints until a new one has them.
    world.put(Object::Slice(with(world.slices().remove(0), |slice| slice.owners.clear())));
    world.pod(unready(pod("web", 0)));
    let create = world.poll().unwrap();
    assert_eq!((write_of(&create).verb, create.lane()), (Verb::Create, Lane::Withdrawal));
    assert_eq!(world.run_for(ms(99)), []);
    assert_eq!((outline(&world.run_for(ms(1))), ready(&world)), (vec!["update 2".into()], vec![1]));
}

#[test]
fn a_slice_with_no_room_for_the_trigger_time_is_written_without() {
    let mut world = World::web(2, 100, ms(0));
    let full = labels([("note", &"x".repeat(256 * 1024 - 4))]);
    world.put(Object::Slice(with(world.slices().remove(0), |slice| slice.annotations = full.clone())));
    world.pod(with(unready(pod("web", 0)), |pod| pod.ready_changed = crate::objects::time(5)));
    assert!(world.settle()[0].slice.annotations == full);
}

#[test]
fn an_altered_slice_is_offered_again_on_any_change_and_by_a_timer_but_in_no_loop() {
    type Nudge = fn(&mut World);
    let nudges: [(Nudge, u64); 3] = [
        (|world| world.service(service("web")), 1000),
        (|world| world.pod(pod("web", 5)), 1000),
        (|_| {}, 30_000),
    ];
    for (nudge, limit) in nudges {
        let mut world = World::web(2, 2, ms(0));
        world.server.forces_ready = true;
        world.pod(unready(pod("web", 0)));
        assert_eq!(world.run_for(ms(300_000)).len(), 11);
        assert!(
            world
                .findings
                .iter()
                .any(|finding| matches!(finding, Finding::Slices(SlicesFinding::TrafficAltered(_))))
        );
        world.server.admit_all();
        nudge(&mut world);
        world.run_for(ms(limit));
        assert!(!ready(&world).contains(&0));
        assert_eq!((world.run_for(ms(3_600_000)), world.reconciler.poll_timeout()), (vec![], None));
    }
}
