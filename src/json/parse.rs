//! JSON text to a value, within limits, and at depths that `serde_json` refuses.

use json_event_parser::{JsonEvent, JsonSyntaxError, SliceJsonParser};
use serde_json::{Map, Value};

use super::{brief, malformed};
use crate::{Error, Result};

const MAX_BYTES: usize = 64 << 20;
/// A value takes far more memory than its text, so the size of the text is no bound on its own.
const MAX_VALUES: usize = 8_000_000;

/// `what` names the document in errors.
pub(crate) fn parse(text: &str, what: &str, max_depth: usize) -> Result<Value> {
    check_size(text, what)?;
    // The unfinished lists and objects, each with the key of its next value.
    let mut open: Vec<(Value, String)> = Vec::new();
    let mut document = None;
    for (count, event) in SliceJsonParser::new(text.as_bytes()).enumerate() {
        let event = event.map_err(|error| syntax_error(text, what, &error))?;
        if count >= MAX_VALUES {
            return Err(malformed(format!("the {what} has more than {MAX_VALUES} tokens")));
        }
        let value = match event {
            JsonEvent::StartArray | JsonEvent::StartObject if open.len() == max_depth => {
                return Err(malformed(format!(
                    "the {what} nests more than {max_depth} levels deep"
                )));
            }
            JsonEvent::StartArray => {
                open.push((Value::Array(Vec::new()), String::new()));
                continue;
            }
            JsonEvent::StartObject => {
                open.push((Value::Object(Map::new()), String::new()));
                continue;
            }
            JsonEvent::ObjectKey(key) => {
                if let Some((object, next)) = open.last_mut() {
                    if object.get(&*key).is_some() {
                        let id = object
                            .get("id")
                            .map_or_else(String::new, |id| format!(" with id {}", brief(id)));
                        return Err(malformed(format!("an object{id} has `{key}` twice")));
                    }
                    *next = key.into_owned();
                }
                continue;
            }
            JsonEvent::EndArray | JsonEvent::EndObject => open.pop().unwrap_or_default().0,
            JsonEvent::String(text) => Value::String(text.into_owned()),
            JsonEvent::Number(digits) => Value::Number(
                digits
                    .parse()
                    .map_err(|_| malformed(format!("the number {digits} is too large")))?,
            ),
            JsonEvent::Boolean(truth) => Value::Bool(truth),
            JsonEvent::Null => Value::Null,
        };
        match open.last_mut() {
            Some((Value::Array(items), _)) => items.push(value),
            Some((Value::Object(fields), key)) => _ = fields.insert(std::mem::take(key), value),
            _ => document = Some(value),
        }
    }
    document.ok_or_else(|| malformed(format!("the {what} is empty")))
}

pub(crate) fn check_size(text: &str, what: &str) -> Result<()> {
    if text.len() > MAX_BYTES {
        return Err(malformed(format!("the {what} is longer than {} MiB", MAX_BYTES >> 20)));
    }
    Ok(())
}

fn syntax_error(text: &str, what: &str, error: &JsonSyntaxError) -> Error {
    let start = error.location().start;
    let line = text.lines().nth(start.line as usize).unwrap_or_default();
    // A file may be one long line.
    let near: String =
        line.chars().skip((start.column as usize).saturating_sub(60)).take(100).collect();
    let message = format!("the {what} is not JSON: {}\n  {}", error.message(), near.trim());
    malformed(message).at(format_args!("line {}, column {}", start.line + 1, start.column + 1))
}
