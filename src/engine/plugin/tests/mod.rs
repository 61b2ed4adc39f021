//! Applications that plan through the plug-in.

mod answers;
mod application;

use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::physical_plan::{collect, displayable};
use datafusion::prelude::{DataFrame, SessionConfig, SessionContext};
use datafusion_distributed::{
    DistributedExt, SessionStateBuilderExt, Worker, WorkerQueryContext, WorkerResolver,
};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use url::Url;

use super::WithExchequer;
use crate::engine::storage;
use crate::engine::tests::harness::{Database, Row, spell};
use crate::{Error, ErrorKind, Optimizer, OptimizerBuilder, Result};

/// What an application adds to its sessions, on its coordinator and on its workers.
type Setup = fn(SessionStateBuilder) -> SessionStateBuilder;

struct Application {
    context: SessionContext,
    threads: Runtime,
}

struct Outcome {
    rows: Result<Vec<Row>>,
    /// The physical plan.
    plan: String,
}

impl Application {
    fn alone(database: &Database) -> Self {
        Self::new(database, 0, Optimizer::builder(), |session| session)
    }

    /// Its workers serve gRPC on loopback.
    fn new(database: &Database, workers: usize, optimizer: OptimizerBuilder, setup: Setup) -> Self {
        let mut threads = tokio::runtime::Builder::new_multi_thread();
        let threads = threads.thread_stack_size(64 << 20).enable_all().build().unwrap();
        let mut config = SessionConfig::new().with_target_partitions(2);
        config.options_mut().sql_parser.parse_float_as_decimal = true;
        let mut session =
            setup(SessionStateBuilder::new().with_config(config).with_default_features());
        if workers > 0 {
            let urls = (0..workers).map(|_| threads.block_on(start_worker(setup))).collect();
            session = session
                .with_distributed_worker_resolver(Addresses(urls))
                .with_distributed_planner();
        }
        let context =
            SessionContext::new_with_state(session.with_exchequer_optimizer(optimizer).build());
        for table in database.catalog.tables() {
            context.register_table(&*table.name, storage::provider(table).unwrap()).unwrap();
        }
        Self { context, threads }
    }

    /// Runs the statements of a text, of which one is a query.
    fn sql(&self, text: &str) -> Outcome {
        let mut outcome = None;
        for statement in text.split(';').map(str::trim).filter(|it| !it.is_empty()) {
            match self.threads.block_on(self.context.sql(statement)) {
                Ok(frame) if frame.schema().fields().is_empty() => {}
                Ok(frame) => outcome = Some(self.run(frame)),
                Err(error) => return Outcome { rows: Err(failed(error)), plan: String::new() },
            }
        }
        outcome.unwrap()
    }

    fn run(&self, frame: DataFrame) -> Outcome {
        let mut plan = String::new();
        let rows = self.threads.block_on(async {
            let (schema, physical) = (frame.schema().clone(), frame.create_physical_plan().await?);
            plan = displayable(&*physical).indent(false).to_string();
            let batches = collect(physical, self.context.task_ctx()).await?;
            for (field, expected) in
                batches.iter().flat_map(|it| it.schema_ref().fields().iter().zip(schema.fields()))
            {
                assert_eq!(field.name(), expected.name());
            }
            Ok(batches.iter().flat_map(spell).collect())
        });
        Outcome { rows: rows.map_err(failed), plan }
    }

    /// Why a query is left to DataFusion.
    fn reason(&self, sql: &str) -> Option<String> {
        let rows = self.sql(&format!("EXPLAIN {sql}")).rows.ok()?;
        let reason = |row: &Row| {
            Some(row[1].strip_prefix("exchequer leaves this query to DataFusion: ")?.into())
        };
        rows.iter().find_map(reason)
    }
}

impl Outcome {
    fn is_ours(&self) -> bool {
        self.plan.contains("ExchequerExec")
    }

    /// The rows of a query that we must have planned.
    #[track_caller]
    fn ours(self) -> Vec<Row> {
        assert!(self.is_ours(), "{:?}\n{}", self.rows.err(), self.plan);
        self.rows.unwrap()
    }
}

async fn start_worker(setup: Setup) -> Url {
    let session = move |context: WorkerQueryContext| async move {
        Ok::<SessionState, _>(setup(context.builder).with_exchequer().build())
    };
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap()).parse().unwrap();
    let server =
        Server::builder().add_service(Worker::from_session_builder(session).into_worker_server());
    tokio::spawn(server.serve_with_incoming(TcpIncoming::from(listener).with_nodelay(Some(true))));
    url
}

struct Addresses(Vec<Url>);

impl WorkerResolver for Addresses {
    fn get_urls(&self) -> datafusion::common::Result<Vec<Url>> {
        Ok(self.0.clone())
    }
}

fn failed(error: datafusion::common::DataFusionError) -> Error {
    Error::new(ErrorKind::Execution, error.strip_backtrace())
}
