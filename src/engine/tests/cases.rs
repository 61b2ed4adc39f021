//! The queries of `tests/cases`, under many plans.

use std::cell::LazyCell;

use sqllogictest::{DB, DBOutput, DefaultColumnType, Record, Runner};

use super::extensions;
use super::harness::{Database, Row, Rows, Servers, cases_folder, in_process, optimizer, rounds};
use crate::catalog::{Layout, StoredOrder, Table};
use crate::engine::{Engine, RunLimits};
use crate::plan::{DistributedPlan, ExchangeKind, Literal, LogicalPlan, Operator, Scope};
use crate::property::HashFunction;
use crate::rule::RuleSet;
use crate::{Error, ErrorKind, Optimizer, OptimizerBuilder, Result, Strategy};

/// Declarations for the same files. Some rules apply only under one of them.
const CATALOGS: [fn(&mut Table); 5] = [|_| {}, bucketed, keyed_and_sorted, enlarged, scaled];

/// A query, and what it must give.
pub struct Case {
    pub sql: String,
    record: Record<DefaultColumnType>,
}

/// `EXCHEQUER_CASES` picks one file, by its name without `.slt`.
pub fn cases() -> Vec<Case> {
    let files = std::fs::read_dir(cases_folder()).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = files.filter(|f| f.extension().is_some_and(|e| e == "slt")).collect();
    files.sort();
    let only = std::env::var_os("EXCHEQUER_CASES");
    files.retain(|file| only.is_none() || file.file_stem() == only.as_deref());
    let records = files.iter().flat_map(|file| sqllogictest::parse_file(file).unwrap());
    let cases = records.filter_map(|record| match &record {
        Record::Query { sql, .. } => Some(Case { sql: sql.clone(), record }),
        _ => None,
    });
    let cases: Vec<_> = cases.collect();
    assert!(cases.len() > 130 || only.is_some(), "only {} cases were found", cases.len());
    cases
}

/// Hands sqllogictest a result that is already there.
struct Finished(Result<Vec<Row>>);

impl DB for Finished {
    type Error = Error;
    type ColumnType = DefaultColumnType;

    fn run(&mut self, _: &str) -> Result<DBOutput<DefaultColumnType>> {
        Ok(DBOutput::Rows { types: Vec::new(), rows: self.0.clone()? })
    }
}

impl Case {
    fn bound(&self, database: &Database) -> LogicalPlan {
        database.planner.plan(&self.sql).unwrap()
    }

    /// Few other cases use the rarer rules.
    fn is_for_a_rule(&self) -> bool {
        ["rules.slt", "rewrites.slt", "runtime_filters.slt", "placements.slt"]
            .iter()
            .any(|file| self.is_in(file))
    }

    /// Whether it is about our own reading of SQL, which an application's binder does not share.
    pub fn is_about_dialect(&self) -> bool {
        self.is_in("sql.slt") || self.is_in("numbers.slt")
    }

    pub fn is_in(&self, file: &str) -> bool {
        matches!(&self.record, Record::Query { loc, .. } if loc.file().ends_with(file))
    }

    /// What is wrong with the plan's result. A write goes to a temporary folder.
    pub fn failure(&self, engine: &Engine, plan: Result<DistributedPlan>) -> Option<String> {
        self.failure_with(engine, plan, None)
    }

    pub fn failure_with(
        &self,
        engine: &Engine,
        mut plan: Result<DistributedPlan>,
        replanner: Option<&Optimizer>,
    ) -> Option<String> {
        let folder = tempfile::tempdir().unwrap();
        let rows = plan.as_mut().map_err(|error| error.clone()).and_then(|plan| {
            let mut rows = Rows::default();
            engine.run_in(folder.path().into(), plan, replanner, &mut rows).map(|_| rows.0)
        });
        let failure = self.judge(rows)?;
        Some(format!("{failure}{}", plan.map(|plan| plan.to_string()).unwrap_or_default()))
    }

    /// What is wrong with a result.
    pub fn judge(&self, rows: Result<Vec<Row>>) -> Option<String> {
        let mut runner = Runner::new(|| std::future::ready(Ok(Finished(rows.clone()))));
        runner.run(self.record.clone()).err().map(|failure| failure.to_string())
    }
}

pub fn assert_none(failures: &[String]) {
    assert!(failures.is_empty(), "{} cases fail:\n{}", failures.len(), failures.join("\n"));
}

fn check(database: &Database, engine: &Engine, choose: impl Fn(u64) -> OptimizerBuilder) {
    let failures = (0..).zip(cases()).filter_map(|(number, case)| {
        case.failure(engine, database.plan(&case.sql, choose(number)))
    });
    assert_none(&failures.collect::<Vec<_>>());
}

