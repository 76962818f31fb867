//! Bad endpoints and bad settings.

use endpointslice_core::{
    Address, Endpoint, OwnerReference, Port, Ports, RejectionReason, SettingsError, Slice, SliceSet, Uid,
};

use crate::fixtures::{builder, endpoint, outline, owner, ports, set, unready};

fn refusal(bad: Endpoint, bad_ports: Ports) -> RejectionReason {
    let mut plan = set(100).plan([(endpoint(7), ports(80)), (bad.clone(), bad_ports)], []);
    assert_eq!((outline(&plan), &plan.rejected[0].endpoint), (vec!["create 1".to_owned()], &bad));
    plan.rejected.remove(0).reason
}

#[test]
fn special_addresses_are_rejected_and_block_no_other() {
    for text in [
        "0.0.0.0",
        "127.8.0.1",
        "169.254.1.1",
        "224.0.0.9",
        "::",
        "::1",
        "fe80::1",
        "ff12::1",
        "::ffff:127.0.0.1",
    ] {
        assert!(
            matches!(refusal(Endpoint::new(text), ports(80)), RejectionReason::SpecialAddress(_)),
            "{text}"
        );
    }
}

#[test]
fn malformed_names_are_rejected_with_the_cause() {
    let on_port_80 = |endpoint: Endpoint| refusal(endpoint, ports(80));
    for text in ["", "nodot", "Upper.example.com", "a..b", "10.0.0.1:80", "ü.example"] {
        assert_eq!(on_port_80(Endpoint::new(text)), RejectionReason::Address(text.into()));
    }
    assert_eq!(on_port_80(endpoint(0).with_hostname("a.b")), RejectionReason::Hostname("a.b".into()));
    assert_eq!(on_port_80(endpoint(0).with_node("")), RejectionReason::NodeName("".into()));
    assert_eq!(on_port_80(endpoint(0).with_zone_hints(["a b"])), RejectionReason::HintedZone("a b".into()));
    assert_eq!(on_port_80(endpoint(0).with_node_hints(["a", "a"])), RejectionReason::HintList);
    assert_eq!(
        refusal(endpoint(0), [Port::new("", 1), Port::new("", 2)].into()),
        RejectionReason::PortName("".into())
    );
    assert_eq!(
        refusal(endpoint(0), [Port::new("a", 1).with_app_protocol("a/b/c")].into()),
        RejectionReason::AppProtocol("a/b/c".into())
    );
}

#[test]
fn a_mistyped_ip_address_is_not_taken_for_a_domain_name() {
    for text in ["10.0.0.256", "10.0.0", "10.0.0.1.5"] {
        assert_eq!(refusal(Endpoint::new(text), ports(80)), RejectionReason::Address(text.into()));
    }
}

#[test]
fn a_backend_given_twice_counts_once_and_a_contradiction_is_reported() {
    let twice = set(100).plan([(endpoint(0), ports(80)), (endpoint(0), ports(80))], []);
    assert_eq!((outline(&twice), twice.rejected), (vec!["create 1".to_owned()], vec![]));
    assert_eq!(refusal(unready(endpoint(7)), ports(80)), RejectionReason::Repeated);
    assert_eq!(refusal(endpoint(7), ports(443)), RejectionReason::Repeated);
}

#[test]
fn addresses_are_read_as_old_servers_read_them() {
    let cases = [
        ("010.001.000.009", "10.1.0.9"),
        ("::ffff:10.1.0.7", "10.1.0.7"),
        ("FD00:0:0::A", "fd00::a"),
        ("::ffff:010.0.0.00", "10.0.0.0"),
    ];
    for (text, canonical) in cases {
        assert_eq!(Address::from(text), Address::Ip(canonical.parse().unwrap()), "{text}");
    }
}

#[test]
fn any_uid_reads_back_as_it_was_given() {
    for text in [
        "0a1b2c3d-4e5f-4789-abcd-ef0123456789",
        "fa1b2c3d-4e5f-4789-8bcd-ef0123456780",
        "0a1b2c3d-4e5f-4789-cbcd-ef0123456789",
        "xa1b2c3d-4e5f-4789-abcd-ef0123456789",
        "0a1b2c3d-4e5f-6789-abcd-ef0123456789",
        "0A1B2C3D-4E5F-6789-ABCD-EF0123456789",
        "0a1b2c3d+4e5f-6789-abcd-ef0123456789",
        "é",
    ] {
        assert_eq!(Uid::from(text).to_string(), text);
    }
}

#[test]
fn bad_settings_are_typed_errors() {
    let cases = [
        (SliceSet::builder("Shop", "web", "test"), SettingsError::Namespace("Shop".into())),
        (SliceSet::builder("shop", "a,b=c", "test"), SettingsError::ServiceName("a,b=c".into())),
        (SliceSet::builder("shop", "web", ""), SettingsError::ManagedBy("".into())),
        (
            SliceSet::builder("shop", "web", "example.com/mine"),
            SettingsError::ManagedBy("example.com/mine".into()),
        ),
        (builder().max_endpoints(0), SettingsError::MaxEndpoints(0)),
        (builder().max_endpoints(1001), SettingsError::MaxEndpoints(1001)),
        (builder().owner(owner("uid"), Some("other")), SettingsError::OwnerNamespace("other".into())),
        (
            builder().owner(OwnerReference::new("v1", "Node", "n", ""), None),
            SettingsError::IncompleteOwner("uid"),
        ),
        (builder().label("a b", ""), SettingsError::Key("a b".into())),
        (builder().identity_label("a", "x,y"), SettingsError::LabelValue("x,y".into())),
        (
            builder().label(Slice::MANAGED_BY_LABEL, "x"),
            SettingsError::ReservedKey(Slice::MANAGED_BY_LABEL.into()),
        ),
        (builder().identity_label("a", "x").label("a", "y"), SettingsError::ReservedKey("a".into())),
        (builder().annotation("a", "x".repeat(300_000)), SettingsError::AnnotationsTooLarge),
    ];
    for (builder, expected) in cases {
        assert_eq!(builder.build().unwrap_err(), expected);
    }
}
