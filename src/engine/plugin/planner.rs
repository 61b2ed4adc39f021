//! Plans a query, or leaves it to DataFusion.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Result as EngineResult;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::datasource::provider_as_source;
use datafusion::execution::SessionState;
use datafusion::execution::context::QueryPlanner;
use datafusion::logical_expr::{
    Expr, LogicalPlan, PlanType, StringifiedPlan, TableScan, TableType,
};
use datafusion::optimizer::Optimizer as Rules;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};
use datafusion_distributed::get_distributed_worker_resolver;

use super::query::{Keeper, Query, holds_query};
use super::respell::respell;
use super::tables::Tables;
use super::{functions, scans, unsupported};
use crate::engine::plugin::hosted::Hosted;
use crate::frontend::sql::{plan_bound, refused};
use crate::{Error, ErrorKind, OptimizerBuilder, Result};

#[derive(Debug)]
pub(super) struct Planner {
    pub optimizer: OptimizerBuilder,
    /// The planner that the session had.
    pub next: Option<Arc<dyn QueryPlanner + Send + Sync>>,
}

#[async_trait]
impl QueryPlanner for Planner {
    /// A planned query becomes a table, so the next planner still does `EXPLAIN` and `INSERT`.
    async fn create_physical_plan(
        &self,
        plan: &LogicalPlan,
        session: &dyn Session,
    ) -> EngineResult<Arc<dyn ExecutionPlan>> {
        let mut statement = plan;
        while holds_query(statement) {
            statement = statement.inputs()[0];
        }
        let mut plan = plan.clone();
        if let Some(query) = Query::of(statement) {
            let replacement = match self.plan(query, session).await {
                Ok(planned) => as_table(planned, &query.input),
                Err(cause) => {
                    let note = format!("exchequer leaves this query to DataFusion: {cause}");
                    log::warn!("{note}");
                    if let LogicalPlan::Explain(explain) = &mut plan {
                        explain
                            .stringified_plans
                            .push(StringifiedPlan::new(PlanType::FinalPhysicalPlan, note));
                    }
                    query.input.clone()
                }
            };
            plan = with_query(plan, &replacement)?;
        }
        match &self.next {
            Some(next) => next.create_physical_plan(&plan, session).await,
            None => DefaultPhysicalPlanner::default().create_physical_plan(&plan, session).await,
        }
    }
}

impl Planner {
    async fn plan(&self, query: &Query, session: &dyn Session) -> Result<Arc<dyn ExecutionPlan>> {
        let state = session.as_any().downcast_ref::<SessionState>();
        let state = state.ok_or_else(|| unsupported("a session that is no SessionState"))?;
        // A rule of the application's may change what the query means.
        let written = query.written().filter(|_| has_only_known_rules(state));
        let plan = written.unwrap_or(&query.input);

        let mut tables = Tables::read_by(plan, state).await?;
        let mut workers = match get_distributed_worker_resolver(state.config()) {
            Ok(resolver) if tables.has_files() => resolver.get_urls().map_err(refused)?,
            _ => Vec::new(),
        };
        if workers.len() > 1 {
            tables.keep_others_on_one_worker();
        } else {
            workers.clear();
        }
        let count = |count: usize| u32::try_from(count.max(1)).unwrap_or(u32::MAX);
        let optimizer = self.optimizer.clone().workers(count(workers.len()));
        let optimizer = optimizer.streams(count(state.config().target_partitions())).build()?;
        let (functions, placed) = guarded(|| {
            let functions = functions::session_for(plan, state, !workers.is_empty())?;
            let logical = plan_bound(&respell(plan, &tables, written.is_none())?, &functions)?;
            Ok((functions, optimizer.optimize(&logical)?))
        })?;
        let scans = scans::plan(&placed, &tables, state, &functions).await?;
        let schema = result_schema(plan, &query.input).map_err(refused)?;
        guarded(|| {
            Hosted { plan: placed, session: functions.into(), scans, workers, schema }.into_exec()
        })
    }
}

/// DataFusion's schema for the result. It overlooks that a scalar subquery may give no row, and its
/// rules may take a condition that can be NULL for false, so such columns become nullable.
fn result_schema(planned: &LogicalPlan, optimized: &LogicalPlan) -> EngineResult<SchemaRef> {
    let has_subquery = planned.exists(|part| {
        let is_subquery = |it: &Expr| Ok(matches!(it, Expr::ScalarSubquery(_)));
        Ok(part.expressions().iter().any(|it| it.exists(is_subquery).unwrap_or(true)))
    })?;
    let schema = optimized.schema().inner();
    let fields = schema.fields().iter().zip(planned.schema().fields()).map(|(field, written)| {
        let is_nullable = has_subquery || field.is_nullable() || written.is_nullable();
        Field::clone(field).with_nullable(is_nullable)
    });
    Ok(Schema::new_with_metadata(Vec::from_iter(fields), schema.metadata().clone()).into())
}

fn has_only_known_rules(state: &SessionState) -> bool {
    static DEFAULT: LazyLock<Rules> = LazyLock::new(Rules::new);
    let is_known =
        |name| Keeper::NAMES.contains(&name) || DEFAULT.rules.iter().any(|it| it.name() == name);
    state.optimizers().iter().all(|rule| is_known(rule.name()))
}

/// Runs a step on a large stack. A fault of ours must not fail a query that DataFusion can run.
fn guarded<T>(step: impl FnOnce() -> Result<T>) -> Result<T> {
    const STACK_BYTES: usize = 256 << 20;
    catch_unwind(AssertUnwindSafe(|| stacker::grow(STACK_BYTES, step)))
        .unwrap_or_else(|_| Err(Error::new(ErrorKind::Plan, "planning panicked")))
}

fn with_query(statement: LogicalPlan, query: &LogicalPlan) -> EngineResult<LogicalPlan> {
    if !holds_query(&statement) {
        return Ok(query.clone());
    }
    Ok(statement.map_children(|input| with_query(input, query).map(Transformed::yes))?.data)
}

fn as_table(planned: Arc<dyn ExecutionPlan>, query: &LogicalPlan) -> LogicalPlan {
    LogicalPlan::TableScan(TableScan {
        table_name: "exchequer".into(),
        source: provider_as_source(Arc::new(Planned(planned))),
        projection: None,
        projected_schema: query.schema().clone(),
        filters: Vec::new(),
        fetch: None,
        statistics_requests: Default::default(),
    })
}

/// It is scanned once and whole, since no logical rule runs after it is made.
#[derive(Debug)]
struct Planned(Arc<dyn ExecutionPlan>);

#[async_trait]
impl TableProvider for Planned {
    fn schema(&self) -> SchemaRef {
        self.0.schema()
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    async fn scan(
        &self,
        _: &dyn Session,
        _: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> EngineResult<Arc<dyn ExecutionPlan>> {
        Ok(self.0.clone())
    }
}
