//! The operators that DataFusion would refuse, or compute with a loss.

use std::mem::take;

use datafusion::arrow::datatypes::DataType::{Duration, Interval};
use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr};
use datafusion::logical_expr::{Expr, ExprSchemable, cast};
use datafusion::sql::sqlparser::ast::BinaryOperator;

use super::intervals::{self, INTERVAL};

#[derive(Debug)]
pub(crate) struct Arithmetic;

impl ExprPlanner for Arithmetic {
    fn plan_binary_op(
        &self,
        mut expr: RawBinaryExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawBinaryExpr>> {
        let RawBinaryExpr { op, left, right } = &mut expr;
        let type_of = |operand: &Expr| operand.get_type(schema).unwrap_or(DataType::Null);
        match op {
            // A date plus hours is a timestamp. DataFusion would give a date, and drop the hours.
            BinaryOperator::Plus | BinaryOperator::Minus => {
                let types = [type_of(left), type_of(right)];
                let (date, added) = match &types {
                    [DataType::Date32, Interval(_) | Duration(_)] => (left, right),
                    [Interval(_) | Duration(_), DataType::Date32] => (right, left),
                    _ => return Ok(PlannerResult::Original(expr)),
                };
                if !is_whole_days(added)? {
                    *date = cast(take(date), DataType::Timestamp(TimeUnit::Nanosecond, None));
                }
            }
            BinaryOperator::Multiply => {
                let (interval, factor) = match (type_of(left), type_of(right)) {
                    (INTERVAL, factor) if factor.is_integer() => (left, right),
                    (factor, INTERVAL) if factor.is_integer() => (right, left),
                    _ => return Ok(PlannerResult::Original(expr)),
                };
                let args = vec![take(interval), cast(take(factor), DataType::Int64)];
                return Ok(PlannerResult::Planned(intervals::multiple().call(args)));
            }
            // DataFusion would cut a quotient of decimals short: `1 / 3.0` to `0.3333`.
            BinaryOperator::Divide => {
                let types = [type_of(left), type_of(right)];
                if types.iter().any(DataType::is_decimal) && types.iter().all(DataType::is_numeric)
                {
                    for operand in [left, right] {
                        *operand = cast(take(operand), DataType::Float64);
                    }
                }
            }
            _ => {}
        }
        Ok(PlannerResult::Original(expr))
    }
}

/// Whether it spells out its intervals, and none has a part of a day.
fn is_whole_days(interval: &Expr) -> Result<bool> {
    let has = |is_whole: bool| {
        interval.exists(|part| {
            Ok(matches!(part, Expr::Literal(ScalarValue::IntervalMonthDayNano(Some(it)), _)
                if (it.nanoseconds == 0) == is_whole))
        })
    };
    Ok(has(true)? && !has(false)?)
}
