//! Serde's complaints in plain words, with their place.

use std::fmt::Display;

use serde::de::{Expected, Unexpected};
use serde_json::Value;

use super::brief;
use crate::error::did_you_mean;

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(super) struct Fault {
    message: String,
    /// Until it has a place: the value that is wrong, or the name of the field that is missing.
    culprit: Option<Value>,
    missing: Option<&'static str>,
    is_in_node: bool,
    pub is_placed: bool,
}

impl Fault {
    /// Says that it lies in `value`, which is the field `key` or an item of that.
    pub fn within(mut self, key: &str, item: Option<usize>, value: &Value) -> Self {
        let is_node = matches!((key, item), ("root", None) | ("inputs", Some(_)));
        let place = match (key, item.map(|at| at + 1)) {
            // The nodes above it do not matter.
            _ if self.is_in_node && matches!(key, "root" | "inputs") => return self,
            _ if is_node => match (&value["id"], value["op"].as_str().unwrap_or("?")) {
                (Value::Number(id), op) => format!("node {id} ({op})"),
                (_, op) => format!("a node ({op})"),
            },
            ("fragments", Some(at)) => {
                format!("fragment {}", value["id"].as_u64().unwrap_or(at as u64 - 1))
            }
            ("tables" | "columns", Some(at)) => match value["name"].as_str() {
                Some(name) => format!("{} `{name}`", key.trim_end_matches('s')),
                None => format!("{} {at}", key.trim_end_matches('s')),
            },
            (_, Some(at)) => format!("`{key}`: item {at}"),
            (_, None) => format!("`{key}`"),
        };
        self.message = format!("{place}: {}", self.message);
        Self {
            culprit: None,
            missing: None,
            is_in_node: self.is_in_node || is_node,
            is_placed: true,
            ..self
        }
    }

    /// For a fault that an object's own type found. Serde reads the fields of a tagged or flattened
    /// type from a copy, so a wrong value comes without its field.
    pub fn of_object(mut self, fields: &[(String, &Value)]) -> Self {
        fn holds(value: &Value, culprit: &Value) -> bool {
            match (value, culprit) {
                (Value::Array(items), _) => items.iter().any(|it| holds(it, culprit)),
                (Value::Object(fields), _) => fields.values().any(|it| holds(it, culprit)),
                (Value::Number(own), _) => own.as_f64() == culprit.as_f64(),
                _ => value == culprit,
            }
        }
        if let Some(missing) = self.missing.take()
            && let Some((slip, _)) = fields
                .iter()
                .find(|(key, _)| key != missing && !did_you_mean(key, [missing]).is_empty())
        {
            self.message += &format!("; is `{slip}` misspelt?");
        }
        let Some(culprit) = self.culprit.take() else { return self };
        let holders =
            fields.iter().filter(|(key, value)| key != "inputs" && holds(value, &culprit));
        match holders.collect::<Vec<_>>()[..] {
            [(key, value @ Value::Object(inner))] => {
                let inner = Vec::from_iter(inner.iter().map(|(key, it)| (key.to_lowercase(), it)));
                Self { culprit: Some(culprit), ..self }.of_object(&inner).within(key, None, value)
            }
            [(key, value)] => self.within(key, None, value),
            _ => self,
        }
    }
}

impl serde::de::Error for Fault {
    fn custom<T: Display>(message: T) -> Self {
        Self {
            message: message.to_string(),
            culprit: None,
            missing: None,
            is_in_node: false,
            is_placed: false,
        }
    }

    fn invalid_type(found: Unexpected, expected: &dyn Expected) -> Self {
        let found = match found {
            Unexpected::Bool(truth) => truth.into(),
            Unexpected::Unsigned(count) => count.into(),
            Unexpected::Signed(count) => count.into(),
            Unexpected::Float(amount) => super::number(amount),
            Unexpected::Str(text) => text.into(),
            Unexpected::Seq => Value::Array(Vec::new()),
            Unexpected::Map => Value::Object(Default::default()),
            _ => Value::Null,
        };
        let expected = expected.to_string();
        let expected = match &*expected {
            "a boolean" => "true or false",
            "a sequence" => "a list",
            "a tuple of size 2" => "a pair",
            "a nonzero u32" => "a whole number, at least 1 and below 2^32",
            "u32" => "a whole number, at least 0 and below 2^32",
            "u64" | "usize" => "a whole number, at least 0",
            "f64" => "a number",
            "variant identifier" => "a string",
            other if other.starts_with("struct") || other.contains("tagged enum") => "an object",
            other => other,
        };
        let fault = Self::custom(format!("expected {expected}, found {}", brief(&found)));
        Self { culprit: Some(found), ..fault }
    }

    fn invalid_value(found: Unexpected, expected: &dyn Expected) -> Self {
        Self::invalid_type(found, expected)
    }

    fn invalid_length(length: usize, _: &dyn Expected) -> Self {
        Self::custom(format!("expected a pair, found a list of {length}"))
    }

    fn unknown_variant(found: &str, words: &'static [&'static str]) -> Self {
        let hint = did_you_mean(found, words.iter().copied());
        let fault = Self::custom(format!("`{found}` is not one of {}{hint}", words.join(", ")));
        Self { culprit: Some(found.into()), ..fault }
    }

    fn unknown_field(found: &str, fields: &'static [&'static str]) -> Self {
        let mut hint = did_you_mean(found, fields.iter().copied());
        if hint.is_empty() && !fields.is_empty() {
            hint = format!("; the fields are {}", fields.join(", "));
        }
        Self::custom(format!("`{found}` is not a field here{hint}"))
    }

    fn missing_field(field: &'static str) -> Self {
        Self { missing: Some(field), ..Self::custom(format!("`{field}` is missing")) }
    }

    fn duplicate_field(field: &'static str) -> Self {
        Self::custom(format!("`{field}` is there twice"))
    }
}
