//! Types and literals.

use ::substrait::proto::expression::cast::FailureBehavior;
use ::substrait::proto::expression::literal::user_defined::{TypeAnchorType, Val};
use ::substrait::proto::expression::literal::{self, LiteralType};
use ::substrait::proto::expression::{Literal as Constant, RexType};
use ::substrait::proto::r#type::{self, Kind, Nullability};
use ::substrait::proto::{Expression, Type};

use super::Writer;
use super::message::new;
use crate::Result;
use crate::frontend::substrait::interval::{self, Interval, NANOS_PER_SECOND};
use crate::frontend::substrait::names::FAR_TIMESTAMP;
use crate::plan::{ColumnId, DataType, Expr, Literal, Value};

const NANOSECONDS: i32 = 9;

impl Writer<'_> {
    pub(super) fn data_type(&mut self, data_type: &DataType, is_nullable: bool) -> Type {
        let (nullability, precision) = (nullability(is_nullable), NANOSECONDS);
        let kind = match data_type {
            DataType::Boolean => Kind::Bool(new!(r#type::Boolean, nullability)),
            DataType::TinyInt => Kind::I8(new!(r#type::I8, nullability)),
            DataType::SmallInt => Kind::I16(new!(r#type::I16, nullability)),
            DataType::Int => Kind::I32(new!(r#type::I32, nullability)),
            DataType::BigInt => Kind::I64(new!(r#type::I64, nullability)),
            DataType::Real => Kind::Fp32(new!(r#type::Fp32, nullability)),
            DataType::Double => Kind::Fp64(new!(r#type::Fp64, nullability)),
            &DataType::Decimal { precision, scale } => {
                let (precision, scale) = (i32::from(precision), i32::from(scale));
                Kind::Decimal(new!(r#type::Decimal, precision, scale, nullability))
            }
            DataType::Varchar => Kind::String(new!(r#type::String, nullability)),
            DataType::Date => Kind::Date(new!(r#type::Date, nullability)),
            DataType::Timestamp => {
                Kind::PrecisionTimestamp(new!(r#type::PrecisionTimestamp, precision, nullability))
            }
            DataType::Other(name) if **name == *FAR_TIMESTAMP => Kind::PrecisionTimestamp(new!(
                r#type::PrecisionTimestamp,
                precision = 6,
                nullability
            )),
            DataType::State | DataType::Filter => Kind::Binary(new!(r#type::Binary, nullability)),
            DataType::Other(name) if **name == *interval::TYPE_NAME => {
                Kind::IntervalCompound(new!(r#type::IntervalCompound, precision, nullability))
            }
            DataType::Other(name) => {
                let type_reference = self.extensions.data_type(name);
                Kind::UserDefined(new!(r#type::UserDefined, type_reference, nullability))
            }
        };
        new!(Type, kind)
    }

    pub(super) fn column_type(&mut self, column: ColumnId) -> Type {
        let is_nullable = !self.never_null.contains(&column);
        match self.states.get(&column).cloned().as_deref() {
            None => self.data_type(&self.plan.columns[column].data_type, is_nullable),
            Some([only]) => self.data_type(only, is_nullable),
            Some(parts) => {
                let types = parts.iter().map(|part| self.data_type(part, false)).collect();
                new!(Type, kind = Kind::Struct(record(types, is_nullable)))
            }
        }
    }

    /// The name of a column in a schema, and then those of its members.
    pub(super) fn field_names(&self, column: ColumnId) -> Vec<String> {
        let name = self.plan.columns[column].name.to_string();
        match self.states.get(&column).map(Vec::len) {
            Some(2) => vec![name, "sum".into(), "count".into()],
            _ => vec![name],
        }
    }

    /// A constant in the very type of its column.
    pub(super) fn cell(
        &mut self,
        value: &Expr,
        column: ColumnId,
        is_nullable: bool,
    ) -> Result<Expression> {
        let mut cell = self.expr(value, &[])?;
        if let Some(RexType::Literal(constant)) = &mut cell.rex_type {
            match &mut constant.literal_type {
                Some(LiteralType::Null(data_type)) => *data_type = self.column_type(column),
                _ => constant.nullable = is_nullable,
            }
        }
        Ok(cell)
    }

    pub(super) fn literal(&mut self, literal: &Literal) -> Expression {
        constant(match (&literal.value, &literal.data_type) {
            (Value::Null, data_type) => LiteralType::Null(self.data_type(data_type, true)),
            (Value::Boolean(truth), _) => LiteralType::Boolean(*truth),
            (&Value::Integer(number), data_type) => match *data_type {
                DataType::TinyInt => LiteralType::I8(number as i32),
                DataType::SmallInt => LiteralType::I16(number as i32),
                DataType::Int => LiteralType::I32(number as i32),
                DataType::Date => LiteralType::Date(number as i32),
                DataType::Decimal { precision, scale } => {
                    let (value, precision, scale) =
                        (number.to_le_bytes().into(), precision.into(), scale.into());
                    LiteralType::Decimal(literal::Decimal { value, precision, scale })
                }
                DataType::Timestamp if i64::try_from(number).is_err() => moment(number / 1000, 6),
                DataType::Timestamp => moment(number, NANOSECONDS),
                _ => LiteralType::I64(number as i64),
            },
            (&Value::Float(bits), to) => match f64::from_bits(bits) {
                // The JSON form would have `null` in its place.
                number if !number.is_finite() => {
                    let text = constant(LiteralType::String(
                        number.to_string().replace("inf", "Infinity"),
                    ));
                    return self.cast(text, to, false, FailureBehavior::ThrowException);
                }
                number if *to == DataType::Real => LiteralType::Fp32(number as f32),
                number => LiteralType::Fp64(number),
            },
            _ if let Some(Interval { months, days, nanos }) = Interval::of(literal)
                && let Ok(seconds) = i32::try_from(nanos / NANOS_PER_SECOND) =>
            {
                let (years, months) = ((months / 12) as i32, (months % 12) as i32);
                let (days, subseconds, precision) =
                    (days as i32, nanos % NANOS_PER_SECOND, NANOSECONDS);
                LiteralType::IntervalCompound(literal::IntervalCompound {
                    interval_year_to_month: Some(literal::IntervalYearToMonth { years, months }),
                    interval_day_to_second: Some(literal::IntervalDayToSecond {
                        days,
                        seconds,
                        precision,
                        subseconds,
                    }),
                })
            }
            (Value::Text(text), DataType::Other(name))
                if **name == *FAR_TIMESTAMP
                    && let Ok(Literal { value: Value::Integer(nanos), .. }) =
                        Literal::parse(text, DataType::Timestamp) =>
            {
                moment(nanos / 1000, 6)
            }
            (Value::Text(text), DataType::Other(name)) => {
                let type_anchor_type =
                    TypeAnchorType::TypeReference(self.extensions.data_type(name));
                let fields =
                    vec![new!(Constant, literal_type = LiteralType::String(text.to_string()))];
                let val = Val::Struct(literal::Struct { fields });
                LiteralType::UserDefined(new!(literal::UserDefined, type_anchor_type, val))
            }
            (Value::Text(text), _) => LiteralType::String(text.to_string()),
        })
    }
}

pub(super) fn integer(count: u64) -> Expression {
    constant(LiteralType::I64(count.try_into().unwrap_or(i64::MAX)))
}

pub(super) fn record(types: Vec<Type>, is_nullable: bool) -> r#type::Struct {
    new!(r#type::Struct, types, nullability = nullability(is_nullable))
}

fn moment(count: i128, precision: i32) -> LiteralType {
    LiteralType::PrecisionTimestamp(literal::PrecisionTimestamp { value: count as i64, precision })
}

fn constant(literal_type: LiteralType) -> Expression {
    new!(Expression, rex_type = RexType::Literal(new!(Constant, literal_type)))
}

fn nullability(is_nullable: bool) -> i32 {
    if is_nullable { Nullability::Nullable } else { Nullability::Required }.into()
}
