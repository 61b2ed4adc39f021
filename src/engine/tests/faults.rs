//! Limits, cancellation and bad workers. Those that need a real process are in `tests/cli`.

use std::time::{Duration, Instant};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use tempfile::TempDir;
use uuid::Uuid;

use super::harness::{Database, Rows, Servers, in_process, optimizer, write_csv};
use crate::engine::cluster::transfer;
use crate::engine::lower::Job;
use crate::engine::{Engine, RunLimits, Sink};
use crate::plan::{Cluster, Operator, PlanNode};
use crate::{ErrorKind, Result, Strategy};

/// It builds a hash table on every worker, and then runs for hours.
const ENDLESS: &str =
    "SELECT max(a.id + b.id + c.id + d.id) FROM sales a, sales b, sales c, sales d";

/// `ids` has the numbers below 2,000.
fn ids() -> (Database, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    write_csv(folder.path(), "ids", "id", (0..2_000).map(|id| id.to_string()));
    (Database::open(folder.path()), folder)
}

fn limited(memory: usize) -> Engine {
    let limits = RunLimits { memory: Some(memory), ..RunLimits::default() };
    Engine::new(Cluster { workers: 2, streams: 1 }, &[], limits).unwrap()
}

/// Waits for workers to let go of all memory, which they do only once their operators have stopped.
fn assert_freed(servers: &Servers) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while servers.held_bytes() > 0 {
        assert!(Instant::now() < deadline, "workers still hold {} bytes", servers.held_bytes());
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn a_sort_past_the_memory_limit_spills() {
    // Each worker sorts 5 MB.
    let sql = "SELECT count(*), sum(n) FROM (SELECT row_number() OVER (PARTITION BY a.id ORDER BY b.id) AS n \
               FROM ids a, (SELECT id FROM ids WHERE id < 300) b) w";
    let (database, _folder) = ids();
    let outcome = database.run(&limited(3 << 20), sql);
    assert_eq!(outcome.unwrap().rows, [["600000", "90300000"]]);
}

#[test]
fn a_grouping_past_the_memory_limit_spills() {
    let sql = "SELECT count(*), sum(n) FROM (SELECT count(*) AS n \
               FROM ids a, (SELECT id FROM ids WHERE id < 300) b GROUP BY a.id * 300 + b.id) g";
    let (database, _folder) = ids();
    assert_eq!(database.run(&limited(3 << 20), sql).unwrap().rows, [["600000", "600000"]]);
}

#[test]
fn two_windows_past_the_memory_limit_spill() {
    let sql = "SELECT sum(m), sum(n) FROM (SELECT row_number() OVER (PARTITION BY a.id ORDER BY b.id) AS m, \
               row_number() OVER (PARTITION BY b.id ORDER BY a.id) AS n FROM ids a, (SELECT id FROM ids WHERE id < 100) b) w";
    let (database, _folder) = ids();
    assert_eq!(database.run(&limited(2 << 20), sql).unwrap().rows, [["10100000", "200100000"]]);
}

#[test]
fn distinct_calls_past_the_memory_limit_spill() {
    let sql = "SELECT b.id % 2, count(DISTINCT a.id * 100 + b.id), count(DISTINCT a.id + b.id * 2000) FILTER (WHERE a.id < 10), \
               count(*) FROM ids a, (SELECT id FROM ids WHERE id < 100) b GROUP BY 1 ORDER BY 1";
    let (database, _folder) = ids();
    let rows = database.run(&limited(1 << 20), sql).unwrap().rows;
    assert_eq!(rows, ["0", "1"].map(|group| [group, "100000", "500", "100000"]));
}

#[test]
fn a_broadcast_of_slices_counts_at_its_own_size() {
    let (database, _folder) = ids();
    let sql = "SELECT count(*) FROM ids c LEFT JOIN (SELECT a.id * 20 + b.id AS id, count(*) AS n \
               FROM ids a, (SELECT id FROM ids WHERE id < 20) b GROUP BY 1) g ON c.id = g.id WHERE coalesce(n, 0) = 1";
    let engine = limited(6 << 20);
    let outcome =
        database.run_with(&engine, sql, optimizer(&engine).strategy(Strategy::Greedy)).unwrap();
    assert!(outcome.plan.to_string().contains("broadcast"), "{}", outcome.plan);
    assert_eq!(outcome.rows, [["2000"]]);
}

#[test]
fn a_join_past_the_memory_limit_says_so() {
    let (database, _folder) = ids();
    let pairs = "(SELECT a.id * 2000 + b.id AS id FROM ids a, ids b)";
    let sql = format!("SELECT count(*) FROM {pairs} x JOIN {pairs} y ON x.id = y.id + 1");
    let error = database.run(&limited(1 << 20), &sql).err().unwrap();
    assert_eq!(error.kind(), ErrorKind::Execution);
    assert!(error.to_string().contains("needs more memory than its limit"), "{error}");
}

#[test]
fn a_timeout_stops_every_worker() {
    let servers = Servers::start(2);
    let limits = RunLimits { timeout: Some(Duration::from_secs(2)), ..RunLimits::default() };
    let engine = servers.engine(2, limits).unwrap();
    let most_held = std::thread::scope(|scope| {
        let run = scope.spawn(|| Database::cases().run(&engine, ENDLESS).err().unwrap());
        let mut most_held = 0;
        while !run.is_finished() {
            most_held = most_held.max(servers.held_bytes());
            std::thread::sleep(Duration::from_millis(20));
        }
        assert_eq!(run.join().unwrap().to_string(), "the query ran past its limit of 2 seconds");
        most_held
    });
    assert!(most_held > 0);
    assert_freed(&servers);
}

/// Takes one batch, as `head` does.
struct Impatient;

impl Sink for Impatient {
    fn start(&mut self, _: &SchemaRef) -> Result<()> {
        Ok(())
    }

    fn batch(&mut self, _: RecordBatch) -> Result<bool> {
        Ok(false)
    }
}

#[test]
fn workers_free_what_a_coordinator_leaves() {
    let (database, servers) = (Database::cases(), Servers::start(2));
    let engine = servers.engine(2, RunLimits::default()).unwrap();
    let sql = "SELECT a.id, b.id, c.id FROM sales a, sales b, sales c";
    engine.run(&mut database.plan(sql, optimizer(&engine)).unwrap(), &mut Impatient).unwrap();
    drop(engine);
    assert_freed(&servers);

    let engine = servers.engine(2, RunLimits::default()).unwrap();
    assert_eq!(database.run(&engine, "SELECT count(*) FROM sales").unwrap().rows, [["3000"]]);
}

#[test]
fn workers_free_the_rows_that_nobody_fetched_from_a_shuffle() {
    let ((database, _folder), servers) = (ids(), Servers::start(2));
    let engine = servers.engine(2, RunLimits::default()).unwrap();
    // One stream of the probe side meets the limit, while the others are full.
    let sql = "SELECT x.id FROM (SELECT a.id * b.id AS id FROM ids a, ids b) x \
               FULL JOIN ids y ON x.id = y.id LIMIT 1";
    let greedy = optimizer(&engine).strategy(Strategy::Greedy);
    assert_eq!(database.run_with(&engine, sql, greedy).unwrap().rows.len(), 1);
    assert_freed(&servers);
}

#[test]
fn a_worker_of_another_version_is_named() {
    let mut servers = Servers::start(1);
    servers.add("exchequer 0.0.0");
    let error = servers.engine(1, RunLimits::default()).err().unwrap();
    let expected = format!("worker {}: is `exchequer 0.0.0`", servers.urls[1]);
    assert!(error.to_string().starts_with(&expected), "{error}");
}

#[test]
fn a_worker_that_hashes_otherwise_is_named() {
    let mut servers = Servers::start(1);
    servers.add(concat!("exchequer ", env!("CARGO_PKG_VERSION"), " with hash 0"));
    let error = servers.engine(1, RunLimits::default()).err().unwrap().to_string();
    assert!(error.contains(&servers.urls[1]) && error.contains("with hash 0`, but"), "{error}");
}

#[test]
fn a_worker_that_sees_other_files_refuses_the_plan() {
    let (database, folder) = ids();
    let plan = database.plan("SELECT sum(id) FROM ids", optimizer(&in_process(2, 1))).unwrap();
    let job = Job::on_files(Uuid::new_v4(), plan, folder.path().into()).unwrap();
    let sent = &transfer::encode(&job).unwrap();
    assert!(transfer::decode(sent).is_ok());
    write_csv(folder.path(), "ids", "id", (0..1_999).map(|id| id.to_string()));
    let error = transfer::decode(sent).err().unwrap();
    assert_eq!(error.to_string(), "sees other files for `ids` than the coordinator");
}

#[test]
fn an_error_names_the_worker_where_it_arose() {
    let servers = Servers::start(3);
    let engine = servers.engine(1, RunLimits::default()).unwrap();
    // The last share holds the last row.
    let sql = "SELECT sum(1 / (3000 - id)) FROM sales GROUP BY item";
    let greedy = optimizer(&engine).strategy(Strategy::Greedy);
    let error = Database::cases().run_with(&engine, sql, greedy).err().unwrap();
    assert_eq!(error.to_string(), format!("worker {}: Divide by zero error", servers.urls[2]));
}

#[test]
fn plans_and_batches_pass_the_default_limit_of_grpc() {
    let (servers, text) = (Servers::start(2), "x".repeat(100_000));
    let engine = servers.engine(1, RunLimits::default()).unwrap();
    let (database, _folder) = ids();
    let sql = "SELECT repeat('x', 100000 + id * 0) FROM ids WHERE id < 60";
    let mut plan = database.plan(sql, optimizer(&engine)).unwrap();
    plan.search.budgets_met.push("x".repeat(5 << 20));
    let mut rows = Rows::default();
    engine.run(&mut plan, &mut rows).unwrap();
    assert!(rows.0 == vec![[text]; 60]);
}

/// Sleeps before its first batch, until every buffer on the way is full.
struct Slow(usize);

impl Sink for Slow {
    fn start(&mut self, _: &SchemaRef) -> Result<()> {
        std::thread::sleep(Duration::from_secs(1));
        Ok(())
    }

    fn batch(&mut self, batch: RecordBatch) -> Result<bool> {
        self.0 += batch.num_rows();
        Ok(true)
    }
}

#[test]
fn merges_and_shared_subplans_outlast_a_slow_reader() {
    let ((database, _folder), servers) = (ids(), Servers::start(3));
    let limits = RunLimits { timeout: Some(Duration::from_secs(200)), ..RunLimits::default() };
    let engine = servers.engine(2, limits).unwrap();
    let sql = "WITH w AS (SELECT a.id, b.id AS other, count(*) AS n FROM ids a, ids b WHERE b.id < 50 GROUP BY 1, 2) \
               SELECT id, repeat('x', 200 + n) FROM w UNION ALL SELECT other, repeat('y', 200 + n + id % 2) FROM w \
               ORDER BY 1, 2";
    let mut plan = database.plan(sql, optimizer(&engine).pin("rule read-shared")).unwrap();
    let is_merge = |node: &PlanNode| matches!(&node.operator, Operator::Exchange(e) if e.kind.name() == "merge");
    assert!(plan.nodes().any(is_merge), "{plan}");
    let mut sink = Slow(0);
    engine.run(&mut plan, &mut sink).unwrap();
    assert_eq!(sink.0, 200_000);
}

#[test]
fn every_worker_has_the_same_now() {
    let sql = "SELECT count(DISTINCT CASE WHEN id > 0 THEN now() END) FROM sales";
    let (engine, database) = (in_process(3, 2), Database::cases());
    let greedy = optimizer(&engine).strategy(Strategy::Greedy);
    assert_eq!(database.run_with(&engine, sql, greedy).unwrap().rows, [["1"]]);
}

/// A task gives way after 128 steps, and must still get to the scan.
#[test]
fn a_long_chain_of_operators_in_one_stream_ends() {
    let link = |n| format!(", w{} AS (SELECT max(id) + 1 AS id FROM w{n})", n + 1);
    let links: String = (0..100).map(link).collect();
    let sql = format!("WITH w0 AS (SELECT id FROM stores){links} SELECT id FROM w100");
    assert_eq!(Database::cases().run(&in_process(1, 1), &sql).unwrap().rows, [["112"]]);
}
