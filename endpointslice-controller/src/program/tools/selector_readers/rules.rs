//! The table of what goes wrong without `spec.selector`. Each test follows the source file that its comment names.

use k8s_openapi::api::core::v1::ServicePort;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::ResourceExt;
use serde_json::Value;

use super::subject::{Labels, Subject, matches, values_at};

/// An API group and a resource in it.
pub type Kind = (&'static str, &'static str);

/// Where a rule's objects are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// The object is the Service itself.
    Service,
    SameNamespace(Kind),
    Anywhere(Kind),
}

pub struct Rule {
    pub place: Place,
    /// The rule holds only where one of these is installed, if there are any.
    pub requires: &'static [Kind],
    /// Whether the test reads the namespace's labels and the Pods.
    pub needs_context: bool,
    pub test: fn(&Value, &Subject<'_>) -> bool,
    pub harm: &'static str,
    pub way_out: &'static str,
}

impl Rule {
    const fn new(
        place: Place,
        test: fn(&Value, &Subject<'_>) -> bool,
        harm: &'static str,
        way_out: &'static str,
    ) -> Self {
        Self { place, requires: &[], needs_context: false, test, harm, way_out }
    }

    const fn only_with(self, requires: &'static [Kind]) -> Self {
        Self { requires, ..self }
    }

    const fn with_context(self) -> Self {
        Self { needs_context: true, ..self }
    }
}

const EKS: &[Kind] = &[("networking.k8s.aws", "policyendpoints")];
const GKE: &[Kind] =
    &[("networking.gke.io", "servicenetworkendpointgroups"), ("cloud.google.com", "backendconfigs")];
const INGRESSES: Place = Place::SameNamespace(("networking.k8s.io", "ingresses"));
const LEAVE: &str = "Leave this Service to kube-controller-manager";

const fn eks(kind: Kind) -> Rule {
    let harm = "on EKS its egress rule covers the cluster IP only by way of spec.selector, so traffic that it allows would be dropped";
    Rule::new(Place::Anywhere(kind), eks_egress, harm, "Add the cluster IP to that rule as an ipBlock")
        .only_with(EKS)
        .with_context()
}

const fn cilium(resource: &'static str) -> Rule {
    let harm =
        "its toServices would turn into CIDR rules, which match no Pod, so that traffic would be dropped";
    Rule::new(
        Place::Anywhere(("cilium.io", resource)),
        cilium_to_services,
        harm,
        "Name the Pods with toEndpoints instead",
    )
}

const fn antrea(resource: &'static str) -> Rule {
    let harm = "its serviceReference would have no members, so the policies that use it would stop matching";
    Rule::new(
        Place::Anywhere(("crd.antrea.io", resource)),
        antrea_group,
        harm,
        "Give it a podSelector instead",
    )
}

const fn aws(group: &'static str) -> Rule {
    let harm = "new Pods would get no readiness gate, so a rollout would not wait for the load balancer";
    let way_out = "Put the gate in the Pod template yourself";
    Rule::new(Place::SameNamespace((group, "targetgroupbindings")), aws_readiness_gate, harm, way_out)
        .with_context()
}

const fn gke_ingress(test: fn(&Value, &Subject<'_>) -> bool) -> Rule {
    let harm = "GKE reads no selector as all Pods of the namespace, and may take its health check from another's probe";
    Rule::new(INGRESSES, test, harm, "Set the health check in a BackendConfig")
}

pub const RULES: &[Rule] = &[
    eks(("networking.k8s.io", "networkpolicies")),
    eks(("networking.k8s.aws", "applicationnetworkpolicies")),
    eks(("networking.k8s.aws", "clusternetworkpolicies")),
    cilium("ciliumnetworkpolicies"),
    cilium("ciliumclusterwidenetworkpolicies"),
    antrea("groups"),
    antrea("clustergroups"),
    Rule::new(Place::Service, node_port_local, "Antrea's NodePortLocal would drop the Pods' ports", LEAVE),
    Rule::new(
        Place::SameNamespace(("argoproj.io", "rollouts")),
        argo_rollout,
        "Argo Rollouts would write spec.selector again, with nothing but its own hash label",
        LEAVE,
    ),
    Rule::new(
        Place::SameNamespace(("flagger.app", "canaries")),
        flagger_canary,
        "Flagger would write spec.selector again",
        LEAVE,
    ),
    gke_ingress(gke_ingress_by_class),
    gke_ingress(gke_ingress_by_default).only_with(GKE),
    Rule::new(
        Place::Service,
        gke_endpoint_groups,
        "GKE's readiness gate would stop covering its Pods, so a rollout would not wait for the load balancer",
        LEAVE,
    ),
    Rule::new(
        Place::Service,
        external_dns,
        "external-dns reads no selector as all Pods of the namespace, and would publish Nodes that drop its traffic",
        "Set externalTrafficPolicy to Cluster, or name the targets in external-dns's annotation",
    ),
    Rule::new(
        Place::Anywhere(("apps", "deployments")),
        external_dns_template,
        "external-dns names Services by its --fqdn-template, and without spec.selector would publish other records",
        "Have the template read a label, or set externalTrafficPolicy to Cluster",
    ),
    Rule::new(
        Place::SameNamespace(("workload.linkerd.io", "externalworkloads")),
        linkerd_external_workload,
        "Linkerd adds it to the Service by way of spec.selector, so it would get no more traffic",
        LEAVE,
    ),
    aws("elbv2.k8s.aws"),
    aws("eks.amazonaws.com"),
];

/// aws/amazon-network-policy-controller-k8s, `pkg/resolvers/endpoints.go`. It takes `spec.selector` for a set of labels.
fn eks_egress(policy: &Value, subject: &Subject<'_>) -> bool {
    let types = values_at(policy, "spec.policyTypes");
    let is_headless =
        subject.service.spec.as_ref().and_then(|spec| spec.cluster_ip.as_deref()) == Some("None");
    if is_headless || (!types.is_empty() && types.iter().all(|kind| *kind != "Egress")) {
        return false;
    }
    let loses = |rule: &Value, peer: &Value| {
        let peer = peer.get("pods").unwrap_or(peer);
        let pods = &peer["podSelector"];
        let namespaces = &peer["namespaceSelector"];
        let is_in_scope = match namespaces {
            Value::Null => !pods.is_null() && policy["metadata"]["namespace"] == subject.namespace(),
            selector => matches(selector, &subject.namespace_labels),
        };
        is_in_scope
            && matches(pods, &subject.selector)
            && (!matches(pods, &Labels::new()) || port_needs_pods(rule, subject))
    };
    values_at(policy, "spec.egress")
        .into_iter()
        .any(|rule| values_at(rule, "to").into_iter().any(|peer| loses(rule, peer)))
}

/// Whether a rule gives a port by number and the Service by name, or the other way round. Only its Pods can join the two.
fn port_needs_pods(rule: &Value, subject: &Subject<'_>) -> bool {
    let allowed = values_at(rule, "ports.port");
    let containers = subject.some_pods.iter().flat_map(|pod| &pod.spec).flat_map(|spec| &spec.containers);
    let declared = containers.flat_map(|container| container.ports.iter().flatten());
    let needs_pods = |port: &ServicePort| {
        declared.clone().any(|own| {
            let by_name = allowed.iter().any(|it| own.name.is_some() && it.as_str() == own.name.as_deref());
            let by_number = allowed.iter().any(|it| **it == own.container_port);
            match port.target_port.as_ref().unwrap_or(&IntOrString::Int(port.port)) {
                IntOrString::String(name) => own.name.as_ref() == Some(name) && by_number && !by_name,
                IntOrString::Int(number) => own.container_port == *number && by_name && !by_number,
            }
        })
    };
    subject.service.spec.iter().flat_map(|spec| spec.ports.iter().flatten()).any(needs_pods)
}

/// cilium/cilium, `pkg/policy/k8s/service.go`. No namespace means any.
fn cilium_to_services(policy: &Value, subject: &Subject<'_>) -> bool {
    let is_here = |reference: &Value| {
        reference["namespace"].as_str().is_none_or(|it| it.is_empty() || it == subject.namespace())
    };
    let names_it = |entry: &Value| match entry.get("k8sServiceSelector") {
        Some(by_labels) => {
            // A key may name its source, which does not count.
            let selector = by_labels["selector"].to_string().replace("\"k8s:", "\"").replace("\"any:", "\"");
            is_here(by_labels)
                && matches(&serde_json::from_str(&selector).unwrap_or_default(), subject.service.labels())
        }
        None => is_here(&entry["k8sService"]) && subject.is_named_at(entry, &["k8sService.serviceName"]),
    };
    ["spec.egress.toServices", "specs.egress.toServices"]
        .iter()
        .flat_map(|path| values_at(policy, path))
        .any(names_it)
}

/// antrea-io/antrea, `pkg/controller/networkpolicy/clustergroup.go`.
fn antrea_group(group: &Value, subject: &Subject<'_>) -> bool {
    let reference = &group["spec"]["serviceReference"];
    let namespace = reference.get("namespace").unwrap_or(&group["metadata"]["namespace"]);
    reference["name"] == subject.name() && namespace == subject.namespace()
}

/// antrea-io/antrea, `pkg/agent/nodeportlocal/k8s/npl_controller.go`.
fn node_port_local(service: &Value, subject: &Subject<'_>) -> bool {
    subject.annotation("nodeportlocal.antrea.io/enabled") == Some("true")
        && service["spec"]["type"] != "NodePort"
}

/// argoproj/argo-rollouts, `rollout/service.go`.
fn argo_rollout(rollout: &Value, subject: &Subject<'_>) -> bool {
    let fields = [
        "blueGreen.activeService",
        "blueGreen.previewService",
        "canary.canaryService",
        "canary.stableService",
        "canary.pingPong.pingService",
        "canary.pingPong.pongService",
    ];
    subject.is_named_at(&rollout["spec"]["strategy"], &fields)
}

/// fluxcd/flagger, `pkg/router/kubernetes_default.go` and `pkg/canary/service_controller.go`.
fn flagger_canary(canary: &Value, subject: &Subject<'_>) -> bool {
    let target = &canary["spec"]["targetRef"];
    let own_name = canary["spec"]["service"]["name"].as_str();
    let apex = match own_name {
        Some(name) if !name.is_empty() && target["kind"] != "Service" => Some(name),
        _ => target["name"].as_str(),
    };
    apex.and_then(|apex| subject.name().strip_prefix(apex))
        .is_some_and(|rest| ["", "-primary", "-canary"].contains(&rest))
}

/// The class of an Ingress that leads to the Service. It is empty if the Ingress names none.
fn class_of_ingress<'a>(ingress: &'a Value, subject: &Subject<'_>) -> Option<&'a str> {
    let backends = ["spec.defaultBackend.service.name", "spec.rules.http.paths.backend.service.name"];
    let annotation = ingress["metadata"]["annotations"]["kubernetes.io/ingress.class"].as_str();
    let class = annotation.filter(|class| !class.is_empty()).or(ingress["spec"]["ingressClassName"].as_str());
    subject.is_named_at(ingress, &backends).then_some(class.unwrap_or_default())
}

/// kubernetes/ingress-gce, `pkg/controller/translator/translator.go`.
fn gke_ingress_by_class(ingress: &Value, subject: &Subject<'_>) -> bool {
    matches!(class_of_ingress(ingress, subject), Some("gce" | "gce-internal" | "gce-regional-external"))
}

fn gke_ingress_by_default(ingress: &Value, subject: &Subject<'_>) -> bool {
    class_of_ingress(ingress, subject) == Some("")
}

/// kubernetes/ingress-gce, `pkg/neg/manager.go`. GKE puts `{"ingress":true}` on Services that no load balancer uses.
fn gke_endpoint_groups(_: &Value, subject: &Subject<'_>) -> bool {
    subject.annotation("cloud.google.com/neg-status").is_some()
        || subject.annotation("cloud.google.com/neg").is_some_and(|value| value.contains("exposed_ports"))
}

/// kubernetes-sigs/external-dns, `source/service.go`. For a headless Service it lists all Pods too, but then picks by name.
fn external_dns(_: &Value, subject: &Subject<'_>) -> bool {
    publishes_own_nodes(subject)
        && ["hostname", "internal-hostname"].iter().any(|name| has_dns_annotation(subject, name))
}

/// The same file. A template gives a name to a Service that has no annotation, and may read any of its fields.
fn external_dns_template(deployment: &Value, subject: &Subject<'_>) -> bool {
    values_at(deployment, "spec.template.spec.containers").into_iter().map(Value::to_string).any(
        |container| {
            let has_template =
                container.contains("--fqdn-template") || container.contains("EXTERNAL_DNS_FQDN_TEMPLATE");
            has_template && (container.contains(".Spec.Selector") || publishes_own_nodes(subject))
        },
    )
}

fn has_dns_annotation(subject: &Subject<'_>, name: &str) -> bool {
    let mut keys = subject.service.annotations().keys().filter_map(|key| key.split_once('/'));
    keys.any(|(prefix, rest)| prefix.starts_with("external-dns.") && rest == name)
}

fn publishes_own_nodes(subject: &Subject<'_>) -> bool {
    let Some(spec) = &subject.service.spec else { return false };
    spec.type_.as_deref() == Some("NodePort")
        && spec.external_traffic_policy.as_deref() == Some("Local")
        && !has_dns_annotation(subject, "target")
}

/// linkerd/linkerd2, `controller/api/destination/external-workload/endpoints_controller.go`.
fn linkerd_external_workload(workload: &Value, subject: &Subject<'_>) -> bool {
    let labels = &workload["metadata"]["labels"];
    !subject.selector.is_empty() && subject.selector.iter().all(|(key, value)| labels[key] == **value)
}

/// kubernetes-sigs/aws-load-balancer-controller, `pkg/inject/pod_readiness/pod_readiness_gate.go`.
fn aws_readiness_gate(binding: &Value, subject: &Subject<'_>) -> bool {
    let mut labels = subject.namespace_labels.iter();
    let is_enabled =
        labels.any(|(key, value)| key.ends_with("/pod-readiness-gate-inject") && value == "enabled");
    // Its chart can choose the namespaces by another label.
    let mut gates = subject
        .some_pods
        .iter()
        .flat_map(|pod| &pod.spec)
        .flat_map(|spec| spec.readiness_gates.iter().flatten());
    let is_injected = gates.any(|gate| gate.condition_type.starts_with("target-health."));
    subject.is_named_at(binding, &["spec.serviceRef.name"])
        && binding["spec"]["targetType"] != "instance"
        && (is_enabled || is_injected)
}
