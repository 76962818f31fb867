//! What is published depends only on the present objects. These are cases that kube-controller-manager gets wrong,
//! or that a real API server does not let a test set up.

use endpointslice_core::cluster::Service;
use endpointslice_core::reconciler::Object;
use endpointslice_core::{AddressType, Labels};

use crate::objects::{labels, node, pod, service, unready, with};
use crate::world::{World, ms, outline};

#[test]
fn becoming_external_name_deletes_the_slices() {
    let mut world = World::web(1, 100, ms(0));
    world.service(with(service("web"), |service| service.external_name = true));
    assert_eq!(outline(&world.settle()), ["delete 1"]);
}

#[test]
fn a_recreated_service_gets_a_placeholder_of_its_own() {
    let mut world = World::web(0, 100, ms(0));
    world.service(with(service("web"), |service| service.uid = Some("newer".into())));
    world.settle();
    assert_eq!(
        world.slices().iter().map(|slice| slice.owners[0].uid.to_string()).collect::<Vec<_>>(),
        ["newer"]
    );
}

#[test]
fn a_deleted_services_slices_are_left_to_the_garbage_collector() {
    let mut world = World::web(1, 100, ms(0));
    world.remove(Object::Service(service("web")));
    assert_eq!(world.run_for(ms(60_000)), []);
}

#[test]
fn node_changes_reach_the_slices_at_once() {
    let mut world = World::web(0, 100, ms(5000));
    world.pod(with(pod("web", 0), |pod| pod.node = Some("late".into())));
    assert_eq!(world.run_for(ms(60_000)), []);
    for zone in ["a", "b"] {
        world.node(node("late", zone));
        world.settle();
        assert_eq!(world.endpoints()[0].zone().unwrap(), &zone);
    }
}

#[test]
fn an_unready_pod_that_fails_is_withdrawn() {
    let mut world = World::web(2, 100, ms(0));
    world.pod(unready(pod("web", 0)));
    world.settle();
    world.pod(with(unready(pod("web", 0)), |pod| pod.finished = true));
    assert_eq!(outline(&world.settle()), ["update 1"]);
}

#[test]
fn losing_the_selector_freezes_the_slices_unless_they_are_to_be_deleted() {
    let mut world = World::web(1, 100, ms(0));
    world.service(with(service("web"), |service| service.selector = Labels::default()));
    world.remove(Object::Pod(pod("web", 0)));
    assert_eq!(world.run_for(ms(60_000)), []);
    world.config.delete_orphaned = true;
    world.restart();
    assert_eq!(outline(&world.settle()), ["delete 1"]);
}

#[test]
fn an_empty_selector_value_matches_only_a_label_that_is_present_and_empty() {
    let mut world = World::web(1, 100, ms(0));
    world.pod(with(pod("web", 1), |pod| pod.labels = labels([("app", "web"), ("tier", "")])));
    world.service(with(service("web"), |service| service.selector = labels([("app", "web"), ("tier", "")])));
    world.settle();
    assert_eq!(world.endpoints().iter().map(ToString::to_string).collect::<Vec<_>>(), ["10.0.0.2 (web-1)"]);
}

#[test]
fn the_older_topology_annotation_decides_if_it_is_present() {
    let is_auto = |old: Option<&'static str>, new: Option<&'static str>| {
        with(service("web"), |service| {
            service.set_topology(|key| if key.ends_with("topology-mode") { new } else { old })
        })
        .auto_topology
    };
    assert_eq!(
        [
            is_auto(None, Some("auto")),
            is_auto(Some("Auto"), Some("Off")),
            is_auto(Some("Off"), Some("Auto")),
            is_auto(None, Some("AUTO"))
        ],
        [true, true, false, false]
    );
}

#[test]
fn without_ip_families_the_cluster_ip_decides() {
    let families = |cluster_ip: &str| {
        with(Service::new("shop", "web"), |service| service.set_addressing(cluster_ip, [])).families
    };
    let (v4, v6) = (AddressType::Ipv4, AddressType::Ipv6);
    assert_eq!(
        ["10.96.0.1", "fd00::1", "None", ""].map(families),
        [vec![v4], vec![v6], vec![v4, v6], vec![v4]]
    );
}
