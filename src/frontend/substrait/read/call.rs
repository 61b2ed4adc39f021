//! What calls of aggregate and window functions have in common.

use ::substrait::proto::aggregate_function::AggregationInvocation;
use ::substrait::proto::{FunctionArgument, FunctionOption, Type};

use super::arithmetic::{ADDED_DIGITS, with_digits};
use super::coerce::is_number;
use super::expr::Place;
use super::option::Options;
use super::value::retained;
use super::{Reader, malformed};
use crate::Result;
use crate::frontend::substrait::decimal::{self, MAX_DIGITS};
use crate::optimizer::normalize::tree::scalar::with_plain_zero;
use crate::plan::{ColumnId, DataType, Expr};

/// The fields that every message for a call has.
#[derive(Clone, Copy)]
pub(super) struct Written<'p> {
    pub reference: u32,
    pub arguments: &'p [FunctionArgument],
    pub options: &'p [FunctionOption],
    pub output_type: Option<&'p Type>,
}

pub(super) struct Call {
    pub function: String,
    /// Of the types that the function takes.
    pub args: Vec<Expr>,
    pub distinct: bool,
    pub ignores_nulls: bool,
    /// The type that the function gives.
    pub result: DataType,
    /// The type that the plan wants in its place.
    declared: Option<DataType>,
    is_zero_on_no_rows: bool,
}

impl Reader<'_> {
    pub(super) fn call(
        &mut self,
        written: Written,
        invocation: AggregationInvocation,
        place: &mut Place,
        is_window: bool,
    ) -> Result<Call> {
        let name = self.name(written.reference)?;
        let (mut args, words) = self.arguments(written.arguments, place, !is_window)?;
        let options = Options::choose(name.stem(), written.options, &[])?;
        let is_population =
            options.get("distribution").or(words.first().map(String::as_str)) == Some("POPULATION");
        let function = match name.stem() {
            "sum0" => "sum",
            "any_value" => "first_value",
            "approx_count_distinct" => "approx_distinct",
            "std_dev" if is_population => "stddev_pop",
            "std_dev" => "stddev",
            "variance" if is_population => "var_pop",
            "variance" => "var",
            _ if !words.is_empty() => {
                return Err(malformed(format!("`{}` takes no `{}`", name.text, words[0])));
            }
            other => other,
        };

        let distinct =
            invocation == AggregationInvocation::Distinct && !matches!(function, "min" | "max");
        if function == "count"
            && !distinct
            && matches!(&args[..], [Expr::Literal(one)] if !one.is_null())
        {
            args.clear();
        }
        let declared = written.output_type.map(|it| self.data_type(it)).transpose()?;
        if let ("avg", true, [value]) = (function, name.is_standard, &mut args[..]) {
            *value = self.averaged(value.clone(), declared.as_ref())?;
        }
        let given: Vec<_> = args.iter().map(|arg| self.type_of(arg)).collect();
        let declared = declared.map(|declared| retained(declared, &given));
        let (taken, result) =
            match (known_types(function, &given, is_window), self.engine, &declared) {
                (Some(types), ..) => types,
                (None, Some(engine), _) => engine.call_types(function, &given, is_window)?,
                (None, None, Some(declared)) => (given, declared.clone()),
                (None, None, None) => {
                    return Err(malformed(format!("the output type of `{function}` is missing")));
                }
            };
        let args = args.into_iter().zip(taken).map(|(arg, to)| {
            Ok(match self.cast(arg, to)? {
                // These widen integers themselves, and a cast would keep them from moving below a join.
                Expr::Cast(value, to)
                    if !is_window
                        && self.type_of(&value).is_integer()
                        && matches!(
                            (function, &to),
                            ("sum", DataType::BigInt) | ("avg", DataType::Double)
                        ) =>
                {
                    *value
                }
                arg if distinct => with_plain_zero(arg, &self.workspace.columns),
                arg => arg,
            })
        });
        Ok(Call {
            function: function.into(),
            args: args.collect::<Result<_>>()?,
            distinct,
            ignores_nulls: name.stem() == "any_value"
                && options.get("ignore_nulls") != Some("FALSE"),
            result,
            declared,
            is_zero_on_no_rows: name.stem() == "sum0",
        })
    }

    /// The value in a type whose average the engine gets right to the last digit of `declared`. That
    /// of integers it would take through doubles.
    fn averaged(&self, value: Expr, declared: Option<&DataType>) -> Result<Expr> {
        let own = self.type_of(&value);
        match (value, decimal::digits(&own), declared) {
            // We write the digits that the engine adds by itself as a cast.
            (Expr::Cast(value, _), Some(_), _) if self.is_from_us => Ok(*value),
            (value, _, Some(declared)) if own.is_integer() && declared.is_integer() => {
                self.cast(value, with_digits(19, 0, false))
            }
            (value, Some((whole, scale)), Some(DataType::Decimal { scale: kept, .. }))
                if !self.is_from_us =>
            {
                let scale = scale.max((kept + 1).saturating_sub(ADDED_DIGITS));
                let is_wide = whole + scale + ADDED_DIGITS > MAX_DIGITS && self.engine.is_some();
                self.cast(value, with_digits(whole, scale, is_wide))
            }
            (value, ..) => Ok(value),
        }
    }

    /// What the plan means by a call whose result is in `output`.
    pub(super) fn value_of(&self, read: &Call, output: ColumnId) -> Result<Expr> {
        let mut value = Expr::from(output);
        if read.is_zero_on_no_rows {
            let zero = self.cast(0.into(), read.result.clone())?;
            value = Expr::call("coalesce", vec![value, zero], read.result.clone());
        }
        match (&read.result, read.declared.clone()) {
            // The values are the same, so a cast could only fail.
            (DataType::Decimal { scale: had, .. }, Some(DataType::Decimal { scale, .. }))
                if *had == scale =>
            {
                Ok(value)
            }
            (_, Some(declared)) => self.cast(value, declared),
            (_, None) => Ok(value),
        }
    }
}

