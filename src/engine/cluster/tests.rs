//! A query that outlasts the time after which its workers forget an idle task.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use datafusion::common::Result;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion::prelude::SessionConfig;
use datafusion_distributed::{
    ChannelResolver, DistributedExt, ExecuteTaskRequest, GetWorkerInfoRequest,
    GetWorkerInfoResponse, SetPlanRequest, TaskKey, WorkerChannel,
    get_distributed_channel_resolver,
};
use tonic::codegen::http::HeaderMap;
use url::Url;
use uuid::Uuid;

use super::RunLimits;
use super::engine::Work;
use crate::engine::lower::{self, Job};
use crate::engine::runtime::channel::{Orders, Reports};
use crate::engine::runtime::custom::Batches;
use crate::engine::runtime::lock;
use crate::engine::schedule::{self, Reminders};
use crate::engine::tests::harness::{Database, Rows, Servers, difference, in_process, optimizer};

/// The library's idle time is fixed. So this holds the query back until every task has been asked
/// for several times, as a slow build side would.
#[derive(Clone)]
struct Idle {
    workers: Arc<dyn ChannelResolver + Send + Sync>,
    url: Option<Url>,
    tasks: usize,
    asked: Arc<Mutex<HashMap<TaskKey, usize>>>,
}

impl Idle {
    async fn worker(&self) -> Result<Box<dyn WorkerChannel>> {
        self.workers.get_worker_client_for_url(self.url.as_ref().unwrap()).await
    }
}

#[async_trait]
impl ChannelResolver for Idle {
    async fn get_worker_client_for_url(&self, url: &Url) -> Result<Box<dyn WorkerChannel>> {
        Ok(Box::new(Self { url: Some(url.clone()), ..self.clone() }))
    }
}

#[async_trait]
impl WorkerChannel for Idle {
    async fn coordinator_channel(
        &mut self,
        headers: HeaderMap,
        request: SetPlanRequest,
        orders: Orders,
        metrics: ExecutionPlanMetricsSet,
        context: &Arc<TaskContext>,
    ) -> Result<Reports> {
        self.worker().await?.coordinator_channel(headers, request, orders, metrics, context).await
    }

    async fn execute_task(
        &mut self,
        headers: HeaderMap,
        request: ExecuteTaskRequest,
        metrics: ExecutionPlanMetricsSet,
        context: &Arc<TaskContext>,
    ) -> Result<Vec<Batches>> {
        *lock(&self.asked).entry(request.task_key).or_default() += 1;
        let reminded = || lock(&self.asked).values().filter(|times| **times > 3).count();
        while request.target_partition_start == 0 && reminded() < self.tasks {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        self.worker().await?.execute_task(headers, request, metrics, context).await
    }

    async fn get_worker_info(&mut self, it: GetWorkerInfoRequest) -> Result<GetWorkerInfoResponse> {
        self.worker().await?.get_worker_info(it).await
    }
}

#[test]
fn idle_tasks_are_kept_and_give_their_rows_later() {
    let (database, servers) = (Database::cases(), Servers::start(2));
    let sql = "SELECT s.cust, count(*) FROM sales s JOIN stores ON store = stores.id \
               FULL JOIN refunds r ON s.cust = r.cust GROUP BY 1 ORDER BY 1";
    let limits = RunLimits { timeout: Some(Duration::from_secs(200)), ..RunLimits::default() };
    for engine in [in_process(3, 2), servers.engine(2, limits).unwrap()] {
        let plan =
            database.plan(sql, optimizer(&engine).strategy(crate::Strategy::Greedy)).unwrap();
        let tasks = plan.fragments.iter().map(|fragment| fragment.tasks as usize).sum();
        let schema = lower::result_schema(&plan).unwrap();
        let job = Arc::new(Job::on_files(Uuid::new_v4(), plan, ".".into()).unwrap());
        let mut run = engine.start();
        let config = engine.connect(&mut run, Work::Job(&job), SessionConfig::new()).unwrap();

        let context = |config| Arc::new(TaskContext::default().with_session_config(config));
        let workers = get_distributed_channel_resolver(&context(config.clone()));
        let config = config
            .with_distributed_channel_resolver(Idle {
                workers,
                url: None,
                tasks,
                asked: Arc::default(),
            })
            .with_extension(Arc::new(Reminders {
                workers: engine.urls.clone(),
                interval: Duration::from_millis(5),
            }));
        let (head, mut rows) = (schedule::head(&job, schema.clone()).unwrap(), Rows::default());
        engine.drain(&mut run, &head, context(config), &schema, &mut rows, None).unwrap();
        assert_eq!(difference(rows.0, database.oracle(sql).unwrap()), None);
    }
}
