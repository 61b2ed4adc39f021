//! A worker: how it sets up each task, and how it serves other processes.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use async_trait::async_trait;
use datafusion::common::{Result, exec_datafusion_err, internal_datafusion_err};
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion_distributed::{
    DistributedExt, DistributedTaskContext, ExecuteTaskRequest, ProducerHead, TaskKey, Worker,
    WorkerPlanRewriteEvent, WorkerPlanRewriteEventResponse, WorkerQueryContext,
    WorkerSessionBuilder,
};
use futures::FutureExt;
use tokio::runtime::{Handle, Runtime};

use tonic::codegen::http::HeaderMap;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use uuid::Uuid;

use super::link::Link;
use super::memory::{fitted, limited, spread};
use super::network::{CONNECTION_WINDOW, Network};
use super::peaks::watched;
use super::ticket::Ticket;
use super::transfer::{CODEC, Decoded};
use super::wire::Sender;
use super::{RunLimits, baseline};
use crate::engine::runtime::build::BUILD;
use crate::engine::runtime::custom::Custom;
use crate::engine::runtime::failure::{failed, from_engine, panicked, to_engine};
use crate::engine::runtime::lock;
use crate::engine::runtime::measure::Meter;
use crate::engine::runtime::query::Query;
use crate::engine::schedule::StandIn;
use crate::{Error, ErrorKind};

/// Polling a stream takes stack in proportion to the depth of its plan.
const STACK_BYTES: usize = 64 << 20;

/// How long a coordinator whose machine has vanished keeps its query alive. One whose process has
/// ended closes its connection at once.
const COORDINATOR_TIMEOUT: Duration = Duration::from_secs(60);

/// The cache of tasks tidies itself at most every 300 ms.
const SWEEP_INTERVAL: Duration = Duration::from_millis(350);

/// Serves as one worker until the process ends. Reports the address that it listens on.
pub(crate) fn serve(
    listen: &str,
    limits: RunLimits,
    ready: impl FnOnce(SocketAddr),
) -> crate::Result<()> {
    // Operators have threads of their own, so that a busy worker still answers pings.
    let (network, operators) = (threads()?, threads()?);
    let host = Host::new(Network::grpc(false), operators.handle().clone(), &limits, None)?;
    network.block_on(async {
        let port = listen.trim_start_matches(':');
        let address = match port.parse::<u16>() {
            Ok(port) => format!("127.0.0.1:{port}"),
            Err(_) => listen.trim_start_matches("http://").trim_end_matches('/').to_owned(),
        };
        let refuse =
            |cause| Error::new(ErrorKind::Usage, format!("cannot listen on `{listen}`: {cause}"));
        let listener = tokio::net::TcpListener::bind(address).await.map_err(refuse)?;
        ready(listener.local_addr().map_err(refuse)?);
        serve_on(host, &BUILD, listener).await
    })
}

pub(crate) async fn serve_on(
    host: Host,
    version: &'static str,
    listener: tokio::net::TcpListener,
) -> crate::Result<()> {
    let service = host.clone().into_worker().with_version(version).into_worker_server();
    let find = move |headers: &HeaderMap| {
        let (query, _, link) = host.query(&Ticket::from_headers(headers)?).ok()?;
        Some((query, link))
    };
    Server::builder()
        .initial_connection_window_size(CONNECTION_WINDOW)
        .http2_keepalive_interval(Some(COORDINATOR_TIMEOUT / 2))
        .http2_keepalive_timeout(Some(COORDINATOR_TIMEOUT))
        // A limit drops many streams at once, which the defaults take for an attack.
        .http2_max_pending_accept_reset_streams(Some(usize::MAX))
        .http2_max_local_error_reset_streams(Some(usize::MAX))
        .add_service(Sender { service, find: Arc::new(find) })
        .serve_with_incoming(TcpIncoming::from(listener).with_nodelay(Some(true)))
        .await
        .map_err(|cause| failed(format!("the worker stopped: {cause}")))
}

pub(crate) fn threads() -> crate::Result<Runtime> {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .thread_stack_size(STACK_BYTES)
        .enable_all()
        .build();
    runtime.map_err(|cause| failed(format!("cannot start threads: {cause}")))
}

/// What a worker keeps from query to query.
#[derive(Clone)]
pub(crate) struct Host {
    network: Network,
    threads: Handle,
    pub runtime: Arc<RuntimeEnv>,
    memory: Option<usize>,
    queries: Arc<Mutex<HashMap<u128, Known>>>,
}

/// A query, for as long as something holds it, with its decoded job and its link.
type Known = (Weak<Query>, Weak<Decoded>, Option<Arc<Link>>);
type Held = (Arc<Query>, Arc<Decoded>, Option<Arc<Link>>);

impl Host {
    /// A worker that spills to the folder `spill`, or else to the system's temporary one.
    pub fn new(
        network: Network,
        threads: Handle,
        limits: &RunLimits,
        spill: Option<&Path>,
    ) -> crate::Result<Self> {
        let runtime = spill
            .into_iter()
            .fold(RuntimeEnvBuilder::new(), RuntimeEnvBuilder::with_temp_file_path);
        let runtime = limited(runtime, limits.memory).map_err(|error| from_engine(&error))?;
        Ok(Self { network, threads, runtime, memory: limits.memory, queries: Arc::default() })
    }

