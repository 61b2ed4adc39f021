//! The top rows of each partition, of a stream that is in no order.
//!
//! A heap for each partition holds its best sort keys so far. A row that those all beat is dropped.
//! The others wait, and are tested again against the better keys that have come since.

use std::collections::BinaryHeap;
use std::sync::Arc;

use datafusion::arrow::array::{BooleanArray, RecordBatch};
use datafusion::arrow::compute::{concat_batches, filter_record_batch};
use datafusion::arrow::row::{self, RowConverter, SortField};
use datafusion::common::Result;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::physical_expr::PhysicalSortExpr;
use datafusion::physical_expr::expressions::lit;
use futures::{StreamExt, TryStreamExt, stream};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::order;
use super::rows::Rows;
use crate::engine::runtime::compact::{compact, slices};
use crate::engine::runtime::custom::{
    Batches, Body, Custom, Exec, claiming_nothing, new_batch, stream_count,
};
use crate::plan::{PartitionTopN, SortKey};

/// A stream that holds more gives its rows and starts afresh, which a partial step may.
const MOST_BYTES: usize = 64 << 20;
/// Fewer waiting rows are not worth testing again before the end.
const FEWEST_RETESTED_ROWS: usize = 16_384;

type Key = SmallVec<[u8; 24]>;

pub(super) fn hashed_top_n(input: Rows, top: &PartitionTopN) -> Result<Rows> {
    let schema = input.exec.schema();
    let keys = |keys: Vec<SortKey>| -> Result<Vec<_>> {
        let constant = keys.is_empty().then(|| Ok(PhysicalSortExpr::new_default(lit(true))));
        keys.iter().map(|key| order::key(key, &schema)).chain(constant).collect()
    };
    let partition = top.partition.iter().copied().map(SortKey::ascending).collect();
    let keys = [keys(partition)?, keys(top.order.clone())?];
    // A window may compare these otherwise than their encoded forms do. All rows is a right answer.
    if keys.iter().flatten().any(|key| key.expr.data_type(&schema).is_ok_and(|it| it.is_nested())) {
        return Ok(input);
    }
    let body = HashedTopN { keys, count: usize::try_from(top.count).unwrap_or(usize::MAX) };
    let properties = claiming_nothing(schema.clone(), stream_count(&input.exec));
    let exec = Custom::exec("HashedTopN", properties, vec![input.exec.clone()], body);
    Ok(input.through(exec))
}

struct HashedTopN {
    /// Those of the partition, and of the order.
    keys: [Vec<PhysicalSortExpr>; 2],
    count: usize,
}

impl Body for HashedTopN {
    fn run(&self, inputs: &[Exec], stream: usize, context: Arc<TaskContext>) -> Result<Batches> {
        let schema = inputs[0].schema();
        let encoder = |keys: &Vec<PhysicalSortExpr>| -> Result<_> {
            let field = |key: &PhysicalSortExpr| {
                Ok(SortField::new_with_options(key.expr.data_type(&schema)?, key.options))
            };
            Ok(Encoder(
                keys.clone(),
                RowConverter::new(keys.iter().map(field).collect::<Result<_>>()?)?,
            ))
        };
        let mut best = Best {
            encoders: [encoder(&self.keys[0])?, encoder(&self.keys[1])?],
            count: self.count,
            heaps: FxHashMap::default(),
            key_bytes: 0,
            waiting: Vec::new(),
            retested_rows: 0,
            memory: MemoryConsumer::new("HashedTopN").register(context.memory_pool()),
        };
        let size = context.session_config().batch_size();
        let batches = inputs[0].execute(stream, context)?.map(Some).chain(stream::iter([None]));
        let given = batches.map(move |batch| match batch {
            Some(batch) => best.add(&batch?),
            None => best.finish(),
        });
        let parts = given.map_ok(move |it| {
            stream::iter(it.into_iter().flat_map(move |it| slices(it, size)).map(Ok))
        });
        Ok(parts.try_flatten().boxed())
    }
}

