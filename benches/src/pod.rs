//! Pods of a realistic weight: about 3.5 KB in protobuf, as the API server stores a Deployment's.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::net::Ipv4Addr;

use k8s_pb::api::core::v1::{
    Container, ContainerPort, ContainerState, ContainerStateRunning, ContainerStatus, EnvVar, HostIp,
    HttpGetAction, Pod, PodCondition, PodIp, PodSpec, PodStatus, Probe, ProbeHandler, ResourceRequirements,
    Toleration,
};
use k8s_pb::apimachinery::pkg::api::resource::Quantity;
use k8s_pb::apimachinery::pkg::apis::meta::v1::{
    FieldsV1, ManagedFieldsEntry, ObjectMeta, OwnerReference, Time,
};
use k8s_pb::apimachinery::pkg::util::intstr::IntOrString;
use serde_json::{Value, json};

/// The namespace of the Pods and Services in the race, unless the small Services are spread over others.
pub const NAMESPACE: &str = "race";
/// The name of the container port that Services target.
pub const PORT_NAME: &str = "http";

const IMAGE: &str = "images.example/shop/storefront:4.18.2";
const HOST_IP: &str = "192.168.0.10";
const CREATED: i64 = 1_750_000_000;
const CONDITIONS: [&str; 5] =
    ["PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"];
const ENV: [(&str, &str); 2] =
    [("LOG_LEVEL", "info"), ("DATABASE_HOST", "orders-db.storage.svc.cluster.local")];

/// What sets one Pod apart from the others.
#[derive(Clone, Debug)]
pub struct Replica {
    /// The Pod's name.
    pub name: String,
    /// Its namespace.
    pub namespace: String,
    /// Its `app` label, which is also the name of the Service that selects it.
    pub app: String,
    /// The Node it runs on.
    pub node: String,
    /// Its address.
    pub address: Ipv4Addr,
    /// The number of its port named [`PORT_NAME`].
    pub port: u16,
    /// Its Ready condition.
    pub ready: bool,
    /// Counts its status changes, and so dates the latest.
    pub revision: u32,
}

impl Replica {
    /// A ready Pod whose name and address follow from `serial`, which must be under 2²⁴.
    pub fn new(app: &str, serial: u32, node: &str) -> Self {
        Self {
            name: format!("{app}-7c9f6d58b4-{serial:05x}"),
            namespace: NAMESPACE.into(),
            app: app.into(),
            node: node.into(),
            address: Ipv4Addr::from_bits(Ipv4Addr::new(10, 0, 0, 0).to_bits() + serial),
            port: 8080,
            ready: true,
            revision: 0,
        }
    }

    /// The same Pod with the opposite readiness.
    pub fn flipped(&self) -> Self {
        Self { ready: !self.ready, revision: self.revision + 1, ..self.clone() }
    }

    /// The running Pod as the API server stores it, with defaults and `managedFields`.
    pub fn pod(&self) -> Pod {
        let mut pod = self.running();
        let metadata = pod.metadata.get_or_insert_default();
        metadata.uid = Some(uid(&self.name));
        metadata.generation = Some(1);
        metadata.creation_timestamp = time(CREATED);
        metadata.managed_fields = vec![
            managed("kube-controller-manager", None, self.spec_fields()),
            managed("kubelet", Some("status"), self.status_fields()),
        ];
        // What the default admission plugins add.
        let spec = pod.spec.get_or_insert_default();
        spec.tolerations = ["not-ready", "unreachable"].map(toleration).into();
        spec.priority = Some(0);
        spec.preemption_policy = some("PreemptLowerPriority");
        pod
    }

    /// What a client sends: the server adds the rest, and ignores the status on a create.
    pub fn running(&self) -> Pod {
        Pod { metadata: Some(self.metadata()), spec: Some(self.spec()), status: Some(self.status()) }
    }

    fn replica_set(&self) -> String {
        format!("{}-7c9f6d58b4", self.app)
    }

