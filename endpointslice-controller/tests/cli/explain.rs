//! What `explain` prints.

use serde_json::{Value, json};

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
        "Service shop/web is degraded. 1 of 7 matching Pods serves it.",
        "Problem: The slices are out of date by 2 writes.",
        "failing: not ready, but the slices still show it as ready",
        "misnamed-port: ready, but in no slice yet",
        "To do: Check that an EndpointSlice controller is on",
        "pending: phase Pending",
        "failing: it is not Ready",
        "stranded: its Node node-gone does not exist",
        "link-local: the address 169.254.1.1",
        "misnamed-port: it has no TCP port named \"http\"",
        "Hint: Pods nearly match the selector.",
        "typo: tier=frnot in place of tier=front",
        "finished: phase Failed",
        "It is served by healthy.",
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
    assert_has(
        &explain(&with_service("/spec", "selector", json!({}), &[])),
        &["has no selector", "no Pod is added"],
    );
}

#[test]
fn a_family_that_a_pod_lacks_is_named() {
    let text = explain(&with_service("/spec", "ipFamilies", json!(["IPv4", "IPv6"]), &[]));
    assert_has(&text, &["failing, healthy, link-local, misnamed-port, stranded: it has no IPv6 address"]);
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

/// A Service with one ready Pod and its slice, beside Pods with these labels.
fn healthy_beside(others: &[Value]) -> String {
    let input = shop_with(|object| {
        if object["kind"] == "Service" {
            object["spec"]["selector"] = json!({ "app": "web" });
        }
        object.get_mut("endpoints").and_then(Value::as_array_mut).into_iter().for_each(|all| all.truncate(1));
        object["kind"] != "Pod" || object["metadata"]["name"] == "healthy"
    });
    let pod = |(at, labels): (usize, &Value)| {
        json!({ "apiVersion": "v1", "kind": "Pod", "metadata": { "namespace": "shop", "name": format!("other-{at}"), "labels": labels } }).to_string()
    };
    input + &others.iter().enumerate().map(pod).collect::<String>()
}

#[test]
fn only_a_likely_typo_is_a_near_miss() {
    let unrelated = [json!({ "app": "db" }), json!({ "app": "web2" }), json!({ "tier": "web" }), json!({})];
    let text = explain(&healthy_beside(&unrelated));
    assert!(
        text.starts_with("Service shop/web is healthy. 1 of 1 matching Pod serves it.\n\nPods"),
        "{text}"
    );
    let typos = [json!({ "app": "Web" }), json!({ "ap": "web" })];
    assert_has(
        &explain(&healthy_beside(&typos)),
        &["is healthy", "other-0: app=Web in", "other-1: ap=web in"],
    );
}

#[test]
fn the_status_tells_of_problems_only_if_asked_to() {
    let status =
        |arguments: &[&str], input: &str| run(&[&["explain", "-f-"], arguments].concat(), input).status;
    for subject in ["web", "-A", "pod/healthy"] {
        assert_eq!(status(&[subject, "--exit-code"], &healthy_beside(&[])), 0, "{subject}");
    }
    for subject in ["web", "-A", "pod/failing", "pod/typo"] {
        assert_eq!([status(&[subject], SHOP), status(&[subject, "--exit-code"], SHOP)], [0, 1], "{subject}");
    }
    assert_eq!(status(&["pod/absent", "--exit-code"], SHOP), 2);
}

#[test]
fn a_pod_is_shown_with_its_services_and_slices() {
    let json = |pod: &str| {
        serde_json::from_str::<Value>(&run(&["explain", pod, "-f-", "-ojson"], SHOP).out).unwrap()["pod"]
            .take()
    };
    let healthy = json("pod/healthy");
    assert_eq!((&healthy["verdict"], &healthy["selectedBy"]), (&json!("Healthy"), &json!(["web"])));
    let published = json!({
        "service": "web", "slice": "web-abcde", "address": "10.1.0.1",
        "ports": [{ "name": "http", "port": 8080, "protocol": "TCP" }],
        "conditions": { "ready": true, "serving": true, "terminating": false },
    });
    assert_eq!(healthy["published"], json!([published]));
    let typo = json("pod/typo");
    assert_eq!(
        [&typo["verdict"], &typo["causes"][0]["reason"], &typo["causes"][1]["reason"]],
        ["NotServing", "NotSelected", "NearMiss"]
    );
}

#[test]
fn a_dump_says_since_when_and_why_slices_are_out_of_date() {
    let input = shop_with(|object| {
        if object["metadata"]["name"] == "failing" {
            object["status"]["conditions"][0]["lastTransitionTime"] = "2026-01-02T03:04:05Z".into();
        }
        true
    });
    let event = json!({
        "apiVersion": "v1", "kind": "Event", "metadata": {}, "reason": "FailedToUpdateEndpointSlices", "message": "denied by a policy",
        "involvedObject": { "kind": "Service", "namespace": "shop", "name": "web" },
    });
    let mut old = event.clone();
    old["lastTimestamp"] = "2026-01-01T00:00:00Z".into();
    assert!(!explain(&format!("{input}{old}")).contains("denied"));
    assert_has(
        &explain(&format!("{input}{event}")),
        &["2 writes, since 2026-01-02T03:04:05Z.", "failed: denied by a policy"],
    );
}

#[test]
fn a_dump_without_slices_does_not_make_them_out_of_date() {
    let input = shop_with(|object| {
        object["kind"] == "Service"
            || ["healthy", "node-a"].iter().any(|name| object["metadata"]["name"] == *name)
    });
    assert_has(&explain(&input), &["is healthy", "Not checked: what is published"]);
}

#[test]
fn a_pod_that_someone_else_lists_is_serving() {
    let input = with_service("/spec", "selector", json!({}), &[]);
    assert_has(
        &run(&["explain", "pod/healthy", "-f-"], input).out,
        &["is healthy. It is selected by 0 Services, and serves 1."],
    );
}

#[test]
fn every_reason_is_in_the_manual() {
    let source = include_str!("../../src/program/tools/inspect/explain/cause.rs");
    let manual =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/inspecting.md")).unwrap();
    let reasons = source.split("pub enum Reason {").nth(1).and_then(|rest| rest.split('}').next()).unwrap();
    let reasons: Vec<String> =
        reasons.split_whitespace().map(|it| format!("`{}`", it.trim_end_matches(','))).collect();
    assert!(reasons.len() > 20);
    assert_has(&manual, &Vec::from_iter(reasons.iter().map(String::as_str)));
}
