//! The coordinator.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::execution::TaskContext;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::prelude::SessionConfig;
use datafusion_distributed::{ChannelResolver, DistributedExt, GetWorkerInfoRequest};
use futures::TryStreamExt;
use tempfile::TempDir;
use tokio::runtime::Runtime;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::sync::watch;
use tokio::time::Instant;
use url::Url;
use uuid::Uuid;

use super::adaptive::is_worth_adapting;
use super::counts::{Counts, Stopwatch};
use super::link::Link;
use super::network::{LocalWorkers, Network};
use super::ticket::Ticket;
use super::transfer::CODEC;
use super::watch::Watch;
use super::worker::{self, Host};
use super::{RunLimits, RunReport, Sink};
use crate::engine::lower::{self, Job, Staging};
use crate::engine::runtime::build::BUILD;
use crate::engine::runtime::custom::{Exec, new_batch};
use crate::engine::runtime::failure::{failed, from_engine};
use crate::engine::runtime::lock;
use crate::engine::runtime::shared::size_schema;
use crate::engine::schedule::{self, pin_tasks};
use crate::plan::{Cluster, DistributedPlan, Expr};
use crate::{Error, ErrorKind, Optimizer, Result, interrupt};

const GREETING_TIMEOUT: Duration = Duration::from_secs(15);

/// How much a worker receives on a stream ahead of its reader.
const READ_AHEAD_BYTES: usize = 4 << 20;

/// How long Ctrl-C waits for a run to clean up. A sink that is stuck on its pipe never does.
const CLEAN_UP_TIMEOUT: Duration = Duration::from_secs(1);
const INTERRUPTED_STATUS: i32 = 130;

/// A set of workers, in this process or in others. All its methods block.
pub(crate) struct Engine {
    pub cluster: Cluster,
    /// What the user sets for DataFusion's own planner, by name.
    pub baseline_options: Vec<(String, String)>,
    pub(super) urls: Vec<Url>,
    pub(super) limits: RunLimits,
    /// Keeps the footers of files that DataFusion's own planner has read.
    pub(super) files: RuntimeEnv,
    /// `None` only while it is dropped.
    threads: Option<Runtime>,
    network: Network,
    /// Turns true at Ctrl-C. Each run under way holds a receiver.
    interrupt: Arc<watch::Sender<bool>>,
    _local_workers: Arc<LocalWorkers>,
    /// Where the workers in this process spill.
    spill: Option<TempDir>,
}

pub(super) enum Work<'a> {
    Job(&'a Job),
    /// A task on every worker, which keeps the rows of the jobs that follow.
    Keeper(Uuid),
    /// A plan of DataFusion's own, with the options that workers need for it.
    Baseline(Vec<(String, String)>),
}

/// One query's connection to its tasks.
pub(super) struct Run {
    pub counts: Arc<Mutex<Counts>>,
    keeper: Option<Uuid>,
    started: Instant,
    failures: (UnboundedSender<Error>, UnboundedReceiver<Error>),
    interrupt: watch::Receiver<bool>,
}

impl Engine {
    /// Uses the workers at `urls`, or starts its own in this process if there are none.
    pub fn new(cluster: Cluster, urls: &[String], limits: RunLimits) -> Result<Self> {
        let threads = worker::threads()?;
        let local_workers = Arc::new(LocalWorkers::new());
        let mut spill = None;
        let (network, urls) = if urls.is_empty() {
            let network = Network::InProcess(Arc::downgrade(&local_workers));
            if limits.memory.is_some() {
                let refuse = |cause| failed(format!("cannot make a folder to spill to: {cause}"));
                spill = Some(TempDir::with_prefix("exchequer-").map_err(refuse)?);
            }
            let (mut workers, mut urls) = (HashMap::new(), Vec::new());
            for index in 0..cluster.workers {
                let (threads, spill) =
                    (threads.handle().clone(), spill.as_ref().map(TempDir::path));
                let host = Host::new(network.clone(), threads, &limits, spill)?;
                let url = Url::parse(&format!("memory://worker-{index}")).expect("a valid URL");
                workers.insert(url.clone(), host.into_worker());
                urls.push(url);
            }
            _ = local_workers.set(workers);
            (network, urls)
        } else {
            let (network, urls) = (Network::grpc(true), parse_urls(urls, cluster)?);
            let greetings = urls.iter().map(|url| greet(&network, url));
            threads.block_on(futures::future::try_join_all(greetings))?;
            (network, urls)
        };
        let interrupt = Arc::new(watch::Sender::new(false));
        if !interrupt::is_delegated() {
            let spill = spill.as_ref().map(|folder| folder.path().into());
            threads.spawn(exit_on_interrupt(interrupt.clone(), spill));
        }
        Ok(Self {
            cluster,
            baseline_options: Vec::new(),
            urls,
            limits,
            files: RuntimeEnv::default(),
            threads: Some(threads),
            network,
            interrupt,
            _local_workers: local_workers,
            spill,
        })
    }