    fn metadata(&self) -> ObjectMeta {
        ObjectMeta {
            name: some(&self.name),
            generate_name: Some(self.replica_set() + "-"),
            namespace: some(&self.namespace),
            labels: strings([("app", &self.app), ("part-of", "shop"), ("pod-template-hash", "7c9f6d58b4")]),
            annotations: strings([("prometheus.io/scrape", "true")]),
            owner_references: vec![OwnerReference {
                api_version: some("apps/v1"),
                kind: some("ReplicaSet"),
                name: Some(self.replica_set()),
                uid: Some(uid(&self.app)),
                controller: Some(true),
                block_owner_deletion: Some(true),
            }],
            ..Default::default()
        }
    }

    fn spec(&self) -> PodSpec {
        let container = Container {
            name: some("app"),
            image: some(IMAGE),
            ports: vec![ContainerPort {
                name: some(PORT_NAME),
                container_port: Some(self.port.into()),
                protocol: some("TCP"),
                ..Default::default()
            }],
            env: ENV
                .map(|(name, value)| EnvVar { name: some(name), value: some(value), value_from: None })
                .into(),
            resources: Some(ResourceRequirements {
                limits: quantities([("memory", "512Mi")]),
                requests: quantities([("cpu", "100m"), ("memory", "256Mi")]),
                claims: Vec::new(),
            }),
            liveness_probe: Some(probe("/healthz")),
            readiness_probe: Some(probe("/readyz")),
            termination_message_path: some("/dev/termination-log"),
            termination_message_policy: some("File"),
            image_pull_policy: some("IfNotPresent"),
            ..Default::default()
        };
        PodSpec {
            containers: vec![container],
            node_name: some(&self.node),
            restart_policy: some("Always"),
            termination_grace_period_seconds: Some(30),
            dns_policy: some("ClusterFirst"),
            security_context: Some(Default::default()),
            scheduler_name: some("default-scheduler"),
            enable_service_links: Some(true),
            ..Default::default()
        }
    }

    fn status(&self) -> PodStatus {
        let condition = |kind: &str| {
            let probed = matches!(kind, "Ready" | "ContainersReady");
            PodCondition {
                r#type: some(kind),
                status: some(if self.ready || !probed { "True" } else { "False" }),
                last_transition_time: time(CREATED + if probed { self.revision.into() } else { 0 }),
                ..Default::default()
            }
        };
        let running = Some(ContainerStateRunning { started_at: time(CREATED) });
        PodStatus {
            phase: some("Running"),
            conditions: CONDITIONS.map(condition).into(),
            host_ip: some(HOST_IP),
            host_ips: vec![HostIp { ip: some(HOST_IP) }],
            pod_ip: Some(self.address.to_string()),
            pod_ips: vec![PodIp { ip: Some(self.address.to_string()) }],
            start_time: time(CREATED),
            container_statuses: vec![ContainerStatus {
                name: some("app"),
                state: Some(ContainerState { running, ..Default::default() }),
                ready: Some(self.ready),
                started: Some(true),
                restart_count: Some(0),
                image: some(IMAGE),
                image_id: Some(format!("sha256:{}", digest(IMAGE))),
                container_id: Some(format!("containerd://{}", digest(&self.name))),
                ..Default::default()
            }],
            qos_class: some("Burstable"),
            ..Default::default()
        }
    }