/// The cheapest plan on small tables rarely shuffles, so it proves little without the others.
fn check_every_strategy(workers: u32, streams: u32) {
    let (database, engine) = (Database::cases(), in_process(workers, streams));
    for strategy in [Strategy::Cost, Strategy::Greedy] {
        println!("{strategy:?}");
        check(&database, &engine, |_| optimizer(&engine).strategy(strategy));
    }
    for round in 0..rounds() {
        println!("random costs, round {round}");
        check(&database, &engine, |case| optimizer(&engine).random_costs(round << 16 | case));
    }
}

#[test]
fn on_one_worker_of_one_stream() {
    check_every_strategy(1, 1);
}

#[test]
fn on_four_workers_of_two_streams() {
    check_every_strategy(4, 2);
}

#[test]
fn on_three_workers_of_five_streams() {
    check_every_strategy(3, 5);
}

#[test]
fn over_grpc() {
    let servers = Servers::start(2);
    let engine = servers.engine(2, RunLimits::default()).unwrap();
    check(&Database::cases(), &engine, |case| optimizer(&engine).random_costs(!case));
}

#[test]
fn distinct_calls_under_a_memory_limit() {
    let limits = RunLimits { memory: Some(64 << 20), ..RunLimits::default() };
    let engine = Engine::new(crate::plan::Cluster { workers: 2, streams: 1 }, &[], limits).unwrap();
    let (database, cases) = (Database::cases(), cases());
    let cases =
        (0..).zip(cases.iter().filter(|case| case.sql.to_uppercase().contains("DISTINCT ")));
    let failures = cases.filter_map(|(seed, case)| {
        case.failure(&engine, database.plan(&case.sql, optimizer(&engine).random_costs(seed)))
    });
    assert_none(&failures.collect::<Vec<_>>());
}

#[test]
fn under_declared_layouts_keys_and_orders() {
    for round in 0..3 * rounds() {
        let (workers, streams) = [(3, 2), (4, 1), (2, 3), (1, 3)][round as usize % 4];
        println!("round {round} on {workers}x{streams}");
        let database = Database::cases().changed(CATALOGS[1 + round as usize % 3]);
        let engine = in_process(workers, streams);
        check(&database, &engine, |case| optimizer(&engine).random_costs(!round << 16 | case));
    }
}

/// Each rule is pinned in one case that it applies to, in each round.
#[test]
fn every_rule_is_in_a_plan_that_runs() {
    let (cases, engine, rules) = (cases(), in_process(3, 2), RuleSet::built_in());
    let databases = CATALOGS.map(|change| Database::cases().changed(change));
    let mut queries = Vec::new();
    for database in &databases {
        let bound = |case| (case, LazyCell::new(move || Case::bound(case, database)));
        queries.extend(cases.iter().map(bound));
    }
    let (mut failures, mut random) = (Vec::new(), fastrand::Rng::with_seed(0));
    for rule in rules.listing().iter().map(|rule| rule.name) {
        if extensions::RULES.contains(&rule) {
            continue;
        }
        random.shuffle(&mut queries);
        queries.sort_by_key(|(case, _)| !case.is_for_a_rule());
        let pinned = optimizer(&engine).pin(&format!("rule {rule}")).build().unwrap();
        let plans = queries.iter().map(|(case, query)| (case, pinned.optimize(query)));
        let plans = plans.filter(|(_, plan)| match plan {
            Ok(plan) => {
                plan.nodes().any(|node| node.rule.as_deref() == Some(rule))
                    || plan.search.rewrites.iter().any(|rewrite| rewrite == rule)
            }
            Err(error) => error.kind() != ErrorKind::NoPlan,
        });
        let mut plans = plans.take(rounds() as usize).peekable();
        failures.extend(plans.peek().is_none().then(|| format!("no case uses `{rule}`")));
        let wrong = plans.filter_map(|(case, plan)| case.failure(&engine, plan));
        failures.extend(wrong.map(|failure| format!("with `{rule}`: {failure}")));
    }
    assert_none(&failures);
}

fn bucketed(table: &mut Table) {
    let on_id = |buckets| Layout::Hash(vec![0], HashFunction { name: None, buckets });
    table.layout = match &*table.name {
        "sales" | "ledger" => on_id(Some(7)),
        "customers" => on_id(Some(16)),
        "refunds" => on_id(None),
        "stores" => Layout::Replicated,
        _ => Layout::Single,
    };
}

