//! Which worker a row belongs on.
//!
//! A shuffle to `T` tasks of `N` streams sends a row to slot `hash % (T * N)`, which is stream
//! `slot % N` of task `slot / N`. It can do nothing else. So a placement of our own, by buckets, by
//! ranges, on a grid or in turn, travels as an extra column: for each slot, a number that hashes to it.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BooleanArray, RecordBatch, UInt32Array};
use datafusion::arrow::compute::filter_record_batch;
use datafusion::arrow::row::{OwnedRow, RowConverter, SortField};
use datafusion::common::hash_utils::create_hashes;
use datafusion::common::{Result, ScalarValue};
use datafusion::physical_expr::expressions::lit;
use datafusion::physical_plan::repartition::REPARTITION_RANDOM_STATE;
use futures::StreamExt;

use super::rows::{Physical, Rows};
use super::{Lowering, order};
use crate::engine::runtime::custom::per_stream;
use crate::engine::runtime::failure::to_engine;
use crate::frontend::sql::bridge::types::to_scalar;
use crate::plan::ColumnId;
use crate::property::{Grid, Ranges};

/// Gives the slot of each row of a batch.
pub(super) type Slots = Arc<dyn Fn(&RecordBatch) -> Result<Vec<usize>> + Send + Sync>;

/// The tasks that receive, and the streams of each.
#[derive(Clone, Copy)]
pub(super) struct Receivers {
    pub tasks: usize,
    pub streams: usize,
}

impl Receivers {
    pub fn by_hash(self, rows: &Rows, columns: &[ColumnId], buckets: Option<u32>) -> Result<Slots> {
        let (keys, [tasks, streams]) =
            (keys(rows, columns)?, [self.tasks, self.streams].map(|it| it as u64));
        let slot = move |hash: u64| match buckets.map(|buckets| u64::from(buckets.max(1))) {
            Some(buckets) => (hash % buckets % tasks * streams + hash / buckets % streams) as usize,
            None => (hash % (tasks * streams)) as usize,
        };
        Ok(Arc::new(move |batch| {
            Ok(hashes(&evaluate(&keys, batch)?)?.into_iter().map(slot).collect())
        }))
    }

    /// Rows and bounds are compared in the form in which a sort compares rows.
    pub fn by_ranges(self, rows: &Rows, ranges: &Ranges) -> Result<Slots> {
        let schema = rows.exec.schema();
        let order =
            ranges.keys.iter().map(|key| order::key(key, &schema)).collect::<Result<Vec<_>>>()?;
        let field = |key: &datafusion::physical_expr::PhysicalSortExpr| {
            Ok(SortField::new_with_options(key.expr.data_type(&schema)?, key.options))
        };
        let converter = RowConverter::new(order.iter().map(field).collect::<Result<_>>()?)?;
        let keys = Vec::from_iter(order.into_iter().map(|key| key.expr));
        let bound = |values: &Vec<_>| -> Result<OwnedRow> {
            let cell = |(value, key): (_, &Physical)| {
                ScalarValue::cast_to(
                    &to_scalar(value).map_err(to_engine)?,
                    &key.data_type(&schema)?,
                )?
                .to_array()
            };
            let cells = values.iter().zip(&keys).map(cell).collect::<Result<Vec<_>>>()?;
            Ok(converter.convert_columns(&cells)?.row(0).owned())
        };
        let mut bounds = ranges.bounds.iter().map(bound).collect::<Result<Vec<_>>>()?;
        bounds.sort();
        let ranges = ranges.clone();
        Ok(Arc::new(move |batch| {
            let rows = converter.convert_columns(&evaluate(&keys, batch)?)?;
            let slots = rows.iter().enumerate().map(|(at, row)| {
                let range = bounds.partition_point(|bound| bound.row() <= row);
                self.slot(ranges.task_of(range, self.tasks), at)
            });
            Ok(slots.collect())
        }))
    }

