//! What `plan` prints.

use serde_json::{Value, json};

use crate::program::{SHOP, assert_has, plan, run, shop_with};

fn planned(arguments: &[&str], input: &str) -> Vec<Value> {
    let ran = run(&[&["plan", "-f-", "-ojson"], arguments].concat(), input);
    serde_json::from_str::<Value>(&ran.out).unwrap()["writes"].as_array().unwrap().clone()
}

#[test]
fn it_shows_each_write_with_its_endpoints_and_reason() {
    let ran = plan(SHOP);
    let expected = "\
shop/web
  update web-abcde (IPv4, http:8080/TCP): endpoints changed
    ~ 10.1.0.2 (failing) ready true -> false, serving true -> false
    - 10.1.0.3 (finished)
  create web-* (IPv4, no ports): endpoints changed
    + 10.1.0.7 (misnamed-port) ready

1 to create, 1 to update, 0 to delete, in 1 of 1 Service.
";
    assert_eq!((ran.status, ran.out.as_str()), (1, expected));
    assert_has(
        &ran.err,
        &["Pod stranded is left out: its Node node-gone does not exist", "Pod link-local is left out"],
    );
}

#[test]
fn applying_its_objects_leaves_no_change_and_status_0() {
    let applied: String = planned(&[], SHOP).iter().map(|write| write["slice"].to_string()).collect();
    let ran = plan(shop_with(|_| true) + &applied);
    assert_eq!((ran.status, ran.out.as_str()), (0, "No changes in 1 Service.\n"));
}

#[test]
fn yaml_and_json_hold_the_same() {
    let yaml: Value = serde_saphyr::from_str(&run(&["plan", "-f-", "-o", "yaml"], SHOP).out).unwrap();
    assert_eq!(yaml, json!({ "writes": planned(&[], SHOP) }));
}

#[test]
fn it_honours_the_maximum_the_namespace_and_service_names() {
    let other = |namespace: &str, name: &str| json!({ "apiVersion": "v1", "kind": "Service", "metadata": { "namespace": namespace, "name": name }, "spec": { "selector": { "a": "b" }, "clusterIP": "None" } });
    let input = format!("{}{}{}", shop_with(|_| true), other("shop", "api"), other("lab", "api"));
    let services = |arguments: &[&str]| {
        planned(arguments, &input)
            .iter()
            .map(|write| write["service"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(services(&["api"]), ["lab/api", "shop/api"]);
    assert_eq!(services(&["-n", "lab"]), ["lab/api"]);
    assert_eq!(services(&["web", "--max-endpoints-per-slice=1"]).len(), 3);
    let unknown = run(&["plan", "-f-", "wbe"], &input);
    assert_eq!(
        (unknown.status, unknown.err.as_str()),
        (2, "error: there is no Service \"wbe\" in the files\n")
    );
}

#[test]
fn without_nodes_no_endpoint_is_lost_and_it_says_so() {
    let ran = plan(shop_with(|object| object["kind"] != "Node"));
    assert_has(&ran.err, &["the files hold no Nodes", "without zones"]);
    assert_has(&ran.out, &["+ 10.1.0.5 (stranded) ready"]);
    assert!(!ran.out.contains("(healthy)"), "{}", ran.out);
}

#[test]
fn manifests_get_the_servers_defaults() {
    let input = "apiVersion: v1\nkind: Service\nmetadata: {name: web}\nspec: {selector: {app: web}, ports: [{port: 80}]}\n---\n\
        apiVersion: v1\nkind: Pod\nmetadata: {name: web-0, labels: {app: web}}\nspec: {nodeName: node}\nstatus: {podIP: 10.0.0.1}\n";
    for (arguments, namespace) in [(&[][..], "default"), (&["-n", "lab"], "lab")] {
        let slice = planned(arguments, input).remove(0)["slice"].take();
        assert_eq!(slice["ports"], json!([{ "name": "", "port": 80, "protocol": "TCP" }]));
        assert_eq!(
            (&slice["metadata"]["namespace"], &slice["endpoints"][0]["addresses"]),
            (&json!(namespace), &json!(["10.0.0.1"]))
        );
    }
}

#[test]
fn text_from_objects_sends_no_control_codes() {
    let name = "a\u{1b}[2J\u{9b}\u{7f}\u{202e}\r\u{85}\tb";
    let input = shop_with(|object| {
        if object["kind"] == "Pod" {
            object["metadata"]["name"] =
                format!("{name}{}", object["metadata"]["name"].as_str().unwrap()).into();
        }
        true
    });
    let broken = json!({ "kind": "Pod", "metadata": { "name": name, "labels": { name: 1 } } }).to_string();
    let runs = [&["plan"][..], &["plan", "-ojson"], &["plan", "-oyaml"], &["explain", "web"]]
        .map(|command| run(&[command, &["-f-"]].concat(), &input));
    for ran in runs.iter().chain([&plan(broken)]) {
        let text = ran.out.clone() + &ran.err;
        assert!(
            text.contains("[2J") && text.chars().all(|c| c == '\n' || c.is_ascii_graphic() || c == ' '),
            "{text:?}"
        );
    }
    let (json, yaml): (Value, Value) =
        (serde_json::from_str(&runs[1].out).unwrap(), serde_saphyr::from_str(&runs[2].out).unwrap());
    assert_eq!(json, yaml);
    assert!(
        json["writes"][0]["slice"]["endpoints"][0]["targetRef"]["name"].as_str().unwrap().starts_with(name)
    );
}
