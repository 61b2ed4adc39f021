//! Runs a plan in rounds, and plans the rest again after each.
//!
//! A round is a query of its own, which runs some stages and leaves their rows where they were made.
//! An idle task on each worker keeps those for the rounds that follow. It ends with the run or with
//! the coordinator, and the coordinator hears at once if its worker is lost.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::arrow::datatypes::{Schema, SchemaRef, UInt64Type};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::prelude::SessionConfig;
use datafusion_distributed::{
    DistributedExec, DistributedExt, RouteTasksEvent, RouteTasksEventResponse,
};
use futures::{StreamExt, TryStreamExt, stream};
use uuid::Uuid;

use super::engine::{Run, Work};
use super::{Engine, Sink};
use crate::engine::lower::Job;
use crate::engine::runtime::custom::{Exec, claiming_nothing, per_stream};
use crate::engine::runtime::failure::from_engine;
use crate::engine::schedule;
use crate::plan::{DistributedPlan, Fragment, PlanNode};
use crate::{FinishedStage, Optimizer, Result};

/// Each round may search the rest again, and a long chain of stages would have one for every link.
const MAX_ROUNDS: usize = 32;

/// The saved plan of an adaptive run has finished stages, whose rows are gone. It runs as it stands.
pub(super) fn is_worth_adapting(plan: &DistributedPlan) -> bool {
    !plan.fragments.iter().any(Fragment::is_finished) && !plan.checkpoints().is_empty()
}

impl Engine {
    pub(super) fn adapt(
        &self,
        run: &mut Run,
        directory: &Path,
        plan: &mut DistributedPlan,
        optimizer: &Optimizer,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        let _keepers = self.start_keepers(run)?;
        let mut rounds = 0;
        loop {
            rounds += 1;
            let checkpoints = if rounds < MAX_ROUNDS { plan.checkpoints() } else { Vec::new() };
            let held = with_shared_sources(plan, checkpoints);
            let (is_last, mut sizes) = (held.is_empty(), Sizes::default());
            let mut job = Job::on_files(Uuid::new_v4(), plan.clone(), directory.into())?;
            job.held = Some(held);
            if is_last {
                return self.run_job(run, job, sink);
            }
            self.run_job(run, job, &mut sizes)?;
            let stage =
                |(id, [rows, bytes]): (_, [u64; 2])| FinishedStage::new(id, rows).bytes(bytes);
            let finished = Vec::from_iter(sizes.0.into_iter().map(stage));
            plan.finish(&finished)?;
            if finished.iter().any(|it| plan.fragments[it.fragment].root.is_surprise()) {
                *plan = optimizer.replan(plan, &finished)?.by_position().into_owned();
            }
        }
    }

    /// The workers keep the rows of each round until the result is dropped.
    fn start_keepers(&self, run: &mut Run) -> Result<SendableRecordBatchStream> {
        let (id, urls, nothing) = (Uuid::new_v4(), self.urls.clone(), Arc::new(Schema::empty()));
        let mut config = self.connect(run, Work::Keeper(id), SessionConfig::new())?;
        config.set_distributed_route_tasks_handler(move |_: RouteTasksEvent<'_>| {
            Some(Ok(RouteTasksEventResponse::new(urls.clone())))
        });
        let started = async {
            let idle = Arc::new(EmptyExec::new(nothing.clone()));
            let tasks = schedule::numbered(idle, self.urls.len(), (id, 0))?;
            let tasks: Exec = Arc::new(CoalescePartitionsExec::new(tasks));
            // One batch says that every task is set up, and then the query never ends.
            let head =
                per_stream("Keep", tasks, claiming_nothing(nothing.clone(), 1), move |_, rows| {
                    let ready = stream::iter([Ok(RecordBatch::new_empty(nothing.clone()))]);
                    rows.chain(ready).chain(stream::pending()).boxed()
                });
            let context = Arc::new(TaskContext::default().with_session_config(config));
            let mut query = DistributedExec::new(head).execute(0, context)?;
            query.try_next().await.map(|_| query)
        };
        self.watch_over(run, async { started.await.map_err(|error| from_engine(&error)) }, None)
    }
}

/// Adds the shared fragments below these that have yet to run. Their readers might leave them unread.
fn with_shared_sources(plan: &DistributedPlan, mut held: Vec<usize>) -> Vec<usize> {
    let mut pending = held.clone();
    while let Some(reader) = pending.pop() {
        for source in plan.fragments[reader].root.descendants().filter_map(PlanNode::source) {
            if !plan.fragments[source].is_finished() && !held.contains(&source) {
                held.extend(plan.fragments[source].output.is_none().then_some(source));
                pending.push(source);
            }
        }
    }
    held
}

/// The rows and bytes of each fragment that a round has held.
#[derive(Default)]
struct Sizes(BTreeMap<usize, [u64; 2]>);

impl Sink for Sizes {
    fn start(&mut self, _: &SchemaRef) -> Result<()> {
        Ok(())
    }

    fn batch(&mut self, batch: RecordBatch) -> Result<bool> {
        for row in 0..batch.num_rows() {
            let [fragment, rows, bytes] = [0, 1, 2]
                .map(|column| batch.column(column).as_primitive::<UInt64Type>().value(row));
            let size = self.0.entry(fragment as usize).or_default();
            *size = [size[0] + rows, size[1] + bytes];
        }
        Ok(true)
    }
}