    /// Runs a verified plan, and fills in `measured` on each of its nodes.
    pub fn run(&self, plan: &mut DistributedPlan, sink: &mut dyn Sink) -> Result<RunReport> {
        self.run_with(plan, None, sink)
    }

    /// The same, but a `replanner` plans the rest again as stages finish. `plan` is then the last.
    pub fn run_with(
        &self,
        plan: &mut DistributedPlan,
        replanner: Option<&Optimizer>,
        sink: &mut dyn Sink,
    ) -> Result<RunReport> {
        let directory = std::env::current_dir()
            .map_err(|cause| failed(format!("cannot find the working directory: {cause}")))?;
        self.run_in(directory, plan, replanner, sink)
    }

    /// The same, with relative paths that start at `directory`.
    pub fn run_in(
        &self,
        directory: PathBuf,
        plan: &mut DistributedPlan,
        replanner: Option<&Optimizer>,
        sink: &mut dyn Sink,
    ) -> Result<RunReport> {
        if plan.cluster.workers != self.cluster.workers {
            let (planned, present) = (plan.cluster.workers, self.cluster.workers);
            let message = format!("the plan is for {planned} workers, but there are {present}");
            return Err(Error::new(ErrorKind::Usage, message));
        }
        let parts = plan.nodes().flat_map(|node| node.operator.expressions()).flat_map(Expr::parts);
        if let Some(number) = parts.filter_map(Expr::parameter_number).min() {
            return Err(Error::new(
                ErrorKind::Sql,
                format!("the parameter ${number} has no value"),
            ));
        }
        // The files may have changed since the plan was made, and broken a key that it relies on.
        for scan in plan.nodes().filter_map(|node| node.operator.as_scan()) {
            crate::engine::storage::check(&scan.table)?;
        }
        let (started, mut run) = (Stopwatch::start(), self.start());
        match replanner.filter(|_| is_worth_adapting(plan)) {
            Some(optimizer) => self.adapt(&mut run, &directory, plan, optimizer, sink)?,
            None => self.run_job(
                &mut run,
                Job::on_files(Uuid::new_v4(), plan.clone(), directory)?,
                sink,
            )?,
        }
        let counts = lock(&run.counts);
        counts.record(plan);
        Ok(counts.report(started))
    }

    pub(super) fn run_job(&self, run: &mut Run, job: Job, sink: &mut dyn Sink) -> Result<()> {
        let (job, engine_error) = (Arc::new(job), |error| from_engine(&error));
        if self.is_remote() {
            // A file that is missing here is no worker's fault.
            CODEC.bytes_of(&job)?;
        }
        let result = lower::result_schema(&job.plan).map_err(engine_error)?;
        let schema = if job.tops()[0] == 0 { result } else { size_schema() };
        let head = schedule::head(&job, schema.clone()).map_err(engine_error)?;
        let config = self.connect(run, Work::Job(&job), SessionConfig::new())?;
        let context = TaskContext::default().with_session_config(config);
        self.drain(run, &head, Arc::new(context), &schema, sink, Staging::prepare(&job)?)
    }

