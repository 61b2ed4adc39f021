//! Measured rows and bytes agree with counts by hand.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, ListArray, RecordBatch, StringViewArray};
use datafusion::arrow::datatypes::Int32Type;
use tempfile::TempDir;

use super::harness::{Database, Outcome, Servers, in_process, optimizer, write_csv};
use crate::Strategy;
use crate::engine::runtime::measure::batch_bytes;
use crate::engine::{Engine, RunLimits};
use crate::plan::{Cluster, Measurement, Operator, Scope};

/// `facts` has 12,000 rows, and each of its 5 kinds is in every share. `kinds` names them.
fn tables() -> (Database, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    write_csv(folder.path(), "facts", "id,kind", (0..12_000).map(|id| format!("{id},{}", id % 5)));
    let names = ["a", "bb", "ccc", "dddd", "twenty letters, long"];
    write_csv(folder.path(), "kinds", "kind,name", (0..5).map(|k| format!("{k},\"{}\"", names[k])));
    let schema =
        "CREATE TABLE facts (id INT, kind INT); CREATE TABLE kinds (kind INT, name VARCHAR);";
    std::fs::write(folder.path().join("schema.sql"), schema).unwrap();
    (Database::open(folder.path()), folder)
}

/// Greedy plans, since their shape does not depend on the cost model's weights.
fn greedy(database: &Database, engine: &Engine, sql: &str) -> Outcome {
    database.run_with(engine, sql, optimizer(engine).strategy(Strategy::Greedy)).unwrap()
}

fn remote<'a>(outcome: &'a Outcome, kind: &str) -> Vec<&'a Measurement> {
    let nodes = outcome.plan.nodes().filter(|node| {
        matches!(&node.operator, Operator::Exchange(e) if e.scope == Scope::Remote && e.kind.name() == kind)
    });
    nodes.map(|node| node.measured.as_ref().unwrap()).collect()
}

#[test]
fn a_broadcast_counts_every_copy() {
    let ((database, _folder), servers) = (tables(), Servers::start(4));
    for engine in [in_process(4, 2), servers.engine(2, RunLimits::default()).unwrap()] {
        let outcome =
            greedy(&database, &engine, "SELECT id, name FROM facts JOIN kinds USING (kind)");
        let (kinds, result) = (5 * 4 + 30, 12_000 * 4 + 2_400 * 30);
        let [copies] = remote(&outcome, "broadcast")[..] else { panic!("{}", outcome.plan) };
        assert_eq!(copies.wire_bytes.map(|bytes| bytes > 0), engine.is_remote().then_some(true));
        assert_eq!((copies.rows, copies.bytes), (20, Some(4 * kinds)));
        assert_eq!(copies.rows_per_task, [5; 4]);
        assert_eq!(outcome.report.rows_moved, 4 * 5 + 12_000);
        assert_eq!(outcome.report.bytes_moved, 4 * kinds + result);
        assert_eq!(outcome.plan.fragments[0].root.measured.as_ref().unwrap().rows, 12_000);
    }
}

#[test]
fn a_split_aggregate_moves_a_row_per_group_and_stream() {
    let (database, _folder) = tables();
    let outcome =
        greedy(&database, &in_process(4, 1), "SELECT kind, count(*) FROM facts GROUP BY kind");
    assert_eq!(remote(&outcome, "hash")[0].rows, 4 * 5, "{}", outcome.plan);
    assert_eq!(outcome.report.rows_moved, 4 * 5 + 5);
    assert_eq!(outcome.report.bytes_moved, 25 * (4 + 8));
    let scan =
        outcome.plan.nodes().find(|node| node.inputs.is_empty() && node.operator.name() == "scan");
    assert_eq!(scan.unwrap().measured.as_ref().unwrap().rows, 12_000);
}

#[test]
fn strings_in_lists_and_structs_cross_the_wire_once() {
    let ((database, _folder), servers) = (tables(), Servers::start(4));
    let engine = servers.engine(4, RunLimits::default()).unwrap();
    let sent = |call: &str| {
        let text = "CAST(sqrt(id + 0.5) AS VARCHAR) || CAST(ln(id + 2) AS VARCHAR)";
        let sql = format!("SELECT id, {} FROM facts GROUP BY id", call.replace('?', text));
        let outcome = greedy(&database, &engine, &sql);
        assert_eq!(outcome.rows.len(), 12_000);
        outcome.report.wire_bytes.unwrap()
    };
    let plain = sent("max(?)");
    assert!(plain > 200_000, "{plain}");
    for call in ["array_agg(?)", "array_agg(named_struct('t', ?))"] {
        assert!(sent(call) < 2 * plain, "{call}");
    }
}

#[test]
fn rows_per_task_show_skew() {
    let (database, _folder) = tables();
    let sql = "SELECT count(*) OVER (PARTITION BY id < 0) FROM facts";
    let outcome = greedy(&database, &in_process(3, 2), sql);
    let mut received = remote(&outcome, "hash")[0].rows_per_task.clone();
    received.sort_unstable();
    assert_eq!(received, [0, 0, 12_000]);
}

