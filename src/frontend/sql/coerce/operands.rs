//! Operands that DataFusion would take in a form that gives a wrong result, or none.

use std::mem::take;

use datafusion::arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType};
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::{
    Expr, ExprSchemable, SortExpr, WindowFrameBound, WindowFrameUnits, cast,
};

use crate::frontend::sql::bridge::intervals;

pub(super) fn mend(expr: &mut Expr, schema: &DFSchema) -> Result<()> {
    match expr {
        // 9.9 rounds to 10.0, which has one more digit.
        Expr::ScalarFunction(call) if matches!(call.name(), "ceil" | "floor") => {
            if let [value] = &mut call.args[..]
                && let DataType::Decimal128(digits, scale @ 1..) = value.get_type(schema)?
                && digits < DECIMAL128_MAX_PRECISION
            {
                *value = cast(take(value), DataType::Decimal128(digits + 1, scale));
            }
            Ok(())
        }
        Expr::AggregateFunction(call) if !call.func.supports_within_group_clause() => {
            order_by_length(&mut call.params.order_by, schema)
        }
        Expr::WindowFunction(call) => {
            let (frame, order) = (&mut call.params.window_frame, &mut call.params.order_by);
            if frame.units == WindowFrameUnits::Range {
                let is_free = |it: &WindowFrameBound| {
                    it.is_unbounded() || *it == WindowFrameBound::CurrentRow
                };
                if !is_free(&frame.start_bound) || !is_free(&frame.end_bound) {
                    return Ok(());
                }
                // Without a distance the two are the same, and GROUPS takes keys of any type.
                let has_no_range = |key: DataType| {
                    key.is_nested()
                        || key.is_binary()
                        || matches!(
                            key,
                            DataType::Time32(_) | DataType::Time64(_) | DataType::Duration(_)
                        )
                };
                if order.iter().any(|key| key.expr.get_type(schema).is_ok_and(has_no_range)) {
                    frame.units = WindowFrameUnits::Groups;
                }
            }
            order_by_length(order, schema)
        }
        _ => Ok(()),
    }
}

/// Sorts intervals as they compare.
pub(super) fn order_by_length(order: &mut [SortExpr], schema: &DFSchema) -> Result<()> {
    for SortExpr { expr, .. } in order {
        if expr.get_type(schema).is_ok_and(|it| it == intervals::INTERVAL) {
            *expr = intervals::length().call(vec![take(expr)]);
        }
    }
    Ok(())
}
