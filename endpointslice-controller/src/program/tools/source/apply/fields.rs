//! Fields that a Service does not have. kubectl refuses them.

use anyhow::bail;
use serde_json::Value;

const TOP: &str = "apiVersion kind metadata spec status";
const METADATA: &str = "annotations creationTimestamp deletionGracePeriodSeconds deletionTimestamp finalizers \
    generateName generation labels managedFields name namespace ownerReferences resourceVersion selfLink uid";
const SPEC: &str = "allocateLoadBalancerNodePorts clusterIP clusterIPs externalIPs externalName \
    externalTrafficPolicy healthCheckNodePort internalTrafficPolicy ipFamilies ipFamilyPolicy loadBalancerClass \
    loadBalancerIP loadBalancerSourceRanges ports publishNotReadyAddresses selector sessionAffinity \
    sessionAffinityConfig trafficDistribution type";
const PORT: &str = "appProtocol name nodePort port protocol targetPort";
/// Those of Pods and Deployments that end up in Services.
const STRAYS: &str = "containerPort hostPort replicas template matchLabels";

/// Fails on a field that is misspelt or misplaced. Any other may be newer than this release, and gets a remark.
pub fn check(manifest: &Value, remarks: &mut Vec<String>) -> anyhow::Result<()> {
    let ports = manifest["spec"]["ports"].as_array().into_iter().flatten().enumerate();
    let parts = [
        ("", manifest, TOP),
        ("metadata.", &manifest["metadata"], METADATA),
        ("spec.", &manifest["spec"], SPEC),
    ]
    .map(|(path, part, known)| (path.to_owned(), part, known))
    .into_iter()
    .chain(ports.map(|(at, port)| (format!("spec.ports[{at}]."), port, PORT)));
    for (path, part, known) in parts {
        let keys = part.as_object().into_iter().flatten().map(|(key, _)| key);
        for key in keys.filter(|key| !known.split(' ').any(|field| field == *key)) {
            let distance =
                |field: &&str| strsim::damerau_levenshtein(&field.to_lowercase(), &key.to_lowercase());
            if let Some(meant) = known.split(' ').min_by_key(distance).filter(|field| distance(field) <= 2) {
                bail!("{path}{key} is no field of a Service; did you mean {meant}?");
            }
            if [TOP, METADATA, SPEC, PORT, STRAYS]
                .iter()
                .flat_map(|all| all.split(' '))
                .any(|field| field == key)
            {
                bail!("{path}{key} is no field of a Service; it belongs elsewhere");
            }
            remarks.push(format!("this release knows no field {path}{key}. kubectl apply refuses it, unless the API server is newer"));
        }
    }
    Ok(())
}