/// Statistics that make the tables seem large.
pub fn enlarged(table: &mut Table) {
    table.rows = table.rows.map(|rows| if rows > 100.0 { rows * 1e4 } else { rows });
}

/// The same, with more values too, so that a filter on one table leaves few keys of another.
pub fn scaled(table: &mut Table) {
    enlarged(table);
    for column in table.columns.iter_mut().filter(|it| it.statistics.distinct > Some(100.0)) {
        let known = std::mem::take(&mut column.statistics);
        column.statistics.distinct = known.distinct.map(|distinct| distinct * 1e4);
        if column.data_type.is_integer() {
            let most = Literal::parse("30000000", column.data_type.clone());
            (column.statistics.min, column.statistics.max) = (known.min, most.ok());
        }
    }
}

fn keyed_and_sorted(table: &mut Table) {
    let order = |column| StoredOrder { column, descending: true, nulls_first: false };
    if !table.columns[0].nullable {
        table.primary_key = vec![0];
    }
    match &*table.name {
        "sales" => table.sorted_by = vec![order(3), order(2)],
        "refunds" => table.sorted_by = vec![order(2)],
        "ledger" => {
            table.layout = Layout::Range(vec![1], [9, 40, 300].map(|it| vec![it.into()]).into())
        }
        "customers" => table.layout = Layout::Replicated,
        _ => {}
    }
}

/// Each table of a hashed join is shuffled once, and what follows reuses that placement.
#[test]
fn a_placement_that_serves_is_not_shuffled_again() {
    let (database, engine) = (Database::cases(), in_process(4, 2));
    let records =
        sqllogictest::parse_file::<DefaultColumnType>(cases_folder().join("planning.slt"));
    let (mut name, mut checked) = (String::new(), 0);
    for record in records.unwrap() {
        match record {
            Record::Comment(lines) => name.clone_from(&lines[0]),
            Record::Query { sql, .. } if name.ends_with("needs_no_exchange") => {
                let greedy = optimizer(&engine).strategy(Strategy::Greedy);
                let plan = database.changed(enlarged).plan(&sql, greedy).unwrap();
                let count = |is: &dyn Fn(&Operator) -> bool| {
                    plan.nodes().filter(|n| is(&n.operator)).count()
                };
                let scans = count(&|operator| matches!(operator, Operator::Scan(_)));
                let shuffles = count(&|operator| {
                    matches!(operator, Operator::Exchange(exchange)
                        if exchange.scope == Scope::Remote && matches!(exchange.kind, ExchangeKind::Hash(_)))
                });
                assert_eq!(shuffles, scans, "{name}:\n{plan}");
                checked += 1;
            }
            _ => {}
        }
    }
    assert_eq!(checked, 3);
}

#[test]
fn a_hosts_plan_may_compare_numbers_of_two_types() -> Result<()> {
    use crate::plan::{Comparison, DataType, Expr, PlanBuilder};
    let (database, engine, mut builder) = (Database::cases(), in_process(2, 1), PlanBuilder::new());
    let sales = builder.scan(database.catalog.table("sales").unwrap())?;
    let id = builder.column(&sales, "id")?;
    let few = [Literal::parse("2", DataType::TinyInt)?, Literal::parse("3", DataType::Double)?];
    let listed = Expr::InList(Box::new(id.into()), few.map(Expr::from).into());
    let low =
        Expr::from(id).compare(Comparison::Less, Literal::parse("2.5", "DECIMAL(2,1)".parse()?)?);
    let kept = builder.filter(sales, Expr::And(vec![listed, low]))?;
    let mut plan = optimizer(&engine).build()?.optimize(&builder.output(kept, [("id", id)])?)?;
    let mut rows = Rows::default();
    engine.run(&mut plan, &mut rows)?;
    assert_eq!(rows.0, [["2"]]);
    Ok(())
}

/// A cast equates the heavy key with a column of another type, whose frequent values it then has.
#[test]
fn heavy_values_have_the_type_of_their_key() -> Result<()> {
    let folder = cases_folder().join("heavy-key");
    let sql = std::fs::read_to_string(folder.join("query.sql")).unwrap();
    let outcome = Database::open(folder.join("catalog.json")).run(&in_process(2, 2), &sql)?;
    let conditions = outcome.plan.nodes().flat_map(|node| node.operator.expressions());
    for part in conditions.flat_map(crate::plan::Expr::parts) {
        if let crate::plan::Expr::InList(key, values) = part {
            assert_eq!(
                key.data_type(&outcome.plan.columns),
                values[0].data_type(&outcome.plan.columns)
            );
        }
    }
    assert_eq!(outcome.rows, [["2024-01-20"]]);
    Ok(())
}