    /// One placement for each copy of the rows.
    pub fn on_grid(self, rows: &Rows, grid: &Grid) -> Result<Vec<Slots>> {
        let (mut axes, mut stride) = (Vec::new(), 1);
        for axis in grid.axes.iter().rev() {
            let key = axis.key.map(|key| rows.column(key)).transpose()?;
            axes.extend(key.map(|key| (key, axis.share as usize, stride)));
            stride *= axis.share as usize;
        }
        let copy = |offset: u32| -> Slots {
            let axes = axes.clone();
            Arc::new(move |batch| {
                let mut cells = vec![offset as usize; batch.num_rows()];
                for (key, share, stride) in &axes {
                    let hashes = hashes(&evaluate(std::slice::from_ref(key), batch)?)?;
                    // Axes must not agree with each other, or with the hash of a local exchange.
                    let odd = 0x9e37_79b9_7f4a_7c15_u64.wrapping_mul(2 * *stride as u64 + 1);
                    let position = |hash: u64| (hash.wrapping_mul(odd) >> 32) as usize % share;
                    cells
                        .iter_mut()
                        .zip(hashes)
                        .for_each(|(cell, it)| *cell += position(it) * stride);
                }
                Ok(cells.into_iter().enumerate().map(|(at, cell)| self.slot(cell, at)).collect())
            })
        };
        Ok(grid.cells_at(|_| 0).into_iter().map(copy).collect())
    }

    /// A task's streams take its rows in turn.
    pub fn slot(self, task: usize, turn: usize) -> usize {
        task * self.streams + turn % self.streams
    }
}

impl Lowering<'_> {
    /// The tasks of this fragment.
    pub(super) fn peers(&self) -> Receivers {
        Receivers { tasks: self.tasks(), streams: self.streams() }
    }

    /// Keeps the rows that this placement gives to this task.
    pub(super) fn own_share(&self, all: Rows, slots: Slots) -> Rows {
        let (task, streams, properties) =
            (self.task, self.streams(), all.exec.properties().clone());
        let exec = per_stream("OwnShare", all.exec.clone(), properties, move |_, batches| {
            let slots = slots.clone();
            let own = batches.map(move |batch| {
                let batch = batch?;
                let is_own =
                    Vec::from_iter(slots(&batch)?.iter().map(|slot| slot / streams == task));
                Ok(filter_record_batch(&batch, &BooleanArray::from(is_own))?)
            });
            own.boxed()
        });
        all.through(exec)
    }
}

/// What is hashed to place rows by `columns`.
pub(super) fn keys(rows: &Rows, columns: &[ColumnId]) -> Result<Vec<Physical>> {
    match columns {
        [] => Ok(vec![lit(0i32)]),
        _ => columns.iter().map(|column| rows.column(*column)).collect(),
    }
}

fn evaluate(keys: &[Physical], batch: &RecordBatch) -> Result<Vec<ArrayRef>> {
    keys.iter().map(|key| key.evaluate(batch)?.into_array(batch.num_rows())).collect()
}

/// For each of so many slots, a number that a shuffle sends there.
pub(super) fn tickets(slots: usize) -> Result<Vec<u32>> {
    let mut tickets = vec![None; slots];
    let mut next = 0;
    while tickets.contains(&None) {
        let numbers = next..next + 4 * slots as u32;
        next = numbers.end;
        let hashes = hashes(&[Arc::new(UInt32Array::from_iter_values(numbers.clone()))])?;
        for (number, hash) in numbers.zip(hashes) {
            tickets[(hash % slots as u64) as usize].get_or_insert(number);
        }
    }
    Ok(tickets.into_iter().flatten().collect())
}

/// The hashes that the engine's shuffle computes.
pub(super) fn hashes(keys: &[ArrayRef]) -> Result<Vec<u64>> {
    let mut hashes = vec![0; keys[0].len()];
    create_hashes(keys, REPARTITION_RANDOM_STATE.random_state(), &mut hashes)?;
    Ok(hashes)
}
