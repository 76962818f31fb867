//! Which slices get written, case by case.

use endpointslice_core::{AddressType, Endpoint, Port, Ports, Reason, Refusals, Verb};

use crate::fixtures::{
    Desired, Store, builder, desired, endpoint, outline, owner, ports, set, slice, unready,
};

#[test]
fn new_endpoints_fill_as_few_slices_as_they_can() {
    assert_eq!(outline(&set(100).plan(desired(0..250), [])), ["create 100", "create 100", "create 50"]);
}

#[test]
fn a_right_state_gets_no_write_however_it_is_packed() {
    assert_eq!(
        set(100).plan(desired(0..4), [slice("a", [3]), slice("b", [2, 0]), slice("c", [1])]).writes,
        []
    );
}

#[test]
fn the_order_of_ports_does_not_matter() {
    let (a, b) = (Port::new("a", 1), Port::new("b", 2));
    let mut stored = slice("a", [0]);
    stored.ports = Ports::from([a.clone(), b.clone()]);
    assert_eq!(set(100).plan([(endpoint(0), Ports::from([b, a]))], [stored]).writes, []);
}

#[test]
fn a_slice_that_is_written_anyway_is_filled_first() {
    let plan = set(3).plan(desired(1..5), [slice("roomy", [1]), slice("written", [0, 2])]);
    assert_eq!(
        (outline(&plan), plan.writes[0].slice.name.as_str()),
        (vec!["update 3".to_owned()], "written")
    );
}

#[test]
fn the_fullest_slice_with_room_is_filled_in_place_of_a_create() {
    let plan = set(4).plan(desired(0..9), [slice("a", [0]), slice("b", [1, 2, 3]), slice("c", 4..8)]);
    assert_eq!((plan.writes.len(), plan.writes[0].slice.name.as_str()), (1, "b"));
}

#[test]
fn one_create_beats_two_updates() {
    assert_eq!(outline(&set(3).plan(desired(0..6), [slice("a", [0, 1]), slice("b", [2, 3])])), ["create 2"]);
}

#[test]
fn emptied_slice_is_reused_even_for_other_ports() {
    assert_eq!(outline(&set(2).plan([(endpoint(5), ports(443))], [slice("a", [0, 1])])), ["update 1"]);
}

#[test]
fn changing_a_port_for_all_rewrites_each_slice_in_place_once() {
    let existing = [slice("a", 0..4), slice("b", 4..6), slice("c", 6..7), slice("d", 7..11)];
    let plan = set(4).plan((0..11).map(|number| (endpoint(number), ports(443))), existing);
    assert_eq!(outline(&plan), ["update 4", "update 2", "update 1", "update 4"]);
    assert!(plan.writes.iter().all(|write| write.changes().is_empty() && write.reason == Reason::Ports));
}

#[test]
fn port_sets_that_merge_leave_the_fewest_slices() {
    for (max, old_ports, expected) in [
        (100, [1, 2, 3, 4], ["update 5", "delete 1", "delete 1", "delete 2"].as_slice()),
        (2, [1, 2, 2, 2], &["update 2", "update 2", "update 1", "delete 1"]),
        (100, [443, 1, 1, 1], &["update 4", "delete 1", "delete 2"]),
    ] {
        let existing = [slice("a", [0]), slice("b", [1]), slice("c", [2]), slice("d", [3, 4])];
        let existing = existing.into_iter().zip(old_ports).map(|(mut slice, port)| {
            slice.ports = ports(port);
            slice
        });
        let plan = set(max).plan((0..5).map(|number| (endpoint(number), ports(443))), existing);
        assert_eq!(outline(&plan), expected);
    }
}

#[test]
fn an_oversized_slice_shrinks_only_after_its_surplus_is_published() {
    assert_eq!(
        outline(&set(2).plan(desired(0..5), [slice("a", 0..5)])),
        ["create 2", "create 1", "update 2"]
    );
}

#[test]
fn a_namesakes_slice_is_replaced_and_never_reused() {
    let mut leftover = slice("a", 0..2);
    leftover.owners = vec![owner("uid-0")];
    assert_eq!(outline(&set(100).plan(desired(0..2), [leftover])), ["create 2", "delete 2"]);
}

