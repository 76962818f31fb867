//! Picks the kinds that we use out of documents.

use anyhow::{Context, anyhow, bail, ensure};
use endpointslice_core::cluster;
use endpointslice_core::reconciler::Object;
use k8s_openapi::api::core::v1::{Node, Pod};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use serde_json::Value;

use super::Snapshot;
use super::apply::Given;
use super::details::{Policy, Workload};
use super::documents::Document;
use super::tree::{KINDS, typed};
use super::trim::{HELM_HOOK, trim};
use crate::program::formats::drains::{self, Drains};
use crate::program::formats::lease;

/// The kind and API version that a typed list gives to items without their own.
#[derive(Clone, Copy, Default)]
struct Inherited<'a> {
    kind: Option<&'a str>,
    api_version: Option<&'a str>,
    is_item: bool,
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
    /// How many objects and lists there have been, of any kind.
    pub objects: usize,
    /// The name of the file that is being read.
    file: String,
}

impl Reader {
    pub fn new(default_namespace: String) -> Self {
        Self { default_namespace, ..Self::default() }
    }

    /// `place` is where in its file it is.
    pub fn read(&mut self, file: &str, place: &str, document: Document) -> anyhow::Result<()> {
        self.file = file.into();
        self.document(document, Inherited::default(), place)
    }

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
        self.objects += 1;
        let is_trimmed = inherited.is_item && own("kind").is_some();
        let api_version = own("apiVersion").or(inherited.api_version).map(str::to_owned);
        let Some(item_kind) = kind.strip_suffix("List") else {
            ensure!(
                !kind.to_lowercase().trim_end_matches('s').ends_with("list")
                    || document.items.is_none()
                    || is_custom(api_version.as_deref()),
                "{place}: it has items, but kubectl would refuse the kind {kind:?}; did you mean List?"
            );
            let place =
                format!("{place}: {kind} {:?}", object["metadata"]["name"].as_str().unwrap_or_default());
            return self.object(&kind, api_version.as_deref(), object, &place, is_trimmed).context(place);
        };
        let item_kind = Some(item_kind).filter(|kind| !kind.is_empty());
        let inherited =
            Inherited { kind: item_kind, api_version: item_kind.and(api_version.as_deref()), is_item: true };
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
        is_trimmed: bool,
    ) -> anyhow::Result<()> {
        if is_custom(api_version) {
            return Ok(());
        }
        check_spelling(kind, api_version, &object)?;
        // An item that knew its kind was trimmed as it was read.
        if !is_trimmed {
            trim(kind, &mut object);
        }
        if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut)
            && metadata.get("namespace").is_none_or(|namespace| namespace.is_null() || namespace == "")
        {
            metadata.insert("namespace".into(), self.default_namespace.as_str().into());
        }
        if !KINDS.contains(&kind) {
            self.add_details(kind, object);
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
        let metadata = &object["metadata"];
        if let (None, Some(prefix)) = (metadata.get("name"), metadata.get("generateName")) {
            self.notes.push(format!("{kind} {prefix} has no name yet, and is passed over"));
            return Ok(());
        }
        if metadata["uid"].is_null() && metadata["annotations"].get(HELM_HOOK).is_some() {
            self.notes.push(format!("{kind} {} is a Helm hook, and is passed over", metadata["name"]));
            return Ok(());
        }
        match kind {
            "Service" => self.services.push(Given { object, origin: format!("{}: {place}", self.file) }),
            "Pod" => {
                let full = typed::<Pod>(object)?;
                let pod = self.shared(cluster::Pod::try_from(&full)?);
                self.found.details.pods.insert((pod.namespace.clone(), pod.name.clone()), full.into());
                self.found.add(Object::Pod(pod));
            }
            "Node" => self.found.add(Object::Node((&typed::<Node>(object)?).try_into()?)),
            _ => self.found.add(Object::Slice((&typed::<EndpointSlice>(object)?).try_into()?)),
        }
        Ok(())
    }

    /// Has a Pod share its labels with the one before it, which in a dump is mostly of the same workload.
    fn shared(&self, mut pod: cluster::Pod) -> cluster::Pod {
        if let Some(last) = self.found.pods.last().filter(|last| last.labels == pod.labels) {
            pod.labels = last.labels.clone();
        }
        pod
    }

    /// These only add to an explanation, so one that cannot be read is passed over.
    fn add_details(&mut self, kind: &str, mut object: Value) {
        let details = &mut self.found.details;
        match kind {
            "Event" => {
                // The group events.k8s.io has the same objects under other names.
                object["apiVersion"] = "v1".into();
                for (new, old) in [
                    ("regarding", "involvedObject"),
                    ("note", "message"),
                    ("deprecatedLastTimestamp", "lastTimestamp"),
                ] {
                    if let Some(value) = object.get_mut(new).map(Value::take) {
                        object[old] = value;
                    }
                }
                if let Ok(event) = typed(object) {
                    details.warnings.add(event);
                }
            }
            "Lease" if object["metadata"]["labels"].get(lease::MANAGED_BY).is_some() => {
                self.found.installation.leases.get_or_insert_default().extend(typed(object));
            }
            "ConfigMap" if object["metadata"]["name"] == drains::NAME => {
                let read = typed(object).map(|map| Drains::of(Some(&map)));
                self.found.installation.drains =
                    Some(read.unwrap_or_else(|error| Drains::unreadable(error.to_string())));
            }
            "NetworkPolicy" => details.policies.extend(typed(object).into_iter().flat_map(Policy::all_of)),
            _ => details.workloads.extend(Workload::of(kind, &object)),
        }
    }
}

/// Whether the API group is not one of Kubernetes' own, so that its kinds may have any names.
fn is_custom(api_version: Option<&str>) -> bool {
    let group = api_version.and_then(|version| version.split_once('/')).map_or("", |(group, _)| group);
    group.contains('.') && !group.ends_with(".k8s.io")
}

/// Fails on what is meant for one of our kinds, and that kubectl would refuse. Passing it over would read as "no changes".
fn check_spelling(kind: &str, api_version: Option<&str>, object: &Value) -> anyhow::Result<()> {
    let metadata = &object["metadata"];
    let is_manifest =
        metadata.is_object() && metadata["uid"].is_null() && metadata["resourceVersion"].is_null();
    let is_near =
        |known: &&str| strsim::damerau_levenshtein(&known.to_lowercase(), &kind.to_lowercase()) <= 1;
    // No other kind of the core group has these.
    let has_ports = api_version.is_none_or(|version| version == "v1") && object["spec"]["ports"].is_array();
    let meant = KINDS.into_iter().find(is_near).or(has_ports.then_some("Service"));
    ensure!(
        api_version.is_some() || !is_manifest || meant.is_some_and(|meant| meant != kind),
        "kubectl would refuse it, since it has no apiVersion"
    );
    let Some(meant) = meant else {
        ensure!(
            !is_manifest || kind.starts_with(char::is_uppercase),
            "kubectl would refuse the kind {kind:?}"
        );
        return Ok(());
    };
    let expected = if meant == "EndpointSlice" { "discovery.k8s.io/v1" } else { "v1" };
    match api_version {
        _ if kind != meant => bail!("kubectl would refuse the kind {kind:?}; did you mean {meant}?"),
        Some(version) if version != expected => {
            bail!("kubectl would refuse the apiVersion {version:?}; a {meant} has {expected}")
        }
        _ => Ok(()),
    }
}
