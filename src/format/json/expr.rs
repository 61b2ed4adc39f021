//! Columns, literals and expressions. The comments are the descriptions in the schema.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value as Json;

use super::malformed;
use super::mirror::{Mirror, Reader, Writer, mirror};
use crate::Result;
use crate::error::did_you_mean;
use crate::format::{COMPARISONS, word};
use crate::json::{TextOr, brief, file_type, omitted};
use crate::plan::{self, ColumnId, DataType, Value};
use crate::stack::descend;

pub(super) type Columns = Vec<Column>;
pub(super) type Order = Vec<SortKey>;
pub(super) type Expr = TextOr<Box<Term>>;
pub(super) type Literal = Box<Term>;

/// The id of one of the plan's columns.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Column(String);

mirror! {
    struct SortKey for plan::SortKey {
        column: Column,
        descending: bool = "omitted",
        nulls_first: bool = "omitted",
    }
}

file_type! {
    /// An operator, a call or a literal.
    #[derive(Default)]
    #[serde(deny_unknown_fields)]
    #[cfg_attr(test, schemars(extend("oneOf" = [
        {"required": ["is", "args"]}, {"required": ["call", "type", "args"]},
        {"required": ["value", "type"]}, {"required": ["raw", "type"]},
    ])))]
    struct Term {
        /// =, <>, <, <=, >, >=, IS NOT DISTINCT FROM, AND, OR, NOT, IS NULL, IN or CAST.
        is: Option<String> = "omitted",
        call: Option<Arc<str>> = "omitted",
        /// A literal as text, or null.
        #[serde(deserialize_with = "even_null")]
        value: Option<Json> = "omitted",
        /// The bits or the count behind a value that has no text, such as a NaN with a sign.
        raw: Option<String> = "omitted",
        r#type: Option<String> = "omitted",
        volatile: bool = "omitted",
        args: Option<Vec<Expr>> = "omitted",
    }
}

fn even_null<'de, D: Deserializer<'de>>(value: D) -> Result<Option<Json>, D::Error> {
    Json::deserialize(value).map(Some)
}

impl Mirror<ColumnId> for Column {
    fn of(id: &ColumnId, writer: &Writer) -> Self {
        Self(writer.names.column(*id).into())
    }

    /// By its id, or by its bare name if that leaves no doubt.
    fn read(self, reader: &Reader) -> Result<ColumnId> {
        let Self(name) = self;
        if let Some(id) = reader.ids.get(&name) {
            return Ok(*id);
        }
        let bearers = reader.columns.iter().filter(|(_, column)| *column.name == *name);
        let mut found: Vec<ColumnId> = bearers.map(|(id, _)| id).collect();
        if found.iter().any(|id| reader.nearby.contains(id)) {
            found.retain(|id| reader.nearby.contains(id));
        }
        match found[..] {
            [id] => Ok(id),
            [] => {
                let hint = did_you_mean(&name, reader.ids.keys().map(String::as_str));
                Err(malformed(format!("there is no column `{name}`{hint}")))
            }
            _ => Err(malformed(format!("several columns are named `{name}`; use an id"))),
        }
    }
}

