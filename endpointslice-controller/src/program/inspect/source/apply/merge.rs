//! The merge of a manifest into a stored Service, as `kubectl apply` makes it on the client's side.

use serde_json::{Map, Value};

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

fn protocol(port: &Value) -> &str {
    port["protocol"].as_str().unwrap_or("TCP")
}

/// Ports are merged by their number. Those that no manifest has named stay.
fn ports(mut live: Vec<Value>, last: &Value, wanted: &[Value]) -> Value {
    let last = last.as_array().map_or(&[][..], Vec::as_slice);
    let position = |all: &[Value], port: &Value| {
        let same_number = (0..all.len()).filter(|&at| all[at]["port"] == port["port"]);
        same_number.min_by_key(|&at| protocol(&all[at]) != protocol(port))
    };
    let mut merged = Vec::new();
    for port in wanted {
        let stored = position(&live, port).map(|at| live.remove(at)).unwrap_or_default();
        merged.push(three_way(stored, position(last, port).map_or(&Value::Null, |at| &last[at]), port));
    }
    merged.extend(live.into_iter().filter(|port| position(last, port).is_none()));
    merged.into()
}
