//! Tables and settings, on which queries are planned.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use super::{Additions, Answer, Plan, SubplanEstimate};
use crate::catalog::Catalog;
use crate::cli::input::{
    Execution, Planning, Settings, Source, Workload, parse_options, saved_plan, subplans,
    warn_of_budgets,
};
use crate::cli::usage;
use crate::engine::storage::{self, Purpose};
use crate::plan::{DistributedPlan, LogicalPlan};
use crate::{Optimizer, Result};

#[derive(clap::Parser)]
#[command(no_binary_name = true, disable_help_flag = true)]
struct Options {
    #[command(flatten)]
    planning: Planning,
    #[command(flatten)]
    execution: Execution,
}

/// Plans queries under one set of options. Threads can share it.
pub struct Session {
    planning: Planning,
    pub(super) execution: Execution,
    pub(super) workload: Workload,
    /// The tables with their files, which built-in ones have only once a plan has run.
    stored: Arc<OnceLock<Catalog>>,
    /// The optimizer, if it is the same for every query.
    common: Option<Arc<Optimizer>>,
}

impl Session {
    /// Takes the options that `exchequer run` has for data, plans and execution. If they name the
    /// tables of `earlier`, those are not opened again.
    pub fn open(
        arguments: &[String],
        additions: &Additions,
        earlier: Option<&Self>,
    ) -> Result<Arc<Self>> {
        let Options { planning, execution } = parse_options(arguments).map_err(usage)?;
        execution.check(false)?;
        let mut planning = planning.on(&execution);
        additions.add_to(&mut planning)?;
        let settings = Settings::default().with(&planning)?;
        let optimizer = Settings { row_counts: Vec::new(), ..settings.clone() }.optimizer()?;
        let is_common = settings.row_counts.is_empty() && settings.hooks.batch_estimator.is_none();
        let has_same_tables =
            |it: &&Self| (&it.planning.data, &it.planning.ddl) == (&planning.data, &planning.ddl);
        let (mut workload, stored) = match earlier.filter(has_same_tables) {
            Some(earlier) => (earlier.workload.clone(), earlier.stored.clone()),
            None => (Workload::without_queries(&planning)?, Arc::default()),
        };
        workload.settings = settings;
        let common = is_common.then(|| optimizer.into());
        Ok(Arc::new(Self { planning, execution, workload, stored, common }))
    }

    /// The name and the text of each query of a suite, as `exchequer bench` would find them.
    pub fn queries(&self, suite: PathBuf) -> Result<Vec<(String, String)>> {
        let source = Source { path: Some(suite), sql: None };
        let mut planning = self.planning.clone();
        planning.tuning.adaptive = false;
        let workload = Workload::open(&source, &planning, Purpose::Plan)?;
        workload.queries.iter().map(|query| Ok((query.name.clone(), query.sql()?))).collect()
    }

    /// The tables, as a catalog file holds them.
    pub fn catalog(&self) -> String {
        self.workload.catalog.to_json()
    }

    /// The verified plan. A suite's row counts know the query by its `name`.
    pub fn plan(self: &Arc<Self>, name: &str, sql: &str) -> Result<Plan> {
        let (optimizer, logical) = self.prepare(name, sql)?;
        let plan = optimizer.optimize(&logical).inspect(warn_of_budgets)?;
        Ok(Plan::new(self, optimizer, plan))
    }

    /// See [`Optimizer::sample`].
    pub fn sample(
        self: &Arc<Self>,
        name: &str,
        sql: &str,
        count: usize,
        seed: u64,
    ) -> Result<Vec<Plan>> {
        let (optimizer, logical) = self.prepare(name, sql)?;
        let plans = optimizer.sample(&logical, count, seed)?.into_iter();
        Ok(plans.map(|plan| Plan::new(self, optimizer.clone(), plan)).collect())
    }

    /// What lost and why, or the answer to a question.
    pub fn why(&self, name: &str, sql: &str, question: Option<&str>) -> Result<Answer> {
        let (optimizer, logical) = self.prepare(name, sql)?;
        Answer::new(&optimizer, &logical, question)
    }

    /// What a batch estimator would be asked.
    pub fn subplans(&self, name: &str, sql: &str) -> Result<Vec<SubplanEstimate>> {
        let workload = self.workload.with_query(name, sql);
        workload.check(&workload.settings)?;
        let logical = workload.logical(workload.query())?;
        let settings = workload.settings_for(&workload.settings, workload.query(), &logical);
        subplans(settings.builder()?, &logical)
    }

    /// A saved plan, verified on these tables if there are any, and costed again on its own cluster.
    pub fn load(self: &Arc<Self>, name: &str, json: &str) -> Result<Plan> {
        let mut plan = DistributedPlan::from_json(json)?.by_position().into_owned();
        plan.verify()?;
        if self.planning.names_tables() {
            saved_plan::bind(&mut plan, &self.workload.catalog)?;
        }
        let (workers, streams) = (plan.cluster.workers, plan.cluster.streams);
        let mut settings = Settings { workers, streams, ..self.workload.settings.clone() };
        saved_plan::recost(name, &mut plan, settings.clone())?;
        settings.row_counts.clear();
        Ok(Plan::new(self, settings.optimizer()?.into(), plan))
    }

    fn prepare(&self, name: &str, sql: &str) -> Result<(Arc<Optimizer>, LogicalPlan)> {
        let workload = self.workload.with_query(name, sql);
        match &self.common {
            Some(optimizer) => Ok((optimizer.clone(), workload.logical(workload.query())?)),
            None => workload.prepare(workload.query()).map(|(own, logical)| (own.into(), logical)),
        }
    }

    /// Makes a plan read the tables' files.
    pub(super) fn bind(&self, plan: &mut DistributedPlan) -> Result<()> {
        let Planning { data, ddl, .. } = &self.planning;
        if !self.planning.names_tables() {
            return Ok(());
        }
        if let Some(catalog) = self.stored.get() {
            return saved_plan::bind(plan, catalog);
        }
        let catalog = storage::open_declared(data.as_deref(), &ddl.declaration(), Purpose::Run)?;
        saved_plan::bind(plan, self.stored.get_or_init(|| catalog))
    }
}
