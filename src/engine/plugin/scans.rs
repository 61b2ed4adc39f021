//! Has DataFusion plan each scan, so that a provider gets its projection and filters as it always did.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::datatypes::Schema;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Result as EngineResult, not_impl_err};
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfig};
use datafusion::datasource::provider_as_source;
use datafusion::datasource::source::{DataSource, DataSourceExec};
use datafusion::execution::SessionState;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{
    BinaryExpr, Expr as Df, Filter, LogicalPlan, Operator, TableProviderFilterPushDown,
    TableScanBuilder, ident, lit,
};
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};
use datafusion_distributed::{DistributedLeafExec, MaybeEncoded};

use super::tables::{Tables, files_of};
use crate::Result;
use crate::catalog::Layout;
use crate::engine::Exec;
use crate::frontend::sql::bridge::expr::to_datafusion;
use crate::frontend::sql::bridge::pruning::keeps_bounds;
use crate::frontend::sql::bridge::types::to_arrow;
use crate::frontend::sql::refused;
use crate::plan::{Cluster, ColumnId, Columns, DistributedPlan, Expr, Scan};

/// For each scan, by the id of its node, what gives its columns. It may give rows that its filter drops.
pub(super) async fn plan(
    plan: &DistributedPlan,
    tables: &Tables,
    state: &SessionState,
    functions: &SessionState,
) -> Result<HashMap<usize, Exec>> {
    let nodes =
        plan.fragments.iter().flat_map(|it| it.root.descendants().map(|node| (it.tasks, node)));
    let scans = nodes.filter_map(|(tasks, node)| Some((tasks, node.id, node.operator.as_scan()?)));
    let mut planned = HashMap::new();
    for (tasks, node, scan) in scans.collect::<Vec<_>>() {
        let provider = tables.provider_of(&scan.table)?;
        let conditions = scan.filter.iter().flat_map(Expr::conjuncts);
        let hints = conditions
            .filter_map(|it| hint(it, scan, &provider.schema(), &plan.columns, functions));
        let hints: Vec<_> = hints.collect();
        let exec = async {
            let support = provider.supports_filters_pushdown(&hints.iter().collect::<Vec<_>>())?;
            let taken = hints
                .into_iter()
                .zip(support)
                .filter(|(_, it)| *it != TableProviderFilterPushDown::Unsupported);
            let taken: Vec<_> = taken.map(|(hint, _)| hint).collect();
            let mut logical =
                TableScanBuilder::new(&*scan.alias, provider_as_source(provider.clone()))
                    .with_projection(Some(
                        scan.columns.iter().map(|(_, position)| *position).collect(),
                    ))
                    .with_filters(taken.clone())
                    .build()
                    .map(LogicalPlan::TableScan)?;
            // A file's reader learns of a condition only from a filter above it.
            let prunable = taken.into_iter().filter(|hint| !may_want_nan(hint, &provider.schema()));
            if let Some(condition) = conjunction(prunable) {
                logical = LogicalPlan::Filter(Filter::try_new(condition, logical.into())?);
            }
            let exec =
                DefaultPhysicalPlanner::default().create_physical_plan(&logical, state).await?;
            if plan.cluster.workers == 1 {
                return Ok(exec);
            }
            MaybeEncoded::Decoded(exec.clone()).encode(&state.task_ctx())?;
            if scan.table.layout == Layout::Spread {
                shared_out(exec, Cluster { workers: tasks, ..plan.cluster })
            } else {
                Ok(exec)
            }
        };
        let place = |error| refused(error).at(format_args!("table `{}`", scan.table.name));
        planned.insert(node, exec.await.map_err(place)?);
    }
    Ok(planned)
}

