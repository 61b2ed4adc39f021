//! Typed access to JSON values, with errors that name the field.

use std::cell::RefCell;

use serde_json::{Map, Value};

use super::{brief, malformed};
use crate::error::did_you_mean;
use crate::{Error, Result};

/// An object that remembers which fields were asked for, so that a misspelt one is noticed.
///
/// Field names may have any letter case, and `comment` is allowed everywhere.
pub(crate) struct Object<'a> {
    fields: &'a Map<String, Value>,
    known: RefCell<Vec<&'static str>>,
}

impl<'a> Object<'a> {
    /// Reads an object with `read`, and refuses any field that `read` does not ask for.
    pub fn read<T>(value: &'a Value, read: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        let object = Self::open(value)?;
        let result = read(&object)?;
        object.close()?;
        Ok(result)
    }

    pub fn open(value: &'a Value) -> Result<Self> {
        let fields = value.as_object().ok_or_else(|| expected("an object", value))?;
        Ok(Self { fields, known: RefCell::default() })
    }

    pub fn close(&self) -> Result<()> {
        let known = self.known.borrow();
        let Some(key) = self.unasked().next() else { return Ok(()) };
        let mut hint = did_you_mean(key, known.iter().copied());
        if hint.is_empty() {
            hint = format!("; the fields are {}", known.join(", "));
        }
        Err(malformed(format!("`{key}` is not a field here{hint}")))
    }

    fn unasked(&self) -> impl Iterator<Item = &str> {
        self.fields.keys().map(String::as_str).filter(|key| {
            let known = self.known.borrow();
            !known.iter().chain(&["comment"]).any(|name| name.eq_ignore_ascii_case(key))
        })
    }

    /// Accepts fields without reading them.
    pub fn ignore(&self, keys: &[&'static str]) {
        self.known.borrow_mut().extend(keys);
    }

    /// A field that may be missing or null.
    pub fn optional<T>(
        &self,
        key: &'static str,
        read: impl FnOnce(&'a Value) -> Result<T>,
    ) -> Result<Option<T>> {
        self.ignore(&[key]);
        let mut fields = self.fields.iter().filter(|(name, _)| name.eq_ignore_ascii_case(key));
        let field = fields.next().map(|(_, field)| field).filter(|field| !field.is_null());
        if fields.next().is_some() {
            return Err(malformed(format!("`{key}` is there twice")));
        }
        field
            .map(|field| read(field).map_err(|error| error.at(format_args!("`{key}`"))))
            .transpose()
    }

    pub fn required<T>(
        &self,
        key: &'static str,
        read: impl FnOnce(&'a Value) -> Result<T>,
    ) -> Result<T> {
        self.optional(key, read)?.ok_or_else(|| {
            let is_slip = |other: &&str| !did_you_mean(other, [key]).is_empty();
            let hint = self.unasked().find(is_slip).map(|slip| format!("; is `{slip}` misspelt?"));
            malformed(format!("`{key}` is missing{}", hint.unwrap_or_default()))
        })
    }

    pub fn or_default<T: Default>(
        &self,
        key: &'static str,
        read: impl FnOnce(&'a Value) -> Result<T>,
    ) -> Result<T> {
        Ok(self.optional(key, read)?.unwrap_or_default())
    }

    /// A list, which is empty if it is missing.
    pub fn list<T>(
        &self,
        key: &'static str,
        read: impl FnMut(&'a Value) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.or_default(key, |field| list(field, read))
    }

    /// A boolean, which is false if it is missing.
    pub fn flag(&self, key: &'static str) -> Result<bool> {
        self.or_default(key, boolean)
    }
}

pub(crate) fn items(value: &Value) -> Result<&[Value]> {
    value.as_array().map(Vec::as_slice).ok_or_else(|| expected("a list", value))
}

pub(crate) fn list<'a, T>(
    value: &'a Value,
    mut read: impl FnMut(&'a Value) -> Result<T>,
) -> Result<Vec<T>> {
    let numbered = items(value)?.iter().zip(1..);
    numbered
        .map(|(item, n)| read(item).map_err(|error| error.at(format_args!("item {n}"))))
        .collect()
}

pub(crate) fn pair<'a, A, B>(
    value: &'a Value,
    first: impl FnOnce(&'a Value) -> Result<A>,
    second: impl FnOnce(&'a Value) -> Result<B>,
) -> Result<(A, B)> {
    match items(value)? {
        [a, b] => Ok((first(a)?, second(b)?)),
        other => Err(malformed(format!("expected a pair, found a list of {}", other.len()))),
    }
}

pub(crate) fn text(value: &Value) -> Result<&str> {
    value.as_str().ok_or_else(|| expected("a string", value))
}

pub(crate) fn owned_text<T: for<'t> From<&'t str>>(value: &Value) -> Result<T> {
    text(value).map(T::from)
}

pub(crate) fn boolean(value: &Value) -> Result<bool> {
    value.as_bool().ok_or_else(|| expected("true or false", value))
}

pub(crate) fn count<T: TryFrom<u64>>(value: &Value) -> Result<T> {
    let count = value.as_u64().ok_or_else(|| expected("a whole number, at least 0", value))?;
    count.try_into().map_err(|_| malformed(format!("{count} is too large")))
}

pub(crate) fn amount(value: &Value) -> Result<f64> {
    value.as_f64().filter(|x| *x >= 0.0).ok_or_else(|| expected("a number, at least 0", value))
}

/// The value that a word stands for.
pub(crate) fn choice<T: Copy>(value: &Value, words: &[(T, &str)]) -> Result<T> {
    let found = text(value)?;
    let chosen =
        words.iter().find(|(_, word)| word.eq_ignore_ascii_case(found)).map(|(chosen, _)| *chosen);
    chosen.ok_or_else(|| {
        unknown_word(found, &words.iter().map(|(_, word)| *word).collect::<Vec<_>>())
    })
}

pub(crate) fn unknown_word(found: &str, words: &[&str]) -> Error {
    let hint = did_you_mean(found, words.iter().copied());
    malformed(format!("`{found}` is not one of {}{hint}", words.join(", ")))
}

pub(crate) fn expected(what: &str, found: &Value) -> Error {
    malformed(format!("expected {what}, found {}", brief(found)))
}
