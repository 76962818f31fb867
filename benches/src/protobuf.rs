//! Kubernetes' protobuf envelope, as used in bodies, watch events and etcd.

use anyhow::{Context, Result};
use k8s_pb::Resource;
use k8s_pb::apimachinery::pkg::runtime::{TypeMeta, Unknown};
use prost::Message;

const MAGIC: &[u8] = b"k8s\0";

/// An object in its envelope.
pub fn encode<K: Resource + Message>(object: &K) -> Vec<u8> {
    let type_meta = TypeMeta { api_version: Some(K::API_VERSION.into()), kind: Some(K::KIND.into()) };
    let envelope =
        Unknown { type_meta: Some(type_meta), raw: Some(object.encode_to_vec()), ..Default::default() };
    [MAGIC, &envelope.encode_to_vec()].concat()
}

/// The object in an envelope.
pub fn decode<M: Message + Default>(bytes: &[u8]) -> Result<M> {
    let envelope = Unknown::decode(bytes.strip_prefix(MAGIC).context("not Kubernetes protobuf")?)?;
    Ok(M::decode(envelope.raw())?)
}
