//! Reads one YAML or JSON value as kubectl would send it.

use std::fmt;

use serde::de::{DeserializeOwned, DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

/// The kinds from which slices are worked out.
pub const KINDS: [&str; 4] = ["Pod", "Service", "Node", "EndpointSlice"];

/// What is known of a value from its place. The parser keeps the text of a scalar only if it is asked for text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// A Kubernetes object, or a list of them.
    Object,
    /// The metadata or the spec of one of [`KINDS`].
    Part,
    /// Its labels or its selector.
    Pairs,
    /// Any other field of it.
    Field,
    /// What we do not use must not be able to fail the file.
    Unused,
}

impl Shape {
    /// The shape of `key`'s value, in a map that has had `fields` so far.
    fn of(self, key: &str, fields: &Map<String, Value>) -> Self {
        let kind = fields.get("kind").and_then(Value::as_str);
        match (self, key) {
            (Self::Object, "items") => Self::Object,
            (Self::Object, "metadata" | "spec") if kind.is_some_and(|kind| KINDS.contains(&kind)) => {
                Self::Part
            }
            (Self::Object | Self::Unused, _) => Self::Unused,
            (Self::Part, "labels" | "selector") => Self::Pairs,
            (Self::Part | Self::Pairs | Self::Field, _) => Self::Field,
        }
    }

    /// Reads the value of `key` into `fields`.
    pub fn read_entry<'de, A: MapAccess<'de>>(
        self,
        key: String,
        map: &mut A,
        fields: &mut Map<String, Value>,
    ) -> Result<(), A::Error> {
        if self != Self::Pairs && key == "managedFields" {
            return map.next_value::<IgnoredAny>().map(drop);
        }
        let value = if self == Self::Pairs {
            let text: Option<String> = map
                .next_value()
                .map_err(|error| A::Error::custom(format!("the value of {key} must be text: {error}")))?;
            text.into()
        } else {
            map.next_value_seed(self.of(&key, fields))?
        };
        // Charts often repeat a label, which loses nothing.
        if self != Self::Unused && fields.get(&key).is_some_and(|earlier| *earlier != value) {
            return Err(repeated(&key, self));
        }
        fields.insert(key, value);
        Ok(())
    }
}

pub fn repeated<E: Error>(key: &str, shape: Shape) -> E {
    let cure = if shape == Shape::Object {
        "If two dumps were joined, as with >>, put a line of --- between them"
    } else {
        "Remove one"
    };
    E::custom(format!("the key {key:?} is repeated, and the first would be lost. {cure}"))
}

/// A key as text, though YAML may have read it as a number or a boolean.
pub struct Key(pub String);

impl<'de> Deserialize<'de> for Key {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(match Shape::Unused.deserialize(deserializer)? {
            Value::String(text) => text,
            other => other.to_string(),
        }))
    }
}

impl<'de> DeserializeSeed<'de> for Shape {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Shape {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    /// kubectl sends 80.0 as 80.
    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(if f64::from(value as i32) == value { (value as i32).into() } else { value.into() })
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element_seed(self).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut fields = Map::new();
        while let Some(Key(key)) = map.next_key()? {
            self.read_entry(key, &mut map, &mut fields)?;
        }
        Ok(fields.into())
    }
}

pub fn typed<T: DeserializeOwned>(value: Value) -> anyhow::Result<T> {
    serde_path_to_error::deserialize(value).map_err(|error| anyhow::anyhow!("{error}"))
}
