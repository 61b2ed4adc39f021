//! A JSON value as text, at depths that `serde_json` refuses.

use serde_json::Value;

use crate::stack::descend;

/// A list or an object stays on one line if it fits in this many bytes.
const MAX_LINE: usize = 100;
/// Deeper levels are not indented further, so the text stays linear in size.
const MAX_INDENT: usize = 48;

pub(in crate::format) fn print(document: Value) -> String {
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
        descend(|| print_value(text, member, depth + 1));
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
