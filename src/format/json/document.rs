//! JSON text to values and back, at depths that `serde_json` refuses.

use json_event_parser::{JsonEvent, SliceJsonParser};
use serde_json::{Map, Value};

use super::malformed;
use crate::Result;
use crate::format::deeper;

pub(super) const MAX_BYTES: usize = 64 << 20;
/// A node and an operator of an expression take two levels each.
pub(super) const MAX_DEPTH: usize = 4096;
/// A value takes far more memory than its text, so the size of the text is no bound on its own.
const MAX_VALUES: usize = 8_000_000;

/// A list or an object stays on one line if it fits in this many bytes.
const MAX_LINE: usize = 100;
/// Deeper levels are not indented further, so the text stays linear in size.
const MAX_INDENT: usize = 48;

pub(super) fn parse(text: &str) -> Result<Value> {
    if text.len() > MAX_BYTES {
        return Err(malformed(format!("the plan is longer than {} MiB", MAX_BYTES >> 20)));
    }
    // The unfinished lists and objects, each with the key of its next value.
    let mut open: Vec<(Value, String)> = Vec::new();
    let mut document = None;
    for (count, event) in SliceJsonParser::new(text.as_bytes()).enumerate() {
        let event = event.map_err(|error| {
            let start = error.location().start;
            let place = format!("line {}, column {}", start.line + 1, start.column + 1);
            malformed(format!("the plan is not JSON: {}", error.message())).at(place)
        })?;
        if count >= MAX_VALUES {
            return Err(malformed(format!("the plan has more than {MAX_VALUES} tokens")));
        }
        let value = match event {
            JsonEvent::StartArray | JsonEvent::StartObject if open.len() == MAX_DEPTH => {
                return Err(malformed(format!("the plan nests more than {MAX_DEPTH} levels deep")));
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
    document.ok_or_else(|| malformed("the plan is empty"))
}

/// A value, or just its kind if it is a long one, for a message.
pub(super) fn brief(value: &Value) -> String {
    match value {
        Value::Array(_) => "a list".into(),
        Value::Object(_) => "an object".into(),
        scalar => scalar.to_string(),
    }
}

pub(super) fn print(document: Value) -> String {
    let mut text = String::new();
    print_value(&mut text, &document, 0);
    text.push('\n');
    text
}

fn print_value(text: &mut String, value: &Value, depth: usize) {
    let (brackets, members): (_, Vec<(Option<&str>, &Value)>) = match value {
        Value::Array(items) => (['[', ']'], items.iter().map(|item| (None, item)).collect()),
        Value::Object(fields) => {
            (['{', '}'], fields.iter().map(|(key, field)| (Some(&**key), field)).collect())
        }
        scalar => return text.push_str(&scalar.to_string()),
    };
    let is_short = room_left(value, MAX_LINE).is_some();
    let break_line = |text: &mut String, depth: usize| {
        text.push('\n');
        text.extend(std::iter::repeat_n("  ", depth.min(MAX_INDENT)));
    };
    text.push(brackets[0]);
    for (position, (key, member)) in members.into_iter().enumerate() {
        if position > 0 {
            text.push_str(if is_short { ", " } else { "," });
        }
        if !is_short {
            break_line(text, depth + 1);
        }
        if let Some(key) = key {
            text.push_str(&format!("{}: ", Value::from(key)));
        }
        deeper(|| print_value(text, member, depth + 1));
    }
    if !is_short {
        break_line(text, depth);
    }
    text.push(brackets[1]);
}

/// About how much of `room` is left after the value, if it fits.
fn room_left(value: &Value, room: usize) -> Option<usize> {
    let room = room.checked_sub(2)?;
    match value {
        Value::Array(items) => items.iter().try_fold(room, |room, item| room_left(item, room)),
        Value::Object(fields) => fields.iter().try_fold(room, |room, (key, field)| {
            room_left(field, room.checked_sub(key.len() + 4)?)
        }),
        Value::String(text) => room.checked_sub(text.len() + 2),
        scalar => room.checked_sub(scalar.to_string().len()),
    }
}
