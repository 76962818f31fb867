//! Drops what we do not use from an object. That must not be able to fail the file, nor fill the memory.

use serde_json::Value;

use super::details::Workload;
use crate::program::formats::drains;

const METADATA: [&str; 8] = [
    "name",
    "generateName",
    "namespace",
    "uid",
    "labels",
    "annotations",
    "deletionTimestamp",
    "ownerReferences",
];
/// On a manifest, it makes the object none of the release's own.
pub const HELM_HOOK: &str = "helm.sh/hook";

/// Drops all but `keys` from the object at `pointer`, or from each object of the list there.
fn keep(value: &mut Value, pointer: &str, keys: &[&str]) {
    match value.pointer_mut(pointer) {
        Some(Value::Object(object)) => object.retain(|key, _| keys.contains(&key.as_str())),
        Some(Value::Array(items)) => {
            for item in items {
                keep(item, "", keys);
            }
        }
        _ => {}
    }
}

pub fn trim(kind: &str, object: &mut Value) {
    match kind {
        "Pod" => trim_pod(object),
        "Node" => trim_node(object),
        _ if Workload::KINDS.iter().any(|(known, _)| *known == kind) => {
            keep(object, "/metadata", &["name", "namespace", "uid", "resourceVersion"]);
            keep(object, "/spec/template", &["metadata"]);
        }
        "ConfigMap" if object["metadata"]["name"] == drains::NAME => {}
        "Lease" | "Service" | "EndpointSlice" | "Event" | "NetworkPolicy" | "" => {}
        _ if kind.ends_with("List") => {}
        _ => {
            keep(object, "", &["apiVersion", "kind", "metadata", "spec"]);
            keep(object, "/metadata", &["name", "uid", "resourceVersion"]);
            // They give away a Service under a misspelt kind.
            keep(object, "/spec", &["ports"]);
        }
    }
}

fn trim_pod(pod: &mut Value) {
    keep(pod, "/metadata", &METADATA);
    keep(pod, "/metadata/annotations", &[HELM_HOOK]);
    keep(
        pod,
        "/spec",
        &[
            "containers",
            "initContainers",
            "nodeName",
            "hostname",
            "subdomain",
            "readinessGates",
            "hostNetwork",
        ],
    );
    keep(
        pod,
        "/status",
        &[
            "phase",
            "reason",
            "message",
            "conditions",
            "podIP",
            "podIPs",
            "containerStatuses",
            "initContainerStatuses",
        ],
    );
    for list in ["/spec/containers", "/spec/initContainers"] {
        keep(pod, list, &["name", "ports", "restartPolicy"]);
    }
    for list in ["/status/containerStatuses", "/status/initContainerStatuses"] {
        keep(pod, list, &["name", "ready", "state", "lastState"]);
        if let Some(statuses) = pod.pointer_mut(list).and_then(Value::as_array_mut) {
            statuses.retain(|status| status["ready"] != true);
        }
    }
    if let Some(conditions) = pod.pointer_mut("/status/conditions").and_then(Value::as_array_mut) {
        let usual = ["Initialized", "ContainersReady", "PodScheduled", "PodReadyToStartContainers"];
        conditions.retain(|it| it["status"] != "True" || !usual.iter().any(|kind| it["type"] == *kind));
    }
}

fn trim_node(node: &mut Value) {
    keep(node, "/metadata", &["name", "generateName", "labels", "uid"]);
    keep(node, "/spec", &["taints"]);
    keep(node, "/spec/taints", &["key", "value"]);
    keep(node, "/status", &["addresses", "allocatable", "conditions"]);
    keep(node, "/status/allocatable", &["cpu"]);
    // The server takes a quantity as a number too.
    if let Some(cpu) = node.pointer_mut("/status/allocatable/cpu").filter(|cpu| cpu.is_number()) {
        *cpu = cpu.to_string().into();
    }
}
