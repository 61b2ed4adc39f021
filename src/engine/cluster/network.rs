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
    ChannelResolver, ExecuteTaskRequest, GetWorkerInfoRequest, GetWorkerInfoResponse, MaybeEncoded,
    SetPlanRequest, Worker, WorkerChannel,
};
use futures::{StreamExt, TryStreamExt};
use tonic::codegen::http::HeaderMap;
use tonic::transport::Channel;
use url::Url;

use super::link::{Link, carry};
use super::watch::{Watch, Watched};
use super::wire::Receiver;
use crate::engine::runtime::channel::{Orders, Remote, Reports};
use crate::engine::runtime::custom::{Batches, Custom};
use crate::engine::runtime::failure::cancelled;
use crate::engine::runtime::lock;
use crate::engine::runtime::measure::batch_bytes;
use crate::engine::schedule::StandIn;

/// Streams share a connection, and one whose reader waits keeps its part of this window. With the
/// largest that HTTP/2 allows, waiting streams do not starve the one that they wait for.
pub(super) const CONNECTION_WINDOW: u32 = i32::MAX as u32;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const PING_INTERVAL: Duration = Duration::from_secs(3);
const PING_TIMEOUT: Duration = Duration::from_secs(12);

pub(super) type LocalWorkers = OnceLock<HashMap<Url, Worker>>;

/// How one process reaches all workers.
#[derive(Clone)]
pub(crate) enum Network {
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
    pub(super) fn resolver(&self, watch: Option<Watch>) -> Resolver {
        Resolver { network: self.clone(), watch, link: None, home: None }
    }

    fn connect(&self, url: &Url, link: Option<Arc<Link>>) -> Result<Box<dyn WorkerChannel>> {
        match self {
            Self::InProcess(workers) => {
                let workers = workers.upgrade().ok_or_else(cancelled)?;
                let worker = workers.get().and_then(|workers| workers.get(url));
                Ok(Box::new(Direct { worker: worker.ok_or_else(cancelled)?.clone(), link }))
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
                let receiver = Receiver { channel: channels[url].clone(), link };
                let client = create_worker_client(BoxCloneSyncChannel::new(receiver));
                Ok(Box::new(Remote { client, url: url.clone() }))
            }
        }
    }
}

pub(super) struct Resolver {
    network: Network,
    watch: Option<Watch>,
    link: Option<Arc<Link>>,
    /// The worker whose rows do not need the link.
    home: Option<Url>,
}

impl Resolver {
    /// Receives through a link. A task reads from its own worker without a resolver, so only a
    /// coordinator needs a `home`.
    pub fn through(self, link: Option<Arc<Link>>, home: Option<Url>) -> Self {
        Self { link, home, ..self }
    }
}

#[async_trait]
impl ChannelResolver for Resolver {
    async fn get_worker_client_for_url(&self, url: &Url) -> Result<Box<dyn WorkerChannel>> {
        let link = self.link.clone().filter(|_| self.home.as_ref() != Some(url));
        let channel = self.network.connect(url, link)?;
        Ok(match &self.watch {
            Some(watch) => Box::new(Watched { channel, watch: watch.clone() }),
            None => channel,
        })
    }
}

/// A worker in this process. Batches are handed over as they are.
struct Direct {
    worker: Worker,
    /// The receiver's.
    link: Option<Arc<Link>>,
}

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
        self.worker.coordinator_channel(headers, request, orders.map(Ok).boxed()).await
    }

    async fn execute_task(
        &mut self,
        _: HeaderMap,
        request: ExecuteTaskRequest,
        _: ExecutionPlanMetricsSet,
        _: &Arc<TaskContext>,
    ) -> Result<Vec<Batches>> {
        let (streams, sender) = self.worker.execute_task(request).await?;
        let links = sender.session_config().get_extension::<Link>().zip(self.link.clone());
        let paced = |batches: Batches| {
            let Some(links) = links.clone() else { return batches };
            let carried = batches.and_then(move |batch| {
                let (from, to) = links.clone();
                async move {
                    carry(&[&from.sending, &to.receiving], batch_bytes(&batch)).await;
                    Ok(batch)
                }
            });
            carried.boxed()
        };
        Ok(streams.into_iter().map(StreamExt::boxed).map(paced).collect())
    }

    async fn get_worker_info(&mut self, _: GetWorkerInfoRequest) -> Result<GetWorkerInfoResponse> {
        Ok(GetWorkerInfoResponse { version: self.worker.version().to_owned() })
    }
}
