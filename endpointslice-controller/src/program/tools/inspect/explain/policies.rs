//! NetworkPolicies that keep a Service's traffic from its Pods.

use std::collections::HashMap;

use endpointslice_core::Name;
use endpointslice_core::cluster::Pod;

use super::case::Case;
use super::cause::{Cause, PodNote, Reason};
use crate::program::tools::source::Snapshot;
use crate::program::tools::source::details::Policy;
use crate::program::tools::terminal::some_of;

/// By namespace, and by Pod unless they are about all of it.
pub struct Policies<'a>(HashMap<(&'a Name, Option<&'a Name>), Vec<&'a Policy>>);

impl<'a> Policies<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        let mut filed = HashMap::<_, Vec<&Policy>>::new();
        for policy in &snapshot.details.policies {
            let pods = match &policy.pods {
                Some(selector) => snapshot
                    .pods_matching(Some(&policy.namespace), selector)
                    .into_iter()
                    .map(|pod| Some(&pod.name))
                    .collect(),
                None => vec![None],
            };
            for pod in pods {
                filed.entry((&policy.namespace, pod)).or_default().push(policy);
            }
        }
        Self(filed)
    }

    pub fn cause(&self, case: &Case<'_>) -> Option<Cause> {
        let numbers = &case.details()?.ports;
        let mut notes = Vec::new();
        let mut is_shut = false;
        for pod in case.pods.iter().filter(|pod| !pod.finished) {
            let own = self.about(pod);
            for (port, &number) in case.service.ports.iter().zip(numbers) {
                let Some(target) = pod.port(port).and_then(|it| it.number) else { continue };
                let is_mistaken = |policy: &&&Policy| {
                    let mut same_way = own.iter().filter(|other| other.is_egress == policy.is_egress);
                    policy.mentions(port, number) && !same_way.any(|it| it.allows(pod, port, target))
                };
                let mut ingress = own.iter().filter(|it| !it.is_egress).peekable();
                let shutting = ingress
                    .peek()
                    .copied()
                    .filter(|_| !ingress.clone().any(|it| it.allows(pod, port, target)));
                let open = Vec::from_iter(ingress.flat_map(|it| it.ports()));
                // Where nothing at all is allowed, a policy of the network plugin's own kind may do that.
                is_shut |= shutting.is_some() && !open.is_empty();
                if let Some(policy) = own.iter().find(is_mistaken) {
                    notes.push(PodNote::new(
                        &pod.name,
                        format!("NetworkPolicy {} allows port {number}, and not {target}", policy.name),
                    ));
                } else if let Some(policy) = shutting {
                    let open =
                        if open.is_empty() { "nothing".into() } else { format!("only {}", some_of(&open)) };
                    let detail = format!(
                        "NetworkPolicy {} shuts it off. {target}/{} is not allowed in, and {open} is",
                        policy.name,
                        port.protocol.as_str()
                    );
                    notes.push(PodNote::new(&pod.name, detail));
                }
            }
        }
        let kind = if is_shut { Cause::problem } else { Cause::hint };
        let advice = "Allow the target port in a policy. It sees a connection only after that has been sent on to the Pod's port.";
        kind(Reason::NetworkPolicyPort, "No NetworkPolicy lets the traffic reach the Pods' port.", advice)
            .about(notes)
    }

    fn about(&self, pod: &Pod) -> Vec<&'a Policy> {
        let keys = [(&pod.namespace, None), (&pod.namespace, Some(&pod.name))];
        keys.iter().filter_map(|key| self.0.get(key)).flatten().copied().collect()
    }
}
