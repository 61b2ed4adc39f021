//! Reads the JSON files that people edit, catalogs and plans, into types that derive `Deserialize`.
//!
//! It knows neither format. Each reader gives the errors from here its own kind.

mod decode;
mod fault;
mod field;
mod parse;

pub(crate) use decode::{decode, version};
pub(crate) use field::{Amount, TextOr, file_type, kept, number, omitted};
#[cfg(feature = "cli")]
pub(crate) use parse::check_size;
pub(crate) use parse::parse;
use serde_json::Value;

use crate::{Error, ErrorKind};

pub(crate) fn encode(file: &impl serde::Serialize) -> Value {
    serde_json::to_value(file).expect("the keys of a file's objects are text")
}

fn malformed(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Usage, message)
}

/// A value, or just its kind if it is a long one, for a message.
pub(crate) fn brief(value: &Value) -> String {
    match value {
        Value::Array(_) => "a list".into(),
        Value::Object(_) => "an object".into(),
        scalar => scalar.to_string(),
    }
}
