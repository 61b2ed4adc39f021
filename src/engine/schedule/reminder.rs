//! Keeps the tasks of a long query on their workers.
//!
//! A worker forgets a task that nothing has asked for in ten minutes, such as the probe side of a
//! join whose build side takes longer. So the coordinator keeps asking each task for a stream that
//! it does not have. The refusal starts nothing.

use std::sync::Arc;
use std::time::Duration;

use datafusion::common::Result;
use datafusion::common::runtime::SpawnedTask;
use datafusion::execution::TaskContext;
use datafusion_distributed::{
    ExecuteTaskRequest, ProducerHead, TaskKey, get_distributed_channel_resolver,
};
use futures::future::join_all;
use futures::{StreamExt, stream};
use url::Url;

use crate::engine::lower::{self, Job};

const NO_STREAM: usize = u32::MAX as usize;

#[derive(Clone)]
pub(crate) struct Reminders {
    pub workers: Vec<Url>,
    pub interval: Duration,
}

impl Reminders {
    pub fn to(workers: Vec<Url>) -> Self {
        Self { workers, interval: Duration::from_mins(2) }
    }

    /// Sends them until the result is dropped.
    pub(super) fn start(job: &Arc<Job>, context: &Arc<TaskContext>) -> Option<SpawnedTask<()>> {
        let this = context.session_config().get_extension::<Self>()?;
        let (job, context) = (job.clone(), context.clone());
        Some(SpawnedTask::spawn(async move {
            loop {
                tokio::time::sleep(this.interval).await;
                // The first request that reaches a task decides how its rows are split.
                let heads = lower::producer_heads(&job).unwrap_or_default();
                let reminders = heads.into_iter().flat_map(|(stage_id, head)| {
                    let tasks = 0..job.plan.fragments[stage_id].tasks as usize;
                    let key = TaskKey { query_id: job.id, stage_id, task_number: 0 };
                    tasks.map(move |task_number| (TaskKey { task_number, ..key }, head.clone()))
                });
                let reminders: Vec<_> =
                    reminders.map(|(task, head)| this.remind(&job, task, head, &context)).collect();
                join_all(reminders).await;
            }
        }))
    }

    async fn remind(
        &self,
        job: &Job,
        task_key: TaskKey,
        producer_head: ProducerHead,
        context: &Arc<TaskContext>,
    ) -> Result<()> {
        let (target_partition_start, target_partition_end) = (NO_STREAM, NO_STREAM + 1);
        let request = ExecuteTaskRequest {
            task_key,
            target_partition_start,
            target_partition_end,
            producer_head,
        };
        let resolver = get_distributed_channel_resolver(context);
        let fragment = &job.plan.fragments[task_key.stage_id];
        let url = &self.workers
            [fragment.worker_of(task_key.task_number as u32, job.plan.cluster) as usize];
        let mut worker = resolver.get_worker_client_for_url(url).await?;
        let streams = worker.execute_task(Default::default(), request, Default::default(), context);
        // A request leaves only when its stream is read.
        stream::iter(streams.await?).flatten().next().await;
        Ok(())
    }
}
