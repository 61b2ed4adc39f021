//! Our expressions as DataFusion's.

use datafusion::arrow::datatypes::DataType as Arrow;
use datafusion::common::ScalarValue;
use datafusion::execution::FunctionRegistry;
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::{
    Case, Expr as Df, Like, Operator, binary_expr, cast, lit, try_cast,
};

use super::{COMPARISONS, OPERATORS, Signature, arrow_type, refused};
use crate::frontend::sql::bridge::mended::{mended, sort_key};
use crate::frontend::sql::bridge::power::exact_power;
use crate::frontend::sql::bridge::types::{to_arrow, to_scalar};
use crate::frontend::sql::invalid;
use crate::plan::{ColumnId, Columns, Comparison, DataType, Expr, Literal, Value};
use crate::{Error, ErrorKind, Result};

/// Up to this length, comparing with each item of an `IN` list beats a hash table.
const SHORT_LIST: usize = 3;

/// The expression, ready for `create_physical_expr`: it needs no coercion and no simplifying.
///
/// If each resolved column has the Arrow type that `to_arrow` gives for it, so has the result.
pub(crate) fn to_datafusion(
    expr: &Expr,
    columns: &Columns,
    functions: &dyn FunctionRegistry,
    resolve: &dyn Fn(ColumnId) -> Result<Df>,
) -> Result<Df> {
    Exporter { columns, functions, resolve }.expr(expr)
}

/// The window function of this name, or else the aggregate function.
#[cfg(feature = "execute")]
pub(crate) fn window_function(
    name: &str,
    functions: &dyn FunctionRegistry,
) -> Result<datafusion::logical_expr::WindowFunctionDefinition> {
    let aggregate = |_| functions.udaf(name).map(Into::into);
    functions.udwf(name).map(Into::into).or_else(aggregate).map_err(|_| unknown(name))
}

struct Exporter<'a> {
    columns: &'a Columns,
    functions: &'a dyn FunctionRegistry,
    resolve: &'a dyn Fn(ColumnId) -> Result<Df>,
}

