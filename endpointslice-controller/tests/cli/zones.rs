//! `zones`, and what `explain` says of hints and drains.

use serde_json::{Value, json};

use crate::dump::{Dump, node, pod, service, with};
use crate::program::{assert_has, run};

/// `web` with so many Pods in each of three equal zones.
fn spread(service: Value, counts: [usize; 3]) -> Dump {
    let zones = ["a", "b", "c"].into_iter().zip(counts).flat_map(|(zone, count)| vec![zone; count]);
    Dump::of([node("b"), node("c"), service]).and(zones.enumerate().map(|(at, zone)| pod("web", at, zone)))
}

fn close() -> Value {
    with(service(), json!({ "spec": { "trafficDistribution": "PreferClose" } }))
}

fn bounded(service: Value, bound: &str) -> Value {
    with(
        service,
        json!({ "metadata": { "annotations": { "endpointslice-controller/max-zone-overload": bound } } }),
    )
}

/// The crossing share and the overload, in whole percent.
fn figures(outcome: &Value) -> [f64; 2] {
    ["crossing", "overload"].map(|figure| (100.0 * outcome[figure].as_f64().unwrap()).round())
}

#[test]
fn it_compares_the_choices_with_what_is_published() {
    let dump = spread(close(), [1, 5, 4]).published();
    let web = &dump.json(&["zones"])["services"][0];
    assert_eq!(figures(&web["now"]), [0.0, 233.0]);
    assert_eq!((&web["now"], &web["now"]["hottestPod"]), (&web["preferSameZone"], &json!("web-0")));
    assert_eq!(figures(&web["noHints"]), [67.0, 0.0]);
    assert_eq!(figures(&web["bounded"]), [22.0, 11.0]);
    assert_has(
        &run(&["zones", "web", "-f-"], dump.text()).out,
        &["Ready Pods: a 1, b 5, c 4", "+233% ████████████", "Bound of 20%", "not measured bytes"],
    );
}

#[test]
fn it_says_when_auto_turns_itself_off() {
    let web = &spread(service(), [4, 4, 3]).json(&["zones"])["services"][0];
    assert_eq!((figures(&web["auto"]), web["auto"]["off"].is_string()), ([67.0, 0.0], true));
    assert_eq!(figures(&web["bounded"])[0], 30.0);
}

#[test]
fn the_largest_saving_comes_first() {
    let even = with(close(), json!({ "metadata": { "name": "even", "uid": "even" } }));
    let services = spread(service(), [2, 2, 2]).and([even]).published().json(&["zones"])["services"].take();
    assert_eq!([&services[0]["name"], &services[1]["name"]], ["web", "even"]);
}

#[test]
fn flags_name_the_clients_and_the_bound() {
    let dump = spread(service(), [2, 2, 2]).and([pod("gateway", 50, "a")]);
    let with_bound = |bound: &str| {
        dump.json(&["zones", "--client-selector=app=gateway", "--max-zone-overload", bound])["services"][0]
            .take()
    };
    let web = with_bound("20%");
    assert_eq!((&web["clientPods"], figures(&web["preferSameZone"])), (&json!(1), [0.0, 200.0]));
    assert_eq!(figures(&web["bounded"]), [60.0, 20.0]);
    assert_eq!(figures(&with_bound("100%")["bounded"]), [33.0, 100.0]);
    assert_eq!(run(&["zones", "-f-", "--max-zone-overload=1%"], dump.text()).status, 2);
}

#[test]
fn a_drain_is_previewed_with_the_rule_of_half() {
    let dump = spread(service(), [1, 6, 3]).published();
    let preview = |zone: &str| dump.json(&["zones", "--drain", zone])["services"][0]["drain"].take();
    assert_eq!(preview("c"), json!({ "drained": 3, "kept": 0 }));
    assert_eq!(preview("b"), json!({ "drained": 0, "kept": 6 }));
    assert_has(&run(&["zones", "-f-", "--drain=d"], dump.text()).err, &["neither a zone nor a Node"]);
}

#[test]
fn explain_reports_a_hot_pod_and_an_annotation_without_effect() {
    spread(close(), [3, 3, 3]).published().expect("Healthy", &[]);
    let hot = spread(close(), [1, 5, 4]).published();
    assert_has(&hot.expect("Degraded", &["HotPod"]), &["web-0", "3.3 times"]);
    spread(bounded(close(), "20%"), [1, 5, 4]).published().expect("Healthy", &[]);
    // The slices are still kube-controller-manager's.
    let annotated = with(bounded(close(), "20%"), json!({ "metadata": { "resourceVersion": "2" } }));
    hot.and([annotated]).expect("Degraded", &["HotPod", "ZoneSettingsIgnored"]);
    spread(bounded(service(), "lots"), [1, 1, 1]).published().expect("Degraded", &["InvalidZoneSettings"]);
}

#[test]
fn explain_shows_a_drain_and_its_refusal() {
    let taint = json!({ "key": "endpointslice-controller/drain", "value": "zone", "effect": "NoSchedule" });
    let drained = with(node("a"), json!({ "spec": { "taints": [taint] } }));
    spread(service(), [1, 1, 1]).and([drained.clone()]).published().expect("Healthy", &["Drained"]);
    spread(service(), [3, 1, 1]).and([drained]).published().expect("Healthy", &["NotDrained"]);
}

