//! DataFusion's own physical and distributed planner, on our workers and measured as our plans are.

use std::time::Instant;

use datafusion::common::Result as EngineResult;
use datafusion::common::TableReference;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::{DdlStatement, LogicalPlan};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;

use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::prelude::SessionContext;
use datafusion::sql::parser::DFParserBuilder;
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::tokenizer::{Token, Tokenizer};
use datafusion_distributed::{
    BroadcastExec, DistributedConfig, DistributedExt, NetworkBoundaryExt, NetworkCoalesceExec,
    SessionStateBuilderExt, WorkerResolver,
};
use futures::{StreamExt, TryStreamExt};
use url::Url;

use super::counts::Stopwatch;
use super::engine::Work;
use super::memory::limited;
use super::{BaselineReport, Engine, Sink};
use crate::catalog::Catalog;
use crate::engine::lower::lookup_slots;
use crate::engine::runtime::custom::{Exec, per_stream, stream_count};
use crate::engine::runtime::failure::from_engine;
use crate::engine::runtime::lock;
use crate::engine::runtime::measure::Meter;
use crate::engine::storage;
use crate::frontend::sql;
use crate::{Error, ErrorKind, Result};

impl Engine {
    /// Plans a query with DataFusion's own planner, and runs it if there is a sink.
    pub fn baseline(
        &self,
        sql: &str,
        catalog: &Catalog,
        sink: Option<&mut dyn Sink>,
    ) -> Result<BaselineReport> {
        self.baseline_from(sql::session_state(), sql, catalog, sink)
    }

    /// The settings that our own plans run with, and then the user's.
    fn options(&self, catalog: &Catalog) -> Vec<(String, String)> {
        let (workers, streams) = (self.cluster.workers as usize, self.cluster.streams as usize);
        // A plan for one partition has no gather below its aggregates and sorts. The distributed
        // planner spreads those over the workers all the same, and gives wrong rows. So it gets two
        // partitions on half of the workers.
        let partitions = streams.max(workers.min(2));
        let mut options = vec![
            ("datafusion.execution.target_partitions", partitions),
            ("distributed.max_tasks_per_stage", (workers * streams).div_ceil(partitions)),
        ];
        if self.limits.memory.is_none() {
            // It has one threshold for all joins, so it gets that of our join with the most probes.
            let most = catalog.tables().iter().filter_map(|table| table.rows).fold(0.0, f64::max);
            let slots = lookup_slots(most / (workers * streams) as f64).max(1024);
            options.push(("datafusion.execution.perfect_hash_join_small_build_threshold", slots));
        }
        let ours = options.into_iter().map(|(name, value)| (name.to_owned(), value.to_string()));
        ours.chain(self.baseline_options.iter().cloned()).collect()
    }

    pub(crate) fn baseline_from(
        &self,
        dialect: SessionState,
        sql: &str,
        catalog: &Catalog,
        sink: Option<&mut dyn Sink>,
    ) -> Result<BaselineReport> {
        let engine_error = |error| from_engine(&error);
        let (mut config, options) = (dialect.config().clone(), self.options(catalog));
        if config.options().extensions.get::<DistributedConfig>().is_none() {
            config.set_distributed_option_extension(DistributedConfig::default());
        }
        for (name, value) in &options {
            config.options_mut().set(name, value).map_err(|cause| {
                Error::new(
                    ErrorKind::Usage,
                    format!("cannot set `{name}` to `{value}`: {}", cause.message()),
                )
            })?;
        }
        let mut run = self.start();
        let config = self.connect(&mut run, Work::Baseline(options), config)?;
        let runtime = limited(RuntimeEnvBuilder::from_runtime_env(&self.files), self.limits.memory);
        let state = SessionStateBuilder::new_from_existing(dialect)
            .with_config(config)
            .with_runtime_env(runtime.map_err(engine_error)?)
            .with_distributed_worker_resolver(Addresses(self.urls.clone()))
            .with_distributed_planner();
        let session = SessionContext::new_with_state(state.build());
        register(&session, catalog)?;

        let names = sql::Tables::new(catalog)?;
        let started = Instant::now();
        let logical = self.block_on(logical_plan(&session, sql, &names))?;
        let frontend_us = started.elapsed().as_secs_f64() * 1e6;

        let (state, started) = (session.state(), Instant::now());
        let physical = self.block_on(state.query_planner().create_physical_plan(&logical, &state));
        let optimize_us = started.elapsed().as_secs_f64() * 1e6;
        let physical = physical.map_err(engine_error)?;

        let mut report = BaselineReport { frontend_us, optimize_us, ..BaselineReport::default() };
        count_exchanges(&physical, &mut report);
        if let Some(sink) = sink {
            let (started, counts) = (Stopwatch::start(), run.counts.clone());
            let received_here = Meter::default();
            let head = with_counters(physical, &received_here).map_err(engine_error)?;
            self.drain(&mut run, &head, state.task_ctx(), &head.schema(), sink, None)?;
            let mut counts = lock(&counts);
            counts.add(0, &received_here.read());
            report.run = Some(counts.report(started));
        }
        Ok(report)
    }
}

