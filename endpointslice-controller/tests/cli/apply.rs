//! Manifests on top of a dump. The end-to-end tests hold these rules to a real dual-stack server.

use serde_json::{Value, json};

use crate::program::{Run, assert_has, run};

const PORT: &str = "ports: [{port: 80}]";

fn dumped(name: &str, policy: &str, families: &[&str]) -> String {
    let ips: Vec<&str> =
        families.iter().map(|family| if *family == "IPv4" { "10.96.0.9" } else { "fd00:96::9" }).collect();
    let spec = json!({
        "selector": { "app": name }, "ports": [{ "port": 80 }],
        "ipFamilyPolicy": policy, "ipFamilies": families, "clusterIP": ips[0], "clusterIPs": ips,
    });
    format!(
        "{}\n---\n",
        json!({ "kind": "Service", "metadata": { "name": name, "uid": name }, "spec": spec })
    )
}

fn apply(dump: &str, spec: &str) -> Run {
    let manifest = format!(
        "apiVersion: v1\nkind: Service\nmetadata: {{name: web}}\nspec: {{selector: {{app: web}}, {spec}}}\n"
    );
    run(&["plan", "web", "-f-", "-ojson"], format!("{dump}{manifest}"))
}

fn slices(ran: &Run) -> Vec<Value> {
    let document: Value = serde_json::from_str(&ran.out).expect(&ran.err);
    document["writes"].as_array().unwrap().iter().map(|write| write["slice"].clone()).collect()
}

fn families(ran: &Run) -> Vec<Value> {
    slices(ran).iter().map(|slice| slice["addressType"].clone()).collect()
}

#[test]
fn families_are_those_that_the_server_would_give() {
    let cases: [(String, &str, &[&str]); 5] = [
        (dumped("web", "RequireDualStack", &["IPv4", "IPv6"]), "ipFamilyPolicy: SingleStack", &["IPv4"]),
        (String::new(), "clusterIP: None", &["IPv4"]),
        (String::new(), "ipFamilyPolicy: RequireDualStack, ipFamilies: [IPv6]", &["IPv4", "IPv6"]),
        (dumped("web", "SingleStack", &["IPv6"]), "ipFamilies: ", &["IPv6"]),
        (dumped("kubernetes", "SingleStack", &["IPv6"]), "type: ClusterIP", &["IPv6"]),
    ];
    for (dump, spec, expected) in cases {
        assert_eq!(families(&apply(&dump, &format!("{PORT}, {spec}"))), expected, "{spec}");
    }
}

#[test]
fn it_says_what_it_assumed_of_the_cluster_unless_the_dump_tells() {
    let prefers = format!("{PORT}, ipFamilyPolicy: PreferDualStack");
    let cluster = dumped("kubernetes", "SingleStack", &["IPv4"]);
    let unknown = apply(&cluster, &prefers);
    assert_eq!(families(&unknown), ["IPv4"]);
    assert_has(&unknown.err, &["Service default/web: assumed that the cluster is single-stack"]);
    for shown in [&["IPv4"][..], &["IPv4", "IPv6"]] {
        let known = apply(&(cluster.clone() + &dumped("other", "PreferDualStack", shown)), &prefers);
        assert_eq!(families(&known), shown);
        assert!(!known.err.contains("assumed"), "{}", known.err);
    }
}

#[test]
fn what_would_be_refused_is_an_error_that_names_the_cause() {
    let single = dumped("web", "PreferDualStack", &["IPv4"]);
    for (spec, cause) in [
        ("ports: [{port: 80, targetPort: \"8080\"}]", "Remove the quotes"),
        (
            "ports: [{port: 80, targetport: 8080}]",
            "spec.ports[0].targetport is no field of a Service; did you mean targetPort?",
        ),
        ("labels: {a: b}", "it belongs elsewhere"),
        ("clusterIP: None", "spec.clusterIP cannot change"),
        ("ipFamilies: [IPv6]", "that cluster IP is IPv4"),
        ("ipFamilyPolicy: RequireDualStack", "needs a dual-stack cluster"),
    ] {
        let ran = apply(&single, spec);
        assert_has(
            &ran.err,
            &[
                "standard input: the document at line 3: Service \"web\": kubectl apply would be refused",
                cause,
            ],
        );
        assert_eq!((ran.status, ran.out.as_str()), (2, ""));
    }
    let newer = apply(&single, "somethingNew: true");
    assert_has(&newer.err, &["knows no field spec.somethingNew"]);
    assert_eq!(newer.status, 1);
}

