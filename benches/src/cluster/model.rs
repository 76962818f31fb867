//! What the race has put in the cluster, and whether the slices say the same.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Context, Result, bail, ensure};
use k8s_pb::api::discovery::v1::{Endpoint, EndpointSlice};

use super::objects::{Machine, Topology};
use super::observer::pod_of;
use crate::pod::Replica;

/// The default of `--max-endpoints-per-slice`, which the race leaves alone.
const MAX_ENDPOINTS: usize = 100;

/// Each kind by name.
#[derive(Default)]
pub struct Model {
    pub pods: BTreeMap<String, Replica>,
    pub services: BTreeMap<String, Topology>,
    pub nodes: BTreeMap<String, Machine>,
}

impl Model {
    /// Fails with the first difference between the slices and what they should be.
    pub fn check<'a>(&self, slices: impl IntoIterator<Item = &'a EndpointSlice>) -> Result<()> {
        let mut published = HashSet::new();
        for slice in slices {
            let service = slice.metadata.as_ref().and_then(|m| m.labels.get("kubernetes.io/service-name"));
            let service = service.context("a slice names no Service")?;
            ensure!(self.services.contains_key(service), "the deleted Service {service} has a slice");
            ensure!(slice.endpoints.len() <= MAX_ENDPOINTS, "a slice of {service} is too large");
            for endpoint in &slice.endpoints {
                let pod = pod_of(endpoint);
                ensure!(published.insert(pod), "{pod} is published twice");
                self.check_endpoint(service, slice, endpoint)
                    .with_context(|| format!("{pod} in {service}"))?;
            }
        }
        match self.pods.keys().find(|pod| !published.contains(pod.as_str())) {
            Some(pod) => bail!("{pod} is not published"),
            None => Ok(()),
        }
    }

    fn check_endpoint(&self, service: &str, slice: &EndpointSlice, endpoint: &Endpoint) -> Result<()> {
        let pod = self.pods.get(pod_of(endpoint)).context("the Pod is gone")?;
        ensure!(pod.app == service, "wrong Service");
        ensure!(endpoint.addresses == [pod.address.to_string()], "wrong address");
        ensure!(slice.ports.iter().map(|port| port.port()).eq([i32::from(pod.port)]), "wrong port");
        let conditions = endpoint.conditions.as_ref().map(|c| (c.ready, c.serving, c.terminating));
        ensure!(conditions == Some((Some(pod.ready), Some(pod.ready), Some(false))), "wrong conditions");
        ensure!(endpoint.node_name() == pod.node, "wrong Node");
        ensure!(self.nodes.get(&pod.node).is_some_and(|node| node.zone == endpoint.zone()), "wrong zone");
        // Which zone an endpoint is lent to depends on history.
        let hinted = endpoint.hints.as_ref().is_some_and(|hints| hints.for_zones.len() == 1);
        ensure!(hinted == (pod.ready && self.services[service] == Topology::Auto), "wrong hints");
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pod::{some, strings};
    use k8s_pb::api::core::v1::ObjectReference;
    use k8s_pb::api::discovery::v1::{EndpointConditions, EndpointPort};
    use k8s_pb::apimachinery::pkg::apis::meta::v1::ObjectMeta;

    /// The verdict on one right slice, after `spoil` has had its way with it and the model.
    fn verdict(spoil: impl FnOnce(&mut Model, &mut EndpointSlice)) -> String {
        let pod = Replica::new("web", 1, "node");
        let mut slice = EndpointSlice {
            metadata: Some(ObjectMeta {
                labels: strings([("kubernetes.io/service-name", "web")]),
                ..Default::default()
            }),
            ports: vec![EndpointPort { port: Some(8080), ..Default::default() }],
            endpoints: vec![Endpoint {
                addresses: vec!["10.0.0.1".into()],
                conditions: Some(EndpointConditions {
                    ready: Some(true),
                    serving: Some(true),
                    terminating: Some(false),
                }),
                target_ref: Some(ObjectReference { name: some(&pod.name), ..Default::default() }),
                node_name: some("node"),
                zone: some("zone-a"),
                ..Default::default()
            }],
            ..Default::default()
        };
        let mut model = Model {
            pods: [(pod.name.clone(), pod)].into(),
            services: [("web".into(), Topology::Off)].into(),
            nodes: [("node".into(), Machine::new("node".into(), "zone-a"))].into(),
        };
        spoil(&mut model, &mut slice);
        model.check([&slice]).map_or_else(|error| error.root_cause().to_string(), |()| "right".into())
    }

    #[test]
    fn each_kind_of_wrong_slice_is_caught() {
        assert_eq!(verdict(|_, _| ()), "right");
        assert!(verdict(|_, slice| slice.endpoints.clear()).ends_with("is not published"));
        assert!(verdict(|_, slice| slice.endpoints.extend_from_within(..)).ends_with("published twice"));
        assert_eq!(verdict(|_, slice| slice.ports[0].port = Some(1)), "wrong port");
        assert_eq!(verdict(|_, slice| slice.endpoints[0].addresses.clear()), "wrong address");
        assert_eq!(verdict(|_, slice| slice.endpoints[0].zone = None), "wrong zone");
        assert_eq!(
            verdict(|model, _| model.pods.values_mut().for_each(|pod| pod.ready = false)),
            "wrong conditions"
        );
        assert_eq!(
            verdict(|model, _| model.services.values_mut().for_each(|t| *t = Topology::Auto)),
            "wrong hints"
        );
        assert_eq!(verdict(|model, _| model.pods.clear()), "the Pod is gone");
        assert_eq!(verdict(|model, _| model.services.clear()), "the deleted Service web has a slice");
    }
}
