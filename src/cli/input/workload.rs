//! The queries that a command works on, with their tables and settings.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use serde::de::IgnoredAny;

use super::{
    KnownAnswer, Planning, Query, Recording, RowCount, Settings, Source, downloaded, saved_plan,
    suite,
};
use crate::catalog::Catalog;
use crate::cli::usage;
use crate::engine::storage::{self, Declaration, Purpose, Suite, tpch_queries};
use crate::error::did_you_mean;
use crate::frontend::sql::SqlPlanner;
use crate::notice::warn;
use crate::optimizer::hints::Choice;
use crate::plan::{DistributedPlan, LogicalPlan};
use crate::{Error, ErrorKind, Optimizer, Result};

/// What a `QUERY` argument holds.
pub(crate) enum Subject {
    Query(Box<Workload>),
    Plan(Box<DistributedPlan>),
}

impl Subject {
    pub fn open(source: &Source, options: &Planning, purpose: Purpose) -> Result<Self> {
        let path = source.path.as_deref().unwrap_or(Path::new("-"));
        if let Some(sql) = &source.sql {
            return Self::of(Query::unnamed(Ok(sql.clone())), None, options, purpose);
        }
        if path.is_dir() || path.as_os_str() == BUILT_IN {
            let suite = path.display();
            return Err(usage(format!("`{suite}` is a suite; this command takes one query")));
        }
        if let Some(hint) = built_in_hint(path) {
            return Err(usage(format!("there is no file or folder `{}`; {hint}", path.display())));
        }
        if let Some(name) = path.strip_prefix(BUILT_IN).ok().filter(|_| !path.exists()) {
            let mut workload = Workload::built_in(options, purpose)?;
            workload.select(&[name.to_string_lossy().into_owned()])?;
            return Ok(Self::Query(Box::new(workload)));
        }
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(SUBSTRAIT)) {
            return Self::of(Query::in_substrait_file(path), None, options, purpose);
        }
        let text = super::read(path)?;
        let file = Query::in_file(path, Ok(String::new()));
        if !text.trim_start().starts_with('{') {
            return Self::of(Query { text: Ok(text), ..file }, None, options, purpose);
        }
        let fields = serde_json::from_str::<HashMap<String, IgnoredAny>>(&text);
        let has = |key| fields.as_ref().is_ok_and(|fields| fields.contains_key(key));
        if has("relations") {
            return Self::of(Query::of_substrait(path, text.into_bytes()), None, options, purpose);
        }
        if has("sql") {
            let recording: Recording = super::parse_versioned(&text, path)?;
            let query = Query { text: Ok(recording.sql.clone()), ..file };
            return Self::of(query, Some(recording), options, purpose);
        }
        saved_plan::open(&file.name, &text, options, purpose)
            .map(|plan| Self::Plan(Box::new(plan)))
            .map_err(|e| file.locate(e))
    }

    fn of(
        query: Query,
        recording: Option<Recording>,
        options: &Planning,
        purpose: Purpose,
    ) -> Result<Self> {
        let (name, data) = (query.name.clone(), options.data.clone());
        let mut queries =
            vec![Query { text: query.text.map(downloaded::without_explain), ..query }];
        if recording.is_none() {
            downloaded::share_views(&mut queries, None, options.ddl.schema.as_deref());
        }
        let workload = Workload::new(name, queries, data, recording, options, purpose)?;
        Ok(Self::Query(Box::new(workload)))
    }

    /// For commands that need the query behind a plan.
    pub fn workload(&self) -> Result<&Workload> {
        match self {
            Self::Query(workload) => Ok(workload),
            Self::Plan(_) => Err(usage(NO_QUERY)),
        }
    }

    /// The optimizer that plans again while the plan runs, if `--adaptive` asks for one.
    pub fn replanner(&self, options: &Planning) -> Result<Option<Optimizer>> {
        let optimizer = || match self {
            Self::Query(workload) => Ok(workload.prepare(workload.query())?.0),
            Self::Plan(plan) => {
                let (workers, streams) = (plan.cluster.workers, plan.cluster.streams);
                let settings =
                    Settings { workers, streams, ..Settings::default() }.with(options)?;
                Settings { row_counts: Vec::new(), ..settings }.optimizer()
            }
        };
        options.tuning.adaptive.then(optimizer).transpose()
    }

    /// The verified plan.
    pub fn plan(&self) -> Result<DistributedPlan> {
        let workload = match self {
            Self::Plan(plan) => return Ok(DistributedPlan::clone(plan)),
            Self::Query(workload) => workload,
        };
        let (optimizer, logical) = workload.prepare(workload.query())?;
        let plan = optimizer.optimize(&logical).inspect(warn_of_budgets)?;
        workload.recording.iter().for_each(|recording| recording.compare(&plan));
        Ok(plan)
    }
}

