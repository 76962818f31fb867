//! Foresees the Services that `kubectl apply` would leave, given a dump and manifests.

mod families;
mod fields;
mod merge;
mod validation;

use std::collections::BTreeMap;

use anyhow::{Context, ensure};
use endpointslice_core::cluster::{Pod, Service};
use k8s_openapi::api::core::v1 as api;
use serde_json::Value;

use super::details::ServiceDetails;
use super::tree::typed;
use families::Stacks;

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// A Service as a file has it.
pub struct Given {
    pub object: Value,
    /// The file and the place in it.
    pub origin: String,
}

/// A Service as the server would have it.
struct Stored {
    object: Value,
    last_applied: Value,
}

impl Stored {
    /// `helm template` gives the label too, but `kubectl apply` then leaves its annotation.
    fn is_helms(&self) -> bool {
        let metadata = &self.object["metadata"];
        metadata["annotations"].get("meta.helm.sh/release-name").is_some()
            || (metadata["labels"]["app.kubernetes.io/managed-by"] == "Helm" && self.last_applied.is_null())
    }
}

impl Given {
    /// Whether the server has had it, and so has checked and completed it.
    pub fn is_dumped(&self) -> bool {
        ["uid", "resourceVersion"]
            .iter()
            .any(|field| self.object["metadata"][field].as_str().is_some_and(|it| !it.is_empty()))
    }

    pub fn is_manifest_outside(&self, namespace: &str) -> bool {
        !self.is_dumped() && self.object["metadata"]["namespace"] != namespace
    }

    fn key(&self) -> String {
        let text = |field: &str| self.object["metadata"][field].as_str().unwrap_or_default();
        format!("{}/{}", text("namespace"), text("name"))
    }
}

/// Takes the Services in the files' order. What had to be assumed is added to `notes`.
pub fn resolve(
    all: Vec<Given>,
    pods: &[Pod],
    is_server_side: bool,
    notes: &mut Vec<String>,
) -> anyhow::Result<Vec<(Service, ServiceDetails)>> {
    let dumped =
        all.iter().filter(|given| given.is_dumped()).map(|given| (given.key(), &given.object["spec"]));
    let stacks = Stacks::judge(dumped, pods);
    let mut services = BTreeMap::<String, (Stored, (Service, ServiceDetails))>::new();
    for given in all {
        let key = given.key();
        let origin = given.origin.clone();
        let mut remarks = Vec::new();
        let earlier = services.remove(&key).map(|(stored, _)| stored);
        let is_foreseen = earlier.is_some() && !given.is_dumped();
        let convert = |stored: Stored| {
            let whole = typed::<api::Service>(stored.object.clone())?;
            Ok((stored, ((&whole).try_into()?, ServiceDetails { is_foreseen, ..whole.into() })))
        };
        let stored = if given.is_dumped() {
            replace(earlier, given.object, &stacks, &mut remarks)
        } else {
            apply(earlier, given.object, is_server_side, &stacks, &mut remarks)
        };
        let stored = stored.context("kubectl apply would be refused");
        services.insert(key.clone(), stored.and_then(convert).context(origin)?);
        notes.extend(remarks.into_iter().map(|remark| format!("Service {key}: {remark}")));
    }
    Ok(services.into_values().map(|(_, service)| service).collect())
}

/// A dump replaces what came before. If it differs from that under the same version, it was edited, and is checked.
fn replace(
    earlier: Option<Stored>,
    mut object: Value,
    stacks: &Stacks,
    remarks: &mut Vec<String>,
) -> anyhow::Result<Stored> {
    let is_original = |it: &Stored| {
        let is_kept = |field: &str| {
            object["metadata"][field].is_null() || object["metadata"][field] == it.object["metadata"][field]
        };
        is_kept("uid") && is_kept("resourceVersion") && it.object != object
    };
    if let Some(original) = earlier.filter(is_original) {
        fields::check(&object, remarks)?;
        validation::check(&typed(object.clone())?)?;
        families::complete(Some(&original.object["spec"]), &mut object["spec"], stacks, remarks)?;
    }
    let annotation = object["metadata"]["annotations"][LAST_APPLIED].as_str();
    Ok(Stored {
        last_applied: annotation.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default(),
        object,
    })
}

fn apply(
    earlier: Option<Stored>,
    manifest: Value,
    is_server_side: bool,
    stacks: &Stacks,
    remarks: &mut Vec<String>,
) -> anyhow::Result<Stored> {
    fields::check(&manifest, remarks)?;
    typed::<api::Service>(manifest.clone())?;
    let mut object = match &earlier {
        Some(earlier) if is_server_side => {
            remarks.push("a dump does not tell who owns each field, so all count as the manifest's. Leave the dump out, and the API server is asked".into());
            merge::as_sole_owner(earlier.object.clone(), &manifest)
        }
        Some(earlier) if earlier.is_helms() => {
            remarks.push("Helm manages it, so the manifest is taken for its chart's, and the stored Service for the last release's. What was added to that by hand counts as removed".into());
            merge::as_sole_owner(earlier.object.clone(), &manifest)
        }
        Some(earlier) => {
            ensure!(
                !merge::garbles_ports(&earlier.object, &earlier.last_applied, &manifest),
                "kubectl apply fails on these ports. List those of one number side by side, or use --server-side"
            );
            merge::three_way(earlier.object.clone(), &earlier.last_applied, &manifest)
        }
        None => manifest.clone(),
    };
    if merge::loses_a_port(&object, &manifest) {
        remarks.push("kubectl apply merges ports by number alone, so one of the manifest's ports is lost. Use --server-side".into());
    }
    validation::check(&typed(object.clone())?)?;
    families::complete(earlier.as_ref().map(|it| &it.object["spec"]), &mut object["spec"], stacks, remarks)?;
    Ok(Stored { object, last_applied: manifest })
}
