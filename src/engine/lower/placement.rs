//! Which worker a row belongs on.
//!
//! A shuffle to `T` tasks of `N` streams sends a row to slot `hash % (T * N)`, which is stream
//! `slot % N` of task `slot / N`. It can do nothing else. So a placement of our own, by buckets or
//! in turn, travels as an extra column: for each slot, a number that hashes to it.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BooleanArray, RecordBatch, UInt32Array};
use datafusion::arrow::compute::filter_record_batch;
use datafusion::common::Result;
use datafusion::common::hash_utils::create_hashes;
use datafusion::physical_expr::expressions::lit;
use datafusion::physical_plan::repartition::REPARTITION_RANDOM_STATE;
use futures::StreamExt;

use super::Lowering;
use super::rows::{Physical, Rows};
use crate::engine::runtime::custom::per_stream;
use crate::plan::ColumnId;

/// A hash function from rows to slots.
pub(super) struct Placement {
    pub keys: Vec<Physical>,
    pub buckets: Option<u32>,
    pub tasks: usize,
    pub streams: usize,
}

impl Placement {
    pub fn slots(&self, batch: &RecordBatch) -> Result<impl Iterator<Item = usize>> {
        let keys = self.keys.iter().map(|key| key.evaluate(batch)?.into_array(batch.num_rows()));
        let hashes = hashes(&keys.collect::<Result<Vec<_>>>()?)?;
        let (tasks, streams) = (self.tasks as u64, self.streams as u64);
        let buckets = self.buckets.map(|buckets| u64::from(buckets.max(1)));
        Ok(hashes.into_iter().map(move |hash| match buckets {
            Some(buckets) => (hash % buckets % tasks * streams + hash / buckets % streams) as usize,
            None => (hash % (tasks * streams)) as usize,
        }))
    }
}

impl Lowering<'_> {
    /// Keeps the rows that a remote hash with so many buckets would send to this worker.
    pub(super) fn own_buckets(
        &self,
        all: Rows,
        columns: &[ColumnId],
        buckets: Option<u32>,
    ) -> Result<Rows> {
        let (task, tasks, streams) = (self.task, self.tasks(), self.streams());
        let by = Arc::new(Placement { keys: keys(&all, columns)?, buckets, tasks, streams });
        let properties = all.exec.properties().clone();
        let exec = per_stream("OwnBuckets", all.exec.clone(), properties, move |_, batches| {
            let by = by.clone();
            let own = batches.map(move |batch| {
                let batch = batch?;
                let is_own: Vec<_> = by.slots(&batch)?.map(|slot| slot / streams == task).collect();
                Ok(filter_record_batch(&batch, &BooleanArray::from(is_own))?)
            });
            own.boxed()
        });
        Ok(all.through(exec))
    }
}

/// What is hashed to place rows by `columns`.
pub(super) fn keys(rows: &Rows, columns: &[ColumnId]) -> Result<Vec<Physical>> {
    match columns {
        [] => Ok(vec![lit(0i32)]),
        _ => columns.iter().map(|column| rows.column(*column)).collect(),
    }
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
