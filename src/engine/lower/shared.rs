//! Rows that are computed once and read several times.
//!
//! A stream is stored whole before any reader gets its first row. So a slow reader never holds up
//! another, and readers cannot wait for each other.

use std::sync::{Arc, Mutex};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::{DataFusionError, Result, exec_err};
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use futures::future::{BoxFuture, Shared};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use rustc_hash::FxHashMap;
use tokio::sync::watch;

use super::Lowering;
use super::rows::Rows;
use super::simple::renamed;
use crate::engine::runtime::custom::{Exec, source, stream_count};
use crate::engine::runtime::measure::batch_bytes;
use crate::engine::runtime::query::{cancelled, lock};
use crate::plan::SharedScan;

type Stored = Result<Arc<(Vec<RecordBatch>, MemoryReservation)>, Arc<DataFusionError>>;

/// One worker's rows of a subplan. Its readers may arrive before it does, and the first runs it.
#[derive(Default)]
pub(crate) struct SharedRows {
    subplan: watch::Sender<Option<Exec>>,
    streams: Mutex<FxHashMap<usize, Shared<BoxFuture<'static, Stored>>>>,
}

impl SharedRows {
    /// Frees the rows, and the operators that make them.
    pub fn clear(&self) {
        self.subplan.send_replace(None);
        lock(&self.streams).clear();
    }

    fn reader(self: Arc<Self>, schema: SchemaRef, streams: usize) -> Exec {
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

/// The same rows, in a form that several operators of this task may read.
pub(super) fn stored(rows: Rows) -> Rows {
    let shared = Arc::new(SharedRows::default());
    shared.subplan.send_replace(Some(rows.exec.clone()));
    let reader = shared.reader(rows.exec.schema(), stream_count(&rows.exec));
    rows.through(reader)
}

impl Lowering<'_> {
    /// Leaves this task's rows to their readers. The task itself is never started.
    pub(super) fn share(&self, rows: Rows) -> Exec {
        self.query.shared(self.fragment.id).subplan.send_replace(Some(rows.exec.clone()));
        rows.exec
    }

    pub(super) fn shared_scan(&self, scan: &SharedScan) -> Result<Rows> {
        let fragment = &self.job.plan.fragments[scan.source];
        if fragment.tasks != self.fragment.tasks {
            return exec_err!("a shared fragment must be read on the workers that run it");
        }
        let (columns, sources): (Vec<_>, Vec<_>) = scan.columns.iter().copied().unzip();
        let (held, layout) = (self.layout(&fragment.root.columns)?, self.layout(&columns)?);
        let streams = self.streams_of(&fragment.root);
        let all = Rows {
            exec: self.query.shared(scan.source).reader(held.schema(), streams),
            layout: held,
        };
        let exec = renamed(&all, &sources, layout.schema())?;
        Ok(Rows { exec, layout })
    }
}
