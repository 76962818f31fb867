//! Files as people really have them.

use std::fs;

use serde_json::{Value, json};

use crate::dump::with;
use crate::program::{SHOP, assert_has, plan, run, shop_objects, shop_with};

/// One list for each kind, whose items have no kind of their own.
fn typed_lists() -> Vec<Value> {
    let list = |kind: &str| {
        let mut items: Vec<Value> =
            shop_objects().into_iter().filter(|object| object["kind"] == kind).collect();
        let version = items[0]["apiVersion"].clone();
        items.iter_mut().for_each(|item| {
            item.as_object_mut().unwrap().retain(|key, _| key != "kind" && key != "apiVersion")
        });
        json!({ "apiVersion": version, "items": items, "kind": format!("{kind}List") })
    };
    ["Service", "Node", "Pod", "EndpointSlice"].map(list).to_vec()
}

#[test]
fn every_way_of_saving_gives_the_same_plan() {
    let list = json!({ "apiVersion": "v1", "items": shop_objects(), "kind": "List" });
    let others = "---\napiVersion: serving.knative.dev/v1\nkind: Service\nmetadata: {name: web, namespace: shop}\n\
        ---\nkind: ConfigMap\ndata: {80: x, on: .inf}\n---\nkind: List\nitems: null\n";
    let helm = "---\napiVersion: apps/v1\nkind: Deployment\nmetadata: {name: a, name: b}\nsha: 4e81723\ndata: !!binary /w==\n---\nreplicas: 3\n\
        ---\n- {op: add, path: /a}\n---\nkind: Basket\nitems: [1, 2]\n";
    let newer = shop_with(|object| {
        object["metadata"]["novel"] = json!({ "a": [1] });
        object["spec"]["novel"] = true.into();
        true
    });
    let variants: [(&str, Vec<u8>); 19] = [
        ("a Windows-1252 comment", [b"# caf\xe9\n", SHOP.as_bytes()].concat()),
        ("joined byte-order marks", format!("\u{feff}{}", SHOP.replace("---\n", "---\n\u{feff}")).into()),
        ("long JSON", format!("{}{}", " ".repeat(5 << 20), shop_with(|_| true)).into()),
        (
            "a long list",
            with(list.clone(), json!({ "metadata": { "a": "a".repeat(5 << 20) } })).to_string().into(),
        ),
        ("a label twice", SHOP.replace("zone: a}", "zone: a, spot: x, spot: x}").into()),
        ("a YAML List", serde_saphyr::to_string(&list).unwrap().into()),
        ("a JSON List", format!("{list:#}").into()),
        ("a JSON array", format!("{:#}", list["items"]).into()),
        ("typed lists", typed_lists().iter().map(|list| format!("{list:#}\n")).collect::<String>().into()),
        (
            "JSON between separators",
            typed_lists().iter().map(|list| format!("{list}\n---\n")).collect::<String>().into(),
        ),
        (
            "empty documents",
            format!("---\n# a comment\n---\n\n{}\n---\n...\n", SHOP.replace("---\n", "---\n# next\n---\n"))
                .into(),
        ),
        ("other kinds", format!("{SHOP}{others}").into()),
        ("a chart's files", format!("{SHOP}{helm}").into()),
        ("a label with no value", SHOP.replace("zone: a}", "zone: a, spot: }").into()),
        ("newer fields", newer.into()),
        ("a byte-order mark and CRLF", format!("\u{feff}{}", SHOP.replace('\n', "\r\n")).into()),
        ("JSON with a byte-order mark", format!("\u{feff}{list:#}").into()),
        ("UTF-16", format!("\u{feff}{SHOP}").encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("everything twice", format!("{SHOP}---\n{SHOP}").into()),
    ];
    for (name, input) in variants {
        assert_eq!(plan(input), plan(SHOP), "{name}");
    }
}

#[test]
fn a_folder_is_read_at_any_depth_without_its_logs() {
    let folder = tempfile::tempdir().unwrap();
    let inner = folder.path().join("shop/web-0");
    fs::create_dir_all(&inner).unwrap();
    fs::write(inner.join("logs.txt"), b"\xff not: [yaml").unwrap();
    fs::write(folder.path().join("._pods.json"), b"\0\x05").unwrap();
    for (list, name) in
        typed_lists().iter().zip(["services.json", "NODES.YML", "shop/pods.json", "shop/web-0/slices.yaml"])
    {
        fs::write(folder.path().join(name), list.to_string()).unwrap();
    }
    assert_eq!(run(&["plan", "-f", folder.path().to_str().unwrap()], ""), plan(SHOP));
}

#[test]
fn a_malformed_file_gets_its_name_position_and_cause() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("broken.yaml");
    let cases: [(&str, &[&str]); 10] = [
        ("apiVersion: v1\nkind: Pod\nmetadata:\n  name: [a\n", &["line 4"]),
        ("{\"kind\": \"Pod\",\n\"metadata\": ]", &["line 2"]),
        ("items: []\nkind: List\nitems: []\nkind: List\n", &["\"items\" is repeated", "as with >>"]),
        (
            "apiVersion: v1\nkind: Service\nmetadata: {name: a}\napiVersion: v1\nkind: Service\nmetadata: {name: b}\n",
            &["is repeated", "as with >>"],
        ),
        ("{\"kind\": \"Service\", \"spec\": {\"ports\": [1], \"ports\": []}}", &["\"ports\" is repeated"]),
        (
            "{\"kind\": \"PodList\"}\n==== START logs for container a of pod b/c ====\n",
            &["cluster-info dump", "--output-directory"],
        ),
        ("NAME READY\nweb-0 1/1\n", &["line 1", "a Kubernetes object"]),
        ("apiVersion: v1\nitems:\n- kind: Pod\n", &["document at line 1", "is the file complete?"]),
        (
            "kind: List\nitems:\n- kind: Service\n  apiVersion: v1\n  metadata: {name: web}\n  spec: {ports: [{port: http}]}\n",
            &["items[0]", "Service \"web\"", "spec.ports[0].port", "\"http\""],
        ),
        (
            "apiVersion: v1\nkind: Service\nmetadata: {name: web}\nspec: {ports: [{port: 70000}]}\n",
            &["Service \"web\"", "70000"],
        ),
    ];
    for (text, expected) in cases {
        fs::write(&path, text).unwrap();
        let ran = run(&["plan", "-f", path.to_str().unwrap()], "");
        assert_has(&ran.err, &[expected, &["broken.yaml"]].concat());
        assert_eq!((ran.status, ran.out.as_str()), (2, ""));
    }
}

