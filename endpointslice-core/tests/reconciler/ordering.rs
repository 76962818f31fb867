//! Responses, watch events and lists that overtake each other.

use endpointslice_core::Labels;
use endpointslice_core::publisher::Finding as SlicesFinding;
use endpointslice_core::reconciler::{Finding, Kind, Object, Reconciler};

use crate::objects::{pod, service, unready, with};
use crate::server::KINDS;
use crate::world::{World, ms, outline, plain};

/// Makes one write whose watch event is not yet delivered.
fn write_unseen(world: &mut World) {
    let request = world.poll().unwrap();
    let outcome = world.perform(&request);
    world.respond(request, outcome);
}

#[test]
fn nothing_is_written_until_all_four_kinds_are_listed() {
    let now = std::time::Instant::now();
    let mut reconciler = Reconciler::new(plain(), now).unwrap();
    for kind in KINDS {
        assert!(reconciler.poll_request(now).is_none());
        reconciler.handle_list_start(kind);
        reconciler.handle_put(now, Object::Service(service("web")));
        reconciler.handle_list_end(now, kind, 1);
    }
    assert!(reconciler.poll_request(now).is_some());
}

#[test]
fn late_watch_events_do_not_undo_our_writes() {
    let mut world = World::web(2, 1, ms(0));
    for change in [unready(pod("web", 0)), pod("web", 0)] {
        world.reconciler.handle_put(world.now, Object::Pod(change));
        write_unseen(&mut world);
    }
    world.reconciler.handle_delete(world.now, &Object::Pod(pod("web", 0)));
    write_unseen(&mut world);
    while world.deliver(3) {
        world.now += ms(5000);
        assert!(world.poll().is_none());
    }
    assert!(
        !world
            .findings
            .iter()
            .any(|finding| matches!(finding, Finding::Slices(SlicesFinding::ForeignEdit(_))))
    );
}

#[test]
fn our_writes_survive_a_list_that_is_older_than_they_are() {
    let mut world = World::web(2, 1, ms(0));
    world.reconciler.handle_list_start(Kind::Slice);
    let (items, version) = (world.server.list(3), world.server.version);
    world.reconciler.handle_delete(world.now, &Object::Pod(pod("web", 0)));
    write_unseen(&mut world);
    world.reconciler.handle_put(world.now, Object::Pod(pod("web", 2)));
    write_unseen(&mut world);
    items.into_iter().for_each(|item| world.reconciler.handle_put(world.now, item));
    world.reconciler.handle_list_end(world.now, Kind::Slice, version);
    world.now += ms(5000);
    assert!(world.poll().is_none());
}

#[test]
fn a_slice_that_left_us_before_a_list_is_forgotten_even_if_it_was_read_since() {
    let mut world = World::web(1, 100, ms(0));
    let taken = with(world.slices().remove(0), |slice| slice.labels = Labels::default());
    world.server.put(Object::Slice(taken.clone()));
    world.reconciler.handle_list_start(Kind::Slice);
    let version = world.server.version;
    world.cursors[3] = world.server.logs[3].len();

    // Our update conflicts, and the read that follows is newer than the list.
    world.server.put(Object::Slice(taken));
    world.pod(unready(pod("web", 0)));
    assert_eq!(outline(&world.run_for(ms(5000))), ["update 1", "create 1"]);
    world.reconciler.handle_list_end(world.now, Kind::Slice, version);

    world.server.all().into_iter().for_each(|object| world.remove(object));
    world.run_for(ms(5000));
    drop((world.server, world.findings));
    assert!(!world.reconciler.poll_ready(world.now));
    assert!(world.reconciler.is_empty());
}

#[test]
fn a_relist_withdraws_what_it_missed_only_when_it_is_complete() {
    let mut world = World::web(3, 100, ms(0));
    world.reconciler.handle_list_start(Kind::Pod);
    world.reconciler.handle_put(world.now, Object::Pod(pod("web", 0)));
    assert_eq!(world.run_for(ms(5000)), []);
    world.reconciler.handle_list_end(world.now, Kind::Pod, 99);
    assert_eq!(outline(&world.settle()), ["update 1"]);
}

#[test]
fn after_a_rollback_nothing_is_written_until_all_is_listed_again() {
    let mut world = World::web(2, 100, ms(0));
    world.reconciler.handle_rollback();
    world.pod(unready(pod("web", 0)));
    for kind in 0..4 {
        assert_eq!(world.run_for(ms(5000)), []);
        world.relist(kind);
    }
    assert_eq!(world.settle().len(), 1);
}

#[test]
fn after_a_rollback_a_known_version_may_hold_other_content() {
    let mut world = World::web(2, 100, ms(0));
    let (backup, slice) = (world.server.clone(), world.slices().remove(0));
    world.put(Object::Slice(with(slice.clone(), |slice| slice.finalizers = vec!["example.com/hold".into()])));
    let version = world.server.version;

    world.server = backup;
    world.server.put(Object::Slice(with(slice, |slice| slice.endpoints.clear())));
    assert_eq!(world.server.version, version);
    world.reconciler.handle_rollback();
    (0..4).for_each(|kind| world.relist(kind));
    assert_eq!(outline(&world.run_for(ms(5000))), ["update 2"]);
}

#[test]
fn a_repair_waits_a_second_or_the_batch_period() {
    for (period, wait) in [(0, 1000), (3000, 3000)] {
        let mut world = World::web(2, 100, ms(period));
        world.put(Object::Slice(with(world.slices().remove(0), |slice| slice.endpoints.clear())));
        assert_eq!(world.run_for(ms(wait)), []);
        assert_eq!(outline(&world.run_for(ms(300))), ["update 2"]);
    }
}

#[test]
fn a_stale_cache_does_not_delete_the_slices_of_a_newer_namesake() {
    let mut world = World::web(1, 100, ms(0));
    world.server.put(Object::Service(with(service("web"), |service| service.uid = Some("newer".into()))));
    world.server.put(Object::Slice(with(world.slices().remove(0), |slice| {
        (slice.name, slice.uid, slice.owners[0].uid) = ("web-newer".into(), None, "newer".into());
    })));
    world.deliver(3);
    world.now += ms(2000);
    assert!(world.poll().unwrap().replaces_owner());
}
