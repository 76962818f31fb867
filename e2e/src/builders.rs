//! Nodes, Pods and Services with defaults that fit together: `service("web")` selects every
//! `pod("web", n)`, which is ready on `node("node-0")`.

use std::net::Ipv4Addr;

use serde_json::{Value, json};

use crate::ZONE_LABEL;

/// A Ready Node with four CPUs and no zone.
pub fn node(name: &str) -> NodeBuilder {
    NodeBuilder(json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}})).cpu("4").ready(true)
}

/// The ready Pod `<app>-<index>`, labelled `app=<app>`, on `node-0`, with the address [`pod_ip`] gives.
pub fn pod(app: &str, index: u32) -> PodBuilder {
    PodBuilder(json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": format!("{app}-{index}"), "labels": {"app": app}},
        "spec": {"nodeName": "node-0", "containers": [{"name": "main", "image": "app"}]},
        "status": {"phase": "Running"},
    }))
    .ips(&[&pod_ip(index).to_string()])
    .ready(true)
}

/// The default address of a Pod: 10.128.0.1 for index 0, and so on.
pub fn pod_ip(index: u32) -> Ipv4Addr {
    Ipv4Addr::from_bits(Ipv4Addr::new(10, 128, 0, 1).to_bits() + index)
}

/// An IPv4 Service that selects `app=<name>` and sends port `http`, 80, to 8080.
pub fn service(name: &str) -> ServiceBuilder {
    ServiceBuilder(json!({
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": name},
        "spec": {"selector": {"app": name}, "ports": [{"name": "http", "port": 80, "targetPort": 8080}]},
    }))
}

macro_rules! builder {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq)]
        pub struct $name(Value);

        impl $name {
            /// Applies a JSON merge patch: `null` removes a field, and a list replaces the old one.
            pub fn with(mut self, patch: Value) -> Self {
                merge(&mut self.0, patch);
                self
            }

            /// Sets fields of the spec.
            pub fn spec(self, fields: Value) -> Self {
                self.with(json!({"spec": fields}))
            }

            /// Sets a label.
            pub fn label(self, key: &str, value: &str) -> Self {
                self.with(json!({"metadata": {"labels": {key: value}}}))
            }

            /// Sets an annotation.
            pub fn annotation(self, key: &str, value: &str) -> Self {
                self.with(json!({"metadata": {"annotations": {key: value}}}))
            }

            /// The object's name.
            pub fn name(&self) -> &str {
                self.0["metadata"]["name"].as_str().unwrap_or_default()
            }

            /// The whole object.
            pub fn json(&self) -> &Value {
                &self.0
            }
        }
    };
}

builder! {
    /// A Node with its status.
    NodeBuilder
}
builder! {
    /// A Pod with its status.
    PodBuilder
}
builder! {
    /// A Service.
    ServiceBuilder
}

impl NodeBuilder {
    /// Sets the zone label.
    pub fn zone(self, zone: &str) -> Self {
        self.label(ZONE_LABEL, zone)
    }

    /// Sets the allocatable CPU.
    pub fn cpu(self, quantity: &str) -> Self {
        self.with(json!({"status": {"allocatable": {"cpu": quantity}}}))
    }

    /// Sets the Ready condition.
    pub fn ready(self, ready: bool) -> Self {
        self.with(readiness(ready))
    }
}

impl PodBuilder {
    /// Sets the Node.
    pub fn on(self, node: &str) -> Self {
        self.spec(json!({"nodeName": node}))
    }

    /// Sets the addresses: none, one, or one of each family.
    pub fn ips(self, ips: &[&str]) -> Self {
        let list: Vec<_> = ips.iter().map(|ip| json!({"ip": ip})).collect();
        self.with(json!({"status": {"podIP": ips.first(), "podIPs": list}}))
    }

    /// Sets the Ready condition.
    pub fn ready(self, ready: bool) -> Self {
        self.with(readiness(ready))
    }

    /// Sets the phase.
    pub fn phase(self, phase: &str) -> Self {
        self.with(json!({"status": {"phase": phase}}))
    }

    /// Adds a named TCP port to the container.
    pub fn port(mut self, name: &str, number: u16) -> Self {
        let port = json!({"name": name, "containerPort": number});
        match &mut self.0["spec"]["containers"][0]["ports"] {
            Value::Array(ports) => ports.push(port),
            absent => *absent = json!([port]),
        }
        self
    }
}

impl ServiceBuilder {
    /// Selects `app=<app>`.
    pub fn selecting(self, app: &str) -> Self {
        self.spec(json!({"selector": {"app": app}}))
    }

    /// Gives it one port, `http`, with this target: a number or a name.
    pub fn target_port(self, target: impl Into<Value>) -> Self {
        self.spec(json!({"ports": [{"name": "http", "port": 80, "targetPort": target.into()}]}))
    }

    /// Takes away the cluster IP.
    pub fn headless(self) -> Self {
        self.spec(json!({"clusterIP": "None"}))
    }

    /// Gives it both address families.
    pub fn dual_stack(self) -> Self {
        self.spec(json!({"ipFamilyPolicy": "RequireDualStack", "ipFamilies": ["IPv4", "IPv6"]}))
    }
}

/// The status patch that sets the Ready condition of a Pod or a Node.
pub(crate) fn readiness(ready: bool) -> Value {
    json!({"status": {"conditions": [{"type": "Ready", "status": if ready { "True" } else { "False" }}]}})
}

fn merge(target: &mut Value, patch: Value) {
    let Value::Object(fields) = patch else {
        *target = patch;
        return;
    };
    for (key, value) in fields {
        if !value.is_null() {
            merge(&mut target[key], value);
        } else if let Some(object) = target.as_object_mut() {
            object.remove(&key);
        }
    }
}