#[test]
fn the_worst_port_is_shown_and_so_is_a_bound_that_cannot_hold_on_all() {
    let ports =
        json!([{ "name": "http", "port": 80 }, { "name": "admin", "port": 81, "targetPort": "admin" }]);
    let with_admin = json!({ "spec": { "containers": [{ "name": "main", "ports": [{ "name": "admin", "containerPort": 81 }] }] } });
    let pods = ["a", "b", "b", "b", "c", "c", "c"]
        .into_iter()
        .zip(10..)
        .map(|(zone, at)| with(pod("web", at, zone), with_admin.clone()));
    let dump = spread(with(close(), json!({ "spec": { "ports": ports } })), [2, 0, 0]).and(pods).published();
    let web = &dump.json(&["zones"])["services"][0];
    assert_eq!(figures(&web["now"]), [0.0, 133.0]);
    assert_eq!((figures(&web["bounded"]), web["bounded"]["off"].is_string()), ([67.0, 0.0], true));
}

#[test]
fn nodes_without_a_zone_spread_their_traffic_and_unknown_demand_gives_no_figures() {
    let zoneless = json!({ "metadata": { "labels": null }, "status": { "allocatable": { "cpu": "12" } } });
    let dump = spread(close(), [1, 5, 4]).and([with(node("none"), zoneless)]).published();
    assert_eq!(figures(&dump.json(&["zones"])["services"][0]["now"]), [0.0, 117.0]);

    let without_cpu =
        ["a", "b", "c"].map(|zone| with(node(zone), json!({ "status": { "allocatable": null } })));
    let unknown = spread(service(), [1, 1, 1]).and(without_cpu).json(&["zones"]);
    assert_eq!(unknown["services"], json!([]));
    assert_has(&unknown["notes"].to_string(), &["no known demand"]);
}

#[test]
fn one_setting_is_recommended_and_a_stock_one_where_that_is_as_good() {
    let advice = |service: Value, counts: [usize; 3]| {
        let web = spread(service, counts).published().json(&["zones"])["services"][0].take();
        json!([
            web["bestStock"]["setting"],
            web["recommended"]["setting"],
            figures(&web["recommended"])[0],
            web["command"].is_string()
        ])
    };
    assert_eq!(advice(service(), [2, 2, 2]), json!(["PreferSameZone", "PreferSameZone", 0.0, true]));
    assert_eq!(advice(close(), [2, 2, 2]), json!(["PreferSameZone", "PreferSameZone", 0.0, false]));
    assert_eq!(advice(service(), [4, 4, 3]), json!(["none", "23%", 0.0, true]));
    assert_eq!(advice(close(), [1, 5, 4])[3], true);
    let text = run(&["zones", "-f-"], spread(service(), [4, 4, 3]).text()).out;
    let patch = r#"kubectl -n default patch service web -p '{"metadata":{"annotations":{"endpointslice-controller/max-zone-overload":"23%"}}}'"#;
    assert_has(
        &text,
        &["a bound of 23%", "67% of the traffic crosses zones now", "weighed by their ready Pods", patch],
    );
}

#[test]
fn a_file_of_bytes_gives_the_weights_and_a_price_gives_money() {
    let even = with(close(), json!({ "metadata": { "name": "even", "uid": "even" } }));
    let dump = spread(service(), [2, 2, 2]).and([even]).published();
    assert_eq!(dump.json(&["zones"])["total"]["crossing"]["now"], 0.3333);
    let file = tempfile::NamedTempFile::new().unwrap();
    let with_file = |text: &[u8]| {
        std::fs::write(file.path(), text).unwrap();
        run(
            &["zones", "-f-", "-ojson", "--price-per-gb=0.02", "--traffic", file.path().to_str().unwrap()],
            dump.text(),
        )
    };
    let clean = with_file(b"default,web,3000000000000\ndefault,even,1000000000000\n");
    let total = serde_json::from_str::<Value>(&clean.out).unwrap()["total"].take();
    assert_eq!(
        (
            &total["crossing"]["now"],
            total["cost"]["now"].as_f64().unwrap().round(),
            &total["cost"]["recommended"]
        ),
        (&json!(0.5), 40.0, &json!(0.0))
    );
    let saved = "\u{feff}Namespace,Service,Bytes\r\n\"default\", web ,1E+12,\r\ndefault,web,2e12\r\n,,\r\ndefault,even,1000000000000.0";
    for separator in [",", ";", "\t"] {
        assert_eq!(with_file(saved.replace(',', separator).as_bytes()), clean);
    }
    assert_eq!(with_file(&Vec::from_iter(saved.encode_utf16().flat_map(u16::to_le_bytes))), clean);
    for (text, cause) in [
        ("default web 1", "with commas"),
        ("default,web,1 GB", "\"1 GB\""),
        ("a,b,1\ndefault,web,-1", "row 2"),
        ("", "no rows"),
    ] {
        assert_has(&with_file(text.as_bytes()).err, &[cause]);
    }
}
