//! What the reconciler reports.

use endpointslice_core::cluster::Unpublished;
use endpointslice_core::publisher::Finding as SlicesFinding;
use endpointslice_core::reconciler::{Finding, Object};
use endpointslice_core::{AddressType, Labels, NoHints, RejectionReason};

use crate::objects::{node, pod, service, unready, with};
use crate::world::{World, ms, outline};

/// The findings since the last call, without those that every write gives.
fn findings(world: &mut World) -> Vec<Finding> {
    world.run_for(ms(5000));
    world
        .findings
        .drain(..)
        .filter(|finding| {
            !matches!(
                finding,
                Finding::Slices(SlicesFinding::Published(_)) | Finding::Slices(SlicesFinding::Synced { .. })
            )
        })
        .collect()
}

#[test]
fn a_pod_that_cannot_be_published_is_named_and_blocks_no_other() {
    let mut world = World::web(1, 100, ms(0));
    world.pod(with(pod("web", 1), |pod| pod.node = Some("gone".into())));
    world.pod(with(pod("web", 2), |pod| pod.ipv4 = Some([169, 254, 1, 1].into())));
    world.pod(pod("web", 3));
    let refused = Unpublished::Refused(RejectionReason::SpecialAddress([169, 254, 1, 1].into()));
    let expected = [
        Finding::PodLeftOut("web-1".into(), Unpublished::NodeMissing("gone".into())),
        Finding::PodLeftOut("web-2".into(), refused),
    ];
    assert_eq!((findings(&mut world), world.endpoints().len()), (expected.to_vec(), 2));
}

#[test]
fn pods_listed_before_their_nodes_cause_no_warning() {
    let mut world = World::web(3, 100, ms(0));
    world.restart();
    assert_eq!(findings(&mut world), []);
}

#[test]
fn hints_are_reported_when_they_turn_on_or_off() {
    let (mut world, family) = (World::web(10, 100, ms(0)), AddressType::Ipv4);
    world.service(with(service("web"), |service| service.auto_topology = true));
    assert_eq!(
        findings(&mut world),
        [Finding::Slices(SlicesFinding::HintsDisabled(family, NoHints::TooFewZones))]
    );
    world.node(node("second", "b"));
    assert_eq!(findings(&mut world), [Finding::Slices(SlicesFinding::HintsEnabled(family))]);
    world.pod(pod("web", 10));
    assert_eq!(findings(&mut world), []);
    world.node(with(node("third", "b"), |node| node.millicores = 0));
    assert_eq!(
        findings(&mut world),
        [Finding::Slices(SlicesFinding::HintsDisabled(family, NoHints::IncompleteNode("third".into())))]
    );
    world.node(with(node("third", "b"), |node| (node.millicores, node.control_plane) = (0, true)));
    assert_eq!(findings(&mut world), [Finding::Slices(SlicesFinding::HintsEnabled(family))]);
    world.service(service("web"));
    assert_eq!(
        findings(&mut world),
        [Finding::Slices(SlicesFinding::HintsDisabled(family, NoHints::NotRequested))]
    );
}

#[test]
fn a_lost_selector_and_an_unknown_distribution_are_warned_of() {
    let mut world = World::web(1, 100, ms(0));
    world.service(with(service("web"), |service| service.traffic_distribution = Some("PreferFar".into())));
    assert_eq!(findings(&mut world), [Finding::UnknownTrafficDistribution("PreferFar".into())]);
    world.service(with(service("web"), |service| service.selector = Labels::default()));
    assert_eq!(findings(&mut world), [Finding::Slices(SlicesFinding::SelectorRemoved)]);
}

#[test]
fn an_altered_write_is_warned_of_once_and_not_repeated() {
    let mut world = World::web(2, 1, ms(0));
    world.server.strips_hints = true;
    world.service(with(service("web"), |service| service.traffic_distribution = Some("PreferClose".into())));
    assert_eq!(outline(&world.run_for(ms(60_000))), ["update 1"; 2]);
    world.relist(3);
    assert_eq!(world.run_for(ms(60_000)), []);
    assert!(matches!(findings(&mut world)[..], [Finding::Slices(SlicesFinding::WriteAltered(_))]));
}

#[test]
fn only_an_edit_to_what_we_manage_is_foreign() {
    let mut world = World::web(1, 100, ms(0));
    world.put(Object::Slice(with(world.slices().remove(0), |slice| slice.finalizers.push("hold".into()))));
    assert_eq!(findings(&mut world), []);
    world.put(Object::Slice(with(world.slices().remove(0), |slice| slice.endpoints.clear())));
    assert!(matches!(findings(&mut world)[..], [Finding::Slices(SlicesFinding::ForeignEdit(_))]));
}

#[test]
fn a_sync_is_one_windows_writes_and_latency_includes_the_wait() {
    let mut world = World::web(4, 2, ms(1000));
    world.now += ms(1000);
    world.pod(unready(pod("web", 0)));
    world.remove(Object::Pod(pod("web", 2)));
    world.run_for(ms(2000));
    let [
        Finding::Slices(SlicesFinding::Published(latency)),
        Finding::Slices(SlicesFinding::Published(_)),
        Finding::Slices(SlicesFinding::Synced { writes: 2, added: 0, removed: 1, .. }),
    ] = world.findings[..]
    else {
        panic!("{:?}", world.findings)
    };
    assert!(latency.abs_diff(ms(1000)) < ms(1), "{latency:?}");
}

#[test]
fn figures_count_endpoints_slices_and_the_queue() {
    let mut world = World::web(6, 2, ms(0));
    [0, 2].into_iter().for_each(|number| world.remove(Object::Pod(pod("web", number))));
    world.service(with(service("api"), |service| service.traffic_distribution = Some("PreferClose".into())));
    let figures = world.reconciler.figures(world.now);
    assert_eq!((figures.endpoints, figures.slices, figures.fewest_slices, figures.queued), (4, 3, 3, 2));
    assert_eq!(Vec::from_iter(figures.services_by_distribution), [("PreferClose".into(), 1)]);
}
