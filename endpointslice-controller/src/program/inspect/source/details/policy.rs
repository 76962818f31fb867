use endpointslice_core::cluster::Selector;
use endpointslice_core::{Name, Protocol};
use k8s_openapi::api::networking::v1::{NetworkPolicy, NetworkPolicyPort};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

/// The ports that a NetworkPolicy opens on some Pods of its namespace, for ingress to them or for egress to them.
pub struct Policy {
    pub namespace: Name,
    pub name: Name,
    pub is_egress: bool,
    /// `None` for all.
    pub pods: Option<Selector>,
    /// `None` for all.
    ports: Option<Vec<NetworkPolicyPort>>,
}

impl Policy {
    /// One for each rule that is about Pods of its own namespace.
    pub fn all_of(policy: NetworkPolicy) -> Vec<Self> {
        let spec = policy.spec.unwrap_or_default();
        let mut rules = Vec::new();
        for rule in spec.ingress.into_iter().flatten() {
            rules.push((false, spec.pod_selector.clone(), rule.ports));
        }
        for rule in spec.egress.into_iter().flatten() {
            let peers = rule.to.into_iter().flatten().filter(|peer| peer.namespace_selector.is_none());
            rules.extend(peers.filter_map(|peer| Some((true, Some(peer.pod_selector?), rule.ports.clone()))));
        }
        let [namespace, name] =
            [policy.metadata.namespace, policy.metadata.name].map(|it| Name::from(it.unwrap_or_default()));
        let one =
            |(is_egress, pods, ports): (bool, Option<LabelSelector>, Option<Vec<NetworkPolicyPort>>)| {
                let text = kube::core::Selector::try_from(pods.unwrap_or_default()).ok()?.to_string();
                let pods = if text.is_empty() { None } else { Some(text.parse().ok()?) };
                let ports = ports.filter(|ports| !ports.is_empty());
                Some(Self { namespace: namespace.clone(), name: name.clone(), is_egress, pods, ports })
            };
        rules.into_iter().filter_map(one).collect()
    }

    /// A port that it names and does not number may be any, so that counts only if `if_named` says so.
    pub fn allows(&self, number: u16, protocol: Protocol, if_named: bool) -> bool {
        let Some(ports) = &self.ports else { return true };
        let mut same =
            ports.iter().filter(|port| port.protocol.as_deref().unwrap_or("TCP") == protocol.as_str());
        same.any(|port| match port.port {
            None => true,
            Some(IntOrString::String(_)) => if_named,
            Some(IntOrString::Int(first)) => {
                (first..=port.end_port.unwrap_or(first)).contains(&number.into())
            }
        })
    }
}