    pub fn into_worker(self) -> Worker {
        let threads = self.threads.clone();
        let worker = Worker::from_session_builder(self).with_version(&**BUILD);
        threads.spawn(sweep(worker.clone()));
        worker
    }

    /// The limit in bytes for a query.
    fn memory(&self, ticket: &Ticket) -> Option<usize> {
        ticket.memory.into_iter().chain(self.memory).min()
    }

    fn query(&self, ticket: &Ticket) -> Result<Held> {
        let mut queries = lock(&self.queries);
        if let Some((query, job, link)) = queries.get_mut(&ticket.query)
            && let Some(query) = query.upgrade()
        {
            // A request for rows may come before the first task, and does not hold the job.
            let held = job.upgrade().unwrap_or_default();
            *job = Arc::downgrade(&held);
            return Ok((query, held, link.clone()));
        }
        let lost = || exec_datafusion_err!("has lost the rows of the query's earlier stages");
        let find = |id| queries.get(&id).and_then(|(query, ..)| query.upgrade()).ok_or_else(lost);
        let keeper = ticket.keeper.map(find).transpose()?;
        let runtime = match self.memory(ticket) {
            _ if let Some(keeper) = &keeper => keeper.runtime.clone(),
            memory if memory == self.memory => self.runtime.clone(),
            memory => limited(RuntimeEnvBuilder::from_runtime_env(&self.runtime), memory)?,
        };
        let meter = Meter::timed();
        let runtime = watched(&runtime, &meter);
        let query =
            Arc::new(Query::with_meter(self.threads.clone(), runtime, meter).kept_by(keeper));
        let (job, link) = (Arc::default(), ticket.link_gbit.map(|gbit| Arc::new(Link::new(gbit))));
        queries.retain(|_, (query, ..)| query.strong_count() > 0);
        queries.insert(ticket.query, (Arc::downgrade(&query), Arc::downgrade(&job), link.clone()));
        Ok((query, job, link))
    }
}

/// Frees the rows that nobody fetched from the exchanges of ended queries.
///
/// The worker's cache of tasks drops them only while it is in use, so this asks it for one.
async fn sweep(worker: Worker) {
    loop {
        let nothing = ExecuteTaskRequest {
            task_key: TaskKey { query_id: Uuid::nil(), stage_id: 0, task_number: 0 },
            target_partition_start: 0,
            target_partition_end: 0,
            producer_head: ProducerHead::None,
        };
        let ask = worker.execute_task(nothing).then(|_| std::future::pending::<()>());
        _ = tokio::time::timeout(SWEEP_INTERVAL, ask).await;
    }
}

#[async_trait]
impl WorkerSessionBuilder for Host {
    async fn build_session_state(&self, context: WorkerQueryContext) -> Result<SessionState> {
        let WorkerQueryContext { mut builder, headers } = context;
        let ticket = Ticket::from_headers(&headers)
            .ok_or_else(|| exec_datafusion_err!("this worker serves only {}", *BUILD))?;
        let (query, job, link) = self.query(&ticket)?;
        let mut config = builder.config().take().unwrap_or_default();
        for (name, value) in ticket.baseline.iter().flatten() {
            config.options_mut().set(name, value)?;
        }
        if let Some(bytes) = self.memory(&ticket) {
            config = fitted(config, bytes);
        }
        link.iter().for_each(|link| config.set_extension(link.clone()));
        let config = spread(config, ticket.streams)
            .with_extension(query.clone())
            .with_extension(job)
            .with_distributed_channel_resolver(self.network.resolver(None).through(link, None))
            .with_distributed_user_codec(CODEC)
            .with_distributed_worker_plan_rewrite_handler(prepare_task);
        // Our plans find their functions elsewhere, and registering them is most of a task's setup.
        let builder = if ticket.baseline.is_some() { builder } else { SessionStateBuilder::new() };
        Ok(builder.with_config(config).with_runtime_env(query.runtime.clone()).build())
    }
}

fn prepare_task(event: WorkerPlanRewriteEvent<'_>) -> Result<WorkerPlanRewriteEventResponse> {
    let config = event.session_config;
    let (query, task) = (config.get_extension::<Query>())
        .zip(config.get_extension::<DistributedTaskContext>())
        .ok_or_else(|| internal_datafusion_err!("a task has no query"))?;
    let prepare = || match event.plan.downcast_ref::<Custom<StandIn>>() {
        Some(stand_in) => stand_in.body.lower(&event.plan.children(), task.task_index, &query),
        None => baseline::prepare_task(event.plan.clone(), &query.meter),
    };
    let root = catch_unwind(AssertUnwindSafe(prepare))
        .unwrap_or_else(|panic| Err(panicked(&*panic)))
        .map_err(|error| to_engine(from_engine(&error)))?;
    Ok(WorkerPlanRewriteEventResponse::new(query.adopt(root)))
}
