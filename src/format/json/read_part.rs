//! Columns, expressions and properties from JSON values.

use serde_json::Value;

use super::malformed;
use super::read::Reader;
use crate::Result;
use crate::error::did_you_mean;
use crate::format::COMPARISONS;
use crate::json::field::{
    Object, count, expected, items, list, owned_text, pair, text, unknown_word,
};
use crate::plan::{self, ColumnId, DataType, Expr, Literal, SortKey};
use crate::property::{
    Distribution, HashFunction, Hashing, Have, Need, Partitioning, StreamHave, StreamNeed,
    WorkerHave, WorkerNeed,
};
use crate::stack::descend;

impl Reader<'_> {
    /// A column by its id, or by its bare name if that leaves no doubt.
    pub fn column(&self, value: &Value) -> Result<ColumnId> {
        let name = text(value)?;
        if let Some(id) = self.ids.get(name) {
            return Ok(*id);
        }
        let bearers = self.columns.iter().filter(|(_, column)| *column.name == *name);
        let mut found: Vec<ColumnId> = bearers.map(|(id, _)| id).collect();
        if found.iter().any(|id| self.nearby.contains(id)) {
            found.retain(|id| self.nearby.contains(id));
        }
        match found[..] {
            [id] => Ok(id),
            [] => {
                let hint = did_you_mean(name, self.ids.keys().copied());
                Err(malformed(format!("there is no column `{name}`{hint}")))
            }
            _ => Err(malformed(format!("several columns are named `{name}`; use an id"))),
        }
    }

    pub fn column_list(&self, value: &Value) -> Result<Vec<ColumnId>> {
        list(value, |column| self.column(column))
    }

    pub fn columns_in(&self, object: &Object, key: &'static str) -> Result<Vec<ColumnId>> {
        object.list(key, |column| self.column(column))
    }

    pub fn column_pair(&self, value: &Value) -> Result<(ColumnId, ColumnId)> {
        pair(value, |first| self.column(first), |second| self.column(second))
    }

    pub fn order_in(&self, object: &Object, key: &'static str) -> Result<Vec<SortKey>> {
        object.list(key, |value| {
            Object::read(value, |key| {
                Ok(SortKey {
                    column: key.required("column", |column| self.column(column))?,
                    descending: key.flag("descending")?,
                    nulls_first: key.flag("nulls_first")?,
                })
            })
        })
    }

    pub fn expr(&self, value: &Value) -> Result<Expr> {
        match value {
            Value::String(_) => self.column(value).map(Expr::Column),
            Value::Object(fields) if fields.contains_key("is") || fields.contains_key("call") => {
                Object::read(value, |form| {
                    let args = form.or_default("args", items)?.iter();
                    compound(
                        form,
                        args.map(|arg| descend(|| self.expr(arg))).collect::<Result<_>>()?,
                    )
                })
            }
            Value::Object(_) => literal(value).map(Expr::Literal),
            _ => Err(expected("a column's id or an object", value)),
        }
    }

    pub fn hashing(&self, object: &Object) -> Result<Hashing> {
        let function = HashFunction {
            name: object.optional("function", owned_text)?,
            buckets: object.optional("buckets", count)?,
        };
        Ok(Hashing { keys: self.columns_in(object, "keys")?, function })
    }

    pub fn partitioning(&self, object: &Object) -> Result<Partitioning> {
        let (name, is_ordered) =
            (object.required("distribution", owned_text)?, object.flag("ordered")?);
        Ok(Distribution { name, is_ordered }.on(self.order_in(object, "order")?))
    }

    pub fn need(&self, value: &Value) -> Result<Need> {
        let workers = |level: &Object| match level.required("kind", text)? {
            "any" => Ok(WorkerNeed::Any),
            "single" => Ok(WorkerNeed::Single),
            "clustered" => self.columns_in(level, "keys").map(WorkerNeed::Clustered),
            "hashed" => self.hashing(level).map(WorkerNeed::Hashed),
            "replicated" => Ok(WorkerNeed::Replicated),
            "spread" => Ok(WorkerNeed::Spread),
            "custom" => self.partitioning(level).map(WorkerNeed::Custom),
            other => Err(unknown_word(
                other,
                &["any", "single", "clustered", "hashed", "replicated", "spread", "custom"],
            )),
        };
        let streams = |level: &Object| match level.required("kind", text)? {
            "any" => Ok(StreamNeed::Any),
            "one" => Ok(StreamNeed::One),
            "fixed" => Ok(StreamNeed::Fixed),
            "clustered" => self.columns_in(level, "keys").map(StreamNeed::Clustered),
            "hashed" => self.hashing(level).map(StreamNeed::Hashed),
            other => Err(unknown_word(other, &["any", "one", "fixed", "clustered", "hashed"])),
        };
        Object::read(value, |need| {
            Ok(Need {
                workers: need.or_default("workers", |level| Object::read(level, workers))?,
                streams: need.or_default("streams", |level| Object::read(level, streams))?,
                grouped: self.columns_in(need, "grouped")?,
                sorted: self.order_in(need, "sorted")?,
            })
        })
    }

    pub fn have(&self, value: &Value) -> Result<Have> {
        let streams = |level: &Object| match level.required("kind", text)? {
            "one" => Ok(StreamHave::One),
            "hashed" => self.hashing(level).map(StreamHave::Hashed),
            "fixed" => Ok(StreamHave::Fixed),
            "multiple" => Ok(StreamHave::Multiple),
            other => Err(unknown_word(other, &["one", "hashed", "fixed", "multiple"])),
        };
        Object::read(value, |have| {
            Ok(Have {
                workers: have.required("workers", |level| self.worker_have(level))?,
                streams: have.required("streams", |level| Object::read(level, streams))?,
                sorted: self.order_in(have, "sorted")?,
            })
        })
    }

    pub fn worker_have(&self, value: &Value) -> Result<WorkerHave> {
        Object::read(value, |level| match level.required("kind", text)? {
            "single" => Ok(WorkerHave::Single),
            "hashed" => self.hashing(level).map(WorkerHave::Hashed),
            "replicated" => Ok(WorkerHave::Replicated),
            "unknown" => Ok(WorkerHave::Unknown),
            "custom" => self.partitioning(level).map(WorkerHave::Custom),
            other => {
                Err(unknown_word(other, &["single", "hashed", "replicated", "unknown", "custom"]))
            }
        })
    }
}

