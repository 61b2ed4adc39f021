//! Sorts, merges and limits.

use std::sync::Arc;

use datafusion::arrow::compute::SortOptions;
use datafusion::arrow::datatypes::Schema;
use datafusion::common::{Result, ScalarValue, exec_err};
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{BinaryExpr, col, lit};
use datafusion::physical_expr::{EquivalenceProperties, LexOrdering, PhysicalSortExpr};
use datafusion::physical_plan::limit::{GlobalLimitExec, LocalLimitExec};
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;

use super::Lowering;
use super::rows::{Physical, Rows, name};
use crate::engine::runtime::custom::{Exec, claiming, per_stream, stream_count};
use crate::plan::{ColumnId, Limit, SortKey};

/// Past this many rows a heap is slower than a sort, and cannot spill.
const LARGEST_HEAP: u64 = 1 << 20;

impl Lowering<'_> {
    /// Sorts each stream, and keeps its first rows if `keep` says so.
    pub(super) fn sort(&self, input: Rows, order: &[SortKey], keep: Option<usize>) -> Result<Rows> {
        let Some(order) = ordering(order, &input.exec.schema())? else { return Ok(input) };
        let sort = SortExec::new(order, input.exec.clone()).with_preserve_partitioning(true);
        Ok(input.through(Arc::new(sort.with_fetch(keep))))
    }

    pub(super) fn top_n(&self, input: Rows, top: &Limit) -> Result<Rows> {
        let keep = top.count.map(|count| count.saturating_add(top.offset));
        // The heap skips rows by `<`, which orders the NULLs in a list otherwise than a sort does.
        let schema = input.exec.schema();
        let is_nested = |key: &SortKey| {
            schema.field_with_name(&name(key.column)).is_ok_and(|it| it.data_type().is_nested())
        };
        let keep = keep
            .filter(|keep| (1..=LARGEST_HEAP).contains(keep) && !top.order.iter().any(is_nested));
        limit(self.sort(input, &top.order, keep.map(|keep| keep as usize))?, top)
    }
}

pub(super) fn limit(input: Rows, limit: &Limit) -> Result<Rows> {
    let size = |rows| usize::try_from(rows).unwrap_or(usize::MAX);
    let exec: Exec = match (limit.offset, limit.count) {
        (0, None) => return Ok(input),
        (0, Some(count)) => Arc::new(LocalLimitExec::new(input.exec.clone(), size(count))),
        (offset, count) if stream_count(&input.exec) == 1 => {
            Arc::new(GlobalLimitExec::new(input.exec.clone(), size(offset), count.map(size)))
        }
        _ => return exec_err!("an offset must apply to one stream"),
    };
    Ok(input.through(exec))
}

pub(super) fn merge(input: Exec, order: &[SortKey]) -> Result<Exec> {
    let Some(order) = ordering(order, &input.schema())? else {
        return exec_err!("a merge needs an order");
    };
    Ok(Arc::new(SortPreservingMergeExec::new(order, input)))
}

/// Tells the operator above that rows which agree on `keys` are adjacent in each stream.
///
/// The engine has no word for that but an order, whose direction it does not use.
pub(super) fn adjacent(input: Rows, keys: impl IntoIterator<Item = Physical>) -> Rows {
    let order = keys.into_iter().map(PhysicalSortExpr::new_default);
    let facts = EquivalenceProperties::new_with_orderings(input.exec.schema(), [order]);
    let properties = claiming(facts, stream_count(&input.exec));
    let exec = per_stream("Adjacent", input.exec.clone(), properties, |_, batches| batches);
    input.through(exec)
}

fn ordering(order: &[SortKey], schema: &Schema) -> Result<Option<LexOrdering>> {
    let keys = order.iter().map(|sort_key| key(sort_key, schema));
    Ok(LexOrdering::new(keys.collect::<Result<Vec<_>>>()?))
}

pub(super) fn key(key: &SortKey, schema: &Schema) -> Result<PhysicalSortExpr> {
    let options = SortOptions { descending: key.descending, nulls_first: key.nulls_first };
    Ok(PhysicalSortExpr::new(comparable(key.column, schema)?, options))
}

/// The column in a form whose equal values also sort as equal. Arrow sorts `-0.0` before `0.0`, and
/// adding zero makes them one.
pub(super) fn comparable(column: ColumnId, schema: &Schema) -> Result<Physical> {
    let value = col(&name(column), schema)?;
    let data_type = value.data_type(schema)?;
    if !data_type.is_floating() {
        return Ok(value);
    }
    Ok(Arc::new(BinaryExpr::new(value, Operator::Plus, lit(ScalarValue::new_zero(&data_type)?))))
}
