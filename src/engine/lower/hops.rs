//! Ways to receive rows that the engine lacks.

use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::{Result, internal_err};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricsSet};
use datafusion::physical_plan::stream::RecordBatchReceiverStream;
use datafusion_distributed::{
    ExecuteTaskRequest, ProducerHead, Stage, TaskKey, get_distributed_channel_resolver,
};
use futures::{StreamExt, TryStreamExt, stream};
use url::Url;

use crate::engine::runtime::custom::{Batches, Body, Custom, Exec, claiming_nothing, stream_count};

/// Reads one copy of the rows of one sender. Task `i` of the readers asks sender `i % senders`.
pub(super) fn relay(
    senders: &Stage,
    (task, tasks): (usize, usize),
    schema: SchemaRef,
) -> Result<Exec> {
    let Stage::Remote(stage) = senders else {
        return internal_err!("fragment {} has no workers", senders.num());
    };
    let senders = stage.workers.len();
    let key =
        TaskKey { query_id: stage.query_id, stage_id: stage.num, task_number: task % senders };
    let (url, head) = (stage.workers[key.task_number].clone(), relay_head(senders, tasks));
    let relay = Relay { url, key, copy: task / senders, head, metrics: Default::default() };
    Ok(Custom::exec("Relay", claiming_nothing(schema, 1), Vec::new(), relay))
}

/// What each sender of a relay puts on top of its rows.
pub(super) fn relay_head(senders: usize, readers: usize) -> ProducerHead {
    ProducerHead::BroadcastExec { output_partitions: readers.div_ceil(senders) }
}

struct Relay {
    url: Url,
    key: TaskKey,
    copy: usize,
    head: ProducerHead,
    metrics: ExecutionPlanMetricsSet,
}

impl Body for Relay {
    fn run(&self, _: &[Exec], _: usize, context: Arc<TaskContext>) -> Result<Batches> {
        let request = ExecuteTaskRequest {
            task_key: self.key,
            target_partition_start: self.copy,
            target_partition_end: self.copy + 1,
            producer_head: self.head.clone(),
        };
        let (url, metrics) = (self.url.clone(), self.metrics.clone());
        let streams = async move {
            let resolver = get_distributed_channel_resolver(&context);
            let mut sender = resolver.get_worker_client_for_url(&url).await?;
            sender.execute_task(Default::default(), request, metrics, &context).await
        };
        Ok(stream::once(streams).map_ok(|it| stream::iter(it).flatten()).try_flatten().boxed())
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }
}

/// All rows of the first stream, then all of the second, and so on.
pub(super) fn concat(input: Exec) -> Exec {
    Custom::exec("Concat", claiming_nothing(input.schema(), 1), vec![input], Concat)
}

struct Concat;

impl Body for Concat {
    /// Every sender starts at once, or they would sort one after another.
    fn run(&self, inputs: &[Exec], _: usize, context: Arc<TaskContext>) -> Result<Batches> {
        let start = |stream| {
            let mut batches = inputs[0].execute(stream, context.clone())?;
            let mut ahead = RecordBatchReceiverStream::builder(batches.schema(), 1);
            let sender = ahead.tx();
            ahead.spawn(async move {
                while let Some(batch) = batches.next().await
                    && sender.send(batch).await.is_ok()
                {}
                Ok(())
            });
            Ok(ahead.build())
        };
        let streams = (0..stream_count(&inputs[0])).map(start).collect::<Result<Vec<_>>>()?;
        Ok(stream::iter(streams).flatten().boxed())
    }
}