/// Turns keys into bytes that compare as they do.
struct Encoder(Vec<PhysicalSortExpr>, RowConverter);

impl Encoder {
    fn encode(&self, batch: &RecordBatch) -> Result<row::Rows> {
        let keys = self.0.iter().map(|key| key.expr.evaluate(batch)?.into_array(batch.num_rows()));
        Ok(self.1.convert_columns(&keys.collect::<Result<Vec<_>>>()?)?)
    }
}

struct Best {
    encoders: [Encoder; 2],
    count: usize,
    /// By partition, its best keys, with the worst of them on top.
    heaps: FxHashMap<Key, BinaryHeap<Key>>,
    key_bytes: usize,
    waiting: Vec<RecordBatch>,
    /// How many rows were left waiting when they were last tested.
    retested_rows: usize,
    memory: MemoryReservation,
}

impl Best {
    /// Gives rows only if they no longer fit.
    fn add(&mut self, batch: &RecordBatch) -> Result<Option<RecordBatch>> {
        let kept = self.sift(batch, true)?;
        self.waiting.extend((kept.num_rows() > 0).then_some(kept));
        let rows: usize = self.waiting.iter().map(RecordBatch::num_rows).sum();
        if rows > 2 * self.retested_rows.max(FEWEST_RETESTED_ROWS) {
            self.waiting = Vec::from_iter(self.retested()?);
        }
        let bytes = self.key_bytes
            + self.waiting.iter().map(RecordBatch::get_array_memory_size).sum::<usize>();
        if bytes > MOST_BYTES || self.memory.try_resize(bytes).is_err() {
            self.finish()
        } else {
            Ok(None)
        }
    }

    fn finish(&mut self) -> Result<Option<RecordBatch>> {
        let rows = self.retested()?;
        (self.heaps, self.key_bytes, self.retested_rows) = Default::default();
        self.memory.free();
        Ok(rows)
    }

    /// Takes the waiting rows, less those that have been beaten.
    fn retested(&mut self) -> Result<Option<RecordBatch>> {
        let waiting = std::mem::take(&mut self.waiting);
        let Some(first) = waiting.first() else { return Ok(None) };
        let kept = self.sift(&concat_batches(&first.schema(), &waiting)?, false)?;
        self.retested_rows = kept.num_rows();
        Ok(Some(kept))
    }

    /// The rows that fewer than `count` others beat. The keys of new rows join the heaps.
    fn sift(&mut self, batch: &RecordBatch, is_new: bool) -> Result<RecordBatch> {
        let [partitions, keys] = [self.encoders[0].encode(batch)?, self.encoders[1].encode(batch)?];
        let is_kept = partitions.iter().zip(keys.iter()).map(|(partition, key)| {
            let (partition, key) = (partition.data(), key.data());
            let heap = match self.heaps.get_mut(partition) {
                Some(heap) => heap,
                None => {
                    self.key_bytes += 2 * size_of::<Key>() + partition.len();
                    let heap = BinaryHeap::with_capacity(self.count.min(4));
                    self.heaps.entry(Key::from_slice(partition)).or_insert(heap)
                }
            };
            if is_new && heap.len() < self.count {
                self.key_bytes += size_of::<Key>() + key.len();
                heap.push(Key::from_slice(key));
                return true;
            }
            let Some(mut worst) = heap.peek_mut() else { return false };
            let ordering = key.cmp(&worst[..]);
            if is_new && ordering.is_lt() {
                *worst = Key::from_slice(key);
            }
            ordering.is_le()
        });
        let kept = filter_record_batch(batch, &BooleanArray::from(is_kept.collect::<Vec<_>>()))?;
        let columns = kept.columns().iter().map(compact).collect::<Result<_>>()?;
        new_batch(&kept.schema(), columns, kept.num_rows())
    }
}
