//! Runs that plan again as stages finish.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::cases::{assert_none, cases};
use super::harness::*;
use crate::engine::storage::tpch_queries;
use crate::engine::{Engine, RunLimits};
use crate::host::{RowEstimator, Subplan};
use crate::plan::{Cluster, Operator, Progress};
use crate::rule::RuleSet;
use crate::{OptimizerBuilder, Result};

/// Is off by up to 10,000 times, either way.
struct Liar(Mutex<fastrand::Rng>);

impl RowEstimator for Liar {
    fn rows(&self, subplan: &Subplan) -> Option<f64> {
        Some(subplan.rows() * 10f64.powi(self.0.lock().unwrap().i32(-4..=4)))
    }
}

fn misled(engine: &Engine, seed: u64) -> OptimizerBuilder {
    optimizer(engine).row_estimator(Liar(Mutex::new(fastrand::Rng::with_seed(seed))))
}

fn adapt(
    database: &Database,
    engine: &Engine,
    sql: &str,
    with: OptimizerBuilder,
) -> Result<Outcome> {
    let (optimizer, mut rows) = (with.build()?, Rows::default());
    let mut plan = optimizer.optimize(&database.planner.plan(sql)?)?;
    let report = engine.run_with(&mut plan, Some(&optimizer), &mut rows)?;
    plan.verify()?;
    Ok(Outcome { rows: rows.0, plan, report })
}

/// Each round takes another sixth of the cases.
#[test]
fn the_cases_give_their_rows_under_wrong_estimates() {
    let (database, servers, cases) = (Database::cases(), Servers::start(2), cases());
    let engines =
        [in_process(5, 2), in_process(3, 1), servers.engine(2, RunLimits::default()).unwrap()];
    let chosen = (0..).zip(&cases).filter(|(number, _)| number % 6 < rounds());
    let failures = chosen.filter_map(|(number, case)| {
        let (engine, is_drawn) = (&engines[number as usize / 6 % 3], number / 18 % 2 == 0);
        let builder = misled(engine, number);
        let optimizer =
            if is_drawn { builder.random_costs(number) } else { builder }.build().unwrap();
        let plan = database.planner.plan(&case.sql).and_then(|query| optimizer.optimize(&query));
        case.failure_with(engine, plan, Some(&optimizer))
    });
    assert_none(&failures.collect::<Vec<_>>());
}

#[test]
fn tpch_gives_its_rows_under_wrong_estimates() {
    let (database, engine, mut changes) = (Database::open("tpch:0.001"), in_process(5, 1), 0);
    let queries = (0..).zip(tpch_queries(0.001)).filter(|(number, _)| number % 4 < rounds());
    for (seed, (name, sql)) in queries {
        let ours = adapt(&database, &engine, &sql, misled(&engine, seed)).unwrap();
        assert_eq!(difference(ours.rows, database.oracle(&sql).unwrap()), None, "{name}");
        let received = ours.plan.nodes().filter_map(|node| node.measured.as_ref());
        let received = received.flat_map(|measured| &measured.rows_per_task);
        assert_eq!(received.sum::<u64>(), ours.report.rows_moved, "{name}");
        changes += ours.plan.search.replans.len();
    }
    assert!(changes > 3, "{changes}");
}

/// 100 shops, and their 20,000 sales of 200 bytes each.
fn shop(folder: &tempfile::TempDir) -> Database {
    write_csv(folder.path(), "shops", "id,name", (0..100).map(|id| format!("{id},s{}", id % 7)));
    let sale = |id| format!("{},n{id:0200}", id % 100);
    write_csv(folder.path(), "sales", "shop,note", (0..20_000).map(sale));
    Database::open(folder.path())
}

const JOIN: &str = "SELECT name, max(note) FROM sales JOIN shops ON shop = id GROUP BY name";

/// Takes the sales for the smaller table.
fn mistaken(engine: &Engine) -> OptimizerBuilder {
    optimizer(engine).set_rows(&["sales"], 5.0).set_rows(&["shops"], 1e6)
}

