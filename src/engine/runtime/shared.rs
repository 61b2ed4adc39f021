//! Rows that are computed once and read several times.
//!
//! A stream is stored whole before any reader gets its first row. So a slow reader never holds up
//! another, and readers cannot wait for each other.

use std::sync::{Arc, Mutex};

use datafusion::arrow::array::{RecordBatch, UInt64Array};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::{DataFusionError, Result};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryLimit, MemoryReservation};
use datafusion::execution::{SpillFile, TaskContext};
use datafusion::physical_plan::SpillManager;
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, SpillMetrics};
use futures::future::{BoxFuture, Shared};
use futures::{FutureExt, Stream, StreamExt, TryStreamExt, stream};
use rustc_hash::FxHashMap;
use tokio::sync::watch;

use super::custom::{Batches, Exec, new_batch, source};
use super::failure::cancelled;
use super::lock;
use super::measure::batch_bytes;

/// Stored rows stay until the query ends, so each stream leaves most of a memory limit to others.
const SHARES_OF_LIMIT: usize = 32;

type Stored = Result<Arc<StoredStream>, Arc<DataFusionError>>;

struct StoredStream {
    held: Vec<RecordBatch>,
    /// The batches after those.
    spilled: Option<Arc<dyn SpillFile>>,
    disk: SpillManager,
    rows: usize,
    bytes: usize,
    _memory: MemoryReservation,
}

/// One worker's rows of a subplan. Its readers may arrive before it does, and the first runs it.
#[derive(Default)]
pub(crate) struct SharedRows {
    subplan: watch::Sender<Option<Exec>>,
    streams: Mutex<FxHashMap<usize, Shared<BoxFuture<'static, Stored>>>>,
}

impl SharedRows {
    pub fn set(&self, subplan: Exec) {
        self.subplan.send_replace(Some(subplan));
    }

    /// Frees the operators that have made the rows.
    pub fn close(&self) {
        self.subplan.send_replace(None);
    }

    /// Frees the rows too.
    pub fn clear(&self) {
        self.close();
        lock(&self.streams).clear();
    }

    pub fn reader(self: Arc<Self>, schema: SchemaRef, streams: usize) -> Exec {
        source("SharedScan", schema, streams, move |stream, context| {
            self.stored(stream, context).map(|stored| stored?.read()).try_flatten().boxed()
        })
    }

    /// Stores each stream, and gives a row of [`size_schema`] for it.
    pub fn sizes(self: Arc<Self>, fragment: usize, streams: usize) -> Exec {
        source("Hold", size_schema(), streams, move |stream, context| {
            let size = move |stored: Result<Arc<StoredStream>>| {
                let figures = stored.map(|stored| [fragment, stored.rows, stored.bytes])?;
                let columns = figures.map(|it| Arc::new(UInt64Array::from(vec![it as u64])) as _);
                new_batch(&size_schema(), columns.into(), 1)
            };
            self.stored(stream, context).map(size).boxed()
        })
    }

    fn stored(
        &self,
        stream: usize,
        context: Arc<TaskContext>,
    ) -> impl Stream<Item = Result<Arc<StoredStream>>> + use<> {
        let subplan = self.subplan.subscribe();
        let start = || store(subplan, stream, context).map(|end| end.map_err(Arc::new));
        let mut streams = lock(&self.streams);
        let stored = streams.entry(stream).or_insert_with(|| start().boxed().shared()).clone();
        stream::once(stored).map_err(DataFusionError::Shared)
    }
}

/// What a stage that is held reports.
pub(crate) fn size_schema() -> SchemaRef {
    let fields = ["fragment", "rows", "bytes"].map(|it| Field::new(it, DataType::UInt64, false));
    Arc::new(Schema::new(fields.to_vec()))
}

impl StoredStream {
    fn read(&self) -> Result<Batches> {
        let open = |file| self.disk.read_spill_as_stream_unbuffered(file, None);
        let spilled = stream::iter(self.spilled.clone().map(open).transpose()?).flatten();
        Ok(stream::iter(self.held.clone()).map(Ok).chain(spilled).boxed())
    }
}

async fn store(
    mut subplan: watch::Receiver<Option<Exec>>,
    stream: usize,
    context: Arc<TaskContext>,
) -> Result<Arc<StoredStream>> {
    let arrived = subplan.wait_for(Option::is_some).await.ok().and_then(|exec| exec.clone());
    let memory = MemoryConsumer::new("SharedSubplan").register(context.memory_pool());
    let pool = context.memory_pool();
    let has_room = |bytes| match pool.memory_limit() {
        // However many stages are stored, they leave half to the operators that read them.
        MemoryLimit::Finite(limit) => {
            memory.size() + bytes <= limit / SHARES_OF_LIMIT && pool.reserved() <= limit / 2
        }
        _ => true,
    };
    let mut batches = arrived.ok_or_else(cancelled)?.execute(stream, context.clone())?;
    let metrics = SpillMetrics::new(&ExecutionPlanMetricsSet::new(), stream);
    let disk = SpillManager::new(context.runtime_env(), metrics, batches.schema());
    let (mut held, mut file, mut rows, mut total) = (Vec::new(), None, 0, 0);
    while let Some(batch) = batches.try_next().await? {
        let bytes = batch_bytes(&batch);
        (rows, total) = (rows + batch.num_rows(), total + bytes);
        if file.is_none() && (!has_room(bytes) || memory.try_grow(bytes).is_err()) {
            file = Some(disk.create_in_progress_file("a shared subplan")?);
        }
        match &mut file {
            Some(file) => _ = file.append_batch(&batch)?,
            None => held.push(batch),
        }
    }
    let spilled = file.map(|mut file| file.finish()).transpose()?.flatten();
    Ok(Arc::new(StoredStream { held, spilled, disk, rows, bytes: total, _memory: memory }))
}
