//! The merge of a manifest into a stored Service, as `kubectl apply` makes it on the client's side, or as Helm does.

use serde_json::{Map, Value, json};

/// `live` gets what `manifest` says, and loses what only `last`, the manifest before it, said.
pub fn three_way(live: Value, last: &Value, manifest: &Value) -> Value {
    let Value::Object(wanted) = manifest else { return manifest.clone() };
    let mut fields = if let Value::Object(fields) = live { fields } else { Map::new() };
    fields.retain(|key, _| wanted.contains_key(key) || last.get(key).is_none());
    for (key, value) in wanted {
        let live = fields.remove(key).unwrap_or_default();
        match (key.as_str(), live, value) {
            (_, _, Value::Null) => None,
            ("ports", Value::Array(live), Value::Array(wanted)) => {
                fields.insert(key.clone(), ports(live, &last[key], wanted))
            }
            (_, live, _) => fields.insert(key.clone(), three_way(live, &last[key], value)),
        };
    }
    fields.into()
}

/// Helm compares with its last release, and a server-side apply with what its manager owns. We have neither. All that the server or Helm itself did not add is taken for that.
pub fn as_sole_owner(mut live: Value, manifest: &Value) -> Value {
    let mut last = json!({ "metadata": { "labels": live["metadata"]["labels"], "annotations": live["metadata"]["annotations"] }, "spec": live["spec"] });
    let added = [
        ("/metadata/labels", &["app.kubernetes.io/managed-by"][..]),
        ("/metadata/annotations", &["meta.helm.sh/release-name", "meta.helm.sh/release-namespace"]),
        ("/spec", &["clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy"]),
    ];
    for (pointer, keys) in added {
        if let Some(fields) = last.pointer_mut(pointer).and_then(Value::as_object_mut) {
            fields.retain(|key, _| !keys.contains(&key.as_str()));
        }
    }
    if let Some(spec) = live["spec"].as_object_mut() {
        spec.remove("ports");
    }
    let mut manifest = manifest.clone();
    for part in ["labels", "annotations"] {
        if manifest["metadata"][part].is_null() {
            manifest["metadata"][part] = json!({});
        }
    }
    three_way(live, &last, &manifest)
}

/// Whether `merged` lacks a number and protocol that `manifest` has.
pub fn loses_a_port(merged: &Value, manifest: &Value) -> bool {
    fn ports(service: &Value) -> impl Iterator<Item = (&Value, &str)> {
        let all = service["spec"]["ports"].as_array().into_iter().flatten();
        all.map(|port| {
            (&port["port"], port["protocol"].as_str().filter(|it| !it.is_empty()).unwrap_or("TCP"))
        })
    }
    ports(manifest).any(|wanted| !ports(merged).any(|port| port == wanted))
}

/// kubectl's patch for a list of ports. It names each by its number alone, so two ports with one number get mixed up.
struct PortsPatch<'a> {
    deleted: Vec<&'a Value>,
    /// Each is merged into the first port with its number, or else added.
    changes: Vec<(&'a Value, Map<String, Value>)>,
    is_in_order: bool,
}

impl<'a> PortsPatch<'a> {
    fn new(live: &[Value], last: &'a [Value], wanted: &'a [Value]) -> Self {
        let unwanted = (0..last.len()).filter(|&at| counterpart(last, at, wanted).is_none());
        let deleted: Vec<&Value> = unwanted.map(|at| &last[at]["port"]).collect();
        let (mut removals, mut edits) = (Vec::new(), Vec::new());
        for (at, port) in wanted.iter().enumerate().rev() {
            let earlier = counterpart(wanted, at, last).and_then(Value::as_object).into_iter().flatten();
            let dropped = earlier.filter(|(key, _)| port.get(key).is_none());
            removals
                .push((&port["port"], Map::from_iter(dropped.map(|(key, _)| (key.clone(), Value::Null)))));

            let stored = counterpart(wanted, at, live);
            let fields = port.as_object().into_iter().flatten();
            let changed = fields.filter(|(key, value)| stored.is_none_or(|it| it[key] != **value));
            edits.push((
                &port["port"],
                Map::from_iter(changed.map(|(key, value)| (key.clone(), value.clone()))),
            ));
        }
        removals.retain(|(_, change)| !change.is_empty());
        edits.retain(|(_, change)| !change.is_empty());
        let edited = Vec::from_iter(edits.iter().map(|(number, _)| *number));
        let trimmed = Vec::from_iter(removals.iter().map(|(number, _)| *number));
        let both =
            trimmed.iter().chain(edited.iter().filter(|number| !trimmed.contains(number))).copied().collect();
        let is_in_order = keeps_order(edited, wanted) && keeps_order(both, wanted);
        // An edit is merged into the patch's first entry with its number, and is lost if that is a deletion.
        edits.retain(|(number, _)| !deleted.contains(number) || trimmed.contains(number));
        Self { deleted, changes: [removals, edits].concat(), is_in_order }
    }
}

/// kubectl puts a patch's entries of one number side by side, and then demands that they are in the manifest's order.
fn keeps_order(mut numbers: Vec<&Value>, wanted: &[Value]) -> bool {
    numbers.sort_by_key(|number| wanted.iter().position(|port| port["port"] == **number));
    let mut rest = wanted.iter();
    numbers.into_iter().all(|number| rest.any(|port| port["port"] == *number))
}

/// Whether kubectl fails to patch the ports of `live`.
pub fn garbles_ports(live: &Value, last: &Value, manifest: &Value) -> bool {
    let [live, last, wanted] = [live, last, manifest]
        .map(|service| service["spec"]["ports"].as_array().map_or(&[][..], Vec::as_slice));
    !live.is_empty() && !PortsPatch::new(live, last, wanted).is_in_order
}

fn ports(mut live: Vec<Value>, last: &Value, wanted: &[Value]) -> Value {
    let PortsPatch { deleted, changes, .. } =
        PortsPatch::new(&live, last.as_array().map_or(&[][..], Vec::as_slice), wanted);
    live.retain(|stored| !deleted.contains(&&stored["port"]));
    for (number, change) in changes {
        match live.iter_mut().find(|stored| stored["port"] == *number) {
            Some(stored) => *stored = three_way(stored.take(), &Value::Null, &change.into()),
            None => live.push(three_way(json!({ "port": number }), &Value::Null, &change.into())),
        }
    }
    live.into()
}

/// The port of `others` that is compared with this one of `ports`. kubectl's sort turns ports of one number round, so
/// the last goes with the last, and so on.
fn counterpart<'a>(ports: &[Value], at: usize, others: &'a [Value]) -> Option<&'a Value> {
    let is_same = |port: &&Value| port["port"] == ports[at]["port"];
    others.iter().rev().filter(is_same).nth(ports[at + 1..].iter().filter(is_same).count())
}
