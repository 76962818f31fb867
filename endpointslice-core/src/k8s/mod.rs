//! Conversions to and from k8s-openapi's objects. They fill in the defaults that the API server would.

mod cluster;
mod slice;

use std::collections::BTreeMap;
use std::time::SystemTime;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};

use crate::model::{Labels, Name, Protocol, Uid};

/// A field of a k8s-openapi object holds what no API server would have stored.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field} cannot be {value:?}")]
pub struct ConversionError {
    field: &'static str,
    value: String,
}

fn invalid(field: &'static str, value: impl ToString) -> ConversionError {
    ConversionError { field, value: value.to_string() }
}

fn text(field: &Option<String>) -> &str {
    field.as_deref().unwrap_or_default()
}

fn optional(field: &Option<String>) -> Option<Name> {
    Name::non_empty(text(field))
}

fn name(meta: &ObjectMeta) -> Result<Name, ConversionError> {
    optional(&meta.name).ok_or_else(|| invalid("metadata.name", ""))
}

fn namespace(meta: &ObjectMeta) -> Name {
    optional(&meta.namespace).unwrap_or_else(|| "default".into())
}

fn uid(field: &Option<String>) -> Option<Uid> {
    Uid::non_empty(text(field))
}

fn labels(field: &Option<BTreeMap<String, String>>) -> Labels {
    field.iter().flatten().collect()
}

fn lookup<'a>(field: &'a Option<BTreeMap<String, String>>) -> impl Fn(&str) -> Option<&'a str> {
    move |key| field.as_ref()?.get(key).map(String::as_str)
}

fn time(field: &Option<Time>) -> Option<SystemTime> {
    field.as_ref().map(|time| time.0.into())
}

fn protocol(field: &Option<String>) -> Result<Protocol, ConversionError> {
    Protocol::parse(text(field)).ok_or_else(|| invalid("a port's protocol", text(field)))
}
