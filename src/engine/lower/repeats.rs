//! `DISTINCT` calls under a memory limit.
//!
//! The engine keeps the values of a group in a set, which cannot spill. A sort can, and puts each
//! value beside its repeats. The call then takes only the first of them.

use std::sync::Arc;

use datafusion::arrow::array::{AsArray, BooleanArray, RecordBatch};
use datafusion::arrow::compute::and;
use datafusion::arrow::row::{OwnedRow, RowConverter, SortField};
use datafusion::common::Result;
use datafusion::physical_expr::expressions::lit;
use futures::StreamExt;

use super::rows::{Physical, Rows};
use super::{Lowering, distinct, order};
use crate::engine::runtime::compact::compacted;
use crate::engine::runtime::custom::{claiming_nothing, new_batch, per_stream, stream_count};
use crate::plan::{Aggregate, AggregateCall, ColumnId, DataType, SortKey, Step};

impl Lowering<'_> {
    /// A streaming aggregate holds one group at a time, and must keep the order of its input.
    pub(super) fn sorts_out_repeats(&self, aggregate: &Aggregate, call: &AggregateCall) -> bool {
        self.has_memory_limit()
            && call.distinct
            && matches!(&*call.function, "count" | "sum" | "avg")
            && matches!(aggregate.step, Step::Single | Step::Final)
            && (!aggregate.streaming || aggregate.keys.is_empty())
    }

    pub(super) fn without_repeats(
        &mut self,
        mut rows: Rows,
        aggregate: &Aggregate,
    ) -> Result<(Rows, Aggregate)> {
        let mut changed = aggregate.clone();
        for call in &mut changed.calls {
            if self.sorts_out_repeats(aggregate, call) {
                let mut keys = aggregate.keys.clone();
                call.args.iter().for_each(|arg| arg.for_each_column(&mut |it| keys.push(it)));
                keys.extend(call.filter);
                let is_first = self.scratch_column(DataType::Boolean);
                rows = self.mark_firsts(rows, &distinct(keys), call.filter, is_first)?;
                call.filter = Some(is_first);
                // A final step would take a plain call to have a state.
                call.distinct = aggregate.step == Step::Final;
            }
        }
        Ok((rows, changed))
    }

    /// Adds the column `mark`: whether a row passes `filter`, and is the first with its `keys`.
    fn mark_firsts(
        &self,
        rows: Rows,
        keys: &[ColumnId],
        filter: Option<ColumnId>,
        mark: ColumnId,
    ) -> Result<Rows> {
        let order =
            keys.iter().map(|&column| SortKey { column, descending: false, nulls_first: false });
        let sorted = compacted(self.sort(rows.clone(), &Vec::from_iter(order), None)?.exec);
        let input = sorted.schema();
        // A constant stands in where there are no keys.
        let keys = keys.iter().map(|key| order::comparable(*key, &input)).chain([Ok(lit(true))]);
        let keys: Arc<[Physical]> = keys.collect::<Result<_>>()?;
        let fields = keys.iter().map(|key| key.data_type(&input).map(SortField::new));
        let converter = Arc::new(RowConverter::new(fields.collect::<Result<_>>()?)?);
        let filter = filter.map(|filter| rows.layout.place(filter)).transpose()?.map(|it| it.start);

        let layout = self.layout(&[&rows.layout.columns[..], &[mark]].concat())?;
        let schema = layout.schema();
        let properties = claiming_nothing(schema.clone(), stream_count(&sorted));
        let exec = per_stream("MarkFirsts", sorted, properties, move |_, batches| {
            let (schema, keys, converter) = (schema.clone(), keys.clone(), converter.clone());
            let mut last: Option<OwnedRow> = None;
            let mut mark = move |batch: RecordBatch| {
                let keys =
                    keys.iter().map(|key| key.evaluate(&batch)?.into_array(batch.num_rows()));
                let keys = converter.convert_columns(&keys.collect::<Result<Vec<_>>>()?)?;
                let before =
                    [last.as_ref().map(OwnedRow::row)].into_iter().chain(keys.iter().map(Some));
                let marks = keys.iter().zip(before).map(|(row, before)| Some(row) != before);
                let mut marks = BooleanArray::from(Vec::from_iter(marks));
                if let Some(filter) = filter {
                    marks = and(&marks, batch.column(filter).as_boolean())?;
                }
                last = keys.iter().next_back().map(|row| row.owned()).or(last.take());
                new_batch(
                    &schema,
                    batch.columns().iter().cloned().chain([Arc::new(marks) as _]).collect(),
                    batch.num_rows(),
                )
            };
            batches.map(move |batch| mark(batch?)).boxed()
        });
        Ok(Rows { exec, layout })
    }
}
