//! The ways to reach a worker: a direct call in this process, or gRPC.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::Duration;

use async_trait::async_trait;
use datafusion::common::{Result, exec_datafusion_err};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion_distributed::grpc::{BoxCloneSyncChannel, create_worker_client};
use datafusion_distributed::{
    ChannelResolver, CoordinatorToWorkerMsg, ExecuteTaskRequest, GetWorkerInfoRequest,
    GetWorkerInfoResponse, MaybeEncoded, SetPlanRequest, Worker, WorkerChannel,
    WorkerToCoordinatorMsg,
};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use tokio::sync::mpsc::UnboundedSender;
use tonic::codegen::http::HeaderMap;
use tonic::transport::Channel;
use url::Url;

use super::custom::{Batches, Custom};
use super::failure::{blame, from_engine};
use super::job::StandIn;
use super::measure::Counts;
use super::query::{cancelled, lock};
use crate::Error;

/// Streams share a connection, and one whose reader waits keeps its part of this window. With the
/// largest that HTTP/2 allows, waiting streams do not starve the one that they wait for.
pub(super) const CONNECTION_WINDOW: u32 = i32::MAX as u32;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const PING_INTERVAL: Duration = Duration::from_secs(3);
const PING_TIMEOUT: Duration = Duration::from_secs(12);

pub(super) type LocalWorkers = OnceLock<HashMap<Url, Worker>>;

/// How one process reaches all workers.
#[derive(Clone)]
pub(super) enum Network {
    /// The workers hold their network, so it must not hold them.
    InProcess(Weak<LocalWorkers>),
    Grpc {
        channels: Arc<Mutex<HashMap<Url, Channel>>>,
        /// Whether a silent peer counts as frozen. Only a coordinator is idle enough to judge.
        pings: bool,
    },
}

impl Network {
    pub fn grpc(pings: bool) -> Self {
        Self::Grpc { channels: Arc::default(), pings }
    }

    /// A resolver for the engine, which tells `watch` what the workers report.
    pub fn resolver(&self, watch: Option<Watch>) -> Resolver {
        Resolver { network: self.clone(), watch }
    }

    fn connect(&self, url: &Url) -> Result<Box<dyn WorkerChannel>> {
        match self {
            Self::InProcess(workers) => {
                let workers = workers.upgrade().ok_or_else(cancelled)?;
                let worker = workers.get().and_then(|workers| workers.get(url));
                Ok(Box::new(Direct(worker.ok_or_else(cancelled)?.clone())))
            }
            Self::Grpc { channels, pings } => {
                let mut channels = lock(channels);
                if !channels.contains_key(url) {
                    let mut endpoint = Channel::from_shared(url.to_string())
                        .map_err(|cause| exec_datafusion_err!("`{url}` is no address: {cause}"))?
                        .connect_timeout(CONNECT_TIMEOUT)
                        .initial_connection_window_size(CONNECTION_WINDOW);
                    if *pings {
                        endpoint = endpoint
                            .http2_keep_alive_interval(PING_INTERVAL)
                            .keep_alive_timeout(PING_TIMEOUT);
                    }
                    channels.insert(url.clone(), endpoint.connect_lazy());
                }
                let client = create_worker_client(BoxCloneSyncChannel::new(channels[url].clone()));
                Ok(Box::new(Remote { client, url: url.clone() }))
            }
        }
    }
}

pub(super) struct Resolver {
    network: Network,
    watch: Option<Watch>,
}

#[async_trait]
impl ChannelResolver for Resolver {
    async fn get_worker_client_for_url(&self, url: &Url) -> Result<Box<dyn WorkerChannel>> {
        let channel = self.network.connect(url)?;
        Ok(match &self.watch {
            Some(watch) => Box::new(Watched { channel, watch: watch.clone() }),
            None => channel,
        })
    }
}

/// An application's way to its workers, with each stream asked for on its own.
pub(super) struct StreamByStream(pub Arc<dyn ChannelResolver + Send + Sync>);

#[async_trait]
impl ChannelResolver for StreamByStream {
    async fn get_worker_client_for_url(&self, url: &Url) -> Result<Box<dyn WorkerChannel>> {
        let client = self.0.get_worker_client_for_url(url).await?;
        Ok(Box::new(Remote { client, url: url.clone() }))
    }
}

type Orders = BoxStream<'static, CoordinatorToWorkerMsg>;
type Reports = BoxStream<'static, Result<WorkerToCoordinatorMsg>>;

/// A worker in this process. Batches are handed over as they are.
struct Direct(Worker);

#[async_trait]
impl WorkerChannel for Direct {
    async fn coordinator_channel(
        &mut self,
        headers: HeaderMap,
        mut request: SetPlanRequest,
        orders: Orders,
        _: ExecutionPlanMetricsSet,
        context: &Arc<TaskContext>,
    ) -> Result<Reports> {
        // Operators hold state, so each task needs its own. Ours are only made on the worker.
        if !matches!(&request.plan, MaybeEncoded::Decoded(plan) if plan.is::<Custom<StandIn>>()) {
            request.plan = MaybeEncoded::Encoded(request.plan.encode(context)?);
        }
        self.0.coordinator_channel(headers, request, orders.map(Ok).boxed()).await
    }

    async fn execute_task(
        &mut self,
        _: HeaderMap,
        request: ExecuteTaskRequest,
        _: ExecutionPlanMetricsSet,
        _: &Arc<TaskContext>,
    ) -> Result<Vec<Batches>> {
        let (streams, _) = self.0.execute_task(request).await?;
        Ok(streams.into_iter().map(StreamExt::boxed).collect())
    }

    async fn get_worker_info(&mut self, _: GetWorkerInfoRequest) -> Result<GetWorkerInfoResponse> {
        Ok(GetWorkerInfoResponse { version: self.0.version().to_owned() })
    }
}

/// A worker in another process. Every error that comes from it names it.
struct Remote {
    client: Box<dyn WorkerChannel>,
    url: Url,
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

/// What a coordinator hears from the tasks of one query.
///
/// The engine itself tells of a lost task only after the last row, and waits for ever for the
/// metrics of a task that a limit left unstarted.
#[derive(Clone)]
pub(super) struct Watch {
    pub counts: Arc<Mutex<Counts>>,
    pub failures: UnboundedSender<Error>,
}

struct Watched {
    channel: Box<dyn WorkerChannel>,
    watch: Watch,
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
        let (watch, task) = (self.watch.clone(), request.task_key.task_number);
        let opened = self.channel.coordinator_channel(headers, request, orders, metrics, context);
        let reports = opened.await.inspect_err(|e| _ = watch.failures.send(from_engine(e)))?;
        let reports = reports.inspect(move |report| match report {
            Ok(WorkerToCoordinatorMsg::TaskMetrics(metrics)) => {
                let mut counts = lock(&watch.counts);
                metrics.pre_order_plan_metrics.iter().for_each(|set| counts.add(task, set));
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
        self.channel.execute_task(headers, request, metrics, context).await
    }

    async fn get_worker_info(
        &mut self,
        request: GetWorkerInfoRequest,
    ) -> Result<GetWorkerInfoResponse> {
        self.channel.get_worker_info(request).await
    }
}