#[test]
fn a_mistaken_broadcast_is_never_sent_and_waits_on_disk_if_it_must() {
    let folder = tempfile::tempdir().unwrap();
    let (database, limits) =
        (shop(&folder), RunLimits { memory: Some(3 << 20), ..RunLimits::default() });
    let engine = Engine::new(Cluster { workers: 3, streams: 1 }, &[], limits).unwrap();
    let error = database.run_with(&engine, JOIN, mistaken(&engine)).err().unwrap();
    assert!(error.to_string().contains("more memory"), "{error}");

    let Outcome { rows, plan, report } =
        adapt(&database, &engine, JOIN, mistaken(&engine)).unwrap();
    assert_eq!(difference(rows, database.oracle(JOIN).unwrap()), None);
    assert!(report.bytes_moved < 200_000, "{plan}");
    let moved = plan.nodes().filter_map(|node| node.measured.as_ref()?.bytes);
    assert_eq!(moved.sum::<u64>(), report.bytes_moved);
    assert!(plan.search.replans[0].contains("(sales) gave 20.0K rows of 4.18 MB, not 5"), "{plan}");
}

#[test]
fn right_estimates_change_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let (database, engine) = (shop(&folder), in_process(3, 2));
    let plain = database.run(&engine, JOIN).unwrap();
    let adaptive = adapt(&database, &engine, JOIN, optimizer(&engine)).unwrap();
    let ids = |it: &Outcome| Vec::from_iter(it.plan.nodes().map(|node| node.id));
    assert_eq!(
        (ids(&adaptive), adaptive.report.rows_moved),
        (ids(&plain), plain.report.rows_moved)
    );
    assert!(adaptive.plan.fragments.iter().any(|it| it.progress == Progress::Held));
}

#[test]
fn the_end_of_a_long_chain_of_checkpoints_runs_at_once() {
    let folder = tempfile::tempdir().unwrap();
    let (database, engine) = (shop(&folder), in_process(2, 1));
    let chain = (0..40).fold("SELECT id FROM shops".to_owned(), |below, _| {
        format!("SELECT (a.id + 1) % 100 AS id FROM ({below}) a JOIN shops s ON a.id = s.id")
    });
    let mut rules = RuleSet::built_in();
    rules.disable("join-on-one-worker").unwrap();
    let shuffling = optimizer(&engine).rules(rules).forbid("broadcast");
    let Outcome { rows, plan, .. } = adapt(&database, &engine, &chain, shuffling).unwrap();
    assert_eq!(difference(rows, database.oracle("SELECT id FROM shops").unwrap()), None);
    assert!(!plan.checkpoints().is_empty(), "{plan}");
}

/// Ends a worker when the plan is made again, which is between two rounds.
struct Saboteur(std::sync::Arc<Mutex<Servers>>);

impl RowEstimator for Saboteur {
    fn rows(&self, subplan: &Subplan) -> Option<f64> {
        let is_finished = |it: &Subplan| matches!(it.operator(), Operator::Scan(scan) if scan.table.path.is_none());
        if subplan.inputs().iter().any(is_finished) {
            self.0.lock().unwrap().stop(1);
        }
        None
    }
}

#[test]
fn a_worker_that_ends_between_stages_is_named_and_the_others_keep_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let (database, servers) = (shop(&folder), std::sync::Arc::new(Mutex::new(Servers::start(3))));
    let engine = servers.lock().unwrap().engine(1, RunLimits::default()).unwrap();
    let assert_freed = || {
        let deadline = Instant::now() + Duration::from_secs(60);
        while servers.lock().unwrap().held_bytes() > 0 {
            assert!(Instant::now() < deadline, "the workers still hold rows");
            std::thread::sleep(Duration::from_millis(20));
        }
    };
    adapt(&database, &engine, JOIN, mistaken(&engine)).unwrap();
    assert_freed();

    let sabotaged = mistaken(&engine).row_estimator(Saboteur(servers.clone()));
    let error = adapt(&database, &engine, JOIN, sabotaged).err().unwrap().to_string();
    assert!(error.starts_with(&format!("worker {}:", servers.lock().unwrap().urls[1])), "{error}");
    assert_freed();
}
