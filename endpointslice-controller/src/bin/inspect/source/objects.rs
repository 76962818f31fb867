//! Picks the four kinds out of documents.

use anyhow::{Context, anyhow};
use endpointslice_core::reconciler::Object;
use k8s_openapi::api::core::v1::{Node, Pod, Service};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::documents::Document;

/// The kind and API version that a typed list gives to items without their own.
#[derive(Clone, Copy, Default)]
struct Inherited<'a> {
    kind: Option<&'a str>,
    api_version: Option<&'a str>,
}

struct Reader<'a> {
    default_namespace: &'a str,
    found: Vec<Object>,
}

pub fn read(documents: Vec<Document>, default_namespace: &str) -> anyhow::Result<Vec<Object>> {
    let mut reader = Reader { default_namespace, found: Vec::new() };
    let filled =
        documents.into_iter().filter(|document| !document.fields.is_empty() || document.items.is_some());
    for (at, document) in filled.enumerate() {
        reader.document(document, Inherited::default()).with_context(|| format!("document {}", at + 1))?;
    }
    Ok(reader.found)
}

impl Reader<'_> {
    fn document(
        &mut self,
        Document { fields, items }: Document,
        inherited: Inherited<'_>,
    ) -> anyhow::Result<()> {
        let mut object = Value::Object(fields);
        let own = |key: &str| object[key].as_str().filter(|text| !text.is_empty());
        // kubectl writes a list's kind after its items, so this also catches a dump that was cut short.
        let kind =
            own("kind").or(inherited.kind).context("it has no kind; is the file complete?")?.to_owned();
        let api_version = own("apiVersion").or(inherited.api_version).map(str::to_owned);
        let item_kind = kind.strip_suffix("List").filter(|item_kind| !item_kind.is_empty());
        let inherited = Inherited { kind: item_kind, api_version: item_kind.and(api_version.as_deref()) };
        for (at, item) in items.into_iter().flatten().enumerate() {
            let item = serde_json::from_str(&item.0).map_err(|_| anyhow!("it is no object"));
            item.and_then(|item| self.document(item, inherited)).with_context(|| format!("items[{at}]"))?;
        }

        let convert: fn(Value) -> anyhow::Result<Object> = match (kind.as_str(), api_version.as_deref()) {
            ("Pod", Some("v1") | None) => {
                |value| Ok(Object::Pod((&typed::<Pod>(trim_pod(value))?).try_into()?))
            }
            ("Service", Some("v1") | None) => {
                |value| Ok(Object::Service((&typed::<Service>(value)?).try_into()?))
            }
            ("Node", Some("v1") | None) => {
                |value| Ok(Object::Node((&typed::<Node>(trim_node(value))?).try_into()?))
            }
            ("EndpointSlice", Some("discovery.k8s.io/v1") | None) => {
                |value| Ok(Object::Slice((&typed::<EndpointSlice>(value)?).try_into()?))
            }
            _ => return Ok(()),
        };
        let name = object["metadata"]["name"].as_str().unwrap_or_default().to_owned();
        keep(&mut object, "", &["metadata", "spec", "status", "addressType", "endpoints", "ports"]);
        if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
            metadata.remove("managedFields");
            if metadata.get("namespace").is_none_or(|namespace| namespace.is_null() || namespace == "") {
                metadata.insert("namespace".into(), self.default_namespace.into());
            }
        }
        self.found.push(convert(object).with_context(|| format!("{kind} {name:?}"))?);
        Ok(())
    }
}

fn typed<T: DeserializeOwned>(value: Value) -> anyhow::Result<T> {
    serde_path_to_error::deserialize(value).map_err(|error| anyhow!("{error}"))
}

/// Drops all but `keys` from the object at `pointer`. What we do not use must not be able to fail the file.
fn keep(value: &mut Value, pointer: &str, keys: &[&str]) {
    if let Some(object) = value.pointer_mut(pointer).and_then(Value::as_object_mut) {
        object.retain(|key, _| keys.contains(&key.as_str()));
    }
}

fn trim_pod(mut pod: Value) -> Value {
    keep(&mut pod, "/spec", &["containers", "initContainers", "nodeName", "hostname", "subdomain"]);
    keep(&mut pod, "/status", &["phase", "conditions", "podIP", "podIPs"]);
    for list in ["/spec/containers", "/spec/initContainers"] {
        let containers = pod.pointer_mut(list).and_then(Value::as_array_mut).into_iter().flatten();
        containers.for_each(|container| keep(container, "", &["ports", "restartPolicy"]));
    }
    pod
}

fn trim_node(mut node: Value) -> Value {
    keep(&mut node, "", &["metadata", "status"]);
    keep(&mut node, "/status", &["allocatable", "conditions"]);
    keep(&mut node, "/status/allocatable", &["cpu"]);
    // The server takes a quantity as a number too.
    if let Some(cpu) = node.pointer_mut("/status/allocatable/cpu").filter(|cpu| cpu.is_number()) {
        *cpu = cpu.to_string().into();
    }
    node
}