#[test]
fn scalars_are_read_as_kubectl_reads_them() {
    let pod = "apiVersion: v1\nkind: Pod\nmetadata: {name: a, labels: {app: web}}\nstatus: {podIP: 10.0.0.1}\n---\n";
    let slice = slices(&apply(pod, "ports: [{port: 80.0}], publishNotReadyAddresses: yes")).remove(0);
    assert_eq!(
        (&slice["ports"][0]["port"], &slice["endpoints"][0]["conditions"]["ready"]),
        (&json!(80), &json!(true))
    );

    let labelled = |value: &str| {
        let spec = "spec: {selector: {a: b}, clusterIP: None}";
        run(
            &["plan", "-f-", "-ojson"],
            format!(
                "apiVersion: v1\nkind: Service\nmetadata: {{name: web, labels: {{commit: {value}}}}}\n{spec}\n"
            ),
        )
    };
    assert_eq!(slices(&labelled("4e81723"))[0]["metadata"]["labels"]["commit"], "4e81723");
    assert_has(&labelled("1.10").err, &["the value of commit must be text"]);
}

#[test]
fn an_edited_copy_of_a_dump_is_checked_too() {
    let dump = dumped("web", "SingleStack", &["IPv4"]);
    for (old, new, cause) in
        [("80}", "80,\"targetport\":1}", "did you mean"), ("IPv4", "IPv6", "that cluster IP is IPv4")]
    {
        assert_has(
            &run(&["plan", "-f-"], dump.clone() + &dump.replace(old, new)).err,
            &["would be refused", cause],
        );
    }
}

#[test]
fn of_two_protocols_on_one_number_kubectl_keeps_the_first_and_a_server_side_apply_both() {
    let (tcp, udp) = ("{name: tcp, port: 443, protocol: TCP}", "{name: udp, port: 443, protocol: UDP}");
    let manifest = |ports: &str| {
        format!(
            "apiVersion: v1\nkind: Service\nmetadata: {{name: web}}\nspec: {{selector: {{app: web}}, ports: [{ports}]}}\n---\n"
        )
    };
    let pod = "apiVersion: v1\nkind: Pod\nmetadata: {name: a, labels: {app: web}}\nspec: {nodeName: node}\nstatus: {podIP: 10.0.0.1}\n---\n";
    let names = |ports: [&str; 2], server_side: &str| {
        let ran = run(
            &["plan", "-f-", "-ojson", server_side],
            format!("{pod}{}{}", manifest(tcp), manifest(&ports.join(", "))),
        );
        Vec::from_iter(slices(&ran)[0]["ports"].as_array().unwrap().iter().map(|port| port["name"].clone()))
    };
    assert_eq!(names([udp, tcp], "--server-side=false"), ["udp"]);
    assert_eq!(names([tcp, udp], "--server-side=false"), ["tcp"]);
    assert_eq!(names([udp, tcp], "--server-side"), ["tcp", "udp"]);
}

#[test]
fn helms_services_are_merged_as_helm_does_and_its_hooks_are_passed_over() {
    let mut stored: Value =
        serde_json::from_str(dumped("web", "SingleStack", &["IPv4"]).trim_end_matches("---\n")).unwrap();
    let changed = "ports: [{port: 81}]";
    assert_has(&apply(&format!("{stored}\n---\n"), changed).err, &["would be refused"]);

    stored["metadata"]["annotations"] = json!({ "meta.helm.sh/release-name": "shop" });
    let pod = |name: &str, annotations: &str| {
        format!(
            "apiVersion: v1\nkind: Pod\nmetadata: {{name: {name}, labels: {{app: web}}, annotations: {{{annotations}}}}}\nspec: {{nodeName: node}}\nstatus: {{podIP: 10.0.0.1}}\n---\n"
        )
    };
    let pods = pod("web-0", "") + &pod("web-test", "helm.sh/hook: test");
    let slice = slices(&apply(&format!("{stored}\n---\n{pods}"), changed)).remove(0);
    assert_eq!(slice["ports"], json!([{ "name": "", "port": 81, "protocol": "TCP" }]));
    assert_eq!(slice["endpoints"].as_array().unwrap().len(), 1);
}
