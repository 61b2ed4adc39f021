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
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::prelude::SessionConfig;
use datafusion_distributed::{
    DistributedExec, DistributedExt, NetworkBoundary, NetworkCoalesceExec, RouteTasksEvent,
    RouteTasksEventResponse, Stage,
};
use futures::StreamExt;
pub(super) use reminder::Reminders;
use url::Url;

use super::lower::{self, Job};
use super::runtime::custom::{Batches, Body, Custom, Exec, claiming_nothing};
use super::runtime::query::Query;
use crate::plan::Operator;

/// What the coordinator runs: it schedules every stage, and gives the rows of the root.
pub(super) fn head(job: &Arc<Job>, result: SchemaRef) -> Result<Exec> {
    let nothing = Arc::new(Schema::empty());
    let mut stages = vec![stage(job, 0, &result)?];
    for shared in job.plan.fragments.iter().skip(1).filter(|f| f.output.is_none()) {
        stages.push(stage(job, shared.id, &nothing)?);
    }
    let head = Custom::exec("Head", claiming_nothing(result, 1), stages, Head(job.clone()));
    Ok(Arc::new(DistributedExec::new(head)))
}

fn stage(job: &Arc<Job>, id: usize, schema: &SchemaRef) -> Result<Exec> {
    let fragment = &job.plan.fragments[id];
    let nothing = Arc::new(Schema::empty());
    let sources = fragment.root.descendants().filter_map(|node| match &node.operator {
        Operator::Exchange(exchange) => exchange.source,
        _ => None,
    });
    let scans = fragment.root.descendants().filter_map(|node| job.scans.get(&node.id));
    let inputs = sources.map(|source| stage(job, source, &nothing));
    let inputs = inputs.chain(scans.cloned().map(Ok)).collect::<Result<_>>()?;
    let stand_in = StandIn { job: job.clone(), fragment: id }.exec(schema.clone(), inputs);
    let boundary = NetworkCoalesceExec::try_new(stand_in, fragment.tasks as usize, 1)?;
    let mut stage = boundary.input_stage().clone();
    if let Stage::Local(local) = &mut stage {
        (local.query_id, local.num) = (job.id, id);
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

struct Head(Arc<Job>);

impl Body for Head {
    fn run(&self, stages: &[Exec], _: usize, context: Arc<TaskContext>) -> Result<Batches> {
        let root: Exec = Arc::new(CoalescePartitionsExec::new(stages[0].clone()));
        let reminders = Reminders::start(&self.0, &context);
        Ok(root.execute(0, context)?.inspect(move |_| _ = &reminders).boxed())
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
