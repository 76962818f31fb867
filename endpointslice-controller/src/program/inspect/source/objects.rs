//! Picks the kinds that we use out of documents.

use anyhow::{Context, anyhow, ensure};
use endpointslice_core::cluster;
use endpointslice_core::reconciler::Object;
use k8s_openapi::api::core::v1::{Event, Node, Pod};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use serde_json::Value;

use super::Snapshot;
use super::apply::Given;
use super::details::WriteFailure;
use super::documents::Document;
use super::tree::{KINDS, typed};

/// The kind and API version that a typed list gives to items without their own.
#[derive(Clone, Copy, Default)]
struct Inherited<'a> {
    kind: Option<&'a str>,
    api_version: Option<&'a str>,
}

/// Reads the documents of any number of files.
#[derive(Default)]
pub struct Reader {
    default_namespace: String,
    /// All but the Services.
    pub found: Snapshot,
    pub services: Vec<Given>,
    /// What the last file had that was passed over or is in doubt.
    pub notes: Vec<String>,
    /// The name of the file that is being read.
    file: String,
}

impl Reader {
    pub fn new(default_namespace: String) -> Self {
        Self { default_namespace, ..Self::default() }
    }

    pub fn read(&mut self, file: &str, documents: Vec<(usize, Document)>) -> anyhow::Result<()> {
        self.file = file.into();
        let read = |(line, document)| {
            self.document(document, Inherited::default(), &format!("the document at line {line}"))
        };
        documents.into_iter().try_for_each(read)
    }

    /// `place` is where in its file it is.
    fn document(&mut self, document: Document, inherited: Inherited<'_>, place: &str) -> anyhow::Result<()> {
        ensure!(
            !document.is_prose,
            "{place}: it is plain text, not a Kubernetes object as from `kubectl get -o yaml`"
        );
        let object = Value::Object(document.fields);
        let own = |key: &str| object[key].as_str().filter(|text| !text.is_empty());
        let Some(kind) = own("kind").or(inherited.kind).map(str::to_owned) else {
            // kubectl writes the kind after the items. Helm values and JSON patches have neither field.
            ensure!(
                document.items.is_none() && object.get("metadata").is_none(),
                "{place}: it has no kind; is the file complete?"
            );
            return Ok(());
        };
        let api_version = own("apiVersion").or(inherited.api_version).map(str::to_owned);
        let Some(item_kind) = kind.strip_suffix("List") else {
            let place =
                format!("{place}: {kind} {:?}", object["metadata"]["name"].as_str().unwrap_or_default());
            return self.object(&kind, api_version.as_deref(), object, &place).context(place);
        };
        let item_kind = Some(item_kind).filter(|kind| !kind.is_empty());
        let inherited = Inherited { kind: item_kind, api_version: item_kind.and(api_version.as_deref()) };
        for (at, item) in document.items.into_iter().flatten().enumerate() {
            let place = format!("{place}: items[{at}]");
            let item = serde_json::from_str(&item.0).map_err(|error| anyhow!("{place}: {error}"))?;
            self.document(item, inherited, &place)?;
        }
        Ok(())
    }

    fn object(
        &mut self,
        kind: &str,
        api_version: Option<&str>,
        mut object: Value,
        place: &str,
    ) -> anyhow::Result<()> {
        let expected = if kind == "EndpointSlice" { "discovery.k8s.io/v1" } else { "v1" };
        if api_version.is_some_and(|version| version != expected) {
            return Ok(());
        }
        if kind == "Event" {
            self.found.write_failures.extend(typed::<Event>(object).ok().and_then(WriteFailure::of));
            return Ok(());
        }
        if !KINDS.contains(&kind) {
            return Ok(());
        }
        for pointer in ["/metadata/labels", "/metadata/annotations", "/spec/selector"] {
            let pairs = object.pointer_mut(pointer).and_then(Value::as_object_mut).into_iter().flatten();
            for (key, value) in pairs {
                ensure!(
                    value != ".inf" || pointer.ends_with("annotations"),
                    "the value of {key} reads as a number, and its text is lost: quote it, or put `kind` first"
                );
                if value.is_null() {
                    *value = "".into();
                }
            }
        }
        if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
            metadata.remove("managedFields");
            if metadata.get("namespace").is_none_or(|namespace| namespace.is_null() || namespace == "") {
                metadata.insert("namespace".into(), self.default_namespace.as_str().into());
            }
            if let (None, Some(prefix)) = (metadata.get("name"), metadata.get("generateName")) {
                self.notes.push(format!("{kind} {prefix} has no name yet, and is passed over"));
                return Ok(());
            }
        }
        match kind {
            "Service" => self.services.push(Given { object, origin: format!("{}: {place}", self.file) }),
            "Pod" => {
                let full = typed::<Pod>(trim_pod(object))?;
                let pod = cluster::Pod::try_from(&full)?;
                self.found.pod_details.insert((pod.namespace.clone(), pod.name.clone()), full.into());
                self.found.add(Object::Pod(pod));
            }
            "Node" => self.found.add(Object::Node((&typed::<Node>(trim_node(object))?).try_into()?)),
            _ => self.found.add(Object::Slice((&typed::<EndpointSlice>(object)?).try_into()?)),
        }
        Ok(())
    }
}

/// Drops all but `keys` from the object at `pointer`. What we do not use must not be able to fail the file.
fn keep(value: &mut Value, pointer: &str, keys: &[&str]) {
    if let Some(object) = value.pointer_mut(pointer).and_then(Value::as_object_mut) {
        object.retain(|key, _| keys.contains(&key.as_str()));
    }
}

fn trim_pod(mut pod: Value) -> Value {
    keep(
        &mut pod,
        "/spec",
        &["containers", "initContainers", "nodeName", "hostname", "subdomain", "readinessGates"],
    );
    keep(
        &mut pod,
        "/status",
        &["phase", "conditions", "podIP", "podIPs", "containerStatuses", "initContainerStatuses"],
    );
    for list in [
        "/spec/containers",
        "/spec/initContainers",
        "/status/containerStatuses",
        "/status/initContainerStatuses",
    ] {
        let containers = pod.pointer_mut(list).and_then(Value::as_array_mut).into_iter().flatten();
        containers
            .for_each(|container| keep(container, "", &["ports", "restartPolicy", "name", "ready", "state"]));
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
