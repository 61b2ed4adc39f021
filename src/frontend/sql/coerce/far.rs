//! Timestamps outside the years 1678 to 2261, which nanoseconds in 64 bits do not reach.
//!
//! DataFusion makes nanoseconds of every date, text and coarser timestamp that it must convert. A
//! query that may meet a far year makes microseconds instead. Other queries keep the finer type.

use std::mem::take;

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::utils::base_type;
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::{
    BinaryExpr, Cast, Expr, ExprSchemable, LogicalPlan, TableScan, TryCast, cast, lit,
};

use crate::catalog::TableColumn;
use crate::frontend::sql::bridge::functions::LABEL;
use crate::frontend::sql::bridge::mended::nanoseconds_in;
use crate::frontend::sql::bridge::types::{moment, to_arrow};
use crate::frontend::sql::narrow::Narrowed;
use crate::frontend::sql::tables::Source;

/// Whether a constant of the query, or the range of a column that it names, has a far year.
pub(super) fn is_met(plan: &LogicalPlan) -> Result<bool> {
    let mut is_met = false;
    plan.apply_with_subqueries(|part| {
        if let LogicalPlan::TableScan(scan) = part {
            is_met |= columns_of(scan).into_iter().any(may_be_far);
        }
        part.apply_expressions(|expr| {
            is_met |= expr.exists(|it| Ok(text_of(it).is_some_and(is_far)))?;
            Ok(TreeNodeRecursion::Continue)
        })
    })?;
    Ok(is_met)
}

fn columns_of(scan: &TableScan) -> Vec<&TableColumn> {
    match Narrowed::of(scan) {
        Some(it) => it.positions.iter().map(|at| &it.whole.table.columns[*at]).collect(),
        None => Source::table_of(scan).into_iter().flat_map(|table| &table.columns).collect(),
    }
}

fn may_be_far(column: &TableColumn) -> bool {
    let Ok(arrow) = to_arrow(&column.data_type) else { return false };
    [&column.statistics.min, &column.statistics.max].into_iter().any(|bound| match bound {
        Some(bound) => !arrow.is_numeric() && is_far(&bound.to_string()),
        None => nanoseconds_in(&base_type(&arrow)) > 1,
    })
}

/// With a margin for the days that a query adds or cuts off.
fn is_far(text: &str) -> bool {
    moment(text).is_some_and(|it| !(1700..2240).contains(&chrono::Datelike::year(&it)))
}

/// The string constant within any casts.
fn text_of(expr: &Expr) -> Option<&str> {
    match expr {
        Expr::Literal(value, _) => value.try_as_str()?,
        other => text_of(operand_of_cast(other)?),
    }
}

fn operand_of_cast(expr: &Expr) -> Option<&Expr> {
    match expr {
        Expr::Cast(Cast { expr, .. }) | Expr::TryCast(TryCast { expr, .. }) => Some(expr),
        Expr::ScalarFunction(call) if call.name() == LABEL => call.args.first(),
        _ => None,
    }
}

fn is_nanoseconds(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Timestamp(TimeUnit::Nanosecond, _))
}

fn in_microseconds(timestamp: &DataType) -> DataType {
    let zone = if let DataType::Timestamp(_, zone) = timestamp { zone.clone() } else { None };
    DataType::Timestamp(TimeUnit::Microsecond, zone)
}

/// The type for values of these types in one column, if they differ and one is a timestamp.
pub(super) fn timestamp_among(types: &[DataType]) -> Option<DataType> {
    let types: Vec<_> = types.iter().map(base_type).filter(|it| !it.is_null()).collect();
    let timestamps = types.iter().filter(|it| matches!(it, DataType::Timestamp(..)));
    let zoned = timestamps.min_by_key(|it| matches!(it, DataType::Timestamp(_, None)))?;
    types.iter().any(|it| it != zoned).then(|| in_microseconds(zoned))
}

/// Makes a conversion to nanoseconds one to microseconds, unless that loses a constant's digits.
pub(super) fn widen(expr: &mut Expr, schema: &DFSchema) -> Result<()> {
    if let Expr::ScalarFunction(ScalarFunction { func, args }) = expr
        && let ("to_timestamp", [value]) = (func.name(), &mut args[..])
    {
        let (from, value) = (value.get_type(schema)?, value.clone());
        let seconds = DataType::Timestamp(TimeUnit::Second, None);
        match from {
            DataType::Int64 => *expr = cast(cast(value, seconds), expr.get_type(schema)?),
            _ if !from.is_numeric() => *expr = cast(value, expr.get_type(schema)?),
            _ => {}
        }
    }
    let is_fine = text_of(expr).and_then(moment).is_some_and(|it| {
        it.timestamp_subsec_nanos() % 1000 != 0 && it.timestamp_nanos_opt().is_some()
    });
    if let Expr::Cast(Cast { expr: value, field }) | Expr::TryCast(TryCast { expr: value, field }) =
        expr
        && is_nanoseconds(field.data_type())
        && let from = value.get_type(schema)?
        && !(is_fine || is_nanoseconds(&from) || from.is_numeric())
    {
        *field = (**field).clone().with_data_type(in_microseconds(field.data_type())).into();
    }
    Ok(())
}

/// Mends the casts that coercion has given to an expression's operands.
pub(super) fn widen_operands(expr: Expr, schema: &DFSchema) -> Result<Expr> {
    let mut has_nanoseconds = false;
    expr.apply_children(|operand| {
        has_nanoseconds |= operand.get_type(schema).is_ok_and(|it| is_nanoseconds(&it));
        Ok(TreeNodeRecursion::Continue)
    })?;
    if !has_nanoseconds {
        return Ok(expr);
    }
    let is_comparison = match &expr {
        Expr::BinaryExpr(BinaryExpr { op, .. }) => op.negate().is_some(),
        other => matches!(other, Expr::Between(_) | Expr::InList(_)),
    };
    // Its origin is in nanoseconds, whatever its other argument is in.
    let is_bin = matches!(&expr, Expr::ScalarFunction(call) if call.name() == "date_bin");
    let (mut position, mut is_widened, mut is_constant, mut has_fine) = (0, false, true, false);
    let widened = expr.clone().map_children(|mut operand| {
        position += 1;
        if is_nanoseconds(&operand.get_type(schema)?) && !(is_bin && position == 3) {
            widen(&mut operand, schema)?;
            if is_nanoseconds(&operand.get_type(schema)?) {
                has_fine = !is_bin;
            } else {
                is_widened = true;
                is_constant &= text_of(&operand).is_some();
            }
        }
        Ok(Transformed::yes(operand))
    })?;
    match (is_widened, has_fine) {
        (false, _) => return Ok(expr),
        (true, false) => return Ok(widened.data),
        // A far constant is known to lie beyond all nanoseconds.
        _ if is_comparison && is_constant => return Ok(expr),
        _ => {}
    }
    let unified = widened.data.map_children(|mut operand| {
        let own = operand.get_type(schema)?;
        if is_comparison {
            operand = as_number(take(&mut operand), &own);
        } else if is_nanoseconds(&own) {
            operand = cast(take(&mut operand), in_microseconds(&own));
        }
        Ok(Transformed::yes(operand))
    });
    Ok(unified?.data)
}

/// A timestamp as nanoseconds since 1970, in a type that holds those of any year.
fn as_number(timestamp: Expr, own: &DataType) -> Expr {
    let ticks = cast(cast(timestamp, DataType::Int64), DataType::Decimal128(19, 0));
    let tick = ScalarValue::Decimal128(Some(nanoseconds_in(own)), 19, 0);
    cast(ticks * lit(tick), DataType::Decimal128(38, 0))
}
