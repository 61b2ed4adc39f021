//! TPC-H gives the right rows on small tables. `tests/cli` checks scale factor 1.

use super::harness::{Database, Servers, difference, in_process};
use crate::engine::RunLimits;
use crate::engine::storage::tpch_queries;

#[test]
fn small_tpch_gives_the_rows_of_datafusion() {
    let (database, engine) = (Database::open("tpch:0.01"), in_process(4, 2));
    for (name, sql) in tpch_queries(0.01) {
        let ours = database.run(&engine, &sql).unwrap_or_else(|error| panic!("{name}: {error}"));
        assert_eq!(difference(ours.rows, database.oracle(&sql).unwrap()), None, "{name}");
    }
}

#[test]
fn the_baseline_gives_the_same_rows_on_both_kinds_of_worker() {
    let (database, servers) = (Database::open("tpch:0.01"), Servers::start(3));
    for engine in [in_process(3, 1), servers.engine(2, RunLimits::default()).unwrap()] {
        for (name, sql) in tpch_queries(0.01).into_iter().step_by(7) {
            let (rows, report) = database.distributed_baseline(&engine, &sql);
            assert_eq!(difference(rows, database.oracle(&sql).unwrap()), None, "{name}");
            assert!(report.run.unwrap().rows_moved > 0, "{name}");
        }
    }
}
