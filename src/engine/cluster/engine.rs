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
use tokio::sync::mpsc::{self, UnboundedReceiver};
use tokio::sync::watch;
use url::Url;
use uuid::Uuid;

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
use crate::engine::schedule::{self, pin_tasks};
use crate::plan::{Cluster, DistributedPlan};
use crate::{Error, ErrorKind, Result};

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
    /// A plan of DataFusion's own, with the options that workers need for it.
    Baseline(Vec<(String, String)>),
}

/// One query's connection to its tasks.
pub(super) struct Run {
    pub config: SessionConfig,
    pub counts: Arc<Mutex<Counts>>,
    failures: UnboundedReceiver<Error>,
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
        threads
            .spawn(exit_on_interrupt(interrupt.clone(), spill.as_ref().map(|s| s.path().into())));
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
        let directory = std::env::current_dir()
            .map_err(|cause| failed(format!("cannot find the working directory: {cause}")))?;
        self.run_in(directory, plan, sink)
    }

    /// As [`Self::run`], with relative paths that start at `directory`.
    pub fn run_in(
        &self,
        directory: PathBuf,
        plan: &mut DistributedPlan,
        sink: &mut dyn Sink,
    ) -> Result<RunReport> {
        if plan.cluster.workers != self.cluster.workers {
            let (planned, present) = (plan.cluster.workers, self.cluster.workers);
            let message = format!("the plan is for {planned} workers, but there are {present}");
            return Err(Error::new(ErrorKind::Usage, message));
        }
        // The files may have changed since the plan was made, and broken a key that it relies on.
        for scan in plan.nodes().filter_map(|node| node.operator.as_scan()) {
            crate::engine::storage::check(&scan.table)?;
        }
        let started = Stopwatch::start();
        let engine_error = |error| from_engine(&error);
        let job = Arc::new(Job::on_files(Uuid::new_v4(), plan.clone(), directory)?);
        if self.is_remote() {
            // A file that is missing here is no worker's fault.
            CODEC.bytes_of(&job)?;
        }
        let schema = lower::result_schema(plan).map_err(engine_error)?;
        let head = schedule::head(&job, schema.clone()).map_err(engine_error)?;

        let run = self.start(Work::Job(&job), SessionConfig::new())?;
        let context = TaskContext::default().with_session_config(run.config.clone());

        let staging = Staging::prepare(&job)?;
        let counts = run.counts.clone();
        self.drain(run, &head, Arc::new(context), &schema, sink, staging)?;
        let counts = lock(&counts);
        counts.record(plan);
        Ok(counts.report(started))
    }

    /// Adds to `config` the way to the workers.
    pub(super) fn start(&self, work: Work, mut config: SessionConfig) -> Result<Run> {
        let (job, baseline) = match work {
            Work::Job(job) => (Some(job), None),
            Work::Baseline(options) => (None, Some(options)),
        };
        let engine_error = |error| from_engine(&error);
        let (sender, failures) = mpsc::unbounded_channel();
        let counts = Arc::new(Mutex::new(Counts::new(self.is_remote())));
        let tasks =
            job.iter().flat_map(|job| &job.plan.fragments).map(|it| it.tasks as usize).sum();
        let watch =
            Watch { counts: counts.clone(), failures: sender, unready: watch::Sender::new(tasks) };
        let query = job.map_or_else(Uuid::new_v4, |job| job.id).as_u128();
        let streams = self.cluster.workers as usize * self.cluster.streams as usize;
        let RunLimits { memory, link_gbit, .. } = self.limits;
        let ticket = Ticket { query, baseline, memory, link_gbit, streams };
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
        Ok(Run { config, counts, failures, interrupt: self.interrupt.subscribe() })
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
        mut run: Run,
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
        let timeout = self.limits.timeout;
        let end = self.block_on(async {
            tokio::select! {
                biased;
                _ = run.interrupt.wait_for(|interrupted| *interrupted) => None,
                Some(failure) = run.failures.recv() => Some(Err(failure)),
                () = async { tokio::time::sleep(timeout.unwrap_or_default()).await }, if timeout.is_some() => {
                    let seconds = timeout.unwrap_or_default().as_secs_f64();
                    Some(Err(failed(format!("the query ran past its limit of {seconds} seconds"))))
                }
                end = rows => Some(end),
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
