//! Runs SQL through the optimizer and the engine, and through DataFusion alone.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use datafusion::arrow::array::{Array, RecordBatch};
use datafusion::arrow::datatypes::{DataType, SchemaRef};
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::execution::SessionStateBuilder;
use datafusion::execution::memory_pool::MemoryPool;
use datafusion::physical_plan::collect;
use datafusion::prelude::SessionContext;
use datafusion_distributed::{DistributedConfig, DistributedExt};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;

use crate::catalog::{Catalog, Table};
use crate::engine::cluster::baseline;
use crate::engine::cluster::network::Network;
use crate::engine::cluster::worker::{self, Host};
use crate::engine::runtime::build::BUILD;
use crate::engine::runtime::failure::from_engine;
use crate::engine::storage::{self, Purpose};
use crate::engine::{BaselineReport, Engine, RunLimits, RunReport, Sink};
use crate::frontend::sql::{self, SqlPlanner};
use crate::plan::{Cluster, DistributedPlan};
use crate::{Optimizer, OptimizerBuilder, Result};

pub type Row = Vec<String>;

/// Tables, and a planner for them.
pub struct Database {
    pub catalog: Catalog,
    pub planner: SqlPlanner,
}

/// A finished run.
pub struct Outcome {
    pub rows: Vec<Row>,
    pub plan: DistributedPlan,
    pub report: RunReport,
}

impl Database {
    pub fn open(source: impl AsRef<Path>) -> Self {
        Self::new(storage::open(source.as_ref().to_str().unwrap(), Purpose::Run).unwrap())
    }

    /// The tables of `tests/cases`.
    pub fn cases() -> Self {
        Self::open(cases_folder().join("data"))
    }

    fn new(catalog: Catalog) -> Self {
        Self { planner: SqlPlanner::new(&catalog).unwrap(), catalog }
    }

    /// The same files, under other declarations.
    pub fn changed(&self, change: impl Fn(&mut Table)) -> Self {
        let mut catalog = Catalog::default();
        for table in self.catalog.tables() {
            let mut table = Table::clone(table);
            change(&mut table);
            catalog.add(table);
        }
        Self::new(catalog)
    }

    pub fn plan(&self, sql: &str, optimizer: OptimizerBuilder) -> Result<DistributedPlan> {
        optimizer.build()?.optimize(&self.planner.plan(sql)?)
    }

    /// Runs a query with the optimizer's defaults.
    pub fn run(&self, engine: &Engine, sql: &str) -> Result<Outcome> {
        self.run_with(engine, sql, optimizer(engine))
    }

    pub fn run_with(
        &self,
        engine: &Engine,
        sql: &str,
        optimizer: OptimizerBuilder,
    ) -> Result<Outcome> {
        let (mut plan, mut rows) = (self.plan(sql, optimizer)?, Rows::default());
        let report = engine.run(&mut plan, &mut rows)?;
        Ok(Outcome { rows: rows.0, plan, report })
    }

    /// Runs DataFusion's own plan. At its defaults it would not distribute such small tables.
    pub fn distributed_baseline(&self, engine: &Engine, sql: &str) -> (Vec<Row>, BaselineReport) {
        self.try_distributed_baseline(engine, sql).unwrap()
    }

    pub fn try_distributed_baseline(
        &self,
        engine: &Engine,
        sql: &str,
    ) -> Result<(Vec<Row>, BaselineReport)> {
        let (mut state, mut rows) = (sql::session_state(), Rows::default());
        let config = state.config_mut();
        config.options_mut().optimizer.repartition_file_min_size = 1;
        config.set_distributed_option_extension(DistributedConfig::default());
        config.set_distributed_file_scan_config_bytes_per_partition(1).unwrap();
        let report = engine.baseline_from(state, sql, &self.catalog, Some(&mut rows))?;
        Ok((rows.0, report))
    }

    /// What DataFusion gives on one partition.
    pub fn oracle(&self, sql: &str) -> Result<Vec<Row>> {
        let state = sql::session_state();
        let config = state.config().clone().with_target_partitions(1);
        let state = SessionStateBuilder::new_from_existing(state).with_config(config).build();
        let session = SessionContext::new_with_state(state);
        baseline::register(&session, &self.catalog)?;
        worker::threads()?.block_on(async {
            let (logical, state) = (
                baseline::logical_plan(&session, sql, &sql::Tables::new(&self.catalog)?).await?,
                session.state(),
            );
            let batches = async {
                let physical = state.query_planner().create_physical_plan(&logical, &state).await?;
                collect(physical, state.task_ctx()).await
            };
            let batches = batches.await.map_err(|error| from_engine(&error))?;
            Ok(batches.iter().flat_map(spell).collect())
        })
    }
}

pub fn cases_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases")
}

