//! Reads the JSON files that people edit: catalogs and plans.
//!
//! It knows neither format. Each reader gives the errors from here its own kind.

pub(crate) mod field;
mod parse;

#[cfg(feature = "cli")]
pub(crate) use parse::check_size;
pub(crate) use parse::parse;
use serde_json::Value;

use crate::{Error, ErrorKind};

fn malformed(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Usage, message)
}

/// A value, or just its kind if it is a long one, for a message.
fn brief(value: &Value) -> String {
    match value {
        Value::Array(_) => "a list".into(),
        Value::Object(_) => "an object".into(),
        scalar => scalar.to_string(),
    }
}