    fn spec_fields(&self) -> Value {
        let mut probe = owned(". failureThreshold periodSeconds successThreshold timeoutSeconds");
        probe["f:httpGet"] = owned(". path port scheme");
        let mut container =
            owned(". image imagePullPolicy name terminationMessagePath terminationMessagePolicy");
        container["f:env"] = keyed(ENV.map(|(name, _)| json!({"name": name})), ". name value");
        container["f:ports"] =
            keyed([json!({"containerPort": self.port, "protocol": "TCP"})], ". containerPort name protocol");
        container["f:resources"] =
            json!({".": {}, "f:limits": owned(". memory"), "f:requests": owned(". cpu memory")});
        container["f:livenessProbe"] = probe.clone();
        container["f:readinessProbe"] = probe;
        let mut spec = owned(
            "dnsPolicy enableServiceLinks nodeName restartPolicy schedulerName securityContext \
             terminationGracePeriodSeconds",
        );
        spec["f:containers"] = json!({r#"k:{"name":"app"}"#: container});
        let metadata = json!({
            "f:annotations": owned(". prometheus.io/scrape"),
            "f:generateName": {},
            "f:labels": owned(". app part-of pod-template-hash"),
            "f:ownerReferences": keyed([json!({"uid": uid(&self.app)})], ""),
        });
        json!({"f:metadata": metadata, "f:spec": spec})
    }

    fn status_fields(&self) -> Value {
        let mut status = owned("containerStatuses hostIP hostIPs phase podIP startTime");
        status["f:conditions"] = keyed(
            CONDITIONS.map(|kind| json!({"type": kind})),
            ". lastProbeTime lastTransitionTime status type",
        );
        status["f:podIPs"] = keyed([json!({"ip": self.address})], ". ip");
        json!({"f:status": status})
    }
}

fn toleration(taint: &str) -> Toleration {
    Toleration {
        key: Some(format!("node.kubernetes.io/{taint}")),
        operator: some("Exists"),
        value: None,
        effect: some("NoExecute"),
        toleration_seconds: Some(300),
    }
}

fn probe(path: &str) -> Probe {
    let http_get = HttpGetAction {
        path: some(path),
        port: Some(named_port()),
        scheme: some("HTTP"),
        ..Default::default()
    };
    Probe {
        handler: Some(ProbeHandler { http_get: Some(http_get), ..Default::default() }),
        timeout_seconds: Some(1),
        period_seconds: Some(10),
        success_threshold: Some(1),
        failure_threshold: Some(3),
        ..Default::default()
    }
}

fn managed(manager: &str, subresource: Option<&str>, fields: Value) -> ManagedFieldsEntry {
    ManagedFieldsEntry {
        manager: some(manager),
        operation: some("Update"),
        api_version: some("v1"),
        time: time(CREATED),
        fields_type: some("FieldsV1"),
        fields_v1: Some(FieldsV1 { raw: Some(fields.to_string().into_bytes()) }),
        subresource: subresource.map(Into::into),
    }
}

/// A `managedFields` set of the named fields, where `.` is the object itself.
fn owned(fields: &str) -> Value {
    let key = |field: &str| if field == "." { field.to_owned() } else { format!("f:{field}") };
    Value::Object(fields.split_whitespace().map(|field| (key(field), json!({}))).collect())
}

/// A `managedFields` set of a list, with the same fields in each item.
fn keyed(keys: impl IntoIterator<Item = Value>, fields: &str) -> Value {
    let items = keys.into_iter().map(|key| (format!("k:{key}"), owned(fields)));
    Value::Object(items.chain([(".".to_owned(), json!({}))]).collect())
}

fn digest(of: &str) -> String {
    let mut hasher = DefaultHasher::new();
    let mut word = || {
        of.hash(&mut hasher);
        hasher.finish()
    };
    format!("{:016x}{:016x}{:016x}{:016x}", word(), word(), word(), word())
}

fn uid(of: &str) -> String {
    let hex = digest(of);
    format!("{}-{}-4{}-a{}-{}", &hex[..8], &hex[8..12], &hex[12..15], &hex[15..18], &hex[18..30])
}

pub(crate) fn named_port() -> IntOrString {
    IntOrString { r#type: Some(1), int_val: Some(0), str_val: some(PORT_NAME) }
}

pub(crate) fn time(seconds: i64) -> Option<Time> {
    Some(Time { seconds: Some(seconds), nanos: Some(0) })
}

pub(crate) fn some(text: &str) -> Option<String> {
    Some(text.to_owned())
}

pub(crate) fn strings<const N: usize>(pairs: [(&str, &str); N]) -> BTreeMap<String, String> {
    pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).into()
}

pub(crate) fn quantities<const N: usize>(pairs: [(&str, &str); N]) -> BTreeMap<String, Quantity> {
    pairs.map(|(key, value)| (key.to_owned(), Quantity { string: some(value) })).into()
}