#[test]
fn no_input_is_an_error_and_not_a_clean_plan() {
    assert_eq!((plan("").status, run(&["plan", "-f", "nowhere.yaml"], "").status), (2, 2));
}

#[test]
fn input_past_the_limits_is_refused() {
    let doubling: String =
        (1..40).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1)).collect();
    let cases = [
        (format!("{{\"a\": {}", "[".repeat(100_000)), "limit of 128 levels"),
        (format!("a: {}", "[".repeat(100_000)), "limit of 128 levels"),
        ("- ".repeat(100_000), "limit of 128 levels"),
        (format!("a0: &a0 x\n{doubling}"), "limit of 1000000 nodes"),
        (format!("a: &a {}\nb: [{}]\n", "x".repeat(1 << 20), "*a,".repeat(10_000)), "limit of 64 MiB"),
    ];
    for (input, limit) in cases {
        let ran = plan(&input);
        assert!(ran.status == 2 && ran.err.contains(limit), "{input:.30}: {:.300}", ran.err);
    }
    let huge = tempfile::NamedTempFile::new().unwrap();
    huge.as_file().set_len(3 << 30).unwrap();
    assert_has(&run(&["plan", "-f", huge.path().to_str().unwrap()], "").err, &["over the limit of 2 GiB"]);
}

#[test]
fn a_misspelt_kind_or_version_is_refused_as_by_kubectl() {
    for head in [
        "kind: service",
        "kind: Servce",
        "kind: Service\napiVersion: apps/v1",
        "kind: Service\napiVersion: V1",
        "kind: pod",
    ] {
        let ran = plan(format!("{SHOP}---\n{head}\nmetadata: {{name: web}}\n"));
        assert!(ran.status == 2 && ran.err.contains("kubectl would refuse"), "{head}: {ran:?}");
    }
}

#[test]
fn what_kubectl_refuses_is_refused_among_other_files_and_a_folder_may_hold_anything_else() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| {
        fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name).display().to_string()
    };
    let dump = write("dump.yaml", SHOP);
    let service = "metadata: {name: web, namespace: shop}, spec: {ports: [{port: 80}]}";
    for (text, cause) in [
        (format!("kind: List\nitems: [{{apiVersion: v1, kind: svc, {service}}}]"), "did you mean Service"),
        (
            "kind: List\nitems: [{apiVersion: apps/v1, kind: deploy, metadata: {name: a}}]".into(),
            "the kind \"deploy\"",
        ),
        (format!("{{kind: Service, {service}}}"), "no apiVersion"),
        (String::new(), "holds no Kubernetes object"),
        ("# nothing yet\n".into(), "holds no Kubernetes object"),
    ] {
        let manifest = write("new.yaml", &text);
        for [first, second] in [[&dump, &manifest], [&manifest, &dump]] {
            let ran = run(&["plan", "-f", first, "-f", second], "");
            assert!(
                ran.status == 2 && ran.err.contains("new.yaml") && ran.err.contains(cause),
                "{text}: {ran:?}"
            );
        }
    }
    for (name, text) in [("version.json", "\"1.34\""), ("list.json", "[1, 2]"), ("broken.yaml", "a: [")] {
        write(name, text);
    }
    let in_folder = || run(&["plan", "-f", folder.path().to_str().unwrap()], "");
    assert_eq!(
        (in_folder().out, in_folder().err.matches("holds no Kubernetes object, and is skipped").count()),
        (plan(SHOP).out, 4)
    );
    write("broken.yaml", "kind: Service\nspec: [");
    assert_eq!(in_folder().status, 2);
}
