//! Listens to what the tasks of a query report.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use datafusion::common::Result;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion_distributed::{
    ExecuteTaskRequest, GetWorkerInfoRequest, GetWorkerInfoResponse, SetPlanRequest, WorkerChannel,
    WorkerToCoordinatorMsg,
};
use futures::StreamExt;
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::watch;
use tonic::codegen::http::HeaderMap;
use url::Url;

use super::counts::Counts;
use crate::Error;
use crate::engine::runtime::channel::{Orders, Reports};
use crate::engine::runtime::custom::Batches;
use crate::engine::runtime::failure::from_engine;
use crate::engine::runtime::lock;

/// What a coordinator hears from the tasks of one query.
///
/// The engine itself tells of a lost task only after the last row, and waits for ever for the
/// metrics of a task that a limit left unstarted.
#[derive(Clone)]
pub(super) struct Watch {
    pub workers: Arc<[Url]>,
    pub counts: Arc<Mutex<Counts>>,
    pub failures: UnboundedSender<Error>,
    /// How many tasks their workers have yet to set up. No row is asked for before all are, since
    /// a worker waits only ten seconds for a task, and converting a text file can take longer.
    pub unready: watch::Sender<usize>,
}

pub(super) struct Watched {
    pub channel: Box<dyn WorkerChannel>,
    pub watch: Watch,
}

#[async_trait]
impl WorkerChannel for Watched {
    async fn coordinator_channel(
        &mut self,
        headers: HeaderMap,
        request: SetPlanRequest,
        orders: Orders,
        metrics: ExecutionPlanMetricsSet,
        context: &Arc<TaskContext>,
    ) -> Result<Reports> {
        let watch = self.watch.clone();
        // One task of a worker reports for them all.
        let worker = watch.workers.iter().position(|url| *url == request.target_worker_url);
        let worker = worker.unwrap_or(0);
        let opened = self.channel.coordinator_channel(headers, request, orders, metrics, context);
        let reports = opened.await.inspect_err(|e| _ = watch.failures.send(from_engine(e)))?;
        watch.unready.send_modify(|tasks| *tasks = tasks.saturating_sub(1));
        let reports = reports.inspect(move |report| match report {
            Ok(WorkerToCoordinatorMsg::TaskMetrics(metrics)) => {
                let mut counts = lock(&watch.counts);
                metrics.pre_order_plan_metrics.iter().for_each(|set| counts.add(worker, set));
            }
            Ok(_) => {}
            Err(error) => _ = watch.failures.send(from_engine(error)),
        });
        Ok(reports.boxed())
    }

    async fn execute_task(
        &mut self,
        headers: HeaderMap,
        request: ExecuteTaskRequest,
        metrics: ExecutionPlanMetricsSet,
        context: &Arc<TaskContext>,
    ) -> Result<Vec<Batches>> {
        // A reminder names a later stream, and must not wait.
        if request.target_partition_start == 0 {
            _ = self.watch.unready.subscribe().wait_for(|tasks| *tasks == 0).await;
        }
        self.channel.execute_task(headers, request, metrics, context).await
    }

    async fn get_worker_info(
        &mut self,
        request: GetWorkerInfoRequest,
    ) -> Result<GetWorkerInfoResponse> {
        self.channel.get_worker_info(request).await
    }
}
