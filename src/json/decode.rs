//! Shows serde a value as people may write it.
//!
//! Field names, and the words of [`WORDS`], may have any letter case. A `comment` is passed over,
//! and so is a field that is null, unless it is the `value` of a literal.

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeOwned, Error, IntoDeserializer, Unexpected, Visitor};
use serde::{Deserialize, Deserializer, forward_to_deserialize_any};
use serde_json::Value;

use super::fault::Fault;
use super::{Amount, malformed};
use crate::stack::descend;

const WORDS: [&str; 5] = ["kind", "mode", "scope", "step", "unit"];

pub(crate) fn decode<T: DeserializeOwned>(value: &Value) -> crate::Result<T> {
    T::deserialize(Part { value, key: "", item: None }).map_err(|it| malformed(it.to_string()))
}

/// Another version may have other fields, so it is read first.
pub(crate) fn version(document: &Value) -> crate::Result<f64> {
    #[derive(Deserialize)]
    struct Header {
        version: Amount,
    }
    decode(document).map(|header: Header| header.version.0)
}

/// A value, and the field that it is, or is an item of.
#[derive(Clone, Copy)]
struct Part<'a> {
    value: &'a Value,
    key: &'a str,
    item: Option<usize>,
}

impl Part<'_> {
    fn placed<T>(self, result: Result<T, Fault>) -> Result<T, Fault> {
        result.map_err(|fault| match self.key {
            "" => fault,
            key => fault.within(key, self.item, self.value),
        })
    }
}

impl<'de> Deserializer<'de> for Part<'_> {
    type Error = Fault;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        let Self { value, key, .. } = self;
        let read = match value {
            Value::Null => visitor.visit_unit(),
            Value::Bool(truth) => visitor.visit_bool(*truth),
            Value::Number(number) => match (number.as_u64(), number.as_i64()) {
                (Some(count), _) => visitor.visit_u64(count),
                (_, Some(negative)) => visitor.visit_i64(negative),
                _ => visitor.visit_f64(number.as_f64().unwrap_or_default()),
            },
            Value::String(word) if WORDS.contains(&key) => {
                visitor.visit_str(&word.to_ascii_lowercase())
            }
            Value::String(text) => visitor.visit_str(text),
            Value::Array(items) => {
                let parts =
                    items.iter().enumerate().map(|(at, value)| Part { value, key, item: Some(at) });
                match descend(|| SeqDeserializer::new(parts).deserialize_any(visitor)) {
                    // An item has named the field already.
                    Err(fault) if fault.is_placed => return Err(fault),
                    read => read,
                }
            }
            Value::Object(fields) => {
                let fields = fields.iter().map(|(key, value)| (key.to_ascii_lowercase(), value));
                let fields = fields.filter(|(key, value)| {
                    key != "comment" && (!value.is_null() || key == "value")
                });
                let fields: Vec<_> = fields.collect();
                let parts = fields
                    .iter()
                    .map(|(key, value)| (key.as_str(), Part { value, key, item: None }));
                descend(|| visitor.visit_map(MapDeserializer::new(parts)))
                    .map_err(|fault: Fault| fault.of_object(&fields))
            }
        };
        self.placed(read)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Fault> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        match self.value {
            Value::Array(_) => self.placed(Err(Fault::invalid_type(Unexpected::Seq, &visitor))),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_unit()
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        match self.value {
            Value::String(word) => {
                self.placed(visitor.visit_enum(word.as_str().into_deserializer()))
            }
            _ => self.deserialize_any(visitor),
        }
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct
        seq tuple tuple_struct map identifier
    }
}

impl IntoDeserializer<'_, Fault> for Part<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