/// An operator or a call, over operands already read.
fn compound(form: &Object, mut args: Vec<Expr>) -> Result<Expr> {
    if let Some(function) = form.optional("call", owned_text)? {
        let (data_type, volatile) = (form.required("type", data_type)?, form.flag("volatile")?);
        return Ok(Expr::Call { function, args, data_type, volatile });
    }
    let name = form.required("is", text)?;
    let comparison = COMPARISONS.iter().find(|(_, sign)| *sign == name);
    let given = args.len();
    let mut first = || Box::new(args.remove(0));
    Ok(match (name, comparison, given) {
        (_, Some((comparison, _)), 2) => Expr::Compare(*comparison, first(), first()),
        ("NOT", _, 1) => Expr::Not(first()),
        ("IS NULL", _, 1) => Expr::IsNull(first()),
        ("CAST", _, 1) => Expr::Cast(first(), form.required("type", data_type)?),
        ("IN", _, 1..) => Expr::InList(first(), args),
        ("AND", ..) => Expr::And(args),
        ("OR", ..) => Expr::Or(args),
        ("NOT" | "IS NULL" | "CAST" | "IN", ..) | (_, Some(_), _) => {
            return Err(malformed(format!("`{name}` cannot take {given} operands")));
        }
        _ => {
            let mut known = vec!["AND", "OR", "NOT", "IS NULL", "IN", "CAST"];
            known.extend(COMPARISONS.map(|(_, sign)| sign));
            return Err(unknown_word(name, &known));
        }
    })
}

pub(super) fn literal(value: &Value) -> Result<Literal> {
    let is_null = value.get("value").is_some_and(Value::is_null);
    Object::read(value, |constant| {
        let data_type = constant.required("type", data_type)?;
        if let Some(raw) = constant.optional("raw", text)? {
            let value = match data_type {
                DataType::Real | DataType::Double => raw.parse().map(plan::Value::Float),
                _ => raw.parse().map(plan::Value::Integer),
            };
            let value = value.map_err(|_| malformed(format!("`{raw}` is not a whole number")))?;
            return Ok(Literal { value, data_type });
        }
        if is_null {
            constant.ignore(&["value"]);
            return Ok(Literal::null(data_type));
        }
        constant.required("value", |value| match value {
            Value::Number(_) | Value::Bool(_) => Literal::parse(&value.to_string(), data_type),
            _ => Literal::parse(text(value)?, data_type),
        })
    })
}

pub(super) fn data_type(value: &Value) -> Result<DataType> {
    text(value)?.parse().map_err(|error: crate::Error| malformed(error.to_string()))
}
