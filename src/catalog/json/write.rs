//! A table's JSON form.

use serde_json::{Value as Json, json};

use crate::catalog::{Layout, StoredOrder, Table, TableColumn};
use crate::plan::{DataType, Literal, Value};

/// A table as it stands in a catalog's `tables`.
pub(crate) fn table_to_json(table: &Table) -> Json {
    let name = |at: usize| table.columns.get(at).map(|column| &*column.name);
    let names = |positions: &[usize]| positions.iter().map(|at| name(*at)).collect::<Vec<_>>();
    let layout = match &table.layout {
        Layout::Spread => Json::Null,
        Layout::Replicated => json!({"kind": "replicated"}),
        Layout::Single => json!({"kind": "single"}),
        Layout::Hash(keys, function) => without_absent(json!({
            "kind": "hash",
            "keys": names(keys),
            "buckets": function.buckets,
            "function": function.name,
        })),
    };
    let order = |&StoredOrder { column, descending, nulls_first }| {
        if descending || nulls_first {
            json!({"column": name(column), "descending": descending, "nulls_first": nulls_first})
        } else {
            json!(name(column))
        }
    };
    let foreign_keys = table.foreign_keys.iter();
    let foreign_keys =
        foreign_keys.map(|key| json!({"columns": names(&key.columns), "table": key.table}));
    without_absent(json!({
        "name": table.name,
        "path": table.path.as_ref().map(|path| path.to_string_lossy()),
        "rows": table.rows.map(number),
        "primary_key": names(&table.primary_key),
        "foreign_keys": foreign_keys.collect::<Json>(),
        "layout": layout,
        "sorted_by": table.sorted_by.iter().map(order).collect::<Json>(),
        "columns": table.columns.iter().map(column).collect::<Json>(),
    }))
}

fn column(column: &TableColumn) -> Json {
    let statistics = &column.statistics;
    let frequent = statistics.frequent.iter().filter(|(value, _)| !value.is_null());
    let frequent =
        frequent.map(|(value, share)| json!({"value": literal(value), "fraction": number(*share)}));
    without_absent(json!({
        "name": column.name,
        "type": column.data_type.to_string(),
        "nullable": (!column.nullable).then_some(false),
        "distinct": statistics.distinct.map(number),
        "null_fraction": statistics.null_fraction.map(number),
        "min": statistics.min.as_ref().map(literal),
        "max": statistics.max.as_ref().map(literal),
        "width": statistics.width.map(number),
        "run_length": statistics.run_length.map(number),
        "frequent": frequent.collect::<Json>(),
    }))
}

/// A number where any reader of JSON gets it exactly, and otherwise a string.
fn literal(literal: &Literal) -> Json {
    let text = literal.to_string();
    match (&literal.value, &literal.data_type) {
        (Value::Null, _) => Json::Null,
        (Value::Boolean(truth), _) => json!(truth),
        (Value::Float(bits), _) if f64::from_bits(*bits).is_finite() => {
            json!(f64::from_bits(*bits))
        }
        (Value::Integer(_), DataType::Date | DataType::Timestamp) => json!(text),
        (Value::Integer(digits), _) if digits.unsigned_abs() < 10u128.pow(f64::DIGITS) => {
            text.parse().map_or(json!(text), number)
        }
        _ => json!(text),
    }
}

/// Writes a whole number without `.0`.
fn number(number: f64) -> Json {
    if number.fract() == 0.0 && number.abs() < 1e18 { json!(number as i64) } else { json!(number) }
}

fn without_absent(mut json: Json) -> Json {
    if let Json::Object(fields) = &mut json {
        fields.retain(|_, field| !field.is_null() && *field != json!([]));
    }
    json
}

/// Writes a catalog with a line for each field of a table, each column and each foreign key.
pub(super) fn lay_out(json: &Json, depth: usize, text: &mut String) {
    let (brackets, entries): (_, Vec<(String, &Json)>) = match json {
        Json::Object(fields) if depth < 3 => (
            ['{', '}'],
            fields.iter().map(|(name, json)| (format!("\"{name}\": "), json)).collect(),
        ),
        Json::Array(items) if depth < 4 && items.iter().any(Json::is_object) => {
            (['[', ']'], items.iter().map(|json| (String::new(), json)).collect())
        }
        _ => return text.push_str(&json.to_string()),
    };
    text.push(brackets[0]);
    for (index, (label, json)) in entries.into_iter().enumerate() {
        text.push_str(if index == 0 { "\n" } else { ",\n" });
        text.push_str(&"  ".repeat(depth + 1));
        text.push_str(&label);
        lay_out(json, depth + 1, text);
    }
    text.push('\n');
    text.push_str(&"  ".repeat(depth));
    text.push(brackets[1]);
}