pub(crate) fn warn_of_budgets(plan: &DistributedPlan) {
    for budget in &plan.search.budgets_met {
        warn(format_args!("the search was cut short: {budget}"));
    }
}

const BUILT_IN: &str = "tpch";
pub(super) const SUBSTRAIT: &str = "substrait";
const NO_QUERY: &str = "this needs a query, and a saved plan does not hold one";

#[derive(Clone)]
pub(crate) struct Workload {
    pub name: String,
    /// What `--data` names, or its default.
    pub data: Option<String>,
    pub catalog: Catalog,
    pub settings: Settings,
    pub queries: Vec<Query>,
    /// Queries of the suite that were not asked for. Row counts may still name them.
    left_out: Vec<Query>,
    planner: Arc<SqlPlanner>,
    declaration: Declaration,
    is_built_in: bool,
    recording: Option<Recording>,
}

impl Workload {
    /// Opens a `SUITE` argument, which may also be any single query.
    pub fn open(source: &Source, options: &Planning, purpose: Purpose) -> Result<Self> {
        let workload = match source.path.as_deref() {
            Some(path) if path.as_os_str() == BUILT_IN => Self::built_in(options, purpose)?,
            Some(folder) if folder.is_dir() => Self::in_folder(folder, options, purpose)?,
            _ => {
                let Subject::Query(mut workload) = Subject::open(source, options, purpose)? else {
                    return Err(usage(NO_QUERY));
                };
                if !workload.is_built_in {
                    workload.queries = suite::file_queries(workload.query().clone());
                }
                if workload.recording.is_none() {
                    let schema = options.ddl.schema.as_deref();
                    downloaded::share_views(&mut workload.queries, None, schema);
                }
                *workload
            }
        };
        if workload.queries.is_empty() {
            return Err(usage(format!("there is no query in `{}`", workload.name)));
        }
        Ok(workload)
    }

    /// Tables and settings, for queries that are yet to come.
    pub fn without_queries(options: &Planning) -> Result<Self> {
        Self::new("query".into(), Vec::new(), options.data.clone(), None, options, Purpose::Plan)
    }

    /// Its tables and settings, with one query.
    pub fn with_query(&self, name: &str, sql: &str) -> Self {
        let query = Query { name: name.into(), ..Query::unnamed(Ok(sql.into())) };
        Self { name: name.into(), queries: vec![query], ..self.clone() }
    }

    fn in_folder(folder: &Path, options: &Planning, purpose: Purpose) -> Result<Self> {
        let (name, own_ddl) = (folder.display().to_string(), downloaded::ddl_in(folder)?);
        let data = options.data.clone().or(own_ddl.as_ref().map(|_| name.clone()));
        if data.is_none() && !options.names_tables() {
            let cause = "has no schema.sql or create.sql to define its tables";
            return Err(usage(format!("give --data or --schema: `{name}` {cause}")));
        }
        let mut queries = suite::folder_queries(folder)?;
        downloaded::share_views(&mut queries, Some(folder), options.ddl.schema.as_deref());
        let open = |options| {
            Self::new(name.clone(), queries.clone(), data.clone(), None, options, purpose)
        };
        // Data files are often published apart from the suite that has their DDL.
        let is_bare = |data: &String| matches!(downloaded::ddl_in(Path::new(data)), Ok(None));
        let is_needed = options.ddl.schema.is_none() && options.data.as_ref().is_none_or(is_bare);
        let Some(ddl) = own_ddl.filter(|_| is_needed) else { return open(options) };
        let mut declared = options.clone();
        declared.ddl.schema = Some(ddl.clone());
        match open(&declared) {
            Err(error) if options.data.is_some() && !options.ddl.by_position => {
                let plain = open(options).map_err(|_| error.clone())?;
                warn(format_args!("the data is read without {}: {error}", ddl.display()));
                Ok(plain)
            }
            opened => opened,
        }
    }

    fn built_in(options: &Planning, purpose: Purpose) -> Result<Self> {
        let data =
            options.data.clone().or((!options.names_tables()).then(|| format!("{BUILT_IN}:1")));
        let queries = built_in_queries(data.as_deref())?;
        let workload = Self::new(BUILT_IN.into(), queries, data, None, options, purpose)?;
        Ok(Self { is_built_in: true, ..workload })
    }