/// Makes a catalog's tables known to DataFusion.
pub(crate) fn register(session: &SessionContext, catalog: &Catalog) -> Result<()> {
    for (name, table) in sql::Tables::new(catalog)?.bound() {
        let name = TableReference::bare(name);
        session.register_table(name, storage::provider(&table)?).map_err(|e| from_engine(&e))?;
    }
    Ok(())
}

/// The optimized logical plan of the one query in `sql`, which views may surround.
pub(crate) async fn logical_plan(
    session: &SessionContext,
    sql: &str,
    names: &sql::Tables,
) -> Result<LogicalPlan> {
    let refuse = |message: String| Error::new(ErrorKind::Sql, message);
    let bad_sql = |error: datafusion::common::DataFusionError| refuse(error.strip_backtrace());
    let depth = session.copied_config().options().sql_parser.recursion_limit;
    let tokens = Tokenizer::new(&GenericDialect, sql).tokenize_with_location();
    let mut tokens = tokens.map_err(|error| refuse(error.to_string()))?;
    for token in &mut tokens {
        if let Token::Word(word) = &mut token.token {
            names.respell(word);
        }
    }
    let parser = DFParserBuilder::new(tokens).with_recursion_limit(depth.into()).build();
    let mut queries = Vec::new();
    for statement in parser.and_then(|mut parser| parser.parse_statements()).map_err(bad_sql)? {
        let state = session.state();
        match state.statement_to_plan(statement).await.map_err(bad_sql)? {
            view @ LogicalPlan::Ddl(DdlStatement::CreateView(_) | DdlStatement::DropView(_)) => {
                session.execute_logical_plan(view).await.map_err(bad_sql)?;
            }
            LogicalPlan::Ddl(_)
            | LogicalPlan::Dml(_)
            | LogicalPlan::Copy(_)
            | LogicalPlan::Statement(_) => {
                return Err(refuse("DataFusion's own planner is run only on queries".into()));
            }
            query => queries.push(state.optimize(&query).map_err(bad_sql)?),
        }
    }
    let [query] = queries
        .try_into()
        .map_err(|all: Vec<_>| refuse(format!("expected one query, but found {}", all.len())))?;
    Ok(query)
}

/// Readies a stage on its worker.
pub(super) fn prepare_task(stage: Exec, meter: &Meter) -> EngineResult<Exec> {
    let stage = if is_sender(&stage) { stage.children()[0].clone() } else { stage };
    with_counters(stage, meter)
}

/// Whether the top of a stage is half of a remote exchange. The worker puts its own there.
fn is_sender(top: &Exec) -> bool {
    top.is::<RepartitionExec>() || top.is::<BroadcastExec>()
}

/// Counts what the topmost stage of `plan` receives.
fn with_counters(plan: Exec, meter: &Meter) -> EngineResult<Exec> {
    let counted = plan.transform_down(|node| {
        if !node.is_network_boundary() {
            return Ok(Transformed::no(node));
        }
        let (counter, properties) = (meter.rows_and_bytes(0), node.properties().clone());
        let counted = per_stream("Count", meter.wire(0, node), properties, move |_, batches| {
            let counter = counter.clone();
            batches.inspect_ok(move |batch| counter.add(batch)).boxed()
        });
        Ok(Transformed::new(counted, true, TreeNodeRecursion::Jump))
    });
    counted.data()
}

fn count_exchanges(plan: &Exec, report: &mut BaselineReport) {
    let mut inputs = plan.children();
    if plan.is_network_boundary() {
        report.remote_exchanges += 1;
        inputs = inputs
            .into_iter()
            .flat_map(|top| if is_sender(top) { top.children() } else { vec![top] })
            .collect();
    } else if plan.is::<RepartitionExec>() {
        report.local_exchanges += 1;
    } else if plan.is::<CoalescePartitionsExec>() || plan.is::<SortPreservingMergeExec>() {
        // Above a remote gather it is a part of that one, as in our plans.
        let is_own = !inputs[0].is::<NetworkCoalesceExec>() && stream_count(inputs[0]) > 1;
        report.local_exchanges += usize::from(is_own);
    }
    inputs.into_iter().for_each(|input| count_exchanges(input, report));
}

struct Addresses(Vec<Url>);

impl WorkerResolver for Addresses {
    fn get_urls(&self) -> EngineResult<Vec<Url>> {
        Ok(self.0.clone())
    }
}