impl Mirror<plan::Expr> for Expr {
    fn of(expr: &plan::Expr, writer: &Writer) -> Self {
        use plan::Expr as E;
        let is = |operator: &str| Term { is: Some(operator.into()), ..Term::default() };
        let term = match expr {
            E::Column(column) => return Self::Text(Column::of(column, writer).0),
            E::Literal(literal) => return Self::Object(Mirror::of(literal, writer)),
            E::Compare(comparison, ..) => is(word(&COMPARISONS, *comparison)),
            E::And(_) => is("AND"),
            E::Or(_) => is("OR"),
            E::Not(_) => is("NOT"),
            E::IsNull(_) => is("IS NULL"),
            E::InList(..) => is("IN"),
            E::Cast(_, target) => Term { r#type: Some(target.to_string()), ..is("CAST") },
            E::Call { function, data_type, volatile, .. } => Term {
                call: Some(function.clone()),
                r#type: Some(data_type.to_string()),
                volatile: *volatile,
                ..Term::default()
            },
        };
        let args = expr.operands().map(|operand| descend(|| Self::of(operand, writer)));
        Self::Object(Box::new(Term { args: Some(args.collect()), ..term }))
    }

    fn read(self, reader: &Reader) -> Result<plan::Expr> {
        use plan::Expr as E;
        let mut term = match self {
            Self::Text(name) => return Column(name).read(reader).map(E::Column),
            Self::Object(term) => term,
        };
        let (name, function) = (term.is.take(), term.call.take());
        if name.is_none() && function.is_none() {
            return term.read(reader).map(E::Literal);
        }
        if name.is_some() && function.is_some() || term.value.is_some() || term.raw.is_some() {
            return Err(malformed(ONE_FORM));
        }
        let args = term.args.take().into_iter().flatten().map(|arg| descend(|| arg.read(reader)));
        let mut args = args.collect::<Result<Vec<_>>>()?;
        if let Some(function) = function {
            return Ok(E::Call {
                function,
                args,
                data_type: term.data_type()?,
                volatile: term.volatile,
            });
        }
        let (name, given) = (name.unwrap_or_default(), args.len());
        let comparison = COMPARISONS.iter().find(|(_, sign)| *sign == name);
        let mut first = || Box::new(args.remove(0));
        Ok(match (&*name, comparison, given) {
            (_, Some((comparison, _)), 2) => E::Compare(*comparison, first(), first()),
            ("NOT", _, 1) => E::Not(first()),
            ("IS NULL", _, 1) => E::IsNull(first()),
            ("CAST", _, 1) => E::Cast(first(), term.data_type()?),
            ("IN", _, 1..) => E::InList(first(), args),
            ("AND", ..) => E::And(args),
            ("OR", ..) => E::Or(args),
            ("NOT" | "IS NULL" | "CAST" | "IN", ..) | (_, Some(_), _) => {
                return Err(malformed(format!("`{name}` cannot take {given} operands")));
            }
            _ => {
                let signs = COMPARISONS.map(|(_, sign)| sign).join(", ");
                return Err(malformed(format!(
                    "`{name}` is not one of AND, OR, NOT, IS NULL, IN, CAST, {signs}"
                )));
            }
        })
    }
}

const ONE_FORM: &str = "an expression has one of `is`, `call`, `value` and `raw`";

impl Term {
    fn data_type(&self) -> Result<DataType> {
        DataType::from_written(self.r#type.as_ref().ok_or_else(|| malformed("`type` is missing"))?)
    }
}

impl Mirror<plan::Literal> for Literal {
    fn of(literal: &plan::Literal, _: &Writer) -> Self {
        let (text, data_type) = (literal.to_string(), &literal.data_type);
        let reads_back = || plan::Literal::parse(&text, data_type.clone()).as_ref() == Ok(literal);
        let (value, raw) = match literal.value {
            Value::Null => (Some(Json::Null), None),
            Value::Float(bits) if !reads_back() => (None, Some(bits.to_string())),
            Value::Integer(number) if !reads_back() => (None, Some(number.to_string())),
            _ => (Some(text.into()), None),
        };
        Box::new(Term { value, raw, r#type: Some(data_type.to_string()), ..Term::default() })
    }

    fn read(self, _: &Reader) -> Result<plan::Literal> {
        let data_type = self.data_type()?;
        match *self {
            Term { is: None, call: None, args: None, value: Some(value), raw: None, .. } => {
                match value {
                    Json::Null => Ok(plan::Literal::null(data_type)),
                    Json::String(text) => plan::Literal::parse(&text, data_type),
                    Json::Number(_) | Json::Bool(_) => {
                        plan::Literal::parse(&value.to_string(), data_type)
                    }
                    other => Err(malformed(format!("expected a string, found {}", brief(&other)))),
                }
            }
            Term { is: None, call: None, args: None, value: None, raw: Some(raw), .. } => {
                let value = match data_type {
                    DataType::Real | DataType::Double => raw.parse().map(Value::Float),
                    _ => raw.parse().map(Value::Integer),
                };
                let value =
                    value.map_err(|_| malformed(format!("`{raw}` is not a whole number")))?;
                Ok(plan::Literal { value, data_type })
            }
            _ => Err(malformed(ONE_FORM)),
        }
    }
}
