//! Damaged input. That sound input decodes rightly is tested against the real API server.

use std::collections::BTreeMap;

use bytes::Bytes;
use endpointslice_core::reconciler::{Kind, Object};
use endpointslice_core::{AddressType, Conditions, Endpoint, OwnerReference, Port, Protocol, Slice, Target};
use k8s_pb::api::core::v1 as core;
use k8s_pb::api::discovery::v1 as discovery;
use k8s_pb::apimachinery::pkg::apis::meta::v1 as meta;
use k8s_pb::apimachinery::pkg::runtime;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use prost::Message;

use crate::wire::{self, Event, Frames, Memo, Page};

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
    let (name, resource_version) = (Some(format!("web-{number}")), text("7"));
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
    Page::decode(kind, &Bytes::copy_from_slice(body))?.into_objects().collect()
}

fn full_slice() -> Slice {
    let mut target = Target::new("Pod", "web-0");
    (target.namespace, target.uid, target.api_version) =
        (Some("shop".into()), Some("uid".into()), Some("v1".into()));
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
    (slice.generate_name, slice.uid, slice.resource_version) =
        (Some("web-".into()), Some("own".into()), Some(5));
    (slice.labels, slice.annotations) =
        ([("empty", "")].into_iter().collect(), [("note", "é")].into_iter().collect());
    (slice.owners, slice.finalizers) =
        (vec![OwnerReference::new("v1", "Service", "web", "owner")], vec!["hold".into()]);
    slice.ports =
        [Port::new("", 80), Port::new("dns", None).with_protocol(Protocol::Udp).with_app_protocol("x")]
            .into();
    slice
}

#[test]
fn a_slice_survives_a_round_trip_through_the_full_schema() {
    let encoded = wire::encode_slice(&full_slice(), false).body;
    let raw = runtime::Unknown::decode(&encoded[4..]).unwrap().raw.unwrap();
    let full = discovery::EndpointSlice::decode(&raw[..]).unwrap();
    assert_eq!(
        (&full.ports[0].name, &full.endpoints[0].conditions.as_ref().unwrap().ready),
        (&text(""), &Some(false))
    );
    let decoded = wire::object(Kind::Slice, &body("EndpointSlice", &full).into(), None).unwrap();
    assert_eq!(decoded, Some(Object::Slice(full_slice())));
}

#[test]
fn the_memo_gives_what_decoding_would() {
    let (mut relabelled, mut altered) = (full_slice(), full_slice());
    (relabelled.labels, relabelled.resource_version) =
        ([("a", "b".repeat(300))].into_iter().collect(), Some(6));
    altered.endpoints[0] = altered.endpoints[0].clone().with_zone("z");
    let memo = Memo::default();
    memo.remember(&full_slice(), &wire::encode_slice(&full_slice(), false));
    for slice in [altered, relabelled, full_slice(), full_slice()] {
        let decoded = wire::object(Kind::Slice, &wire::encode_slice(&slice, false).body, Some(&memo));
        assert_eq!(decoded.unwrap(), Some(Object::Slice(slice)));
    }
}

#[test]
fn a_slice_survives_a_round_trip_through_k8s_openapi() {
    let object = k8s_openapi::api::discovery::v1::EndpointSlice::from(&full_slice());
    assert_eq!(Slice::try_from(&object), Ok(full_slice()));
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
fn frames_are_found_wherever_the_chunks_end() {
    let frame = event("ADDED", body("Pod", &pod(0)));
    let stream = [&(frame.len() as u32).to_be_bytes()[..], &frame].concat().repeat(3);
    for size in 1..stream.len() {
        let (mut frames, mut found) = (Frames::default(), Vec::new());
        for chunk in stream.chunks(size) {
            frames.push(chunk);
            found.extend(std::iter::from_fn(|| frames.pop().unwrap()));
        }
        assert_eq!(found, vec![frame.clone(); 3]);
    }
}

#[test]
fn an_oversized_frame_is_refused_before_it_arrives() {
    let mut frames = Frames::default();
    frames.push(&(wire::MAX_OBJECT_BYTES as u32 + 1).to_be_bytes());
    assert!(matches!(frames.pop(), Err(wire::Error::FrameTooLarge(_))));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn garbled_input_never_panics_and_never_reads_as_no_pods(edits in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>(), 0..3), 1..6)) {
        let (encoded, memo) = (wire::encode_slice(&full_slice(), true), Memo::default());
        memo.remember(&full_slice(), &encoded);
        let slice = encoded.body.to_vec();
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
                Event::decode(kind, bytes.clone().into(), &memo).ok();
                wire::object(kind, &bytes.clone().into(), None).ok();
            }
        }
    }
}
