//! Runtime filters drop rows and skip row groups, count as their words, and change no result.

use std::fs::File;
use std::sync::Arc;

use datafusion::arrow::array::{Int64Array, RecordBatch};
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::file::properties::WriterProperties;
use tempfile::TempDir;

use super::cases::{assert_none, cases, scaled};
use super::harness::{Database, Outcome, Servers, in_process, optimizer, write_csv};
use crate::engine::{Engine, RunLimits};
use crate::host::Capability;
use crate::plan::{Cluster, DistributedPlan, Operator, PlanNode};

#[test]
fn the_cases_give_their_rows_wherever_the_filters_stand() {
    let (database, servers) = (Database::cases().changed(scaled), Servers::start(2));
    let over_grpc = servers.engine(2, RunLimits::default()).unwrap();
    let mut failures = Vec::new();
    for (seed, engine) in
        (0..).zip([in_process(4, 2), in_process(3, 1), in_process(1, 2), over_grpc])
    {
        for (case, number) in cases().iter().filter(|it| it.is_in("runtime_filters.slt")).zip(0..) {
            let pinned = optimizer(&engine).pin("filter");
            let pinned = if seed == 0 { pinned } else { pinned.random_costs(seed << 8 | number) };
            failures.extend(case.failure(&engine, database.plan(&case.sql, pinned)));
        }
    }
    assert_none(&failures);
}

/// `facts` has the ids from 0 to 79,999, in order and in row groups of 1,000. `picks` has a hundred
/// of them, from 5,000 to 5,990, and `many` the first 30,000.
fn tables() -> (Database, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let ids = Arc::new(Int64Array::from_iter_values(0..80_000));
    let batch = RecordBatch::try_from_iter([("id", ids as _)]).unwrap();
    let groups = WriterProperties::builder().set_max_row_group_row_count(Some(1000)).build();
    let file = File::create(folder.path().join("facts.parquet")).unwrap();
    let mut writer = ArrowWriter::try_new(file, batch.schema(), Some(groups)).unwrap();
    writer.write(&batch).unwrap();
    writer.close().unwrap();
    write_csv(folder.path(), "picks", "id", (500..600).map(|id| format!("{id}0")));
    write_csv(folder.path(), "many", "id", (0..30_000).map(|id| id.to_string()));
    (Database::open(folder.path()), folder)
}

const PICKED: &str = "SELECT count(*) FROM facts JOIN picks USING (id)";

fn rows_of(outcome: &Outcome, is_it: impl Fn(&PlanNode) -> bool) -> u64 {
    let node = outcome.plan.nodes().find(|node| is_it(node));
    node.unwrap_or_else(|| panic!("{}", outcome.plan)).measured.as_ref().unwrap().rows
}

fn is_scan_of_facts(node: &PlanNode) -> bool {
    node.operator.as_scan().is_some_and(|scan| &*scan.table.name == "facts")
}

#[test]
fn a_bitmap_is_exact_prunes_row_groups_and_counts_as_its_words() {
    let ((database, _folder), engine) = (tables(), in_process(4, 2));
    let pinned = optimizer(&engine).pin("filter facts").pin("hash facts.id").forbid("filter picks");
    let outcome = database.run_with(&engine, PICKED, pinned).unwrap();
    assert_eq!(outcome.rows, [["100"]]);
    assert_eq!(rows_of(&outcome, is_scan_of_facts), 1000);
    assert_eq!(rows_of(&outcome, |it| it.operator.name() == "runtime_filter"), 100);
    let words = rows_of(&outcome, |it| it.operator.name() == "build_filter");
    assert!((16..32).contains(&words), "{}", outcome.plan);
    // Both inputs of the join, four copies of the filter, and a count from each stream.
    assert_eq!(outcome.report.rows_moved, 2 * 100 + 4 * words + 8, "{}", outcome.plan);
    let again = DistributedPlan::from_json(&outcome.plan.to_json()).unwrap();
    assert_eq!((again.version(), again.to_json()), (2, outcome.plan.to_json()));
}

#[test]
fn a_probe_filter_prunes_too_and_has_a_switch() {
    let ((database, _folder), engine) = (tables(), in_process(2, 1));
    let unstaged = optimizer(&engine).without(Capability::RuntimeFilters);
    let is_filtering =
        |it: &PlanNode| matches!(&it.operator, Operator::Join(it) if it.filters_probe);
    for (optimizer, scanned) in
        [(unstaged.clone(), 1000), (unstaged.without(Capability::ProbeFilters), 80_000)]
    {
        let outcome = database.run_with(&engine, PICKED, optimizer).unwrap();
        assert_eq!(outcome.rows, [["100"]]);
        assert_eq!(rows_of(&outcome, is_scan_of_facts), scanned, "{}", outcome.plan);
        assert_eq!(outcome.plan.nodes().any(is_filtering), scanned == 1000);
    }
}

#[test]
fn a_source_that_is_large_for_the_memory_limit_spills() {
    let (database, _folder) = tables();
    let limits = RunLimits { memory: Some(4 << 20), ..RunLimits::default() };
    let engine = Engine::new(Cluster { workers: 1, streams: 1 }, &[], limits).unwrap();
    let sql = "SELECT count(*) FROM facts JOIN many USING (id)";
    let outcome = database.run_with(&engine, sql, optimizer(&engine).pin("filter facts")).unwrap();
    assert_eq!(outcome.rows, [["30000"]]);
}

#[test]
fn a_host_gets_no_filter_until_it_asks() {
    let (database, _folder) = tables();
    assert_eq!(database.plan(PICKED, crate::Optimizer::builder()).unwrap().version(), 1);
    let error = database.plan(PICKED, crate::Optimizer::builder().pin("filter")).unwrap_err();
    assert!(error.to_string().ends_with("runtime filters are switched off"), "{error}");
}
