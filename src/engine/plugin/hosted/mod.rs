//! Runs a plan inside another DataFusion application: on its threads, its tables and its workers.

mod functions;
mod worker;

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, exec_datafusion_err, internal_datafusion_err};
use datafusion::execution::{SessionState, TaskContext};
use datafusion::physical_plan::execution_plan::reset_plan_states;

use datafusion_distributed::DistributedExt;
pub(crate) use functions::Functions;
use futures::StreamExt;
use tokio::runtime::Handle;
use url::Url;
use uuid::Uuid;
pub(crate) use worker::serve_in;

use crate::engine::lower::{self, Job};
use crate::engine::runtime::custom::{
    Batches, Body, Custom, Exec, claiming_nothing, new_batch, with_config,
};
use crate::engine::runtime::failure::{from_engine, to_engine};
use crate::engine::runtime::query::Query;
use crate::engine::schedule::{self, StandIn, pin_tasks};
use crate::plan::DistributedPlan;

pub(crate) struct Hosted {
    pub plan: DistributedPlan,
    /// Has the functions that the plan calls.
    pub session: Arc<SessionState>,
    /// What reads each table, by the id of its scan.
    pub scans: HashMap<usize, Exec>,
    /// Without any, the plan runs in this process.
    pub workers: Vec<Url>,
    /// The names and encodings that the application expects of the result.
    pub schema: SchemaRef,
}

impl Hosted {
    /// One operator that runs the whole plan. What no worker could run is refused now.
    pub fn into_exec(self) -> crate::Result<Exec> {
        let trial = self.schedule().and_then(|head| self.lower(&head));
        trial.map_err(|error| from_engine(&error))?;
        let properties = claiming_nothing(self.schema.clone(), 1);
        Ok(Custom::exec("ExchequerExec", properties, Vec::new(), self))
    }

    fn schedule(&self) -> Result<Exec> {
        let scans =
            self.scans.iter().map(|(node, scan)| Ok((*node, reset_plan_states(scan.clone())?)));
        let (plan, session) = (self.plan.clone(), self.session.clone());
        let job = Job::new(Uuid::new_v4(), plan, session, scans.collect::<Result<_>>()?);
        schedule::head(&Arc::new(job.map_err(to_engine)?), lower::result_schema(&self.plan)?)
    }

    /// Lowers the first task of every fragment, and gives that of the root.
    fn lower(&self, head: &Exec) -> Result<(Exec, Running)> {
        let threads = Handle::try_current().map_err(|cause| exec_datafusion_err!("{cause}"))?;
        let running = Running(Arc::new(Query::new(threads, self.session.runtime_env().clone())));
        let mut root = None;
        head.apply(|part| {
            if let Some(stand_in) = part.downcast_ref::<Custom<StandIn>>() {
                let task = stand_in.body.lower(&part.children(), 0, &running.0)?;
                root.get_or_insert_with(|| running.0.adopt(task));
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
        Ok((root.ok_or_else(|| internal_datafusion_err!("the plan has no root"))?, running))
    }

    fn run_here(&self, context: Arc<TaskContext>) -> Result<Batches> {
        let (root, running) = self.lower(&self.schedule()?)?;
        let batches = root.execute(0, context)?;
        Ok(batches.inspect(move |_| _ = &running).boxed())
    }

    fn run_on_workers(&self, context: &TaskContext) -> Result<Batches> {
        let mut config = context.session_config().clone();
        pin_tasks(&mut config, self.workers.clone());
        config.set_distributed_dynamic_task_count(false)?;
        // A task is released when it is asked for its metrics.
        config.set_distributed_metrics_collection(true)?;
        Ok(self.schedule()?.execute(0, with_config(context, config))?.boxed())
    }
}

impl Body for Hosted {
    fn run(&self, _: &[Exec], _: usize, context: Arc<TaskContext>) -> Result<Batches> {
        let batches = if self.workers.is_empty() {
            self.run_here(context)
        } else {
            self.run_on_workers(&context)
        };
        let schema = self.schema.clone();
        let expected = batches?.map(move |batch| {
            let batch = batch?;
            let columns = batch.columns().iter().zip(schema.fields());
            let columns = columns.map(|(column, field)| lower::convert(column, field.data_type()));
            new_batch(&schema, columns.collect::<Result<_>>()?, batch.num_rows())
        });
        Ok(expected.boxed())
    }

    fn details(&self) -> String {
        format!("\n{}", self.plan.to_string().trim_end())
    }
}

/// Stops a query in this process once nobody reads its rows.
struct Running(Arc<Query>);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.release();
    }
}