/// The types that one of the common functions takes in place of `given`, and gives.
fn known_types(
    function: &str,
    given: &[DataType],
    is_window: bool,
) -> Option<(Vec<DataType>, DataType)> {
    use DataType::{BigInt, Boolean, Decimal, Double};
    let unary = |taken: &DataType, result: &DataType| Some((vec![taken.clone()], result.clone()));
    let wider = |digits: &u8, more: u8| (digits + more).min(38);
    match (function, given) {
        ("count", [] | [_]) => Some((given.to_vec(), BigInt)),
        ("min" | "max" | "first_value" | "last_value", [value]) => unary(value, value),
        ("sum", [value @ Decimal { precision, scale }]) => {
            unary(value, &Decimal { precision: wider(precision, 10), scale: *scale })
        }
        ("avg", [value @ Decimal { precision, scale }]) => {
            unary(value, &Decimal { precision: wider(precision, 4), scale: wider(scale, 4) })
        }
        ("sum", [value]) if value.is_integer() => unary(&BigInt, &BigInt),
        ("sum" | "avg" | "stddev" | "stddev_pop" | "var" | "var_pop", [value])
            if is_number(value) =>
        {
            unary(&Double, &Double)
        }
        ("bool_and" | "bool_or", [Boolean]) => unary(&Boolean, &Boolean),
        _ if !is_window => None,
        ("row_number" | "rank" | "dense_rank", []) => Some((Vec::new(), BigInt)),
        ("percent_rank" | "cume_dist", []) => Some((Vec::new(), Double)),
        ("ntile", [count]) if count.is_integer() => unary(&BigInt, &BigInt),
        ("lag" | "lead", [value]) => unary(value, value),
        ("lag" | "lead" | "nth_value", [value, count]) if count.is_integer() => {
            Some((vec![value.clone(), BigInt], value.clone()))
        }
        ("lag" | "lead", [value, count, _]) if count.is_integer() => {
            Some((vec![value.clone(), BigInt, value.clone()], value.clone()))
        }
        _ => None,
    }
}
