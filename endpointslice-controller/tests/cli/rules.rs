//! The rules by which `explain` says only what is true, each on the case that once broke it.

use serde_json::{Value, json};

use crate::dump::{Dump, event, node, pod, service, slice, unready, with};
use crate::program::{assert_has, run};

fn web(number: usize) -> Value {
    pod("web", number, "a")
}

fn with_ports(pod: Value, ports: Value) -> Value {
    with(pod, json!({ "spec": { "containers": [{ "name": "main", "ports": ports }] } }))
}

fn deployment(replicas: u32) -> Value {
    let spec = json!({ "replicas": replicas, "template": { "metadata": { "labels": { "app": "web" } } } });
    json!({ "apiVersion": "apps/v1", "kind": "Deployment", "metadata": { "name": "web" }, "spec": spec })
}

#[test]
fn a_dead_node_or_zone_is_said_once_for_all_its_services() {
    let down = |name: &str| {
        let fields = json!({ "metadata": { "name": name }, "status": { "conditions": [{ "type": "Ready", "status": "Unknown" }] } });
        with(node("b"), fields)
    };
    let mut dump = Dump::of([down("node-b")]);
    for number in 0..13 {
        let app = format!("app{number}");
        let named = with(
            service(),
            json!({ "metadata": { "name": app, "uid": app }, "spec": { "selector": { "app": app } } }),
        );
        dump = dump
            .and([named, unready(pod(&app, number, "b"))])
            .and((number > 0).then(|| pod(&app, 100 + number, "a")));
    }
    let dump = dump.published();
    let text = run(&["explain", "-f-"], dump.text()).out;
    assert_has(
        &text,
        &["13 of 13", "Node node-b is down", "It concerns 13 Services", "Not serving at all: default/app0"],
    );
    assert!(text.lines().count() < 8, "{text}");
    assert_has(&run(&["explain", "pod/app3-3", "-f-"], dump.text()).out, &["Node node-b is down"]);
    assert_eq!(dump.and([down("other")]).json(&["explain"])["shared"][0]["place"], "zone b");
}

#[test]
fn an_address_must_be_its_owners_alone() {
    let at = |pod: Value, ip: &str| with(pod, json!({ "status": { "podIP": ip } }));
    let twins = Dump::of([service(), web(0), at(pod("other", 1, "a"), "10.1.0.1")]).published();
    assert_has(
        &twins.expect("Degraded", &["AddressConflict"]),
        &["10.1.0.1 is the address of Pod default/other-1"],
    );
    let host = with(
        node("a"),
        json!({ "status": { "addresses": [{ "type": "InternalIP", "address": "10.9.0.1" }] } }),
    );
    let sharing = [service(), host.clone(), at(web(0), "10.9.0.1"), at(pod("other", 1, "a"), "10.9.0.1")];
    Dump::of(sharing).published().expect("Healthy", &[]);

    let by_hand = |endpoint: Value| {
        let selectorless = with(service(), json!({ "spec": { "selector": null } }));
        Dump::of([
            selectorless,
            host.clone(),
            node("b"),
            slice("a", json!({ "name": "http", "port": 80 }), endpoint),
        ])
    };
    let on_node =
        |ip: &str, name: &str| json!({ "addresses": [ip], "targetRef": { "kind": "Node", "name": name } });
    by_hand(json!({ "addresses": ["192.0.2.1"] })).expect("Healthy", &[]);
    by_hand(on_node("10.9.0.1", "node-a")).expect("Healthy", &[]);
    by_hand(on_node("10.9.0.2", "node-a")).expect("NotServing", &["DeadEndpoints"]);
    by_hand(on_node("10.9.0.2", "gone")).expect("NotServing", &["DeadEndpoints"]);
    by_hand(json!({ "addresses": ["10.9.0.2"], "nodeName": "gone" }))
        .expect("NotServing", &["DeadEndpoints"]);
    by_hand(json!({ "addresses": ["10.9.0.1"], "nodeName": "node-b" }))
        .expect("Degraded", &["AddressConflict"]);
    by_hand(json!({ "addresses": ["10.96.0.9"] })).expect("Degraded", &["AddressConflict"]);
}

#[test]
fn what_the_files_lack_is_a_note() {
    let manifest = with(service(), json!({ "metadata": { "uid": null } }));
    Dump::default().and([manifest.clone(), deployment(2)]).expect("Healthy", &[]);
    Dump::of([pod("other", 0, "a"), manifest, deployment(2)]).expect("Healthy", &[]);

    let whole = Dump::of([service(), web(0), web(1)]).published().text();
    let ran = run(
        &["explain", "-f-"],
        whole.replace("10.1.0.1", "***HIDDEN***").replace("10.1.0.2", "***HIDDEN***"),
    );
    assert_has(&ran.out, &["0 of 1 Service have a problem", "redacted"]);
}

#[test]
fn a_port_is_judged_across_all_pods() {
    let ports = json!([{ "name": "a", "port": 80, "targetPort": "a" }, { "name": "b", "port": 81, "targetPort": "b" }]);
    let shared = with(service(), json!({ "spec": { "ports": ports } }));
    let named =
        |number: usize, name: &str| with_ports(web(number), json!([{ "name": name, "containerPort": 8080 }]));
    Dump::of([shared.clone(), named(0, "a"), named(1, "b")]).published().expect("Healthy", &[]);
    let lacking = Dump::of([shared, named(0, "a")]).published().expect("Degraded", &["NamedPortMissing"]);
    assert_has(&lacking, &["only a:8080/TCP"]);

    let udp = with(
        service(),
        json!({ "spec": { "ports": [{ "port": 53, "protocol": "UDP", "targetPort": "dns" }] } }),
    );
    let mismatch = Dump::of([udp, named(0, "dns")]).published().expect("NotServing", &["NamedPortMissing"]);
    assert_has(&mismatch, &["is TCP, and the Service's is UDP"]);
}

#[test]
fn the_cause_that_the_cluster_states_is_given() {
    let pending = with(unready(web(0)), json!({ "status": { "phase": "Pending", "podIP": null } }));
    for (reason, message) in
        [("FailedMount", "secret tls not found"), ("FailedCreatePodSandBox", "no addresses left")]
    {
        let dump = Dump::of([service(), pending.clone(), event("Pod", "web-0", reason, message)]).published();
        assert_has(&dump.expect("NotServing", &["PodPending"]), &[reason, message]);
    }
    let evicted = with(
        unready(web(0)),
        json!({ "status": { "phase": "Failed", "reason": "Evicted", "message": "low on memory" } }),
    );
    assert_has(
        &Dump::of([service(), evicted]).published().expect("NotServing", &["PodFinished"]),
        &["Evicted: low on memory"],
    );
    Dump::of([service(), deployment(0)]).published().expect("NotServing", &["NoPodsMatch", "ScaledToZero"]);
}

#[test]
fn a_faulty_selector_is_no_cause_to_remove_a_bound() {
    let annotations = json!({ "endpointslice-controller/selector": "app in (", "endpointslice-controller/max-zone-overload": "20%" });
    let faulty =
        with(service(), json!({ "metadata": { "annotations": annotations }, "spec": { "selector": null } }));
    Dump::of([faulty, web(0)]).expect("Degraded", &["InvalidSelector"]);
}
