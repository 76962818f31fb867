use endpointslice_core::Name;
use endpointslice_core::cluster::{Pod, Selector, ServicePort, TargetPort};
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
        let types = spec.policy_types.unwrap_or_default();
        let applies = |way: &str| types.is_empty() || types.iter().any(|it| it == way);
        if applies("Ingress") {
            // It shuts its Pods off, whatever its rules then let in.
            rules.push((false, spec.pod_selector.clone(), Some(Vec::new())));
        }
        let listed = |ports: Option<Vec<NetworkPolicyPort>>| ports.filter(|ports| !ports.is_empty());
        for rule in spec.ingress.into_iter().flatten().filter(|_| applies("Ingress")) {
            rules.push((false, spec.pod_selector.clone(), listed(rule.ports)));
        }
        for rule in spec.egress.into_iter().flatten().filter(|_| applies("Egress")) {
            let peers = rule.to.unwrap_or_default();
            // One for all destinations is no mistake about these Pods, but it may let their traffic through.
            if peers.is_empty() && rule.ports.as_ref().is_none_or(Vec::is_empty) {
                rules.push((true, None, None));
            }
            let local = peers.into_iter().filter(|peer| peer.namespace_selector.is_none());
            rules.extend(
                local.filter_map(|peer| Some((true, Some(peer.pod_selector?), listed(rule.ports.clone())))),
            );
        }
        let [namespace, name] =
            [policy.metadata.namespace, policy.metadata.name].map(|it| Name::from(it.unwrap_or_default()));
        let one =
            |(is_egress, pods, ports): (bool, Option<LabelSelector>, Option<Vec<NetworkPolicyPort>>)| {
                let text = kube::core::Selector::try_from(pods.unwrap_or_default()).ok()?.to_string();
                let pods = if text.is_empty() { None } else { Some(text.parse().ok()?) };
                Some(Self { namespace: namespace.clone(), name: name.clone(), is_egress, pods, ports })
            };
        rules.into_iter().filter_map(one).collect()
    }

    /// Whether it lets traffic for a Service's `port` reach this port of a Pod.
    pub fn allows(&self, pod: &Pod, port: &ServicePort, number: u16) -> bool {
        self.has(port, number, |name| {
            let named = ServicePort { target: TargetPort::Named(name.into()), ..port.clone() };
            pod.port(&named).is_some_and(|it| it.number == Some(number))
        })
    }

    /// The ports that it names.
    pub fn ports(&self) -> impl Iterator<Item = String> {
        self.ports.iter().flatten().map(|it| {
            let protocol = it.protocol.as_deref().unwrap_or("TCP");
            match &it.port {
                None => protocol.to_owned(),
                Some(IntOrString::String(name)) => format!("{name}/{protocol}"),
                Some(IntOrString::Int(first)) => format!(
                    "{first}{}/{protocol}",
                    it.end_port.map(|last| format!("-{last}")).unwrap_or_default()
                ),
            }
        })
    }

    /// Whether it has the number or the name of the Service's own port.
    pub fn mentions(&self, port: &ServicePort, number: u16) -> bool {
        self.has(port, number, |name| port.name == name)
    }

    fn has(&self, port: &ServicePort, number: u16, is_its_name: impl Fn(&str) -> bool) -> bool {
        let Some(ports) = &self.ports else { return true };
        let mut same =
            ports.iter().filter(|it| it.protocol.as_deref().unwrap_or("TCP") == port.protocol.as_str());
        same.any(|it| match &it.port {
            None => true,
            Some(IntOrString::String(name)) => is_its_name(name),
            Some(IntOrString::Int(first)) => {
                (*first..=it.end_port.unwrap_or(*first)).contains(&number.into())
            }
        })
    }
}