impl Exporter<'_> {
    fn expr(&self, expr: &Expr) -> Result<Df> {
        Ok(match expr {
            Expr::Column(column) => (self.resolve)(*column)?,
            Expr::Literal(literal) => lit(to_scalar(literal)?),
            // The binder leaves no such operands, but a host's plan may have them.
            Expr::Compare(comparison, left, right) if self.differ(left, right) => {
                let (operator, pair) =
                    (operator_of(*comparison), [left, right].map(|it| Expr::clone(it)));
                let types = Signature::of_operator(operator, &pair, self.columns)?.args;
                binary_expr(
                    self.argument(left, &types[0])?,
                    operator,
                    self.argument(right, &types[1])?,
                )
            }
            Expr::InList(value, list) if list.iter().any(|item| self.differ(value, item)) => {
                let equal =
                    |item: &Expr| Expr::clone(value).compare(Comparison::Equal, item.clone());
                self.balanced(&Vec::from_iter(list.iter().map(equal)), Operator::Or)?
            }
            Expr::Compare(comparison, left, right) => {
                let [left, right] = [left, right].map(|it| self.compared(it, *comparison));
                binary_expr(left?, operator_of(*comparison), right?)
            }
            Expr::And(parts) => self.balanced(parts, Operator::And)?,
            Expr::Or(parts) => self.balanced(parts, Operator::Or)?,
            Expr::Not(negated) => match self.expr(negated)? {
                Df::IsNull(value) => Df::IsNotNull(value),
                Df::Like(like) => Df::Like(Like { negated: !like.negated, ..like }),
                other => Df::Not(Box::new(other)),
            },
            Expr::IsNull(value) => self.expr(value)?.is_null(),
            Expr::InList(value, list) => {
                let (value, list) = (self.expr(value)?, self.all(list)?);
                if list.is_empty() || (list.len() <= SHORT_LIST && matches!(value, Df::Column(_))) {
                    let equalities = list.into_iter().map(|item| value.clone().eq(item));
                    equalities.reduce(Df::or).unwrap_or_else(|| lit(false))
                } else {
                    value.in_list(list, false)
                }
            }
            Expr::Call { function, .. } if expr.parameter_number().is_some() => {
                return Err(invalid(format!("the parameter {function} has no value")));
            }
            Expr::Cast(value, data_type) => cast(self.expr(value)?, to_arrow(data_type)?),
            Expr::Call { function, args, data_type, .. } => self.call(function, args, data_type)?,
        })
    }

    fn differ(&self, one: &Expr, other: &Expr) -> bool {
        let [one, other] = [one, other].map(|it| it.data_type(self.columns));
        one != other && ![one, other].iter().any(|it| matches!(it, DataType::Other(_)))
    }

    fn compared(&self, operand: &Expr, comparison: Comparison) -> Result<Df> {
        use Comparison::{Equal, NotDistinct, NotEqual};
        Ok(match (operand, arrow_type(operand, self.columns)?) {
            // A far year lies beyond all that nanoseconds hold.
            (
                &Expr::Literal(Literal { value: Value::Integer(nanos), .. }),
                Arrow::Timestamp(..),
            ) => {
                let nearest = nanos.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
                lit(ScalarValue::TimestampNanosecond(Some(nearest), None))
            }
            (_, own)
                if own.is_nested() && !matches!(comparison, Equal | NotEqual | NotDistinct) =>
            {
                sort_key(own).call(vec![self.expr(operand)?])
            }
            _ => self.expr(operand)?,
        })
    }

    fn all(&self, exprs: &[Expr]) -> Result<Vec<Df>> {
        exprs.iter().map(|expr| self.expr(expr)).collect()
    }

    /// DataFusion's AND and OR have two operands, and a chain of thousands would nest too deep.
    fn balanced(&self, parts: &[Expr], operator: Operator) -> Result<Df> {
        match parts {
            [] => Ok(lit(operator == Operator::And)),
            [only] => self.expr(only),
            _ => {
                let (left, right) = parts.split_at(parts.len().div_ceil(2));
                Ok(binary_expr(
                    self.balanced(left, operator)?,
                    operator,
                    self.balanced(right, operator)?,
                ))
            }
        }
    }

    fn call(&self, name: &str, args: &[Expr], data_type: &DataType) -> Result<Df> {
        let boxed = |expr: &Expr| self.expr(expr).map(Box::new);
        Ok(match (name, args) {
            ("negate", [value]) => Df::Negative(boxed(value)?),
            ("is true", [value]) => Df::IsTrue(boxed(value)?),
            ("is false", [value]) => Df::IsFalse(boxed(value)?),
            ("try_cast", [value]) => try_cast(self.expr(value)?, to_arrow(data_type)?),
            ("like" | "ilike", [text, pattern]) => {
                Df::Like(Like::new(false, boxed(text)?, boxed(pattern)?, None, name == "ilike"))
            }
            ("power", [base, exponent]) if *data_type == DataType::BigInt => {
                let whole = |arg| self.argument(arg, &Arrow::Int64);
                exact_power().call(vec![whole(base)?, whole(exponent)?])
            }
            ("case", [_, _, ..]) => self.case(None, args)?,
            ("case of", [value, arms @ ..]) if arms.len() > 1 => {
                self.case(Some(boxed(value)?), arms)?
            }
            // DataFusion cannot evaluate `coalesce`: it counts on its simplifier to do this.
            ("coalesce", [only]) => self.expr(only)?,
            ("coalesce", [first @ .., last]) => {
                let arm =
                    |value| boxed(value).map(|value| (Df::IsNotNull(value.clone()).into(), value));
                let arms = first.iter().map(arm).collect::<Result<_>>()?;
                Df::Case(Case::new(None, arms, Some(boxed(last)?)))
            }
            _ => self.function(name, args, &to_arrow(data_type)?)?,
        })
    }

    fn case(&self, value: Option<Box<Df>>, args: &[Expr]) -> Result<Df> {
        let boxed = |expr: &Expr| self.expr(expr).map(Box::new);
        let (arms, default) = args.as_chunks();
        let arms = arms.iter().map(|[when, then]| Ok((boxed(when)?, boxed(then)?)));
        Ok(Df::Case(Case::new(
            value,
            arms.collect::<Result<_>>()?,
            default.first().map(boxed).transpose()?,
        )))
    }

    /// A function may want or give another encoding than ours, so both ends may need a cast.
    fn function(&self, name: &str, args: &[Expr], result: &Arrow) -> Result<Df> {
        let operator = OPERATORS.iter().find(|(known, _)| *known == name);
        let (call, given) = if let (Some(&(_, operator)), Ok(pair)) = (operator, args.try_into()) {
            let Signature { args: types, result } =
                Signature::of_operator(operator, pair, self.columns)?;
            let (left, right) =
                (self.argument(&args[0], &types[0])?, self.argument(&args[1], &types[1])?);
            (binary_expr(left, operator, right), result)
        } else {
            let function = self.functions.udf(name).map_err(|_| unknown(name))?;
            let Signature { args: types, result } =
                Signature::of_function(&function, args, self.columns)?;
            let function = mended(function, &types);
            let args = args.iter().zip(&types).map(|(arg, wanted)| self.argument(arg, wanted));
            (
                Df::ScalarFunction(ScalarFunction::new_udf(function, args.collect::<Result<_>>()?)),
                result,
            )
        };
        Ok(if given == *result { call } else { cast(call, result.clone()) })
    }

    fn argument(&self, arg: &Expr, wanted: &Arrow) -> Result<Df> {
        Ok(match self.expr(arg)? {
            exact if arrow_type(arg, self.columns)? == *wanted => exact,
            Df::Literal(value, _) => lit(value.cast_to(wanted).map_err(refused)?),
            other => cast(other, wanted.clone()),
        })
    }
}

fn operator_of(comparison: Comparison) -> Operator {
    COMPARISONS[comparison as usize].1
}

pub(super) fn unknown(function: &str) -> Error {
    Error::new(ErrorKind::Plan, format!("the engine has no function `{function}`"))
}
