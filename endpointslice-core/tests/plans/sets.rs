//! What a caller can choose, and that a plan stays within its set.

use endpointslice_core::{AddressType, Endpoint, Hints, Name, Port, Ports, Slice, SliceSet};

use crate::fixtures::{Store, builder, desired, endpoint, outline, ports, set, slice, unready};

#[test]
fn sets_of_one_service_leave_each_other_alone() {
    let cluster = |name: &str| builder().identity_label("cluster", name);
    let sets = [builder(), cluster("east"), cluster("west"), cluster("west").identity_label("shard", "1")]
        .map(|set| set.build().unwrap());
    let mut store = Store::default();
    for set in &sets {
        assert_eq!(outline(&store.sync(set, &desired(0..2))), ["create 2"]);
    }
    for set in &sets {
        assert_eq!(outline(&store.sync(set, &desired(0..0))), ["delete 2"]);
    }
}

#[test]
fn slices_of_other_managers_services_and_namespaces_are_not_touched() {
    let labelled = |name: &str, service: &str, manager: &str| {
        let mut slice = slice(name, [0]);
        slice.labels =
            [(Slice::SERVICE_NAME_LABEL, service), (Slice::MANAGED_BY_LABEL, manager)].into_iter().collect();
        slice
    };
    let mut elsewhere = slice("c", [0]);
    elsewhere.namespace = "other".into();
    assert_eq!(
        set(100).plan([], [labelled("a", "web", "other"), labelled("b", "other", "test"), elsewhere]).writes,
        []
    );
}

#[test]
fn labels_annotations_and_the_service_key_are_the_callers() {
    let set = SliceSet::builder("shop", "web", "test")
        .service_label("example.com/import")
        .label("tier", "db")
        .annotation("Note", "a b");
    let set = set.build().unwrap();
    let made = set.plan(desired(0..1), []).writes.remove(0).slice;
    let labels = [("example.com/import", "web"), (Slice::MANAGED_BY_LABEL, "test"), ("tier", "db")];
    assert_eq!(
        (&made.labels, &made.annotations),
        (&labels.into_iter().collect(), &[("Note", "a b")].into_iter().collect())
    );
    assert_eq!(made.owners, []);
    assert_eq!(set.label_selector(), "endpointslice.kubernetes.io/managed-by=test,example.com/import=web");
}

#[test]
fn each_address_type_gets_its_own_slice() {
    let any_port = Ports::from([Port::new("", None)]);
    let plan = set(100).plan(
        ["192.0.2.1", "FD00:0::A", "db.example.com"].map(|text| (Endpoint::new(text), any_port.clone())),
        [],
    );
    let made: Vec<_> = plan
        .writes
        .iter()
        .map(|write| (write.slice.address_type, write.slice.endpoints[0].to_string()))
        .collect();
    let expected = [
        (AddressType::Ipv4, "192.0.2.1"),
        (AddressType::Ipv6, "fd00::a"),
        (AddressType::Fqdn, "db.example.com"),
    ];
    assert_eq!(made, expected.map(|(kind, text)| (kind, text.to_owned())));
}

#[test]
fn hints_are_passed_through_computed_or_dropped() {
    let given = endpoint(0).with_zone("own").with_node("node").with_zone_hints(["x", "y"]);
    let hinted = |hints: Hints, given: &Endpoint| {
        let made = builder()
            .hints(hints)
            .build()
            .unwrap()
            .plan([(given.clone(), ports(80))], [])
            .writes
            .remove(0)
            .slice;
        made.endpoints[0]
            .for_zones()
            .iter()
            .chain(made.endpoints[0].for_nodes())
            .map(Name::to_string)
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(
        [Hints::AsGiven, Hints::Off, Hints::SameZone, Hints::SameNode].map(|hints| hinted(hints, &given)),
        ["x y", "", "own", "own node"]
    );
    assert_eq!(hinted(Hints::SameNode, &unready(given)), "");
}
