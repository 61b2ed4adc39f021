//! Windows.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType as Arrow, Schema};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::{
    WindowFrame, WindowFrameBound, WindowFrameUnits, WindowFunctionDefinition,
};
use datafusion::physical_expr::PhysicalSortExpr;
use datafusion::physical_expr::expressions::{cast, lit};
use datafusion::physical_plan::InputOrderMode;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec, create_window_expr};

use super::modifiers::{Modifiers, honouring};
use super::rows::{Rows, name};
use super::sliding::sliding;
use super::{Lowering, distinct, order, panics, state};
use crate::engine::runtime::custom::Exec;
use crate::engine::runtime::failure::to_engine;
use crate::frontend::sql::bridge::expr::window_function;
use crate::frontend::sql::bridge::types::to_scalar;
use crate::plan::{
    ColumnId, Comparison, DataType, Expr, Frame, FrameBound, FrameUnit, Literal, PartitionTopN,
    Window, WindowCall,
};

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
                    &mut args,
                    &schema,
                )?;
                let modifiers = Modifiers {
                    distinct: call.distinct,
                    order: &[],
                    ignore_nulls: call.ignore_nulls,
                };
                *aggregate = honouring(aggregate.clone(), &args, modifiers, &schema)?;
                if call.frame.start != FrameBound::Preceding(None) {
                    *aggregate = sliding(aggregate.clone()).into();
                }
            }
            let needs_order = sorted.is_empty() && call.frame.unit != FrameUnit::Rows;
            let mut order = if needs_order { all_tied.to_vec() } else { sorted.clone() };
            let frame = frame(&call.frame, &mut order, &schema)?;
            calls.push(create_window_expr(
                &function,
                name(call.output),
                &args,
                &partition,
                &order,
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
        self.rows(panics::in_calls(exec, window.calls.iter().map(|call| &call.function)), &columns)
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

/// The frame in the types that the engine expects, and the order made to fit it.
///
/// Where an integer key plus its distance overflows, the engine takes in all the rest of the
/// partition, rows with a NULL key too. So both get a type in which it cannot.
fn frame(frame: &Frame, order: &mut [PhysicalSortExpr], schema: &Schema) -> Result<WindowFrame> {
    let mut distance = |distance: &Option<Literal>| -> Result<ScalarValue> {
        let Some(distance) = distance else { return Ok(ScalarValue::UInt64(None)) };
        let distance = to_scalar(distance).map_err(to_engine)?;
        let wide = match distance.data_type() {
            _ if frame.unit != FrameUnit::Range => return distance.cast_to(&Arrow::UInt64),
            Arrow::Int64 | Arrow::UInt64 => Arrow::Decimal128(38, 0),
            narrow if narrow.is_integer() => Arrow::Int64,
            _ => return Ok(distance),
        };
        if let Some(key) = order.first_mut() {
            key.expr = cast(key.expr.clone(), schema, wide.clone())?;
        }
        distance.cast_to(&wide)
    };
    let mut bound = |bound: &FrameBound| match bound {
        FrameBound::Preceding(rows) => distance(rows).map(WindowFrameBound::Preceding),
        FrameBound::CurrentRow => Ok(WindowFrameBound::CurrentRow),
        FrameBound::Following(rows) => distance(rows).map(WindowFrameBound::Following),
    };
    let units = match frame.unit {
        FrameUnit::Rows => WindowFrameUnits::Rows,
        FrameUnit::Range => WindowFrameUnits::Range,
        FrameUnit::Groups => WindowFrameUnits::Groups,
    };
    Ok(WindowFrame::new_bounds(units, bound(&frame.start)?, bound(&frame.end)?))
}
