//! What one worker holds for one query, and its release.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex, MutexGuard};

use datafusion::common::Result;
use datafusion::execution::TaskContext;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::physical_plan::metrics::MetricsSet;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::task::AbortHandle;
use tokio_stream::wrappers::ReceiverStream;

use super::compact::slices;
use super::custom::{Batches, Body, Custom, Exec, claiming_nothing, stream_count, with_config};
use super::failure::{cancelled, from_engine, panicked, to_engine};
use super::lock;
use super::measure::Meter;
use super::shared::SharedRows;

pub(crate) struct Query {
    /// Where its operators run.
    threads: Handle,
    pub runtime: Arc<RuntimeEnv>,
    pub meter: Meter,
    /// If this is one round of an adaptive run, the query that keeps its stored rows for the next.
    keeper: Option<Arc<Query>>,
    /// `None` once the query has ended.
    held: Mutex<Option<Held>>,
}

#[derive(Default)]
struct Held {
    tasks: Vec<Exec>,
    running: Vec<AbortHandle>,
    /// By the root node of a fragment, whose id stays when the plan changes.
    shared: HashMap<usize, Arc<SharedRows>>,
}

impl Query {
    pub fn new(threads: Handle, runtime: Arc<RuntimeEnv>) -> Self {
        Self::with_meter(threads, runtime, Meter::default())
    }

    pub fn with_meter(threads: Handle, runtime: Arc<RuntimeEnv>, meter: Meter) -> Self {
        Self { threads, runtime, meter, keeper: None, held: Mutex::new(Some(Held::default())) }
    }

    #[cfg(feature = "cli")]
    pub fn kept_by(self, keeper: Option<Arc<Self>>) -> Self {
        Self { keeper, ..self }
    }

    /// Takes a task's operators into its care, and gives what the worker holds in their place.
    ///
    /// The worker drops a finished task only when later ones push it out of a cache. Until then it
    /// would keep its hash tables, and its threads would keep running.
    pub fn adopt(self: &Arc<Self>, root: Exec) -> Exec {
        let properties = claiming_nothing(root.schema(), stream_count(&root));
        let index = self.held().as_mut().map_or(0, |held| {
            held.tasks.push(root);
            held.tasks.len() - 1
        });
        Custom::exec("Task", properties, Vec::new(), Task { query: self.clone(), index })
    }

    /// This worker's rows of a fragment that runs once for several readers.
    pub fn shared(&self, root: usize) -> Arc<SharedRows> {
        let new = || self.keeper.as_ref().map_or_else(Arc::default, |keeper| keeper.shared(root));
        let mut held = self.held();
        held.as_mut()
            .map_or_else(Arc::default, |h| h.shared.entry(root).or_insert_with(new).clone())
    }

    /// Frees the rows of earlier rounds, but for those of the fragments with these roots.
    pub fn keep_only(&self, roots: &[usize]) {
        if let Some(held) =
            self.keeper.as_ref().map(|it| it.held()).as_deref_mut().and_then(Option::as_mut)
        {
            held.shared.extract_if(|root, _| !roots.contains(root)).for_each(|it| it.1.clear());
        }
    }

    /// Stops and frees everything. Only the first call gives the counts.
    pub fn release(&self) -> MetricsSet {
        let Some(held) = self.held().take() else { return MetricsSet::new() };
        held.running.iter().for_each(AbortHandle::abort);
        let free = if self.keeper.is_some() { SharedRows::close } else { SharedRows::clear };
        held.shared.values().for_each(|rows| free(rows));
        self.meter.read()
    }

    /// Starts one stream of a task.
    ///
    /// A panic or a release ends it with an error. The transport takes a stream that just stops for
    /// a whole one.
    fn start(&self, task: usize, stream: usize, context: Arc<TaskContext>) -> Result<Batches> {
        let mut held = self.held();
        let held = held.as_mut().ok_or_else(cancelled)?;
        let root = held.tasks[task].clone();
        let (sender, receiver) = mpsc::channel(1);
        let running = self.threads.spawn(async move {
            let forward = async {
                let most_rows = context.session_config().batch_size();
                let mut batches = root.execute(stream, context)?;
                while let Some(batch) = batches.try_next().await? {
                    for part in slices(batch, most_rows) {
                        _ = sender.send(Ok(part)).await;
                    }
                }
                Ok(())
            };
            tokio::select! {
                () = sender.closed() => Ok(()),
                end = AssertUnwindSafe(forward).catch_unwind() => {
                    end.unwrap_or_else(|panic| Err(panicked(&*panic)))
                }
            }
        });
        held.running.push(running.abort_handle());
        let failure = stream::once(running).filter_map(async |end| {
            let error = end.unwrap_or_else(|_| Err(cancelled())).err()?;
            Some(Err(to_engine(from_engine(&error))))
        });
        Ok(ReceiverStream::new(receiver).chain(failure).boxed())
    }

    fn held(&self) -> MutexGuard<'_, Option<Held>> {
        lock(&self.held)
    }
}

/// The batch size of a task's operators, if the session's is only for what it sends.
#[cfg_attr(not(feature = "cli"), allow(dead_code))]
pub(crate) struct BatchRows(pub usize);

struct Task {
    query: Arc<Query>,
    index: usize,
}

impl Body for Task {
    fn run(&self, _: &[Exec], stream: usize, context: Arc<TaskContext>) -> Result<Batches> {
        let config = context.session_config();
        let context = match config.get_extension::<BatchRows>() {
            Some(rows) => with_config(&context, config.clone().with_batch_size(rows.0)),
            None => context,
        };
        let (query, index) = (self.query.clone(), self.index);
        Ok(stream::once(async move { query.start(index, stream, context) }).try_flatten().boxed())
    }

    /// The worker asks once, when the coordinator ends the query or is gone. It gives no other sign.
    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.query.release())
    }
}