#[test]
fn the_last_ready_endpoint_goes_only_after_another_is_published() {
    let wanted: Desired = vec![(unready(endpoint(0)), ports(80)), (endpoint(1), ports(80))];
    assert_eq!(outline(&set(1).plan(wanted, [slice("a", [0])])), ["create 1", "update 1"]);
}

#[test]
fn a_slice_with_a_finalizer_is_emptied_before_it_is_deleted() {
    let mut held = slice("a", [0]);
    held.finalizers.push("example.com/hold".into());
    assert_eq!(outline(&set(100).plan([], [held])), ["update 0", "delete 0"]);
}

#[test]
fn reuse_prefers_a_slice_with_a_finalizer_and_keeps_what_others_put_on_it() {
    let mut held = slice("b", [1]);
    held.finalizers.push("example.com/hold".into());
    held.annotations = [("example.com/note", "mine")].into_iter().collect();
    held.owners.push(owner("another"));
    let mut store = Store::new([slice("a", [0]), held.clone()]);
    assert_eq!(store.sync(&set(1), &desired(2..3)).writes.len(), 2);
    held.endpoints = vec![endpoint(2)];
    assert_eq!(store.slices(), [held]);
}

#[test]
fn a_slice_that_is_being_deleted_counts_as_gone() {
    let mut going = slice("a", [0]);
    going.deleting = true;
    assert_eq!(outline(&set(100).plan(desired(0..1), [going])), ["create 1"]);
}

#[test]
fn the_placeholder_and_the_first_slice_are_the_same_object() {
    let (set, mut store) = (builder().placeholder(AddressType::Ipv4).build().unwrap(), Store::default());
    let steps = [0..0, 0..1, 0..0].map(|numbers| outline(&store.sync(&set, &desired(numbers))));
    assert_eq!(steps, [["create 0"], ["update 1"], ["update 0"]]);
    assert!(store.slices()[0].ports.is_empty());
    assert_eq!(outline(&set.plan_removal(&Refusals::default(), store.slices())), ["delete 0"]);
}

#[test]
fn an_endpoint_stored_with_odd_addresses_is_rewritten_in_place() {
    for addresses in [&["010.000.000.001"][..], &["10.0.0.1", "10.0.0.9"]] {
        let mut stored = slice("a", []);
        stored.endpoints.push(Endpoint::from_stored(AddressType::Ipv4, addresses));
        let plan = set(100).plan(desired(0..1), [stored]);
        assert_eq!(
            (plan.writes.len(), &plan.writes[0].slice.endpoints),
            (1, &vec![endpoint(0)]),
            "{addresses:?}"
        );
    }
}

#[test]
fn a_name_is_58_characters_of_the_prefix_and_five_more() {
    let service = "s".repeat(63);
    let set = endpointslice_core::SliceSet::builder("shop", &service, "test").build().unwrap();
    let write = set.plan(desired(0..1), []).writes.remove(0);
    assert_eq!((write.verb, write.slice.name.len()), (Verb::Create, 63));
    assert!(write.slice.name.starts_with(&service[..58]));
    assert_eq!(write.slice.generate_name, Some(format!("{service}-").into()));
}

#[test]
fn names_follow_the_seed_and_avoid_other_peoples_slices() {
    let name = |seed: u64, existing: Vec<_>| {
        builder().seed(seed).build().unwrap().plan(desired(0..1), existing).writes.remove(0).slice.name
    };
    assert_ne!(name(1, vec![]), name(2, vec![]));
    let mut foreign = slice(&name(1, vec![]), []);
    foreign.labels = Default::default();
    assert_ne!(name(1, vec![foreign.clone()]), foreign.name);
}

#[test]
fn without_creates_the_dead_are_still_withdrawn() {
    let mut refusals = Refusals::default();
    refusals.note(&set(2).plan(desired(0..1), []).writes[0], Vec::new());
    let plan = set(2).plan_around(&refusals, desired(1..5), [slice("a", 0..4)]);
    assert_eq!(outline(&plan), ["update 3"]);
}

#[test]
fn a_second_copy_of_a_slice_goes_as_a_duplicate() {
    let plan = set(2).plan(desired(0..2), [slice("a", 0..2), slice("b", 0..2)]);
    assert_eq!((outline(&plan), plan.writes[0].reason), (vec!["delete 2".to_owned()], Reason::Duplicate));
}
