//! Small dumps, put together object by object in the namespace `default`.

use serde_json::{Value, json};

use crate::program::run;

#[derive(Clone, Default)]
pub struct Dump(Vec<Value>);

/// Sets fields at any depth.
pub fn with(mut object: Value, fields: Value) -> Value {
    let Value::Object(fields) = fields else { return fields };
    for (key, value) in fields {
        object[&key] = with(object[&key].take(), value);
    }
    object
}

/// The Service `web`, which sends port 80 to 8080 of the Pods with `app=web`.
pub fn service() -> Value {
    json!({
        "kind": "Service",
        "metadata": { "name": "web", "uid": "web" },
        "spec": {
            "selector": { "app": "web" },
            "clusterIP": "10.96.0.9",
            "ipFamilies": ["IPv4"],
            "ports": [{ "name": "http", "port": 80, "targetPort": 8080 }],
        },
    })
}

/// The Ready Node `node-<zone>`.
pub fn node(zone: &str) -> Value {
    json!({
        "kind": "Node",
        "metadata": { "name": format!("node-{zone}"), "labels": { "topology.kubernetes.io/zone": zone } },
        "status": { "allocatable": { "cpu": "4" }, "conditions": [{ "type": "Ready", "status": "True" }] },
    })
}

/// The ready Pod `<app>-<number>`.
pub fn pod(app: &str, number: usize, zone: &str) -> Value {
    json!({
        "kind": "Pod",
        "metadata": { "name": format!("{app}-{number}"), "labels": { "app": app } },
        "spec": { "nodeName": format!("node-{zone}"), "containers": [{ "name": "main" }] },
        "status": {
            "phase": "Running",
            "podIP": format!("10.1.0.{}", number + 1),
            "conditions": [{ "type": "Ready", "status": "True" }],
        },
    })
}

pub fn unready(pod: Value) -> Value {
    with(pod, json!({ "status": { "conditions": [{ "type": "Ready", "status": "False" }] } }))
}

/// A slice of `web` that somebody wrote by hand.
pub fn slice(name: &str, port: Value, endpoint: Value) -> Value {
    json!({
        "kind": "EndpointSlice",
        "metadata": { "name": name, "labels": { "kubernetes.io/service-name": "web" } },
        "addressType": "IPv4",
        "ports": [port],
        "endpoints": [endpoint],
    })
}

pub fn event(kind: &str, name: &str, reason: &str, message: &str) -> Value {
    json!({
        "kind": "Event", "metadata": {}, "type": "Warning", "reason": reason, "message": message,
        "involvedObject": { "kind": kind, "namespace": "default", "name": name },
    })
}

impl Dump {
    /// With a Node in the zone `a`.
    pub fn of(objects: impl IntoIterator<Item = Value>) -> Self {
        Self::default().and([node("a")]).and(objects)
    }

    pub fn and(mut self, objects: impl IntoIterator<Item = Value>) -> Self {
        for mut object in objects {
            if object["apiVersion"].is_null() {
                object["apiVersion"] =
                    if object["kind"] == "EndpointSlice" { "discovery.k8s.io/v1" } else { "v1" }.into();
            }
            self.0.push(object);
        }
        self
    }

    /// With the slices that the controller would write.
    pub fn published(self) -> Self {
        let writes = self.json(&["plan"])["writes"].take();
        self.and(writes.as_array().unwrap().iter().map(|write| write["slice"].clone()))
    }

    pub fn text(&self) -> String {
        self.0.iter().map(Value::to_string).collect()
    }

    pub fn json(&self, arguments: &[&str]) -> Value {
        let ran = run(&[arguments, &["-f-", "-ojson"]].concat(), self.text());
        serde_json::from_str(&ran.out).expect(&ran.err)
    }

    /// Checks the verdict on `web` and all its reasons. Returns the whole diagnosis as text.
    #[track_caller]
    pub fn expect(&self, verdict: &str, reasons: &[&str]) -> String {
        let diagnosis = self.json(&["explain", "web"])["services"][0].take();
        let found: Vec<&Value> =
            diagnosis["causes"].as_array().unwrap().iter().map(|it| &it["reason"]).collect();
        assert!(diagnosis["verdict"] == verdict && json!(found) == json!(reasons), "{diagnosis:#}");
        diagnosis.to_string()
    }
}
