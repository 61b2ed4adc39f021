//! Types and literals.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value as Json, json};

use super::Writer;
use crate::frontend::substrait::interval::{self, Interval, NANOS_PER_SECOND};
use crate::plan::{ColumnId, DataType, Literal, Value};

const NANOSECONDS: u8 = 9;

impl Writer<'_> {
    pub(super) fn data_type(&mut self, data_type: &DataType, is_nullable: bool) -> Json {
        let (kind, mut fields) = match data_type {
            DataType::Boolean => ("bool", json!({})),
            DataType::TinyInt => ("i8", json!({})),
            DataType::SmallInt => ("i16", json!({})),
            DataType::Int => ("i32", json!({})),
            DataType::BigInt => ("i64", json!({})),
            DataType::Real => ("fp32", json!({})),
            DataType::Double => ("fp64", json!({})),
            DataType::Decimal { precision, scale } => {
                ("decimal", json!({"precision": precision, "scale": scale}))
            }
            DataType::Varchar => ("string", json!({})),
            DataType::Date => ("date", json!({})),
            DataType::Timestamp => ("precisionTimestamp", json!({"precision": NANOSECONDS})),
            DataType::State => ("binary", json!({})),
            DataType::Other(name) if **name == *interval::TYPE_NAME => {
                ("intervalCompound", json!({"precision": NANOSECONDS}))
            }
            DataType::Other(name) => {
                ("userDefined", json!({"typeReference": self.extensions.data_type(name)}))
            }
        };
        fields["nullability"] =
            if is_nullable { "NULLABILITY_NULLABLE" } else { "NULLABILITY_REQUIRED" }.into();
        json!({kind: fields})
    }

    /// A column that the plan lacks is a rank of our own making.
    pub(super) fn column_type(&mut self, column: ColumnId) -> Json {
        let data_type = self.plan.columns.get(column).map_or(&DataType::BigInt, |it| &it.data_type);
        self.states.get(&column).cloned().unwrap_or_else(|| self.data_type(data_type, true))
    }

    /// The name of a column in a schema, and then those of its members.
    pub(super) fn field_names(&self, column: ColumnId) -> Vec<&str> {
        let name = &*self.plan.columns[column].name;
        match self.states.get(&column).and_then(|state| state.get("struct")) {
            Some(_) => vec![name, "sum", "count"],
            None => vec![name],
        }
    }

    pub(super) fn null_of(&mut self, column: ColumnId) -> Json {
        json!({"literal": {"null": self.column_type(column)}})
    }

    pub(super) fn literal(&mut self, literal: &Literal) -> Json {
        let written = match (&literal.value, &literal.data_type) {
            (Value::Null, data_type) => json!({"null": self.data_type(data_type, true)}),
            (Value::Boolean(truth), _) => json!({"boolean": truth}),
            (Value::Integer(digits), DataType::Decimal { precision, scale }) => {
                let value = STANDARD.encode(digits.to_le_bytes());
                json!({"decimal": {"value": value, "precision": precision, "scale": scale}})
            }
            (Value::Integer(nanos), DataType::Timestamp) => {
                json!({"precisionTimestamp": {"value": nanos.to_string(), "precision": NANOSECONDS}})
            }
            // Each of these has the name of its type, and may be spelled as a string.
            (Value::Integer(_) | Value::Float(_), data_type) => {
                let mut written = self.data_type(data_type, true);
                let text = match literal.value {
                    Value::Integer(number) => number.to_string(),
                    _ => literal.to_string(),
                };
                written
                    .as_object_mut()
                    .into_iter()
                    .flatten()
                    .for_each(|(_, it)| *it = text.clone().into());
                written
            }
            (Value::Text(text), DataType::Other(name)) => match Interval::of(literal) {
                Some(Interval { months, days, nanos }) => json!({"intervalCompound": {
                    "intervalYearToMonth": {"years": months / 12, "months": months % 12},
                    "intervalDayToSecond": {
                        "days": days,
                        "seconds": nanos / NANOS_PER_SECOND,
                        "subseconds": nanos % NANOS_PER_SECOND,
                        "precision": NANOSECONDS,
                    },
                }}),
                None => json!({"userDefined": {
                    "typeReference": self.extensions.data_type(name),
                    "struct": {"fields": [{"string": text}]},
                }}),
            },
            (Value::Text(text), _) => json!({"string": text}),
        };
        json!({"literal": written})
    }
}

pub(super) fn integer(count: u64) -> Json {
    json!({"literal": {"i64": count.min(i64::MAX as u64)}})
}