#[test]
fn a_limit_that_leaves_tasks_unstarted_is_still_measured() {
    let ((database, _folder), servers) = (tables(), Servers::start(3));
    let sql = "SELECT id FROM facts JOIN kinds USING (kind) UNION ALL SELECT count(*) FROM facts GROUP BY id LIMIT 2";
    for engine in [in_process(3, 2), servers.engine(2, RunLimits::default()).unwrap()] {
        for _ in 0..5 {
            let outcome = greedy(&database, &engine, sql);
            assert_eq!(outcome.rows.len(), 2);
            assert_eq!(outcome.plan.fragments[0].root.measured.as_ref().unwrap().rows, 2);
        }
    }
}

#[test]
fn the_baseline_is_measured_alike() {
    let ((database, _folder), servers) = (tables(), Servers::start(4));
    for engine in [in_process(4, 2), servers.engine(2, RunLimits::default()).unwrap()] {
        let (rows, report) = database
            .distributed_baseline(&engine, "SELECT kind, count(*) FROM facts GROUP BY kind");
        assert_eq!((rows.len(), report.remote_exchanges, report.local_exchanges), (5, 2, 0));
        // It does not split a row group, so one stream reads the whole table.
        let (run, rows_moved) = (report.run.unwrap(), 5 + 5);
        assert_eq!((run.rows_moved, run.bytes_moved), (rows_moved, rows_moved * (4 + 8)));
    }
}

#[test]
fn nodes_share_out_the_cpu_time_and_own_their_memory() {
    let ((database, _folder), servers) = (tables(), Servers::start(2));
    let sql = "SELECT max(n) FROM (SELECT count(*) n FROM facts GROUP BY id)";
    for engine in [in_process(2, 2), servers.engine(2, RunLimits::default()).unwrap()] {
        let Outcome { plan, report, .. } = greedy(&database, &engine, sql);
        let mut cpu_ms = 0.0;
        for node in plan.nodes() {
            let measured = node.measured.as_ref().unwrap();
            let (cpu, peak) = (measured.cpu.unwrap(), measured.peak_memory_bytes.unwrap());
            assert!(!cpu.is_zero(), "{plan}");
            cpu_ms += cpu.as_secs_f64() * 1e3;
            match &node.operator {
                // A stream has a key and a count for each of its groups.
                Operator::Aggregate(it) if !it.keys.is_empty() => assert!(peak > 30_000, "{plan}"),
                Operator::Scan(_) | Operator::Output(_) => assert_eq!(peak, 0, "{plan}"),
                _ => {}
            }
        }
        assert!(cpu_ms <= report.cpu_ms, "{plan}");
        let read = crate::plan::DistributedPlan::from_json(&plan.to_json()).unwrap();
        assert!(read.nodes().map(|it| &it.measured).eq(plan.nodes().map(|it| &it.measured)));
    }
}

/// No machine is fast enough to pass, and none too slow.
#[test]
fn no_rows_get_through_a_closed_link_under_any_strategy() {
    let ((database, _folder), servers) = (tables(), Servers::start(2));
    let timeout = Some(std::time::Duration::from_millis(300));
    let limits = RunLimits { link_gbit: Some(1e-9), timeout, memory: None };
    let local = |workers, limits| Engine::new(Cluster { workers, streams: 2 }, &[], limits);
    let sql = "SELECT id, count(*) FROM facts GROUP BY id";
    for engine in [local(2, limits.clone()), servers.engine(2, limits.clone())].map(Result::unwrap)
    {
        let ours = database.run_with(&engine, sql, optimizer(&engine).strategy(Strategy::Greedy));
        for error in [ours.err(), database.try_distributed_baseline(&engine, sql).err()] {
            assert!(error.unwrap().to_string().contains("ran past its limit"));
        }
    }
    // Rows that stay on their worker need no link, and nor does the result.
    let alone = local(1, RunLimits { timeout: None, ..limits }).unwrap();
    assert_eq!(greedy(&database, &alone, sql).rows.len(), 12_000);
}

#[test]
fn a_run_lasts_as_long_as_its_busiest_link_needs() {
    const BYTES_PER_MS: f64 = 100.0;
    let ((database, _folder), servers) = (tables(), Servers::start(3));
    let limits = RunLimits { link_gbit: Some(BYTES_PER_MS * 8e-6), ..RunLimits::default() };
    let local = Engine::new(Cluster { workers: 3, streams: 2 }, &[], limits.clone());
    for engine in [local, servers.engine(2, limits)].map(Result::unwrap) {
        let Outcome { rows, report, .. } = greedy(&database, &engine, "SELECT id FROM facts");
        let received = report.wire_bytes.unwrap_or(report.bytes_moved * 2 / 3) as f64;
        assert_eq!(rows.len(), 12_000);
        assert!(report.execute_ms > 0.95 * received / BYTES_PER_MS, "{report:?}");
    }
}

#[test]
fn strings_and_lists_count_at_their_length() {
    let texts =
        StringViewArray::from(vec![Some("skipped"), Some("abc"), None, Some("longer than a view")]);
    let lists = [Some(vec![Some(1); 9]), Some(vec![Some(1), Some(2)]), None, Some(vec![Some(3)])];
    let lists = ListArray::from_iter_primitive::<Int32Type, _, _>(lists);
    let columns = [("text", Arc::new(texts) as ArrayRef), ("list", Arc::new(lists))];
    let batch = RecordBatch::try_from_iter(columns).unwrap().slice(1, 3);
    assert_eq!(batch_bytes(&batch), 3 + 18 + 3 * 4);
}
