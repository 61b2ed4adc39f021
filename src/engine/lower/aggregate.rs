//! Aggregates, whole and in steps.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef};
use datafusion::arrow::compute::is_not_null;
use datafusion::arrow::compute::kernels::zip::zip;
use datafusion::common::{Result, ScalarValue};
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode, PhysicalGroupBy};
use futures::{StreamExt, TryStreamExt, stream};

use super::rows::{Rows, convert, name};
use super::{Lowering, distinct, merging, order, panics, state};
use crate::engine::runtime::custom::{
    claiming_nothing, new_batch, per_batch, per_stream, stream_count,
};
use crate::plan::{Aggregate, AggregateCall, ColumnId, Step};

type Functions = Vec<Arc<AggregateFunctionExpr>>;

impl Lowering<'_> {
    pub(super) fn aggregate(&mut self, input: Rows, aggregate: &Aggregate) -> Result<Rows> {
        let keys = distinct(aggregate.keys.iter().copied());
        let calls = &aggregate.calls;
        if keys.is_empty() && calls.is_empty() {
            return self.one_empty_row(input);
        }
        if keys.is_empty() && aggregate.step != Step::Single && self.job.states.are_grouped {
            return self.on_constant_key(input, aggregate);
        }
        let waits = |call: &AggregateCall| !call.reads_state(aggregate.step);
        let reads_rows = calls.iter().any(waits);
        let (mut input, functions, filters) = match aggregate.step {
            Step::Single | Step::Partial => {
                let schema = input.exec.schema();
                let functions =
                    calls.iter().map(|call| state::function(&self.job.session, call, &schema));
                let functions = functions.collect::<Result<Functions>>()?;
                let filters =
                    calls.iter().map(|call| call.filter.map(|c| input.column(c)).transpose());
                let filters = filters.collect::<Result<_>>()?;
                (input, functions, filters)
            }
            Step::Intermediate | Step::Final => {
                let input = self.pick(input, &merged_columns(&keys, aggregate), None)?;
                let empty = self.empty_row(&input, keys.len(), aggregate)?;
                let input = without_padding(input, empty);
                let function = |call: &AggregateCall| {
                    if waits(call) {
                        let call = &AggregateCall {
                            distinct: !self.sorts_out_repeats(aggregate, call),
                            ..call.clone()
                        };
                        return state::function(&self.job.session, call, &input.exec.schema());
                    }
                    let own = &self.job.states.of(call.state)?.function;
                    if reads_rows {
                        merging::of_states(own, &input, call.state)
                    } else {
                        Ok(own.clone())
                    }
                };
                let functions = calls.iter().map(function).collect::<Result<_>>()?;
                let filters = calls.iter().map(|call| call.filter.filter(|_| waits(call)));
                let filters = filters.map(|filter| filter.map(|it| input.column(it)).transpose());
                let filters = filters.collect::<Result<_>>()?;
                (input, functions, filters)
            }
        };
        let grouping = keys.iter().map(|key| Ok((input.column(*key)?, name(*key))));
        let grouping = grouping.collect::<Result<Vec<_>>>()?;
        if aggregate.streaming {
            input = order::adjacent(input, grouping.iter().map(|(key, _)| key.clone()));
        }
        let mode = match aggregate.step {
            Step::Single => AggregateMode::SinglePartitioned,
            Step::Partial => AggregateMode::Partial,
            Step::Intermediate => AggregateMode::PartialReduce,
            Step::Final if reads_rows => AggregateMode::SinglePartitioned,
            Step::Final => AggregateMode::FinalPartitioned,
        };
        let (grouping, schema) = (PhysicalGroupBy::new_single(grouping), input.exec.schema());
        // It would refuse calls in different orders, though each sorts for itself. And it may
        // reverse an ordered call, which the next step would not know.
        let shown = calls.iter().zip(&functions).map(|(call, function)| {
            if aggregate.step != Step::Single || call.order.is_empty() {
                return Ok(function.clone());
            }
            state::function(
                &self.job.session,
                &AggregateCall { order: Vec::new(), ..call.clone() },
                &schema,
            )
        });
        let shown = shown.collect::<Result<_>>()?;
        let exec = AggregateExec::try_new(mode, grouping, shown, filters, input.exec, schema)?;
        let exec = Arc::new(exec.with_new_aggr_exprs(functions.clone()));
        let exec = panics::in_calls(exec, calls.iter().map(|call| &call.function));

        let is_last = matches!(aggregate.step, Step::Single | Step::Final);
        let results = calls.iter().map(|call| if is_last { call.output } else { call.state });
        let columns: Vec<ColumnId> = keys.iter().copied().chain(results).collect();
        self.rows(exec, &columns)
    }

    /// A step without keys, run as a grouping on a constant so that its states are of that form.
    fn on_constant_key(&mut self, input: Rows, aggregate: &Aggregate) -> Result<Rows> {
        let (mut states, key) = self.with_flag(input, true.into())?;
        let mut keyed = Aggregate { keys: vec![key], streaming: false, ..aggregate.clone() };
        if keyed.step == Step::Partial {
            states = self.aggregate(states, &keyed)?;
            keyed.step = Step::Intermediate;
        }
        // A row of empty states makes sure that there is a group.
        let states = self.pick(states, &merged_columns(&[key], &keyed), None)?;
        let mut row = self.empty_row(&states, 1, &keyed)?;
        row[0] = true.into();
        let row = (row.iter().zip(&states.layout.fields))
            .map(|(value, field)| convert(&value.to_array()?, field.data_type()));
        let row = new_batch(&states.exec.schema(), row.collect::<Result<_>>()?, 1)?;
        let properties = states.exec.properties().clone();
        let exec = per_stream("EmptyStates", states.exec.clone(), properties, move |_, batches| {
            batches.chain(stream::iter([Ok(row.clone())])).boxed()
        });
        self.aggregate(states.through(exec), &keyed)
    }

    /// A row of the [`merged_columns`] in which each state is that of no rows, and all else NULL.
    fn empty_row(
        &self,
        input: &Rows,
        keys: usize,
        aggregate: &Aggregate,
    ) -> Result<Vec<ScalarValue>> {
        let mut row = vec![ScalarValue::Null; keys];
        for call in aggregate.calls.iter().filter(|call| call.reads_state(aggregate.step)) {
            row.extend(self.job.states.of(call.state)?.empty.iter().cloned());
        }
        row.resize(input.layout.fields.len(), ScalarValue::Null);
        Ok(row)
    }

    /// A grouping without keys or calls, which the engine lacks.
    fn one_empty_row(&self, input: Rows) -> Result<Rows> {
        let schema = self.layout(&[])?.schema();
        let properties = claiming_nothing(schema.clone(), stream_count(&input.exec));
        let exec = per_stream("OneEmptyRow", input.exec, properties, move |_, mut batches| {
            let schema = schema.clone();
            let row = async move {
                while batches.try_next().await?.is_some() {}
                new_batch(&schema, Vec::new(), 1)
            };
            stream::once(row).boxed()
        });
        self.rows(exec, &[])
    }
}

/// Turns the NULLs that an outer join pads states with into the state of no rows.
fn without_padding(input: Rows, empty: Vec<ScalarValue>) -> Rows {
    let exec = per_batch("Unpad", input.exec.clone(), input.exec.schema(), move |batch| {
        let unpad = |(part, empty): (&ArrayRef, &ScalarValue)| {
            if empty.is_null() || part.null_count() == 0 {
                return Ok(part.clone());
            }
            Ok(zip(&is_not_null(part)?, part, &empty.to_scalar()?)?)
        };
        batch.columns().iter().zip(&empty).map(unpad).collect()
    });
    input.through(exec)
}

/// What a step that merges states reads. The engine finds the states by position, after the keys.
fn merged_columns(keys: &[ColumnId], aggregate: &Aggregate) -> Vec<ColumnId> {
    let (merged, waiting): (Vec<_>, Vec<_>) =
        aggregate.calls.iter().partition(|call| call.reads_state(aggregate.step));
    let mut columns: Vec<_> =
        keys.iter().copied().chain(merged.iter().map(|call| call.state)).collect();
    waiting.iter().for_each(|call| call.for_each_column(&mut |column| columns.push(column)));
    distinct(columns)
}