pub fn in_process(workers: u32, streams: u32) -> Engine {
    Engine::new(Cluster { workers, streams }, &[], RunLimits::default()).unwrap()
}

pub fn optimizer(engine: &Engine) -> OptimizerBuilder {
    Optimizer::builder()
        .for_own_engine()
        .workers(engine.cluster.workers)
        .streams(engine.cluster.streams)
}

/// How many times the random tests repeat.
pub fn rounds() -> u64 {
    std::env::var("EXCHEQUER_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap())
}

/// Workers that serve gRPC on loopback, from threads of this process.
pub struct Servers {
    pub urls: Vec<String>,
    memory: Vec<Arc<dyn MemoryPool>>,
    threads: Vec<Option<Runtime>>,
    operators: Runtime,
}

impl Servers {
    pub fn start(count: usize) -> Self {
        let (urls, memory, threads) = Default::default();
        let mut servers = Self { urls, memory, threads, operators: worker::threads().unwrap() };
        (0..count).for_each(|_| servers.add(&BUILD));
        servers
    }

    pub fn add(&mut self, version: &'static str) {
        let threads = self.operators.handle().clone();
        let host = Host::new(Network::grpc(false), threads, &RunLimits::default(), None).unwrap();
        let threads = worker::threads().unwrap();
        let listener = threads.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        self.urls.push(format!("http://{}", listener.local_addr().unwrap()));
        self.memory.push(host.runtime.memory_pool.clone());
        threads.spawn(worker::serve_on(host, version, listener));
        self.threads.push(Some(threads));
    }

    /// Closes a worker's connections, as its death would. Its memory no longer counts.
    pub fn stop(&mut self, worker: usize) {
        if self.threads[worker].take().is_some() {
            self.memory.remove(worker);
        }
    }

    pub fn held_bytes(&self) -> usize {
        self.memory.iter().map(|pool| pool.reserved()).sum()
    }

    pub fn engine(&self, streams: u32, limits: RunLimits) -> Result<Engine> {
        Engine::new(Cluster { workers: self.urls.len() as u32, streams }, &self.urls, limits)
    }
}

/// Collects a result as text.
#[derive(Default)]
pub struct Rows(pub Vec<Row>);

impl Sink for Rows {
    fn start(&mut self, _: &SchemaRef) -> Result<()> {
        Ok(())
    }

    fn batch(&mut self, batch: RecordBatch) -> Result<bool> {
        self.0.extend(spell(&batch));
        Ok(true)
    }
}

/// Numbers get at most six decimals and no trailing zeros, so that their types do not show.
pub fn spell(batch: &RecordBatch) -> Vec<Row> {
    let options = FormatOptions::new().with_null("NULL");
    let mut rows = vec![Row::new(); batch.num_rows()];
    for column in batch.columns() {
        let formatter = ArrayFormatter::try_new(column, &options).unwrap();
        for (index, row) in rows.iter_mut().enumerate() {
            let mut cell = formatter.value(index).to_string();
            if column.data_type().is_floating() && column.is_valid(index) {
                cell = format!("{:.6}", cell.parse::<f64>().unwrap() + 0.0);
            }
            if DataType::is_numeric(column.data_type()) && cell.contains('.') {
                cell.truncate(cell.trim_end_matches('0').trim_end_matches('.').len());
            }
            row.push(cell);
        }
    }
    rows
}

/// Says where two results differ, in any order of rows. Numbers may differ by their rounding.
pub fn difference(mut ours: Vec<Row>, mut expected: Vec<Row>) -> Option<String> {
    ours.sort();
    expected.sort();
    let same_cell = |(ours, expected): (&String, &String)| {
        ours == expected
            || matches!((ours.parse::<f64>(), expected.parse::<f64>()),
                (Ok(a), Ok(b)) if (a - b).abs() <= 2e-6 + b.abs() * 1e-12)
    };
    let same = |row| {
        let (Some(ours), Some(expected)): (Option<&Row>, Option<&Row>) =
            (ours.get(row), expected.get(row))
        else {
            return false;
        };
        ours.len() == expected.len() && ours.iter().zip(expected).all(same_cell)
    };
    let row = (0..ours.len().max(expected.len())).find(|row| !same(*row))?;
    let (found, wanted) = (ours.get(row), expected.get(row));
    let counts = format!("{} rows, where {} are expected", ours.len(), expected.len());
    Some(format!("row {row} is {found:?}, not {wanted:?} ({counts})"))
}

/// Writes `NAME.csv` with a header.
pub fn write_csv(folder: &Path, name: &str, header: &str, rows: impl Iterator<Item = String>) {
    let text = rows.fold(format!("{header}\n"), |mut text, row| {
        writeln!(text, "{row}").unwrap();
        text
    });
    std::fs::write(folder.join(name).with_extension("csv"), text).unwrap();
}
