//! A plan on its way to the workers.
//!
//! datafusion-distributed schedules a tree of stages. Each stage here is a stand-in that names a
//! fragment of the job; its inputs are there only to be scheduled, and to learn their addresses.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::{Result, internal_err};
use datafusion::execution::{SessionState, TaskContext};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::prelude::SessionConfig;
use datafusion_distributed::{
    DistributedExec, DistributedExt, NetworkBoundary, NetworkCoalesceExec, RouteTasksEvent,
    RouteTasksEventResponse, Stage,
};
use futures::StreamExt;
use url::Url;
use uuid::Uuid;

use super::custom::{Batches, Body, Custom, Exec, claiming_nothing};
use super::failure::from_engine;
use crate::engine::lower::States;
use crate::plan::{DistributedPlan, Operator};

pub(crate) struct Job {
    pub id: Uuid,
    pub plan: DistributedPlan,
    /// The coordinator's working directory, where relative paths start.
    #[cfg(feature = "cli")]
    pub directory: std::path::PathBuf,
    pub states: States,
    /// Has the functions that the plan calls.
    pub session: Arc<SessionState>,
    /// An application's own readers of tables, by the id of their scan. Each goes to the workers as
    /// an input of its stage.
    scans: HashMap<usize, Exec>,
    /// The bytes that workers in other processes get. Every task has the same.
    pub encoded: OnceLock<crate::Result<Vec<u8>>>,
}

impl Job {
    pub fn new(
        id: Uuid,
        plan: DistributedPlan,
        session: Arc<SessionState>,
        scans: HashMap<usize, Exec>,
    ) -> crate::Result<Self> {
        let states = States::new(&plan, &session).map_err(|error| from_engine(&error))?;
        Ok(Self {
            id,
            plan,
            #[cfg(feature = "cli")]
            directory: Default::default(),
            states,
            session,
            scans,
            encoded: OnceLock::new(),
        })
    }

    /// What the coordinator runs: it schedules every stage, and gives the rows of the root.
    pub fn schedule(self: &Arc<Self>, result: SchemaRef) -> Result<Exec> {
        let nothing = Arc::new(Schema::empty());
        let mut stages = vec![self.stage(0, &result)?];
        for shared in self.plan.fragments.iter().skip(1).filter(|f| f.output.is_none()) {
            stages.push(self.stage(shared.id, &nothing)?);
        }
        let head = Custom::exec("Head", claiming_nothing(result, 1), stages, Head);
        Ok(Arc::new(DistributedExec::new(head)))
    }

    fn stage(self: &Arc<Self>, id: usize, schema: &SchemaRef) -> Result<Exec> {
        let fragment = &self.plan.fragments[id];
        let nothing = Arc::new(Schema::empty());
        let sources = fragment.root.descendants().filter_map(|node| match &node.operator {
            Operator::Exchange(exchange) => exchange.source,
            _ => None,
        });
        let scans = fragment.root.descendants().filter_map(|node| self.scans.get(&node.id));
        let inputs = sources.map(|source| self.stage(source, &nothing));
        let inputs = inputs.chain(scans.cloned().map(Ok)).collect::<Result<_>>()?;
        let stand_in = StandIn { job: self.clone(), fragment: id }.exec(schema.clone(), inputs);
        let boundary = NetworkCoalesceExec::try_new(stand_in, fragment.tasks as usize, 1)?;
        let mut stage = boundary.input_stage().clone();
        if let Stage::Local(local) = &mut stage {
            (local.query_id, local.num) = (self.id, id);
        }
        Ok(boundary.with_input_stage(stage)?)
    }
}

/// Placement holds from stage to stage, and a shared fragment is read where it ran, only if task
/// `i` is always on worker `i`.
pub(crate) fn pin_tasks(config: &mut SessionConfig, workers: Vec<Url>) {
    config.set_distributed_route_tasks_handler(move |event: RouteTasksEvent<'_>| {
        Some(Ok(RouteTasksEventResponse::new(workers[..event.task_count].to_vec())))
    });
}

struct Head;

impl Body for Head {
    fn run(&self, stages: &[Exec], _: usize, context: Arc<TaskContext>) -> Result<Batches> {
        let root: Exec = Arc::new(CoalescePartitionsExec::new(stages[0].clone()));
        Ok(root.execute(0, context)?.boxed())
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
}

impl Body for StandIn {
    fn run(&self, _: &[Exec], _: usize, _: Arc<TaskContext>) -> Result<Batches> {
        internal_err!("fragment {} ran before it was lowered", self.fragment)
    }
}
