//! What a worker of datafusion-distributed needs to run our fragments beside its own stages.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, Weak};

use datafusion::arrow::datatypes::Schema;
use datafusion::common::{Result, exec_datafusion_err, internal_datafusion_err, internal_err};
use datafusion::execution::TaskContext;
use datafusion::prelude::SessionConfig;
use datafusion_distributed::{
    DistributedExt, DistributedTaskContext, WorkerPlanRewriteEvent, WorkerPlanRewriteEventResponse,
    get_distributed_channel_resolver,
};
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};
use futures::StreamExt;
use tokio::runtime::Handle;
use uuid::Uuid;

use super::{Functions, with_config};
use crate::execute::channel::StreamByStream;
use crate::execute::custom::{Batches, Body, Custom, Exec};
use crate::execute::failure::to_engine;
use crate::execute::job::{Job, StandIn};
use crate::execute::lower;
use crate::execute::query::{Query, lock};
use crate::execute::worker::VERSION;
use crate::plan::DistributedPlan;

/// The tasks of one job and number share their stored rows. Each has a session of its own, so only
/// the process can introduce them.
static QUERIES: LazyLock<Mutex<Queries>> = LazyLock::new(Mutex::default);

type Queries = HashMap<(Uuid, usize), Weak<Query>>;

/// Lets a session send our fragments, and run them.
pub(crate) fn serve_in(config: &mut SessionConfig) {
    config.set_distributed_user_codec(FragmentCodec);
    config.set_distributed_worker_plan_rewrite_handler(prepare_task);
}

fn prepare_task(event: WorkerPlanRewriteEvent<'_>) -> Result<WorkerPlanRewriteEventResponse> {
    let Some(stand_in) = event.plan.downcast_ref::<Custom<StandIn>>() else {
        return Ok(WorkerPlanRewriteEventResponse::new(event.plan));
    };
    let task = event.session_config.get_extension::<DistributedTaskContext>();
    let task = task.ok_or_else(|| internal_datafusion_err!("a task has no number"))?.task_index;
    let query = query_of(&stand_in.body.job, task);
    let root = lower::fragment(&stand_in.body, &event.plan.children(), task, &query)?;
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

/// Writes a fragment as our version, the job's id, the fragment's, and the plan. Its scans are its
/// inputs, so the application's own codecs write them.
#[derive(Debug)]
struct FragmentCodec;

impl PhysicalExtensionCodec for FragmentCodec {
    fn try_encode(
        &self,
        node: Exec,
        buffer: &mut Vec<u8>,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let Some(stand_in) = node.downcast_ref::<Custom<StandIn>>() else {
            return internal_err!("{} cannot be sent to a worker", node.name());
        };
        let StandIn { job, fragment } = &*stand_in.body;
        let written = (VERSION, job.id.as_u128(), fragment, job.plan.to_json());
        serde_json::to_writer(buffer, &written).map_err(|cause| exec_datafusion_err!("{cause}"))
    }

    fn try_decode(
        &self,
        buffer: &[u8],
        inputs: &[Exec],
        context: &TaskContext,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Exec> {
        let (version, id, fragment, plan): (String, u128, usize, String) =
            serde_json::from_slice(buffer)
                .map_err(|cause| exec_datafusion_err!("cannot read the plan: {cause}"))?;
        if version != VERSION {
            return Err(exec_datafusion_err!(
                "this worker has {VERSION}, and its coordinator {version}"
            ));
        }
        let plan = DistributedPlan::from_json(&plan).map_err(to_engine)?;
        plan.verify().map_err(to_engine)?;
        let config = context.session_config().clone();
        let session = Functions::registered_in(context).into_session(config, context.runtime_env());
        let job = Job::hosted(Uuid::from_u128(id), plan, session.into(), HashMap::new())
            .map_err(to_engine)?;
        Ok(StandIn { job: job.into(), fragment }.exec(Arc::new(Schema::empty()), inputs.to_vec()))
    }
}
