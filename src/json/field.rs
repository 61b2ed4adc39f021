//! What the types of both formats are made of.

use std::fmt;
use std::marker::PhantomData;

use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Unexpected, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

/// Declares an object of a file. A field that ends in `= "kept"` or `= "omitted"` may be missing,
/// and the word says whether it is written when it is empty or false.
macro_rules! file_type {
    ($(
        $(#[$meta:meta])*
        struct $name:ident { $($(#[$doc:meta])* $field:ident: $type:ty $(= $empty:literal)?,)* }
    )*) => {$(
        #[derive(serde::Serialize, serde::Deserialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        $(#[$meta])*
        pub(crate) struct $name {
            $($(#[$doc])* $(#[serde(default, skip_serializing_if = $empty)])? pub $field: $type,)*
        }
    )*};
}
pub(crate) use file_type;

pub(crate) fn kept<T>(_: &T) -> bool {
    false
}

pub(crate) fn omitted(field: &impl IsEmpty) -> bool {
    field.is_empty()
}

pub(crate) trait IsEmpty {
    fn is_empty(&self) -> bool;
}

impl IsEmpty for bool {
    fn is_empty(&self) -> bool {
        !self
    }
}

impl IsEmpty for std::sync::Arc<str> {
    fn is_empty(&self) -> bool {
        str::is_empty(self)
    }
}

impl<T> IsEmpty for Option<T> {
    fn is_empty(&self) -> bool {
        self.is_none()
    }
}

impl<T> IsEmpty for Vec<T> {
    fn is_empty(&self) -> bool {
        Vec::is_empty(self)
    }
}

/// A number that is at least 0.
#[derive(Clone, Copy, Default)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(extend("minimum" = 0)))]
pub(crate) struct Amount(pub f64);

/// A whole number has no point. JSON has no infinity, so the largest number stands for it.
pub(crate) fn number(number: f64) -> Value {
    let is_whole = number.fract() == 0.0 && number.abs() < 1e18;
    if is_whole { (number as i64).into() } else { number.min(f64::MAX).into() }
}

impl Serialize for Amount {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        number(self.0).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Amount {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match f64::deserialize(deserializer)? {
            amount @ 0.0.. => Ok(Self(amount)),
            other => Err(Error::invalid_value(Unexpected::Float(other), &"a number, at least 0")),
        }
    }
}

/// A name, or an object that says more.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline))]
#[serde(untagged)]
pub(crate) enum TextOr<T> {
    Text(String),
    Object(T),
}

/// The derived one would copy the object to try it, and hide what is wrong with it.
impl<'de, T: Deserialize<'de>> Deserialize<'de> for TextOr<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either<T>(PhantomData<T>);
        impl<'de, T: Deserialize<'de>> Visitor<'de> for Either<T> {
            type Value = TextOr<T>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a column or an object")
            }

            fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
                Ok(TextOr::Text(text.into()))
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
                let object = || T::deserialize(MapAccessDeserializer::new(map));
                crate::stack::descend(object).map(TextOr::Object)
            }
        }
        deserializer.deserialize_any(Either(PhantomData))
    }
}
