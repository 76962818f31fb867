//! What `explain` prints.

use serde_json::json;

use crate::program::{SHOP, assert_has, run, shop_with};

fn explain(input: &str) -> String {
    let ran = run(&["explain", "web", "-f", "-"], input);
    assert_eq!((ran.status, ran.err.as_str()), (0, ""));
    ran.out
}

fn with_service(pointer: &str, key: &str, value: serde_json::Value, without_pods: &[&str]) -> String {
    shop_with(|object| {
        if object["kind"] == "Service" {
            object.pointer_mut(pointer).unwrap()[key] = value.clone();
        }
        !without_pods.iter().any(|name| object["metadata"]["name"] == *name)
    })
}

#[test]
fn each_pod_that_gets_no_traffic_has_its_cause_and_problems_come_first() {
    let text = explain(SHOP);
    let in_order = [
        "Problems",
        "The slices are out of date by 2 writes.",
        "failing: it is not Ready, but the slices still show it as ready",
        "finished: not published: it has finished",
        "link-local: not published for IPv4: the API server would refuse it, because the address 169.254.1.1",
        "misnamed-port: ready, but in no slice yet; it has no TCP port named \"http\"",
        "pending: not published: it has no IPv4 address",
        "stranded: not published: its Node node-gone does not exist",
        "1 of 7 matching Pods published and ready: healthy",
        "tier=frnot in place of tier=front: typo",
        "Off: the Service sets neither",
        "web-abcde  IPv4  3/100 endpoints, 3 ready  http:8080/TCP",
    ];
    assert_has(&text, &in_order);
    assert!(in_order.map(|part| text.find(part)).is_sorted(), "{text}");
    assert!(!text.contains('\x1b'));
}

#[test]
fn hints_come_with_the_cause_and_each_zones_numbers() {
    let auto = json!({ "service.kubernetes.io/topology-mode": "Auto" });
    let on = explain(&with_service("/metadata", "annotations", auto.clone(), &[]));
    assert_has(
        &on,
        &[
            "IPv4: on, by topology-mode Auto",
            "zone a: 2 ready, 0 hinted, 50% of the CPU, due 1 to 1",
            "zone b: 0 ready",
        ],
    );
    let off = explain(&with_service("/metadata", "annotations", auto, &["healthy"]));
    assert_has(
        &off,
        &[
            "off despite topology-mode Auto, because there are too few ready endpoints",
            "zone b: 0 ready, 0 hinted, 50% of the CPU",
        ],
    );
    let close = explain(&with_service("/spec", "trafficDistribution", "PreferClose".into(), &[]));
    assert_has(&close, &["on, by trafficDistribution PreferClose", "zone a: 2 ready"]);
}

#[test]
fn a_service_that_selects_nothing_says_so() {
    assert_has(
        &explain(&with_service("/spec", "selector", json!({ "app": "wbe" }), &[])),
        &["No Pod matches", "app=web in place of app=wbe"],
    );
    assert_has(&explain(&with_service("/spec", "selector", json!({}), &[])), &["has no selector", "Frozen"]);
}

#[test]
fn a_family_that_a_pod_lacks_is_named() {
    let text = explain(&with_service("/spec", "ipFamilies", json!(["IPv4", "IPv6"]), &[]));
    assert_has(&text, &["healthy: not published for IPv6: it has no IPv6 address"]);
}

#[test]
fn a_pod_published_on_the_wrong_port_is_not_healthy() {
    let text = explain(&SHOP.replace("{name: http, port: 8080}", "{name: http, port: 9999}"));
    assert_has(&text, &["healthy: published with http:9999/TCP in place of http:8080/TCP"]);
}

#[test]
fn zone_hints_without_zones_are_not_called_on() {
    let input = with_service("/spec", "trafficDistribution", "PreferClose".into(), &[]);
    assert_has(
        &explain(&input.replace("topology.kubernetes.io/zone", "rack")),
        &["no effect", "no zone: 2 ready"],
    );
}

#[test]
fn the_service_may_be_named_as_for_kubectl() {
    assert_eq!(run(&["explain", "svc/web", "-f-"], SHOP).out, explain(SHOP));
}