    /// The same queries with these further options, and on their tables if they name any.
    pub fn variant(&self, options: &Planning, purpose: Purpose) -> Result<Self> {
        let (mut queries, mut declaration) = (self.queries.clone(), self.declaration.clone());
        let (mut data, mut catalog) = (self.data.clone(), self.catalog.clone());
        if options.names_tables() {
            data = options.data.clone().or(data);
            declaration.schema = options.ddl.schema.clone().or(declaration.schema);
            declaration.added = options.ddl.added.clone().or(declaration.added);
            declaration.by_position |= options.ddl.by_position;
            catalog = storage::open_declared(data.as_deref(), &declaration, purpose)?;
            queries.iter_mut().for_each(|query| query.answer = None);
            if self.is_built_in {
                queries = built_in_queries(data.as_deref())?;
                queries.retain(|query| self.queries.iter().any(|own| own.name == query.name));
            }
        }
        Ok(Self {
            name: self.name.clone(),
            settings: self.settings.clone().varied(options)?,
            left_out: self.left_out.clone(),
            planner: SqlPlanner::new(&catalog)?.into(),
            is_built_in: self.is_built_in,
            recording: None,
            data,
            catalog,
            queries,
            declaration,
        })
    }

    fn new(
        name: String,
        queries: Vec<Query>,
        data: Option<String>,
        recording: Option<Recording>,
        options: &Planning,
        purpose: Purpose,
    ) -> Result<Self> {
        let recorded = recording.as_ref().map(|recording| recording.settings.clone());
        let settings = recorded.unwrap_or_default().with(options)?;
        if settings.adaptive && purpose == Purpose::Plan && !queries.is_empty() {
            warn("--adaptive changes a plan only while it runs, and nothing runs here");
        }
        // Opening the data can take minutes, so a bad rule is reported first.
        settings.rule_set()?;
        let declaration = options.ddl.declaration();
        let catalog = match recording.as_ref().filter(|_| !options.names_tables()) {
            Some(recording) => recording.catalog()?,
            None => storage::open_declared(data.as_deref(), &declaration, purpose)?,
        };
        let planner = SqlPlanner::new(&catalog)?.into();
        let left_out = Vec::new();
        Ok(Self {
            name,
            data,
            catalog,
            settings,
            queries,
            left_out,
            planner,
            declaration,
            is_built_in: false,
            recording,
        })
    }

    /// Plans the same queries on other tables from now on.
    pub fn switch_data(&mut self, source: String) -> Result<()> {
        self.catalog = storage::open_declared(Some(&source), &self.declaration, Purpose::Plan)?;
        self.planner = SqlPlanner::new(&self.catalog)?.into();
        self.data = Some(source);
        Ok(())
    }

    pub fn warn_of_statistics(&self) {
        let unknown = self.catalog.tables().iter().filter(|table| table.rows.is_none());
        let names = Vec::from_iter(unknown.map(|table| &*table.name));
        if !names.is_empty() {
            let names = crate::format::printable(&names.join(", "));
            warn(format_args!(
                "these tables have no statistics, so plans rest on defaults: {names}"
            ));
        }
    }

    /// Keeps only the queries of these names, if any are given.
    pub fn select(&mut self, names: &[String]) -> Result<()> {
        names.iter().try_for_each(|name| self.find(name).map(drop))?;
        let is_wanted = |query: &Query| names.is_empty() || names.contains(&query.name);
        self.left_out.extend(self.queries.extract_if(.., |query| !is_wanted(query)));
        Ok(())
    }

    fn whole_suite(&self) -> impl Iterator<Item = &Query> {
        self.queries.iter().chain(&self.left_out)
    }

    fn find(&self, name: &str) -> Result<&Query> {
        self.whole_suite().find(|query| query.name == name).ok_or_else(|| {
            let hint = did_you_mean(name, self.whole_suite().map(|query| &*query.name));
            usage(format!("there is no query `{name}` in `{}`{hint}", self.name))
        })
    }

    /// The query of a workload that a `QUERY` argument named.
    pub fn query(&self) -> &Query {
        &self.queries[0]
    }

    pub fn logical(&self, query: &Query) -> Result<LogicalPlan> {
        if let Some(bytes) = &query.substrait {
            return self.planner.plan_substrait(bytes, &self.catalog).map_err(|e| query.locate(e));
        }
        self.planner.plan(&query.sql()?).map_err(|error| {
            let lacks_tables = self.catalog.tables().is_empty() && error.kind() == ErrorKind::Sql;
            let hint = if lacks_tables { "\nThere are no tables: --data gives them." } else { "" };
            let views = match query.lead.views.lines().count() {
                0 => String::new(),
                lines => format!("\nThe shared views come first, and end at line {lines}."),
            };
            query.locate(Error::new(error.kind(), format!("{error}{hint}{views}")))
        })
    }

