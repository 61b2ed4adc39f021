//! What a worker of datafusion-distributed needs to run our fragments beside its own stages.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, Weak};

use datafusion::common::{Result, internal_datafusion_err};
use datafusion::execution::TaskContext;
use datafusion::prelude::SessionConfig;
use datafusion_distributed::{
    DistributedExt, DistributedTaskContext, WorkerPlanRewriteEvent, WorkerPlanRewriteEventResponse,
    get_distributed_channel_resolver,
};
use futures::StreamExt;
use tokio::runtime::Handle;
use uuid::Uuid;

use super::Functions;
use crate::engine::lower::Job;
use crate::engine::runtime::build::BUILD;
use crate::engine::runtime::channel::StreamByStream;
use crate::engine::runtime::custom::{Batches, Body, Custom, Exec, with_config};
use crate::engine::runtime::failure::failed;
use crate::engine::runtime::lock;
use crate::engine::runtime::query::Query;
use crate::engine::schedule::StandIn;
use crate::engine::schedule::codec::{FragmentCodec, from_bytes, to_bytes};
use crate::plan::DistributedPlan;

/// The tasks of one job and number share their stored rows. Each has a session of its own, so only
/// the process can introduce them.
static QUERIES: LazyLock<Mutex<Queries>> = LazyLock::new(Mutex::default);

type Queries = HashMap<(Uuid, usize), Weak<Query>>;

/// Lets a session send our fragments, and run them.
pub(crate) fn serve_in(config: &mut SessionConfig) {
    config.set_distributed_user_codec(FragmentCodec { encode_job, decode_job });
    config.set_distributed_worker_plan_rewrite_handler(prepare_task);
}

fn prepare_task(event: WorkerPlanRewriteEvent<'_>) -> Result<WorkerPlanRewriteEventResponse> {
    let Some(stand_in) = event.plan.downcast_ref::<Custom<StandIn>>() else {
        return Ok(WorkerPlanRewriteEventResponse::new(event.plan));
    };
    let task = event.session_config.get_extension::<DistributedTaskContext>();
    let task = task.ok_or_else(|| internal_datafusion_err!("a task has no number"))?.task_index;
    let query = query_of(&stand_in.body.job, task);
    let root = stand_in.body.lower(&event.plan.children(), task, &query)?;
    let root = Custom::exec("Connect", root.properties().clone(), vec![root], Connect);
    Ok(WorkerPlanRewriteEventResponse::new(query.adopt(root)))
}

fn query_of(job: &Job, task: usize) -> Arc<Query> {
    let mut queries = lock(&QUERIES);
    queries.retain(|_, query| query.strong_count() > 0);
    queries.get(&(job.id, task)).and_then(Weak::upgrade).unwrap_or_else(|| {
        let query = Arc::new(Query::new(Handle::current(), job.session.runtime_env().clone()));
        queries.insert((job.id, task), Arc::downgrade(&query));
        query
    })
}

/// Has the operators below it use the application's connections in the way that our plans need.
struct Connect;

impl Body for Connect {
    fn run(&self, inputs: &[Exec], stream: usize, context: Arc<TaskContext>) -> Result<Batches> {
        let resolver = StreamByStream(get_distributed_channel_resolver(&context));
        let config = context.session_config().clone().with_distributed_channel_resolver(resolver);
        Ok(inputs[0].execute(stream, with_config(&context, config))?.boxed())
    }
}

/// A job's scans travel as the inputs of its fragments, so the application's own codecs write them.
fn encode_job(job: &Job) -> crate::Result<Vec<u8>> {
    to_bytes(&(&*BUILD, job.id.as_u128(), job.plan.to_json()))
}

fn decode_job(bytes: &[u8], context: &TaskContext) -> crate::Result<Arc<Job>> {
    let (build, id, plan): (String, u128, String) = from_bytes(bytes)?;
    if build != *BUILD {
        return Err(failed(format!("this worker has {}, and its coordinator {build}", *BUILD)));
    }
    let plan = DistributedPlan::from_json(&plan)?;
    plan.verify()?;
    let config = context.session_config().clone();
    let session = Functions::registered_in(context).into_session(config, context.runtime_env());
    Job::new(Uuid::from_u128(id), plan, session.into(), HashMap::new()).map(Arc::new)
}
