//! The connection to a worker in another process.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::common::Result;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion_distributed::{
    ChannelResolver, CoordinatorToWorkerMsg, ExecuteTaskRequest, GetWorkerInfoRequest,
    GetWorkerInfoResponse, SetPlanRequest, WorkerChannel, WorkerToCoordinatorMsg,
};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use tonic::codegen::http::HeaderMap;
use url::Url;

use super::custom::Batches;
use super::failure::blame;

/// An application's way to its workers, with each stream asked for on its own.
pub(crate) struct StreamByStream(pub Arc<dyn ChannelResolver + Send + Sync>);

#[async_trait]
impl ChannelResolver for StreamByStream {
    async fn get_worker_client_for_url(&self, url: &Url) -> Result<Box<dyn WorkerChannel>> {
        let client = self.0.get_worker_client_for_url(url).await?;
        Ok(Box::new(Remote { client, url: url.clone() }))
    }
}

pub(crate) type Orders = BoxStream<'static, CoordinatorToWorkerMsg>;
pub(crate) type Reports = BoxStream<'static, Result<WorkerToCoordinatorMsg>>;

/// A worker in another process. Every error that comes from it names it.
pub(crate) struct Remote {
    pub client: Box<dyn WorkerChannel>,
    pub url: Url,
}

#[async_trait]
impl WorkerChannel for Remote {
    async fn coordinator_channel(
        &mut self,
        headers: HeaderMap,
        request: SetPlanRequest,
        orders: Orders,
        metrics: ExecutionPlanMetricsSet,
        context: &Arc<TaskContext>,
    ) -> Result<Reports> {
        let url = self.url.clone();
        let opened = self.client.coordinator_channel(headers, request, orders, metrics, context);
        let reports = opened.await.map_err(|error| blame(&url, &error))?;
        Ok(reports.map_err(move |error| blame(&url, &error)).boxed())
    }

    /// Asks for each stream on its own. Those of one request share a buffer, which the ones that
    /// nobody reads yet could fill while a merge waits for another.
    async fn execute_task(
        &mut self,
        headers: HeaderMap,
        request: ExecuteTaskRequest,
        metrics: ExecutionPlanMetricsSet,
        context: &Arc<TaskContext>,
    ) -> Result<Vec<Batches>> {
        let mut streams = Vec::new();
        for stream in request.target_partition_start..request.target_partition_end {
            let one = ExecuteTaskRequest {
                task_key: request.task_key,
                target_partition_start: stream,
                target_partition_end: stream + 1,
                producer_head: request.producer_head.clone(),
            };
            let opened = self.client.execute_task(headers.clone(), one, metrics.clone(), context);
            for batches in opened.await.map_err(|error| blame(&self.url, &error))? {
                let url = self.url.clone();
                streams.push(batches.map_err(move |error| blame(&url, &error)).boxed());
            }
        }
        Ok(streams)
    }

    async fn get_worker_info(
        &mut self,
        request: GetWorkerInfoRequest,
    ) -> Result<GetWorkerInfoResponse> {
        self.client.get_worker_info(request).await.map_err(|error| blame(&self.url, &error))
    }
}