/// A condition in the provider's own names and types, unless it could fail or needs a cast.
fn hint(
    condition: &Expr,
    scan: &Scan,
    schema: &Schema,
    columns: &Columns,
    functions: &SessionState,
) -> Option<Df> {
    if condition.is_volatile() || condition.can_fail(columns) || !keeps_bounds(condition, columns) {
        return None;
    }
    let field = |column: ColumnId| {
        scan.columns.iter().find(|(id, _)| *id == column).map(|(_, at)| schema.field(*at))
    };
    let resolve = |column| Ok(field(column).map_or(Df::default(), |field| ident(field.name())));
    let hint = to_datafusion(condition, columns, functions, &resolve).ok()?;
    let mut has_our_types = true;
    condition.for_each_column(&mut |column| {
        has_our_types &= field(column).map(|it| it.data_type())
            == to_arrow(&columns[column].data_type).ok().as_ref();
    });
    if has_our_types {
        return Some(hint);
    }
    // Another encoding of a column is compared with constants in that encoding.
    let test = if let Expr::Not(test) = condition { test } else { condition };
    let is_comparison = match test {
        Expr::Call { function, .. } => matches!(&**function, "like" | "ilike"),
        other => matches!(other, Expr::Compare(..) | Expr::InList(..) | Expr::IsNull(_)),
    };
    let mut operands = test.operands();
    let Some(&Expr::Column(column)) = operands.next().filter(|_| is_comparison) else {
        return None;
    };
    let stored =
        field(column).filter(|_| operands.all(|it| matches!(it, Expr::Literal(_))))?.data_type();
    let recoded = hint.transform_up(|part| match part {
        Df::Literal(value, _) => Ok(Transformed::yes(lit(value.cast_to(stored)?))),
        other => Ok(Transformed::no(other)),
    });
    recoded.ok().map(|hint| hint.data)
}

/// The bounds in a Parquet file leave NaN out, which is the greatest float.
fn may_want_nan(hint: &Df, schema: &Schema) -> bool {
    if let Df::BinaryExpr(BinaryExpr {
        op: Operator::Lt | Operator::LtEq | Operator::Eq,
        right,
        ..
    }) = hint
        && let Df::Literal(bound, _) = &**right
        && bound.to_string() != "NaN"
    {
        return false;
    }
    let is_float = |name| schema.field_with_name(name).is_ok_and(|it| it.data_type().is_floating());
    hint.column_refs().iter().any(|column| is_float(&column.name))
}

/// The same scan, where each worker reads a part of the files.
fn shared_out(scan: Exec, Cluster { workers, streams }: Cluster) -> EngineResult<Exec> {
    let (workers, streams) = (workers as usize, streams as usize);
    let shared = scan.transform_up(|leaf| {
        if !leaf.children().is_empty() || leaf.is::<EmptyExec>() {
            return Ok(Transformed::no(leaf));
        }
        let Some(files) = files_of(&leaf) else {
            return not_impl_err!("sharing out {}", leaf.name());
        };
        let mut files = files.clone();
        (files.output_partitioning, files.output_ordering) = (None, Vec::new());
        // Only the format knows whether a file can be read in ranges.
        let ranges = files.repartitioned(workers * streams, 0, None)?;
        let parts: Vec<Vec<_>> = match ranges
            .as_ref()
            .and_then(|it| it.downcast_ref::<FileScanConfig>())
        {
            Some(ranges) => ranges.file_groups.iter().map(|group| group.files().to_vec()).collect(),
            None => files
                .file_groups
                .iter()
                .flat_map(FileGroup::iter)
                .map(|file| vec![file.clone()])
                .collect(),
        };
        let shares = (0..workers).map(|worker| {
            let group =
                |stream| parts.iter().skip(stream * workers + worker).step_by(workers * streams);
            let mut share = files.clone();
            share.file_groups =
                (0..streams).map(|stream| group(stream).flatten().cloned().collect()).collect();
            DataSourceExec::from_data_source(share) as Exec
        });
        Ok(Transformed::yes(Arc::new(DistributedLeafExec::try_new(leaf.clone(), shares)?) as Exec))
    });
    Ok(shared?.data)
}