    /// A query's logical plan, with the optimizer for it, after [`Self::check`].
    pub fn prepare(&self, query: &Query) -> Result<(Optimizer, LogicalPlan)> {
        self.check(&self.settings)?;
        let logical = self.logical(query)?;
        Ok((self.optimizer(&self.settings, query, &logical)?, logical))
    }

    /// The optimizer for one query.
    pub fn optimizer(
        &self,
        settings: &Settings,
        query: &Query,
        logical: &LogicalPlan,
    ) -> Result<Optimizer> {
        let builder = self.settings_for(settings, query, logical).builder()?;
        settings.hooks.attach_for(builder, &settings.weights, logical)?.build()
    }

    /// The settings with just those row counts, pins and bans that hold for this query.
    pub fn settings_for(
        &self,
        settings: &Settings,
        query: &Query,
        logical: &LogicalPlan,
    ) -> Settings {
        let (mut settings, scans) = (settings.clone(), logical.scans());
        // Where there is one query, the optimizer refuses an entry that does not fit it.
        let is_alone = self.queries.len() == 1;
        settings.row_counts.retain(|count| match &count.query {
            Some(name) => *name == query.name,
            None => is_alone || count.fits(&scans),
        });
        settings.row_counts = settings.row_counts.iter().flat_map(|c| c.by_alias(&scans)).collect();
        for choices in [&mut settings.pin, &mut settings.forbid] {
            choices.retain(|choice| is_alone || choice_fits(choice, logical));
        }
        settings
    }

    /// Refuses settings that no query could be planned with, and those that match no query.
    pub fn check(&self, settings: &Settings) -> Result<()> {
        Settings { row_counts: Vec::new(), ..settings.clone() }.optimizer()?;
        let named = || settings.row_counts.iter().filter_map(|count| count.query.as_ref());
        // One query may borrow the counts of its suite, if they have some for it.
        if self.whole_suite().count() > 1 || !named().any(|name| *name == self.query().name) {
            let known = named().try_for_each(|name| self.find(name).map(drop));
            known.map_err(|error| error.at("row counts"))?;
        }
        let given = Vec::from_iter(settings.row_counts.iter().filter(|it| it.estimate.is_none()));
        for query in self.queries.iter().filter(|_| !given.is_empty()) {
            let Ok(logical) = self.logical(query) else { continue };
            let scans = logical.scans();
            let holds = |count: &&&RowCount| {
                count.query.as_ref().is_none_or(|name| *name == query.name) && count.fits(&scans)
            };
            given.iter().filter(holds).filter_map(|count| count.ambiguity(&scans)).for_each(warn);
        }
        if self.queries.len() == 1 {
            return Ok(());
        }
        let fits_none = |fits: &dyn Fn(&LogicalPlan) -> bool| {
            !self.queries.iter().filter_map(|query| self.logical(query).ok()).any(|it| fits(&it))
        };
        let counts = settings.row_counts.iter().filter(|count| count.query.is_none());
        let counts = counts.filter(|count| fits_none(&|plan| count.fits(&plan.scans())));
        let choices = settings.pin.iter().chain(&settings.forbid);
        let choices = choices.filter(|choice| fits_none(&|plan| choice_fits(choice, plan)));
        let choices = choices.map(|choice| format!("the choice `{choice}`"));
        match counts.map(RowCount::to_string).chain(choices).next() {
            Some(what) => Err(usage(format!("{what} matches no query of `{}`", self.name))),
            None => Ok(()),
        }
    }
}

fn built_in_queries(data: Option<&str>) -> Result<Vec<Query>> {
    let suite = Suite::parse(data.unwrap_or_default())?;
    let is_specified = matches!(suite, Some((Suite::Tpch, 1.0)));
    let queries = (1..).zip(tpch_queries(suite.map_or(1.0, |(_, scale)| scale)));
    let queries = queries.map(|(number, (name, sql))| {
        let answer = is_specified.then_some(KnownAnswer::Specification(number));
        Query { name, answer, ..Query::unnamed(Ok(sql)) }
    });
    Ok(queries.collect())
}

/// What to say to someone who takes a missing file for something built in.
fn built_in_hint(path: &Path) -> Option<String> {
    let name = path.to_str().filter(|_| !path.exists())?;
    if name.strip_prefix('q').is_some_and(|number| number.parse::<u8>().is_ok()) {
        return Some(format!("did you mean `{BUILT_IN}/{name}`?"));
    }
    name.starts_with("tpcds")
        .then(|| "TPC-DS's tables are built in, but its queries are not".into())
}

/// Whether a query has every table and column that a pin or a ban names.
fn choice_fits(choice: &str, plan: &LogicalPlan) -> bool {
    Choice::parse(choice, true).is_ok_and(|choice| choice.stranger(plan).is_none())
}
