//! Measured rows and bytes agree with counts by hand.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, ListArray, RecordBatch, StringViewArray};
use datafusion::arrow::datatypes::Int32Type;
use tempfile::TempDir;

use super::harness::{Database, Outcome, Servers, in_process, optimizer, write_csv};
use crate::Strategy;
use crate::engine::runtime::measure::batch_bytes;
use crate::engine::{Engine, RunLimits};
use crate::plan::{Measurement, Operator, Scope};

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
        let wire_bytes = remote(&outcome, "broadcast")[0].wire_bytes;
        assert_eq!(wire_bytes.map(|bytes| bytes > 0), engine.is_remote().then_some(true));
        let expected =
            Measurement { rows: 20, bytes: Some(4 * kinds), wire_bytes, rows_per_task: vec![5; 4] };
        assert_eq!(remote(&outcome, "broadcast"), [&expected], "{}", outcome.plan);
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
fn strings_and_lists_count_at_their_length() {
    let texts =
        StringViewArray::from(vec![Some("skipped"), Some("abc"), None, Some("longer than a view")]);
    let lists = [Some(vec![Some(1); 9]), Some(vec![Some(1), Some(2)]), None, Some(vec![Some(3)])];
    let lists = ListArray::from_iter_primitive::<Int32Type, _, _>(lists);
    let columns = [("text", Arc::new(texts) as ArrayRef), ("list", Arc::new(lists))];
    let batch = RecordBatch::try_from_iter(columns).unwrap().slice(1, 3);
    assert_eq!(batch_bytes(&batch), 3 + 18 + 3 * 4);
}
