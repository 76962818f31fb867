//! Damaged input, and agreement with the conversions from k8s-openapi.

use std::collections::BTreeMap;

use bytes::BytesMut;
use endpointslice_core::cluster::Node;
use endpointslice_core::reconciler::{Kind, Object};
use endpointslice_core::{AddressType, Conditions, Endpoint, OwnerReference, Port, Protocol, Slice, Target};
use k8s_pb::api::core::v1 as core;
use k8s_pb::api::discovery::v1 as discovery;
use k8s_pb::apimachinery::pkg::apis::meta::v1 as meta;
use k8s_pb::apimachinery::pkg::runtime;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use prost::Message;
use tokio_util::codec::Decoder;

use crate::wire::{self, Event, PageDecoder};

const PODS: usize = 3;

fn text(text: &str) -> Option<String> {
    Some(text.into())
}

fn body(kind: &str, message: &impl Message) -> Vec<u8> {
    let type_meta = Some(runtime::TypeMeta { api_version: text("v1"), kind: text(kind) });
    let envelope = runtime::Unknown { type_meta, raw: Some(message.encode_to_vec()), ..Default::default() };
    [b"k8s\0", &envelope.encode_to_vec()[..]].concat()
}

fn pod(number: usize) -> core::Pod {
    let labels = BTreeMap::from([("app".into(), "web".into())]);
    let name = Some(format!("web-{number}"));
    let resource_version = text("7");
    core::Pod {
        metadata: Some(meta::ObjectMeta {
            name,
            namespace: text("shop"),
            resource_version,
            labels,
            ..Default::default()
        }),
        spec: Some(core::PodSpec { node_name: text("node"), ..Default::default() }),
        status: Some(core::PodStatus { pod_ip: text("10.0.0.1"), ..Default::default() }),
    }
}

fn pod_list() -> Vec<u8> {
    let metadata = Some(meta::ListMeta { resource_version: text("9"), ..Default::default() });
    body("PodList", &core::PodList { metadata, items: (0..PODS).map(pod).collect() })
}

