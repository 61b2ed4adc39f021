//! Brings an application's plan into the forms that our own SQL has, which alone `sql` converts.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNodeRecursion};
use datafusion::common::{JoinType, NullEquality, Result as EngineResult, not_impl_err};
use datafusion::logical_expr::utils::{conjunction, powerset};
use datafusion::logical_expr::{
    Aggregate, Expr, Filter, GroupingSet, Join, LogicalPlan, Operator, Projection, TableScan,
    TableScanBuilder, Window, binary_expr, cast,
};

use super::tables::Tables;
use crate::Result;
use crate::frontend::sql::refused;

/// More make the plan too large. The SQL front end has the same limit.
const MAX_CUBE_KEYS: usize = 12;

pub(super) fn respell(
    plan: &LogicalPlan,
    tables: &Tables,
    mut is_optimized: bool,
) -> Result<LogicalPlan> {
    // A plan may also have been optimized by another session, which leaves each scan a projection.
    let note_projection = |part: &LogicalPlan| {
        is_optimized |= matches!(part, LogicalPlan::TableScan(scan) if scan.projection.is_some());
        Ok(TreeNodeRecursion::Continue)
    };
    plan.apply_with_subqueries(note_projection).map_err(refused)?;
    let respelled = plan.clone().transform_up_with_subqueries(|part| {
        Ok(Transformed::yes(match part {
            LogicalPlan::TableScan(scan) => whole_scan(scan, tables)?,
            LogicalPlan::Join(join) => LogicalPlan::Join(plain_join(join, is_optimized)?),
            LogicalPlan::Aggregate(aggregate) => {
                LogicalPlan::Aggregate(with_listed_sets(aggregate)?)
            }
            LogicalPlan::Window(window) => with_own_types(window)?,
            other => return Ok(Transformed::no(other)),
        }))
    });
    Ok(respelled.map_err(refused)?.data)
}

/// A scan of all of our table, under its filters and its projection. Its limit is only a hint.
fn whole_scan(scan: TableScan, tables: &Tables) -> EngineResult<LogicalPlan> {
    let whole = TableScanBuilder::new(scan.table_name.clone(), tables.source_for(&scan)?);
    let mut plan = LogicalPlan::TableScan(whole.build()?);
    if let Some(condition) = conjunction(scan.filters) {
        plan = LogicalPlan::Filter(Filter::try_new(condition, plan.into())?);
    }
    let columns = scan.projected_schema.columns().into_iter().map(Expr::Column).collect();
    match scan.projection {
        Some(_) => Projection::try_new(columns, plan.into()).map(LogicalPlan::Projection),
        None => Ok(plan),
    }
}

/// Only an `INTERSECT` or an `EXCEPT` as it was written keeps keys that match on NULL.
fn plain_join(mut join: Join, is_optimized: bool) -> EngineResult<Join> {
    if join.null_aware {
        return not_impl_err!("a NOT IN that DataFusion has made a join");
    }
    let is_set_operation = !is_optimized
        && matches!(join.join_type, JoinType::LeftSemi | JoinType::LeftAnti)
        && join.filter.is_none()
        && [&join.left, &join.right]
            .iter()
            .all(|side| side.schema().fields().len() == join.on.len());
    if join.null_equality == NullEquality::NullEqualsNull && !is_set_operation {
        let keys = join
            .on
            .drain(..)
            .map(|(left, right)| binary_expr(left, Operator::IsNotDistinctFrom, right));
        join.filter = conjunction(keys.chain(join.filter));
        join.null_equality = NullEquality::NullEqualsNothing;
    }
    Ok(join)
}

/// The keys first appear in the sets in the order that they have in the schema.
fn with_listed_sets(mut aggregate: Aggregate) -> EngineResult<Aggregate> {
    if let [Expr::GroupingSet(sets)] = &mut aggregate.group_expr[..] {
        *sets = GroupingSet::GroupingSets(match &*sets {
            GroupingSet::Rollup(keys) => {
                (0..=keys.len()).rev().map(|count| keys[..count].to_vec()).collect()
            }
            GroupingSet::Cube(keys) if keys.len() > MAX_CUBE_KEYS => {
                return not_impl_err!("a CUBE of more than {MAX_CUBE_KEYS} keys");
            }
            GroupingSet::Cube(keys) => {
                powerset(keys)?.into_iter().map(|set| set.into_iter().cloned().collect()).collect()
            }
            GroupingSet::GroupingSets(sets) => sets.clone(),
        });
    }
    Ok(aggregate)
}

/// Our ranks are signed, and the rest of the plan counts on DataFusion's, which are not.
fn with_own_types(window: Window) -> EngineResult<LogicalPlan> {
    let (schema, given) = (window.schema.clone(), window.input.schema().fields().len());
    let columns = schema.iter().enumerate().map(|(position, (table, field))| {
        let column = Expr::from((table, field));
        match position >= given && field.data_type().is_unsigned_integer() {
            true => cast(column, field.data_type().clone())
                .alias_qualified(table.cloned(), field.name()),
            false => column,
        }
    });
    let input = Arc::new(LogicalPlan::Window(window));
    Projection::try_new(columns.collect(), input).map(LogicalPlan::Projection)
}
