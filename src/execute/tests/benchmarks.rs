//! The TPC queries give the right rows. Those at scale factor 1 are for a release build.

use std::path::PathBuf;

use super::harness::{Database, Row, Servers, difference, in_process, ordered_difference};
use crate::execute::{Engine, RunLimits};
use crate::sql::tpch_queries;

fn assert_none(failures: impl Iterator<Item = (String, Option<String>)>) {
    let failures: Vec<_> =
        failures.filter_map(|(name, fault)| Some(format!("{name}: {}", fault?))).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn assert_like_datafusion(database: &Database, queries: Vec<(String, String)>) {
    let engine = in_process(4, 2);
    assert_none(queries.into_iter().map(|(name, sql)| {
        let both =
            database.run(&engine, &sql).and_then(|ours| Ok((ours.rows, database.oracle(&sql)?)));
        (
            name,
            both.map_or_else(
                |error| Some(error.to_string()),
                |(ours, theirs)| difference(ours, theirs),
            ),
        )
    }));
}

#[test]
fn small_tpch_gives_the_rows_of_datafusion() {
    assert_like_datafusion(&Database::open("tpch:0.01"), tpch_queries(0.01));
}

#[test]
fn the_baseline_gives_the_same_rows_on_both_kinds_of_worker() {
    let (database, servers) = (Database::open("tpch:0.01"), Servers::start(3));
    for engine in [in_process(3, 2), servers.engine(2, RunLimits::default()).unwrap()] {
        for (name, sql) in tpch_queries(0.01).into_iter().step_by(7) {
            let (rows, report) = database.distributed_baseline(&engine, &sql);
            assert_eq!(difference(rows, database.oracle(&sql).unwrap()), None, "{name}");
            assert!(report.run.unwrap().rows_moved > 0, "{name}");
        }
    }
}

#[test]
#[ignore = "needs a release build"]
fn tpch_gives_the_answers_of_the_specification() {
    let (database, servers) = (Database::open("tpch:1"), Servers::start(3));
    let check = |engine: Engine| {
        assert_none(tpch_queries(1.0).into_iter().zip(1..).map(|((name, sql), number)| {
            let answer = tpchgen::q_and_a::answers_sf1::answer(number).unwrap().trim();
            let expected: Vec<_> =
                answer.lines().skip(1).map(|line| trimmed(line.split('|'))).collect();
            let rows = database.run(&engine, &sql).unwrap().rows;
            let rows: Vec<_> = rows.iter().map(|row| trimmed(row.iter().map(|c| &c[..]))).collect();
            // The answers are rounded to cents.
            (name, ordered_difference(&rows, &expected, 0.01))
        }));
    };
    check(in_process(4, 4));
    check(servers.engine(2, RunLimits::default()).unwrap());
}

fn trimmed<'a>(cells: impl Iterator<Item = &'a str>) -> Row {
    cells.map(|cell| cell.trim().to_owned()).collect()
}

/// `EXCHEQUER_SUITE` names a folder of queries, and `EXCHEQUER_DATA` their tables.
#[test]
#[ignore = "needs a folder of queries, such as those of TPC-DS"]
fn a_suite_gives_the_rows_of_datafusion() {
    let setting = |name| std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set"));
    let files = std::fs::read_dir(setting("EXCHEQUER_SUITE")).unwrap();
    let mut files: Vec<PathBuf> = files.map(|entry| entry.unwrap().path()).collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension == "sql"));
    files.sort();
    assert!(!files.is_empty());
    let read =
        |file: &PathBuf| (file.display().to_string(), std::fs::read_to_string(file).unwrap());
    assert_like_datafusion(
        &Database::open(setting("EXCHEQUER_DATA")),
        files.iter().map(read).collect(),
    );
}
