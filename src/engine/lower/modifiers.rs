//! Makes every aggregate function honour `DISTINCT` and `ORDER BY`.
//!
//! The engine leaves both to each function, and many ignore them in silence. So a function gets
//! them only if it is known to honour them.

use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::logical_expr::AggregateUDF;
use datafusion::physical_expr::PhysicalSortExpr;
use datafusion::physical_expr::aggregate::AggregateExprBuilder;

use super::buffered::{Keep, buffered};
use super::extreme;
use super::rows::Physical;
use crate::frontend::sql::bridge::functions::ORDERED_AGGREGATES;
use crate::frontend::sql::bridge::intervals::INTERVAL;

/// What a call asks of its function.
pub(super) struct Modifiers<'a> {
    pub distinct: bool,
    pub order: &'a [PhysicalSortExpr],
    pub ignore_nulls: bool,
}

/// A function that gives the right result when it is called with these arguments and modifiers, on
/// rows in any order.
pub(super) fn honouring(
    function: Arc<AggregateUDF>,
    args: &[Physical],
    Modifiers { distinct, order, ignore_nulls }: Modifiers,
    schema: &SchemaRef,
) -> Result<Arc<AggregateUDF>> {
    let (name, first) = (function.name(), args[0].data_type(schema)?);
    let honours_distinct = match name {
        "count" => args.len() == 1 && !first.is_nested(),
        "sum" | "avg" => first.is_numeric(),
        _ => false,
    };
    let is_known = ORDERED_AGGREGATES.contains(&name);
    let is_flat =
        |key: &PhysicalSortExpr| key.expr.data_type(schema).is_ok_and(|it| !it.is_nested());
    let sorts_for_itself = is_known && name != "nth_value" && order.iter().all(is_flat);
    // A percentile reads the direction. The other known ones would only sort again.
    let reads_order = !is_known || function.supports_within_group_clause();
    let keep = match name {
        // The engine takes a NULL member to equal any value, and a day to exceed 25 hours.
        "min" | "max" if first.is_nested() || first == INTERVAL => {
            Keep::Extreme { is_max: name == "max" }
        }
        "min" | "max" if first.is_floating() => return Ok(extreme::of_floats(function).into()),
        "min" | "max" => return Ok(function),
        _ if distinct && !honours_distinct => Keep::Distinct,
        _ if !order.is_empty() && !sorts_for_itself => Keep::All,
        _ => return Ok(function),
    };
    let call = AggregateExprBuilder::new(function.clone(), args.to_vec())
        .schema(schema.clone())
        .alias(name)
        .order_by(if reads_order { order.to_vec() } else { Vec::new() })
        .with_ignore_nulls(ignore_nulls);
    Ok(buffered(call.build()?, keep, order, schema)?.into())
}