    pub(super) fn start(&self) -> Run {
        Run {
            counts: Arc::new(Mutex::new(Counts::new(self.is_remote()))),
            keeper: None,
            started: Instant::now(),
            failures: mpsc::unbounded_channel(),
            interrupt: self.interrupt.subscribe(),
        }
    }

    /// Adds to `config` the way to the workers.
    pub(super) fn connect(
        &self,
        run: &mut Run,
        work: Work,
        mut config: SessionConfig,
    ) -> Result<SessionConfig> {
        let (engine_error, keeper) =
            (|error| from_engine(&error), run.keeper.map(|it| it.as_u128()));
        let (query, tasks, job, baseline) = match work {
            Work::Job(job) => {
                (job.id, job.stages().iter().map(|it| it.tasks as usize).sum(), Some(job), None)
            }
            Work::Keeper(id) => (*run.keeper.insert(id), self.urls.len(), None, None),
            Work::Baseline(options) => (Uuid::new_v4(), 0, None, Some(options)),
        };
        let (counts, failures, query) =
            (run.counts.clone(), run.failures.0.clone(), query.as_u128());
        let (workers, unready) = (self.urls[..].into(), watch::Sender::new(tasks));
        let watch = Watch { workers, counts, failures, unready };
        let streams = self.cluster.workers as usize * self.cluster.streams as usize;
        let RunLimits { memory, link_gbit, .. } = self.limits;
        let ticket = Ticket { query, keeper, baseline, memory, link_gbit, streams };
        // DataFusion's plans end here, where ours end on a worker. So they get a worker's link.
        let link = link_gbit.filter(|_| job.is_none()).map(|gbit| Arc::new(Link::new(gbit)));
        let resolver = self.network.resolver(Some(watch)).through(link, self.urls.first().cloned());
        config.set_distributed_channel_resolver(resolver);
        config.set_distributed_passthrough_headers(ticket.to_headers()).map_err(engine_error)?;
        if job.is_some() {
            pin_tasks(&mut config, self.urls.clone());
            config.set_distributed_user_codec(CODEC);
            (config.set_distributed_worker_connection_buffer_budget_bytes(READ_AHEAD_BYTES))
                .map_err(engine_error)?;
        }
        Ok(config)
    }

    /// Whether the workers are in other processes.
    pub fn is_remote(&self) -> bool {
        matches!(self.network, Network::Grpc { .. })
    }

    /// Whether the workers share this machine's cores.
    pub fn is_on_this_machine(&self) -> bool {
        let is_loopback = |url: &Url| match url.host() {
            Some(url::Host::Ipv4(address)) => address.is_loopback(),
            Some(url::Host::Ipv6(address)) => address.is_loopback(),
            _ => url.host_str() == Some("localhost"),
        };
        !self.is_remote() || self.urls.iter().all(is_loopback)
    }

    /// Runs `head` into the sink. Whatever ends the run, the workers stop, and `staging` is dropped.
    pub(super) fn drain(
        &self,
        run: &mut Run,
        head: &Exec,
        context: Arc<TaskContext>,
        schema: &SchemaRef,
        sink: &mut dyn Sink,
        staging: Option<Staging>,
    ) -> Result<()> {
        let engine_error = |error| from_engine(&error);
        let rows = async {
            let mut batches = datafusion::physical_plan::execute_stream(head.clone(), context)
                .map_err(engine_error)?;
            // A query that fails before its first row prints nothing, not even a header.
            let mut next = batches.try_next().await.map_err(engine_error)?;
            sink.start(schema)?;
            while let Some(batch) = next {
                let named = new_batch(schema, batch.columns().to_vec(), batch.num_rows());
                if !sink.batch(named.map_err(engine_error)?)? {
                    break;
                }
                next = batches.try_next().await.map_err(engine_error)?;
            }
            Ok(())
        };
        self.watch_over(run, rows, staging)
    }

