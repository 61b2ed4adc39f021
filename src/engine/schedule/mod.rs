//! A plan on its way to the workers.
//!
//! datafusion-distributed schedules a tree of stages. Each stage here is a stand-in that names a
//! fragment of the job; its inputs are there only to be scheduled, and to learn their addresses.

pub(super) mod codec;
mod reminder;

use std::sync::Arc;

use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::{Result, internal_err};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::prelude::SessionConfig;
use datafusion_distributed::{
    DistributedExec, DistributedExt, NetworkBoundary, NetworkCoalesceExec, RouteTasksEvent,
    RouteTasksEventResponse, Stage,
};
use futures::{StreamExt, stream};
pub(super) use reminder::Reminders;
use url::Url;
use uuid::Uuid;

use super::lower::{self, Job};
use super::runtime::custom::{Batches, Body, Custom, Exec, claiming_nothing};
use super::runtime::query::Query;

/// What the coordinator runs: it schedules every stage, and gives the rows of the root. In a round
/// that holds stages, it gives their sizes.
pub(super) fn head(job: &Arc<Job>, result: SchemaRef) -> Result<Exec> {
    let (tops, nothing) = (job.tops(), Arc::new(Schema::empty()));
    let read = if tops[0] == 0 { 1 } else { tops.len() };
    let schemas = std::iter::repeat_n(&result, read).chain(std::iter::repeat(&nothing));
    let stages = tops.into_iter().zip(schemas).map(|(id, schema)| stage(job, id, schema));
    let (stages, head) = (stages.collect::<Result<_>>()?, Head { job: job.clone(), read });
    Ok(Arc::new(DistributedExec::new(Custom::exec(
        "Head",
        claiming_nothing(result, 1),
        stages,
        head,
    ))))
}

fn stage(job: &Arc<Job>, id: usize, schema: &SchemaRef) -> Result<Exec> {
    let fragment = &job.plan.fragments[id];
    let nothing = Arc::new(Schema::empty());
    let scans = fragment.root.descendants().filter_map(|node| job.scans.get(&node.id));
    let inputs = job.senders(fragment).map(|source| stage(job, source, &nothing));
    let inputs = inputs.chain(scans.cloned().map(Ok)).collect::<Result<_>>()?;
    let stand_in = StandIn { job: job.clone(), fragment: id }.exec(schema.clone(), inputs);
    numbered(stand_in, fragment.tasks as usize, (job.id, id))
}

/// The stage that runs `root` in so many tasks, under the id of its query and its own.
pub(super) fn numbered(root: Exec, tasks: usize, id: (Uuid, usize)) -> Result<Exec> {
    let boundary = NetworkCoalesceExec::try_new(root, tasks, 1)?;
    let mut stage = boundary.input_stage().clone();
    if let Stage::Local(local) = &mut stage {
        (local.query_id, local.num) = id;
    }
    Ok(boundary.with_input_stage(stage)?)
}

/// A shared fragment is read where it ran only if each task is on the worker that the plan says.
pub(super) fn pin_tasks(config: &mut SessionConfig, workers: Vec<Url>) {
    config.set_extension(Arc::new(Reminders::to(workers.clone())));
    config.set_distributed_route_tasks_handler(move |event: RouteTasksEvent<'_>| {
        let StandIn { job, fragment } = &*event.plan.downcast_ref::<Custom<StandIn>>()?.body;
        let (fragment, cluster) = (&job.plan.fragments[*fragment], job.plan.cluster);
        let url = |task| workers[fragment.worker_of(task, cluster) as usize].clone();
        Some(Ok(RouteTasksEventResponse::new((0..fragment.tasks).map(url).collect())))
    });
}

struct Head {
    job: Arc<Job>,
    /// How many of its stages give it rows.
    read: usize,
}

impl Body for Head {
    fn run(&self, stages: &[Exec], _: usize, context: Arc<TaskContext>) -> Result<Batches> {
        let start =
            |stage: &Exec| CoalescePartitionsExec::new(stage.clone()).execute(0, context.clone());
        let streams = stages[..self.read].iter().map(start).collect::<Result<Vec<_>>>()?;
        let reminders = Reminders::start(&self.job, &context);
        Ok(stream::select_all(streams).inspect(move |_| _ = &reminders).boxed())
    }
}

/// A fragment that a worker has yet to lower.
pub(crate) struct StandIn {
    pub job: Arc<Job>,
    pub fragment: usize,
}

impl StandIn {
    pub fn exec(self, schema: SchemaRef, inputs: Vec<Exec>) -> Exec {
        Custom::exec("Fragment", claiming_nothing(schema, 1), inputs, self)
    }

    /// The operators of one of its tasks. `inputs` are those that it arrived with.
    pub fn lower(&self, inputs: &[&Exec], task: usize, query: &Query) -> Result<Exec> {
        lower::fragment(&self.job, self.fragment, inputs, task, query)
    }
}

impl Body for StandIn {
    fn run(&self, _: &[Exec], _: usize, _: Arc<TaskContext>) -> Result<Batches> {
        internal_err!("fragment {} ran before it was lowered", self.fragment)
    }
}