fn event(change: &str, body: Vec<u8>) -> Vec<u8> {
    meta::WatchEvent { r#type: text(change), object: Some(runtime::RawExtension { raw: Some(body) }) }
        .encode_to_vec()
}

fn listed(kind: Kind, body: &[u8]) -> Result<Vec<Object>, wire::Error> {
    Ok(PageDecoder::new(kind).decode_whole(body)?.0)
}

fn full_slice() -> Slice {
    let mut target = Target::new("Pod", "web-0");
    target.namespace = Some("shop".into());
    target.uid = Some("uid".into());
    target.api_version = Some("v1".into());
    let endpoint = Endpoint::new("fd00::1").with_conditions(Conditions::DRAINING).with_target(target);
    let mut slice = Slice::new("shop", "web-abcde", AddressType::Ipv6);
    slice.endpoints.push(
        endpoint
            .with_hostname("host")
            .with_node("node")
            .with_zone("a")
            .with_zone_hints(["b"])
            .with_node_hints(["n"]),
    );
    slice.generate_name = Some("web-".into());
    slice.uid = Some("own".into());
    slice.resource_version = Some(5);
    slice.labels = [("empty", "")].into_iter().collect();
    slice.annotations = [("note", "é")].into_iter().collect();
    slice.owners = vec![OwnerReference::new("v1", "Service", "web", "owner")];
    slice.finalizers = vec!["hold".into()];
    slice.ports =
        [Port::new("", 80), Port::new("dns", None).with_protocol(Protocol::Udp).with_app_protocol("x")]
            .into();
    slice
}

#[test]
fn a_slice_survives_a_round_trip_through_the_full_schema() {
    let encoded = wire::encode_slice(&full_slice(), false);
    let raw = runtime::Unknown::decode(&encoded[4..]).unwrap().raw.unwrap();
    let full = discovery::EndpointSlice::decode(&raw[..]).unwrap();
    assert_eq!(
        (&full.ports[0].name, &full.endpoints[0].conditions.as_ref().unwrap().ready),
        (&text(""), &Some(false))
    );
    let decoded = wire::object(Kind::Slice, &body("EndpointSlice", &full).into()).unwrap();
    assert_eq!(decoded, Some(Object::Slice(full_slice())));
}

#[test]
fn a_slice_survives_a_round_trip_through_k8s_openapi() {
    let object = k8s_openapi::api::discovery::v1::EndpointSlice::from(&full_slice());
    assert_eq!(Slice::try_from(&object), Ok(full_slice()));
}

/// Each object has every field that a mapping rule looks at, once in protobuf and once in JSON.
#[test]
fn both_decoders_give_the_same_objects() {
    use k8s_openapi::api::core::v1 as json;
    use k8s_pb::apimachinery::pkg::api::resource::Quantity;
    use k8s_pb::apimachinery::pkg::util::intstr::IntOrString;
    use serde_json::{from_value, json};

    let metadata = pod(0).metadata;
    let json_metadata = json!({"name": "web-0", "namespace": "shop", "labels": {"app": "web"}});
    let decoded = |kind: Kind, body: Vec<u8>| wire::object(kind, &body.into()).unwrap().unwrap();
    for (phase, ready, policy, kind, [internal, external]) in [
        ("Running", "True", "Always", "ClusterIP", ["Cluster", ""]),
        ("Failed", "False", "", "ExternalName", ["Local", ""]),
        ("Succeeded", "Unknown", "Never", "", ["Cluster", "Local"]),
    ] {
        let container = |name: &str, number: i32| core::Container {
            ports: vec![core::ContainerPort {
                name: text(name),
                container_port: Some(number),
                ..Default::default()
            }],
            restart_policy: text(policy),
            ..Default::default()
        };
        let json_container = |name: &str, number: i32| json!({"ports": [{"name": name, "containerPort": number}], "restartPolicy": policy});
        let spec = core::PodSpec {
            containers: vec![container("http", 1)],
            init_containers: vec![container("http", 2), container("admin", 3)],
            ..Default::default()
        };
        let conditions = [("Initialized", "True"), ("Ready", ready)];
        let json_conditions = conditions.map(|(kind, status)| {
            json!({"type": kind, "status": status, "lastTransitionTime": "1970-01-01T00:01:00Z"})
        });
        let condition = |(kind, status)| core::PodCondition {
            r#type: text(kind),
            status: text(status),
            last_transition_time: Some(meta::Time { seconds: Some(60), nanos: None }),
            ..Default::default()
        };
        let status = core::PodStatus {
            phase: text(phase),
            conditions: conditions.map(condition).into(),
            pod_ip: text("10.0.0.1"),
            ..Default::default()
        };
        let expected: json::Pod = from_value(json!({
            "metadata": json_metadata,
            "spec": {
                "containers": [json_container("http", 1)],
                "initContainers": [json_container("http", 2), json_container("admin", 3)],
            },
            "status": {"phase": phase, "conditions": json_conditions, "podIP": "10.0.0.1"},
        }))
        .unwrap();
        let message = core::Pod { metadata: metadata.clone(), spec: Some(spec), status: Some(status) };
        assert_eq!(decoded(Kind::Pod, body("Pod", &message)), Object::Pod((&expected).try_into().unwrap()));

        let port = |(number, name): (i32, &str)| core::ServicePort {
            port: Some(80),
            target_port: Some(IntOrString {
                int_val: Some(number),
                str_val: text(name),
                ..Default::default()
            }),
            ..Default::default()
        };
        let ports = [(0, ""), (8080, ""), (0, "http")].map(port).into();
        let spec = core::ServiceSpec {
            r#type: text(kind),
            cluster_ip: text("None"),
            ports,
            internal_traffic_policy: text(internal),
            external_traffic_policy: text(external),
            ..Default::default()
        };
        let ports =
            json!([{"port": 80}, {"port": 80, "targetPort": 8080}, {"port": 80, "targetPort": "http"}]);
        let expected: json::Service = from_value(json!({"metadata": json_metadata, "spec": {
            "type": kind, "clusterIP": "None", "ports": ports,
            "internalTrafficPolicy": internal, "externalTrafficPolicy": external,
        }}))
        .unwrap();
        let message = core::Service { metadata: metadata.clone(), spec: Some(spec), status: None };
        let expected = Object::Service((&expected).try_into().unwrap());
        assert_eq!(decoded(Kind::Service, body("Service", &message)), expected);

        let condition = |(kind, status)| core::NodeCondition {
            r#type: text(kind),
            status: text(status),
            ..Default::default()
        };
        let status = core::NodeStatus {
            conditions: conditions.map(condition).into(),
            allocatable: [("cpu".into(), Quantity { string: text("1.5") })].into(),
            ..Default::default()
        };
        let expected: json::Node = from_value(json!({
            "metadata": json_metadata,
            "spec": {"taints": [{"key": Node::DRAIN_TAINT, "value": "zone", "effect": "NoSchedule"}]},
            "status": {"conditions": json_conditions, "allocatable": {"cpu": "1.5"}},
        }))
        .unwrap();
        let taint = core::Taint { key: text(Node::DRAIN_TAINT), value: text("zone"), ..Default::default() };
        let spec = core::NodeSpec { taints: vec![taint], ..Default::default() };
        let message = core::Node { metadata: metadata.clone(), spec: Some(spec), status: Some(status) };
        assert_eq!(
            decoded(Kind::Node, body("Node", &message)),
            Object::Node((&expected).try_into().unwrap())
        );
    }
}

#[test]
fn every_truncation_of_a_list_is_an_error() {
    let list = pod_list();
    assert_eq!(listed(Kind::Pod, &list).unwrap().len(), PODS);
    assert!((0..list.len()).all(|length| listed(Kind::Pod, &list[..length]).is_err()));
}

#[test]
fn no_single_wrong_byte_empties_a_list() {
    for (at, byte) in (0..pod_list().len()).flat_map(|at| (0..=u8::MAX).map(move |byte| (at, byte))) {
        let mut list = pod_list();
        list[at] = byte;
        assert!(listed(Kind::Pod, &list).ok().is_none_or(|pods| !pods.is_empty()), "byte {at} = {byte}");
    }
}

#[test]
fn another_kind_or_encoding_is_no_empty_list() {
    let status = body("Status", &meta::Status::default());
    for body in [&b""[..], b"k8s\0", br#"{"kind":"PodList","items":[]}"#, b"<html>", &status] {
        assert!(listed(Kind::Pod, body).is_err());
    }
    assert!(listed(Kind::Node, &pod_list()).is_err());
}

#[test]
fn text_that_is_not_utf8_does_not_fail_the_object() {
    let mut list = pod_list();
    let at = list.windows(4).position(|window| window == b"node").unwrap();
    list[at] = 0xff;
    assert_eq!(listed(Kind::Pod, &list).unwrap().len(), PODS);
}

#[test]
fn a_lists_objects_come_one_by_one_wherever_the_chunks_end() {
    let list = pod_list();
    for size in 1..list.len() {
        let mut codec = PageDecoder::new(Kind::Pod);
        let mut buffer = BytesMut::new();
        let mut found = 0;
        for chunk in list.chunks(size) {
            buffer.extend_from_slice(chunk);
            found += std::iter::from_fn(|| codec.decode(&mut buffer).unwrap()).count();
            assert!(buffer.len() <= pod(0).encoded_len() + 2);
        }
        assert_eq!(found, PODS);
        assert!(matches!(codec.decode_eof(&mut buffer), Ok(Some(wire::PagePart::End { .. }))));
    }
}

#[test]
fn frames_are_found_wherever_the_chunks_end() {
    let frame = event("ADDED", body("Pod", &pod(0)));
    let stream = [&(frame.len() as u32).to_be_bytes()[..], &frame].concat().repeat(3);
    for size in 1..stream.len() {
        let mut codec = wire::frame_codec();
        let mut buffer = BytesMut::new();
        let mut found = Vec::new();
        for chunk in stream.chunks(size) {
            buffer.extend_from_slice(chunk);
            found.extend(std::iter::from_fn(|| codec.decode(&mut buffer).unwrap()));
        }
        assert_eq!(found, vec![frame.clone(); 3]);
    }
}

#[test]
fn an_oversized_frame_is_refused_before_it_arrives() {
    let prefix = (wire::MAX_OBJECT_BYTES as u32 + 1).to_be_bytes();
    assert_eq!(
        wire::frame_codec().decode(&mut prefix[..].into()).unwrap_err().kind(),
        std::io::ErrorKind::InvalidData
    );
}

#[test]
fn an_oversized_item_of_a_list_names_the_limit() {
    let large = core::Pod {
        metadata: Some(meta::ObjectMeta {
            name: text(&"x".repeat(wire::MAX_OBJECT_BYTES)),
            ..Default::default()
        }),
        ..Default::default()
    };
    let list = body("PodList", &core::PodList { metadata: None, items: vec![large] });
    assert!(listed(Kind::Pod, &list).unwrap_err().to_string().contains("limit of 16 MiB"));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn garbled_input_never_panics_and_never_reads_as_no_pods(edits in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>(), 0..3), 1..6)) {
        let slice = wire::encode_slice(&full_slice(), true).to_vec();
        for mut bytes in [pod_list(), event("MODIFIED", body("Pod", &pod(0))), event("DELETED", slice.clone()), slice] {
            for (index, byte, how) in &edits {
                let at = index.index(bytes.len());
                match how {
                    0 => bytes[at] = *byte,
                    1 => bytes.insert(at, *byte),
                    _ => drop(bytes.remove(at)),
                }
            }
            for &kind in Kind::ALL {
                prop_assert!(listed(kind, &bytes).ok().is_none_or(|objects| !objects.is_empty()));
                Event::decode(kind, bytes.clone().into()).ok();
                wire::object(kind, &bytes.clone().into()).ok();
            }
        }
    }
}
