//! Windows.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::logical_expr::{WindowFrameUnits, WindowFunctionDefinition};
use datafusion::physical_expr::PhysicalSortExpr;
use datafusion::physical_expr::expressions::lit;
use datafusion::physical_plan::InputOrderMode;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec, create_window_expr};

use super::rows::{Rows, name};
use super::sliding::sliding;
use super::{Lowering, distinct, order, state};
use crate::execute::custom::Exec;
use crate::execute::failure::to_engine;
use crate::plan::{
    ColumnId, Comparison, DataType, Expr, FrameBound, PartitionTopN, Window, WindowCall,
};
use crate::sql::expr::{to_window_frame, window_function};

impl Lowering<'_> {
    pub(super) fn window(&self, input: Rows, window: &Window) -> Result<Rows> {
        if window.calls.is_empty() {
            return Ok(input);
        }
        let schema = input.exec.schema();
        let partition = distinct(window.partition.iter().copied());
        let partition = partition.into_iter().map(|column| order::comparable(column, &schema));
        let partition = partition.collect::<Result<Vec<_>>>()?;
        let sorted = window.order.iter().map(|key| order::key(key, &schema));
        let sorted = sorted.collect::<Result<Vec<_>>>()?;
        let all_tied = [PhysicalSortExpr::new_default(lit(1u64))];

        let mut calls = Vec::new();
        for call in &window.calls {
            let mut function =
                window_function(&call.function, &*self.job.session).map_err(to_engine)?;
            let mut args = state::arguments(&call.args, &schema)?;
            if let WindowFunctionDefinition::AggregateUDF(aggregate) = &mut function {
                if args.is_empty() {
                    args.push(lit(1i64));
                }
                *aggregate = state::aggregate_function(
                    &self.job.session,
                    &call.function,
                    call.distinct,
                    &args,
                    &schema,
                )?;
                if call.frame.start != FrameBound::Preceding(None) {
                    *aggregate = sliding(aggregate.clone()).into();
                }
            }
            let frame = to_window_frame(&call.frame).map_err(to_engine)?;
            let needs_order = sorted.is_empty() && frame.units != WindowFrameUnits::Rows;
            calls.push(create_window_expr(
                &function,
                name(call.output),
                &args,
                &partition,
                if needs_order { &all_tied } else { &sorted },
                Arc::new(frame),
                schema.clone(),
                call.ignore_nulls,
                call.distinct,
                call.filter.map(|column| input.column(column)).transpose()?,
            )?);
        }

        let mut columns = input.layout.columns.clone();
        columns.extend(window.calls.iter().map(|call| call.output));
        let input = order::adjacent(input, partition).exec;
        let exec: Exec = if calls.iter().all(|call| call.uses_bounded_memory()) {
            Arc::new(BoundedWindowAggExec::try_new(calls, input, InputOrderMode::Sorted, true)?)
        } else {
            Arc::new(WindowAggExec::try_new(calls, input, true)?)
        };
        self.rows(exec, &columns)
    }

    pub(super) fn partition_top_n(
        &mut self,
        input: Rows,
        top: &PartitionTopN,
        wanted: &[ColumnId],
    ) -> Result<Rows> {
        let rank = self.scratch_column(DataType::BigInt);
        let mut call = WindowCall::new("rank", Vec::new(), rank);
        call.frame.end = FrameBound::CurrentRow;
        let (partition, order) = (top.partition.clone(), top.order.clone());
        let ranked = self.window(input, &Window { partition, order, calls: vec![call] })?;
        let count = i64::try_from(top.count).unwrap_or(i64::MAX);
        let is_kept = Expr::from(rank).compare(Comparison::LessOrEqual, count);
        self.filter(self.settle(ranked)?, &is_kept, wanted)
    }
}
