//! Rows that are computed once and read several times.
//!
//! A stream is stored whole before any reader gets its first row. So a slow reader never holds up
//! another, and readers cannot wait for each other.

use std::sync::{Arc, Mutex};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::{DataFusionError, Result};
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use futures::future::{BoxFuture, Shared};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use rustc_hash::FxHashMap;
use tokio::sync::watch;

use super::custom::{Exec, source};
use super::failure::cancelled;
use super::lock;
use super::measure::batch_bytes;

type Stored = Result<Arc<(Vec<RecordBatch>, MemoryReservation)>, Arc<DataFusionError>>;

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

    /// Frees the rows, and the operators that make them.
    pub fn clear(&self) {
        self.subplan.send_replace(None);
        lock(&self.streams).clear();
    }

    pub fn reader(self: Arc<Self>, schema: SchemaRef, streams: usize) -> Exec {
        source("SharedScan", schema, streams, move |stream, context| {
            let subplan = self.subplan.subscribe();
            let start = || store(subplan, stream, context).map(|end| end.map_err(Arc::new));
            let mut streams = lock(&self.streams);
            let stored = streams.entry(stream).or_insert_with(|| start().boxed().shared()).clone();
            let batches = stream::once(stored).map_err(DataFusionError::Shared);
            batches.map_ok(|stored| stream::iter(stored.0.clone()).map(Ok)).try_flatten().boxed()
        })
    }
}

async fn store(
    mut subplan: watch::Receiver<Option<Exec>>,
    stream: usize,
    context: Arc<TaskContext>,
) -> Result<Arc<(Vec<RecordBatch>, MemoryReservation)>> {
    let arrived = subplan.wait_for(Option::is_some).await.ok().and_then(|exec| exec.clone());
    let memory = MemoryConsumer::new("SharedSubplan").register(context.memory_pool());
    let batches = arrived.ok_or_else(cancelled)?.execute(stream, context)?;
    let batches = batches.map(|batch| {
        let batch = batch?;
        memory.try_grow(batch_bytes(&batch)).map(|()| batch)
    });
    Ok(Arc::new((batches.try_collect().await?, memory)))
}