    /// Waits for `work`, unless a worker fails, the time is up, or the user interrupts.
    pub(super) fn watch_over<T>(
        &self,
        run: &mut Run,
        work: impl Future<Output = Result<T>>,
        staging: Option<Staging>,
    ) -> Result<T> {
        let timeout = self.limits.timeout;
        let deadline = run.started + timeout.unwrap_or_default();
        let end = self.block_on(async {
            tokio::select! {
                biased;
                _ = run.interrupt.wait_for(|interrupted| *interrupted) => None,
                error = interrupt::requested(), if interrupt::is_delegated() => Some(Err(error)),
                Some(failure) = run.failures.1.recv() => Some(Err(failure)),
                () = async { tokio::time::sleep_until(deadline).await }, if timeout.is_some() => {
                    let seconds = timeout.unwrap_or_default().as_secs_f64();
                    Some(Err(failed(format!("the query ran past its limit of {seconds} seconds"))))
                }
                end = work => Some(end),
            }
        });
        drop(staging);
        end.unwrap_or_else(|| exit_interrupted(self.spill.as_ref().map(TempDir::path)))
    }

    pub(super) fn block_on<F: Future>(&self, future: F) -> F::Output {
        self.threads.as_ref().expect("threads outlive the engine").block_on(future)
    }
}

impl Drop for Engine {
    /// Does not wait for a cancelled query to come to a stop, but gives it time to. Its scheduler
    /// panics if the threads end under it.
    fn drop(&mut self) {
        if let Some(threads) = self.threads.take() {
            std::thread::spawn(move || {
                std::thread::sleep(CLEAN_UP_TIMEOUT);
                threads.shutdown_background();
            });
        }
    }
}

fn parse_urls(addresses: &[String], cluster: Cluster) -> Result<Vec<Url>> {
    let usage = |message| Error::new(ErrorKind::Usage, message);
    if addresses.len() != cluster.workers as usize {
        let (given, workers) = (addresses.len(), cluster.workers);
        return Err(usage(format!("{workers} workers are asked for, but {given} addresses given")));
    }
    let mut urls = Vec::new();
    for address in addresses {
        let address = address.trim();
        let scheme = if address.contains("://") { "" } else { "http://" };
        let url = Url::parse(&format!("{scheme}{address}")).ok().filter(|u| u.scheme() == "http");
        let url = url.ok_or_else(|| {
            usage(format!("`{address}` is no worker's address; write it as http://HOST:PORT"))
        })?;
        if urls.contains(&url) {
            return Err(usage(format!("the worker at `{address}` is named twice")));
        }
        urls.push(url);
    }
    Ok(urls)
}

/// Makes sure that a worker answers, is of our version, and hashes as we do.
async fn greet(network: &Network, url: &Url) -> Result<()> {
    let ask = async {
        let mut worker = network.resolver(None).get_worker_client_for_url(url).await?;
        worker.get_worker_info(GetWorkerInfoRequest {}).await
    };
    let fault = match tokio::time::timeout(GREETING_TIMEOUT, ask).await {
        Ok(Ok(info)) if info.version == *BUILD => return Ok(()),
        Ok(Ok(info)) => format!("is `{}`, but this is `{}`", info.version, *BUILD),
        Ok(Err(error)) => return Err(from_engine(&error)),
        Err(_) => format!("did not answer within {} seconds", GREETING_TIMEOUT.as_secs()),
    };
    Err(failed(format!("worker {}: {fault}", url.as_str().trim_end_matches('/'))))
}

/// Ends the process at Ctrl-C, once any run has removed what it wrote. Workers in other processes
/// then see their connections close.
async fn exit_on_interrupt(interrupt: Arc<watch::Sender<bool>>, spill: Option<PathBuf>) {
    if tokio::signal::ctrl_c().await.is_ok() {
        interrupt.send_replace(true);
        _ = tokio::time::timeout(CLEAN_UP_TIMEOUT, interrupt.closed()).await;
        exit_interrupted(spill.as_deref())
    }
}

fn exit_interrupted(spill: Option<&Path>) -> ! {
    if let Some(folder) = spill {
        _ = std::fs::remove_dir_all(folder);
    }
    std::process::exit(INTERRUPTED_STATUS)
}
