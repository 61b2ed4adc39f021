//! The queries of `tests/cases`, under many plans.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use sqllogictest::{DB, DBOutput, DefaultColumnType, Record, Runner};

use super::harness::{Database, Servers, cases_folder, in_process, optimizer, rounds};
use crate::catalog::{Layout, StoredOrder, Table};
use crate::execute::{Engine, RunLimits};
use crate::plan::{ExchangeKind, Operator, Scope};
use crate::property::HashFunction;
use crate::rule::RuleSet;
use crate::{Error, OptimizerBuilder, Strategy};

/// The rules behind the plans that have run.
type Rules = BTreeSet<String>;

#[derive(Clone)]
struct Connection {
    database: Arc<Database>,
    engine: Arc<Engine>,
    optimizer: OptimizerBuilder,
    rules: Arc<Mutex<Rules>>,
}

impl DB for Connection {
    type Error = Error;
    type ColumnType = DefaultColumnType;

    fn run(&mut self, sql: &str) -> Result<DBOutput<DefaultColumnType>, Error> {
        let folder = tempfile::tempdir().unwrap();
        let sql = sql.replace("$FOLDER", folder.path().to_str().unwrap());
        let outcome = self.database.run_with(&self.engine, &sql, self.optimizer.clone())?;
        let mut rules = self.rules.lock().unwrap();
        rules
            .extend(outcome.plan.nodes().filter_map(|node| Some(node.rule.as_deref()?.to_owned())));
        rules.extend(outcome.plan.search.rewrites.iter().map(ToString::to_string));
        Ok(DBOutput::Rows { types: Vec::new(), rows: outcome.rows })
    }
}

/// Runs every case, and reports all that fail.
fn check(
    database: Database,
    engine: Engine,
    choose: impl Fn(OptimizerBuilder) -> OptimizerBuilder,
) -> Rules {
    let (optimizer, rules) = (choose(optimizer(&engine)), Arc::<Mutex<Rules>>::default());
    let (database, engine) = (Arc::new(database), Arc::new(engine));
    let connection = Connection { database, engine, optimizer, rules: rules.clone() };
    let mut runner = Runner::new(|| std::future::ready(Ok(connection.clone())));
    let (mut failures, mut queries) = (Vec::new(), 0);
    for file in std::fs::read_dir(cases_folder()).unwrap().map(|entry| entry.unwrap().path()) {
        if file.extension().is_some_and(|extension| extension == "slt") {
            for record in sqllogictest::parse_file(file).unwrap() {
                queries += usize::from(matches!(record, Record::Query { .. }));
                // The runner's own blocking call starts an executor, in which ours cannot block.
                let ran = futures::FutureExt::now_or_never(runner.run_async(record));
                failures.extend(ran.unwrap().err().map(|failure| failure.to_string()));
            }
        }
    }
    assert!(queries > 90, "only {queries} cases were found");
    assert!(failures.is_empty(), "{} cases fail:\n{}", failures.len(), failures.join("\n"));
    rules.lock().unwrap().clone()
}

#[test]
fn on_one_worker_of_one_stream() {
    check(Database::cases(), in_process(1, 1), |defaults| defaults);
}

#[test]
fn on_four_workers_of_two_streams() {
    check(Database::cases(), in_process(4, 2), |defaults| defaults);
}

#[test]
fn on_three_workers_of_five_streams() {
    check(Database::cases(), in_process(3, 5), |defaults| defaults);
}

#[test]
fn under_the_greedy_strategy_over_grpc() {
    let servers = Servers::start(3);
    let engine = servers.engine(2, RunLimits::default()).unwrap();
    check(Database::cases(), engine, |optimizer| optimizer.strategy(Strategy::Greedy));
}

/// The cheapest plan on small tables rarely shuffles, so it proves little.
#[test]
fn under_random_costs_every_rule_runs() {
    let mut used = Rules::new();
    for seed in 0..4 * rounds() {
        let (workers, streams) = [(3, 2), (2, 3), (4, 1), (3, 2), (1, 3)][seed as usize % 5];
        println!("seed {seed} on {workers}x{streams}");
        let database = match seed % 4 {
            0 => Database::cases(),
            1 => Database::cases().changed(bucketed),
            2 => Database::cases().changed(enlarged),
            _ => Database::cases().changed(keyed_and_sorted),
        };
        used.extend(check(database, in_process(workers, streams), |plain| {
            plain.random_costs(seed)
        }));
    }
    let rules = RuleSet::built_in();
    let unused: Vec<_> =
        rules.listing().iter().map(|rule| rule.name).filter(|name| !used.contains(*name)).collect();
    assert!(unused.is_empty(), "no plan that ran used {unused:?}");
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
fn enlarged(table: &mut Table) {
    table.rows = table.rows.map(|rows| if rows > 100.0 { rows * 1e4 } else { rows });
}

fn keyed_and_sorted(table: &mut Table) {
    let order = |column| StoredOrder { column, descending: true, nulls_first: false };
    if !table.columns[0].nullable {
        table.primary_key = vec![0];
    }
    match &*table.name {
        "sales" => table.sorted_by = vec![order(3), order(2)],
        "refunds" => table.sorted_by = vec![order(2)],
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
