//! Typed access to the fields of a JSON object, with errors that name the field.

use serde_json::{Map, Value as Json};

use crate::catalog::malformed;
use crate::error::did_you_mean;
use crate::{Error, Result};

/// An object whose field names may have any letter case. A `null` field counts as absent.
pub(super) struct Object<'a>(&'a Map<String, Json>);

impl<'a> Object<'a> {
    pub fn new(json: &'a Json, what: &str) -> Result<Self> {
        json.as_object().map(Self).ok_or_else(|| expected(what, "an object", json))
    }

    /// Refuses other fields than these and `comment`, since a misspelt one would be lost.
    pub fn allow(&self, known: &[&str]) -> Result<()> {
        let is_known =
            |name: &str| known.iter().chain(&["comment"]).any(|k| k.eq_ignore_ascii_case(name));
        let Some(name) = self.0.keys().find(|name| !is_known(name)) else { return Ok(()) };
        let mut hint = did_you_mean(name, known.iter().copied());
        if hint.is_empty() {
            hint = format!("; the fields are {}", known.join(", "));
        }
        Err(malformed(format!("field `{name}` is unknown{hint}")))
    }

    pub fn get(&self, field: &str) -> Option<&'a Json> {
        let (_, json) = self.0.iter().find(|(name, _)| name.eq_ignore_ascii_case(field))?;
        (!json.is_null()).then_some(json)
    }

    pub fn required(&self, field: &str) -> Result<&'a Json> {
        self.get(field).ok_or_else(|| missing(field))
    }

    pub fn text(&self, field: &str) -> Result<Option<&'a str>> {
        self.typed(field, "a string that is not empty", |json| {
            json.as_str().filter(|text| !text.is_empty())
        })
    }

    pub fn required_text(&self, field: &str) -> Result<&'a str> {
        self.text(field)?.ok_or_else(|| missing(field))
    }

    pub fn flag(&self, field: &str) -> Result<Option<bool>> {
        self.typed(field, "true or false", Json::as_bool)
    }

    pub fn amount(&self, field: &str) -> Result<Option<f64>> {
        self.typed(field, "a number, 0 or more", |json| json.as_f64().filter(|x| *x >= 0.0))
    }

    pub fn fraction(&self, field: &str) -> Result<Option<f64>> {
        self.typed(field, "a number from 0 to 1", |json| {
            json.as_f64().filter(|x| (0.0..=1.0).contains(x))
        })
    }

    /// An absent list is empty.
    pub fn list(&self, field: &str) -> Result<&'a [Json]> {
        Ok(self.typed(field, "a list", Json::as_array)?.map_or(&[], Vec::as_slice))
    }

    pub fn typed<T>(
        &self,
        field: &str,
        kind: &str,
        convert: impl Fn(&'a Json) -> Option<T>,
    ) -> Result<Option<T>> {
        self.get(field)
            .map(|json| convert(json).ok_or_else(|| expected(&format!("`{field}`"), kind, json)))
            .transpose()
    }
}

pub(super) fn missing(field: &str) -> Error {
    malformed(format!("`{field}` is missing"))
}

pub(super) fn expected(what: &str, kind: &str, found: &Json) -> Error {
    let found = match found {
        Json::Array(_) => "a list".to_owned(),
        Json::Object(_) => "an object".to_owned(),
        scalar => scalar.to_string(),
    };
    malformed(format!("{what} must be {kind}, not {found}"))
}
